//! Generates the messages from `trace.proto`.

fn main() {
    println!("cargo::rerun-if-changed=trace.proto");
    let mut codegen = protobuf_codegen::Codegen::new();
    codegen.pure().include(".").input("trace.proto").cargo_out_dir("schema").run_from_script();
}
