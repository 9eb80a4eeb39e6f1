//! rocpd databases. No real one was found, so these have the columns that we read of AMD's
//! published schema, version 3, filled as rocprofv3's source fills them.

use std::path::Path;

use rusqlite::Connection;

use super::rocprofv3::assert_is_the_trace;
use super::{gzipped, rows};
use crate::harness::Outcome;

/// The records of [`super::rocprofv3::TRACE`]. `@` stands for the ending of the tables' names.
const SCRIPT: &str = r#"
CREATE TABLE rocpd_string@ (id INTEGER PRIMARY KEY, string TEXT);
INSERT INTO rocpd_string@ VALUES (1, 'HIP_RUNTIME_API_EXT'), (2, 'hipMemcpy'), (3, 'hipLaunchKernel'),
  (4, 'hipDeviceSynchronize'), (5, 'HSA_CORE_API'), (6, 'hsa_amd_memory_async_copy'),
  (7, 'hsa_signal_store_screlease'), (8, 'MARKER_CORE_RANGE_API'), (9, 'roctxThreadRangeA'),
  (10, 'RCCL_API'), (11, 'ncclAllReduce'), (12, 'MEMORY_COPY_HOST_TO_DEVICE');
CREATE TABLE rocpd_info_node@ (id INTEGER PRIMARY KEY, hostname TEXT);
INSERT INTO rocpd_info_node@ VALUES (99, 'node1');
CREATE TABLE rocpd_info_process@ (id INTEGER PRIMARY KEY, nid, pid, command, environment);
INSERT INTO rocpd_info_process@ VALUES (7, 99, 7, './app -n 2',
  '{"OMPI_COMM_WORLD_RANK": "5", "OMPI_COMM_WORLD_SIZE": "8"}');
CREATE TABLE rocpd_info_thread@ (id INTEGER PRIMARY KEY, tid);
INSERT INTO rocpd_info_thread@ VALUES (8, 8);
CREATE TABLE rocpd_info_agent@ (id INTEGER PRIMARY KEY, type, absolute_index, logical_index, name, product_name, extdata);
INSERT INTO rocpd_info_agent@ VALUES (0, 'CPU', 0, 0, 'EPYC', '', '{}'),
  (2, 'GPU', 2, 2, 'gfx942', 'MI300X', '{"cu_count": 304}');
CREATE TABLE rocpd_info_kernel_symbol@ (id INTEGER PRIMARY KEY, kernel_name, display_name, sgpr_count,
  arch_vgpr_count, accum_vgpr_count);
INSERT INTO rocpd_info_kernel_symbol@ VALUES (10, '_Z1a.kd', 'a<int, 2>(float*)', 32, 24, 4),
  (11, 'b.kd', 'b', 16, 8, 0);
CREATE TABLE rocpd_event@ (id INTEGER PRIMARY KEY, category_id, stack_id, extdata);
INSERT INTO rocpd_event@ VALUES (1, 1, 2, '{}'), (2, 1, 4, '{}'), (3, 1, 6, '{}'), (4, 1, 7, '{}'),
  (5, 5, 3, '{}'), (6, 5, 5, '{}'), (7, 8, 1, '{"message": "solve, again"}'),
  (8, 8, 9, '{"message": "here"}'), (9, 10, 10, '{}'), (10, 0, 5, '{}'), (11, 0, 6, '{}'), (12, 0, 3, '{}');
CREATE TABLE rocpd_arg@ (id INTEGER PRIMARY KEY, event_id, position, name, value);
INSERT INTO rocpd_arg@ VALUES (1, 1, 1, 'sizeBytes', '64'), (2, 1, 0, 'dst', '0x10');
CREATE TABLE rocpd_region@ (id INTEGER PRIMARY KEY, pid, tid, start, "end", name_id, event_id);
INSERT INTO rocpd_region@ VALUES (2, 7, 8, 1000, 5000, 2, 1), (4, 7, 8, 6000, 7000, 3, 2),
  (6, 7, 8, 7500, 8000, 3, 3), (7, 7, 8, 9000, 41000, 4, 4), (3, 7, 8, 1500, 1600, 6, 5),
  (5, 7, 8, 6500, 6600, 7, 6), (1, 7, 8, 5500, 42000, 9, 7), (10, 7, 8, 44000, 44500, 11, 9);
CREATE TABLE rocpd_track@ (id INTEGER PRIMARY KEY, pid, tid);
INSERT INTO rocpd_track@ VALUES (1, 7, 8);
CREATE TABLE rocpd_sample@ (id INTEGER PRIMARY KEY, track_id, timestamp, event_id);
INSERT INTO rocpd_sample@ VALUES (9, 1, 43000, 8);
CREATE TABLE rocpd_kernel_dispatch@ (id INTEGER PRIMARY KEY, pid, tid, agent_id, kernel_id, dispatch_id,
  queue_id, stream_id, start, "end", private_segment_size, group_segment_size, workgroup_size_x,
  workgroup_size_y, workgroup_size_z, grid_size_x, grid_size_y, grid_size_z, event_id);
INSERT INTO rocpd_kernel_dispatch@ VALUES (1, 7, 8, 2, 10, 1, 1, 0, 10000, 30000, 16, 512, 8, 8, 1, 1024, 4, 1, 10),
  (2, 7, 8, 2, 11, 2, 1, 0, 30000, 40000, 0, 0, 64, 1, 1, 64, 1, 1, 11);
CREATE TABLE rocpd_info_pmc@ (id INTEGER PRIMARY KEY, name);
INSERT INTO rocpd_info_pmc@ VALUES (5, 'TCC_HIT');
CREATE TABLE rocpd_pmc_event@ (id INTEGER PRIMARY KEY, event_id, pmc_id, value REAL);
INSERT INTO rocpd_pmc_event@ VALUES (1, 10, 5, 1.5), (2, 11, 5, 7), (3, 10, 5, 2);
CREATE TABLE rocpd_memory_copy@ (id INTEGER PRIMARY KEY, pid, tid, start, "end", name_id, dst_agent_id,
  src_agent_id, size, stream_id, event_id);
INSERT INTO rocpd_memory_copy@ VALUES (1, 7, 8, 2000, 4000, 12, 2, 0, 64, 0, 12);
"#;

fn database(script: &str) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let script = format!("PRAGMA page_size = 512; PRAGMA synchronous = OFF; {script}");
    Connection::open(file.path()).unwrap().execute_batch(&script).unwrap();
    std::fs::read(file.path()).unwrap()
}

pub fn of_one_process() -> Vec<u8> {
    database(&SCRIPT.replace('@', "_0000ddb5_8903"))
}

pub fn without_counters() -> Vec<u8> {
    database(&(SCRIPT.replace('@', "") + "DELETE FROM rocpd_pmc_event"))
}

fn report(bytes: Vec<u8>) -> Outcome {
    Outcome::among(&[("t", bytes)], "report t -o r")
}

#[test]
fn a_database_gives_what_the_csv_files_give_and_more() {
    for bytes in [of_one_process(), gzipped(of_one_process())] {
        let run = report(bytes).succeeded();
        assert_is_the_trace(run.warns(&[]));
        assert_eq!(rows(&run, "processes", "name"), ["rank 5, pid 7 on node1"]);
        assert_eq!(rows(&run, "copies", "bytes"), ["64"]);
        assert_eq!(run.columns("r.csv", &["TCC_HIT"]), ["3.5", "7"]);
        assert_eq!(run.query("SELECT args FROM HIP LIMIT 1"), ["( dst(0x10) sizeBytes(64))"]);
        assert_eq!(run.query("SELECT Name FROM rocTX"), ["solve, again", "here"]);
    }
}

#[test]
fn a_merged_database_has_each_process_on_its_machine() {
    let other = SCRIPT.replace('@', "_b").replace("node1", "node2").replace("\"5\"", "\"6\"");
    let run = report(database(&(SCRIPT.replace('@', "_a") + &other))).succeeded();
    assert_eq!(
        rows(&run, "gpus", "name busy_ns"),
        ["GPU 2 on node1|32000", "GPU 2 on node2|32000"]
    );
}

#[test]
fn a_write_ahead_log_is_read_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let writer = Connection::open(folder.path().join("t.db")).unwrap();
    writer
        .execute_batch(&format!("PRAGMA journal_mode = WAL; {}", SCRIPT.replace('@', "")))
        .unwrap();
    let files =
        |folder: &Path| ["t.db", "t.db-wal"].map(|it| std::fs::read(folder.join(it)).unwrap());
    let before = files(folder.path());
    assert_is_the_trace(&Outcome::report(folder.path().join("t.db"), "all"));
    assert!(files(folder.path()) == before);
}

#[test]
fn what_cannot_be_read_is_named() {
    let whole = of_one_process();
    let script = SCRIPT.replace('@', "");
    let endless = "DROP TABLE rocpd_arg; CREATE VIEW rocpd_arg AS WITH RECURSIVE n(event_id) AS \
                   (SELECT 1 UNION ALL SELECT event_id + 1 FROM n) SELECT * FROM n";
    for (bytes, part) in [
        (whole[..whole.len() / 2].to_vec(), "t: the database is cut off or damaged"),
        (database(&script.replace("stack_id", "other")), "t: unknown layout: no such column"),
        (database(&(script + endless)), "t: unknown layout: there is no table rocpd_arg"),
        (database("CREATE TABLE rocpd_api (id)"), "t: it is a database of rocmProfileData"),
        (database("CREATE TABLE users (id)"), "the tables of neither rocprof nor rocprofv3"),
    ] {
        report(bytes).failed(1, part);
    }
}
