//! The columns of rocprofv3's CSV files. Their names and their order differ between releases.

use csv::ByteRecord;

use crate::sheet::heading_key;

/// What a CSV file lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Table {
    Agents,
    /// The calls of an API, or roctx's ranges.
    Calls,
    Counters,
    Kernels,
    Copies,
    /// Allocations, scratch memory, PC samples or streamed counters, which are not read.
    Other,
}

impl Table {
    /// `None` if the record is none of rocprofv3's headers.
    pub fn of(row: &ByteRecord) -> Option<Self> {
        Some(Header::of(row)?.table)
    }
}

/// The number of each column that the file has.
#[derive(Clone, Copy)]
pub struct Header {
    pub table: Table,
    pub width: usize,
    /// The column of the kernel, function, direction or GPU.
    pub name: usize,
    pub guid: Option<usize>,
    pub domain: Option<usize>,
    pub pid: Option<usize>,
    pub thread: Option<usize>,
    pub correlation: Option<usize>,
    pub times: [Option<usize>; 2],
    pub dispatch: Option<usize>,
    /// A kernel's agent, or a copy's source and destination.
    pub agents: [Option<usize>; 2],
    pub queue: Option<usize>,
    pub stream: Option<usize>,
    /// Each has a column for each dimension, or one for all.
    pub grid: [Option<usize>; 3],
    pub workgroup: [Option<usize>; 3],
    /// LDS, scratch, VGPRs, accumulation VGPRs and SGPRs.
    pub resources: [Option<usize>; 5],
    pub counter: Option<usize>,
    pub value: Option<usize>,
    pub bytes: Option<usize>,
    pub agent_type: Option<usize>,
    pub product: Option<usize>,
    pub cus: Option<usize>,
    pub xcds: Option<usize>,
    pub clock: Option<usize>,
}

/// rocprofv3's widest file, that of the agents, has about 60 columns.
const MAX_COLUMNS: usize = 256;

impl Header {
    /// `None` if the record is none of rocprofv3's headers. The later names of a column are those
    /// of early releases, and of rocprofiler-compute's copy of the counters.
    pub fn of(row: &ByteRecord) -> Option<Self> {
        let keys: Vec<_> = row.iter().take(MAX_COLUMNS).map(heading_key).collect();
        let find = |names: &str| names.split(' ').find_map(|it| keys.iter().position(|k| k == it));
        let has = |names| find(names).is_some();
        let (table, name) = if has("countervalue") && has("timestamp") && !has("starttimestamp") {
            (Table::Other, 0)
        } else if has("countername") && has("countervalue") {
            (Table::Counters, find("kernelname")?)
        } else if has("kernelname") && has("agentid") && has("starttimestamp") {
            (Table::Kernels, find("kernelname")?)
        } else if has("domain") && has("starttimestamp") {
            (Table::Calls, find("function")?)
        } else if has("direction") && has("starttimestamp") {
            (Table::Copies, find("direction")?)
        } else if has("agenttype") && has("nodeid") {
            (Table::Agents, find("name")?)
        } else if has("kind") && has("operation") && has("starttimestamp") || has("sampletimestamp")
        {
            (Table::Other, 0)
        } else {
            return None;
        };
        Some(Self {
            table,
            width: keys.iter().rposition(|key| !key.is_empty())? + 1,
            name,
            guid: find("guid"),
            domain: find("domain"),
            pid: find("processid pid"),
            thread: find("threadid tid"),
            correlation: find("correlationid"),
            times: ["starttimestamp", "endtimestamp"].map(find),
            dispatch: find("dispatchid"),
            agents: ["agentid sourceagentid logicalnodeid nodeid gpuid", "destinationagentid"]
                .map(find),
            queue: find("queueid"),
            stream: find("streamid"),
            grid: ["gridsizex gridsize", "gridsizey", "gridsizez"].map(find),
            workgroup: ["workgroupsizex workgroupsize", "workgroupsizey", "workgroupsizez"]
                .map(find),
            resources: [
                "ldsblocksize groupsegmentsize ldsperworkgroup",
                "scratchsize privatesegmentsize scratchperworkitem",
                "vgprcount archvgpr",
                "accumvgprcount accumvgpr",
                "sgprcount sgpr",
            ]
            .map(find),
            counter: find("countername"),
            value: find("countervalue"),
            bytes: find("bytes size"),
            agent_type: find("agenttype"),
            product: find("productname"),
            cus: find("cucount"),
            xcds: find("numxcc"),
            clock: find("maxengineclkfcompute"),
        })
    }
}
