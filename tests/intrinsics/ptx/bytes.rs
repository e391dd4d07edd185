//! Dot products and permutations of bytes.

use std::array::from_fn;

use spirl::{
    prelude::*,
    ptx::{self, Permute},
};
use spirl_test_support::*;

#[kernel(workgroup = 1)]
pub fn on_bytes(x: &[[u32; 3]], out: &mut [[u32; 12]]) {
    let i = global_id().x;
    let [a, b, c] = x[i];
    let mode = |mode| ptx::prmt_mode(a, b, c, mode);
    out[i] = [
        ptx::dp4a(a, b, c),
        ptx::dp4a(a, b as i32, c as i32) as u32,
        ptx::dp4a(a as i32, b, c as i32) as u32,
        ptx::dp4a(a as i32, b as i32, c as i32) as u32,
        ptx::prmt(a, b, c),
        ptx::byte_perm(a, b, c),
        mode(Permute::F4e),
        mode(Permute::B4e),
        mode(Permute::Rc8),
        mode(Permute::Ecl),
        mode(Permute::Ecr),
        mode(Permute::Rc16),
    ];
}

fn unsigned(byte: u8) -> i64 {
    byte.into()
}

fn signed(byte: u8) -> i64 {
    (byte as i8).into()
}

/// What [`on_bytes`] should give.
fn bytes_by_the_manual([a, b, c]: [u32; 3]) -> [u32; 12] {
    let source = (u64::from(b) << 32 | u64::from(a)).to_le_bytes();
    let dot = |of_a: fn(u8) -> i64, of_b: fn(u8) -> i64| {
        let products = (0..4).map(|k| of_a(source[k]) * of_b(source[4 + k]));
        (products.sum::<i64>() + i64::from(c)) as u32
    };
    // The word whose byte `i` is the byte of the source that `index` names.
    let pick = |index: &dyn Fn(usize) -> usize| u32::from_le_bytes(from_fn(|i| source[index(i)]));
    let nibble = |i: usize| c as usize >> (4 * i) & 15;
    let byte_or_sign = |i: usize| match nibble(i) {
        index @ ..8 => source[index],
        index => source[index - 8] / 128 * 255,
    };
    let selector = c as usize & 3;
    [
        dot(unsigned, unsigned),
        dot(unsigned, signed),
        dot(signed, unsigned),
        dot(signed, signed),
        u32::from_le_bytes(from_fn(byte_or_sign)),
        pick(&|i| nibble(i) % 8),
        pick(&|i| selector + i),
        pick(&|i| (8 + selector - i) % 8),
        pick(&|_| selector),
        pick(&|i| i.max(selector)),
        pick(&|i| i.min(selector)),
        pick(&|i| 2 * (selector % 2) + i % 2),
    ]
}

#[test]
fn dot_products_and_permutes() {
    let mut x = vec![[0x80ff_017f, 0x03fe_03ff, 0], [0x017f_ff80, 0, 0xba98]];
    x.extend([
        [u32::MAX; 3],
        [0x7f7f_7f7f, 0x7f7f_7f7f, 0x7fff_ffff],
        [0x8080_8080, 0x7f7f_7f7f, 0x8000_0000],
    ]);
    let mut random = fastrand::Rng::with_seed(1);
    x.extend((0..200).map(|_| from_fn(|_| random.u32(..))));
    let expected: Vec<_> = x.iter().copied().map(bytes_by_the_manual).collect();
    // A few results that were worked out apart from the reference.
    assert_eq!(
        expected[0][..4],
        [97542, -250, 31750, -506].map(i32::cast_unsigned)
    );
    assert_eq!(expected[1][4..6], [0x0000_ffff, 0x017f_ff80]);
    native_and_portable(|device| {
        let mut out = device.zeros(x.len()).unwrap();
        let input = device.upload(&x).unwrap();
        on_bytes::launch(device, Grid::threads(x.len()), &input, &mut out).unwrap();
        assert_eq!(out.read().unwrap(), expected);
    });
}
