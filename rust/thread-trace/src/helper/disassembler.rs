//! Inside a helper: turns machine code into text, through comgr or LLVM's C interface.
//!
//! They need a helper process because LLVM exits when it does not know a GPU, and two LLVMs in one
//! process can clash.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::{io, ptr};

use super::os::LoadedLibrary;
use super::{Channel, Disassembled};

const TRIPLE: &CStr = c"amdgcn-amd-amdhsa";
/// Every instruction's size is a multiple of this.
const WORD: usize = 4;
/// `s_nop` has the same encoding in all GPU generations.
const S_NOP: [u8; WORD] = 0xbf80_0000_u32.to_le_bytes();

/// The size and text of the first instruction in the bytes.
type Backend = Box<dyn Fn(&[u8]) -> Option<(usize, String)>>;

pub fn serve(mut channel: Channel, library: &OsStr, gpu: &str) -> io::Result<()> {
    let backend = open(library, gpu);
    channel.send(&backend.as_ref().map(drop), &[])?;
    let Ok(backend) = backend else { return Ok(()) };
    let mut code = Vec::new();
    loop {
        let length = channel.receive()?;
        channel.receive_records(length, &mut code)?;
        let (mut rest, mut instructions) = (&code[..], Vec::<Disassembled>::new());
        while !rest.is_empty() {
            let (size, text) = match backend(rest) {
                Some((size @ 1.., text)) => (size, Some(text.trim_start().to_owned())),
                _ => (WORD, None),
            };
            instructions.push((size as u64, text));
            rest = rest.get(size..).unwrap_or_default();
        }
        channel.send(&instructions, &[])?;
    }
}

fn open(path: &OsStr, gpu: &str) -> Result<Backend, String> {
    let library = LoadedLibrary::open(path)?;
    let is_comgr = library.has("amd_comgr_create_disassembly_info");
    let backend = if is_comgr { comgr(library, gpu)? } else { llvm(library, gpu)? };
    let works = |backend: &Backend| backend(&S_NOP).is_some_and(|(_, text)| text.contains("s_nop"));
    backend.filter(works).ok_or_else(|| format!("it does not know {gpu}"))
}

struct ComgrCall<'a> {
    code: &'a [u8],
    text: String,
}

type User = *mut c_void;

unsafe extern "C" fn comgr_read(from: u64, to: *mut u8, size: u64, user: User) -> u64 {
    // SAFETY: `user` is the call under way, and `to` has room for `size` bytes.
    unsafe {
        let code = (*user.cast::<ComgrCall>()).code;
        let rest = code.get(from as usize..).unwrap_or_default();
        let length = rest.len().min(size as usize);
        to.copy_from_nonoverlapping(rest.as_ptr(), length);
        length as u64
    }
}

unsafe extern "C" fn comgr_print(text: *const c_char, user: User) {
    // SAFETY: `user` is the call under way, and `text` is a C string.
    unsafe { (*user.cast::<ComgrCall>()).text = CStr::from_ptr(text).to_string_lossy().into() }
}

extern "C" fn comgr_annotate(_address: u64, _: User) {}

fn comgr(library: LoadedLibrary, gpu: &str) -> Result<Option<Backend>, String> {
    type Create = unsafe extern "C" fn(
        *const c_char,
        unsafe extern "C" fn(u64, *mut u8, u64, User) -> u64,
        unsafe extern "C" fn(*const c_char, User),
        extern "C" fn(u64, User),
        *mut u64,
    ) -> c_int;
    type Disassemble = unsafe extern "C" fn(u64, u64, User, *mut u64) -> c_int;

    let isa = CString::new(format!("{}--{gpu}", TRIPLE.to_string_lossy())).unwrap_or_default();
    let mut info = 0;
    // SAFETY: the types are those of amd_comgr.h, and the pointers outlive the call.
    let (status, disassemble) = unsafe {
        let create: Create = library.function("amd_comgr_create_disassembly_info")?;
        let status = create(isa.as_ptr(), comgr_read, comgr_print, comgr_annotate, &mut info);
        (status, library.function::<Disassemble>("amd_comgr_disassemble_instruction")?)
    };
    let backend = move |code: &[u8]| {
        let (mut call, mut size) = (ComgrCall { code, text: String::new() }, 0);
        // SAFETY: `info` is never destroyed, and the callbacks expect such a call.
        let status = unsafe { disassemble(info, 0, (&raw mut call).cast(), &mut size) };
        (status == 0).then_some((size as usize, call.text))
    };
    Ok((status == 0).then(|| Box::new(backend) as Backend))
}

fn llvm(library: LoadedLibrary, gpu: &str) -> Result<Option<Backend>, String> {
    type Create =
        unsafe extern "C" fn(*const c_char, *const c_char, User, c_int, User, User) -> User;
    type Disassemble = unsafe extern "C" fn(User, *const u8, u64, u64, *mut u8, usize) -> usize;

    let cpu = CString::new(gpu).unwrap_or_default();
    let none = ptr::null_mut();
    // SAFETY: the types are those of llvm-c/Target.h and Disassembler.h; the callbacks are optional.
    let (context, disassemble) = unsafe {
        for part in ["TargetInfo", "TargetMC", "Disassembler"] {
            library.function::<extern "C" fn()>(&format!("LLVMInitializeAMDGPU{part}"))?();
        }
        let create: Create = library.function("LLVMCreateDisasmCPU")?;
        let context = create(TRIPLE.as_ptr(), cpu.as_ptr(), none, 0, none, none);
        (context, library.function::<Disassemble>("LLVMDisasmInstruction")?)
    };
    let backend = move |code: &[u8]| {
        let mut text = [0; 512];
        // SAFETY: the context is never destroyed, and each buffer is passed with its length.
        let size = unsafe {
            disassemble(context, code.as_ptr(), code.len() as u64, 0, text.as_mut_ptr(), text.len())
        };
        Some((size, CStr::from_bytes_until_nul(&text).ok()?.to_string_lossy().into_owned()))
    };
    Ok((!context.is_null()).then(|| Box::new(backend) as Backend))
}
