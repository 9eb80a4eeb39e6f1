//! Writes the lines of `results.txt`.

use rocprof_text::number::{push_fixed, push_hex, push_integer};

use super::{Launch, Registers, Times, Value};
use crate::escape;

/// Most GPUs allocate local data share in blocks of this many bytes.
const USUAL_LDS_GRANULE: u64 = 512;

/// The dispatch line of one kernel, with the parts that never change already formatted.
#[derive(Debug)]
pub struct DispatchFormat {
    /// `None` in the 2018 layout.
    properties: Option<FixedProperties>,
    /// From the end of the last varying field to the end of the name.
    ending: Box<[u8]>,
    lds_granule: u64,
}

#[derive(Debug)]
struct FixedProperties {
    pid_to_tid: Box<[u8]>,
    registers_to_signal: Box<[u8]>,
}

impl DispatchFormat {
    /// Prepares the line of the kernel at address `object`, in the layout that `registers` is for.
    pub fn new(pid: u32, object: u64, name: &[u8], registers: Registers) -> Self {
        let registers = match registers {
            Registers::Split { arch_vgpr, accum_vgpr, sgpr, wave_size } => Some(format!(
                "arch_vgpr({arch_vgpr}), accum_vgpr({accum_vgpr}), sgpr({sgpr}), \
                 wave_size({wave_size})"
            )),
            Registers::Combined { vgpr, sgpr, fbar } => {
                Some(format!("vgpr({vgpr}), sgpr({sgpr}), fbar({fbar})"))
            }
            Registers::Omitted => None,
        };
        let mut ending = match registers {
            Some(_) => format!("), obj({object:#x}), kernel-name(\"").into_bytes(),
            None => b"), kernel_name(\"".to_vec(),
        };
        escape::push_name(&mut ending, name);
        ending.extend_from_slice(b"\")");
        let properties = registers.map(|registers| FixedProperties {
            pid_to_tid: format!("), pid({pid}), tid(").as_bytes().into(),
            registers_to_signal: format!("), {registers}, sig(0x").as_bytes().into(),
        });
        Self { properties, ending: ending.into(), lds_granule: USUAL_LDS_GRANULE }
    }

    /// For a GPU that allocates local data share in blocks of this many bytes.
    #[must_use]
    pub fn with_lds_granule(self, bytes: u32) -> Self {
        Self { lds_granule: bytes.into(), ..self }
    }

    /// Appends the line of one dispatch.
    pub fn write(&self, out: &mut Vec<u8>, launch: &Launch, times: Option<Times>) {
        field(out, b"dispatch[", launch.index.0);
        if let Some(fixed) = &self.properties {
            field(out, b"], gpu-id(", launch.gpu_id);
            field(out, b"), queue-id(", launch.queue_id);
            field(out, b"), queue-index(", launch.queue_index);
            field(out, &fixed.pid_to_tid, launch.thread_id);
            let work_items: u128 = launch.grid.into_iter().map(u128::from).product();
            match u64::try_from(work_items) {
                Ok(quicker) => field(out, b"), grd(", quicker),
                Err(_) => out.extend(format!("), grd({work_items}").bytes()),
            }
            field(out, b"), wgr(", launch.workgroup.into_iter().map(u64::from).product::<u64>());
            field(out, b"), lds(", u64::from(launch.lds_bytes).next_multiple_of(self.lds_granule));
            field(out, b"), scr(", launch.scratch_bytes);
            out.extend_from_slice(&fixed.registers_to_signal);
            push_hex(out, launch.signal);
        } else {
            field(out, b"], queue_index(", launch.queue_index);
        }
        out.extend_from_slice(&self.ending);
        if let Some(times) = times {
            field(out, b", time(", times.dispatch);
            field(out, b",", times.begin);
            field(out, b",", times.end);
            field(out, b",", times.complete);
            out.push(b')');
        }
        out.push(b'\n');
    }
}

#[inline(always)]
fn field(out: &mut Vec<u8>, before: &[u8], value: impl Into<u64>) {
    out.extend_from_slice(before);
    push_integer(out, value);
}

/// Appends a counter's line.
#[inline]
pub fn write_counter(out: &mut Vec<u8>, name: &[u8], value: Value) {
    out.extend_from_slice(b"  ");
    out.extend_from_slice(name);
    out.extend_from_slice(b" (");
    match value {
        Value::Count(count) => push_integer(out, count),
        Value::Real(real) => push_fixed(out, real),
    }
    out.extend_from_slice(b")\n");
}

/// Appends the line of a thread trace with `copy=true`: its bytes over all shader engines.
pub fn write_trace_total(out: &mut Vec<u8>, name: &str, bytes: usize) {
    out.extend(format!("  {name} size({bytes})\n").bytes());
}

/// Appends the lines of any other thread trace: each shader engine's number and bytes.
pub fn write_trace_engines(
    out: &mut Vec<u8>,
    name: &str,
    engines: impl IntoIterator<Item = (u32, usize)>,
) {
    out.extend(format!("  {name} (\n").bytes());
    for (engine, bytes) in engines {
        out.extend(format!("    SE({engine}) size({bytes})\n").bytes());
    }
    out.extend_from_slice(b"  )\n");
}
