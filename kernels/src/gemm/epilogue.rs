//! What a product can do to its sums on their way out.

use spirl::prelude::*;

/// A function that a [`Gemm`](super::Gemm) applies to each element of `C` on its way out. `S` is
/// the type of the sums, and `X` that of a buffer which the function may read.
///
/// ```
/// use spirl::prelude::*;
/// use spirl_kernels::{Epilogue, Gemm};
///
/// #[derive(DeviceType, Clone, Copy)]
/// struct BiasRelu;
///
/// #[device]
/// impl Epilogue<f32, f32> for BiasRelu {
///     fn apply(self, value: f32, _row: usize, column: usize, bias: &[f32]) -> f32 {
///         (value + bias[column]).max(0.0)
///     }
/// }
///
/// let device = Device::best()?;
/// let (a, b, bias) = (device.upload(&[2.0f32])?, device.upload(&[3.0f32, -4.0])?, device.upload(&[1.0f32, 1.0])?);
/// let mut c = device.zeros::<f32>(2)?;
/// Gemm::new(1, 2, 1).launch_with(&device, &a, &b, &mut c, BiasRelu, &bias)?;
/// assert_eq!(c.read()?, [7.0, 0.0]);
/// # Ok::<(), spirl::Error>(())
/// ```
#[device]
pub trait Epilogue<S, X>: DeviceType + Copy {
    /// Takes `alpha * sum + beta * c` for one element, and gives what to store.
    fn apply(self, value: S, row: usize, column: usize, extra: &[X]) -> S;
}

/// A function that makes one element of `C` from the sums of two neighbouring columns. See
/// [`Gemm::launch_gated`](super::Gemm::launch_gated). `S` and `X` are as in [`Epilogue`].
#[device]
pub trait Gate<S, X>: DeviceType + Copy {
    /// Takes `alpha` times each sum, the even column's first, and gives what to store at a row and a
    /// column of `C`.
    fn apply(self, gate: S, value: S, row: usize, column: usize, extra: &[X]) -> S;
}

/// The gate of Llama's feed-forward layers: `gate / (1 + exp(-gate)) * value`.
#[derive(DeviceType, Clone, Copy, Debug)]
pub struct SwiGlu;

#[device]
impl<X> Gate<f32, X> for SwiGlu {
    fn apply(self, gate: f32, value: f32, _row: usize, _column: usize, _extra: &[X]) -> f32 {
        // An exact quotient has a branch, and a tile's would be taken one after another.
        let root = 1.0 / (1.0 + (-gate).exp()).sqrt();
        gate * root * root * value
    }
}

/// What the kernels take for an [`Epilogue`] or a [`Gate`].
#[device]
pub trait Ending<S, X>: DeviceType + Copy {
    /// The neighbouring sums that make one element of `C`: one or two.
    const SUMS: usize;

    fn finish(self, first: S, last: S, row: usize, column: usize, extra: &[X]) -> S;
}

/// The ending that does nothing.
#[derive(DeviceType, Clone, Copy)]
pub struct Identity;

#[device]
impl<S, X> Ending<S, X> for Identity {
    const SUMS: usize = 1;

    fn finish(self, first: S, _last: S, _row: usize, _column: usize, _extra: &[X]) -> S {
        first
    }
}

#[derive(DeviceType, Clone, Copy)]
pub struct Each<E>(pub E);

#[device]
impl<S, X, E: Epilogue<S, X>> Ending<S, X> for Each<E> {
    const SUMS: usize = 1;

    fn finish(self, first: S, _last: S, row: usize, column: usize, extra: &[X]) -> S {
        self.0.apply(first, row, column, extra)
    }
}

#[derive(DeviceType, Clone, Copy)]
pub struct Pairs<G>(pub G);

#[device]
impl<S, X, G: Gate<S, X>> Ending<S, X> for Pairs<G> {
    const SUMS: usize = 2;

    fn finish(self, first: S, last: S, row: usize, column: usize, extra: &[X]) -> S {
        self.0.apply(first, last, row, column, extra)
    }
}
