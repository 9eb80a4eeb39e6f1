//! Real `.txt` inputs mean the same after AMD's `txt2xml.sh` as when they are read directly.

use std::process::Command;

use rocprof_input::{Request, text};
use rocprof_rocm_tests::{Tool, stack};
use rocprof_test_support::{files_ending, outside_data, run};

/// The counters, the ranges, and which of some kernels pass.
fn meaning(request: Request) -> String {
    let names = [
        "vecCopy(double*, double*, double*, int, int) [clone .kd]",
        "void benchmark_func<short, 256, 8u, 0u>(short, short*)",
        "mat_mult(float*)",
        "other.kd",
    ];
    let counters: Vec<_> = request.counters.iter().map(|name| &name.value).collect();
    let rejected = names.map(|name| request.filters.rejects_name(name.as_bytes()));
    format!("{counters:?} {:?} {:?} {rejected:?}", request.filters.dispatches, request.filters.gpus)
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn conversion_keeps_the_meaning() {
    let Some(corpus) = outside_data("corpus/inputs") else { return };
    let converter = stack().prefix(Tool::Amd).join("libexec/rocprofiler/txt2xml.sh");
    for path in files_ending(&corpus, ".txt") {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(run(Command::new(&converter).arg(&path).arg(folder.path())).status, 0);
        let converted = files_ending(folder.path(), ".xml")
            .into_iter()
            .map(|xml| Request::read(&xml).map(meaning));
        let direct = text::read(&path).and_then(|input| {
            input.passes.iter().map(|pass| input.request(Some(pass)).map(meaning)).collect()
        });
        let [converted, direct] = [converted.collect(), direct].map(|passes: Result<Vec<_>, _>| {
            passes.map(|mut passes| (passes.sort(), passes).1).map_err(|problem| problem.cause)
        });
        assert_eq!(converted, direct, "{path:?}");
    }
}
