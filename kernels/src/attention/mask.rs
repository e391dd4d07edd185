//! Masks and biases that a user writes as device code.

use spirl::prelude::*;

/// The query and the key that a score belongs to.
#[derive(DeviceType, Clone, Copy, Debug)]
pub struct Pair {
    /// The item of the batch.
    pub item: usize,
    /// The head of queries.
    pub head: usize,
    /// The query's index in `Q`.
    pub query: usize,
    /// The key's index in its sequence, whichever page holds it.
    pub key: usize,
    /// How far the key lies before the query. The last query of a sequence is at its last key.
    pub distance: isize,
}

/// A function that an [`Attention`](super::Attention) applies to each score before the softmax. `X`
/// is the type of a buffer which the function may read.
///
/// ```
/// use spirl::prelude::*;
/// use spirl_kernels::{Attention, Mask, Pair, Sequences};
///
/// /// Takes a multiple of the distance from each score, and hides the first key.
/// #[derive(DeviceType, Clone, Copy)]
/// struct Alibi;
///
/// #[device]
/// impl Mask<f32> for Alibi {
///     fn apply(self, score: f32, pair: Pair, slopes: &[f32]) -> Option<f32> {
///         if pair.key == 0 {
///             return None;
///         }
///         Some(score - slopes[pair.head] * pair.distance as f32)
///     }
/// }
///
/// let device = Device::best()?;
/// let q = device.zeros::<f32>(8)?;
/// let v = device.upload([[f32::NAN; 8], [0.0; 8], [4.0; 8]].as_flattened())?;
/// let slopes = device.upload(&[3f32.ln()])?;
/// let mut output = device.zeros(8)?;
/// let sequences = Sequences::new().mask(Alibi, &slopes);
/// Attention::new(1, 1, 1, 3, 8).launch_with(&device, &q, &v, &v, sequences, &mut output)?;
/// assert!(output.read()?.iter().all(|mean| (mean - 3.0).abs() < 1e-5));
/// # Ok::<(), spirl::Error>(())
/// ```
#[device]
pub trait Mask<X>: DeviceType + Copy {
    /// Takes `scale` times a dot product, and gives the score to use. `None` or negative infinity
    /// hides the key from the query.
    ///
    /// It is called only for queries and keys that are there, and that neither a causal mask nor a
    /// window keeps apart. It may be called for a pair more than once, and by only some lanes of a
    /// subgroup. On matrix units it may be compiled with `fast_math`.
    fn apply(self, score: f32, pair: Pair, extra: &[X]) -> Option<f32>;
}

/// The mask that changes nothing.
#[derive(DeviceType, Clone, Copy, Debug)]
pub struct Unmasked;

#[device]
impl<X> Mask<X> for Unmasked {
    fn apply(self, score: f32, _pair: Pair, _extra: &[X]) -> Option<f32> {
        Some(score)
    }
}
