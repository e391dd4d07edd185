//! The buffers that an attention reads besides `Q`, `K` and `V`.

use spirl::prelude::*;

use super::mask::{Mask, Unmasked};

/// What the device reads about each sequence of a batch, for
/// [`Attention::launch_with`](super::Attention::launch_with). The buffers may change between the
/// replays of a recording.
///
/// ```
/// use spirl::prelude::*;
/// use spirl_kernels::{Attention, Sequences};
///
/// let device = Device::best()?;
/// // Three pages of two tokens. Token `i` of the cache holds `i` in all 8 elements.
/// let cache: Vec<_> = (0..6 * 8).map(|i| (i / 8) as f32).collect();
/// let cache = device.upload(&cache)?;
/// // The first sequence has the tokens 4, 5 and 0, and the second has 2 alone.
/// let table = device.upload(&[2, 0, 1, u32::MAX])?;
/// let counts = device.upload(&[3, 1])?;
/// let sequences = Sequences::new().pages(2, &table).key_counts(&counts);
///
/// let q = device.zeros::<f32>(2 * 8)?;
/// let mut output = device.zeros(2 * 8)?;
/// let attention = Attention::new(2, 1, 1, 4, 8);
/// attention.launch_with(&device, &q, &cache, &cache, sequences, &mut output)?;
/// let means = output.read()?;
/// assert!((means[0] - 3.0).abs() < 1e-5 && (means[8] - 2.0).abs() < 1e-5);
/// # Ok::<(), spirl::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct Sequences<'a, M = Unmasked, X = f32> {
    pub(super) key_counts: Option<&'a dyn AsSlice<u32>>,
    pub(super) query_counts: Option<&'a dyn AsSlice<u32>>,
    pub(super) pages: Option<Pages<'a>>,
    pub(super) mask: M,
    /// The mask's buffer, if there is a mask.
    pub(super) extra: Option<&'a dyn AsSlice<X>>,
}

#[derive(Clone, Copy)]
pub(super) struct Pages<'a> {
    pub size: usize,
    pub table: &'a dyn AsSlice<u32>,
}

impl Sequences<'_> {
    /// Sequences that have all their queries and keys, no pages and no mask.
    pub fn new() -> Self {
        Self {
            key_counts: None,
            query_counts: None,
            pages: None,
            mask: Unmasked,
            extra: None,
        }
    }
}

impl Default for Sequences<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a, M, X> Sequences<'a, M, X> {
    /// Item `i` of the batch has only its first `counts[i]` keys. The others may hold anything. A
    /// count above the number of keys is a fault.
    pub fn key_counts(self, counts: &'a impl AsSlice<u32>) -> Self {
        Self {
            key_counts: Some(counts),
            ..self
        }
    }

    /// Item `i` has only its first `counts[i]` queries, and the last of those is at its last key.
    /// The others may hold anything, and give zeros. A count above the number of queries is a fault.
    pub fn query_counts(self, counts: &'a impl AsSlice<u32>) -> Self {
        Self {
            query_counts: Some(counts),
            ..self
        }
    }

    /// `K` and `V` are pages of `size` tokens, which take the place of the batch's items: they are
    /// `[pages, key_heads, size, head_size]`, unless [strides](super::Attention::key_strides) say
    /// otherwise. Multiples of 32 are the fastest sizes.
    ///
    /// `table` has a row for each item, which lists its pages in order. Sequences may share pages.
    /// An entry may hold anything if its page lies past the sequence's keys, or before every
    /// query's window. Otherwise it is a fault if `K` or `V` lacks that page.
    pub fn pages(self, size: usize, table: &'a impl AsSlice<u32>) -> Self {
        Self {
            pages: Some(Pages { size, table }),
            ..self
        }
    }

    /// Passes each score through `mask`, which may read `extra`.
    pub fn mask<N: Mask<Y>, Y: Pod + DeviceType>(
        self,
        mask: N,
        extra: &'a impl AsSlice<Y>,
    ) -> Sequences<'a, N, Y> {
        Sequences {
            key_counts: self.key_counts,
            query_counts: self.query_counts,
            pages: self.pages,
            mask,
            extra: Some(extra),
        }
    }
}
