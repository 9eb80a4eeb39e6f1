//! What MPI and Slurm say about this process.

use rocprof_guest::identity::inherited;
use rocprof_guest::launcher::Placement;

/// The user's own name for a launch, for launchers that give none.
const LAUNCH_VARIABLE: &str = "ROCP_LAUNCH_ID";

/// This process as one of several that a launcher has started.
#[derive(Debug)]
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
        let Placement { launcher, rank: number, size } =
            Placement::find(inherited).filter(|placement| !placement.is_batch_script())?;
        let names =
            if inherited(LAUNCH_VARIABLE).is_some() { &[LAUNCH_VARIABLE] } else { launcher.launch };
        let launch = names.first().and_then(|name| inherited(name)).map(|_| {
            // Under a name that is used again, a larger launch would join the earlier one's ranks.
            let values = names.iter().map(|name| inherited(name).unwrap_or_default());
            let size = size.map(|size| size.to_string().into()).unwrap_or_default();
            let values: Vec<_> = values.chain([size]).collect();
            let digest = md5::compute(values.join("\n".as_ref()).as_encoded_bytes());
            let job = inherited("SLURM_JOB_ID").and_then(|job| job.to_str()?.parse::<u64>().ok());
            job.map_or(String::new(), |job| format!("{job}_")) + &format!("{digest:x}")[..12]
        });
        (size != Some(1)).then_some(Self { number, size, launch })
    }
}
