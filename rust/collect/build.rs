//! Generates and compiles the C++ half of the struct that the shims share.

fn main() {
    cxx_build::bridge("src/bridge.rs").std("c++17").compile("rocprof-collect-bridge");
    println!("cargo::rerun-if-changed=src/bridge.rs");
}
