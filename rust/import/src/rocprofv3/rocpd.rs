//! Reads a rocpd database. The names of its tables end in an id, so that the databases of several
//! processes can be merged into one.

use std::path::Path;

use foldhash::HashMap;
use rocprof_model::{Gpu, NameId, ProcessId, Span, Specification};
use rocprof_text::from_bytes;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row};
use serde_json::Value;

use super::records::{Common, Dispatch, Domain, Records, Transfer};
use crate::Error;
use crate::database::{self, Failure};
use crate::dispatch_rows::{Launch, MAX_COLUMNS, counter_column};

const PROCESSES: &str = "rocpd_info_process";

pub fn read(path: &Path, records: &mut Records) -> Result<(), Error> {
    database::with(path, |connection, tables| {
        for suffix in tables.iter().filter_map(|name| name.strip_prefix(PROCESSES)) {
            let database = Database { connection, tables, suffix };
            let mut reader = Reader::new(&database, records)?;
            reader.regions(&database)?;
            reader.marks(&database)?;
            reader.dispatches(&database, path)?;
            reader.copies(&database)?;
            Error::check_count(records.count(), path)?;
        }
        Ok(())
    })
}

/// It is true of a database that cannot be read, so that one task reports that.
pub fn may_have_counters(path: &Path) -> bool {
    let search = database::with(path, |connection, tables| {
        for table in tables.iter().filter(|name| name.starts_with("rocpd_pmc_event")) {
            let query = format!("SELECT 1 FROM {}", database::quoted(table));
            if connection.prepare(&query)?.exists([])? {
                return Ok(true);
            }
        }
        Ok(false)
    });
    search.unwrap_or(true)
}

/// The tables whose names have one ending.
struct Database<'a> {
    connection: &'a Connection,
    tables: &'a [String],
    suffix: &'a str,
}

impl Database<'_> {
    /// Calls `visit` with each row of a query, in which `{name}` stands for the table `rocpd_name`.
    fn each(
        &self,
        query: &str,
        mut visit: impl FnMut(&Row) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let mut sql = String::new();
        for (at, part) in query.split(['{', '}']).enumerate() {
            let table = format!("rocpd_{part}{}", self.suffix);
            if at % 2 == 0 {
                sql += part;
            } else if self.tables.contains(&table) {
                sql += &database::quoted(&table);
            } else {
                return Err(Failure::Layout(format!("there is no table {table}")));
            }
        }
        let mut statement = self.connection.prepare(&sql)?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            visit(row)?;
        }
        Ok(())
    }
}

fn number(row: &Row, column: usize) -> Option<u64> {
    row.get_ref_unwrap(column).as_i64().ok()?.try_into().ok()
}

fn id(row: &Row, column: usize) -> Option<u32> {
    number(row, column).map(|id| id as u32)
}

fn text<'r>(row: &'r Row, column: usize) -> Option<std::borrow::Cow<'r, str>> {
    row.get_ref_unwrap(column).as_bytes().ok().map(from_bytes)
}

fn json(row: &Row, column: usize) -> Value {
    text(row, column).and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}

struct Reader<'a, 'r> {
    records: &'a mut Records<'r>,
    /// The rows of the small tables, by their ids.
    strings: HashMap<u64, String>,
    processes: HashMap<u64, ProcessId>,
    threads: HashMap<u64, u32>,
    agents: HashMap<u64, u32>,
}

impl<'a, 'r> Reader<'a, 'r> {
    fn new(database: &Database, records: &'a mut Records<'r>) -> Result<Self, Failure> {
        let (strings, processes, threads, agents) = Default::default();
        let (mut reader, mut gpus) =
            (Self { records, strings, processes, threads, agents }, vec![]);
        database.each("SELECT id, string FROM {string}", |row| {
            reader.strings.extend(number(row, 0).zip(text(row, 1).map(String::from)));
            Ok(())
        })?;
        database.each("SELECT id, tid FROM {info_thread}", |row| {
            reader.threads.extend(number(row, 0).zip(id(row, 1)));
            Ok(())
        })?;
        let agents = "SELECT id, coalesce(logical_index, absolute_index, id), type, name, \
                      product_name, extdata FROM {info_agent}";
        database.each(agents, |row| {
            let node_id = id(row, 1).unwrap_or(0);
            let [kind, target, name] = [2, 3, 4].map(|at| text(row, at).unwrap_or_default().into());
            let all: Option<serde_json::Value> = text(row, 5).and_then(|it| it.parse().ok());
            let [cus, clock, xcds] = ["cu_count", "max_engine_clk_fcompute", "num_xcc"]
                .map(|key| all.as_ref()?[key].as_u64()?.try_into().ok());
            let specification = Specification { xcds, ..Specification::new(cus, clock) };
            gpus.extend((kind == "GPU").then_some(Gpu { node_id, target, name, specification }));
            reader.agents.extend(number(row, 0).map(|id| (id, node_id)));
            Ok(())
        })?;
        let processes = "SELECT p.id, p.pid, n.hostname, p.command, p.environment \
                         FROM {info_process} p LEFT JOIN {info_node} n ON n.id = p.nid";
        database.each(processes, |row| {
            let (process, environment) =
                (reader.records.new_process(id(row, 1).unwrap_or(0)), json(row, 4));
            reader.processes.extend(number(row, 0).map(|id| (id, process)));
            let process = &mut reader.records.run.processes[process as usize];
            let variable =
                |name: &str| Some(environment[name].as_str().filter(|it| !it.is_empty())?.into());
            process.rank = rocprof_launch::variables::rank_in(variable).or(process.rank);
            process.host = text(row, 2).map(String::from).filter(|host| !host.is_empty());
            process.command =
                text(row, 3).iter().flat_map(|it| it.split(' ')).map(String::from).collect();
            process.gpus = gpus.clone();
            Ok(())
        })?;
        Ok(reader)
    }

    /// Each query of records begins with the process, the thread, the correlation id and the times.
    /// `None` if the row lacks them, and is counted as not read.
    fn common(&mut self, row: &Row, table: &str) -> Option<Common> {
        let process = number(row, 0).and_then(|id| self.processes.get(&id).copied());
        let span = number(row, 3).zip(number(row, 4)).map(|(begin, end)| Span { begin, end });
        let (Some(process), Some(_)) = (process, span) else {
            self.records.skip(&format!("{table} without a process or times"), 1);
            return None;
        };
        let thread = number(row, 1).map(|id| self.threads.get(&id).copied().unwrap_or(id as u32));
        Some(Common { process, thread, correlation: number(row, 2).unwrap_or(0), span })
    }

    fn string(&self, row: &Row, column: usize) -> String {
        number(row, column).and_then(|id| self.strings.get(&id)).cloned().unwrap_or_default()
    }

    fn agent(&self, row: &Row, column: usize) -> Option<u32> {
        self.agents.get(&number(row, column)?).copied()
    }

    fn message(&mut self, row: &Row, column: usize, function: &str) -> NameId {
        self.records.run.name(json(row, column)["message"].as_str().unwrap_or(function))
    }

    fn regions(&mut self, database: &Database) -> Result<(), Failure> {
        let query = "SELECT r.pid, r.tid, e.stack_id, r.start, r.end, e.category_id, r.name_id, \
                     e.extdata, a.text FROM {region} r LEFT JOIN {event} e ON e.id = r.event_id \
                     LEFT JOIN (SELECT event_id, group_concat(name || '=' || value, ', ' ORDER BY \
                     position) AS text FROM {arg} GROUP BY event_id) a ON a.event_id = r.event_id \
                     ORDER BY r.id";
        database.each(query, |row| {
            let Some(common) = self.common(row, "regions") else { return Ok(()) };
            let (category, function) = (self.string(row, 5), self.string(row, 6));
            match Domain::of(&category) {
                Some(Domain::Call(api)) => {
                    let name = self.records.run.name(&function);
                    self.records.call(common, api, name, text(row, 8).as_deref());
                }
                Some(markers) => {
                    let message = self.message(row, 7, &function);
                    self.records.marker(common, markers, message, &function);
                }
                None => self.records.skip(&category, 1),
            }
            Ok(())
        })
    }

    /// What took no time is stored as a sample, without its function's name.
    fn marks(&mut self, database: &Database) -> Result<(), Failure> {
        let query = "SELECT t.pid, t.tid, e.stack_id, s.timestamp, s.timestamp, e.category_id, \
                     e.extdata FROM {sample} s LEFT JOIN {track} t ON t.id = s.track_id \
                     LEFT JOIN {event} e ON e.id = s.event_id ORDER BY s.id";
        database.each(query, |row| {
            let Some(common) = self.common(row, "samples") else { return Ok(()) };
            let category = self.string(row, 5);
            match Domain::of(&category) {
                None | Some(Domain::Call(_)) => {
                    self.records.skip(&format!("samples of {category}"), 1)
                }
                Some(markers) => {
                    let message = self.message(row, 6, &category);
                    self.records.marker(common, markers, message, "");
                }
            }
            Ok(())
        })
    }

    /// A dispatch has a row for each of its counter values, as in the CSV.
    fn dispatches(&mut self, database: &Database, path: &Path) -> Result<(), Failure> {
        let query = "SELECT d.pid, d.tid, e.stack_id, d.start, d.end, d.dispatch_id, d.agent_id, \
                     d.queue_id, d.stream_id, coalesce(nullif(s.display_name, ''), s.kernel_name, \
                     'kernel ' || d.kernel_id), d.grid_size_x, d.grid_size_y, d.grid_size_z, \
                     d.workgroup_size_x, d.workgroup_size_y, d.workgroup_size_z, \
                     d.group_segment_size, d.private_segment_size, s.arch_vgpr_count, \
                     s.accum_vgpr_count, s.sgpr_count, c.name, v.value, s.kernel_name \
                     FROM {kernel_dispatch} d \
                     LEFT JOIN {event} e ON e.id = d.event_id \
                     LEFT JOIN {info_kernel_symbol} s ON s.id = d.kernel_id \
                     LEFT JOIN {pmc_event} v ON v.event_id = d.event_id \
                     LEFT JOIN {info_pmc} c ON c.id = v.pmc_id ORDER BY d.id, v.id";
        database.each(query, |row| {
            let Some(common) = self.common(row, "dispatches") else { return Ok(()) };
            let dispatch = Dispatch {
                index: number(row, 5).unwrap_or(0),
                gpu: self.agent(row, 6),
                queue: number(row, 7).unwrap_or(0),
                stream: id(row, 8),
            };
            let items = |x| [x, x + 1, x + 2].map(|column| number(row, column));
            let launch = Launch {
                lds_bytes: number(row, 16),
                scratch_bytes: number(row, 17),
                arch_vgprs: number(row, 18),
                accum_vgprs: number(row, 19),
                sgprs: number(row, 20),
                ..Launch::sized(items(10), items(13))
            };
            let name = self.records.run.name(&text(row, 9).unwrap_or_default());
            if let Some(symbol) = text(row, 23).filter(|symbol| !symbol.is_empty()) {
                self.records.run.mangled_name(name, &symbol);
            }
            self.records.dispatch(common, name, dispatch, launch);
            let value = match row.get_ref_unwrap(22) {
                ValueRef::Real(value) => value,
                ValueRef::Integer(value) => value as f64,
                _ => return Ok(()),
            };
            let Some(counter) = text(row, 21) else {
                self.records.skip("counters without a name", 1);
                return Ok(());
            };
            let too_many = || Error::Limit(path.into(), MAX_COLUMNS, "different counters");
            let column = counter_column(self.records.run, &counter).ok_or_else(too_many)?;
            self.records.counter(column, value);
            Ok(())
        })
    }

    fn copies(&mut self, database: &Database) -> Result<(), Failure> {
        let query = "SELECT c.pid, c.tid, e.stack_id, c.start, c.end, c.name_id, c.src_agent_id, \
                     c.dst_agent_id, c.stream_id, c.size FROM {memory_copy} c \
                     LEFT JOIN {event} e ON e.id = c.event_id ORDER BY c.id";
        database.each(query, |row| {
            let Some(common) = self.common(row, "copies") else { return Ok(()) };
            let (name, agents) = (self.string(row, 5), [6, 7].map(|at| self.agent(row, at)));
            let name = self.records.run.name(&name);
            let transfer = Transfer { agents, stream: id(row, 8), bytes: number(row, 9) };
            self.records.copy(common, name, transfer);
            Ok(())
        })
    }
}
