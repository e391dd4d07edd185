//! Programs that once gave wrong results, cut down. The fuzzer found most of them.
//!
//! Some were faults of spirl, and the others are faults of a driver that one of
//! `codegen/src/workarounds` avoids. A comment names that workaround. Such a test can fail only on
//! a machine that has the driver, so each workaround has a unit test of its own too.

use spirl::prelude::*;
use spirl_test_support::*;

/// Defines a test that runs a body on each of `INPUTS`, on the host and on every device.
macro_rules! agrees {
    ($name:ident, |$x:ident| $body:block) => {
        #[test]
        fn $name() {
            #[device]
            fn subject($x: [u64; 4]) -> u64 $body

            #[kernel(workgroup = 8)]
            fn run(inputs: &[[u64; 4]], outputs: &mut [u64]) {
                outputs[local_id().x] = subject(inputs[local_id().x]);
            }

            let devices = pipelines().into_iter().chain(with_every_workaround());
            on(devices, |device| {
                let inputs = device.upload(&INPUTS).unwrap();
                let mut outputs = device.zeros::<u64>(INPUTS.len()).unwrap();
                run::launch(device, Grid::groups(1), &inputs, &mut outputs).unwrap();
                assert_eq!(outputs.read().unwrap(), INPUTS.map(subject));
            });
        }
    };
}

/// The Vulkan devices, compiling as `Target::vulkan()` does for a module that is saved.
fn with_every_workaround() -> impl Iterator<Item = Device> {
    let vulkan = devices()
        .into_iter()
        .filter(|device| device.info().id.starts_with("vulkan"));
    vulkan.map(|device| {
        device.retarget_unchecked(|mut target| {
            *target.quirks_mut() = *Target::vulkan().quirks();
            target
        })
    })
}

/// Small numbers, and those at the edges of each width.
const INPUTS: [[u64; 4]; 8] = [
    [0, 0, 0, 0],
    [1, 2, 3, 4],
    [7, 5, 2, 1],
    [2, 128, 255, 256],
    [3, 65535, 32768, 9],
    [1 << 31, (1 << 32) - 1, 1 << 32, 6],
    [u64::MAX, 1 << 63, u64::MAX - 1, 3],
    [0x0123_4567_89ab_cdef, 4, 0xfedc_ba98_7654_3210, 8],
];

agrees!(a_method_s_result_borrows_its_receiver, |x| {
    x[1..].iter().fold(0, |all, word| all ^ word)
});

agrees!(a_closure_that_an_iterator_holds_has_statements, |x| {
    let odd = (0..x[3]).filter(|&i| {
        let low = i & 1;
        low == 1
    });
    odd.count() as u64
});

// Mesa: `floats::may_cancel`.
agrees!(a_cast_to_a_float_and_back_rounds, |x| {
    (x[0] as f32 as u64) ^ u64::from((x[2] as u32 as f32).floor() as u32) << 20
});

agrees!(a_labelled_break_in_an_arm_has_a_value, |x| {
    match x[0] {
        small @ ..5 => 'arm: {
            if small == 1 {
                break 'arm 7;
            }
            small
        }
        _ => 9,
    }
});

agrees!(an_index_is_proven_to_be_past_the_end, |x| {
    let pair = [x[0], x[1]];
    if x[2] == 99 {
        pair[(x[3] as usize & 1).max(2)]
    } else {
        0
    }
});

agrees!(a_closure_inside_another_dies_before_it, |x| {
    let mut pair = [x[0], x[1]];
    let mut outer = |step: u64| {
        let mut inner = || pair[0] ^= step;
        inner();
        pair[1] ^= pair[0];
    };
    outer(x[2]);
    outer(x[3]);
    pair[1]
});

// NVIDIA's driver: the fault "Low word" of `idioms`.
agrees!(the_low_word_of_a_large_float, |x| {
    (x[0] as f32 as u64 & 6) + u64::from(x[2] as f64 as i64 as u32)
});

// NVIDIA's driver: the fault "Low word" of `idioms`.
agrees!(a_large_float_bounds_a_loop, |x| {
    let mut count = 0;
    while count < x[0] as f32 as u64 & 6 {
        count += 1;
    }
    count
});

// NVIDIA's driver: the fault "Low word" of `idioms`.
agrees!(the_largest_float_indexes_an_array, |x| {
    let mut all = [x[0], x[1], x[2]];
    for word in x {
        all[(if (2..3).any(|_| all[1] < 3) {
            f32::MAX
        } else {
            -0.0
        }) as usize
            & 2] ^= word;
    }
    all[0] ^ all[2].rotate_left(7)
});

// Mesa: `infinities`.
agrees!(a_product_with_infinity_is_added_to, |x| {
    let sum = -((x[0] % 8 + 1) as f32) * f32::INFINITY + 3.0;
    u64::from((if sum.abs() < 1e-10 { 0.0 } else { sum }).to_bits())
});

// Mesa: `infinities`.
agrees!(a_literal_zero_divides, |x| {
    let quotient = (x[0] as i8 | 1) as f32 / 0.0;
    u64::from(
        (if quotient.abs() < 1e-10 {
            0.0
        } else {
            quotient
        })
        .to_bits(),
    )
});

// Mesa: `wrapping`.
agrees!(a_counter_wraps_into_its_exit, |x| {
    let mut counter = u64::MAX - 1;
    let mut total = x[0];
    loop {
        counter = counter.wrapping_add(1);
        total = total.wrapping_mul(total ^ x[1]);
        if counter <= 3 {
            break total;
        }
    }
});

// Mesa: `wrapping`.
agrees!(a_counter_less_a_constant_wraps_into_its_exit, |x| {
    let mut counter = 0u32;
    let mut total = x[0];
    while counter.wrapping_sub(3) > 4 {
        counter = counter.wrapping_add(1);
        total = total.wrapping_mul(total ^ x[1]);
    }
    total
});

// Mesa: `wrapping`.
agrees!(a_signed_counter_wraps_downwards_into_its_exit, |x| {
    let mut counter = i32::MIN + 2;
    let mut total = x[0];
    while counter < i32::MAX - 3 {
        counter = counter.wrapping_sub(1);
        total = total.wrapping_mul(total ^ x[1]);
    }
    total
});

// NVIDIA's driver: the fault "Byte swap" of `idioms`.
agrees!(a_short_compares_with_its_swapped_bytes, |x| {
    let short = (x[0] as i16).wrapping_sub(3417);
    u64::from(short >= i16::from_le_bytes(short.to_be_bytes()))
});

// NVIDIA's driver: the fault "Low bit" of `idioms`.
agrees!(a_product_by_a_low_bit_goes_into_an_array, |x| {
    let mut all = [0; 5];
    all[0] = x[0].wrapping_mul(x[2] & 1);
    all[1] = x[1].wrapping_mul(x[3] ^ (x[3] & !1));
    all[(x[1] as usize & 1) * 3] ^= 7;
    all[(x[3] % 5) as usize] ^ all[0].rotate_left(9) ^ all[1].rotate_left(18)
});

// NVIDIA's driver: the fault "Low bit" of `idioms`.
agrees!(the_low_bits_of_a_square_are_multiplied, |x| {
    let mut all = x;
    for i in 1..(x[3] as usize).min(7) {
        all[i / 2] = all[i / 2].wrapping_add((all[3].wrapping_pow(2) & 3) * 6);
    }
    all[0] ^ all[1].rotate_left(9) ^ all[2].rotate_left(18)
});

// NVIDIA's driver: the fault "Low bit" of `idioms`.
agrees!(the_low_bit_of_a_quotient_chooses, |x| {
    let mut all = [x[1] as u32, x[2] as u32, x[3] as u32];
    if x[0].wrapping_add(4).div_ceil(x[0] | 1) & 1 == 1 {
        all[usize::from(x[0].wrapping_pow(all[1] & 3) < 7)] ^= 5;
    }
    u64::from(all[0]) << 32 | u64::from(all[1])
});

// NVIDIA's driver: the fault "Short count" of `idioms`.
agrees!(
    the_zeros_of_a_byte_or_a_short_in_an_array_are_counted,
    |x| {
        let mut bytes = x.map(|word| word as i8);
        bytes[x[3] as usize % 4..].reverse();
        let shorts = x.map(|word| word as u16);
        u64::from(bytes[x[0] as usize % 4].count_zeros()) << 8
            | u64::from(shorts[x[1] as usize % 4].trailing_zeros())
    }
);

// NVIDIA's driver: the fault "Half" of `idioms`.
agrees!(a_negated_half_has_been_rounded, |x| {
    let [a, b] = [x[1], x[2]].map(|word| f16::from_f32(word as f32));
    let sum = (-a + b).to_f32();
    if sum.is_nan() {
        1
    } else {
        sum.to_bits().into()
    }
});

// NVIDIA's driver: the fault "Chosen index" of `idioms`.
agrees!(a_chosen_part_of_an_array_is_written, |x| {
    let mut all = x.map(|word| word as u32);
    for i in 0..(x[3] % 5) as usize {
        all[i / 2] = all[i / 2].wrapping_add(all[x[1] as usize % 4]);
        let part = if x[0] != 7 {
            &mut all[2..]
        } else {
            &mut all[..]
        };
        part[0] ^= i as u32 + 1;
        part[part.len() / 2] = x[2] as u32;
    }
    all.iter().fold(0u64, |digest, &word| {
        digest.rotate_left(13) ^ u64::from(word)
    })
});

// NVIDIA's driver: the fault "Byte swap" of `idioms`.
agrees!(a_short_s_swapped_bytes_are_added_into_an_array, |x| {
    let mut all = x.map(|word| word as u16);
    let swapped = u16::from_le_bytes(all[x[3] as usize % 4].to_be_bytes());
    all[x[0] as usize % 4] = all[x[0] as usize % 4].wrapping_add(swapped);
    all.iter()
        .fold(0, |digest, &short| digest << 16 | u64::from(short))
});

// NVIDIA's driver: the fault "Low bit" of `idioms`.
agrees!(the_low_bit_of_a_quotient_indexes_from_the_end, |x| {
    let mut pair = [x[1], x[2]];
    pair[usize::from(x[3] < 5)] <<= 47;
    x[0] % (pair[1 - (x[0].div_ceil(pair[1] & 7 | 2) % 2) as usize] & 7 | 2)
});

// NVIDIA's driver: the fault "Byte swap" of `idioms`.
agrees!(a_short_is_rotated_by_a_byte_in_a_branch, |x| {
    let short = x[1] as u16;
    let (a, b) = if short & 3 == 0 && x[2] >= 6 {
        (short.rotate_right(8), 3)
    } else {
        (short, short)
    };
    u64::from(a) * 31 + u64::from(b)
});

// NVIDIA's driver: the fault "Saturation" of `idioms`.
agrees!(a_64_bit_counter_stops_at_zero, |x| {
    let mut total = x[1];
    for _ in (0..=x[0] % 3).rev() {
        total = total.wrapping_mul(3).wrapping_add(x[0]);
    }
    total ^ x[2].saturating_sub(1) ^ (x[3].max(5) - 5) << 7
});

/// lavapipe: `integers::equals_own_negation`.
#[test]
fn only_zero_and_the_least_integer_are_their_own_negation() {
    #[kernel(workgroup = 32)]
    fn run(outputs: &mut [u64]) {
        let i = local_id().x;
        let mut x = local_id().x as u32 * 64;
        if i % 2 == 1 {
            if x.wrapping_neg() == x {
                x = 0;
                outputs[i] = 1;
            }
            outputs[i] += u64::from(x);
        }
    }

    on_every_pipeline(|device| {
        let mut outputs = device.zeros::<u64>(32).unwrap();
        run::launch(device, Grid::groups(1), &mut outputs).unwrap();
        assert_eq!(
            outputs.read().unwrap(),
            (0..32).map(|i| i % 2 * i * 64).collect::<Vec<_>>()
        );
    });
}

// lavapipe: `roundings`.
agrees!(a_double_above_two_to_the_24_is_rounded, |x| {
    let y = (x[0] as i64 >> 20) as f64 * 0.375 + x[1] as u32 as f64;
    let all = [
        y.trunc(),
        y.floor(),
        y.ceil(),
        y.round(),
        y.round_ties_even(),
        y.fract(),
    ];
    all.into_iter().fold(0, |mixed: u64, whole| {
        mixed.rotate_left(7) ^ whole.to_bits()
    })
});

/// NVIDIA's driver: the fault "Reduction" of `idioms`. The lanes that take part are not all, and
/// not the last.
#[test]
fn nvidia_is_not_left_to_reduce_integers() {
    #[kernel(subgroups = 1)]
    fn run(outputs: &mut [u64]) {
        let lane = subgroup::lane();
        if lane % 3 == 0 {
            outputs[lane] = subgroup::sum((lane as u64) << 30) + subgroup::max(lane as u32) as u64;
        }
    }

    for target in [Target::h100(), Target::vulkan()] {
        let text = run::compile(&target).unwrap().disassemble();
        assert!(
            text.contains("InclusiveScan") && !text.contains(" Reduce "),
            "{text}"
        );
    }
    let wide = ["sim:h100", "sim:h100,lanes=128"].map(|id| Device::open(id).unwrap());
    on(devices().into_iter().chain(wide), |device| {
        let lanes = u64::from(device.target().subgroup_size);
        let mut outputs = device.zeros::<u64>(lanes as usize).unwrap();
        run::launch(device, Grid::groups(1), &mut outputs).unwrap();
        let all = ((0..lanes).step_by(3).sum::<u64>() << 30) + (lanes - 1) / 3 * 3;
        assert_eq!(
            outputs.read().unwrap(),
            (0..lanes)
                .map(|i| if i % 3 == 0 { all } else { 0 })
                .collect::<Vec<_>>()
        );
    });
}
