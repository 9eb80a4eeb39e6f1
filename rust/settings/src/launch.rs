//! What MPI and Slurm say about this process.

use rocprof_guest::identity::{self, inherited};

/// How to recognise a launcher's ranks.
struct Launcher {
    /// Set in its ranks.
    sign: &'static str,
    size: &'static str,
    /// Together, these are the same in all ranks of one launch, and differ between launches. The
    /// first must be set.
    launch: &'static [&'static str],
}

/// The innermost come first: under `mpirun` in a Slurm job, only some ranks inherit a step.
const LAUNCHERS: [Launcher; 8] = [
    Launcher {
        sign: "OMPI_COMM_WORLD_RANK",
        size: "OMPI_COMM_WORLD_SIZE",
        launch: &["PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"],
    },
    Launcher { sign: "PALS_RANKID", size: "PMI_SIZE", launch: &["PALS_APID"] },
    // MPICH's and Intel's Hydra names no launch.
    Launcher { sign: "MPI_LOCALRANKID", size: "PMI_SIZE", launch: &[] },
    Launcher {
        sign: "FLUX_TASK_RANK",
        size: "FLUX_JOB_SIZE",
        launch: &["FLUX_JOB_ID", "FLUX_KVS_NAMESPACE", "SLURM_JOB_ID"],
    },
    // A batch script has SLURM_PROCID too, but is no step.
    Launcher {
        sign: "SLURM_STEP_NUM_TASKS",
        size: "SLURM_STEP_NUM_TASKS",
        launch: &["SLURM_STEP_ID", "SLURM_JOB_ID", "SLURM_RESTART_COUNT", "SLURM_CLUSTER_NAME"],
    },
    Launcher { sign: "PMIX_RANK", size: "PMI_SIZE", launch: &["PMIX_NAMESPACE"] },
    Launcher { sign: "PMI_RANK", size: "PMI_SIZE", launch: &[] },
    Launcher { sign: "MV2_COMM_WORLD_RANK", size: "MV2_COMM_WORLD_SIZE", launch: &[] },
];

/// The user's own name for a launch, for launchers that give none.
const LAUNCH_VARIABLE: &str = "ROCP_LAUNCH_ID";

/// This process as one of several that a launcher has started.
pub struct Rank {
    /// From 0.
    pub number: u32,
    /// How many there are, if the launcher says.
    pub size: Option<u32>,
    /// A word for file names, on which the ranks agree without talking to each other.
    pub launch: Option<String>,
}

impl Rank {
    /// `None` without a launcher, and for its only rank.
    pub fn of_this_process() -> Option<Self> {
        let launcher = LAUNCHERS.iter().find(|launcher| inherited(launcher.sign).is_some())?;
        let number = identity::rank()?;
        let size = inherited(launcher.size).and_then(|size| size.to_str()?.parse().ok());
        let names =
            if inherited(LAUNCH_VARIABLE).is_some() { &[LAUNCH_VARIABLE] } else { launcher.launch };
        let launch = names.first().and_then(|name| inherited(name)).map(|_| {
            // Under a name that is used again, a larger launch would join the earlier one's ranks.
            let names = names.iter().chain([&launcher.size]);
            let values: Vec<_> = names.map(|name| inherited(name).unwrap_or_default()).collect();
            let digest = md5::compute(values.join("\n".as_ref()).as_encoded_bytes());
            let job = inherited("SLURM_JOB_ID").and_then(|job| job.to_str()?.parse::<u64>().ok());
            job.map_or(String::new(), |job| format!("{job}_")) + &format!("{digest:x}")[..12]
        });
        (size != Some(1)).then_some(Self { number, size, launch })
    }
}
