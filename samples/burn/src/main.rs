//! A Burn model on Burn's Vulkan back end, with a fused spirl kernel as a custom operation. The
//! kernel works on Burn's own tensors, in Burn's queue. The program runs the model with it and with
//! Burn's operations alone, and fails unless the two agree.

mod device;
mod operation;

use anyhow::{Result, ensure};
use burn::module::{Module, Param};
use burn::nn::{Linear, LinearConfig, RmsNorm, RmsNormConfig};
use burn::tensor::{Device, Distribution, Tensor, activation::silu};

use self::device::Devices;
use self::operation::{EPSILON, add_norm_silu};

const BLOCKS: usize = 3;
const TOLERANCE: f32 = 1e-4;

#[derive(Module, Debug)]
struct Block {
    linear: Linear,
    norm: RmsNorm,
}

impl Block {
    fn new(width: usize, device: &Device) -> Self {
        let mut norm = RmsNormConfig::new(width).with_epsilon(EPSILON).init(device);
        // Gains of 1 would hide a kernel that ignored them.
        let gains = Tensor::random([width], Distribution::Uniform(0.5, 1.5), device);
        norm.gamma = Param::from_tensor(gains);
        Self {
            linear: LinearConfig::new(width, width).init(device),
            norm,
        }
    }

    fn forward(&self, x: Tensor<3>) -> Tensor<3> {
        silu(self.norm.forward(self.linear.forward(x.clone()) + x))
    }

    fn forward_fused(&self, devices: &Devices, x: Tensor<3>) -> Tensor<3> {
        let mixed = self.linear.forward(x.clone());
        add_norm_silu(devices, mixed, x, self.norm.gamma.val())
    }
}

/// Runs a model of some width both ways on `x`.
fn compare(devices: &mut Devices, x: Tensor<3>) -> Result<()> {
    let shape = x.dims();
    let mut plain = x.clone();
    let mut fused = x;
    for _ in 0..BLOCKS {
        let block = Block::new(shape[2], &devices.burn);
        plain = block.forward(plain);
        fused = block.forward_fused(devices, fused);
    }
    let plain: Vec<f32> = plain.try_into_vec_as()?;
    let fused: Vec<f32> = fused.try_into_vec_as()?;
    // Burn's reads know nothing of spirl's faults.
    devices.shared.sync()?;

    let differences = plain.iter().zip(&fused).map(|(a, b)| (a - b).abs());
    // This order puts a NaN last.
    let largest = differences.max_by(f32::total_cmp).unwrap_or(f32::NAN);
    println!("{shape:?}: the largest difference from Burn's own operations is {largest:.1e}");
    ensure!(plain.iter().any(|x| x.abs() > 1.0), "Burn gave no result");
    ensure!(largest <= TOLERANCE, "the two disagree");
    Ok(())
}

fn main() -> Result<()> {
    let mut devices = device::open()?;
    println!("{}", devices.shared.spirl().info().name);
    let burn = devices.burn.clone();
    burn.seed(1);
    let random = |shape| Tensor::<3>::random(shape, Distribution::Normal(0.0, 1.0), &burn);
    compare(&mut devices, random([4, 64, 256]))?;
    compare(&mut devices, random([3, 5, 77]))?;
    // This one is not contiguous.
    compare(&mut devices, random([2, 96, 10]).swap_dims(1, 2))
}
