//! The pieces of a round, and what their keys are compared by.

use spirl::prelude::*;

use crate::keys::Bits;

/// How a round cuts its rows. The input has fewer than 2³¹ keys, so its positions fit in 32 bits.
#[derive(DeviceType, Clone, Copy)]
pub struct Round {
    rows: u32,
    row_len: u32,
    piece_len: u32,
    pieces_in_row: u32,
    k: u32,
    /// The keys that it keeps of each row.
    kept_len: u32,
}

impl Round {
    #[inline]
    pub fn new(rows: usize, row_len: usize, piece_len: usize, k: usize) -> Self {
        let piece_len = piece_len.min(row_len);
        // A row's last piece may have fewer than `k` keys.
        let kept_len = row_len / piece_len * k + k.min(row_len % piece_len);
        Self {
            rows: rows as u32,
            row_len: row_len as u32,
            piece_len: piece_len as u32,
            pieces_in_row: row_len.div_ceil(piece_len) as u32,
            k: k as u32,
            kept_len: kept_len as u32,
        }
    }

    pub fn is_last(self) -> bool {
        self.pieces_in_row == 1
    }

    pub fn kept_len(self) -> usize {
        self.kept_len as usize
    }

    pub fn piece_len(self) -> usize {
        self.piece_len as usize
    }
}

#[device]
impl Round {
    /// The pieces of all the rows.
    #[inline]
    pub fn pieces(self) -> usize {
        (self.rows * self.pieces_in_row) as usize
    }

    #[inline]
    pub fn k(self) -> u32 {
        self.k
    }

    #[inline]
    pub fn piece(self, number: usize) -> Piece {
        let row = number as u32 / self.pieces_in_row;
        let in_row = number as u32 % self.pieces_in_row;
        let first_index = in_row * self.piece_len;
        let len = self.piece_len.min(self.row_len - first_index);
        Piece {
            start: row * self.row_len + first_index,
            len,
            first_index,
            kept_start: row * self.kept_len + in_row * self.k,
            kept: self.k.min(len),
        }
    }
}

#[derive(DeviceType, Clone, Copy)]
pub struct Piece {
    start: u32,
    len: u32,
    /// The position of its first key in its row.
    first_index: u32,
    kept_start: u32,
    /// How many of its keys are kept.
    pub kept: u32,
}

/// What a round reads and writes.
#[derive(DeviceType)]
pub struct Lists<'a, K> {
    pub keys: &'a [K],
    /// Each key's position in the caller's row. The first round reads that row itself.
    pub indices: Option<&'a [u32]>,
    pub kept_keys: &'a mut [K],
    pub kept_indices: &'a mut [u32],
}

#[device]
impl<'a, K: Bits> Lists<'a, K> {
    pub fn keys_of(&self, piece: Piece) -> &'a [K] {
        &self.keys[piece.start as usize..][..piece.len as usize]
    }

    /// Records that the key at this position of the piece comes after `rank` others.
    pub fn keep(&mut self, piece: Piece, rank: u32, position: u32) {
        let from = (piece.start + position) as usize;
        let to = (piece.kept_start + rank) as usize;
        let key = self.keys[from];
        let index = match self.indices {
            Some(indices) => indices[from],
            None => piece.first_index + position,
        };
        self.kept_keys[to] = key;
        self.kept_indices[to] = index;
    }
}

/// A key of a piece. No two are equal, since their positions differ.
#[derive(DeviceType, Clone, Copy)]
pub struct Candidate<K> {
    pub ordinal: K,
    pub position: u32,
}

#[device]
impl<K: Bits> Candidate<K> {
    pub fn beats(self, other: Self) -> bool {
        let wins_tie = (self.ordinal == other.ordinal) & (self.position < other.position);
        (self.ordinal < other.ordinal) | wins_tie
    }
}
