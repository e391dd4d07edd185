//! The custom operation: a residual connection, an RMS norm and SiLU, in one kernel.

use anyhow::{Result, ensure};
use burn::backend::tensor::FloatTensor;
use burn::backend::wgpu::{AutoCompiler, CubeBackend, CubeTensor};
use burn::backend::{Backend, Dispatch, backend_extension};
use burn::cubecl::wgpu::WgpuServer;
use burn::tensor::{DType, Tensor};
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::ops::numeric::empty_device_contiguous_dtype;
use spirl::prelude::{Buffer, Row, kernel};
use spirl_wgpu::SharedDevice;

use crate::device::Devices;

pub const EPSILON: f64 = 1e-5;

#[kernel]
fn fused(
    #[each] x: Row<f32>,
    #[each] skip: Row<f32>,
    #[each] gain: Row<f32>,
    #[each] y: &mut Row<f32>,
) {
    let sum = x + skip;
    let mean_square = (sum * sum).sum() / sum.len() as f32;
    let normed = sum * gain / (mean_square + EPSILON as f32).sqrt();
    *y = normed.map(|x| x / (1.0 + (-x).exp()));
}

#[backend_extension(Cube)]
trait AddNormSilu: Backend {
    fn add_norm_silu(
        devices: &Devices,
        x: FloatTensor<Self>,
        skip: FloatTensor<Self>,
        gain: FloatTensor<Self>,
    ) -> FloatTensor<Self>;
}

impl AddNormSilu for CubeBackend {
    fn add_norm_silu(
        devices: &Devices,
        x: CubeTensor,
        skip: CubeTensor,
        gain: CubeTensor,
    ) -> CubeTensor {
        // Burn's own operations panic on bad arguments too.
        launch(&devices.shared, [x, skip, gain]).expect("`add_norm_silu` failed")
    }
}

/// `silu(rms_norm(x + skip) * gain)` along the last axis. It has no gradient.
pub fn add_norm_silu<const D: usize>(
    devices: &Devices,
    x: Tensor<D>,
    skip: Tensor<D>,
    gain: Tensor<1>,
) -> Tensor<D> {
    for device in [x.device(), skip.device(), gain.device()] {
        assert_eq!(device, devices.burn, "a tensor is another device's");
    }
    Tensor::from_dispatch(Dispatch::add_norm_silu(
        devices,
        x.into_dispatch(),
        skip.into_dispatch(),
        gain.into_dispatch(),
    ))
}

/// The tensors are on `gpu`.
fn launch(gpu: &SharedDevice, inputs: [CubeTensor; 3]) -> Result<CubeTensor> {
    // A tensor that is already contiguous stays where it is.
    let [x, skip, gain] = inputs.map(into_contiguous);
    let shape = x.meta.shape();
    ensure!(shape == skip.meta.shape(), "the two shapes differ");
    let columns = shape[shape.rank() - 1];
    let rows = shape[..shape.rank() - 1].iter().product();
    let client = x.client.clone();
    let y = empty_device_contiguous_dtype(client, x.device.clone(), shape.clone(), x.dtype);

    let mut held = Vec::new();
    let mut wrap = |tensor: &CubeTensor| -> Result<Buffer<f32>> {
        ensure!(tensor.dtype == DType::F32, "a tensor is not of `f32`");
        let handle = tensor.handle.clone();
        let managed = tensor
            .client
            .get_resource::<WgpuServer<AutoCompiler>>(handle)?;
        let resource = managed.resource();
        ensure!(resource.address.is_some(), "Burn is not using SPIR-V");
        let bytes = tensor.meta.shape().num_elements() * size_of::<f32>();
        let range = resource.offset..resource.offset + bytes as u64;
        // SAFETY: CubeCL made the buffer on this device with an address, and never destroys one.
        // The only range that is written is new.
        let buffer = unsafe { gpu.wrap_buffer(&resource.buffer, range) }?;
        // Burn must not move or reuse the range until the launch is in the queue.
        held.push(managed);
        Ok(buffer)
    };
    let input = wrap(&x)?;
    let skip = wrap(&skip)?;
    let gain = wrap(&gain)?;
    let mut output = wrap(&y)?;

    // Burn gathers its work, which must reach the queue first.
    x.client.flush()?;
    gpu.submit(|queue| {
        let input = input.tensor([rows, columns])?;
        let skip = skip.tensor([rows, columns])?;
        let output = output.tensor_mut([rows, columns])?;
        fused::launch(queue, input, skip, &gain, output)
    })?;
    Ok(y)
}
