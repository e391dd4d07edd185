//! Prefix sums in one pass, by decoupled look-back (Merrill and Garland, 2016).
//!
//! A workgroup sums its tile and publishes that. It then adds up what the tiles before it have
//! published, until it meets one that knows its whole prefix, and publishes its own. Tiles are
//! numbered as they start, so whatever a workgroup waits for has started.
//!
//! Vulkan does not promise that it keeps running, and on Apple's GPUs it may not. So unless the
//! device is known to make [forward progress](Target::has_forward_progress), a workgroup that has
//! waited long sums the missing tile itself ("Decoupled Fallback"; Smith, Levien and Owens, 2025).

use spirl::{
    DeviceKind, Number, Result,
    combine::{Combine, Sum},
    prelude::*,
};

use crate::{check, runs};

const THREADS: usize = 256;
const RUN: usize = 4;

/// The most runs that an invocation holds. Look-backs form a chain, which only large tiles keep
/// short enough.
const MOST: usize = 8;

/// Words of state for each tile. It uses up to four, but polls slow the other tiles' stores to the
/// same cache line.
const SLOT: usize = 32;

/// The fruitless polls after which a workgroup stops waiting for others.
const PATIENCE: u32 = 16;

/// What a tile has published. Zero is nothing yet.
const OWN_SUM: u32 = 1;
const PREFIX: u32 = 2;

/// The types that have prefix sums: integers and floats of 32 and 64 bits. Integers wrap.
pub trait ScanElement: sealed::Words {}

mod sealed {
    #[spirl::device]
    pub trait Words: spirl::Number {
        /// The 32-bit words that it takes.
        const WORDS: usize = size_of::<Self>() / 4;

        fn to_wide_bits(self) -> u64;
        fn from_wide_bits(bits: u64) -> Self;
    }
}

macro_rules! elements {
    ($($ty:ty: |$value:ident| $to:expr, $from:expr;)*) => {$(
        impl ScanElement for $ty {}

        #[device]
        impl sealed::Words for $ty {
            fn to_wide_bits(self) -> u64 {
                let $value = self;
                $to
            }

            fn from_wide_bits($value: u64) -> Self {
                $from
            }
        }
    )*};
}

elements! {
    f32: |x| x.to_bits() as u64, f32::from_bits(x as u32);
    u32: |x| x as u64, x as u32;
    i32: |x| x as u32 as u64, x as i32;
    f64: |x| x.to_bits(), f64::from_bits(x);
    u64: |x| x, x;
    i64: |x| x as u64, x as i64;
}

#[device]
fn add<T: Number>(a: T, b: T) -> T {
    Sum.combine(a, b)
}

/// Each 16 bits of the value go in one word with the flag, so no fence is needed, and no 64-bit
/// atomic.
#[device]
fn publish<T: ScanElement>(state: &[Atomic<u32>], tile: usize, flag: u32, value: T) {
    let slot = &state[SLOT * tile..][..2 * T::WORDS];
    let bits = value.to_wide_bits();
    #[unroll]
    for word in 0..T::WORDS {
        let part = (bits >> (32 * word)) as u32;
        slot[2 * word].store(flag << 16 | part & 0xffff, Ordering::Relaxed);
        slot[2 * word + 1].store(flag << 16 | part >> 16, Ordering::Relaxed);
    }
}

/// The flag and the value that a tile has published. The flag is zero while its words disagree.
#[device]
fn poll<T: ScanElement>(state: &[Atomic<u32>], tile: usize) -> (u32, T) {
    let slot = &state[SLOT * tile..][..2 * T::WORDS];
    // The flags have no bit in common.
    let mut flag = OWN_SUM | PREFIX;
    let mut bits = 0;
    #[unroll]
    for word in 0..T::WORDS {
        let low = slot[2 * word].load(Ordering::Relaxed);
        let high = slot[2 * word + 1].load(Ordering::Relaxed);
        flag &= (low & high) >> 16;
        bits |= ((high << 16 | low & 0xffff) as u64) << (32 * word);
    }
    (flag, T::from_wide_bits(bits))
}

/// The sum of a whole tile, which one subgroup takes alone.
#[device]
fn sum_alone<T: ScanElement>(tile: &[T]) -> T {
    let mut sum = T::default();
    for start in (subgroup::lane() * RUN..tile.len()).step_by(subgroup::size() * RUN) {
        let stalled = Vector::<T, RUN>::load(&tile[start..]).to_array();
        sum = stalled.into_iter().fold(sum, add);
    }
    subgroup::sum(sum)
}

/// The sum of all the tiles before `tile`. One subgroup calls this, and looks at a tile in each
/// lane. Unless it `may_wait`, it gets the sum of a tile that is late from `sum_of`.
#[device]
fn look_back<T: ScanElement>(
    state: &[Atomic<u32>],
    tile: usize,
    may_wait: bool,
    sum_of: impl Fn(usize) -> T,
) -> T {
    let mut polls = 0;
    let (mut end, mut sum, lane) = (tile, T::default(), subgroup::lane());
    let (mut flag, mut value) = (0, T::default());
    loop {
        // Every workgroup polls the same few cache lines, so a lane that has its answer does not
        // ask again.
        if lane >= end {
            (flag, value) = (PREFIX, T::default());
        } else if flag == 0 {
            (flag, value) = poll::<T>(state, end - 1 - lane);
        }
        let nearest = subgroup::ballot(flag == PREFIX).first();
        let counts = nearest.is_none_or(|nearest| lane <= nearest);
        if subgroup::any(counts && flag == 0) {
            if may_wait {
                continue;
            }
            if polls < PATIENCE {
                polls += 1;
            } else if let Some(late) = subgroup::ballot(flag == 0).first() {
                let own_sum = sum_of(end - 1 - late);
                if lane == late {
                    (flag, value) = (OWN_SUM, own_sum);
                }
            }
            continue;
        }
        sum = add(
            sum,
            subgroup::sum(if counts { value } else { T::default() }),
        );
        if nearest.is_some() {
            return sum;
        }
        (end, flag) = (end - subgroup::size(), 0);
    }
}

/// `state` has a slot for each tile, and then the number of tiles that have started.
#[kernel(workgroup = THREADS)]
fn scan<T: ScanElement>(
    #[comptime] held: usize,
    #[comptime] is_whole: bool,
    #[comptime] is_inclusive: bool,
    #[comptime] may_wait: bool,
    all: &[T],
    y: &mut [T],
    state: &[Atomic<u32>],
) {
    let ticket = shared::<u32>();
    if local_id().x == 0 {
        *ticket = state[state.len() - 1].fetch_add(1, Ordering::Relaxed);
    }
    barrier();
    let (tile, lanes, len) = (*ticket as usize, subgroup::size(), THREADS * held * RUN);
    let end = if is_whole {
        len
    } else {
        len.min(all.len() - tile * len)
    };
    let (x, y) = (&all[tile * len..][..end], &mut y[tile * len..][..end]);
    let at = |i: usize| ((subgroup::id() * held + i) * lanes + subgroup::lane()) * RUN;

    // Other tiles wait for this one's sum, so that comes first, and the scan within it last.
    let mut values = [[T::default(); RUN]; MOST];
    #[unroll]
    for i in 0..held {
        values[i] = runs::load(x, at(i), T::default(), is_whole);
    }
    let sums = values.map(|run| add(add(run[0], run[1]), add(run[2], run[3])));
    let mut own = T::default();
    #[unroll]
    for i in 0..held {
        own = add(own, sums[i]);
    }
    let stretches = workgroup::scan(own, Sum);
    let earlier = shared::<T>();
    if subgroup::id() == 0 {
        if subgroup::lane() == 0 {
            publish(state, tile, OWN_SUM, stretches.total);
        }
        let sum_of = |tile: usize| sum_alone(&all[tile * len..][..len]);
        let sum = look_back::<T>(state, tile, may_wait, sum_of);
        if subgroup::lane() == 0 {
            publish(state, tile, PREFIX, add(sum, stretches.total));
            *earlier = sum;
        }
    }
    barrier();

    // Each subgroup scans its own stretch, a run in each lane at a time.
    let mut stretch = add(*earlier, subgroup::broadcast(stretches.exclusive, 0));
    #[unroll]
    for i in 0..held {
        let mut sum = subgroup::exclusive_scan(sums[i], Sum);
        let run = values[i].map(|value| {
            let exclusive = sum;
            sum = add(sum, value);
            add(stretch, if is_inclusive { sum } else { exclusive })
        });
        runs::store(y, at(i), run, is_whole);
        stretch = add(stretch, subgroup::broadcast(sum, lanes - 1));
    }
}

fn launch<T: ScanElement>(
    queue: &impl Queue,
    is_inclusive: bool,
    x: &impl AsSlice<T>,
    y: &mut impl AsSliceMut<T>,
) -> Result<()> {
    if x.len() != y.len() {
        return check::invalid(format!(
            "the input has {} elements, but the output has {}",
            x.len(),
            y.len()
        ));
    }
    let held = if queue.device().info().kind == DeviceKind::Gpu && x.len() >= 1 << 22 {
        MOST / T::WORDS
    } else {
        2
    };
    let len = THREADS * held * RUN;
    let tiles = x.len().div_ceil(len);
    let mut state = queue.zeros(SLOT * tiles + 1)?;
    scan::launch(
        queue,
        Grid::groups(tiles),
        held,
        x.len().is_multiple_of(len),
        is_inclusive,
        queue.device().target().has_forward_progress(),
        x,
        y,
        &mut state,
    )
}

/// Sets `y[i]` to the sum of `x[..=i]`. The rounding of a float sum may differ from run to run.
///
/// ```
/// use spirl::prelude::*;
///
/// let device = Device::best()?;
/// let mut sums = device.zeros(3)?;
/// spirl_kernels::inclusive_sum(&device, &device.upload(&[1u32, 2, 3])?, &mut sums)?;
/// assert_eq!(sums.read()?, [1, 3, 6]);
/// # Ok::<(), spirl::Error>(())
/// ```
pub fn inclusive_sum<T: ScanElement>(
    queue: &impl Queue,
    x: &impl AsSlice<T>,
    y: &mut impl AsSliceMut<T>,
) -> Result<()> {
    launch(queue, true, x, y)
}

/// Like [`inclusive_sum`], with the sum of `x[..i]`.
pub fn exclusive_sum<T: ScanElement>(
    queue: &impl Queue,
    x: &impl AsSlice<T>,
    y: &mut impl AsSliceMut<T>,
) -> Result<()> {
    launch(queue, false, x, y)
}
