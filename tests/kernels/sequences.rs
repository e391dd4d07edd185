//! Attention with heads of any size, windows, a length for each sequence, pages and masks, alone and
//! together. Whatever no query may see holds NaN.

use spirl::{DeviceKind, Recorder, prelude::*};
use spirl_kernels::{Attention, Mask, Pair, Real, Sequences};
use spirl_test_support::*;

use super::{assert_refused, epsilon, lesser_devices, read, upload};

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
struct Case {
    /// The heads of queries for each head of keys.
    group: usize,
    queries: usize,
    keys: usize,
    size: usize,
    is_causal: bool,
    window: Option<usize>,
    key_counts: Option<[u32; BATCH]>,
    query_counts: Option<[u32; BATCH]>,
    page_size: Option<usize>,
    /// That of [`Biased`], if there is a mask.
    padding: Option<usize>,
    /// Whether padding holds NaN too, which sends its item's queries down the slow path.
    is_padding_poisoned: bool,
}

fn case(queries: usize, keys: usize, size: usize) -> Case {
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
        is_padding_poisoned: false,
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
    fn grouped(self, group: usize) -> Self {
        Self { group, ..self }
    }

    fn causal(mut self) -> Self {
        self.is_causal = true;
        self
    }

    fn window(mut self, keys: usize) -> Self {
        self.window = Some(keys);
        self
    }

    fn key_counts(mut self, counts: [u32; BATCH]) -> Self {
        self.key_counts = Some(counts);
        self
    }

    fn query_counts(mut self, counts: [u32; BATCH]) -> Self {
        self.query_counts = Some(counts);
        self
    }

    fn paged(mut self, size: usize) -> Self {
        self.page_size = Some(size);
        self
    }

    fn masked(mut self, padding: usize) -> Self {
        self.padding = Some(padding);
        self
    }

    fn poisoned(mut self) -> Self {
        self.is_padding_poisoned = true;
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
        all_see && !starts_inside_a_page && !self.is_padding_poisoned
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
                let is_junk = self.is_padding_poisoned && self.is_padding(item, key);
                if is_junk || !self.is_read(item, key) {
                    elements.fill(f32::NAN);
                }
            }
            cache
        });
        let mut bias = random(4, self.queries * self.keys);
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
            let mut sums = vec![0.0; size];
            let mut total = 0.0;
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
                total += score.exp();
                for (sum, value) in sums.iter_mut().zip(&data.v[start..]) {
                    *sum += score.exp() * exact(value);
                }
            }
            output.extend(sums.iter().map(|sum| sum / total.max(f64::MIN_POSITIVE)));
        }
        output
    }

    /// Compares a launch with the reference, and gives the names of its kernels.
    fn check<T: Real>(self, device: &Device) -> Vec<String> {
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
    fn check_in(self, kernel: &str, device: &Device) {
        let kernels = self.check::<f16>(device);
        assert!(
            kernels.iter().any(|it| it == kernel),
            "{self:?}: {kernels:?}"
        );
    }
}

/// The simulator as an H100, and any real GPU that takes the same kernels.
fn large_gpus() -> Vec<Device> {
    let mut all = devices();
    all.retain(|device| {
        let has_registers = device.target().registers == Target::h100().registers;
        device.info().kind == DeviceKind::Gpu && has_registers
    });
    all.push(Device::simulator(Target::h100()));
    all
}

/// A case that has every option.
fn everything(queries: usize, size: usize) -> Case {
    case(queries, 90, size)
        .grouped(2)
        .window(41)
        .key_counts([90, 29])
        .query_counts([queries as u32, queries as u32 / 2])
        .paged(16)
        .masked(19)
}

#[test]
fn heads_of_any_size() {
    on(large_gpus(), |device| {
        for size in [8, 24, 80, 136, 256] {
            case(19, 70, size).causal().check_in("attend", device);
            case(1, 37, size).check_in("attend_once", device);
            let grouped = case(1, 260, size).grouped(3);
            grouped.check_in("attend_together", device);
        }
        case(17, 260, 40).check_in("attend_together", device);
        case(17, 260, 160).check_in("attend_together", device);
        case(70, 33, 160).check::<bf16>(device);
    });
}

#[test]
fn windows() {
    on(large_gpus(), |device| {
        for window in [1, 20, 65, 1000] {
            case(140, 150, 16).window(window).check_in("attend", device);
        }
        // The first queries see no key.
        case(40, 25, 16).window(9).check_in("attend", device);
        case(3, 700, 16).window(9).check_in("attend_once", device);
        case(2, 700, 16).window(600).check_in("attend_once", device);
        let few = case(20, 700, 16).window(270);
        few.check_in("attend_together", device);
    });
}

#[test]
fn each_sequence_has_its_own_lengths() {
    on(large_gpus(), |device| {
        let chunk = case(70, 200, 32).grouped(2).key_counts([131, 0]);
        chunk.causal().check_in("attend", device);
        chunk.query_counts([9, 70]).check_in("attend", device);
        let ragged = chunk.key_counts([200, 66]).query_counts([0, 35]);
        ragged.causal().check_in("attend", device);

        let few = case(4, 300, 32).key_counts([300, 2]).query_counts([1, 3]);
        few.causal().check_in("attend_together", device);
        // The first item's keys are split, and the second's are not.
        let one = case(1, 1100, 32).grouped(4).key_counts([1030, 256]);
        one.check_in("attend_once", device);
        one.query_counts([0, 1]).check_in("attend_once", device);
    });
}

#[test]
fn pages() {
    on(large_gpus(), |device| {
        for size in [1, 7, 16, 128] {
            let many = case(20, 70, 24).paged(size).key_counts([70, 33]);
            many.causal().check_in("attend", device);
            let one = case(1, 70, 24).paged(size).window(30);
            one.check_in("attend_once", device);
        }
        for size in [16, 96] {
            let few = case(18, 400, 64).paged(size).key_counts([389, 20]);
            few.check_in("attend_together", device);
            few.window(250).check_in("attend_together", device);
        }
    });
}

#[test]
fn masks() {
    on(large_gpus(), |device| {
        let cases = [
            ("attend", case(35, 100, 32).grouped(2)),
            ("attend_together", case(1, 270, 32).grouped(3)),
            ("attend_together", case(18, 270, 32)),
            ("attend_once", case(2, 530, 32)),
        ];
        for (kernel, case) in cases {
            case.masked(70).check_in(kernel, device);
            case.masked(70).causal().poisoned().check_in(kernel, device);
            // The second item sees no key.
            case.masked(case.keys).poisoned().check_in(kernel, device);
        }
    });
}

#[test]
fn all_options_combine() {
    on(large_gpus(), |device| {
        everything(37, 80).check_in("attend", device);
        everything(1, 80).check_in("attend_once", device);
        let few = Case {
            keys: 400,
            ..everything(6, 80)
        };
        let few = few.window(300).key_counts([390, 31]);
        few.check_in("attend_together", device);
        few.poisoned().check::<bf16>(device);
    });
    on_every_device(|device| drop(everything(6, 24).poisoned().check::<f16>(device)));
}

#[test]
fn odd_and_wide_heads_fit_lesser_devices() {
    on(lesser_devices(), |device| {
        everything(10, 72).check::<f16>(device);
        case(5, 18, 256).causal().check::<f16>(device);
    });
    let narrow = simulator(|target| target.subgroup_size = 8);
    let wide = simulator(|target| target.subgroup_size = 128);
    on([narrow, wide], |device| {
        case(5, 18, 248).check::<f16>(device);
        case(1, 18, 200).check::<f16>(device);
    });
}

#[test]
fn bad_counts_and_pages_are_faults() {
    on(large_gpus(), |device| {
        // Each takes another kernel.
        for queries in [1, 3, 70] {
            let attention = Attention::new(1, 1, queries, 256, 8);
            let q = device.zeros::<f16>(queries * 8).unwrap();
            // V has room for two pages, and K for three.
            let k = device.zeros::<f16>(3 * 128 * 8).unwrap();
            let v = device.zeros::<f16>(3 * 128 * 8 - 1).unwrap();
            let fault = |table: [u32; 2], keys: u32, queries: usize| {
                let table = device.upload(&table).unwrap();
                let keys = device.upload(&[keys]).unwrap();
                let queries = device.upload(&[queries as u32]).unwrap();
                let sequences = Sequences::new()
                    .pages(128, &table)
                    .key_counts(&keys)
                    .query_counts(&queries);
                let mut output = device.zeros(q.len()).unwrap();
                attention
                    .launch_with(device, &q, &k, &v, sequences, &mut output)
                    .unwrap();
                let fault = output.read().unwrap_err().to_string();
                // One mistake is one fault.
                device.sync().unwrap();
                fault
            };
            for (found, expected) in [
                (fault([1, 2], 129, 1), "a page number is past the end"),
                (fault([1, 0], 257, 1), "above the number of keys"),
                (fault([1, 0], 9, queries + 1), "above the number of queries"),
            ] {
                assert!(found.contains(expected), "{found}");
            }
        }
    });
}

#[test]
fn options_that_do_not_fit_are_named() {
    let device = Device::open("sim").unwrap();
    let x = device.zeros::<f16>(256).unwrap();
    let mut y = device.zeros::<f16>(256).unwrap();
    let four = device.zeros::<u32>(4).unwrap();
    let mut refuses = |attention: Attention, sequences: Sequences<'_>, message| {
        let launched = attention.launch_with(&device, &x, &x, &x, sequences, &mut y);
        assert_refused(launched, message)
    };
    let attention = Attention::new(2, 1, 1, 9, 8);
    let plain = Sequences::new();
    refuses(
        attention.window(0),
        plain,
        "the window is 0, and must hold at least one key",
    );
    refuses(
        attention,
        plain.query_counts(&four),
        "the batch has 2 items, but there are 4 counts of queries",
    );
    refuses(
        attention,
        plain.pages(0, &four),
        "the size of a page is 0, and must be at least 1",
    );
    refuses(
        attention,
        plain.pages(4, &four),
        "the table of pages has 4 entries, and must have 2 equal rows of at least 3, for 9 keys in \
         pages of 4",
    );
    refuses(
        attention,
        plain.pages(64, &four),
        "K is 64 x 8 with strides [8, 1], which takes 512 elements, but its buffer has 256",
    );
}
