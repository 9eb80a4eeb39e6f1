//! `<number>_kernel_details.jsonl` and `<number>_trace_details.jsonl`: what rocprof's own line
//! formats have no place for. Each line is a JSON object, and the first is the format's version.
//!
//! ```text
//! {"format_version":1}
//! {"kernel":{"number":0,"name":"scale(float*)","mangled":"_Z5scalePf"}}
//! {"shape":{"index":0,"kernel":0,"grid_yz":[32,1],"workgroup":[16,16,1]}}
//! {"copy":{"correlation":7,"begin":1200,"bytes":4096}}
//! ```

use serde::{Deserialize, Serialize};

/// Changes when a field is removed or takes another meaning; a new field does not change it.
pub const FORMAT_VERSION: u32 = 1;

/// One line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Detail {
    /// [`FORMAT_VERSION`] when the file was written.
    FormatVersion(u32),
    /// A kernel that has records. Kernels whose names are shown alike share a number.
    Kernel {
        /// What its shapes refer to.
        number: usize,
        /// Its name in the records.
        name: String,
        /// Its symbol, without `.kd`.
        mangled: Option<String>,
    },
    /// The dimensions of a kernel's dispatches, from one of them until its next such line.
    Shape {
        /// That dispatch's index.
        index: u64,
        /// The kernel's number.
        kernel: usize,
        /// In work-items. A record has the size of the whole grid, from which x follows.
        grid_yz: [u32; 2],
        /// In work-items.
        workgroup: [u16; 3],
    },
    /// The size of a traced copy or fill.
    Copy {
        /// Its correlation id.
        correlation: u64,
        /// When it began, which tells apart the copies of one call.
        begin: u64,
        /// Its own size.
        bytes: u64,
    },
}

impl Detail {
    /// A kernel's line, from names that may be any bytes.
    pub fn kernel(number: usize, name: &[u8], mangled: Option<&[u8]>) -> Self {
        let text = |name| rocprof_text::from_bytes(name).into_owned();
        let mangled = mangled.map(|symbol| text(symbol.strip_suffix(b".kd").unwrap_or(symbol)));
        Self::Kernel { number, name: text(name), mangled }
    }

    /// Appends the line.
    pub fn write(&self, out: &mut Vec<u8>) {
        serde_json::to_writer(&mut *out, self).expect("a Vec takes any text");
        out.push(b'\n');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Lines as version 1 wrote them. They must open, whole, in every later release.
    const VERSION_1: &str = r#"{"format_version":1}
{"kernel":{"number":0,"name":"scale(float*)","mangled":"_Z5scalePf"}}
{"shape":{"index":0,"kernel":0,"grid_yz":[32,1],"workgroup":[16,16,1]}}
{"copy":{"correlation":7,"begin":1200,"bytes":4096}}
"#;

    #[test]
    fn version_1_opens_whole() {
        let mut written = Vec::new();
        for line in VERSION_1.lines() {
            serde_json::from_str::<Detail>(line).unwrap().write(&mut written);
        }
        assert_eq!(str::from_utf8(&written), Ok(VERSION_1));
    }
}
