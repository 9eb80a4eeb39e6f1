//! Real code objects, and what LLVM's own tools say of them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

fn output(command: &mut Command) -> String {
    let hint = "scripts/setup-tests installs it";
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}; {hint}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn link(object: &Path, to: &Path, options: &[&str]) {
    output(Command::new("ld.lld-15").arg("-shared").args(options).arg(object).arg("-o").arg(to));
    fs::remove_file(object).unwrap();
}

/// Makes a code object whose code begins at `address`, with that version of LLVM's assembler.
pub fn assemble(llvm: u32, gpu: &str, text: &str, address: u64, to: &Path) {
    let (source, object) = (to.with_extension("s"), to.with_extension("o"));
    fs::write(&source, text).unwrap();
    let mut assembler = Command::new(format!("llvm-mc-{llvm}"));
    assembler.args(["-triple=amdgcn-amd-amdhsa", "-filetype=obj", &format!("-mcpu={gpu}")]);
    // The newest that the linker takes.
    assembler.arg("--amdhsa-code-object-version=4");
    output(assembler.arg(&source).arg("-o").arg(&object));
    link(&object, to, &[&format!("--section-start=.text={address:#x}")]);
}

/// `kernels/kernels.cl`, compiled.
pub struct CodeObject {
    /// The ELF file.
    pub path: PathBuf,
}

/// An instruction according to `llvm-objdump` and `llvm-symbolizer`.
pub struct Disassembled {
    /// In the ELF file.
    pub address: u64,
    /// With its operands.
    pub text: String,
    /// Each `path:line`, from the innermost.
    pub places: Vec<String>,
}

impl CodeObject {
    /// Compiles a copy of the sources that it puts in `sources`.
    pub fn compile(gpu: &str, sources: &Path, path: PathBuf) -> Self {
        fs::create_dir_all(sources).unwrap();
        fs::write(sources.join("kernels.cl"), include_str!("../../decoder/kernels/kernels.cl"))
            .unwrap();
        fs::write(sources.join("fetch.h"), include_str!("../../decoder/kernels/fetch.h")).unwrap();
        let mut clang = Command::new("clang-15");
        clang.args([
            "-target",
            "amdgcn-amd-amdhsa",
            "-nogpulib",
            "-cl-no-stdinc",
            "-O2",
            "-g",
            "-c",
        ]);
        clang.arg(format!("-mcpu={gpu}")).arg(sources.join("kernels.cl")).current_dir("/");
        let object = path.with_extension("o");
        output(clang.arg("-o").arg(&object));
        link(&object, &path, &[]);
        Self { path }
    }

    /// The addresses of a function.
    pub fn function(&self, name: &str) -> std::ops::Range<u64> {
        let symbols = output(Command::new("llvm-nm-15").args(["-P", "-td"]).arg(&self.path));
        let fields = symbols.lines().find_map(|line| line.strip_prefix(&format!("{name} ")));
        let numbers: Vec<u64> = fields.unwrap().split(' ').flat_map(str::parse).collect();
        numbers[0]..numbers[0] + numbers[1]
    }

    /// The instructions of a function.
    pub fn disassemble(&self, name: &str) -> Vec<Disassembled> {
        let function = self.function(name);
        let listing = output(Command::new("llvm-objdump-15").arg("-d").arg(&self.path));
        let parse = |line: &str| {
            let (text, comment) = line.split_once("// ")?;
            let address = u64::from_str_radix(comment.split_once(':')?.0, 16).ok()?;
            function.contains(&address).then(|| (address, text.trim().to_owned()))
        };
        let lines: Vec<_> = listing.lines().filter_map(parse).collect();
        let mut symbolizer = Command::new("llvm-symbolizer-15");
        symbolizer.args(["--functions=none", "--obj"]).arg(&self.path);
        let sources = output(symbolizer.args(lines.iter().map(|line| line.0.to_string())));
        let without_column = |place: &str| place.rsplit_once(':').unwrap().0.to_owned();
        let join = |((address, text), places): (_, &str)| Disassembled {
            address,
            text,
            places: places.lines().map(without_column).collect(),
        };
        lines.into_iter().zip(sources.split("\n\n")).map(join).collect()
    }
}
