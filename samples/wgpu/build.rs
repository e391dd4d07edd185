//! The kernel. Only its SPIR-V and its reflection reach the application.

use spirl::prelude::*;

/// Each workgroup counts its values by bin in its own memory, and then adds those counts to
/// everyone's.
#[kernel(workgroup = 64)]
fn histogram(values: &[f32], scale: f32, bins: &[Atomic<u32>]) {
    let own = shared::<[Atomic<u32>; 64]>();
    let i = local_id().x;
    own[i].store(0, Ordering::Relaxed);
    barrier();
    if let Some(value) = values.get(global_id().x) {
        own[(value.sqrt() * scale) as usize].fetch_add(1, Ordering::Relaxed);
    }
    barrier();
    bins[i].fetch_add(own[i].load(Ordering::Relaxed), Ordering::Relaxed);
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    Ok(histogram::compile(&Target::wgpu())?.save(std::env::var("OUT_DIR")?, "histogram")?)
}
