//! The check that no two products of a listed batch write the same element.

use spirl::{Recorder, prelude::*};
use spirl_kernels::Gemm;

/// Each `C` starts before this element.
const STARTS: usize = 14;

const LEN: usize = 64;

/// Whether no element is marked twice.
fn are_apart(starts: [usize; 3], [rows, columns]: [usize; 2], stride: usize) -> bool {
    let mut marks = [0; LEN];
    for start in starts {
        for at in 0..rows * columns {
            marks[start + at / columns * stride + at % columns] += 1;
        }
    }
    marks.iter().all(|&count| count < 2)
}

#[test]
fn the_check_agrees_with_marking_every_element() {
    let device = Device::open("sim").unwrap();
    let factor = device.zeros::<f32>(LEN).unwrap();
    let mut c = device.zeros::<f32>(LEN).unwrap();
    let mut rng = fastrand::Rng::with_seed(1);
    for [rows, columns] in [[0, 2], [1, 1], [1, 3], [2, 1], [2, 2], [3, 2]] {
        for stride in columns..8 {
            let recorder = Recorder::new(&device);
            for _ in 0..200 {
                let starts = [(); 3].map(|()| rng.usize(..STARTS));
                let launched = Gemm::new(rows, columns, 1)
                    .leading_dimensions(1, columns, stride)
                    .batch_list(starts.map(|start| [0, 0, start]))
                    .launch(&recorder, &factor, &factor, &mut c);
                assert_eq!(
                    launched.is_ok(),
                    are_apart(starts, [rows, columns], stride),
                    "{starts:?} of {rows} x {columns} by {stride}: {launched:?}"
                );
            }
        }
    }
}
