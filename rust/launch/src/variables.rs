//! The variables through which MPI launchers and schedulers describe a process.
//!
//! A process may inherit the variables of several launchers. Its rank, the number of ranks and the
//! id of the launch must all come from the same one, so all three are in one table.

use std::env;
use std::ffi::OsString;

/// The variable that holds the scheduler's job id.
pub const JOB_ID: &str = "SLURM_JOB_ID";

/// One launcher's variables.
#[derive(Debug)]
pub(crate) struct Launcher {
    /// The launcher is recognised by this variable.
    marker: &'static str,
    rank: &'static str,
    /// The first of these that is set holds the number of ranks.
    sizes: &'static [&'static str],
    /// Together, these identify a launch. Without the first, the launch has no id.
    pub launch_id: &'static [&'static str],
}

/// A Slurm batch script has a rank and a size, although it is the only process of its kind.
const BATCH_SCRIPT: &str = "SLURM_PROCID";

/// The innermost come first: under `mpirun` in a Slurm job, only some ranks inherit a step.
const LAUNCHERS: [Launcher; 10] = [
    Launcher {
        marker: "OMPI_COMM_WORLD_RANK",
        rank: "OMPI_COMM_WORLD_RANK",
        sizes: &["OMPI_COMM_WORLD_SIZE"],
        launch_id: &["PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"],
    },
    Launcher {
        marker: "MV2_COMM_WORLD_RANK",
        rank: "MV2_COMM_WORLD_RANK",
        sizes: &["MV2_COMM_WORLD_SIZE"],
        launch_id: &[],
    },
    Launcher {
        marker: "PRTE_LAUNCHED",
        rank: "PMIX_RANK",
        sizes: &["PMI_SIZE"],
        launch_id: &["PMIX_NAMESPACE"],
    },
    // MPICH's and Intel's Hydra provides no launch id.
    Launcher { marker: "MPI_LOCALRANKID", rank: "PMI_RANK", sizes: &["PMI_SIZE"], launch_id: &[] },
    // On Cray systems, Flux and Slurm set PALS's variables too, and may leave PMI_SIZE out.
    Launcher {
        marker: "PALS_RANKID",
        rank: "PALS_RANKID",
        sizes: &["PMI_SIZE", "FLUX_JOB_SIZE", "SLURM_STEP_NUM_TASKS"],
        launch_id: &["PALS_APID"],
    },
    Launcher {
        marker: "FLUX_TASK_RANK",
        rank: "FLUX_TASK_RANK",
        sizes: &["FLUX_JOB_SIZE"],
        launch_id: &["FLUX_JOB_ID", "FLUX_KVS_NAMESPACE", "SLURM_JOB_ID"],
    },
    Launcher {
        marker: "SLURM_STEP_NUM_TASKS",
        rank: "SLURM_PROCID",
        sizes: &["SLURM_STEP_NUM_TASKS"],
        launch_id: &["SLURM_STEP_ID", "SLURM_JOB_ID", "SLURM_RESTART_COUNT", "SLURM_CLUSTER_NAME"],
    },
    Launcher {
        marker: "PMIX_RANK",
        rank: "PMIX_RANK",
        sizes: &["PMI_SIZE"],
        launch_id: &["PMIX_NAMESPACE"],
    },
    Launcher { marker: "PMI_RANK", rank: "PMI_RANK", sizes: &["PMI_SIZE"], launch_id: &[] },
    Launcher {
        marker: BATCH_SCRIPT,
        rank: "SLURM_PROCID",
        sizes: &["SLURM_NTASKS"],
        launch_id: &[],
    },
];

/// A process's place among those that its launcher started.
#[derive(Debug)]
pub(crate) struct Placement {
    /// The innermost launcher.
    pub launcher: &'static Launcher,
    pub rank: u32,
    /// The number of ranks, if the launcher provides it.
    pub size: Option<u32>,
}

impl Placement {
    /// `variable` gives an environment variable, unless it is unset or empty.
    pub fn find(variable: impl Fn(&str) -> Option<OsString>) -> Option<Self> {
        let number = |name: &str| variable(name)?.to_str()?.parse().ok();
        LAUNCHERS.iter().filter(|launcher| variable(launcher.marker).is_some()).find_map(
            |launcher| {
                let size = launcher.sizes.iter().find_map(|name| number(name));
                Some(Self { launcher, rank: number(launcher.rank)?, size })
            },
        )
    }

    /// Whether this is a Slurm batch script or its child, which has no other ranks beside it.
    pub fn is_batch_script(&self) -> bool {
        self.launcher.marker == BATCH_SCRIPT
    }
}

/// An environment variable of this process, unless it is unset or empty.
pub(crate) fn environment(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// This process's rank, even if it is the only one or a Slurm batch script.
pub fn rank() -> Option<u32> {
    Placement::find(environment).map(|placement| placement.rank)
}

/// The rank of a process that had these variables, unless it was only a Slurm batch script.
pub fn rank_in(variable: impl Fn(&str) -> Option<OsString>) -> Option<u32> {
    Placement::find(variable).filter(|it| !it.is_batch_script()).map(|placement| placement.rank)
}

/// Whether a launcher has started this process as a rank, which can join its job only once. The only
/// task of a Slurm step does not count, because interactive shells are started that way.
pub fn is_launched_once() -> bool {
    Placement::find(environment).is_some_and(|placement| {
        let is_step = environment("SLURM_STEP_NUM_TASKS").is_some();
        let is_from_mpirun = placement.launcher.marker == "OMPI_COMM_WORLD_RANK";
        !placement.is_batch_script() && (placement.size != Some(1) || is_from_mpirun || !is_step)
    })
}

/// Whether a variable of this name is likely to differ between ranks.
pub fn is_per_rank(name: &str) -> bool {
    name.contains("RANK") || LAUNCHERS.iter().any(|launcher| launcher.rank == name)
}

/// Whether this process's job has several machines, so that a script could start ranks on others.
pub fn job_has_several_machines() -> bool {
    environment("SLURM_JOB_NUM_NODES").is_some_and(|nodes| nodes != "1")
}

/// The number of ranks. A process without a rank, such as the shell of `salloc`, may know it too.
pub fn size(variable: impl Fn(&str) -> Option<OsString>) -> Option<u32> {
    match Placement::find(&variable) {
        Some(placement) => placement.size,
        None => (LAUNCHERS.iter().flat_map(|launcher| launcher.sizes))
            .find_map(|name| variable(name)?.to_str()?.parse().ok()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rank_and_the_size_come_from_the_innermost_launcher() {
        const STEP: &str = "SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=1 PMIX_RANK=1";
        for (variables, expected) in [
            (STEP.into(), Some((1, Some(2)))),
            (format!("{STEP} OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8"), Some((5, Some(8)))),
            (format!("{STEP} MPI_LOCALRANKID=0 PMI_RANK=5 PMI_SIZE=8"), Some((5, Some(8)))),
            (format!("{STEP} FLUX_TASK_RANK=5 FLUX_JOB_SIZE=8"), Some((5, Some(8)))),
            (format!("{STEP} FLUX_JOB_SIZE=8 PALS_RANKID=5"), Some((5, Some(8)))),
            (format!("{STEP} PALS_RANKID=1"), Some((1, Some(2)))),
            (format!("PMIX_RANK=5 PRTE_LAUNCHED=1 {STEP}"), Some((5, None))),
            ("PALS_RANKID=5 SLURM_NTASKS=2".into(), Some((5, None))),
            ("SLURM_PROCID=0 SLURM_NTASKS=4".into(), Some((0, Some(4)))),
            ("PMI_RANK=x SLURM_NTASKS=4".into(), None),
        ] {
            let variable = |name: &str| {
                let mut pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
                pairs.find(|pair| pair.0 == name).map(|pair| pair.1.into())
            };
            let found = Placement::find(variable).map(|place| (place.rank, place.size));
            assert_eq!(found, expected, "{variables}");
            assert_eq!(size(variable), expected.map_or(Some(4), |place| place.1), "{variables}");
        }
    }
}
