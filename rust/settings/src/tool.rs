//! The settings of `librocprof-tool.so`.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::Duration;

use crate::table::table;
use crate::value::word;
use crate::{ByteSize, Value};

table! {
    /// The settings of `librocprof-tool.so`. File keys are those of `rpl_rc.xml`.
    pub struct ToolSettings {
        /// The file that names the counters, filters and trace.
        input: Option<PathBuf> = "", ["ROCP_INPUT"], [];
        /// The folder for the results. Without it they go to standard output.
        output_dir: Option<PathBuf> = "", ["ROCP_OUTPUT_DIR"], [];
        /// The last folder searched for `rpl_rc.xml`.
        package_dir: Option<PathBuf> = "", ["ROCP_PACKAGE_DIR"], [];
        /// The host's definitions of counters and metrics.
        metrics: Option<PathBuf> = "", ["ROCP_METRICS"], [];
        /// Print the basic counters or the derived metrics, and exit.
        listing: Option<Listing> = "", ["ROCP_INFO"], [];
        /// The layout of the dispatch line.
        layout: LayoutChoice = "auto", ["ROCP_LAYOUT"], ["layout"];
        /// Write four timestamps for each dispatch. Unset, the host decides.
        timestamps: Option<bool> = "", ["ROCP_TIMESTAMP_ON"], ["timestamp"];
        /// Cut kernel names down to the function's own name.
        basenames: bool = "off", ["ROCP_TRUNCATE_NAMES"], ["basenames"];
        /// Also write the hardware counters that derived metrics are made of.
        verbose: bool = "off", ["ROCP_VERBOSE_MODE"], [];
        /// When dispatches are collected.
        schedule: Option<Schedule> = "", ["ROCP_CTRL_RATE"], [];
        /// Profile only kernels whose name matches this regular expression.
        kernel_include: Option<String> = "", ["ROCP_KERNEL_INCLUDE"], [];
        /// Leave out kernels whose name matches this regular expression.
        kernel_exclude: Option<String> = "", ["ROCP_KERNEL_EXCLUDE"], [];
        /// Profile only this range of each kernel's own calls.
        kernel_calls: Option<String> = "", ["ROCP_KERNEL_CALLS"], [];
        /// Wait at exit for the kernels in flight.
        wait_at_exit: bool = "on", ["ROCP_OUTSTANDING_WAIT"], ["ctx-wait"];
        /// The most dispatches in flight; 0 for no limit.
        context_limit: u64 = "0", ["ROCP_OUTSTANDING_MAX"], ["ctx-limit"];
        /// The time between progress lines; 0 for none.
        heartbeat: Duration = "0", ["ROCP_OUTSTANDING_MON"], ["heartbeat"];
        /// How long any wait lasts while no kernel finishes; 0 for no limit.
        kernel_timeout: Duration = "10s", ["ROCP_KERNEL_TIMEOUT"], ["kernel-timeout"];
        /// Use profiling contexts again instead of opening one for each dispatch.
        context_reuse: bool = "on", ["ROCP_CONTEXT_REUSE"], ["ctx-reuse"];
        /// Pool contexts even where a short `range` would make that unnecessary.
        opt_mode: bool = "off", ["ROCP_OPT_MODE"], [];
        /// Let kernels overlap while counters are read.
        parallel_kernels: bool = "off", ["ROCP_K_CONCURRENT"], [];
        /// The host's time limit for one wait on a signal, in nanoseconds.
        data_timeout: Option<u64> = "", ["ROCP_DATA_TIMEOUT"], [];
        /// The size of a dispatch's thread-trace buffer.
        trace_size: Option<ByteSize> = "",
            ["ROCP_TRACE_SIZE", "ROCP_SQTT_SIZE"], ["trace-size", "sqtt-size"];
        /// Keep the thread-trace buffer in GPU memory.
        trace_local: Option<bool> = "",
            ["ROCP_TRACE_LOCAL", "ROCP_SQTT_LOCAL"], ["trace-local", "sqtt-local"];
        /// Ask the host to track code objects.
        object_tracking: bool = "on", ["ROCP_OBJ_TRACKING"], ["obj-tracking"];
        /// Have the host print the times of asynchronous copies.
        copy_tracking: bool = "off", ["ROCP_MCOPY_TRACKING"], ["memcopies"];
        /// Print HSA allocations, device assignments, copies and packet submissions.
        hsa_interception: bool = "off", ["ROCP_HSA_INTERC"], [];
        /// With any value, print when the library loads and unloads, and its settings.
        load_trace: Option<String> = "", ["ROCP_ONLOAD_TRACE"], [];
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
    const EXPECTED: &'static str = "b (basic counters) or d (derived metrics)";

    fn parse(text: &OsStr) -> Option<Self> {
        match word(text)?.chars().next()? {
            'b' => Some(Self::Basic),
            'd' => Some(Self::Derived),
            _ => None,
        }
    }
}

/// Which release's dispatch line to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LayoutChoice {
    /// That of the host's release, where its file name tells; otherwise [`Self::Rocm53`].
    Auto,
    /// ROCm 5.3 and later.
    Rocm53,
    /// ROCm 5.2.
    Rocm52,
    /// The releases of 2018.
    Of2018,
}

impl Value for LayoutChoice {
    const EXPECTED: &'static str = "auto, current, 5.2 or 2018";

    fn parse(text: &OsStr) -> Option<Self> {
        match word(text)?.as_str() {
            "auto" => Some(Self::Auto),
            "current" | "5.3" | "6.2" => Some(Self::Rocm53),
            "5.2" => Some(Self::Rocm52),
            "2018" => Some(Self::Of2018),
            _ => None,
        }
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
    pub fn admits(self, elapsed: Duration) -> bool {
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
    const EXPECTED: &'static str = "delay:length:period in microseconds, with length <= period";

    fn parse(text: &OsStr) -> Option<Self> {
        let text = word(text)?;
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
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Error, Origin, Table};

    fn with_variables(variables: &[(&str, &str)]) -> Result<ToolSettings, Error> {
        let mut settings = ToolSettings::default();
        settings.apply_key("ctx-limit", "4", "rpl_rc.xml".as_ref(), 2)?;
        settings.apply_key("SQTT_size", "1K", "rpl_rc.xml".as_ref(), 3)?;
        let lookup = |name: &str| variables.iter().find(|v| v.0 == name).map(|v| v.1.into());
        settings.apply_variables(lookup).map(|()| settings)
    }

    #[test]
    fn variables_override_the_file_unless_empty() {
        let settings = with_variables(&[("ROCP_OUTSTANDING_MAX", "9"), ("ROCP_TRACE_SIZE", "")]);
        let settings = settings.unwrap();
        assert_eq!(settings.context_limit.value, 9);
        assert_eq!(settings.trace_size.value, Some(ByteSize(1024)));
        assert_eq!(settings.trace_size.origin, Origin::File("rpl_rc.xml".into(), 3));
        assert_eq!(settings.heartbeat.origin, Origin::Default);
    }

    #[test]
    fn the_main_name_wins_over_its_alias() {
        let settings = with_variables(&[("ROCP_SQTT_LOCAL", "1"), ("ROCP_TRACE_LOCAL", "0")]);
        assert_eq!(settings.unwrap().trace_local.value, Some(false));
    }

    #[test]
    fn a_bad_value_is_named_with_its_origin() {
        let error = with_variables(&[("ROCP_OUTSTANDING_MAX", "lots")]).unwrap_err();
        assert_eq!(
            error.to_string(),
            "ROCP_OUTSTANDING_MAX: expected a whole number, found 'lots'"
        );
    }

    #[test]
    fn a_schedule_is_in_microseconds() {
        let schedule = Schedule::parse("10000:300000:600000".as_ref()).unwrap();
        let admitted =
            [9, 10, 309, 310, 609, 610].map(|ms| schedule.admits(Duration::from_millis(ms)));
        assert_eq!(admitted, [false, true, true, false, false, true]);
        assert_eq!(Schedule::parse("-1:0:0".as_ref()), Some(Schedule::StartOff));
        for text in ["0:5:4", "1:2", "a:1:2", "1:x:2"] {
            assert_eq!(Schedule::parse(text.as_ref()), None, "{text}");
        }
    }

    #[test]
    fn the_manual_has_a_row_for_every_name() {
        let manual = include_str!("../../../docs/settings.md");
        for definition in ToolSettings::DEFINITIONS {
            let main = format!("| `{}`", definition.variables[0]);
            let row = manual.lines().find(|row| row.starts_with(&main)).expect(&main);
            for name in definition.variables.iter().chain(definition.keys) {
                assert!(row.contains(&format!("`{name}`")), "{name} is missing from {row}");
            }
        }
    }
}
