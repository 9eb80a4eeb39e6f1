//! The dispatches in rocprofv3's JSON, which are most of a large file.

use std::sync::LazyLock;

use rocprof_records::cursor::Cursor;
use serde::Deserialize;

use crate::json::Batch;

/// A dispatch as ROCm 7 writes it, with `#` for each number. Comparing the text is several times
/// quicker than parsing its keys. Any other layout goes through serde.
const LAYOUT: &str = concat!(
    r#"{"size":#,"kind":#,"operation":#,"thread_id":#,"#,
    r#""correlation_id":{"internal":#,"external":#},"start_timestamp":#,"end_timestamp":#,"#,
    r#""dispatch_info":{"size":#,"agent_id":{"handle":#},"queue_id":{"handle":#},"#,
    r#""kernel_id":#,"dispatch_id":#,"private_segment_size":#,"group_segment_size":#,"#,
    r#""workgroup_size":{"x":#,"y":#,"z":#},"grid_size":{"x":#,"y":#,"z":#}},"#,
    r#""stream_id":{"handle":#}}"#,
);

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq, Hash)]
pub struct Handle {
    pub handle: u64,
}

#[derive(Debug, Deserialize, PartialEq)]
pub struct Correlation {
    pub internal: u64,
}

#[derive(Debug, Deserialize, PartialEq)]
pub struct Size {
    pub x: u64,
    pub y: u64,
    pub z: u64,
}

#[derive(Debug, Deserialize, PartialEq)]
pub struct DispatchInfo {
    pub agent_id: Handle,
    pub queue_id: Handle,
    pub kernel_id: u64,
    pub dispatch_id: u64,
    pub private_segment_size: Option<u64>,
    pub group_segment_size: Option<u64>,
    pub workgroup_size: Option<Size>,
    pub grid_size: Option<Size>,
}

/// A dispatch. Early releases give no times with counters.
#[derive(Debug, Deserialize, PartialEq)]
pub struct Kernel {
    pub thread_id: Option<u32>,
    pub correlation_id: Correlation,
    pub start_timestamp: Option<u64>,
    pub end_timestamp: Option<u64>,
    pub dispatch_info: DispatchInfo,
    pub stream_id: Option<Handle>,
}

#[derive(Default)]
pub struct Kernels(pub Vec<Kernel>);

impl Batch for Kernels {
    type Element<'a> = Kernel;

    fn add(&mut self, kernel: Kernel) -> Result<(), &'static str> {
        self.0.add(kernel)
    }

    fn add_known(&mut self, text: &str) -> Option<usize> {
        static PARTS: LazyLock<Vec<&str>> = LazyLock::new(|| LAYOUT.split('#').collect());
        let (mut cursor, mut parts) = (Cursor::new(text.as_bytes()), PARTS.iter());
        cursor.skip(parts.next()?.as_bytes())?;
        let mut next = || cursor.number_before::<u64>(parts.next()?.as_bytes());
        let (_size, _kind, _operation) = (next()?, next()?, next()?);
        let thread_id = Some(next()?.try_into().ok()?);
        let (correlation_id, _external) = (Correlation { internal: next()? }, next()?);
        let (start_timestamp, end_timestamp, _size) = (Some(next()?), Some(next()?), next()?);
        let dispatch_info = DispatchInfo {
            agent_id: Handle { handle: next()? },
            queue_id: Handle { handle: next()? },
            kernel_id: next()?,
            dispatch_id: next()?,
            private_segment_size: Some(next()?),
            group_segment_size: Some(next()?),
            workgroup_size: Some(Size { x: next()?, y: next()?, z: next()? }),
            grid_size: Some(Size { x: next()?, y: next()?, z: next()? }),
        };
        let stream_id = Some(Handle { handle: next()? });
        self.0.push(Kernel {
            thread_id,
            correlation_id,
            start_timestamp,
            end_timestamp,
            dispatch_info,
            stream_id,
        });
        Some(text.len() - cursor.rest().len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_known_layout_gives_what_serde_gives_and_only_when_it_is_whole() {
        let parts = LAYOUT.split('#').zip(1..).map(|(part, number)| format!("{part}{number}"));
        let text = parts.collect::<String>();
        let (text, mut batch) = (text.trim_end_matches(char::is_numeric), Kernels::default());
        assert!((0..text.len()).all(|length| batch.add_known(&text[..length]).is_none()));
        assert_eq!(batch.add_known(&format!("{text},{{")), Some(text.len()));
        assert_eq!(batch.0, [serde_json::from_str::<Kernel>(text).unwrap()]);
    }
}
