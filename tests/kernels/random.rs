//! The generator against its authors' known answers, and against the distributions' moments.

use spirl::prelude::*;
use spirl_kernels::Philox;
use spirl_test_support::*;

/// The key, the two halves of the counter, and the result, from Random123's `kat_vectors`.
const KNOWN: [(u64, u64, u64, [u32; 4]); 3] = [
    (0, 0, 0, [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]),
    (!0, !0, !0, [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]),
    (
        0x299f31d0_a4093822,
        0x85a308d3_243f6a88,
        0x03707344_13198a2e,
        [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1],
    ),
];

#[test]
fn known_answers() {
    #[kernel(workgroup = 1)]
    fn known(seed: u64, counter: u64, stream: u64, bits: &mut [u32; 4]) {
        *bits = Philox::new(seed).stream(stream).bits(counter);
    }

    for (seed, counter, stream, expected) in KNOWN {
        assert_eq!(Philox::new(seed).stream(stream).bits(counter), expected);
    }
    on_every_device(|device| {
        for (seed, counter, stream, expected) in KNOWN {
            let mut bits = device.zeros(1).unwrap();
            known::launch(device, Grid::groups(1), seed, counter, stream, &mut bits).unwrap();
            assert_eq!(bits.read().unwrap(), [expected]);
        }
    });
}

#[test]
fn devices_draw_what_the_host_does() {
    #[kernel(workgroup = 64)]
    fn draw(given: Philox, stored: &Philox, uniform: &mut [[f32; 4]], normal: &mut [[f32; 4]]) {
        let i = global_id().x;
        uniform[i] = given.uniform(i as u64);
        normal[i] = stored.normal(i as u64);
    }

    let random = Philox::new(0x1234_5678_9abc).stream(3);
    on_every_device(|device| {
        let stored = device.upload(&[random]).unwrap();
        let mut uniform = device.zeros(256).unwrap();
        let mut normal = device.zeros(256).unwrap();
        let grid = Grid::threads(256);
        draw::launch(device, grid, random, &stored, &mut uniform, &mut normal).unwrap();
        let expected: Vec<_> = (0..256).map(|i| random.uniform(i)).collect();
        assert_eq!(uniform.read().unwrap(), expected);
        let expected = (0..256).flat_map(|i| random.normal(i).map(f64::from));
        let found = normal.read().unwrap().into_flattened();
        let found = found.into_iter().map(f64::from);
        assert_close(found, &expected.collect::<Vec<_>>(), 1e-5, "normal");
    });
}

#[test]
fn the_distributions_have_their_moments() {
    const DRAWS: u64 = 20_000;

    // Each mean must be within five of its standard errors.
    let check = |what: &str, term: &dyn Fn(u64) -> f32, mean: f64, variance: f64| {
        let found = (0..DRAWS).map(|i| f64::from(term(i))).sum::<f64>() / DRAWS as f64;
        let tolerance = 5.0 * (variance / DRAWS as f64).sqrt();
        assert!((found - mean).abs() < tolerance, "{what}: {found}");
    };
    let random = Philox::new(5);
    for at in 0..4 {
        let uniform = |i| random.uniform(i)[at];
        let normal = |i| random.normal(i)[at];
        assert!((0..DRAWS).all(|i| (0.0..1.0).contains(&uniform(i))));
        check("uniform", &uniform, 0.5, 1.0 / 12.0);
        check("uniform²", &|i| uniform(i).powi(2), 1.0 / 3.0, 4.0 / 45.0);
        check("normal", &normal, 0.0, 1.0);
        check("normal²", &|i| normal(i).powi(2), 1.0, 2.0);
        check("normal⁴", &|i| normal(i).powi(4), 3.0, 96.0);
        let neighbour = |i| random.normal(i)[(at + 1) % 4];
        check("neighbours", &|i| normal(i) * neighbour(i), 0.0, 1.0);
        let elsewhere = |i| random.stream(1).normal(i)[at];
        check("streams", &|i| normal(i) * elsewhere(i), 0.0, 1.0);
    }
}
