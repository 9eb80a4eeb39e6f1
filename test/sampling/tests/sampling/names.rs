//! Names and lines, from whatever the files have.

use std::fs;
use std::path::Path;
use std::process::Command;

use rocprof_test_support::run;

use crate::{Sampled, compile, plugin, sampled, stacks};

const STEP: &str = "physics::(anonymous namespace)::Solver<double>::step(double)";

fn hot_line() -> String {
    let source = include_str!("../../programs/work.h");
    let number = source.lines().position(|line| line.contains("the hot line")).unwrap() + 1;
    format!("programs/work.h:{number}")
}

fn objcopy(folder: &Path, arguments: &[&str]) {
    let finished = run(Command::new("objcopy").args(arguments).current_dir(folder));
    assert_eq!(finished.status, 0, "{finished:?}");
}

#[test]
fn names_are_demangled_and_inlined_functions_have_rows_and_lines() {
    let outcome = stacks("names").run();
    outcome.cpu().assert_time(&["names", "mesh::refine", STEP, "work(double)"], 0.3);
    let hottest = &outcome.tree("sampling_lines").0[0].path[0];
    assert!(
        hottest.starts_with("work(double) at /") && hottest.ends_with(&hot_line()),
        "{hottest}"
    );
}

#[test]
fn a_program_at_a_fixed_address_without_dwarf_is_named_by_its_symbols() {
    let program = compile("stacks", "my app", &["-g0", "-no-pie"]);
    let cpu = sampled(&program, "names").run().cpu();
    cpu.assert_time(&["main", "names", "mesh::refine", STEP], 0.3);
}

#[test]
fn a_separate_debug_file_is_used_if_it_belongs_to_the_library() {
    for build_id in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        let library = plugin("secret", &[build_id]);
        let folder = library.parent().unwrap();
        objcopy(
            folder,
            &["--only-keep-debug", "--compress-debug-sections", "libsecret.so", "s.debug"],
        );
        objcopy(folder, &["--strip-all", "--add-gnu-debuglink=s.debug", "libsecret.so"]);
        fs::create_dir_all(folder.join(".debug")).unwrap();
        fs::rename(folder.join("s.debug"), folder.join(".debug/s.debug")).unwrap();
        let cpu = stacks("plugins").arguments([&library]).run().cpu();
        cpu.assert_time(&["plugin_entry", "secret", "work(double)"], 0.25);

        // With another library's in its place, the function is known only by where it starts.
        fs::rename(plugin("stale", &[build_id]), folder.join(".debug/s.debug")).unwrap();
        let cpu = stacks("plugins").arguments([&library]).run().cpu();
        let is_inner = |path: &[String]| path.last().unwrap().starts_with("libsecret.so+0x");
        let inner: Vec<_> = cpu.0.iter().filter(|row| is_inner(&row.path)).collect();
        assert!(inner.len() == 1 && inner[0].sum > 0.15, "{cpu:?}");
    }
}

#[test]
fn split_dwarf_gives_inlined_functions() {
    let library = plugin("apart", &["-gsplit-dwarf"]);
    let cpu = stacks("plugins").arguments([library]).run().cpu();
    cpu.assert_time(&["plugin_entry", "apart", "work(double)"], 0.25);
}

#[test]
fn damaged_dwarf_leaves_the_samples() {
    let library = plugin("damaged", &[]);
    let folder = library.parent().unwrap();
    fs::write(folder.join("noise"), [0xf7; 999]).unwrap();
    objcopy(folder, &["--update-section", ".debug_info=noise", "libdamaged.so"]);
    let outcome = stacks("plugins").arguments([library]).run();
    outcome.cpu().assert_time(&["plugins"], 0.25);
    outcome.assert_says("libdamaged.so\": ");
}

#[test]
fn a_removed_program_keeps_its_names_and_a_removed_library_is_reported() {
    let program = compile("stacks", "removed", &[]);
    let outcome = sampled(&program, "remove_files").arguments([plugin("gone", &[])]).run();
    outcome.cpu().assert_time(&["remove_files", "plugins"], 0.25);
    outcome.assert_says("libgone.so\": it was changed or removed during the run");
}
