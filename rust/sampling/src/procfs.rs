//! What `/proc` says of this process.

use std::cell::Cell;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::{fs, io};

use rocprof_guest::maps::{self, Mapping};

use crate::os::Tid;

const THREADS: &str = "/proc/self/task";

thread_local! {
    /// This has no destructor, because registering one takes the loader's lock.
    static OPEN_THREADS: Cell<Option<&'static File>> = const { Cell::new(None) };
}

/// Saves [`thread_count`] the path lookup, which is much of the cost of a round. The calling thread
/// must have a private descriptor table, which is closed when it ends.
pub fn keep_threads_open() {
    OPEN_THREADS.set(File::open(THREADS).ok().map(|folder| &*Box::leak(Box::new(folder))));
}

/// Counts the threads, which is far cheaper than listing them.
pub fn thread_count() -> io::Result<usize> {
    let folder = OPEN_THREADS.get().map_or_else(|| fs::metadata(THREADS), File::metadata)?;
    Ok(folder.nlink().saturating_sub(2) as usize)
}

/// The threads, oldest first.
pub fn threads() -> impl Iterator<Item = Tid> {
    let entries = fs::read_dir(THREADS).into_iter().flatten().map_while(Result::ok);
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

fn thread_file(tid: Tid, name: &str) -> Option<String> {
    let bytes = fs::read(format!("{THREADS}/{tid}/{name}")).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn hexadecimal(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim().trim_start_matches("0x"), 16).ok()
}

pub fn thread_name(tid: Tid) -> Option<String> {
    Some(thread_file(tid, "comm")?.trim_end_matches('\n').into())
}

fn status(tid: Tid, key: &str) -> Option<String> {
    Some(thread_file(tid, "status")?.lines().find_map(|line| line.strip_prefix(key))?.trim().into())
}

pub fn blocks_signal(tid: Tid, signal: libc::c_int) -> bool {
    let mask = status(tid, "SigBlk:").and_then(|mask| hexadecimal(&mask));
    // The kernel lifts the mask for as long as a thread is in `sigwait`.
    let call = || thread_file(tid, "syscall")?.split(' ').next()?.parse().ok();
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
        || call() == Some(libc::SYS_rt_sigtimedwait)
}

/// A main thread stays listed after `pthread_exit`.
pub fn has_ended(tid: Tid) -> bool {
    status(tid, "State:").is_some_and(|state| state.starts_with('Z'))
}

pub enum Activity {
    /// On a CPU or ready for one.
    Running,
    /// Asleep in the kernel, which reports only these two registers.
    Waiting { stack_pointer: u64, program_counter: u64 },
    /// See [`has_ended`].
    Ended,
}

pub fn activity(tid: Tid) -> Option<Activity> {
    // A process that has changed its user, or forbidden core dumps, may not read this file.
    let Some(line) = thread_file(tid, "syscall") else {
        return has_ended(tid).then_some(Activity::Ended);
    };
    let mut from_end = line.rsplit(' ').map(hexadecimal);
    Some(match (from_end.next().flatten(), from_end.next().flatten()) {
        (Some(0), Some(0)) => Activity::Ended,
        (Some(program_counter), Some(stack_pointer)) => {
            Activity::Waiting { stack_pointer, program_counter }
        }
        _ => Activity::Running,
    })
}

/// A file that the process has mapped.
#[derive(Debug, PartialEq, Eq)]
pub struct MappedFile {
    pub path: PathBuf,
    /// Where its first byte is.
    pub start: u64,
}

/// The file whose code is at this address. The loader is not asked: its lock may be held for ever
/// in a forked child.
pub fn file_with_code_at(address: u64) -> Option<MappedFile> {
    find_code(&maps::read().ok()?, address)
}

/// An address in the code of the first file whose name is wanted.
pub fn code_of_file(is_wanted: impl Fn(&[u8]) -> bool) -> Option<u64> {
    let has_name = |path: &[u8]| path.rsplit(|&byte| byte == b'/').next().is_some_and(&is_wanted);
    let list = maps::read().ok()?;
    maps::mappings(&list).find(|it| it.is_code() && has_name(it.path)).map(|it| it.range.start)
}

fn find_code(list: &[u8], address: u64) -> Option<MappedFile> {
    let mappings = maps::mappings(list).rev();
    let mut downwards = mappings.skip_while(|mapping| mapping.range.start > address).peekable();
    let code = downwards.peek().filter(|code| code.is_code() && address < code.range.end)?;
    let path = Some(code.path).filter(|path| !path.is_empty())?;
    // Some linkers put code in the file's first page, which is then mapped once for each segment.
    let mut first = downwards.find(|mapping| mapping.path == path && mapping.offset == 0)?;
    if first.is_code() {
        let is_before = |below: &Mapping| {
            (below.path, below.offset, below.range.end) == (path, 0, first.range.start)
        };
        first = downwards.next().filter(is_before).unwrap_or(first);
    }
    Some(MappedFile { path: OsStr::from_bytes(path).into(), start: first.range.start })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_is_traced_to_the_start_of_its_file() {
        let maps = b"\
1000-2000 r--p 00000000 fe:00 11      /opt/my app/a.so (deleted)
2000-3000 r-xp 00001000 fe:00 11      /opt/my app/a.so (deleted)
3000-4000 rwxp 00000000 00:00 0 
5000-6000 r--p 00000000 fe:00 12      /lld.so
6000-7000 r-xp 00000000 fe:00 12      /lld.so
8000-9000 r-xp 00000000 00:00 0       [vdso]
";
        let file = |path: &str, start| Some(MappedFile { path: path.into(), start });
        assert_eq!(find_code(maps, 0x2fff), file("/opt/my app/a.so", 0x1000));
        assert_eq!(find_code(maps, 0x6000), file("/lld.so", 0x5000));
        assert_eq!(find_code(maps, 0x8010), file("[vdso]", 0x8000));
        for no_file_or_no_code in [0, 0x1800, 0x3000, 0x4800, 0x7000, u64::MAX] {
            assert_eq!(find_code(maps, no_file_or_no_code), None);
        }
    }
}
