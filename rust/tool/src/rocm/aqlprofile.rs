//! Asks aqlprofile about a GPU's blocks. The host would ask too, but it never recovers from an
//! unknown block.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char};

use libloading::os::unix::Library;
use rocprof_collect::Agent;
use rocprof_input::metrics::Instances;

use super::library::loaded;

const LIBRARY: &str = "libhsa-amd-aqlprofile64.so";
/// `HSA_EXTENSION_AMD_AQLPROFILE`
const EXTENSION: u16 = 0x202;
/// `HSA_VEN_AMD_AQLPROFILE_INFO_BLOCK_ID`
const INFO_BLOCK_ID: u32 = 5;

/// `hsa_ven_amd_aqlprofile_profile_t`, of which this query reads only the agent.
#[repr(C)]
struct Profile {
    agent: u64,
    rest: [u64; 9],
}

/// `hsa_ven_amd_aqlprofile_id_query_t`
#[repr(C)]
struct BlockQuery {
    name: *const c_char,
    id: u32,
    instance_count: u32,
}

type GetInfo = unsafe extern "C" fn(*const Profile, u32, *mut BlockQuery) -> u32;

/// Has the runtime load the library, as the host will, because it knows where to look.
fn load() -> Option<Library> {
    type GetTable = unsafe extern "C" fn(u16, u16, usize, *mut usize) -> u32;
    let runtime = loaded("libhsa-runtime64.so.1")?;
    let mut table = [0; 64];
    // SAFETY: the type is that of hsa.h, and the length is the table's.
    unsafe {
        let get_table = runtime.get::<GetTable>(b"hsa_system_get_major_extension_table").ok()?;
        get_table(EXTENSION, 1, size_of_val(&table), table.as_mut_ptr());
    }
    loaded(LIBRARY)
}

/// How many instances of a block the GPU has.
pub fn instances(gpu: Agent, block: &str) -> Instances {
    let Ok(name) = CString::new(block) else { return Instances::Absent };
    let Some(library) = loaded(LIBRARY).or_else(load) else { return Instances::Unknown };
    // SAFETY: the type is that of hsa_ven_amd_aqlprofile.h.
    let Ok(get_info) = (unsafe { library.get::<GetInfo>(b"hsa_ven_amd_aqlprofile_get_info") })
    else {
        return Instances::Unknown;
    };
    let profile = Profile { agent: gpu.0, rest: [0; 9] };
    let mut query = BlockQuery { name: name.as_ptr(), id: 0, instance_count: 0 };
    // SAFETY: both structs have the header's layout, and the name outlives the call.
    match unsafe { get_info(&raw const profile, INFO_BLOCK_ID, &raw mut query) } {
        0 => Instances::Count(query.instance_count),
        _ => Instances::Absent,
    }
}
