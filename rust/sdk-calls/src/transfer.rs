//! The names that roctracer gives to HIP's copies and fills. The sdk reports many of them only as
//! kernels of HIP's own, so the name has to come from the call.

use crate::payload::{field, unsigned};

/// The names of HIP's copies, by their `hipMemcpyKind`.
const COPY_NAMES: [&str; 4] =
    ["CopyHostToHost", "CopyHostToDevice", "CopyDeviceToHost", "CopyDeviceToDevice"];
/// The name of a copy whose direction the call does not give.
const ANY_COPY: &str = "CopyBuffer";
const FILL: &str = "FillBuffer";

/// The name of a copy in a trace.
pub fn copy_name(is_from_host: bool, is_to_host: bool) -> &'static str {
    COPY_NAMES[2 * usize::from(!is_from_host) + usize::from(!is_to_host)]
}

/// Whether this is one of the kernels with which HIP copies and fills memory.
#[inline]
pub fn is_hips_own(kernel: &[u8]) -> bool {
    kernel.starts_with(b"__amd_rocclr_")
}

/// How to name the copy or fill that a HIP function makes.
#[derive(Clone, Copy, Debug)]
pub enum Transfer {
    /// It always has this name.
    Named(&'static str),
    /// The direction is the `hipMemcpyKind` at this offset.
    ByKind(usize),
}

impl Transfer {
    /// The mangled type of the parameter that gives a copy's direction.
    pub const DIRECTION_TYPE: &str = "13hipMemcpyKind";

    /// Returns `None` if the function neither copies nor fills.
    pub fn of(function: &str, direction_offset: Option<usize>) -> Option<Self> {
        let moves_memory = function.contains("Memcpy") || function.contains("Memset");
        if !moves_memory || function.contains("Graph") {
            return None;
        }
        let named = [("Memset", FILL), ("HtoD", COPY_NAMES[1]), ("DtoH", COPY_NAMES[2])]
            .into_iter()
            .chain([("DtoD", COPY_NAMES[3]), ("Peer", COPY_NAMES[3])])
            .find(|(part, _)| function.contains(part));
        Some(match (named, direction_offset) {
            (Some((_, name)), _) => Self::Named(name),
            (None, Some(offset)) => Self::ByKind(offset),
            (None, None) => Self::Named(ANY_COPY),
        })
    }

    /// The name of the copy or fill that a kernel makes where no call says more, as in a graph.
    pub fn name_of_kernel(kernel: &[u8]) -> Option<&'static str> {
        let names = [("__amd_rocclr_copy", ANY_COPY), ("__amd_rocclr_fill", FILL)];
        names.iter().find(|(start, _)| kernel.starts_with(start.as_bytes())).map(|it| it.1)
    }

    /// The name for the call that has this payload.
    #[inline]
    pub fn name(self, payload: &[u8]) -> &'static str {
        match self {
            Self::Named(name) => name,
            Self::ByKind(offset) => field(payload, offset, 4)
                .and_then(|kind| COPY_NAMES.get(unsigned(kind) as usize))
                .unwrap_or(&ANY_COPY),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_is_named_after_its_direction() {
        let name = |function, kind: i32| {
            Transfer::of(function, Some(0)).map(|transfer| transfer.name(&kind.to_le_bytes()))
        };
        assert_eq!(name("hipMemcpy", 2), Some("CopyDeviceToHost"));
        assert_eq!(name("hipMemcpyAsync", 4), Some("CopyBuffer"));
        assert_eq!(name("hipMemsetD8", 1), Some("FillBuffer"));
        assert_eq!(name("hipGraphAddMemcpyNode1D", 1), None);
        assert_eq!(copy_name(true, false), "CopyHostToDevice");
    }

    #[test]
    fn only_hips_copy_and_fill_kernels_are_renamed() {
        let kernels =
            ["__amd_rocclr_copyBufferRect", "__amd_rocclr_fillImage", "__amd_rocclr_gwsInit"];
        let names = kernels.map(|kernel| Transfer::name_of_kernel(kernel.as_bytes()));
        assert_eq!(names, [Some("CopyBuffer"), Some("FillBuffer"), None]);
    }
}
