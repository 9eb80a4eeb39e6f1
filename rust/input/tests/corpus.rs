//! Input files that other people wrote.

use rocprof_input::metrics::{Instances, MetricsFile};
use rocprof_input::{Problem, Request, rc, text, xml};
use rocprof_test_support::{files_ending, outside_data};

fn requests(path: &std::path::Path) -> Result<Vec<Request>, Problem> {
    if path.extension().unwrap() == "xml" {
        return Ok(vec![Request::read(path)?]);
    }
    let input = text::read(path)?;
    input.passes.iter().map(|pass| input.request(Some(pass))).collect()
}

#[test]
fn every_file_is_read_or_refused_with_its_line() {
    let Some(folder) = outside_data("corpus/inputs") else { return };
    let mut refused = Vec::new();
    for path in [files_ending(&folder, ".txt"), files_ending(&folder, ".xml")].concat() {
        match requests(&path) {
            Ok(requests) => assert!(!requests.is_empty(), "{path:?}"),
            Err(problem) => refused.push(problem.to_string().replace(folder.to_str().unwrap(), "")),
        }
    }
    assert_eq!(
        refused,
        [
            "/omniperf-range-word.txt:4: range: expected a number, FIRST:END or FIRST:, found 'invalid'",
            "/custom-metrics-user.xml:1: cannot include '/opt/rocm-4.2.0/rocprofiler/lib/metrics.xml': \
             No such file or directory (os error 2)",
        ]
    );
}

#[test]
fn what_some_of_them_mean() {
    let Some(folder) = outside_data("corpus/inputs") else { return };
    let first = |name: &str| requests(&folder.join(name)).unwrap().remove(0);

    assert_eq!(first("upstream-set.xml").sets(), [0..5, 5..12, 12..14, 14..18]);
    let traced = first("upstream-2018-sqtt.xml");
    assert_eq!((traced.counters.len(), traced.trace.unwrap().parameters.len()), (16, 3));
    assert_eq!(first("vector-add-gpu-colon.txt").filters.gpus, "0,1,2,3".parse().ok());
    assert_eq!(first("omniperf-empty-pmc.txt").counters, []);
    assert_eq!(first("omniperf-kernels-misspelt-key.txt").warnings.len(), 1);
    let signature = first("omniperf-kernel-quoted-signature.txt").filters;
    assert_eq!(
        signature.rejects_name(b"vecCopy(double*, double*, double*, int, int) [clone .kd]"),
        None
    );
    assert!(
        signature.rejects_name(b"other(double*, double*, double*, int, int) [clone .kd]").is_some()
    );

    assert_eq!(rc::read(&folder.join("rpl_rc.xml")).unwrap().len(), 5);
    let sections = xml::read(&folder.join("omniperf-metrics/metrics.xml")).unwrap();
    assert!(sections.iter().any(|section| section.tag == "gfx908" && section.children.len() > 100));
}

#[test]
fn no_definition_of_a_sound_metrics_file_is_left_out() {
    let Some(folder) = outside_data("corpus/inputs/omniperf-metrics") else { return };
    let elements = xml::read(&folder.join("metrics.xml")).unwrap();
    let checked = MetricsFile::new(&elements).check("gfx908", |_| Instances::Unknown);
    assert_eq!(checked.left_out, []);
    assert!(checked.to_xml("gfx908").contains("name=\"TCC_HIT_sum\""));
}
