//! The variables through which MPI launchers and schedulers describe a process.
//!
//! A process may inherit the variables of several launchers. Its rank, the number of ranks and the
//! name of the launch must all come from the same one, so all three are in one table.

use std::ffi::OsString;

/// One launcher's variables.
#[derive(Debug)]
pub struct Launcher {
    /// Set in its ranks.
    sign: &'static str,
    rank: &'static str,
    /// The first of these that is set has the number of ranks.
    sizes: &'static [&'static str],
    /// Together, these are the same in all ranks of one launch, and differ between launches. The
    /// first must be set.
    pub launch: &'static [&'static str],
}

/// A Slurm batch script has a rank and a size, although it is the only process of its kind.
const BATCH_SCRIPT: &str = "SLURM_PROCID";

/// The innermost come first: under `mpirun` in a Slurm job, only some ranks inherit a step.
const LAUNCHERS: [Launcher; 10] = [
    Launcher {
        sign: "OMPI_COMM_WORLD_RANK",
        rank: "OMPI_COMM_WORLD_RANK",
        sizes: &["OMPI_COMM_WORLD_SIZE"],
        launch: &["PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"],
    },
    Launcher {
        sign: "MV2_COMM_WORLD_RANK",
        rank: "MV2_COMM_WORLD_RANK",
        sizes: &["MV2_COMM_WORLD_SIZE"],
        launch: &[],
    },
    Launcher {
        sign: "PRTE_LAUNCHED",
        rank: "PMIX_RANK",
        sizes: &["PMI_SIZE"],
        launch: &["PMIX_NAMESPACE"],
    },
    // MPICH's and Intel's Hydra names no launch.
    Launcher { sign: "MPI_LOCALRANKID", rank: "PMI_RANK", sizes: &["PMI_SIZE"], launch: &[] },
    // On Cray systems, Flux and Slurm set PALS's variables too, and may leave PMI_SIZE out.
    Launcher {
        sign: "PALS_RANKID",
        rank: "PALS_RANKID",
        sizes: &["PMI_SIZE", "FLUX_JOB_SIZE", "SLURM_STEP_NUM_TASKS"],
        launch: &["PALS_APID"],
    },
    Launcher {
        sign: "FLUX_TASK_RANK",
        rank: "FLUX_TASK_RANK",
        sizes: &["FLUX_JOB_SIZE"],
        launch: &["FLUX_JOB_ID", "FLUX_KVS_NAMESPACE", "SLURM_JOB_ID"],
    },
    Launcher {
        sign: "SLURM_STEP_NUM_TASKS",
        rank: "SLURM_PROCID",
        sizes: &["SLURM_STEP_NUM_TASKS"],
        launch: &["SLURM_STEP_ID", "SLURM_JOB_ID", "SLURM_RESTART_COUNT", "SLURM_CLUSTER_NAME"],
    },
    Launcher {
        sign: "PMIX_RANK",
        rank: "PMIX_RANK",
        sizes: &["PMI_SIZE"],
        launch: &["PMIX_NAMESPACE"],
    },
    Launcher { sign: "PMI_RANK", rank: "PMI_RANK", sizes: &["PMI_SIZE"], launch: &[] },
    Launcher { sign: BATCH_SCRIPT, rank: "SLURM_PROCID", sizes: &["SLURM_NTASKS"], launch: &[] },
];

/// A process's place among those that its launcher started.
#[derive(Debug)]
pub struct Placement {
    /// The innermost launcher.
    pub launcher: &'static Launcher,
    /// From 0.
    pub rank: u32,
    /// The number of ranks, if the launcher says.
    pub size: Option<u32>,
}

impl Placement {
    /// `variable` gives an environment variable, unless it is unset or empty.
    pub fn find(variable: impl Fn(&str) -> Option<OsString>) -> Option<Self> {
        let number = |name: &str| variable(name)?.to_str()?.parse().ok();
        LAUNCHERS.iter().filter(|launcher| variable(launcher.sign).is_some()).find_map(|launcher| {
            let size = launcher.sizes.iter().find_map(|name| number(name));
            Some(Self { launcher, rank: number(launcher.rank)?, size })
        })
    }

    /// Whether this is a Slurm batch script or its child, which has no other ranks beside it.
    pub fn is_batch_script(&self) -> bool {
        self.launcher.sign == BATCH_SCRIPT
    }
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
