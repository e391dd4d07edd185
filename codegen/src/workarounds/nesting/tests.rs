//! Long and deep control flow becomes shallow, and still does the same.

use fastrand::Rng;

use super::*;
use crate::ir::draft::Draft;
use crate::ir::nests::{Interpreter, mark, nest, toss};
use crate::ir::{Label, verify};

/// Runs the pass for lavapipe, checks that the kernel still does the same, and gives its depth.
fn depth_after(draft: &Draft) -> usize {
    let mut flat = draft.0.clone();
    run(&mut flat, &Target::lavapipe()).unwrap();
    assert_eq!(verify(&flat), Ok(()));
    for seed in 0..20 {
        let odds = [2, 10, 200][seed as usize % 3];
        assert_eq!(
            Interpreter::run(&draft.0, seed, odds),
            Interpreter::run(&flat, seed, odds),
            "{}{flat}",
            draft.0
        );
    }
    depth::of(&flat.body).depth
}

fn exits_in_a_row(draft: &mut Draft, count: usize, exit: &Op) {
    for _ in 0..count {
        let condition = toss(draft);
        draft.when(condition, |draft| draft.run(exit.clone()));
        mark(draft);
    }
}

fn else_ifs(draft: &mut Draft, count: usize) {
    if count > 0 {
        let condition = toss(draft);
        let then = draft.nested(mark);
        let otherwise = draft.nested(|draft| else_ifs(draft, count - 1));
        draft.run(Op::If {
            condition,
            then,
            otherwise,
        });
    }
}

/// Each level uses its condition again after those inside it.
fn ifs_in_ifs(draft: &mut Draft, count: usize) {
    if count > 0 {
        let condition = toss(draft);
        let otherwise = draft.nested(|draft| {
            ifs_in_ifs(draft, count - 1);
            draft.when(condition, mark);
            mark(draft);
        });
        draft.run(Op::If {
            condition,
            then: Vec::new(),
            otherwise,
        });
    }
}

fn loops_in_loops(draft: &mut Draft, count: usize) {
    if count > 0 {
        draft.labelled(Op::Loop, |draft, label| {
            exits_in_a_row(draft, 1, &Op::Break(label));
            loops_in_loops(draft, count - 1);
        });
    }
}

#[test]
fn depth_does_not_grow_with_length() {
    let shapes: [fn(&mut Draft, usize); 5] = [
        |draft, count| exits_in_a_row(draft, count, &Op::Return),
        |draft, count| {
            draft.labelled(Op::Block, |draft, end| {
                exits_in_a_row(draft, count, &Op::Break(end))
            });
        },
        |draft, count| {
            draft.labelled(Op::Loop, |draft, _| {
                exits_in_a_row(draft, count, &Op::Return)
            });
        },
        else_ifs,
        ifs_in_ifs,
    ];
    for (index, shape) in shapes.into_iter().enumerate() {
        for count in [30, 120] {
            let mut draft = Draft::new();
            shape(&mut draft, count);
            mark(&mut draft);
            assert!(depth::of(&draft.0.body).depth >= count, "shape {index}");
            assert!(
                depth_after(&draft) <= SHALLOW_STACKS.comfortable,
                "shape {index} of {count}"
            );
        }
    }
}

#[test]
fn random_nests_keep_their_behaviour() {
    let mut changed = 0;
    for seed in 0..300 {
        let mut draft = Draft::new();
        let mut random = Rng::with_seed(seed);
        let mut fill = |draft: &mut Draft, label: Label| {
            for _ in 0..12 {
                let condition = toss(draft);
                let otherwise = draft.nested(|draft| nest(draft, &mut random, &[label], 7));
                draft.run(Op::If {
                    condition,
                    then: Vec::new(),
                    otherwise,
                });
            }
        };
        draft.labelled(Op::Block, &mut fill);
        mark(&mut draft);
        changed += usize::from(depth_after(&draft) < depth::of(&draft.0.body).depth);
    }
    assert!(
        changed > 100,
        "only {changed} nests were deep enough to be flattened"
    );
}

#[test]
fn a_shallow_kernel_is_left_alone() {
    let mut draft = Draft::new();
    exits_in_a_row(&mut draft, 20, &Op::Return);
    let mut kernel = draft.0.clone();
    run(&mut kernel, &Target::lavapipe()).unwrap();
    assert_eq!(kernel.body, draft.0.body);
}

#[test]
fn only_loops_can_be_too_deep() {
    let outcome = |count, target| {
        let mut draft = Draft::new();
        loops_in_loops(&mut draft, count);
        run(&mut draft.0, &target).map(|()| draft.0.stays_rolled)
    };
    assert!(!outcome(10, Target::lavapipe()).unwrap());
    assert!(outcome(30, Target::lavapipe()).unwrap());
    let error = outcome(40, Target::lavapipe()).unwrap_err().to_string();
    assert!(error.starts_with("loops are nested too deeply"), "{error}");
    assert!(!outcome(40, Target::h100()).unwrap());
}
