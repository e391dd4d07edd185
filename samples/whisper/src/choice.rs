//! The choice of each token, on the device: which tokens are allowed where, the draw, and its
//! probability.
//!
//! The decoder keeps a list of tokens. An entry of it is either a token, or [`OPEN`] plus the role
//! of the token that is still to be chosen there.

use spirl::{combine::Max, prelude::*};

use crate::files::Generation;

/// The roles: the language, the first token of the text, or a later one. Each is the index of a bit
/// in what [`allowed`] gives.
pub const LANGUAGE: u32 = 0;
pub const FIRST: u32 = 1;
pub const LATER: u32 = 2;

/// The low two bits of an entry are its role.
const ROLES: u32 = 4;

/// Marks an entry whose token is still to be chosen.
pub const OPEN: u32 = 1 << 31;

/// The position after the start, where the model says whether anybody speaks. It is never part of
/// the text.
pub const VERDICT: usize = 1;

const THREADS: usize = 256;

/// The bits of the roles in which a token may be chosen.
pub fn allowed(generation: &Generation, token: u32) -> u8 {
    let is_special = generation.is_special(token);
    let is_text = !is_special && !generation.suppress_tokens.contains(&token);
    let may_start = is_text && !generation.begin_suppress_tokens.contains(&token);
    let is_language = is_special && generation.lang_to_id.values().any(|&id| id == token);
    u8::from(is_language) << LANGUAGE | u8::from(may_start) << FIRST | u8::from(is_text) << LATER
}

/// MurmurHash3's finaliser, in which each bit of the input affects every bit of the output.
#[device]
fn mix(x: u32) -> u32 {
    let x = (x ^ x >> 16).wrapping_mul(0x85eb_ca6b);
    let x = (x ^ x >> 13).wrapping_mul(0xc2b2_ae35);
    x ^ x >> 16
}

/// A draw from Gumbel's distribution. The greatest of logits that each have one added is a draw
/// from their softmax.
#[device]
fn gumbel(seed: u32) -> f32 {
    let uniform = ((mix(seed) >> 9) as f32 + 0.5) / (1 << 23) as f32;
    -(-uniform.ln()).ln()
}

/// The sum of the exponentials of some logits, as `sum * greatest.exp()`, which cannot overflow.
#[derive(DeviceType, Clone, Copy)]
struct Partition {
    greatest: f32,
    sum: f32,
}

#[device]
impl Partition {
    fn with(self, logit: f32) -> Self {
        let ratio = (-(logit - self.greatest).abs()).exp();
        let sum = if logit > self.greatest {
            self.sum * ratio + 1.0
        } else {
            self.sum + ratio
        };
        Self {
            greatest: self.greatest.max(logit),
            sum,
        }
    }

    /// The logarithm of the whole workgroup's sum.
    fn total_logarithm(self) -> f32 {
        let greatest = workgroup::reduce(self.greatest, Max);
        greatest + workgroup::reduce(self.sum * (self.greatest - greatest).exp(), combine::Sum).ln()
    }
}

/// Fills the next entry, unless its token is given, and counts it. One workgroup runs it.
///
/// It takes the likeliest token that is allowed, and among equals the first, or draws one if the
/// text has a temperature. The draw depends on the position and the temperature alone, so that
/// runs repeat.
///
/// `scores` gets the token's log-probability among those allowed. At [`VERDICT`] it gets that of
/// `no_speech` among all.
#[kernel(workgroup = THREADS)]
pub fn choose(
    logits: &[f32],
    allowed: &[u8],
    no_speech: u32,
    temperature: &[f32],
    tokens: &mut [u32],
    scores: &mut [f32],
    count: &mut [u32],
) {
    let position = count[0] as usize;
    let entry = tokens[position];
    let is_verdict = position == VERDICT;
    let temperature = if entry > OPEN + LANGUAGE {
        temperature[0]
    } else {
        0.0
    };
    let seed = mix(mix(temperature.to_bits()) ^ position as u32);

    let mut partition = Partition {
        greatest: f32::MIN,
        sum: 0.0,
    };
    let mut best_rank = f32::NEG_INFINITY;
    let mut best_token = 0;
    for token in (local_id().x..logits.len()).step_by(THREADS) {
        let logit = logits[token];
        let is_allowed = allowed[token] >> (entry % ROLES) & 1 == 1;
        assert!(logit.is_finite(), "the model's activations have overflowed");
        if is_allowed | is_verdict {
            partition = partition.with(logit);
        }
        let rank = if temperature > 0.0 {
            logit + temperature * gumbel(seed ^ token as u32)
        } else {
            logit
        };
        if is_allowed & (rank > best_rank) {
            best_rank = rank;
            best_token = token as u32;
        }
    }
    let greatest = workgroup::reduce(best_rank, Max);
    let candidate = if best_rank == greatest {
        best_token
    } else {
        u32::MAX
    };
    let token = workgroup::reduce(candidate, combine::Min);
    let total = partition.total_logarithm();
    barrier();
    if local_id().x == 0 {
        tokens[position] = if entry < OPEN { entry } else { token };
        scores[position] = logits[if is_verdict { no_speech } else { token } as usize] - total;
        count[0] = position as u32 + 1;
    }
}
