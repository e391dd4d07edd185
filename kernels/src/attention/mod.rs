//! Fused attention. This file describes and checks it, and picks one of three fast kernels. All
//! leave to `exact` the queries whose numbers are out of the ordinary.

mod exact;
mod mask;
mod order;
mod pack;
mod problem;
mod queries;
mod sequences;
mod splits;
mod strip;
mod tiles;
mod together;

use spirl::{Result, SliceMut, prelude::*};

pub use self::{
    mask::{Mask, Pair, Unmasked},
    sequences::Sequences,
};
use self::{
    problem::{Form, Inputs, Problem, Shape, Side},
    sequences::Pages,
};
use crate::{Real, check, gemm::RUN, machine::has_matrices};

/// The score of a key that is hidden, and the greatest score before any key has been seen. Both are
/// finite, so that differences of them are no NaNs, and far enough apart that a hidden key always
/// weighs nothing.
const HIDDEN: f32 = -1e38;
const NO_SCORE: f32 = -1e20;

/// On matrix units the greatest weight is 2 to this power, near the top of `f16`, so that the small
/// ones do not round to zero.
const LIFT: f32 = 15.0;

/// The greatest magnitude of a row's greatest score there. Subtracting that from itself leaves its
/// rounding error, which must stay well below 1.
const MOST_SCORE: f32 = 1_048_576.0;

const MOST_HEAD_SIZE: usize = 256;

/// Whether a dot product of finite `T`s can leave the range of `f32`.
#[device]
fn may_overflow<T: Real>() -> bool {
    Float::to_f32(T::MAX) > f16::MAX.to_f32()
}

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
    window: Option<usize>,
    scale: f32,
}

impl Attention {
    /// Attention from `queries` tokens to `keys` tokens. `head_size` is a multiple of 8, up to 256.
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
            window: None,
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

    /// A sliding window: each query sees at most this many keys, which end with the one at its own
    /// position. So the attention is [causal](Attention::causal) too.
    ///
    /// Its time and its memory follow the window, and not the number of keys.
    #[must_use]
    pub fn window(self, keys: usize) -> Self {
        Self {
            window: Some(keys),
            ..self
        }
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

    /// Like [`Attention::query_strides`], in `K` and `V`. If those are in
    /// [pages](Sequences::pages), `batch` is the step from one page to the next.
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
        self.launch_with(queue, q, k, v, Sequences::new(), output)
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
        let sequences = Sequences::new().key_counts(counts);
        self.launch_with(queue, q, k, v, sequences, output)
    }

    /// Like [`Attention::launch`], with any of a length for each sequence, a paged cache and a
    /// [`Mask`]. The numbers of queries and keys are then the most that a sequence may have.
    pub fn launch_with<T: Real, M: Mask<X>, X: Pod + DeviceType>(
        &self,
        queue: &impl Queue,
        q: &impl AsSlice<T>,
        k: &impl AsSlice<T>,
        v: &impl AsSlice<T>,
        sequences: Sequences<'_, M, X>,
        output: &mut impl AsSliceMut<T>,
    ) -> Result<()> {
        self.check_options()?;
        let key_counts = sequences.key_counts;
        let query_counts = sequences.query_counts;
        self.check_counts("keys", key_counts)?;
        self.check_counts("queries", query_counts)?;
        let lens = [q.len(), k.len(), v.len(), output.len()];
        let shape = self.shape(lens, sequences.pages, key_counts.is_some())?;
        if shape.heads() == 0 || shape.tokens() == 0 {
            return Ok(());
        }
        let inputs = Host::<Inputs<'_, T, M, X>> {
            q,
            k,
            v,
            key_counts,
            query_counts,
            table: sequences.pages.map(|pages| pages.table),
            extra: sequences.extra,
            problem: shape.problem,
            mask: sequences.mask,
        };
        start(queue, shape, inputs, output.as_slice_mut())
    }

    fn check_options(&self) -> Result<()> {
        let Self {
            heads: [heads, key_heads],
            head_size,
            scale,
            ..
        } = *self;
        if !(RUN..=MOST_HEAD_SIZE).contains(&head_size) || !head_size.is_multiple_of(RUN) {
            return check::invalid(format!(
                "the head size is {head_size}, and must be a multiple of {RUN} from {RUN} to \
                 {MOST_HEAD_SIZE}"
            ));
        }
        if !heads.is_multiple_of(key_heads) {
            return check::invalid(format!(
                "{heads} heads of queries cannot share {key_heads} of keys"
            ));
        }
        if !(1e-9..=1.0).contains(&scale) {
            return check::invalid(format!("the scale is {scale}, and must be from 1e-9 to 1"));
        }
        if self.window == Some(0) {
            return check::invalid("the window is 0, and must hold at least one key".into());
        }
        let all_heads = self.batch.saturating_mul(heads);
        check::small("the number of heads in the batch", all_heads).map(drop)
    }

    fn check_counts(&self, name: &str, counts: Option<&dyn AsSlice<u32>>) -> Result<()> {
        match counts {
            Some(counts) if counts.len() != self.batch => check::invalid(format!(
                "the batch has {} items, but there are {} counts of {name}",
                self.batch,
                counts.len()
            )),
            _ => Ok(()),
        }
    }

    /// Checks the sizes against the lengths of `Q`, `K`, `V` and the output.
    fn shape(
        &self,
        [q, k, v, output]: [usize; 4],
        pages: Option<Pages<'_>>,
        is_counted: bool,
    ) -> Result<Shape> {
        let (queries, query_axes) = self.side(0, self.batch, self.tokens[0])?;
        // Only the table says which pages are read, but there must be one.
        let (keys, key_axes) = match pages {
            Some(pages) => self.side(1, self.batch.min(self.tokens[1]).min(1), pages.size)?,
            None => self.side(1, self.batch, self.tokens[1])?,
        };
        check::input("Q", &query_axes, q)?;
        check::input("K", &key_axes, k)?;
        check::input("V", &key_axes, v)?;
        check::output("the output", &query_axes, output)?;

        let window = self.window.unwrap_or(usize::MAX).min(self.tokens[1]);
        let mut form = Form {
            head_size: self.head_size,
            is_causal: self.is_causal || self.window.is_some(),
            has_window: window < self.tokens[1],
            page_size: 0,
        };
        let mut problem = Problem {
            queries,
            keys,
            scale: self.scale,
            window: window as u32,
            pages: 0,
            table_width: 0,
        };
        if let Some(pages) = pages {
            form.page_size = check::small("the size of a page", pages.size)?;
            problem.table_width = self.table_width(pages)?;
            let beyond_first = k.min(v) - check::extent(&key_axes) as usize;
            let later_pages = beyond_first.checked_div(keys.outer_stride);
            let later_pages = later_pages.and_then(|count| u32::try_from(count).ok());
            problem.pages = later_pages.map_or(u32::MAX, |count| count.saturating_add(1));
        }
        Ok(Shape {
            form,
            problem,
            batch: self.batch,
            is_counted,
            is_paged: pages.is_some(),
        })
    }

    fn table_width(&self, Pages { size, table }: Pages<'_>) -> Result<u32> {
        if size == 0 {
            return check::invalid("the size of a page is 0, and must be at least 1".into());
        }
        let needed = self.tokens[1].div_ceil(size);
        let width = table.len().checked_div(self.batch).unwrap_or(needed);
        if width < needed || width * self.batch != table.len() {
            return check::invalid(format!(
                "the table of pages has {} entries, and must have {} equal rows of at least \
                 {needed}, for {} keys in pages of {size}",
                table.len(),
                self.batch,
                self.tokens[1]
            ));
        }
        check::small("the length of a row of the table", width)
    }

    /// The queries or the keys, and the axes of `outer` items or pages that hold `stored` tokens.
    fn side(
        &self,
        side: usize,
        outer: usize,
        stored: usize,
    ) -> Result<(Side, [(usize, usize); 4])> {
        let heads = self.heads[side];
        let size = self.head_size;
        let head = stored.saturating_mul(size);
        let [outer_stride, head_stride, token_stride] =
            self.strides[side].unwrap_or([head.saturating_mul(heads), head, size]);
        let axes = [
            (outer, outer_stride),
            (heads, head_stride),
            (stored, token_stride),
            (size, 1),
        ];
        let side = Side {
            heads: check::small("the number of heads", heads)?,
            tokens: check::small("the number of tokens", self.tokens[side])?,
            token_stride: check::small("the stride of tokens", token_stride)?,
            head_stride: check::small("the stride of heads", head_stride)?,
            outer_stride,
        };
        Ok((side, axes))
    }
}

/// Picks the kernel.
fn start<T: Real, M: Mask<X>, X: Pod + DeviceType>(
    queue: &impl Queue,
    shape: Shape,
    inputs: Host<Inputs<'_, T, M, X>>,
    output: SliceMut<'_, T>,
) -> Result<()> {
    // No matrix unit takes `f32`s, and the constant spares rustc their kernels.
    if const { size_of::<T>() < 4 } {
        let device = queue.device();
        let has_tiles = has_matrices::<T>(device.target()) && tiles::fits(device);
        let could_pack = has_tiles && shape.tokens() > 4;
        if !queries::is_brief(device, shape) && together::suits::<T>(device, shape, could_pack) {
            return together::launch(queue, shape, inputs, output);
        }
        if could_pack {
            return tiles::launch(queue, shape, inputs, output);
        }
    }
    queries::launch(queue, shape, inputs, output)
}
