//! The options that say when to collect.

use std::time::Duration;

use anyhow::Context;
use log::warn;
use rocprof_control::variables;
use rocprof_guest::identity::inherited;

use super::arguments::setting;
use super::environment::Variables;
use super::listener;

const HEADING: &str = "When to collect";

#[derive(clap::Args)]
pub struct When {
    /// Collect only while a roctx range or a region of this name is open. Work launched then counts,
    /// whenever it runs.
    #[arg(long, value_name = "NAME", value_parser = range_name, help_heading = HEADING)]
    in_range: Option<String>,
    /// Collect nothing for this long from the program's start: seconds, or a time such as 500ms or 2m.
    #[arg(long, value_name = "TIME", value_parser = setting::<Duration>, help_heading = HEADING)]
    pub delay: Option<Duration>,
    /// Collect only for this long after the delay. The program runs on.
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = HEADING)]
    pub duration: Option<Duration>,
}

fn range_name(text: &str) -> Result<String, String> {
    match text.len() {
        0 => Err("the name is empty".into()),
        1..=variables::MAX_RANGE_NAME_BYTES => Ok(text.into()),
        _ => Err(format!("the name is longer than {} bytes", variables::MAX_RANGE_NAME_BYTES)),
    }
}

fn duration(text: &str) -> Result<Duration, String> {
    let time: Duration = setting(text)?;
    Some(time).filter(|time| !time.is_zero()).ok_or("nothing would be collected".into())
}

/// One of omnitrace's times, for which 0 means none.
fn region_setting(name: &str) -> anyhow::Result<Option<Duration>> {
    let variable = |prefix| Some(format!("{prefix}_{name}")).filter(|it| inherited(it).is_some());
    let Some(variable) = variable("ROCPROFSYS").or_else(|| variable("OMNITRACE")) else {
        return Ok(None);
    };
    let text = inherited(&variable).unwrap_or_default();
    let time = setting::<Duration>(&text.to_string_lossy()).map_err(anyhow::Error::msg);
    Ok(Some(time.with_context(|| format!("{variable} is {text:?}"))?).filter(|it| !it.is_zero()))
}

impl When {
    /// The delay and the duration, if there is either. An option overrides omnitrace's variable.
    fn window(&self) -> anyhow::Result<Option<(Duration, Option<Duration>)>> {
        let choose = |option: Option<_>, name| {
            option.map_or_else(|| region_setting(name), |it| Ok(Some(it)))
        };
        let (delay, duration) =
            (choose(self.delay, "TRACE_DELAY")?, choose(self.duration, "TRACE_DURATION")?);
        Ok((delay.is_some() || duration.is_some()).then(|| (delay.unwrap_or_default(), duration)))
    }

    /// Checks the variables, and warns of what will not follow the options.
    pub fn check(&self, passes: usize, has_foreign_plugin: bool) -> anyhow::Result<()> {
        let is_timed = self.window()?.is_some();
        if is_timed && passes > 1 {
            warn!(
                "a delay or a duration selects other dispatches in each of the {passes} passes; \
                 --in-range selects the same ones"
            );
        }
        if has_foreign_plugin && (is_timed || self.in_range.is_some()) {
            warn!("--in-range, --delay and --duration have no effect on another plugin's traces");
        }
        Ok(())
    }

    /// Adds the variables of a pass that starts now, and from then on answers `control`.
    pub fn add_variables(&self, to: &mut Variables) -> anyhow::Result<()> {
        if let Some(name) = &self.in_range {
            to.set(variables::IN_RANGE, name);
        }
        if let Some((delay, duration)) = self.window()? {
            to.set(variables::WINDOW, variables::window_value(delay, duration));
        }
        if let Some(name) = listener::socket_name() {
            to.set(variables::RUN_SOCKET, name);
        }
        Ok(())
    }
}
