//! Fused attention. This file describes and checks it, and picks one of three fast kernels. All
//! leave to `exact` the queries whose numbers are out of the ordinary.

mod exact;
mod queries;
mod splits;
mod tiles;
mod together;

use spirl::{Result, Slice, SliceMut, prelude::*};

use crate::{Real, check, machine::has_matrices};

/// The score of a key that is hidden, and the greatest score before any key has been seen. Both are
/// finite, so that differences of them are no NaNs, and far enough apart that a hidden key always
/// weighs nothing.
const HIDDEN: f32 = -1e38;
const NO_SCORE: f32 = -1e20;

/// `softmax(scale * Q * transpose(K)) * V` for each head, without ever storing the scores.
///
/// By default each tensor is `[batch, heads, tokens, head_size]`. Scores, their softmax and the
/// sums are in `f32`. The extra memory, which is [scratch](spirl::Queue::scratch), is about that of
/// `K` and `V`.
///
/// ```
/// use spirl::prelude::*;
///
/// let device = Device::best()?;
/// let (q, k) = (device.zeros::<f32>(64)?, device.zeros::<f32>(2 * 64)?);
/// let v = device.upload([[1.0; 64], [3.0; 64]].as_flattened())?;
/// let mut output = device.zeros(64)?;
/// spirl_kernels::Attention::new(1, 1, 1, 2, 64).launch(&device, &q, &k, &v, &mut output)?;
/// assert!(output.read()?.iter().all(|mean| (mean - 2.0).abs() < 1e-6));
/// # Ok::<(), spirl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Attention {
    batch: usize,
    /// Of the queries, and of the keys, like the next two.
    heads: [usize; 2],
    tokens: [usize; 2],
    strides: [Option<[usize; 3]>; 2],
    head_size: usize,
    is_causal: bool,
    scale: f32,
}

/// The queries and the output, or the keys and the values.
#[derive(DeviceType, Clone, Copy, Debug)]
struct Tensor {
    heads: u32,
    tokens: u32,
    token_stride: u32,
    head_stride: u32,
    batch_stride: usize,
}

/// What the kernels know of the problem at run time.
#[derive(DeviceType, Clone, Copy, Debug)]
struct Problem {
    queries: Tensor,
    keys: Tensor,
    /// The scale, for powers of two.
    scale: f32,
}

#[device]
impl Tensor {
    /// Where a head starts. Heads are numbered through the whole batch.
    fn start(self, head: u32) -> usize {
        (head / self.heads) as usize * self.batch_stride
            + (head % self.heads) as usize * self.head_stride as usize
    }
}

#[device]
impl Problem {
    /// The head of keys that a head of queries reads.
    fn key_head(self, head: u32) -> u32 {
        head / (self.queries.heads / self.keys.heads)
    }

    /// The number of keys that a query sees.
    fn visible(self, query: u32, is_causal: bool) -> u32 {
        let later = if is_causal {
            self.queries.tokens.saturating_sub(query + 1)
        } else {
            0
        };
        self.keys.tokens.saturating_sub(later)
    }
}

impl Attention {
    /// Attention from `queries` tokens to `keys` tokens. `head_size` is 64 or 128.
    pub fn new(batch: usize, heads: usize, queries: usize, keys: usize, head_size: usize) -> Self {
        let (heads, tokens, scale) = (
            [heads; 2],
            [queries, keys],
            (head_size as f32).sqrt().recip(),
        );
        Self {
            batch,
            heads,
            tokens,
            strides: [None; 2],
            head_size,
            is_causal: false,
            scale,
        }
    }

    /// Hides later keys from each query. The last query sees all the keys, as when the earlier ones
    /// are cached.
    ///
    /// A hidden key and its value may hold anything. A query that sees no key gives zeros.
    #[must_use]
    pub fn causal(self, is_causal: bool) -> Self {
        Self { is_causal, ..self }
    }

    /// Grouped queries: `K` and `V` have this many heads, and each serves a run of neighbouring
    /// heads of `Q`.
    #[must_use]
    pub fn key_heads(self, heads: usize) -> Self {
        Self {
            heads: [self.heads[0], heads],
            ..self
        }
    }

    /// The factor on the scores, from 1e-9 to 1. By default it is one over the square root of the
    /// head's size.
    #[must_use]
    pub fn scale(self, scale: f32) -> Self {
        Self { scale, ..self }
    }

    /// The elements between two steps of the batch, the heads and the tokens, in `Q` and in the
    /// output.
    #[must_use]
    pub fn query_strides(self, batch: usize, head: usize, token: usize) -> Self {
        Self {
            strides: [Some([batch, head, token]), self.strides[1]],
            ..self
        }
    }

    /// Like [`Attention::query_strides`], in `K` and `V`.
    #[must_use]
    pub fn key_strides(self, batch: usize, head: usize, token: usize) -> Self {
        Self {
            strides: [self.strides[0], Some([batch, head, token])],
            ..self
        }
    }

    /// Starts the attention, and returns without waiting for it.
    pub fn launch<T: Real>(
        &self,
        queue: &impl Queue,
        q: &impl AsSlice<T>,
        k: &impl AsSlice<T>,
        v: &impl AsSlice<T>,
        output: &mut impl AsSliceMut<T>,
    ) -> Result<()> {
        self.start(
            queue,
            [q.as_slice(), k.as_slice(), v.as_slice()],
            None,
            output.as_slice_mut(),
        )
    }

    /// Like [`Attention::launch`], where only the first `counts[i]` keys of item `i` of the batch
    /// are there yet.
    ///
    /// The device reads the counts, so one recording can decode token after token. A count above
    /// the number of keys is a fault.
    pub fn launch_cached<T: Real>(
        &self,
        queue: &impl Queue,
        q: &impl AsSlice<T>,
        k: &impl AsSlice<T>,
        v: &impl AsSlice<T>,
        counts: &impl AsSlice<u32>,
        output: &mut impl AsSliceMut<T>,
    ) -> Result<()> {
        if counts.len() != self.batch {
            return check::invalid(format!(
                "the batch has {} items, but there are {} counts",
                self.batch,
                counts.len()
            ));
        }
        self.start(
            queue,
            [q.as_slice(), k.as_slice(), v.as_slice()],
            Some(counts.as_slice()),
            output.as_slice_mut(),
        )
    }

    fn start<T: Real>(
        &self,
        queue: &impl Queue,
        inputs: [Slice<'_, T>; 3],
        counts: Option<Slice<'_, u32>>,
        output: SliceMut<'_, T>,
    ) -> Result<()> {
        let [q, k, v] = &inputs;
        let Self {
            batch,
            heads,
            head_size,
            scale,
            ..
        } = *self;
        if ![64, 128].contains(&head_size) {
            return check::invalid(format!(
                "the head size is {head_size}, and must be 64 or 128"
            ));
        }
        if !heads[0].is_multiple_of(heads[1]) {
            return check::invalid(format!(
                "{} heads of queries cannot share {} of keys",
                heads[0], heads[1]
            ));
        }
        if !(1e-9..=1.0).contains(&scale) {
            return check::invalid(format!("the scale is {scale}, and must be from 1e-9 to 1"));
        }
        let all_heads = check::small(
            "the number of heads in the batch",
            batch.saturating_mul(heads[0]),
        )? as usize;
        let ((queries, query_axes), (keys, key_axes)) = (self.tensor(0)?, self.tensor(1)?);
        check::input("Q", &query_axes, q.len())?;
        check::input("K", &key_axes, k.len())?;
        check::input("V", &key_axes, v.len())?;
        check::output("the output", &query_axes, output.len())?;
        if all_heads == 0 || queries.tokens == 0 {
            return Ok(());
        }

        let problem = Problem {
            queries,
            keys,
            scale: scale * std::f32::consts::LOG2_E,
        };
        let is_causal = self.is_causal;
        // No matrix unit takes `f32`s, and the constant spares rustc their kernels.
        if const { size_of::<T>() < 4 } {
            let device = queue.device();
            let has_tiles = has_matrices::<T>(device.target()) && tiles::fits(device);
            let could_pack = has_tiles && queries.tokens > 4 && counts.is_none();
            if together::suits::<T>(device, problem, batch, head_size, could_pack) {
                let launch = match head_size {
                    64 => together::launch::<T, 64>,
                    _ => together::launch::<T, 128>,
                };
                return launch(queue, problem, is_causal, batch, inputs, counts, output);
            }
            if could_pack {
                let launch = match head_size {
                    64 => tiles::launch::<T, 64>,
                    _ => tiles::launch::<T, 128>,
                };
                return launch(queue, problem, is_causal, batch, inputs, output);
            }
        }
        let launch = match head_size {
            64 => queries::launch::<T, 64>,
            _ => queries::launch::<T, 128>,
        };
        launch(queue, problem, is_causal, batch, inputs, counts, output)
    }

    fn tensor(&self, side: usize) -> Result<(Tensor, [(usize, usize); 4])> {
        let (heads, tokens, size) = (self.heads[side], self.tokens[side], self.head_size);
        let head = tokens.saturating_mul(size);
        let [batch_stride, head_stride, token] =
            self.strides[side].unwrap_or([head.saturating_mul(heads), head, size]);
        let tensor = Tensor {
            heads: check::small("the number of heads", heads)?,
            tokens: check::small("the number of tokens", tokens)?,
            token_stride: check::small("the stride of tokens", token)?,
            head_stride: check::small("the stride of heads", head_stride)?,
            batch_stride,
        };
        Ok((
            tensor,
            [
                (self.batch, batch_stride),
                (heads, head_stride),
                (tokens, token),
                (size, 1),
            ],
        ))
    }
}
