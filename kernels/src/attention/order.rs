//! The order in which the workgroups of [`tiles`](super::tiles) start.
//!
//! A workgroup takes one *block* of a head's queries. Under a causal mask the last blocks have the
//! most to do, and one that started late would keep the whole device waiting.

use spirl::prelude::*;

use super::problem::Shape;

/// The bytes of keys and values that a large GPU's cache is taken to hold.
const CACHE_BYTES: usize = 32 << 20;

#[derive(DeviceType, Clone, Copy, PartialEq)]
pub enum Order {
    /// Head by head, each from its last block. Workgroups that run together share their keys.
    ByHead,
    /// The last block of every head, then the one before it, and so on.
    LongestFirst,
    /// The later half of the blocks in that order, and then the earlier half from its first. If all
    /// run at once, two on each core, then the longest shares its core with the shortest.
    Paired,
}

/// What falls to a workgroup.
#[derive(DeviceType, Clone, Copy)]
pub struct Turn {
    /// Heads are numbered through the whole batch.
    pub head: usize,
    pub block: usize,
    /// Those of each head.
    pub blocks: usize,
}

impl Order {
    /// `may_pair` says whether the device could run all the workgroups at once.
    pub fn of<T>(shape: Shape, may_pair: bool) -> Self {
        let form = shape.form;
        let key_heads = shape.batch * shape.problem.keys.heads as usize;
        let keys = key_heads * shape.reach(shape.tokens());
        let bytes = keys.saturating_mul(2 * form.head_size * size_of::<T>());
        if !form.is_causal || form.has_window || bytes > CACHE_BYTES {
            Self::ByHead
        } else if may_pair {
            Self::Paired
        } else {
            Self::LongestFirst
        }
    }

    pub fn grid(self, heads: usize, blocks: usize, parts: usize) -> Grid {
        Grid::groups(match self {
            Self::ByHead => [blocks, heads, parts],
            Self::LongestFirst | Self::Paired => [heads, blocks, parts],
        })
    }
}

#[device]
impl Order {
    pub fn turn(self) -> Turn {
        let id = workgroup_id();
        let (head, rank, blocks) = match self {
            Self::ByHead => (id.y, id.x, workgroup_count().x),
            Self::LongestFirst | Self::Paired => (id.x, id.y, workgroup_count().y),
        };
        let half = blocks.div_ceil(2);
        let block = if self == Self::Paired && rank >= half {
            rank - half
        } else {
            blocks - 1 - rank
        };
        Turn {
            head,
            block,
            blocks,
        }
    }
}
