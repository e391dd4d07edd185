//! Attention: prefill and decoding, causal masks, shared heads of keys, and caches that grow.

use spirl::prelude::*;
use spirl_kernels::{Attention, Real};
use spirl_test_support::*;

use super::{assert_refused, epsilon, lesser_devices, read, upload, widths};

/// The shape of a launch. Tokens are outside heads here, as a transformer's projections leave them.
#[derive(Clone, Copy)]
struct Case {
    batch: usize,
    heads: usize,
    key_heads: usize,
    queries: usize,
    keys: usize,
    head_size: usize,
    is_causal: bool,
}

/// One head, with no mask.
fn case(queries: usize, keys: usize, head_size: usize) -> Case {
    Case {
        batch: 1,
        heads: 1,
        key_heads: 1,
        queries,
        keys,
        head_size,
        is_causal: false,
    }
}

/// The output for one query, from the keys and the values that it sees. With none, it is zero.
fn attend(query: &[f64], keys: &[&[f64]], values: &[&[f64]]) -> Vec<f64> {
    let mut sums = vec![0.0; query.len()];
    let mut total = 0.0;
    for (key, value) in keys.iter().zip(values) {
        let dot: f64 = query.iter().zip(*key).map(|(q, k)| q * k).sum();
        let weight = (dot / (query.len() as f64).sqrt()).exp();
        total += weight;
        for (sum, element) in sums.iter_mut().zip(*value) {
            *sum += weight * element;
        }
    }
    let total = f64::max(total, f64::MIN_POSITIVE);
    sums.into_iter().map(|sum| sum / total).collect()
}

impl Case {
    fn causal(self) -> Self {
        Self {
            is_causal: true,
            ..self
        }
    }

    fn heads(self, heads: usize, key_heads: usize) -> Self {
        Self {
            heads,
            key_heads,
            ..self
        }
    }

    fn batch(self, batch: usize) -> Self {
        Self { batch, ..self }
    }

    fn attention(self) -> Attention {
        let size = self.head_size;
        let query_token = self.heads * size;
        let key_token = self.key_heads * size;
        Attention::new(self.batch, self.heads, self.queries, self.keys, size)
            .key_heads(self.key_heads)
            .causal(self.is_causal)
            .query_strides(self.queries * query_token, size, query_token)
            .key_strides(self.keys * key_token, size, key_token)
    }

    fn reference(self, q: &[f64], k: &[f64], v: &[f64]) -> Vec<f64> {
        let size = self.head_size;
        let mut output = Vec::new();
        for (row, query) in q.chunks(size).enumerate() {
            let item = row / self.heads / self.queries;
            let token = row / self.heads % self.queries;
            let key_head = row % self.heads / (self.heads / self.key_heads);
            // A causal mask lines the last query up with the last key.
            let hidden = if self.is_causal {
                self.queries - 1 - token
            } else {
                0
            };
            let mut keys = Vec::new();
            let mut values = Vec::new();
            for key in 0..self.keys.saturating_sub(hidden) {
                let start = ((item * self.keys + key) * self.key_heads + key_head) * size;
                keys.push(&k[start..][..size]);
                values.push(&v[start..][..size]);
            }
            output.extend(attend(query, &keys, &values));
        }
        output
    }

    fn check<T: Real>(self, device: &Device) {
        let query_len = self.batch * self.queries * self.heads * self.head_size;
        let key_len = self.batch * self.keys * self.key_heads * self.head_size;
        // Large queries make the weights uneven.
        let queries: Vec<_> = random(1, query_len).iter().map(|x| x * 6.0).collect();
        let (q, exact_q) = upload::<T>(device, &queries);
        let (k, exact_k) = upload::<T>(device, &random(2, key_len));
        let (v, exact_v) = upload::<T>(device, &random(3, key_len));
        let expected = self.reference(&exact_q, &exact_k, &exact_v);

        let attention = self.attention();
        let mut output = device.upload(&vec![T::NAN; query_len]).unwrap();
        attention.launch(device, &q, &k, &v, &mut output).unwrap();
        let tolerance = (2.0 * epsilon::<T>()).max(1e-5);
        let what = format!("{attention:?}");
        assert_close(read(&output), &expected, tolerance, &what);
    }
}

#[test]
fn lengths_round_a_tile() {
    on(quick_devices(), |device| {
        for (queries, keys) in [(0, 3), (5, 0), (5, 1), (127, 65), (129, 63)] {
            case(queries, keys, 64).check::<f16>(device);
        }
        case(17, 64, 128).batch(2).heads(4, 2).check::<f16>(device);
    });
}

#[test]
fn causal_masks() {
    on(quick_devices(), |device| {
        for (queries, keys) in [(129, 129), (33, 97), (70, 7)] {
            let case = case(queries, keys, 64).heads(2, 1).causal();
            case.check::<f16>(device);
        }
        case(65, 65, 128).causal().check::<bf16>(device);
    });
}

#[test]
fn decoding() {
    on(quick_devices(), |device| {
        for keys in [1, 31, 33, 777] {
            let case = case(1, keys, 128).batch(2).heads(2, 1).causal();
            case.check::<f16>(device);
        }
    });
    // Only `f32` shows an exponential that is too coarse.
    on_every_device(|device| case(3, 513, 64).causal().check::<f32>(device));
}

/// With tokens outside heads, one stride leads through a group's queries only if each head has one.
#[test]
fn few_queries_in_groups() {
    on([Device::simulator(Target::h100())], |device| {
        for queries in [1, 3] {
            case(queries, 300, 64)
                .batch(2)
                .heads(6, 2)
                .causal()
                .check::<f16>(device);
        }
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
        let fault = device.sync().unwrap_err().to_string();
        assert!(
            fault.contains("a count is above the number of keys"),
            "{fault}"
        );
    });
}

#[test]
fn every_subgroup_width() {
    on(widths(), |device| {
        case(9, 70, 128).causal().check::<f16>(device);
        case(1, 515, 128).causal().check::<f16>(device);
        if [4, 64].contains(&device.target().subgroup_size) {
            case(1, 257, 64).heads(3, 1).check::<f16>(device);
        }
    });
}

#[test]
fn the_widest_heads_fit_lesser_devices() {
    on(lesser_devices(), |device| {
        case(21, 70, 128).causal().check::<f16>(device);
        case(9, 33, 128).check::<bf16>(device);
        case(1, 70, 128).check::<f16>(device);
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
        Attention::new(1, 1, 1, 1, 20),
        "the head size is 20, and must be a multiple of 8 from 8 to 256",
    );
    refuses(
        Attention::new(1, 1, 1, 1, 264),
        "the head size is 264, and must be a multiple of 8 from 8 to 256",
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
