//! Control flow: random nests keep their behaviour and validate, and the usual shapes cost no
//! flags.

use fastrand::Rng;
use spirl_targets::Target;

use super::{checked, lines};
use crate::ir::draft::Draft;
use crate::ir::nests::{Interpreter, mark, nest, toss};
use crate::ir::{Op, verify};
use crate::spirv::exits;

#[test]
fn random_nests_keep_their_behaviour_and_validate() {
    let mut flagged = 0;
    for seed in 0..1500 {
        let mut d = Draft::new();
        d.labelled(Op::Block, |d, label| {
            nest(d, &mut Rng::with_seed(seed), &[label], 5)
        });
        mark(&mut d);
        let lowered = exits::lowered(&d.0);
        assert_eq!(verify(&lowered), Ok(()), "seed {seed}");
        flagged += u32::from(!lowered.vars.is_empty());
        for coin in 0..12 {
            assert_eq!(
                Interpreter::run(&d.0, coin, 2),
                Interpreter::run(&lowered, coin, 2),
                "{}{lowered}",
                d.0
            );
        }
        if seed < 200 {
            checked(&d.0, &Target::vulkan());
        }
    }
    assert!(
        flagged > 300,
        "only {flagged} nests had an exit that crosses a construct"
    );
}

#[test]
fn break_continue_and_return_from_a_loop_are_plain_branches() {
    let mut d = Draft::new();
    d.labelled(Op::Block, |d, function| {
        d.labelled(Op::Loop, |d, end| {
            let done = toss(d);
            d.when(done, |d| d.run(Op::Break(end)));
            d.labelled(Op::Block, |d, next| {
                for label in [next, end, function] {
                    let condition = toss(d);
                    d.when(condition, |d| d.run(Op::Break(label)));
                }
                mark(d);
            });
        });
    });
    mark(&mut d);
    let text = checked(&d.0, &Target::vulkan());
    assert_eq!(lines(&text, &["OpBranchConditional"]), 4, "{text}");
    assert_eq!(lines(&text, &["OpSelectionMerge"]), 0, "{text}");
    assert_eq!(lines(&text, &["OpStore"]), 0, "{text}");
}
