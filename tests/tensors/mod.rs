//! The tensor level: views, tensors as parameters, and outputs that are cut on the host.

mod each;
mod parts;
mod rows;
pub mod samples;
mod views;

use spirl::{Device, Result, Target, simulator::Options};

/// The simulator, at another subgroup width than its usual 32.
fn at_width(lanes: u32) -> Device {
    Device::simulator(Options::new(Target::simulator()).subgroup_size(lanes))
}

/// Fails unless there is an error whose message has all of `words`.
#[track_caller]
fn assert_refused<T>(result: Result<T>, words: &[&str]) {
    let Err(error) = result else {
        panic!("there should be an error with {words:?}")
    };
    let message = error.to_string();
    let has_all = words.iter().all(|word| message.contains(word));
    assert!(has_all, "`{message}` should have {words:?}");
}

/// The indices of a shape, with the last axis varying fastest.
fn indices(shape: &[usize]) -> Vec<Vec<usize>> {
    shape.iter().fold(vec![vec![]], |starts, &size| {
        let longer = |start: &Vec<usize>| {
            let with = |last| [start.as_slice(), &[last]].concat();
            (0..size).map(with).collect::<Vec<_>>()
        };
        starts.iter().flat_map(longer).collect()
    })
}
