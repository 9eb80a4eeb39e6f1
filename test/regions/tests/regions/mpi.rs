//! `USE_MPIP`, in programs that know nothing of the library.

use std::env::join_paths;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use rocprof_regions_tests::{Program, compile, prefix};
use rocprof_test_support::{repository, skip};

fn preloaded(program: &Path) -> Program {
    Program::new(program).variable("LD_PRELOAD", prefix().join("lib/librocprof-regions.so"))
}

fn stand_in() -> &'static str {
    static PATH: OnceLock<PathBuf> = OnceLock::new();
    let options = ["-DSTAND_IN", "-shared", "-fPIC"];
    PATH.get_or_init(|| compile("mpi_calls.c", "libstand-in-mpi.so", &options)).to_str().unwrap()
}

fn tool() -> &'static Path {
    static PATH: OnceLock<PathBuf> = OnceLock::new();
    let options = ["-DTOOL", "-shared", "-fPIC", "-ldl"];
    PATH.get_or_init(|| compile("mpi_guest.c", "libmpi-tool.so", &options))
}

#[test]
fn calls_become_regions_however_the_program_is_linked() {
    for linking in ["-Wl,-z,lazy", "-Wl,-z,now,-z,relro", "-fno-plt", "-no-pie"] {
        let options = ["-DWITH_STAND_IN", linking, stand_in()];
        let program = compile("mpi_calls.c", &format!("mpi{linking}"), &options);
        let outcome = preloaded(&program).set("USE_MPIP=on").run();
        assert_eq!(outcome.stdout, "42\n1 2 3 4 5 6 7 8 9 10 11 -12\n");
        let trace = outcome.trace();
        assert_eq!(trace.names(), ["MPI_Barrier", "MPI_Sendrecv"], "{linking}");
        assert_eq!(trace.0[0].category, "mpi");
        outcome.assert_outputs_agree();
        assert_eq!(preloaded(&program).run().listing(), [""; 0]);
    }
}

#[test]
fn a_program_without_mpi_gets_a_warning() {
    let outcome = Program::script("push a pop a").set("USE_MPIP=on").run();
    assert_eq!(outcome.messages(), ["USE_MPIP: no code that is loaded calls a shared MPI library"]);
}

#[test]
fn a_program_that_calls_only_fortrans_bindings_gets_a_warning() {
    let program = compile("mpi_guest.c", "mpi-fortran", &["-DAS_FORTRAN", stand_in()]);
    let outcome = preloaded(&program).set("USE_MPIP=on").run();
    assert_eq!(outcome.messages(), ["warning: USE_MPIP: MPI calls went unrecorded in the program"]);
    assert_eq!(preloaded(&program).set("USE_MPIP=on").variable("PMI_RANK", "1").run().stderr, "");
}

#[test]
fn a_real_mpi_is_recorded() {
    let program = prefix().join("real-mpi");
    let source = repository().join("test/regions/programs/mpi_calls.c");
    let preprocessed = Command::new("mpicc").arg("-E").arg(&source).output();
    if !preprocessed.is_ok_and(|output| output.status.success()) {
        return skip("there is no mpicc, or it has no mpi.h");
    }
    assert!(Command::new("mpicc").arg(source).arg("-o").arg(&program).status().unwrap().success());
    // Open MPI then starts no daemon and uses no network.
    let alone = [
        ("OMPI_MCA_ess_singleton_isolated", "1"),
        ("OMPI_MCA_btl", "self"),
        ("OMPI_MCA_pml", "ob1"),
    ];
    let program = preloaded(&program).variable("PATH", "/usr/bin:/bin").set("USE_MPIP=on");
    let outcome =
        alone.into_iter().fold(program, |to, (name, value)| to.variable(name, value)).run();
    assert_eq!(outcome.stdout, "2.5\n");
    assert_eq!(
        outcome.trace().names(),
        ["MPI_Init", "MPI_Sendrecv", "MPI_Barrier", "MPI_Finalize"]
    );
}

#[test]
fn pointers_stay_equal_and_a_call_may_come_from_the_top_of_a_stack() {
    let program = compile("mpi_guest.c", "mpi-pointers", &["-fPIE", "-pie", stand_in()]);
    let outcome = preloaded(&program).set("USE_MPIP=on").run();
    assert_eq!((&*outcome.stdout, outcome.messages()), ("1 42\n", vec![]));
    assert_eq!(outcome.trace().names(), ["MPI_Barrier"; 2]);

    let program = compile("mpi_guest.c", "mpi-stub", &["-fno-pie", "-no-pie", stand_in()]);
    let outcome = preloaded(&program).set("USE_MPIP=on").run();
    let message = "warning: USE_MPIP: MPI calls went unrecorded in the program";
    assert_eq!((&*outcome.stdout, outcome.messages()), ("1 42\n", vec![message]));
}

#[test]
fn another_tool_keeps_its_place_in_front_of_mpi() {
    let program = compile("mpi_calls.c", "mpi-under-tool", &["-DWITH_STAND_IN", stand_in()]);
    let ours = prefix().join("lib/librocprof-regions.so");
    for libraries in [[tool(), &ours], [&ours, tool()]] {
        let program = Program::new(&program).variable("LD_PRELOAD", join_paths(libraries).unwrap());
        let outcome = program.set("USE_MPIP=on").run();
        assert!(outcome.stdout.starts_with("142\n"), "{}", outcome.stdout);
        assert_eq!(outcome.trace().names(), ["MPI_Barrier", "MPI_Sendrecv"]);
    }
}

#[test]
fn a_module_keeps_its_own_mpi_and_its_pages_and_is_named_if_it_goes_unrecorded() {
    let options = ["-DMODULE", "-shared", "-fPIC", "-Wl,-z,now,-z,relro", stand_in()];
    let module = compile("mpi_guest.c", "mpi-module.so", &options);
    let host = compile("mpi_guest.c", "mpi-host", &["-DHOST", "-lomnitrace-user", "-ldl"]);
    let run = |time: &str, second_mpi: Option<&Path>| {
        let program = Program::new(&host).arguments([time]).arguments([&module]);
        let outcome = program.arguments(second_mpi).set("USE_MPIP=on").run();
        assert_eq!(outcome.stdout, "42\n");
        let is_named = outcome.stderr.contains(&format!("unrecorded in {}\n", module.display()));
        (outcome.trace().names().contains(&"MPI_Barrier"), is_named)
    };
    assert_eq!(run("early", None), (true, false));
    assert_eq!(run("late", None), (true, false));
    assert_eq!(run("early", Some(tool())), (false, true));
}
