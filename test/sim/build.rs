//! Builds the stand-in host and its program.

fn main() {
    for source in
        ["CMakeLists.txt", "world.h", "host", "program", "../../include", "../../cpp/hsa_table.h"]
    {
        println!("cargo::rerun-if-changed={source}");
    }
    let output = cmake::Config::new(".").profile("Release").build_target("all").build();
    println!("cargo::rustc-env=SIM_BUILD={}", output.join("build").display());
}
