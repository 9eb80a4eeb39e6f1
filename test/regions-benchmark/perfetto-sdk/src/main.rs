//! A begin and an end through Perfetto's SDK at its cheapest: a static name, no annotations, and
//! a ring in memory that is never written to a file.

#[path = "../../src/timing.rs"]
mod timing;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use perfetto_sdk::heap_buffer::HeapBuffer;
use perfetto_sdk::pb_msg::{PbMsg, PbMsgWriter};
use perfetto_sdk::producer::{Backends, Producer, ProducerInitArgsBuilder};
use perfetto_sdk::protos::config::data_source_config::DataSourceConfig;
use perfetto_sdk::protos::config::trace_config::{
    TraceConfig, TraceConfigBufferConfig, TraceConfigDataSource,
};
use perfetto_sdk::protos::config::track_event::track_event_config::TrackEventConfig;
use perfetto_sdk::tracing_session::TracingSession;
use perfetto_sdk::track_event::TrackEvent;
use perfetto_sdk::{track_event_begin, track_event_categories, track_event_end};

track_event_categories! {
    pub mod perfetto_te_ns {
        ("user", "The benchmark's regions", []),
    }
}

fn configuration() -> Vec<u8> {
    let writer = PbMsgWriter::new();
    let buffer = HeapBuffer::new(writer.stream_writer());
    let mut message = PbMsg::new(&writer).unwrap();
    let mut trace = TraceConfig { msg: &mut message };
    trace.set_buffers(|ring: &mut TraceConfigBufferConfig| _ = ring.set_size_kb(4096));
    trace.set_data_sources(|source: &mut TraceConfigDataSource| {
        source.set_config(|source: &mut DataSourceConfig| {
            source.set_name("track_event").set_track_event_config(
                |events: &mut TrackEventConfig| {
                    events.set_enabled_categories("user");
                },
            );
        });
    });
    message.finalize();
    let mut bytes = vec![0; writer.stream_writer().get_written_size()];
    buffer.copy_into(&mut bytes);
    bytes
}

fn main() {
    Producer::init(ProducerInitArgsBuilder::new().backends(Backends::IN_PROCESS).build());
    TrackEvent::init();
    perfetto_te_ns::register().unwrap();
    let mut session = TracingSession::in_process().unwrap();
    session.setup(&configuration());
    session.start_blocking();

    timing::measure(|| {
        track_event_begin!("user", "compute_forces");
        track_event_end!("user");
    });

    session.stop_blocking();
    let size = Arc::new(AtomicUsize::new(0));
    let sum = size.clone();
    session.read_trace_blocking(move |bytes, _| _ = sum.fetch_add(bytes.len(), Ordering::Relaxed));
    assert!(size.load(Ordering::Relaxed) > 100_000, "the SDK recorded nothing");
}
