//! Builds the stand-in ROCm.

fn main() {
    for source in ["CMakeLists.txt", "rocm", "../plugin/host/comgr.cpp"] {
        println!("cargo::rerun-if-changed={source}");
    }
    let output = cmake::Config::new(".").profile("Debug").build_target("all").build();
    println!("cargo::rustc-env=STAND_IN_ROCM={}", output.join("build").display());
}
