//! The arguments of calls that say where their work goes, and how large a copy is.
#![allow(unsafe_code)]

use rocprof_model::Role;
use rocprof_sdk_calls::{HIP_RESULT_BYTES, HsaRole, Transfer, field, result, unsigned};

const STREAM_TYPE: &str = "P12ihipStream_t";
const NEW_STREAM_TYPE: &str = "PP12ihipStream_t";
/// The structs by which `hipLaunchKernelExC` and `hipDrvLaunchKernelEx` are given their stream.
const CONFIG_TYPES: [&str; 2] = ["PK18hipLaunchConfig_st", "PK20HIP_LAUNCH_CONFIG_st"];
const STREAM_IN_CONFIG: usize = 32;
/// The size of a copy or fill is the product of the parameters that have these names.
const EXTENTS: [&str; 5] = ["sizeBytes", "ByteCount", "count", "width", "height"];

/// A parameter of a function, as the sdk describes it.
pub struct Parameter {
    pub name: String,
    pub mangled_type: String,
    pub offset: usize,
}

#[derive(Clone, Copy)]
enum StreamAt {
    Argument(usize),
    /// The call stores a new stream where this argument points.
    Output(usize),
    /// This argument points to a launch's configuration.
    Config(usize),
}

/// Where a function's arguments are in its payload.
pub struct Layout {
    pub hsa_role: Option<HsaRole>,
    stream: Option<StreamAt>,
    /// The offset and the size of the parameter that [`Role::argument`] names.
    argument: Option<(usize, usize)>,
    transfer: Option<Transfer>,
    extents: Vec<usize>,
    element_bytes: u64,
}

impl Layout {
    pub fn new(function: &str, parameters: &[Parameter]) -> Self {
        let role = Role::of(function);
        let stream = |it: &Parameter| match &*it.mangled_type {
            STREAM_TYPE => Some(StreamAt::Argument(it.offset)),
            NEW_STREAM_TYPE if role == Role::CreateStream => Some(StreamAt::Output(it.offset)),
            other => CONFIG_TYPES.contains(&other).then_some(StreamAt::Config(it.offset)),
        };
        let argument = parameters.iter().find(|it| Some(&*it.name) == role.argument());
        let bytes = |it: &Parameter| if it.mangled_type.starts_with('P') { 8 } else { 4 };
        let direction = parameters.iter().find(|it| it.mangled_type == Transfer::DIRECTION_TYPE);
        // A batch's `count` is the number of its copies.
        let is_extent = |it: &&Parameter| {
            it.mangled_type == "m" && EXTENTS.contains(&&*it.name) && !function.contains("Batch")
        };
        let elements = [("D16", 2), ("D32", 4)];
        Self {
            hsa_role: HsaRole::of(function),
            stream: parameters.iter().find_map(stream),
            argument: argument.map(|it| (it.offset, bytes(it))),
            transfer: Transfer::of(function, direction.map(|it| it.offset)),
            extents: parameters.iter().filter(is_extent).map(|it| it.offset).collect(),
            element_bytes: elements.iter().find(|it| function.contains(it.0)).map_or(1, |it| it.1),
        }
    }

    /// The handle of the stream that the call uses or, once it has returned, that it has created.
    ///
    /// # Safety
    /// The payload must be that of a call of this function, which the program is still in.
    pub unsafe fn stream(&self, payload: &[u8], has_returned: bool) -> Option<u64> {
        let (pointer, within) = match self.stream? {
            StreamAt::Argument(offset) => return word(payload, offset),
            StreamAt::Config(offset) => (word(payload, offset)?, STREAM_IN_CONFIG),
            StreamAt::Output(offset) => {
                let has_succeeded = result(payload, HIP_RESULT_BYTES).starts_with(&[0; 4]);
                (word(payload, offset).filter(|_| has_returned && has_succeeded)?, 0)
            }
        };
        // SAFETY: HIP itself reads or writes the stream there.
        (pointer != 0).then(|| unsafe { (pointer as *const u64).byte_add(within).read() })
    }

    pub fn argument(&self, payload: &[u8]) -> Option<u64> {
        let (offset, bytes) = self.argument?;
        field(payload, offset, bytes).map(unsigned)
    }

    /// The name of the call's copy or fill, and its size. That is 0 if no argument gives it.
    pub fn transfer(&self, payload: &[u8]) -> Option<(&'static str, u64)> {
        let name = self.transfer?.name(payload);
        let extents = self.extents.iter().map(|&offset| word(payload, offset).unwrap_or(0));
        let elements = extents.reduce(u64::saturating_mul).unwrap_or(0);
        Some((name, elements.saturating_mul(self.element_bytes)))
    }
}

/// The 64-bit argument at this offset.
pub fn word(payload: &[u8], offset: usize) -> Option<u64> {
    field(payload, offset, 8).map(unsigned)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each argument is its name, its type and its value, and fills one word.
    fn call(function: &str, arguments: &[(&str, &str, u64)], result: u64) -> (Layout, Vec<u8>) {
        let parameter = |(&(name, mangled_type, _), index): (&(&str, &str, u64), usize)| {
            Parameter { name: name.into(), mangled_type: mangled_type.into(), offset: 8 * index }
        };
        let parameters: Vec<_> = arguments.iter().zip(1..).map(parameter).collect();
        let words = [0].into_iter().chain(arguments.iter().map(|it| it.2)).chain([result, 0, 0]);
        (Layout::new(function, &parameters), words.flat_map(u64::to_le_bytes).collect())
    }

    #[test]
    fn a_stream_is_read_through_a_pointer_only_where_there_is_one() {
        let config = [1_u64, 2, 3, 4, 0x70];
        let address = config.as_ptr() as u64;
        let stream = |function, mangled_type, pointer, result| {
            let (layout, payload) = call(function, &[("first", mangled_type, pointer)], result);
            // SAFETY: the pointers that may be followed are to `config`.
            [false, true].map(|has_returned| unsafe { layout.stream(&payload, has_returned) })
        };
        assert_eq!(stream("hipLaunchKernelExC", CONFIG_TYPES[0], address, 0), [Some(0x70); 2]);
        assert_eq!(stream("hipLaunchKernelExC", CONFIG_TYPES[0], 0, 1), [None; 2]);
        assert_eq!(stream("hipStreamCreate", NEW_STREAM_TYPE, address, 0), [None, Some(1)]);
        assert_eq!(stream("hipStreamCreate", NEW_STREAM_TYPE, 8, 1), [None; 2]);
    }

    #[test]
    fn a_size_is_in_bytes() {
        let size = |function, arguments: &[_]| {
            let (layout, payload) = call(function, arguments, 0);
            layout.transfer(&payload).map(|(_, bytes)| bytes)
        };
        let rows = [("pitch", "m", 64), ("width", "m", 48), ("height", "m", 3)];
        assert_eq!(size("hipMemset2D", &rows), Some(144));
        assert_eq!(size("hipMemsetD32Async", &[("count", "m", 5)]), Some(20));
        assert_eq!(size("hipMemcpyBatchAsync", &[("count", "m", 5)]), Some(0));
        assert_eq!(size("hipMemPrefetchAsync", &[("count", "m", 5)]), None);
    }
}
