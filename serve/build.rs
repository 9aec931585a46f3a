//! Compiles the `.proto` in Rust, so that building needs no `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=proto");
    let descriptors = protox::compile(["yarnwise/v1/yarnwise.proto"], ["proto"])?;
    tonic_prost_build::configure().boxed(".yarnwise.v1.Event.kind.submitted").compile_fds(descriptors)?;
    Ok(())
}
