//! The values in the text of a call's arguments. roctracer's format has them only as text, so they
//! are parsed once here, and analyses get them as fields of the call.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use rocprof_model::{Call, Dimensions, Role, Stream};

/// A decimal or hexadecimal number. The null pointer may be spelt `nil`.
pub fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None if text.eq_ignore_ascii_case("nil") => Some(0),
        None => text.parse().ok(),
    }
}

/// The value of one parameter in `(a=1, b=0x2)`.
pub fn value(arguments: &str, key: &str) -> Option<u64> {
    let mut pairs = arguments.split([',', '(', ')', '{', '}']).map(str::trim);
    pairs.find_map(|pair| number(pair.strip_prefix(key)?.strip_prefix('=')?))
}

/// Where the value of the parameter `stream` or `hStream` is.
pub fn find_stream(arguments: &str) -> Option<Range<usize>> {
    const SUFFIX: &str = "tream=";
    static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(SUFFIX));
    let is_whole_key = |&at: &usize| {
        let before = &arguments[..at];
        let before = before.strip_suffix('s').or(before.strip_suffix("hS"));
        before.is_some_and(|before| before == "(" || before.ends_with(' '))
    };
    let start = FINDER.find_iter(arguments.as_bytes()).find(is_whole_key)? + SUFFIX.len();
    let length = arguments.as_bytes()[start..].iter().position(|byte| b",)}".contains(byte))?;
    Some(start..start + length)
}

/// The value of the parameter `stream` or `hStream`.
pub fn stream(arguments: &str) -> Option<u64> {
    number(&arguments[find_stream(arguments)?])
}

/// The call with all that its arguments say. `stream` is the handle of its stream.
pub fn apply(call: Call, function: &str, arguments: &str, stream: Option<u64>) -> Call {
    let bytes = is_transfer(function).then(|| transferred_bytes(function, arguments)).flatten();
    let role = Role::of(function);
    let (role, argument) = match role.argument().map(|key| value(arguments, key)) {
        Some(None) if role != Role::CreateStream => (when_unknown(function).0, 0),
        argument => (role, argument.flatten().unwrap_or(0)),
    };
    Call { role, argument, bytes, stream: Stream::of(function, stream), ..call }
}

/// The role and the stream of a call whose arguments were not recorded. All its events would look
/// alike, so none counts as recorded, and a wait for one then goes by what had ended at its return.
pub fn when_unknown(function: &str) -> (Role, Stream) {
    let role = match Role::of(function) {
        Role::RecordEvent | Role::StreamWaitsForEvent | Role::PollEvent => Role::Plain,
        role => role,
    };
    let names_stream = function.ends_with("WithStream");
    (role, if names_stream { Stream::Unknown } else { Stream::of(function, None) })
}

/// The dimensions among the arguments of a launch. Some functions count the grid in workgroups.
pub fn dimensions(arguments: &str) -> Option<Dimensions> {
    let each = |size: &dyn Fn(&str) -> Option<u64>| Some([size("X")?, size("Y")?, size("Z")?]);
    let triple = |key: &str| match arguments.split_once(key)?.1.strip_prefix("={") {
        Some(fields) => {
            let fields = fields.split_once('}')?.0;
            each(&|axis| value(fields, &axis.to_lowercase()))
        }
        None => each(&|axis| value(arguments, &format!("{key}{axis}"))),
    };
    let workgroup = ["dimBlocks", "blockDim", "localWorkSize"].into_iter().find_map(triple)?;
    let from_workgroups = || {
        let [x, y, z] = ["numBlocks", "gridDim"].into_iter().find_map(triple)?;
        Some([
            x.checked_mul(workgroup[0])?,
            y.checked_mul(workgroup[1])?,
            z.checked_mul(workgroup[2])?,
        ])
    };
    Some(Dimensions { grid: triple("globalWorkSize").or_else(from_workgroups)?, workgroup })
}

/// Whether a function copies or fills memory.
pub fn is_transfer(function: &str) -> bool {
    ["Memcpy", "Memset", "MemPrefetch", "async_copy"].iter().any(|part| function.contains(part))
}

/// How many bytes such a function moves. `None` if the size is behind a pointer.
pub fn transferred_bytes(function: &str, arguments: &str) -> Option<u64> {
    if function.starts_with("hsa_amd_memory_async_copy") && !function.ends_with("rect") {
        return arguments.split(", ").nth(4)?.parse().ok();
    }
    let value = |key| value(arguments, key);
    if let Some(bytes) = value("sizeBytes").or_else(|| value("ByteCount")) {
        return Some(bytes);
    }
    if let Some(count) = value("count") {
        let element =
            [("MemsetD32", 4), ("MemsetD16", 2)].iter().find(|(name, _)| function.contains(name));
        return count.checked_mul(element.map_or(1, |&(_, bytes)| bytes));
    }
    // The widths of three-dimensional copies may count elements of an array instead of bytes.
    let is_in_bytes = function.starts_with("hipMemcpy2D") || function.starts_with("hipMemset2D");
    value("width").filter(|_| is_in_bytes)?.checked_mul(value("height")?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn dimensions() {
        for arguments in [
            "(function_address=0x1, numBlocks={z=1, y=5, x=3}, dimBlocks={z=2, y=4, x=8}, args=0x2)",
            "(f=0x1, gridDimX=3, gridDimY=5, gridDimZ=1, blockDimX=8, blockDimY=4, blockDimZ=2, stream=0)",
            "(f=0x1, globalWorkSizeX=24, globalWorkSizeY=20, globalWorkSizeZ=2, localWorkSizeX=8, \
             localWorkSizeY=4, localWorkSizeZ=2)",
        ] {
            let found = super::dimensions(arguments).map(|it| (it.grid, it.workgroup));
            assert_eq!(found, Some(([24, 20, 2], [8, 4, 2])), "{arguments}");
        }
        assert_eq!(super::dimensions("(graphExec=0x1, stream=0)"), None);
    }

    #[test]
    fn sizes() {
        for (function, arguments, bytes) in [
            ("hipMemcpy", "(dst=0x1, src=0x2, sizeBytes=4096, kind=1)", Some(4096)),
            ("hipMemsetD32Async", "(dst=0x1, value=0, count=10, stream=1)", Some(40)),
            ("hipMemcpy2D", "(dst=0x1, dpitch=64, width=48, height=3, kind=1)", Some(144)),
            ("hipDrvMemcpy3DAsync", "(pCopy=0x7ffc10, stream=0)", None),
            (
                "hsa_amd_memory_async_copy",
                "(0x1, {handle=1}, 0x2, {handle=2}, 64, 0) = 0",
                Some(64),
            ),
        ] {
            assert!(super::is_transfer(function));
            assert_eq!(super::transferred_bytes(function, arguments), bytes, "{function}");
        }
    }
}
