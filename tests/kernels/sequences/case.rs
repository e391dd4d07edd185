//! One attention with any of its options, its inputs, and its reference in `f64`.

use spirl::{DeviceKind, Recorder, prelude::*};
use spirl_kernels::{Attention, Mask, Pair, Real, Sequences};
use spirl_test_support::*;

use crate::kernels::{epsilon, read, upload};

const BATCH: usize = 2;
const KEY_HEADS: usize = 2;

/// The limit of [`Biased`]'s soft cap.
const CAP: f32 = 3.0;

/// Caps each score, and adds ALiBi's slope and a table's entry. It also hides the first few keys of
/// the second item, as padding.
#[derive(DeviceType, Clone, Copy)]
struct Biased {
    queries: usize,
    keys: usize,
    padding: usize,
}

#[device]
impl Mask<f32> for Biased {
    fn apply(self, score: f32, pair: Pair, table: &[f32]) -> Option<f32> {
        assert!(pair.query < self.queries && pair.key < self.keys);
        if pair.item == 1 && pair.key < self.padding {
            return None;
        }
        let slope = (pair.head + 1) as f32 / 256.0;
        let bias = table[pair.query * self.keys + pair.key];
        Some(CAP * (score / CAP).tanh() - slope * pair.distance.abs() as f32 + bias)
    }
}

/// `Q` is `[batch, tokens, heads, size]`. `K` and `V` have the default strides.
#[derive(Clone, Copy, Debug)]
pub struct Case {
    /// The heads of queries for each head of keys.
    group: usize,
    queries: usize,
    pub keys: usize,
    size: usize,
    is_causal: bool,
    window: Option<usize>,
    key_counts: Option<[u32; BATCH]>,
    query_counts: Option<[u32; BATCH]>,
    page_size: Option<usize>,
    /// That of [`Biased`], if there is a mask.
    padding: Option<usize>,
    /// Whether padding holds NaN too, and some biases are huge. Both call for the slow path.
    is_poisoned: bool,
}

pub fn case(queries: usize, keys: usize, size: usize) -> Case {
    Case {
        group: 1,
        queries,
        keys,
        size,
        is_causal: false,
        window: None,
        key_counts: None,
        query_counts: None,
        page_size: None,
        padding: None,
        is_poisoned: false,
    }
}

/// The inputs in `f32`, with the keys in the order of their sequences.
struct Data {
    q: Vec<f32>,
    k: Vec<f32>,
    v: Vec<f32>,
    bias: Vec<f32>,
}

impl Case {
    pub fn grouped(self, group: usize) -> Self {
        Self { group, ..self }
    }

    pub fn causal(mut self) -> Self {
        self.is_causal = true;
        self
    }

    pub fn window(mut self, keys: usize) -> Self {
        self.window = Some(keys);
        self
    }

    pub fn key_counts(mut self, counts: [u32; BATCH]) -> Self {
        self.key_counts = Some(counts);
        self
    }

    pub fn query_counts(mut self, counts: [u32; BATCH]) -> Self {
        self.query_counts = Some(counts);
        self
    }

    pub fn paged(mut self, size: usize) -> Self {
        self.page_size = Some(size);
        self
    }

    pub fn masked(mut self, padding: usize) -> Self {
        self.padding = Some(padding);
        self
    }

    pub fn poisoned(mut self) -> Self {
        self.is_poisoned = true;
        self
    }

    fn heads(self) -> usize {
        self.group * KEY_HEADS
    }

    /// The queries and the keys that an item has.
    fn counts(self, item: usize) -> (usize, usize) {
        let count = |counts: Option<[u32; BATCH]>, all| counts.map_or(all, |it| it[item] as usize);
        (
            count(self.query_counts, self.queries),
            count(self.key_counts, self.keys),
        )
    }

    fn distance(self, item: usize, query: usize, key: usize) -> isize {
        let (queries, keys) = self.counts(item);
        (query + keys) as isize - (queries + key) as isize
    }

    /// Whether a pair gets as far as the mask.
    fn meets(self, item: usize, query: usize, key: usize) -> bool {
        let (queries, keys) = self.counts(item);
        let distance = self.distance(item, query, key);
        let is_near = match self.window {
            Some(window) => (0..window as isize).contains(&distance),
            None => distance >= 0 || !self.is_causal,
        };
        query < queries && key < keys && is_near
    }

    fn is_read(self, item: usize, key: usize) -> bool {
        (0..self.queries).any(|query| self.meets(item, query, key))
    }

    fn is_padding(self, item: usize, key: usize) -> bool {
        item == 1 && key < self.padding.unwrap_or(0)
    }

    /// Whether no query need take the slow path. One may that sees no key, or whose tile holds NaN.
    fn is_ordinary(self) -> bool {
        let all_see = (0..BATCH)
            .map(|item| self.counts(item))
            .all(|(queries, keys)| {
                let is_causal = self.is_causal || self.window.is_some();
                keys >= if is_causal { queries } else { 1 }
            });
        let starts_inside_a_page = self.page_size.is_some() && self.window.is_some();
        all_see && !starts_inside_a_page && !self.is_poisoned
    }

    fn data(self) -> Data {
        let token = self.heads() * self.size;
        // Large queries make the weights uneven.
        let q = random(1, BATCH * self.queries * token);
        let mut q: Vec<_> = q.iter().map(|x| x * 6.0).collect();
        for (row, elements) in q.chunks_mut(token).enumerate() {
            if row % self.queries >= self.counts(row / self.queries).0 {
                elements.fill(f32::NAN);
            }
        }
        let [k, v] = [2, 3].map(|seed| {
            let mut cache = random(seed, BATCH * KEY_HEADS * self.keys * self.size);
            for (row, elements) in cache.chunks_mut(self.size).enumerate() {
                let item = row / self.keys / KEY_HEADS;
                let key = row % self.keys;
                let is_junk = self.is_poisoned && self.is_padding(item, key);
                if is_junk || !self.is_read(item, key) {
                    elements.fill(f32::NAN);
                }
            }
            cache
        });
        let mut bias = random(4, self.queries * self.keys);
        if self.is_poisoned {
            for (query, row) in bias.chunks_mut(self.keys).enumerate() {
                match query % 4 {
                    1 => row.fill(f32::MIN),
                    2 => row[self.keys / 2..].fill(1e30),
                    _ => {}
                }
            }
        }
        for entry in bias.iter_mut().step_by(7) {
            *entry = f32::NEG_INFINITY;
        }
        Data { q, k, v, bias }
    }

    /// The table and the pages of a cache. The items' pages alternate from the last one back, and
    /// the entry of a page that no query reads is no page's number.
    fn scatter(self, cache: &[f32]) -> (Vec<u32>, Vec<f32>) {
        let Some(page_size) = self.page_size else {
            return (Vec::new(), cache.to_vec());
        };
        // A row may be longer than it need be.
        let width = self.keys.div_ceil(page_size) + 1;
        let mut table = vec![u32::MAX; BATCH * width];
        let mut pages = vec![f32::NAN; table.len() * KEY_HEADS * page_size * self.size];
        for (row, elements) in cache.chunks(self.size).enumerate() {
            let item = row / self.keys / KEY_HEADS;
            let head = row / self.keys % KEY_HEADS;
            let key = row % self.keys;
            if self.is_read(item, key) {
                let page = table.len() - 1 - (key / page_size * BATCH + item);
                table[item * width + key / page_size] = page as u32;
                let slot = (page * KEY_HEADS + head) * page_size + key % page_size;
                pages[slot * self.size..][..self.size].copy_from_slice(elements);
            }
        }
        (table, pages)
    }

    fn reference<T: Real>(self, data: &Data) -> Vec<f64> {
        let size = self.size;
        let exact = |x: &f32| f64::from(Float::to_f32(T::from_f32(*x)));
        let mut output = Vec::new();
        for (row, q) in data.q.chunks(size).enumerate() {
            let head = row % self.heads();
            let query = row / self.heads() % self.queries;
            let item = row / self.heads() / self.queries;
            let mut seen = Vec::new();
            for key in 0..self.keys {
                if !self.meets(item, query, key) || self.is_padding(item, key) {
                    continue;
                }
                let start = ((item * KEY_HEADS + head / self.group) * self.keys + key) * size;
                let terms = q.iter().zip(&data.k[start..]);
                let dot: f64 = terms.map(|(q, k)| exact(q) * exact(k)).sum();
                let mut score = dot / (size as f64).sqrt();
                if self.padding.is_some() {
                    let cap = f64::from(CAP);
                    let distance = self.distance(item, query, key).abs() as f64;
                    score = cap * (score / cap).tanh() - (head + 1) as f64 / 256.0 * distance;
                    score += f64::from(data.bias[query * self.keys + key]);
                }
                seen.push((score, &data.v[start..]));
            }
            let top = seen.iter().fold(f64::MIN, |top, it| top.max(it.0));
            let mut sums = vec![0.0; size];
            let mut total = f64::MIN_POSITIVE;
            for (score, values) in seen {
                let weight = (score - top).exp();
                total += weight;
                for (sum, value) in sums.iter_mut().zip(values) {
                    *sum += weight * exact(value);
                }
            }
            output.extend(sums.iter().map(|sum| sum / total));
        }
        output
    }

    /// Compares a launch with the reference, and gives the names of its kernels.
    pub fn check<T: Real>(self, device: &Device) -> Vec<String> {
        let data = self.data();
        let (table, k) = self.scatter(&data.k);
        let (_, v) = self.scatter(&data.v);
        let [q, k, v] = [&data.q, &k, &v].map(|values| upload::<T>(device, values).0);
        let table = device.upload(&table).unwrap();
        let bias = device.upload(&data.bias).unwrap();
        let [key_counts, query_counts] = [self.key_counts, self.query_counts]
            .map(|counts| counts.map(|counts| device.upload(&counts).unwrap()));

        let token = self.heads() * self.size;
        let mut attention = Attention::new(BATCH, self.heads(), self.queries, self.keys, self.size)
            .key_heads(KEY_HEADS)
            .causal(self.is_causal)
            .query_strides(self.queries * token, self.size, token);
        if let Some(keys) = self.window {
            attention = attention.window(keys);
        }
        let mut sequences = Sequences::new();
        if let Some(counts) = &key_counts {
            sequences = sequences.key_counts(counts);
        }
        if let Some(counts) = &query_counts {
            sequences = sequences.query_counts(counts);
        }
        if let Some(size) = self.page_size {
            sequences = sequences.pages(size, &table);
        }

        let mut output = device.upload(&vec![T::NAN; q.len()]).unwrap();
        let queue = Recorder::new(device);
        let launched = if let Some(padding) = self.padding {
            let mask = Biased {
                queries: self.queries,
                keys: self.keys,
                padding,
            };
            attention.launch_with(&queue, &q, &k, &v, sequences.mask(mask, &bias), &mut output)
        } else {
            attention.launch_with(&queue, &q, &k, &v, sequences, &mut output)
        };
        launched.unwrap();
        let recording = queue.finish().unwrap();
        let mut times = Vec::new();
        let mut replay = || recording.time_each().map(|each| times = each);
        if device.info().kind == DeviceKind::Simulator && self.is_ordinary() {
            // The slow path would hide a fast kernel that gave NaNs.
            let profile = device.profile(replay).unwrap();
            let mut reading = profile.lines().filter(|it| it.sectors > 0);
            let is_slow = reading.any(|it| it.file.ends_with("exact.rs"));
            assert!(!is_slow, "{self:?}");
        } else {
            replay().unwrap();
        }
        let tolerance = (2.0 * epsilon::<T>()).max(1e-5);
        let expected = self.reference::<T>(&data);
        assert_close(read(&output), &expected, tolerance, &format!("{self:?}"));
        times.iter().map(|(name, _)| name.to_string()).collect()
    }

    /// The same in `f16`, where it must take this kernel.
    pub fn check_in(self, kernel: &str, device: &Device) {
        let kernels = self.check::<f16>(device);
        assert!(
            kernels.iter().any(|it| it == kernel),
            "{self:?}: {kernels:?}"
        );
    }
}
