//! This process's rank, and the id that all ranks of its launch share.

use std::os::unix::process::parent_id;
use std::{fs, iter};

use crate::variables::{self, Placement, environment};

/// The user's id for a launch, for launchers that provide none.
const LAUNCH_ID_VARIABLE: &str = "ROCP_LAUNCH_ID";

/// This process as one of several that a launcher has started.
#[derive(Debug)]
pub struct Rank {
    /// The rank, from 0.
    pub number: u32,
    /// The number of ranks, if the launcher provides it.
    pub size: Option<u32>,
    /// Identifies the launch in file names. Every rank derives the same id without communicating.
    pub launch_id: Option<String>,
    /// Whether the id is only the launcher's address.
    pub is_id_an_address: bool,
}

impl Rank {
    /// Returns `None` without a launcher, and in a launch of one rank.
    pub fn of_this_process() -> Option<Self> {
        let Placement { launcher, rank: number, size } =
            Placement::find(environment).filter(|placement| !placement.is_batch_script())?;
        let id_variables = match environment(LAUNCH_ID_VARIABLE) {
            Some(_) => &[LAUNCH_ID_VARIABLE],
            None => launcher.launch_id,
        };
        (size != Some(1)).then(|| Self {
            number,
            size,
            launch_id: launch_id(id_variables, size),
            is_id_an_address: false,
        })
    }

    /// The launch id or else, under MPICH's `mpiexec`, an id made from the address that it listens
    /// on. A later launch may reuse that address, so the caller must recognise stale files.
    pub fn launch_id_or_address(&self) -> Option<String> {
        self.launch_id.clone().or_else(|| Some(format!("{}_{}", hydra_address()?, self.size?)))
    }

    /// The same rank, with [`Self::launch_id_or_address`] as its id.
    pub fn or_with_address(self) -> Self {
        let launch_id = self.launch_id_or_address();
        Self { is_id_an_address: launch_id != self.launch_id, launch_id, ..self }
    }
}

fn launch_id(id_variables: &[&str], size: Option<u32>) -> Option<String> {
    environment(id_variables.first()?)?;
    let values = id_variables.iter().map(|name| environment(name).unwrap_or_default());
    // The size is included so that a larger launch that reuses an id does not join the earlier one.
    let size = size.map(|size| size.to_string().into()).unwrap_or_default();
    let values: Vec<_> = values.chain([size]).collect();
    let digest = format!("{:x}", md5::compute(values.join("\n".as_ref()).as_encoded_bytes()));
    let job = environment(variables::JOB_ID).and_then(|job| job.to_str()?.parse::<u64>().ok());
    Some(job.map_or(String::new(), |job| format!("{job}_")) + &digest[..12])
}

/// The address is in no variable, only in the command line of Hydra's proxy, which is an ancestor
/// of every rank.
fn hydra_address() -> Option<String> {
    let read = |pid: u32, name| {
        let bytes = fs::read(format!("/proc/{pid}/{name}")).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    };
    let parent_of = |&pid: &u32| {
        let status = read(pid, "status")?;
        status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
    };
    iter::successors(Some(parent_id()), parent_of).find_map(|pid| {
        let command = read(pid, "cmdline")?;
        let option = |name| command.split('\0').skip_while(|word| *word != name).nth(1);
        let address = [option("--control-port")?, option("--pgid")?].join("_");
        Some(address.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_"))
    })
}
