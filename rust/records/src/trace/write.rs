//! Writes roctracer's lines as AMD's plugin does, except that [`Text`] escapes a few bytes.

use rocprof_text::number::{push_hex, push_integer};

use super::{AsyncCopy, Call, Marker, Operation, Text};

/// Appends `A:B `.
#[inline(always)]
fn push_pair(out: &mut Vec<u8>, first: impl Into<u64>, second: impl Into<u64>) {
    push_integer(out, first);
    out.push(b':');
    push_integer(out, second);
    out.push(b' ');
}

/// Appends `:CORRELATION:PID` and ends the line.
#[inline(always)]
fn push_owner(out: &mut Vec<u8>, correlation: u64, pid: u32) {
    out.push(b':');
    push_integer(out, correlation);
    out.push(b':');
    push_integer(out, pid);
    out.push(b'\n');
}

/// Appends a hexadecimal number as C++ streams write it: zero has no `0x`.
#[inline]
pub fn push_address(out: &mut Vec<u8>, address: u64) {
    if address != 0 {
        out.extend_from_slice(b"0x");
    }
    push_hex(out, address);
}

/// Appends a `dim3` as HIP's header writes it.
#[inline]
pub fn push_dim3(out: &mut Vec<u8>, [x, y, z]: [u32; 3]) {
    out.extend_from_slice(b"{z=");
    push_integer(out, z);
    out.extend_from_slice(b", y=");
    push_integer(out, y);
    out.extend_from_slice(b", x=");
    push_integer(out, x);
    out.push(b'}');
}

/// Appends a line of `hip_api_trace.txt`, `hsa_api_trace.txt` or `rccl_api_trace.txt`.
#[inline]
pub fn write_call(out: &mut Vec<u8>, call: &Call) {
    push_pair(out, call.begin, call.end);
    push_pair(out, call.pid, call.tid);
    out.extend_from_slice(call.function);
    Text::Call.push(out, call.arguments);
    if let Some(kernel) = call.kernel {
        out.extend_from_slice(b" kernel=");
        Text::Call.push(out, kernel);
    }
    if let Some(correlation) = call.correlation {
        out.extend_from_slice(b" :");
        push_integer(out, correlation);
    }
    out.push(b'\n');
}

/// Appends a line of `hcc_ops_trace.txt`.
#[inline]
pub fn write_operation(out: &mut Vec<u8>, operation: &Operation) {
    push_pair(out, operation.begin, operation.end);
    // roctracer's device is a C `int`.
    let device = operation.device.cast_signed();
    if device < 0 {
        out.push(b'-');
    }
    push_pair(out, device.unsigned_abs(), operation.queue);
    Text::Call.push(out, operation.name);
    push_owner(out, operation.correlation, operation.pid);
}

/// Appends a line of `async_copy_trace.txt`.
pub fn write_async_copy(out: &mut Vec<u8>, copy: &AsyncCopy) {
    push_pair(out, copy.begin, copy.end);
    out.extend_from_slice(b"async-copy");
    push_owner(out, copy.correlation, copy.pid);
}

/// Appends a line of `roctx_trace.txt`.
#[inline]
pub fn write_marker(out: &mut Vec<u8>, marker: &Marker) {
    push_integer(out, marker.time);
    out.push(b' ');
    push_pair(out, marker.pid, marker.tid);
    push_integer(out, marker.kind as u8);
    out.push(b':');
    push_integer(out, marker.id);
    out.extend_from_slice(b":\"");
    Text::Message.push(out, &marker.message);
    out.extend_from_slice(b"\"\n");
}

/// Appends a line of `pcs_trace.txt`.
pub fn write_pc_sample(out: &mut Vec<u8>, engine: u32, cycle: u64, pc: u64, name: &[u8]) {
    push_integer(out, engine);
    out.push(b' ');
    push_integer(out, cycle);
    out.push(b' ');
    push_address(out, pc);
    out.push(b' ');
    Text::Call.push(out, name);
    out.push(b'\n');
}

/// Appends a line of `hsa_handles.txt`.
pub fn write_agent(out: &mut Vec<u8>, handle: u64, is_cpu: bool) {
    push_address(out, handle);
    out.extend_from_slice(if is_cpu { b" agent cpu\n" } else { b" agent gpu\n" });
}

/// Appends a line of `begin_ts_file.txt`.
pub fn write_begin_time(out: &mut Vec<u8>, time: u64) {
    push_integer(out, time);
    out.push(b'\n');
}
