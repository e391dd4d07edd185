//! Dense storage for codes of up to 32 bits.

use spirl_macros::device;

/// Lays `N` codes of `bits` bits end to end, the first in the lowest bits of the first word.
///
/// A code's higher bits are ignored. It panics unless `bits` is from 1 to 32, and the words have
/// room.
///
/// ```
/// # use spirl_num::public::{Minifloat, pack, unpack};
/// let format = Minifloat::E2M3;
/// let words: [u32; 3] = pack(format.bits(), [1.5; 16].map(|x| format.encode(x)));
/// assert_eq!(format.decode(unpack(format.bits(), &words, 5)), 1.5);
/// ```
#[device]
pub fn pack<const N: usize, const WORDS: usize>(bits: u32, codes: [u32; N]) -> [u32; WORDS] {
    assert!(
        bits.wrapping_sub(1) < 32,
        "a packed code has from 1 to 32 bits"
    );
    assert!(
        N * bits as usize <= 32 * WORDS,
        "the codes do not fit the words"
    );
    let mut words = [0; WORDS];
    #[unroll]
    for index in 0..N {
        let code = codes[index] & u32::MAX >> (32 - bits);
        let start = index * bits as usize;
        let word = start / 32;
        let offset = start as u32 % 32;
        words[word] |= code << offset;
        if offset + bits > 32 {
            words[word + 1] |= code >> (32 - offset);
        }
    }
    words
}

/// The code at `index`, among those that [`pack()`] laid in `words`. It panics if that is past
/// their end.
#[device]
pub fn unpack(bits: u32, words: &[u32], index: usize) -> u32 {
    assert!(
        bits.wrapping_sub(1) < 32,
        "a packed code has from 1 to 32 bits"
    );
    let start = index.saturating_mul(bits as usize);
    let word = start / 32;
    let offset = start as u32 % 32;
    let lower = words[word] >> offset;
    let code = if offset + bits > 32 {
        lower | words[word + 1] << (32 - offset)
    } else {
        lower
    };
    code & u32::MAX >> (32 - bits)
}
