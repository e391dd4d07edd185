use spirl::prelude::*;
use spirl_kernels::{Attention, Real};

use super::{assert_refused, read, upload, widths};
use spirl_test_support::*;

/// Tokens are outside heads here, as a transformer's projections leave them.
fn check<T: Real>(
    device: &Device,
    [batch, heads, key_heads]: [usize; 3],
    [queries, keys]: [usize; 2],
    size: usize,
    is_causal: bool,
) {
    let tensor = |seed, heads: usize, tokens: usize, gain: f32| {
        upload::<T>(
            device,
            &random(seed, batch * tokens * heads * size)
                .iter()
                .map(|x| x * gain)
                .collect::<Vec<_>>(),
        )
    };
    let (q, x) = tensor(1, heads, queries, 6.0);
    let (k, y) = tensor(2, key_heads, keys, 1.0);
    let (v, z) = tensor(3, key_heads, keys, 1.0);
    let mut expected = Vec::new();
    for (row, query) in x.chunks(size).enumerate() {
        let item = row / heads / queries;
        let token = row / heads % queries;
        let head = row % heads / (heads / key_heads);
        let seen = (0..keys).filter(|key| !is_causal || key + queries <= token + keys);
        let starts: Vec<_> = seen
            .map(|key| ((item * keys + key) * key_heads + head) * size)
            .collect();
        let score = |&start: &usize| {
            query
                .iter()
                .zip(&y[start..])
                .map(|(a, b)| a * b)
                .sum::<f64>()
                / (size as f64).sqrt()
        };
        let weights: Vec<_> = starts.iter().map(|start| score(start).exp()).collect();
        let total = weights.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        expected.extend((0..size).map(|i| {
            starts
                .iter()
                .zip(&weights)
                .map(|(start, w)| w * z[start + i])
                .sum::<f64>()
                / total
        }));
    }

    let attention = Attention::new(batch, heads, queries, keys, size)
        .key_heads(key_heads)
        .causal(is_causal);
    let attention = attention.query_strides(queries * heads * size, size, heads * size);
    let attention = attention.key_strides(keys * key_heads * size, size, key_heads * size);
    let mut output = device.upload(&vec![T::NAN; x.len()]).unwrap();
    attention.launch(device, &q, &k, &v, &mut output).unwrap();
    assert_close(
        read(&output),
        &expected,
        (2.0 * f64::from(T::EPSILON.to_f32())).max(1e-5),
        &format!("{attention:?}"),
    );
}

#[test]
fn lengths_round_a_tile() {
    on_every_device(|device| {
        for tokens in [[0, 3], [5, 0], [5, 1], [127, 65], [129, 63]] {
            check::<f16>(device, [1, 1, 1], tokens, 64, false);
        }
        check::<f16>(device, [2, 4, 2], [17, 64], 128, false);
    });
}

#[test]
fn causal_masks() {
    on_every_device(|device| {
        [[129, 129], [33, 97], [70, 7]]
            .into_iter()
            .for_each(|tokens| check::<f16>(device, [1, 2, 1], tokens, 64, true));
        check::<bf16>(device, [1, 1, 1], [65, 65], 128, true);
    });
}

#[test]
fn decoding() {
    on_every_device(|device| {
        [1, 31, 33, 777]
            .into_iter()
            .for_each(|keys| check::<f16>(device, [2, 2, 1], [1, keys], 128, true));
        check::<f32>(device, [1, 1, 1], [3, 513], 64, true);
    });
}

#[test]
fn a_replay_sees_the_counts_grow() {
    on_every_device(|device| {
        // With queries of zeros, each output is the mean of the values that are there.
        let q = device.zeros::<f32>(2 * 64).unwrap();
        let values = (0..2 * 600 * 64).map(|i| (i / 64) as f32);
        let v = device.upload(&values.collect::<Vec<_>>()).unwrap();
        let mut counts = device.zeros(2).unwrap();
        let recorder = spirl::Recorder::new(device);
        let mut output = device.zeros(2 * 64).unwrap();
        Attention::new(2, 1, 1, 600, 64)
            .launch_cached(&recorder, &q, &v, &v, &counts, &mut output)
            .unwrap();
        let recording = recorder.finish().unwrap();
        for (given, means) in [([0, 1], [0.0, 600.0]), ([600, 77], [299.5, 638.0])] {
            counts.write(&given).unwrap();
            assert_eq!(recording.time_each().unwrap()[0].0, "attend_once");
            assert_close(
                read(&output),
                means.map(|mean| [mean; 64]).as_flattened(),
                1e-3,
                "the means",
            );
        }
        counts.write(&[1, 601]).unwrap();
        recording.replay().unwrap();
        assert!(
            device
                .sync()
                .unwrap_err()
                .to_string()
                .contains("a count is above the number of keys")
        );
    });
}

#[test]
fn every_subgroup_width() {
    on(widths(), |device| {
        [[9, 70], [1, 515]]
            .into_iter()
            .for_each(|tokens| check::<f16>(device, [1, 1, 1], tokens, 128, true))
    });
}

#[test]
fn what_does_not_fit_is_named() {
    let device = Device::open("sim").unwrap();
    let x = device.zeros::<f16>(256).unwrap();
    let mut y = device.zeros::<f16>(256).unwrap();
    let mut refuses = |attention: Attention, message| {
        assert_refused(attention.launch(&device, &x, &x, &x, &mut y), message)
    };
    refuses(
        Attention::new(1, 1, 1, 1, 80),
        "the head size is 80, and must be 64 or 128",
    );
    refuses(
        Attention::new(1, 3, 1, 1, 64).key_heads(2),
        "3 heads of queries cannot share 2 of keys",
    );
    refuses(
        Attention::new(1, 1, 1, 1, 64).scale(-1.0),
        "the scale is -1, and must be from 1e-9 to 1",
    );
    refuses(
        Attention::new(1, 1, 1, 5, 64),
        "K is 5 x 64 with strides [64, 1], which takes 320 elements, but its buffer has 256",
    );
    refuses(
        Attention::new(1, 1, 2, 1, 64).query_strides(0, 0, 8),
        "the output is 2 x 64 with strides [8, 1], so its elements would overwrite each other",
    );
}
