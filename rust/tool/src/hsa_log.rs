//! The text that `ROCP_HSA_INTERC` prints for each intercepted call, in rocprof's format.

pub enum HsaCall<'a> {
    Allocate { address: u64, size: u64, segment: u32, global_flag: u32, is_code: u32 },
    Device { kind: u32, id: u32, agent: u64, address: u64 },
    Copy { destination: u64, source: u64, size: u64 },
    Submit { packet: u64, kernel: Option<&'a [u8]>, device_kind: u32, device_id: u32 },
}

/// C's `%p`.
fn pointer(address: u64) -> String {
    if address == 0 { "(nil)".into() } else { format!("{address:#x}") }
}

/// `data` is the address of the host's description of the call.
pub fn describe(call: &HsaCall<'_>, data: u64) -> String {
    let (id, details) = match *call {
        HsaCall::Allocate { address, size, segment, global_flag, is_code } => (
            0,
            format!(
                "  alloc ptr = {}\n  alloc size = {size}\n  segment type = {segment:#x}\n  \
                 global flag = {global_flag:#x}\n  is_code = {is_code:x}\n",
                pointer(address)
            ),
        ),
        HsaCall::Device { kind, id, agent, address } => (
            1,
            format!(
                "  device type = {kind:#x}\n  device id = {id}\n  device agent = {agent:#x}\n  \
                 assigned ptr = {}\n",
                pointer(address)
            ),
        ),
        HsaCall::Copy { destination, source, size } => {
            let (to, from) = (pointer(destination), pointer(source));
            (2, format!("  memcopy dst = {to}\n  memcopy src = {from}\n  memcopy size = {size}\n"))
        }
        HsaCall::Submit { packet, kernel, device_kind, device_id } => {
            let dispatch = kernel.map(String::from_utf8_lossy).map_or(String::new(), |name| {
                format!(
                    "  submit kernel \"{name}\"\n  device type = {device_kind}\n  \
                     device id = {device_id}\n"
                )
            });
            (3, format!("  packet {}\n{dispatch}", pointer(packet)))
        }
    };
    // AMD's library always prints this constant as the last argument.
    format!("hsa_unified_callback({id}, {}, 0xe):\n{details}", pointer(data))
}
