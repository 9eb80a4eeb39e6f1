//! `USE_MPIP`, in programs that know nothing of the library.

use std::path::Path;
use std::process::Command;

use rocprof_regions_tests::{Program, compile, prefix};
use rocprof_test_support::{repository, skip};

fn preloaded(program: &Path) -> Program {
    Program::new(program).variable("LD_PRELOAD", prefix().join("lib/librocprof-regions.so"))
}

#[test]
fn calls_become_regions_however_the_program_is_linked() {
    let options = ["-DSTAND_IN", "-shared", "-fPIC"];
    let library = compile("mpi_calls.c", "libstand-in-mpi.so", &options);
    for linking in ["-Wl,-z,lazy", "-Wl,-z,now,-z,relro", "-fno-plt", "-no-pie"] {
        let options = ["-DWITH_STAND_IN", linking, library.to_str().unwrap()];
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
fn a_program_without_mpi_is_told() {
    let outcome = Program::script("push a pop a").set("USE_MPIP=on").run();
    assert_eq!(outcome.messages(), ["USE_MPIP: no code that is loaded calls a shared MPI library"]);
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
