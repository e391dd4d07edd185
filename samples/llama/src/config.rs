//! The shape of a model, whatever file it came from.

use std::f64::consts::TAU;

use anyhow::{Result, ensure};
use spirl::DeviceType;

/// No size of a model may be greater, so that no product of three overflows.
const LARGEST_SIZE: usize = 1 << 20;
const LARGEST_HEAD: usize = 256;

/// The sizes and the constants of a model.
#[derive(Clone, Debug)]
pub struct Config {
    /// The tokens that it knows.
    pub vocabulary: usize,
    /// The most tokens that it can read.
    pub context: usize,
    pub(crate) layers: usize,
    /// The length of a row of the residual stream.
    pub(crate) width: usize,
    /// The length of a row inside a feed-forward layer.
    pub(crate) hidden: usize,
    pub(crate) heads: usize,
    pub(crate) key_heads: usize,
    pub(crate) head_size: usize,
    /// The keys that a query sees, its own among them, if it does not see all.
    pub(crate) window: Option<usize>,
    pub(crate) norm_epsilon: f32,
    pub(crate) rope: Rope,
}

/// Rotary position embeddings (Su and others, 2021). Each pair of elements of a head turns, by its
/// own frequency times the token's position.
#[derive(Clone, Debug)]
pub(crate) struct Rope {
    pub base: f64,
    pub scalings: Vec<Scaling>,
    pub pairing: Pairing,
}

/// Which two elements of a head turn together.
#[derive(DeviceType, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Pairing {
    /// One from each half, as in the transformers library.
    Halves,
    /// Neighbours, as in GGUF, whose rows of Q and K are permuted to suit.
    Neighbours,
}

/// How frequencies are lowered, to stretch the context.
#[derive(Clone, Debug)]
pub(crate) enum Scaling {
    /// All are divided by this.
    Linear(f64),
    /// Each has a divisor of its own.
    Each(Vec<f32>),
    /// Pairs that turn at most `slow_turns` times in the original context are slowed by `factor`.
    /// Those that turn at least `fast_turns` times are kept, and those between are blended.
    Llama3 {
        factor: f64,
        slow_turns: f64,
        fast_turns: f64,
        original_context: f64,
    },
}

impl Scaling {
    fn apply(&self, frequency: f64, pair: usize) -> f64 {
        match *self {
            Self::Linear(factor) => frequency / factor,
            Self::Each(ref divisors) => frequency / f64::from(divisors[pair]),
            Self::Llama3 {
                factor,
                slow_turns,
                fast_turns,
                original_context,
            } => {
                let turns = frequency * original_context / TAU;
                let kept = ((turns - slow_turns) / (fast_turns - slow_turns)).clamp(0.0, 1.0);
                frequency * (kept + (1.0 - kept) / factor)
            }
        }
    }
}

impl Config {
    pub(crate) fn query_width(&self) -> usize {
        self.heads * self.head_size
    }

    pub(crate) fn key_width(&self) -> usize {
        self.key_heads * self.head_size
    }

    /// The radians by which each pair of a head turns from one position to the next.
    pub(crate) fn frequencies(&self) -> Vec<f32> {
        let pairs = self.head_size / 2;
        let frequency = |pair| {
            let plain = self.rope.base.powf(-(pair as f64) / pairs as f64);
            let scalings = self.rope.scalings.iter();
            scalings.fold(plain, |frequency, scaling| scaling.apply(frequency, pair)) as f32
        };
        (0..pairs).map(frequency).collect()
    }

    /// Refuses what no kernel can run.
    pub(crate) fn checked(self) -> Result<Self> {
        for (name, size) in [
            ("vocabulary", self.vocabulary),
            ("number of layers", self.layers),
            ("width", self.width),
            ("feed-forward width", self.hidden),
            ("number of heads", self.heads),
            ("number of heads of keys", self.key_heads),
        ] {
            ensure!(
                (1..=LARGEST_SIZE).contains(&size),
                "its {name} is {size}, and must be from 1 to {LARGEST_SIZE}"
            );
        }
        ensure!(
            (8..=LARGEST_HEAD).contains(&self.head_size) && self.head_size.is_multiple_of(8),
            "its head size is {}, and must be a multiple of 8 up to {LARGEST_HEAD}",
            self.head_size
        );
        ensure!(
            self.heads.is_multiple_of(self.key_heads),
            "its {} heads of queries cannot share {} of keys",
            self.heads,
            self.key_heads
        );
        ensure!(self.context > 0, "its context is empty");
        ensure!(self.window != Some(0), "its sliding window is empty");
        ensure!(
            self.norm_epsilon.is_finite() && self.norm_epsilon >= 0.0,
            "the epsilon of its norms is {}",
            self.norm_epsilon
        );
        for scaling in &self.rope.scalings {
            if let Scaling::Each(divisors) = scaling {
                ensure!(
                    2 * divisors.len() == self.head_size,
                    "it has {} factors for RoPE, and heads of {}",
                    divisors.len(),
                    self.head_size
                );
            }
        }
        ensure!(
            self.frequencies().iter().all(|it| it.is_finite()),
            "its settings for RoPE give a frequency that is not finite"
        );
        Ok(self)
    }
}
