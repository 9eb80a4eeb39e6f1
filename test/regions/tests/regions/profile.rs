//! The text table and the JSON.

use std::fs;
use std::process::Command;

use rocprof_regions_tests::{Profile, Program};
use rocprof_test_support::{repository, run, skip};
use serde_json::Value;

const CALLS: &str = "push main repeat 2 { push a push b pop b pop a } \
                     push c repeat 2 { thread { push b pop b } join } pop c pop main";

fn outline(settings: &str) -> Vec<String> {
    let run = Program::script(CALLS).set(settings).run();
    run.assert_outputs_agree();
    run.profile("wall_clock").outline()
}

#[test]
fn a_flame_graph_nests_each_row_of_times_in_its_threads_row_above() {
    let script = "push main push a push b pop b pop a push c \
                  repeat 2 { thread { push d burn 5 pop d } } join pop c pop main";
    for (layout, expected) in [
        ("", &["0 main", "0 main a", "0 main a b", "0 main c", "1 d", "2 d"][..]),
        ("COLLAPSE_THREADS=on", &["0 main", "0 main a", "0 main a b", "0 main c", "0 main c d"]),
    ] {
        let settings = "FLAMEGRAPH_OUTPUT=on USE_PID=off TIMEMORY_COMPONENTS=wall_clock,peak_rss";
        let run = Program::script(script).set(settings).set(layout).run();
        let files = run.files(".flamegraph.json");
        assert!(matches!(&files[..], [only] if only.ends_with("wall_clock.flamegraph.json")));
        let graph: Value = serde_json::from_slice(&fs::read(&files[0]).unwrap()).unwrap();
        let slices = graph["traceEvents"].as_array().unwrap();
        let nanoseconds = |time: &Value| (time.as_f64().unwrap() * 1000.0).round() as u64;
        let span = |slice: &Value| {
            let start = nanoseconds(&slice["ts"]);
            (start, start + nanoseconds(&slice["dur"]))
        };
        let path = |inner: &Value| {
            let holds = |outer: &&Value| {
                let (around, inside) = (span(outer), span(inner));
                outer["tid"] == inner["tid"] && around.0 <= inside.0 && inside.1 <= around.1
            };
            let up_to_it = &slices[..=slices.iter().position(|slice| slice == inner).unwrap()];
            let names = up_to_it.iter().filter(holds).map(|it| it["name"].as_str().unwrap());
            format!("{} {}", inner["tid"], Vec::from_iter(names).join(" "))
        };
        assert_eq!(Vec::from_iter(slices.iter().map(path)), expected);
        let rows = Profile::read(&files[0].with_file_name("wall_clock.json")).rows;
        assert_eq!(nanoseconds(&slices[1]["dur"]), rows[1].total);
    }
}

#[test]
fn a_tree_has_a_row_for_each_path_and_thread() {
    let expected = [
        "|0>>> main x1",
        "|0>>> |_a x2",
        "|0>>>   |_b x2",
        "|0>>> |_c x1",
        "|1>>>   |_b x1",
        "|2>>>   |_b x1",
    ];
    assert_eq!(outline(""), expected);
}

#[test]
fn the_other_layouts() {
    let joined = |settings| outline(settings).join(",");
    assert_eq!(
        joined("FLAT_PROFILE=on"),
        "|0>>> main x1,|0>>> a x2,|0>>> b x2,|0>>> c x1,|1>>> b x1,|2>>> b x1"
    );
    assert_eq!(
        joined("TIMELINE_PROFILE=on"),
        "|0>>> main x1,|0>>> |_a x1,|0>>>   |_b x1,|0>>> |_a x1,|0>>>   |_b x1,|0>>> |_c x1,|1>>>   |_b x1,|2>>>   |_b x1"
    );
    assert_eq!(
        joined("FLAT_PROFILE=on TIMELINE_PROFILE=on COLLAPSE_THREADS=on"),
        ">>> main x1,>>> a x1,>>> b x1,>>> a x1,>>> b x1,>>> c x1,>>> b x1,>>> b x1"
    );
    assert_eq!(
        joined("COLLAPSE_THREADS=on"),
        ">>> main x1,>>> |_a x2,>>>   |_b x2,>>> |_c x1,>>>   |_b x2"
    );
    assert_eq!(
        joined("COLLAPSE_THREADS=on FLAT_PROFILE=on"),
        ">>> main x1,>>> a x2,>>> b x4,>>> c x1"
    );
    let shallow = Program::script(CALLS).set("MAX_DEPTH=1").run().profile("wall_clock");
    assert_eq!(shallow.outline(), ["|0>>> main x1", "|0>>> |_a x2", "|0>>> |_c x1"]);
}

#[test]
fn the_statistics_are_those_of_the_traces_slices() {
    let run = Program::script("repeat 3 { push a sleep 1 push b burn 1 pop b pop a } push a pop a")
        .set("TIMING_UNITS=usec TIMING_PRECISION=2")
        .run();
    let trace = run.trace();
    let micros = |name: &str| -> Vec<f64> {
        let slices = trace.0.iter().filter(|slice| slice.name == name);
        slices.map(|slice| (slice.end_ns.unwrap() - slice.begin_ns) as f64 / 1e3).collect()
    };
    let (all, inner) = (micros("a"), micros("b").iter().sum::<f64>());
    let sum: f64 = all.iter().sum();
    let (min, max) =
        (all.iter().copied().fold(f64::MAX, f64::min), all.iter().copied().fold(0.0, f64::max));
    let variance = all.iter().map(|one| (one - sum / 4.0).powi(2)).sum::<f64>() / 3.0;

    let text = fs::read_to_string(run.file("wall_clock", ".txt")).unwrap();
    let lines: Vec<_> = text.lines().collect();
    assert!(lines.iter().all(|line| line.len() == lines[0].len()), "{text}");
    assert_eq!(lines[1].trim_matches(['|', ' ']), "REAL-CLOCK TIMER (I.E. WALL-CLOCK TIMER)");
    let cells =
        |line: usize| lines[line].trim_matches('|').split(" | ").map(str::trim).collect::<Vec<_>>();
    assert_eq!(
        cells(3).join(","),
        "LABEL,COUNT,DEPTH,METRIC,UNITS,SUM,MEAN,MIN,MAX,VAR,STDDEV,% SELF"
    );
    assert_eq!(cells(5)[..5], ["|0>>> a", "4", "0", "wall_clock", "usec"]);
    let expected =
        [sum, sum / 4.0, min, max, variance, variance.sqrt(), 100.0 * (sum - inner) / sum];
    for ((cell, expected), digits) in cells(5)[5..].iter().zip(expected).zip([2, 2, 2, 2, 2, 2, 1])
    {
        assert_eq!(cell.split_once('.').unwrap().1.len(), digits as usize);
        assert!(
            (cell.parse::<f64>().unwrap() - expected).abs() < 0.1_f64.powi(digits),
            "{cell} {expected}"
        );
    }

    let json = run.profile("wall_clock").json;
    assert_eq!((&json["unit_value"], &json["unit_repr"]), (&1000.into(), &"usec".into()));
    let (node, rows) = (&json["graph"][0][0]["children"][0]["node"], &json["ranks"][0]["graph"]);
    let stats = &node["inclusive"]["stats"];
    assert_eq!((stats, &node["depth"]), (&rows[0]["stats"], &1.into()));
    let squares = all.iter().map(|one| one * one).sum();
    let found = ["sum", "mean", "min", "max", "sqr", "stddev"].map(|key| &stats[key]);
    let expected = [sum, sum / 4.0, min, max, squares, variance.sqrt(), sum - inner];
    for (found, expected) in
        found.into_iter().chain([&node["exclusive"]["stats"]["sum"]]).zip(expected)
    {
        assert!((found.as_f64().unwrap() / expected - 1.0).abs() < 1e-9, "{found} {expected}");
    }
    let hash = |row: usize, key: &str| rows[row][key].as_u64().unwrap();
    assert_eq!(hash(1, "rolling_hash"), hash(0, "hash").wrapping_add(hash(1, "hash")));
}

#[test]
fn each_component_measures_its_own_quantity() {
    // In a child, since the peak of memory outlasts the `exec` from this large process.
    let run = Program::script(
        "fork { push sleeps sleep 200 pop sleeps push burns burn 30 pop burns \
         push waits thread { push other burn 100 pop other } join pop waits push grows touch 60 pop grows }",
    )
    .set("TIMEMORY_COMPONENTS=peak_rss,thread_cpu_clock,wall_clock,cpu_clock COLLAPSE_THREADS=on MEMORY_UNITS=KB")
    .run();
    let millions = |component, name: &str| run.profile(component).totals()[name].1 / 1_000_000;
    assert!(millions("wall_clock", "sleeps") >= 200 && millions("cpu_clock", "sleeps") < 100);
    assert!(millions("thread_cpu_clock", "burns") >= 30);
    assert!(millions("cpu_clock", "waits") >= 100 && millions("thread_cpu_clock", "waits") < 50);
    assert!(
        (40..80).contains(&millions("peak_rss", "grows")) && millions("peak_rss", "sleeps") < 5
    );
    assert_eq!(run.profile("peak_rss").json["unit_repr"], "KB");
    assert_eq!(run.profile("thread_cpu_clock").rows[3].label, "|1>>> |_other");
    assert_eq!(run.profile("cpu_clock").rows[3].label, ">>> |_other");
}

#[test]
fn hatchet_loads_the_json() {
    let packages = repository().join("build/hatchet");
    if !packages.join("hatchet").is_dir() {
        return skip("scripts/setup-tests has not been run");
    }
    let runs = [
        Program::script(CALLS),
        Program::script(CALLS).set("COLLAPSE_THREADS=on"),
        Program::script(CALLS).set("FLAT_PROFILE=on"),
        Program::script("thread { push a pop a } join"),
    ]
    .map(Program::run);
    let load = "import sys, hatchet\n\
                for path in sys.argv[1:]: \
                rows = hatchet.GraphFrame.from_timemory(path).dataframe.groupby('name'); \
                print(*(f\"{name}:{row['count'].sum():.0f}:{row['sum.wall_clock (inc)'].sum() * 1e9:.0f}\" for name, row in rows))";
    let mut python = Command::new("python3");
    python.args(["-c", load]).env("PYTHONPATH", packages);
    let loaded = run(python.args(runs.iter().map(|run| run.file("wall_clock", ".json"))));
    assert_eq!(loaded.status, 0, "{}", loaded.stderr);
    let expected = runs.iter().map(|run| {
        let totals = run.trace().totals().into_iter();
        totals
            .map(|(name, (count, total))| format!("{name}:{count}:{total}"))
            .collect::<Vec<_>>()
            .join(" ")
    });
    assert_eq!(loaded.stdout.lines().collect::<Vec<_>>(), expected.collect::<Vec<_>>());
}
