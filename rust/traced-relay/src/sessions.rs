//! The daemon's sessions that record `track_event`, through the SDK.

use std::collections::BTreeMap;
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use log::warn;
use perfetto_sdk::data_source::{
    DataSource, DataSourceArgsBuilder, DataSourceBufferExhaustedPolicy, StopGuard, TraceContext,
};
use perfetto_sdk::producer::{Backends, Producer, ProducerInitArgsBuilder};
use rocprof_guest::lock;
use rocprof_perfetto::live::relay::{Outgoing, Translator};
use rocprof_traced_relay::{Categories, Daemon};

/// The daemon shares whole pages, and no more than this.
const PAGE_KB: u64 = 4;
const MAX_SHARED_KB: u64 = 32 << 10;
/// How long a session that is already recording may take to reach us.
const FIRST_SESSION_TIMEOUT: Duration = Duration::from_secs(2);
/// The daemon gives a producer five seconds to stop.
const MAX_STOP_DELAY: Duration = Duration::from_secs(3);
/// On a busy machine the library may flush well after its period.
const STOP_MARGIN: Duration = Duration::from_secs(1);
const FLUSH_TIMEOUT: Duration = Duration::from_secs(5);
const SEARCH_PERIOD: Duration = Duration::from_secs(1);

/// The key is the SDK's index of the session. The SDK's thread fills these two statics, and must
/// never wait for ours.
static CATEGORIES: Mutex<BTreeMap<u32, Categories>> = Mutex::new(BTreeMap::new());
static STOPPING: Mutex<Vec<Stopping>> = Mutex::new(Vec::new());

/// A session that is kept going until the program's threads have handed over their buffers.
struct Stopping {
    index: u32,
    until: Instant,
    _guard: StopGuard,
}

pub struct Sessions {
    source: &'static DataSource<'static>,
    /// The connection or, without a daemon, the time of the last search for one.
    daemon: Result<Daemon, Instant>,
    has_uncommitted: bool,
    events: u64,
    /// Events that came while no session was recording.
    dropped: u64,
}

impl Sessions {
    pub fn join(shared_kb: u64, flush_period: Duration) -> io::Result<Self> {
        let daemon = Ok(Daemon::find().map_err(io::Error::other)?);
        let shared_kb = shared_kb.min(MAX_SHARED_KB).next_multiple_of(PAGE_KB) as u32;
        let producer = ProducerInitArgsBuilder::new().backends(Backends::SYSTEM);
        Producer::init(producer.shmem_size_hint_kb(shared_kb).build());
        let stop_time = flush_period.saturating_add(STOP_MARGIN).min(MAX_STOP_DELAY);
        let arguments = DataSourceArgsBuilder::new()
            // The library reports a relay that has gone, but could not know of dropped packets.
            .buffer_exhausted_policy(DataSourceBufferExhaustedPolicy::StallAndAbort)
            .will_notify_on_stop(true)
            .handles_incremental_state_clear(true)
            .on_setup(|index, config, _| {
                drop(lock(&CATEGORIES).insert(index, Categories::of(config)))
            })
            .on_stop(move |index, stop| {
                let until = Instant::now() + stop_time;
                lock(&STOPPING).push(Stopping { index, until, _guard: stop.postpone() });
            });
        let source = Box::leak(Box::new(DataSource::new()));
        source.register("track_event", arguments.build()).map_err(io::Error::other)?;
        Ok(Self { source, daemon, has_uncommitted: false, events: 0, dropped: 0 })
    }

    /// Waits for a session. A short program would otherwise end before the daemon had announced
    /// one.
    pub fn await_first(&self) {
        let start = Instant::now();
        while !self.source.is_enabled() && start.elapsed() < FIRST_SESSION_TIMEOUT {
            thread::sleep(Duration::from_millis(2));
        }
    }

    /// Notices that the daemon has ended, or that another has started, which the SDK then joins.
    pub fn watch_daemon(&mut self) {
        match &self.daemon {
            Ok(daemon) if daemon.has_ended() => {
                self.daemon = Err(Instant::now());
                warn!("traced has ended, with the events that it had not saved");
            }
            Err(searched) if searched.elapsed() >= SEARCH_PERIOD => {
                lock(&STOPPING).clear();
                self.daemon = Daemon::find().map_err(|_| Instant::now());
            }
            _ => {}
        }
    }

    /// Without a daemon, writing would fill the shared memory and then wait in vain.
    fn for_each(&self, visit: impl FnMut(&mut TraceContext)) {
        if self.daemon.is_ok() {
            self.source.trace(visit);
        }
    }

    pub fn send(&mut self, translator: &Translator, packets: &[Outgoing]) {
        let mut is_recorded = false;
        self.for_each(|session| {
            write(session, translator, packets);
            is_recorded = true;
        });
        let events = packets.iter().filter(|packet| packet.category.is_some()).count() as u64;
        self.events += events;
        if !is_recorded && events > 0 {
            if self.dropped == 0 {
                warn!(
                    "no session of traced records track_event; events are dropped until one does"
                );
            }
            self.dropped += events;
        }
        self.has_uncommitted |= is_recorded;
    }

    /// Commits the written packets. The SDK alone would wait for a full page.
    pub fn commit(&mut self) {
        if mem::take(&mut self.has_uncommitted) {
            self.for_each(|session| session.flush(|| {}));
        }
    }

    /// Ends the stopping sessions whose delay has passed, and sends them the open slices.
    pub fn release_stopped(&self, translator: &Translator) {
        let now = Instant::now();
        let due: Vec<_> = lock(&STOPPING).extract_if(.., |one| one.until <= now).collect();
        for stopping in due {
            self.for_each(|session| {
                if session.instance_index() == stopping.index {
                    write(session, translator, &translator.unfinished());
                    session.flush(|| {});
                }
            });
        }
    }

    /// Waits until the daemon has everything, and warns of what it lacks.
    pub fn leave(mut self, translator: &Translator) {
        self.send(translator, &translator.unfinished());
        let (confirm, confirmed) = mpsc::channel();
        let mut asked = 0;
        self.for_each(|session| {
            let confirm = confirm.clone();
            session.flush(move || _ = confirm.send(()));
            asked += 1;
        });
        if !(0..asked).all(|_| confirmed.recv_timeout(FLUSH_TIMEOUT).is_ok()) {
            warn!("traced has not confirmed that it has the last events");
        }
        if self.dropped > 0 {
            let Self { dropped, events, .. } = self;
            warn!(
                "traced lacks {dropped} of {events} events, which came while no session recorded \
                 track_event"
            );
        }
    }
}

fn write(session: &mut TraceContext, translator: &Translator, packets: &[Outgoing]) {
    // The session is new, or its ring buffer may have lost the descriptors.
    let mut lacks_tracks = false;
    session.with_incremental_state(|_, state| lacks_tracks = mem::take(&mut state.was_cleared));
    let tracks = lacks_tracks.then(|| translator.tracks()).into_iter().flatten();
    let categories = lock(&CATEGORIES).get(&session.instance_index()).cloned().unwrap_or_default();
    let is_wanted = |packet: &&Outgoing| match &packet.category {
        Some(category) => categories.include(category),
        None => !lacks_tracks,
    };
    for packet in tracks.chain(packets.iter().filter(is_wanted)) {
        session.add_packet(|out| out.msg.append_bytes(&packet.bytes));
    }
}
