//! Conversions between `f32` and the 16-bit floats, against the `half` crate on the host.

use spirl::prelude::*;

#[kernel(workgroup = 64)]
fn convert<T: Float>(codes: &[T], widened: &mut [f32], values: &[f32], narrowed: &mut [T]) {
    let i = global_id().x;
    if i < codes.len() {
        widened[i] = codes[i].to_f32();
    }
    if i < values.len() {
        narrowed[i] = T::from_f32(values[i]);
    }
}

/// The bits of a NaN with only its lowest payload bit, of one with all of them, and of `f32::MAX`.
const EXTREMES: [u32; 3] = [0x7f80_0001, 0x7fff_ffff, 0x7f7f_ffff];

/// Every value that a code has, every tie between two, and the neighbours of both.
fn edges<T: Float>(codes: &[T]) -> impl Iterator<Item = f32> {
    let exact = codes.iter().map(|code| code.to_f32());
    let ties = codes
        .windows(2)
        .map(|pair| pair[0].to_f32().midpoint(pair[1].to_f32()));
    let bits = exact.chain(ties).map(f32::to_bits);
    bits.flat_map(|x| [x.wrapping_sub(1), x, x.wrapping_add(1)])
        .map(f32::from_bits)
}

fn same(a: f32, b: f32) -> bool {
    a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
}

/// Widens every code, and narrows the [`edges`]. `known` pairs more values with the codes that they
/// must narrow to, whatever the host says.
pub fn check_conversions<T: Float>(device: &Device, known: &[(f32, u16)]) {
    let codes: Vec<T> = (0..=u16::MAX).map(bytemuck::cast).collect();
    let mut values: Vec<f32> = known.iter().map(|&(value, _)| value).collect();
    values.extend(EXTREMES.map(f32::from_bits));
    values.extend(edges(&codes));

    let mut widened = device.zeros(codes.len()).unwrap();
    let mut narrowed = device.zeros(values.len()).unwrap();
    let from_codes = device.upload(&codes).unwrap();
    let from_values = device.upload(&values).unwrap();
    let grid = Grid::threads(values.len());
    convert::launch::<T>(
        device,
        grid,
        &from_codes,
        &mut widened,
        &from_values,
        &mut narrowed,
    )
    .unwrap();

    for (index, (code, actual)) in codes.iter().zip(widened.read().unwrap()).enumerate() {
        assert!(
            same(actual, code.to_f32()),
            "{index:#06x} widens to {actual:e}"
        );
    }
    let narrowed = narrowed.read().unwrap();
    for (&value, actual) in values.iter().zip(&narrowed) {
        let actual = actual.to_f32();
        let expected = T::from_f32(value).to_f32();
        assert!(same(actual, expected), "{value:e} narrows to {actual:e}");
    }
    for (&(value, code), &actual) in known.iter().zip(&narrowed) {
        let bits = value.to_bits();
        assert_eq!(bytemuck::cast::<T, u16>(actual), code, "{bits:#010x}");
    }
}
