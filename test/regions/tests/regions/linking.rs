//! The installed files, and the ways in which a program comes to load them.

use std::path::{Path, PathBuf};
use std::process::Command;

use rocprof_regions_tests::{Program, compile, prefix};
use rocprof_test_support::{repository, run};

fn libraries() -> Vec<PathBuf> {
    let omnitrace = ["1".into()].into_iter().chain((3..=12).map(|minor| format!("1.{minor}")));
    let names = omnitrace.map(|version: String| format!("libomnitrace-user.so.{version}"));
    let names = names.chain([0, 1].map(|version| format!("librocprof-sys-user.so.{version}")));
    names.map(|name| prefix().join("lib").join(name)).collect()
}

fn name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

fn inspect(tool: &str, options: &[&str], library: &Path) -> String {
    run(Command::new(tool).args(options).arg(library)).stdout
}

#[test]
fn each_library_has_its_soname_stays_loaded_and_exports_only_the_interface() {
    for library in libraries().into_iter().chain([prefix().join("lib/librocprof-regions.so.1")]) {
        let dynamic = inspect("readelf", &["-d"], &library);
        assert!(dynamic.contains(&format!("soname: [{}]", name(&library))), "{dynamic}");
        assert!(dynamic.contains("NODELETE") && !dynamic.contains("libstdc++"), "{dynamic}");
        let symbols = inspect("nm", &["-D", "--defined-only", "--format=just-symbols"], &library);
        assert!(symbols.contains("_user_push_region\n"));
        let is_rusts = |symbol: &&str| {
            symbol.starts_with("_Z") || symbol.starts_with("_R") || symbol.contains("rust")
        };
        assert_eq!(symbols.lines().find(is_rusts), None);
    }
}

#[test]
fn a_process_that_loads_and_closes_every_name_has_one_recording() {
    let libraries = libraries();
    let run = Program::new(compile("loader.c", "loader", &["-ldl"])).arguments(&libraries).run();
    let trace = run.trace();
    assert_eq!(trace.names(), libraries.iter().map(|path| name(path)).collect::<Vec<_>>());
    assert_eq!((trace.0[12].depth, run.messages()), (12, vec![]));
}

#[test]
fn a_program_linked_to_amds_library_works_with_ours_preloaded_or_in_its_place() {
    let options = ["-shared", "-fPIC", "-Wl,-soname,librocprof-sys-user.so.1"];
    let amd_library = compile("unbound.c", "amd/librocprof-sys-user.so.1", &options);
    let program = compile(
        "linked.c",
        "amd/app",
        &[amd_library.to_str().unwrap(), "-Wl,--enable-new-dtags,-rpath,$ORIGIN"],
    );
    assert_eq!(Program::new(&program).run_to_status(1).listing(), [""; 0]);

    let ours = prefix().join("lib");
    for (variable, value) in [
        ("LD_PRELOAD", ours.join("librocprof-sys-user.so")),
        ("LD_PRELOAD", ours.join("libomnitrace-user.so")),
        ("LD_LIBRARY_PATH", ours),
    ] {
        assert_eq!(
            Program::new(&program).variable(variable, value).run().trace().names(),
            ["work"]
        );
    }
}

#[test]
fn the_callbacks_of_old_releases_are_refused_with_a_warning() {
    let program = compile("user_api.c", "old/api", &["-l:libomnitrace-user.so.1.7"]);
    let run = Program::new(program).run();
    assert!(run.stdout.contains("union: 4 ") && run.stdout.contains("hooked push: 0 "));
    assert!(
        run.stderr.contains("callbacks are ignored in a program built for omnitrace before 1.8")
    );
}

#[test]
fn a_librarys_constructor_may_wait_for_a_thread_that_marks_the_first_region() {
    let options = ["-shared", "-fPIC", "-lrocprof-regions"];
    let library = compile("constructor.c", "constructor.so", &options);
    let run = Program::script("load").arguments([library]).run();
    assert_eq!(run.trace().names(), ["worker", "loader"]);
}

#[test]
fn a_library_that_has_the_crate_inside_it_may_be_closed() {
    let archive = repository().join("build/librocprof_regions.a");
    let options = ["-shared", "-fPIC", "-Wl,-Bsymbolic,-S", archive.to_str().unwrap(), "-ldl"];
    let library = compile("constructor.c", "embedding.so", &options);
    let words = ["load", library.to_str().unwrap()].repeat(2);
    let run = Program::script("thread {").arguments(words).arguments(["}", "join"]).run();
    assert_eq!(run.trace().names(), ["worker", "loader"]);
}
