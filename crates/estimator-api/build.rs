fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let descriptors = protox::compile(["estimator.proto"], ["proto"])?;
    let builder = tonic_prost_build::configure().btree_map(".").generate_default_stubs(true);
    Ok(builder.compile_fds(descriptors)?)
}
