//! Ranks: under Open MPI itself, and with the variables that other launchers set.

use std::collections::HashSet;
use std::process::Command;

use rocprof_test_support::skip;

use crate::harness::{Job, job, job_with};

/// Skips the test and returns `None` if Open MPI is not installed.
fn with_mpi(script: &str) -> Option<Job> {
    let version = Command::new("mpirun").arg("--version").output();
    if !version.is_ok_and(|output| String::from_utf8_lossy(&output.stdout).contains("Open")) {
        skip("needs Open MPI's mpirun, from the package openmpi-bin");
        return None;
    }
    Some(job(&format!(
        "export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_plm_rsh_agent=false \
           OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_oob_tcp_if_include=lo; {script}"
    )))
}

/// `task RANK ARGUMENTS...` is `rocprof-rs run` as one of three tasks of a Slurm step.
const SLURM: &str = "export SLURM_JOB_ID=4711 SLURM_STEP_ID=0 SLURM_NTASKS=3
    task() { SLURM_STEP_NUM_TASKS=3 SLURM_PROCID=$1 run \"${@:2}\"; }";

/// How many processes the table has, each with all its four dispatches.
#[track_caller]
fn processes(job: &Job, file: &str) -> usize {
    let pids = job.column(file, "pid");
    let count = pids.iter().collect::<HashSet<_>>().len();
    assert_eq!(pids.len(), 4 * count, "{}", job.text());
    count
}

#[test]
fn mpirun_inside_or_outside_gives_one_report() {
    let options = "--stats --no-single-run --pmc C0 C1 C2 --";
    for (command, keeps) in [
        (format!("mpirun -n 4 rocprof-rs run {options} app"), 8),
        (format!("run {options} mpirun -n 4 app"), 0),
        (format!("run -d . {options} mpirun -n 4 app"), 8),
    ] {
        let again = if keeps > 0 { "&& rocprof-rs report rpl_data_* -o again" } else { "" };
        let Some(job) = with_mpi(&format!("{command} {again}")) else { return };
        assert_eq!((processes(job.ends_with(0), "results.csv"), job.raw_results(".")), (4, keeps));
        assert_eq!(job.prints("rank 3").column("results.csv", "C2").concat(), "3633".repeat(4));
        assert_eq!(
            job.times_printed("a second MPI_Init"),
            usize::from(command.starts_with("mpirun"))
        );
        assert!(keeps == 0 || job.read("again.csv") == job.read("results.csv"));
    }
}

#[test]
fn tags_give_each_rank_separate_outputs() {
    let options = "-o %hostname%-%rank%.csv --pmc C0 C1 C2 --";
    // The ranks meet, as in MPI_Init. One that began after the others had ended would print again.
    let app =
        "sh -c 'touch up$OMPI_COMM_WORLD_RANK; for n in 0 1 2; do until_there up$n; done; app'";
    for command in [
        format!("mpirun -n 3 rocprof-rs run {options} {app}"),
        format!("run {options} mpirun -n 3 {app}"),
    ] {
        let Some(job) = with_mpi(&command) else { return };
        for rank in 0..3 {
            let file = format!("{}-{rank}.csv", rocprof_guest::identity::host_name());
            assert_eq!(
                (processes(job.ends_with(0), &file), job.counters(&file)),
                (1, "C0 C1 C2".into())
            );
        }
        assert_eq!(job.times_printed("Kernels\n"), 1);
    }
}

#[test]
fn two_launches_never_share_a_folder() {
    let script = "mpirun -n 3 rocprof-rs run app; mpirun -n 2 rocprof-rs run app";
    let Some(job) = with_mpi(script) else { return };
    assert_eq!((processes(&job, "results.csv"), job.names(".", "rpl_data_").len()), (2, 2));
}

#[test]
fn a_rank_that_crashes_leaves_every_ranks_records() {
    let rank = "app; touch done$OMPI_COMM_WORLD_RANK; until_there done0; until_there done1
                [ $OMPI_COMM_WORLD_RANK = 0 ] || kill -ABRT $$; exec sleep 200";
    for command in ["mpirun -n 2 rocprof-rs run", "run mpirun -n 2"] {
        let script =
            format!("! {command} sh -c '{rank}' && rocprof-rs report rpl_data_* -o r -f csv");
        let Some(job) = with_mpi(&script) else { return };
        assert_eq!(processes(job.ends_with(0).prints("the raw files stay"), "r.csv"), 2);
    }
}

#[test]
fn ranks_on_other_machines_get_the_variables() {
    // In place of ssh, this starts Open MPI's daemon here, with an environment of its own.
    let elsewhere = "printf '#!/bin/sh\\nshift; exec env -i PATH=\"$PATH\" SIM=\"%s\" sh -c \"$*\"\\n' \"$SIM\" > agent
        chmod +x agent; export OMPI_MCA_plm_rsh_agent=$PWD/agent OMPI_MCA_if_base_do_not_resolve=1
        export ROCP_KERNEL_INCLUDE=scale OWN=1";
    for start in [
        "run mpirun -x OWN",
        "OMPI_MCA_mca_base_env_list=OWN run mpirun",
        "run timeout 200 env A=1 mpirun -x OWN",
        "ROCP_OWN=1 run -t a,b mpirun",
    ] {
        let command = format!("{start} --host elsewhere:2 -n 2 sh -c 'test $OWN$ROCP_OWN && app'");
        let Some(job) = with_mpi(&format!("{elsewhere}; {command}")) else { return };
        assert_eq!(job.ends_with(0).column("results.csv", "Index"), ["2", "2"]);
    }
}

#[test]
fn the_last_task_of_a_slurm_step_reports() {
    let job = job(&format!(
        "{SLURM}; for rank in 0 1 2; do
           task $rank sh -c \"touch in$rank; until_there in0; until_there in1; until_there in2; app\" &
         done; wait"
    ));
    assert_eq!((processes(&job, "results.csv"), job.times_printed("reporting on")), (3, 1));
    assert_eq!(job.prints("on 3 of 3 ranks").names(".", "rpl_data_4711_").len(), 1);
}

#[test]
fn the_task_that_reports_exports_every_rank() {
    let job = job(&format!(
        "{SLURM}; for rank in 0 1 2; do task $rank -f parquet -o r.parquet app; done
         rocprof-rs report $PWD/rpl_data_* -f parquet -o again
         diff -r r.parquet again.parquet"
    ));
    let part = "rocprof-00000-of-00001.parquet";
    assert_eq!(job.ends_with(0).names("r.parquet/kernels", ""), [part]);
    assert_eq!(processes(&job, "r.csv"), 3);
}

#[test]
fn ranks_that_come_late_or_use_no_gpu_or_run_again() {
    let late = job(&format!("{SLURM}; task 0 app; task 2 true; task 1 app"));
    assert_eq!(processes(late.ends_with(0).prints("on 1 of 3 ranks"), "results.csv"), 2);
    let again =
        job(&format!("{SLURM}; task 0 app; task 1 app; task 2 app; task 1 app; task 0 app"));
    assert_eq!((processes(&again, "results.csv"), again.names(".", "rpl_data_").len()), (2, 2));
    let next_step = job(&format!("{SLURM}; task 0 app; SLURM_STEP_ID=1 task 1 app"));
    assert_eq!(processes(&next_step, "results.csv"), 1);
}

#[test]
fn names_that_a_wrapper_script_gives_each_rank_are_kept() {
    let job = job(&format!(
        "{SLURM}; for rank in 0 1; do task $rank -o r$rank.csv app; task $rank -d d%rank% app; done"
    ));
    assert_eq!(["r0.csv", "r1.csv", "results.csv"].map(|file| processes(&job, file)), [1, 1, 2]);
    assert_eq!(job.raw_results("d1"), 1);
}

#[test]
fn a_rank_whose_files_are_on_another_machine_is_reported() {
    let job = job(&format!("{SLURM}; task 0 -d local app; rm -r local; task 1 -d local app"));
    assert_eq!(processes(job.prints("left out 1 ranks whose raw files"), "results.csv"), 1);
}

#[test]
fn ranks_without_a_launch_id_write_separate_outputs() {
    let ranks = "for rank in 0 1; do MPI_LOCALRANKID=0 PMI_SIZE=2 PMI_RANK=$rank run --timestamp on app; done";
    assert_eq!(job(ranks).names(".", "results"), ["results.rank0.csv", "results.rank1.csv"]);
    assert_eq!(processes(&job(&format!("export ROCP_LAUNCH_ID=a/b; {ranks}")), "results.csv"), 2);
    let larger = "PMI_SIZE=3 PMI_RANK=2 run app";
    let again = job(&format!("export ROCP_LAUNCH_ID=a; {ranks}; {larger}"));
    assert_eq!(processes(&again, "results.csv"), 1);
    let mvapich = job("MV2_COMM_WORLD_SIZE=2 MV2_COMM_WORLD_RANK=1 run --timestamp on app");
    assert_eq!(mvapich.names(".", "results"), ["results.rank1.csv"]);
}

#[test]
fn without_options_mpichs_ranks_share_a_report_too() {
    let job = job("command -v mpiexec.mpich || exit 77
         mpiexec.mpich -n 3 rocprof-rs run sh -c \\
           'touch in$PMI_RANK; for n in 0 1 2; do until_there in$n; done; app'");
    if job.finished.status == 77 {
        return skip("needs mpiexec.mpich, from the package mpich");
    }
    assert_eq!(processes(job.ends_with(0), "results.csv"), 3);
    assert_eq!(["Findings", "only kernels are timed"].map(|it| job.times_printed(it)), [1, 1]);
}

#[test]
fn ranks_with_outputs_of_their_own_print_one_summary_of_all() {
    let rank = "sh -c 'touch in$PMI_RANK; for n in 0 1 2; do until_there in$n; done; app'";
    for (options, last_file) in
        [("", "results.rank2.csv"), ("-o r%rank%.csv", "r2.csv"), ("-o w$PMI_RANK.csv", "w2.csv")]
    {
        let wrapper = format!("rocprof-rs run --stats {options} {rank}");
        let id = if options.is_empty() { "" } else { "ROCP_LAUNCH_ID=1" };
        let script =
            format!("command -v mpiexec.mpich || exit 77; {id} mpiexec.mpich -n 3 sh wrap");
        let job = job_with(&[("wrap", wrapper.as_bytes())], &script);
        if job.finished.status == 77 {
            return skip("needs mpiexec.mpich, from the package mpich");
        }
        assert_eq!(processes(job.ends_with(0), last_file), 1);
        let counts = ["Kernels\n", "reporting on"].map(|text| job.times_printed(text));
        assert_eq!(counts, [1, 1], "{}", job.text());
        job.prints("on 3 of 3 ranks").prints("rank 1").prints("rank 2");
    }
}

#[test]
fn a_batch_script_is_not_a_rank() {
    let job = job(&format!("{SLURM}; SLURM_PROCID=0 run app"));
    assert_eq!((processes(&job, "results.csv"), job.raw_results(".")), (1, 0));
    self::job("SLURM_JOB_NUM_NODES=2 run --dry-run app").prints("# Raw files: below ./, removed");
    self::job("ln -s /bin/true sbatch; run sbatch x")
        .ends_with(1)
        .prints("inside the batch script");
}

#[test]
fn a_launcher_may_start_from_a_machine_without_a_gpu() {
    let job = job(
        "printf '#!/bin/sh\\nSLURM_PROCID=0 \"$@\"; SLURM_PROCID=1 \"$@\"' > srun; chmod +x srun
         echo no_driver > login; SIM_MACHINE=login run --pmc C0 -- srun app",
    );
    assert_eq!(processes(job.ends_with(0).prints("neither checked nor split"), "results.csv"), 2);
}

#[test]
fn programs_with_similar_names_are_not_launchers() {
    for (command, is_launcher) in [
        ("./mpiexec.hydra app", true),
        ("./flux run app", true),
        ("env A=1 /bin/srun app", true),
        ("bash -c 'cd .;srun app'", true),
        ("--cmd-qts off A=1 srun app", true),
        ("./flux in.dat", false),
        ("./flux.exe run", false),
        ("app srun", false),
        ("env app srun.log", false),
    ] {
        let job = job(&format!(
            "for name in mpiexec.hydra flux flux.exe; do ln -s /bin/true $name; done
             run --no-check --dry-run {command}"
        ));
        assert_eq!(job.ends_with(0).times_printed("below ./,") == 1, is_launcher, "{command}");
    }
}

#[test]
fn one_ranks_error_marker_discards_no_results() {
    let marked = "sh -c 'app; touch \"$ROCPROFILER_SESS/error\"'";
    let options = "--no-single-run --pmc C0 C1 C2 --";
    for script in [
        format!("{SLURM}; task 0 {options} {marked}; task 1 {options} app; task 2 {options} app"),
        format!("run {options} {}", marked.replace("app;", "app; app; app;")),
    ] {
        let job = job(&script);
        assert_eq!(processes(job.ends_with(0).prints("the raw files stay"), "results.csv"), 3);
        assert_eq!(job.column("results.csv", "C2").concat(), "3633".repeat(3));
    }
}
