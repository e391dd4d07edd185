//! Faults that other GPU compilers have shipped, and operations whose obvious opcode is not Rust's.
//!
//! Some drivers happen to give Rust's result where SPIR-V promises none, so those tests read the
//! opcodes too.

use spirl::{Error, FaultKind, prelude::*};

use super::oracle::Log;
use spirl_test_support::*;

const NAN: i64 = -1;

fn bits(x: f32) -> i64 {
    x.to_bits().into()
}

#[device]
fn short_circuits(divisors: [u32; 3], log: &mut Log) {
    let (mut and_hits, mut or_hits) = (0u32, 0u32);
    #[unroll]
    for n in divisors {
        let both = n != 0 && {
            and_hits += 1;
            12 / n > 2
        };
        let either = n == 0 || {
            or_hits += 1;
            12 / n <= 2
        };
        log.put((both, either));
    }
    log.put((and_hits, or_hits));
}

#[test]
fn logical_operators_short_circuit() {
    assert_eq!(
        agree!(short_circuits, [u32; 3], [[0, 3, 6]]).logs,
        [[0, 1, 1, 0, 0, 1, 2, 2]]
    );
}

#[device]
fn guarded_load([i, len]: [usize; 2], log: &mut Log) {
    let v = [5u32, 6];
    log.put(if i < len { v[i] } else { 99 });
}

#[kernel(workgroup = 4)]
fn guarded_buffer_load(v: &[u32], out: &mut [u32]) {
    let i = global_id().x;
    out[i] = if i < v.len() { v[i] } else { 99 };
}

#[test]
fn a_guarded_load_does_not_run() {
    assert_eq!(
        agree!(guarded_load, [usize; 2], [0, 1, 2, 3].map(|i| [i, 2])).logs,
        [[5], [6], [99], [99]]
    );
    on_every_pipeline(|device| {
        let mut out = device.zeros(4).unwrap();
        guarded_buffer_load::launch(
            device,
            Grid::threads(4),
            &device.upload(&[5, 6]).unwrap(),
            &mut out,
        )
        .unwrap();
        assert_eq!(out.read().unwrap(), [5, 6, 99, 99]);
    });
}

#[device]
fn literal_arms(k: u32, log: &mut Log) {
    log.put(match k {
        0 => 11,
        1 => 22,
        _ => 33,
    });
    log.put(if k == 1 { 22 } else { 44 });
}

#[test]
fn literal_arms_follow_the_condition() {
    assert_eq!(
        agree!(literal_arms, u32, [1, 0, 7]).logs,
        [[22, 22], [11, 44], [33, 44]]
    );
}

#[device]
fn tripled(mut p: u32) -> u32 {
    p *= 3;
    p
}

#[device]
fn mutable_parameter(a: u32, log: &mut Log) {
    log.put([tripled(a), tripled(a), a]);
}

#[test]
fn a_mutable_parameter_is_a_copy() {
    assert_eq!(agree!(mutable_parameter, u32, [4]).logs, [[12, 12, 4]]);
}

#[device]
fn exchange(v: &mut [u32], i: usize, j: usize) {
    let t = v[i];
    v[i] = v[j];
    v[j] = t;
}

#[device]
fn exchange_locals([i, j]: [usize; 2], log: &mut Log) {
    let mut v = [3, 5, 8];
    exchange(&mut v, i, j);
    log.put(v);
}

#[kernel(workgroup = 1)]
fn exchange_in_buffer(v: &mut [u32], i: usize, j: usize) {
    exchange(v, i, j);
}

#[test]
fn a_load_keeps_its_value_across_a_write() {
    assert_eq!(
        agree!(exchange_locals, [usize; 2], [[0, 2], [1, 1]]).logs,
        [[8, 5, 3], [3, 5, 8]]
    );
    on_every_pipeline(|device| {
        for (i, j, expected) in [(0, 2, [8, 5, 3]), (1, 1, [3, 5, 8])] {
            let mut v = device.upload(&[3, 5, 8]).unwrap();
            exchange_in_buffer::launch(device, Grid::threads(1), &mut v, i, j).unwrap();
            assert_eq!(v.read().unwrap(), expected);
        }
    });
}

#[device]
fn seven_if_odd(x: u32) -> u32 {
    if x % 2 == 1 {
        return 7;
    }
    2
}

#[device]
fn inlined_return(n: u32, log: &mut Log) {
    let mut total = 0;
    for x in 0..n {
        total += seven_if_odd(x);
    }
    log.put(total);
}

#[test]
fn an_early_return_survives_inlining() {
    assert_eq!(agree!(inlined_return, u32, [4]).logs, [[18]]);
}

#[kernel(workgroup = 8)]
fn strided_copy(#[comptime] known: Option<usize>, from: &[u32], to: &mut [u32]) {
    let mut i = global_id().x;
    loop {
        if i >= known.unwrap_or(from.len()) {
            return;
        }
        to[i] = from[i];
        i += 8;
    }
}

#[test]
fn a_return_leaves_a_loop() {
    let items: Vec<u32> = (1..=19).collect();
    on_every_pipeline(|device| {
        for known in [None, Some(19)] {
            let from = device.upload(&items).unwrap();
            let mut to = device.upload(&[77; 20]).unwrap();
            strided_copy::launch(device, Grid::threads(8), known, &from, &mut to).unwrap();
            assert_eq!(to.read().unwrap(), [&items[..], &[77]].concat());
        }
    });
}

#[device]
#[allow(unused_assignments, clippy::assign_op_pattern)]
fn assignment_order([start, new]: [u32; 2], log: &mut Log) {
    let (mut x, mut y) = (start, start);
    x += {
        x = new;
        4
    };
    y = y + {
        y = new;
        4
    };
    log.put((x, y));
}

#[test]
fn compound_assignment_runs_its_right_side_first() {
    assert_eq!(
        agree!(assignment_order, [u32; 2], [[2, 30]]).logs,
        [[34, 6]]
    );
}

#[device]
fn remainders([a, b]: [i32; 2], log: &mut Log) {
    log.put([
        a % b,
        a.rem_euclid(b),
        (a as i8 % b as i8).into(),
        (i64::from(a) % i64::from(b)) as i32,
    ]);
}

#[test]
fn a_signed_remainder_has_the_dividends_sign() {
    let agreed = agree!(remainders, [i32; 2], [[-7, 10], [7, -4]]);
    assert_eq!(agreed.logs, [[-7, 3, -7, -7], [3, 3, 3, 3]]);
    assert_eq!(agreed.instructions(&["OpSRem", "OpSMod"]), [""; 0]);
    assert!(!agreed.instructions(&["OpSDiv"]).is_empty());
}

#[kernel(workgroup = 1)]
fn divide(#[comptime] known: Option<[i32; 2]>, operands: &mut [[i32; 2]]) {
    let [a, b] = known.unwrap_or(operands[0]);
    operands[0] = [a / b, a % b];
}

#[test]
fn an_undefined_division_is_a_fault() {
    on_every_pipeline(|device| {
        for (operands, kind) in [
            ([1, 0], FaultKind::DivisionByZero),
            ([i32::MIN, -1], FaultKind::Overflow),
        ] {
            for known in [None, Some(operands)] {
                let mut buffer = device.upload(&[operands]).unwrap();
                divide::launch(device, Grid::threads(1), known, &mut buffer).unwrap();
                assert!(matches!(device.sync(), Err(Error::Fault(fault)) if fault.kind() == kind));
                assert_eq!(buffer.read_despite_faults().unwrap(), [operands]);
            }
        }
    });
}

#[device]
fn shifts([x, by]: [i32; 2], log: &mut Log) {
    log.put((x.wrapping_shr(by as u32), (x as i8).wrapping_shr(by as u32)));
    log.put((
        (x as u16).wrapping_shl(by as u32),
        i64::from(x).wrapping_shl(by as u32),
    ));
}

#[kernel(workgroup = 1)]
fn shift_operators(#[comptime] known: Option<u64>, x: &mut [i64]) {
    let by = known.unwrap_or(x[0] as u64);
    (x[1], x[2], x[3]) = (
        ((x[1] as i32) >> by).into(),
        ((x[2] as i8) >> by).into(),
        x[3] << by,
    );
}

/// The instruction that defines an id, as words.
fn definition<'a>(text: &'a str, id: &str) -> Vec<&'a str> {
    text.lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>())
        .find(|words| words[0] == id)
        .unwrap()
}

#[test]
fn shifts_keep_the_sign_and_mask_the_amount() {
    let logs = agree!(shifts, [i32; 2], [[-20, 2], [-128, 7], [-20, 66]]).logs;
    assert_eq!(
        logs,
        [
            [-5, -5, 65456, -80],
            [-1, -1, 49152, -16384],
            [-5, -5, 65456, -80]
        ]
    );
    // These are a release build's values: a debug build panics.
    on_every_pipeline(|device| {
        for known in [None, Some(66)] {
            let mut x = device.upload(&[66, -20, -128, 3]).unwrap();
            shift_operators::launch(device, Grid::threads(1), known, &mut x).unwrap();
            assert_eq!(x.read().unwrap(), [66, -5, -32, 12]);
        }
    });
    let text = shift_operators::compile(&plain_vulkan(), None)
        .unwrap()
        .disassemble();
    let amounts = text
        .lines()
        .filter(|line| line.contains("OpShift"))
        .map(|line| line.rsplit(' ').next().unwrap());
    let variable: Vec<_> = amounts
        .map(|id| definition(&text, id))
        .filter(|words| words[2] != "OpConstant")
        .collect();
    let masks = variable.iter().map(|words| {
        let words = if words[2] == "OpUConvert" {
            definition(&text, words[4])
        } else {
            words.clone()
        };
        assert_eq!(words[2], "OpBitwiseAnd", "{text}");
        definition(&text, words[5])[4]
    });
    assert_eq!(masks.collect::<Vec<_>>(), ["31", "7", "63"]);
}

#[device]
fn sign_changes([a, b, c]: [i32; 3], log: &mut Log) {
    log.put((a as i8 as u32, b as u8 as i8));
    log.put((b as u8 as i32, c as u32 as u8));
}

#[test]
fn integer_casts_do_not_clamp() {
    assert_eq!(
        agree!(sign_changes, [i32; 3], [[-3, 200, 300]]).logs,
        [[4_294_967_293, -56, 200, 44]]
    );
}

#[device]
fn to_integers(x: f32, log: &mut Log) {
    log.put((x as u32, x as i32));
}

#[test]
fn float_casts_saturate() {
    let unsigned = u32::MAX.into();
    let signed = i32::MAX.into();
    let logs = agree!(
        to_integers,
        f32,
        [-2.5, 5e9, f32::NAN, 2_147_483_648.0, -2.9]
    )
    .logs;
    assert_eq!(
        logs,
        [
            [0, -2],
            [unsigned, signed],
            [0, 0],
            [1 << 31, signed],
            [0, -2]
        ]
    );
}

#[device]
fn bit_counts(x: u64, log: &mut Log) {
    log.put([
        (x as u8).count_ones(),
        (x as u16).count_ones(),
        x.count_ones(),
    ]);
    log.put([
        (x as u8).leading_zeros(),
        (x as u16).leading_zeros(),
        x.leading_zeros(),
    ]);
    log.put([
        (x as u8).reverse_bits().into(),
        (x as u16).reverse_bits().into(),
        x.reverse_bits(),
    ]);
}

#[test]
fn bits_are_counted_at_32_bits_only() {
    let agreed = agree!(bit_counts, u64, [0x0100_0000_0000_0103]);
    assert_eq!(
        agreed.logs,
        [[
            2,
            3,
            4,
            6,
            7,
            7,
            0xc0,
            0xc080,
            0xc080_0000_0000_0080_u64 as i64
        ]]
    );
    let text = agreed.disassemble();
    let lines = agreed.instructions(&["OpBitCount", "OpBitReverse", "FindUMsb"]);
    assert!(lines.len() >= 9, "{text}");
    for line in lines {
        let operand = definition(&text, line.rsplit(' ').next().unwrap());
        assert_eq!(
            definition(&text, operand[3])[2..4],
            ["OpTypeInt", "32"],
            "{line}"
        );
    }
}

#[device]
fn float_choices([x, y]: [f32; 2], log: &mut Log) {
    log.put([x.min(y), x.max(y), x.signum()]);
    log.put(x != y);
}

#[test]
fn nans_and_zeros_compare_as_in_rust() {
    let agreed = agree!(
        float_choices,
        [f32; 2],
        [[f32::NAN, 2.0], [2.0, f32::NAN], [0.0, 0.0], [-0.0, -3.0]]
    );
    let [zero, one, two] = [0.0, 1.0, 2.0].map(bits);
    let last = [bits(-3.0), bits(-0.0), bits(-1.0), 1];
    assert_eq!(
        agreed.logs,
        [
            [two, two, NAN, 1],
            [two, two, one, 1],
            [zero, zero, one, 0],
            last
        ]
    );
    assert_eq!(
        agreed.instructions(&["FMin", "FMax", "FSign", "OpFOrdNotEqual"]),
        [""; 0]
    );
}

#[device]
fn float_remainder([x, y]: [f32; 2], log: &mut Log) {
    log.put((x % y, f64::from(x) % f64::from(y)));
}

#[test]
fn a_float_remainder_is_exact_and_has_the_dividends_sign() {
    let agreed = agree!(
        float_remainder,
        [f32; 2],
        [
            [-5.5, 2.0],
            [5.5, -2.0],
            [1e10, 3.0],
            [-4.0, 2.0],
            [1.0, 0.0]
        ]
    );
    let singles: Vec<_> = agreed.logs.iter().map(|log| log[0]).collect();
    assert_eq!(singles, [bits(-1.5), bits(1.5), bits(1.0), bits(-0.0), NAN]);
    assert_eq!(agreed.instructions(&["OpFMod", "OpFRem"]), [""; 0]);
}

#[device]
fn rounded(x: f32, log: &mut Log) {
    log.put(x.round());
}

#[test]
fn round_takes_ties_away_from_zero() {
    let agreed = agree!(
        rounded,
        f32,
        [0.5, 2.5, -2.5, 0.5f32.next_down(), 8_388_609.0]
    );
    assert_eq!(
        agreed.logs,
        [1.0, 3.0, -3.0, 0.0, 8_388_609.0].map(|x| [bits(x)])
    );
    assert_eq!(agreed.instructions(&["Round"]), [""; 0]);
}

/// Results inside a function's domain are approximate, so these are scaled and rounded.
#[device]
fn domains([x, y]: [f32; 2], log: &mut Log) {
    log.put([x.powf(y), x.powi(y as i32), x.ln(), x.sqrt()].map(|result| (result * 16.0).round()));
}

#[test]
fn functions_are_defined_outside_the_domains_of_their_opcodes() {
    let logs = agree!(
        domains,
        [f32; 2],
        [[-2.0, 3.0], [-2.0, 0.5], [0.0, 0.0], [-0.0, -1.0]]
    )
    .logs;
    let [one, low] = [16.0, f32::NEG_INFINITY].map(bits);
    let expected = [
        [bits(-128.0), bits(-128.0), NAN, NAN],
        [NAN, one, NAN, NAN],
        [one, one, low, 0],
        [low, low, low, bits(-0.0)],
    ];
    assert_eq!(logs, expected);
}

#[device]
fn multiply_and_add([a, b, c]: [f32; 3], log: &mut Log) {
    log.put((a * b + c, a.mul_add(2.0, b)));
}

/// A device may round `mul_add` twice, so only an exact one is compared.
#[test]
fn a_product_and_a_sum_are_not_fused() {
    let x = 1.0 + 2f32.powi(-12);
    let agreed = agree!(multiply_and_add, [f32; 3], [[x, x, -1.0 - 2f32.powi(-11)]]);
    assert_eq!(agreed.logs, [[bits(0.0), bits(3.0 * x)]]);
    assert_eq!(agreed.instructions(&["Fma"]).len(), 1);
}
