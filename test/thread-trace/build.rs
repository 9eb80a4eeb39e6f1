//! Builds the stand-in decoders.

fn main() {
    println!("cargo::rerun-if-changed=stand-in");
    let output = cmake::Config::new("stand-in").profile("Release").build_target("all").build();
    println!("cargo::rustc-env=STAND_INS={}", output.join("build").display());
}
