//! How many bytes a copy moved, from the arguments of the call that launched it.

use crate::Run;
use crate::model::{Operation, OperationKind};

/// `None` for other operations, and for calls that keep the size behind a pointer.
pub fn copied_bytes(run: &Run, operation: &Operation) -> Option<u64> {
    let call = run.call_of(operation).filter(|_| operation.kind == OperationKind::Copy)?;
    of_call(&run.names[call.function], run.calls_for(operation)?.arguments.get(call.arguments))
}

fn of_call(function: &str, arguments: &str) -> Option<u64> {
    let values = || arguments.split([',', '(', ')', '{', '}']).map(str::trim);
    if function.starts_with("hsa_amd_memory_async_copy") && !function.ends_with("rect") {
        return arguments.split(", ").nth(4)?.parse().ok();
    }
    let value = |key: &str| {
        values().find_map(|pair| pair.strip_prefix(key)?.strip_prefix('=')?.parse::<u64>().ok())
    };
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
            assert_eq!(super::of_call(function, arguments), bytes, "{function}");
        }
    }
}
