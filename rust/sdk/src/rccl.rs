//! The parameters of RCCL's collectives, which sdk 1.0 cannot list. They are part of RCCL's stable
//! interface, and a call's payload holds them as a struct would.

use crate::bridge::ffi::Parameter;

/// Each function's parameters before the two that all of them end with.
const COLLECTIVES: [(&str, &str); 10] = [
    ("ncclAllGather", "sendbuff recvbuff sendcount datatype"),
    ("ncclAllReduce", "sendbuff recvbuff count datatype op"),
    ("ncclAllToAll", "sendbuff recvbuff count datatype"),
    ("ncclBroadcast", "sendbuff recvbuff count datatype root"),
    ("ncclGather", "sendbuff recvbuff sendcount datatype root"),
    ("ncclRecv", "recvbuff count datatype peer"),
    ("ncclReduce", "sendbuff recvbuff count datatype op root"),
    ("ncclReduceScatter", "sendbuff recvbuff recvcount datatype op"),
    ("ncclScatter", "sendbuff recvbuff recvcount datatype root"),
    ("ncclSend", "sendbuff count datatype peer"),
];

/// The parameters of a collective, as the sdk would describe them. Other functions get none.
pub fn parameters(function: &str) -> Vec<Parameter> {
    let found = COLLECTIVES.iter().filter(|(name, _)| *name == function);
    let mut end = 0_usize;
    let describe = |name: &str| {
        let (mangled_type, bytes) = match name {
            "datatype" | "op" | "root" | "peer" => ("i", 4),
            _ if name.ends_with("count") => ("m", 8),
            _ => ("Pv", 8),
        };
        let address = end.next_multiple_of(bytes);
        end = address + bytes;
        Parameter { name: name.into(), mangled_type: mangled_type.into(), text: vec![], address }
    };
    found.flat_map(|(_, names)| names.split(' ').chain(["comm", "stream"])).map(describe).collect()
}
