//! Compiles the `.proto` files in Rust, so that building needs no `protoc`.

use std::path::Path;

use prost::Message;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=proto");
    println!("cargo:rerun-if-changed=src/bench/echo.proto");
    let descriptors = protox::compile(["yarnwise/v1/yarnwise.proto"], ["proto"])?;
    let for_reflection = Path::new(&std::env::var("OUT_DIR")?).join("descriptors.bin");
    std::fs::write(for_reflection, descriptors.encode_to_vec())?;
    tonic_prost_build::configure()
        .codec_path("crate::wire::codec::SliceCodec")
        .boxed(".yarnwise.v1.Event.kind.submitted")
        .boxed(".yarnwise.v1.Event.kind.configured")
        .boxed(".yarnwise.v1.Outcome.driver")
        .compile_fds(descriptors)?;
    tonic_prost_build::compile_fds(protox::compile(["echo.proto"], ["src/bench"])?)?;
    Ok(())
}
