//! The settings of `librocprof-tool.so`.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

use crate::table::table;
use crate::value::{choice, normalized};
use crate::{ByteSize, Value};

table! {
    /// The settings of `librocprof-tool.so`. File keys are those of `rpl_rc.xml`.
    pub struct ToolSettings {
        /// The [input file](input-files.md).
        input: Option<PathBuf> = "", ["ROCP_INPUT"],
            categories: "collection", option: "-i", unset: "required";
        /// The host's definitions of counters and metrics.
        metrics: Option<PathBuf> = "", ["ROCP_METRICS"], categories: "collection", option: "-m";
        /// Record when each dispatch was submitted, began, ended and was seen to have ended.
        timestamps: Option<bool> = "", ["ROCP_TIMESTAMP_ON"], keys: &["timestamp"],
            categories: "collection", option: "--timestamp, --stats", unset: "off";
        /// Profile only kernels whose name matches this regular expression.
        kernel_include: Option<String> = "", ["ROCP_KERNEL_INCLUDE"], categories: "collection";
        /// Leave out kernels whose name matches this regular expression.
        kernel_exclude: Option<String> = "", ["ROCP_KERNEL_EXCLUDE"], categories: "collection";
        /// Profile only this [range](input-files.md#filters) of each kernel's calls.
        kernel_calls: Option<String> = "", ["ROCP_KERNEL_CALLS"], categories: "collection";
        /// `delay:length:period` in microseconds: after `delay`, collect for `length` out of every
        /// `period`. With `-1:0:0`, nothing is collected until the program calls `roctracer_start`
        /// or `rocprofiler_start_queue_callbacks`.
        schedule: Option<Schedule> = "", ["ROCP_CTRL_RATE"],
            categories: "collection", option: "--trace-period, --trace-start off";
        /// Let kernels overlap while counters are read. Turns timestamps on.
        /// [The host can crash or hang](../limits.md#the-host) in this mode.
        parallel_kernels: bool = "off", ["ROCP_K_CONCURRENT"],
            categories: "collection", option: "--parallel-kernels";
        /// `b` or `d`: print the counters or the metrics, and exit with status 1.
        listing: Option<Listing> = "", ["ROCP_INFO"],
            categories: "collection", option: "--list-basic, --list-derived";

        /// The folder for the [raw files](raw-files.md). It must exist.
        output_dir: Option<PathBuf> = "", ["ROCP_OUTPUT_DIR"],
            categories: "io", option: "-d", unset: "standard output";
        /// The [dispatch line](raw-files.md#layouts): `current`, `5.2` or `2018`. `auto` is `5.2`
        /// under a host whose file is named as in ROCm 5.2's packages, and otherwise `current`.
        layout: LayoutChoice = "auto", ["ROCP_LAYOUT"], keys: &["layout"], categories: "io";
        /// Shorten kernel names to the bare function name.
        basenames: bool = "off", ["ROCP_TRUNCATE_NAMES"], keys: &["basenames"],
            categories: "io", option: "--basenames";
        /// Also write the hardware counters that the metrics are made of.
        verbose: bool = "off", ["ROCP_VERBOSE_MODE"], categories: "io", option: "--verbose";
        /// The time between progress lines; 0 for none.
        heartbeat: Duration = "0", ["ROCP_OUTSTANDING_MON"], keys: &["heartbeat"],
            categories: "io", option: "--heartbeat";

        /// The maximum number of dispatches in flight; 0 is no limit, or 16 with a thread trace. It
        /// [is exceeded](endings.md#the-context-limit) where waiting could deadlock.
        context_limit: u64 = "0", ["ROCP_OUTSTANDING_MAX"], keys: &["ctx-limit"],
            categories: "dispatches", option: "--ctx-limit";
        /// Wait at exit for the kernels in flight. If off, they are reported as lost.
        wait_at_exit: bool = "on", ["ROCP_OUTSTANDING_WAIT"], keys: &["ctx-wait"],
            categories: "dispatches", option: "--ctx-wait";
        /// Stop waiting when no kernel has finished for this long; 0 for no limit. Raise it if the
        /// program ends, or destroys a queue, with a longer kernel still running.
        kernel_timeout: Duration = "10s", ["ROCP_KERNEL_TIMEOUT"], keys: &["kernel-timeout"],
            categories: "dispatches";
        /// [Reuse profiling contexts](../architecture.md#context-reuse). If off, one is opened for
        /// each dispatch, as AMD's library does.
        context_reuse: bool = "on", ["ROCP_CONTEXT_REUSE"], keys: &["ctx-reuse"],
            categories: "dispatches";
        /// Asks AMD's library to pool contexts. Ours pools them whatever this says, unless
        /// `ROCP_CONTEXT_REUSE` is off.
        opt_mode: bool = "off", ["ROCP_OPT_MODE"], categories: "dispatches";
        /// Passed to the host: nanoseconds for one wait on a signal, which it then repeats.
        data_timeout: Option<u64> = "", ["ROCP_DATA_TIMEOUT"],
            categories: "dispatches", unset: "the host's";

        /// The thread-trace buffer of one dispatch; at least 4K.
        trace_size: Option<ByteSize> = "", ["ROCP_TRACE_SIZE", "ROCP_SQTT_SIZE"],
            keys: &["trace-size", "sqtt-size"],
            categories: "thread_trace", unset: "the host's, 32M";
        /// Keep the thread-trace buffer in GPU memory.
        trace_local: Option<bool> = "", ["ROCP_TRACE_LOCAL", "ROCP_SQTT_LOCAL"],
            keys: &["trace-local", "sqtt-local"],
            categories: "thread_trace", unset: "the host's, on";

        /// The host prints the times of asynchronous copies.
        copy_tracking: bool = "off", ["ROCP_MCOPY_TRACKING"], keys: &["memcopies"],
            categories: "host";
        /// Print HSA allocations, device assignments, copies and packets. Not together with
        /// `ROCP_MCOPY_TRACKING`.
        hsa_interception: bool = "off", ["ROCP_HSA_INTERC"], categories: "host";
        /// Off gets a warning and has no effect, because the host always tracks code objects.
        object_tracking: bool = "on", ["ROCP_OBJ_TRACKING"], keys: &["obj-tracking"],
            categories: "host";
        /// The last place to look for `rpl_rc.xml`.
        package_dir: Option<PathBuf> = "", ["ROCP_PACKAGE_DIR"],
            categories: "config", unset: "set by `rocprof`";
        /// With any value, print when the library loads and unloads, and each assigned setting with
        /// its origin.
        load_trace: Option<String> = "", ["ROCP_ONLOAD_TRACE"], categories: "debugging";
    }
}

/// What `--list-basic` and `--list-derived` ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    /// Hardware counters.
    Basic,
    /// Metrics computed from them.
    Derived,
}

impl Value for Listing {
    const KIND: &'static str = "choice";
    const EXPECTED: &'static str = "b (basic counters) or d (derived metrics)";

    fn parse(text: &OsStr) -> Option<Self> {
        match normalized(text)?.chars().next()? {
            'b' => Some(Self::Basic),
            'd' => Some(Self::Derived),
            _ => None,
        }
    }

    fn text(&self) -> OsString {
        if *self == Self::Basic { "b" } else { "d" }.into()
    }
}

choice! {
    /// Which release's dispatch line to write.
    pub enum LayoutChoice, expected "auto, current, 5.2 or 2018" {
        /// The layout of the host's release, if its file name shows that; otherwise
        /// [`Self::Rocm53`].
        Auto = "auto",
        /// ROCm 5.3 and later.
        Rocm53 = "current" | "5.3" | "6.2",
        /// ROCm 5.2.
        Rocm52 = "5.2",
        /// The releases of 2018.
        Of2018 = "2018",
    }
}

/// What `--trace-start off` and `--trace-period` ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    /// Collect nothing until the program asks the host to start.
    StartOff,
    /// After `delay`, collect during the first `length` of every `period`.
    Periodic {
        /// The time before the first window.
        delay: Duration,
        /// The length of a window.
        length: Duration,
        /// The time from one window's start to the next; zero for one endless window.
        period: Duration,
    },
}

impl Schedule {
    /// Whether a dispatch made `elapsed` after the start is in a window.
    pub fn is_active(self, elapsed: Duration) -> bool {
        let Self::Periodic { delay, length, period } = self else {
            // The host makes no callbacks until the program starts it.
            return true;
        };
        elapsed.checked_sub(delay).is_some_and(|since_first| {
            period.is_zero() || since_first.as_nanos() % period.as_nanos() < length.as_nanos()
        })
    }
}

impl Value for Schedule {
    const KIND: &'static str = "text";
    const EXPECTED: &'static str = "delay:length:period in microseconds, with length <= period";

    fn parse(text: &OsStr) -> Option<Self> {
        let text = normalized(text)?;
        let parts: Vec<&str> = text.split(':').map(str::trim).collect();
        if parts[0] == "-1" {
            return Some(Self::StartOff);
        }
        let [delay, length, period] = <[&str; 3]>::try_from(parts)
            .ok()?
            .map(|part| part.parse().ok().map(Duration::from_micros));
        (length <= period).then_some(Self::Periodic {
            delay: delay?,
            length: length?,
            period: period?,
        })
    }

    fn text(&self) -> OsString {
        let Self::Periodic { delay, length, period } = self else {
            return "-1:0:0".into();
        };
        [delay, length, period].map(|time| time.as_micros().to_string()).join(":").into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Error, Table};

    #[test]
    fn a_schedule_is_in_microseconds() {
        let schedule = Schedule::parse("10000:300000:600000".as_ref()).unwrap();
        let admitted =
            [9, 10, 309, 310, 609, 610].map(|ms| schedule.is_active(Duration::from_millis(ms)));
        assert_eq!(admitted, [false, true, true, false, false, true]);
        assert_eq!(Schedule::parse("-1:0:0".as_ref()), Some(Schedule::StartOff));
        for text in ["0:5:4", "1:2", "a:1:2", "1:x:2"] {
            assert_eq!(Schedule::parse(text.as_ref()), None, "{text}");
        }
    }

    #[test]
    fn one_bad_variable_does_not_stop_the_others() {
        let mut settings = ToolSettings::default();
        let errors = settings.apply_variables(|name| match name {
            "ROCP_TIMESTAMP_ON" => Some("ture".into()),
            "ROCP_LAYOUT" => Some("new".into()),
            "ROCP_OUTSTANDING_MAX" => Some("9".into()),
            _ => None,
        });
        let expected = [
            "ROCP_TIMESTAMP_ON: expected on, off, 1 or 0, found 'ture'; the nearest is 'true'",
            "ROCP_LAYOUT: expected auto, current, 5.2 or 2018, found 'new'",
        ];
        assert_eq!(errors.iter().map(Error::to_string).collect::<Vec<_>>(), expected);
        assert_eq!(settings.context_limit.value, 9);
    }
}
