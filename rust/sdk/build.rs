//! Generates and compiles the C++ half of the bridge. CMake compiles the shim itself.

fn main() {
    cxx_build::bridges(["src/bridge.rs", "src/entry_points.rs"])
        .include("../../cpp")
        .std("c++17")
        .compile("rocprof-sdk-bridge");
    println!("cargo::rerun-if-changed=src/bridge.rs");
    println!("cargo::rerun-if-changed=src/entry_points.rs");
    println!("cargo::rerun-if-changed=../../cpp/sdk_shim.h");
}
