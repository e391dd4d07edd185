//! Splits each load and store that is wider than its proven alignment.
//!
//! The lowering moves as many bytes at once as it can, in the hope that `ranges` will prove the
//! address aligned. Where it did not, the access becomes several that are as wide as the alignment.
//! Before:
//!
//! ```text
//! %0: f64 = load p0[8] align 4
//! store p2[0] align 8, %0
//! ```
//!
//! After:
//!
//! ```text
//! %0: i32 = load p0[8] align 4
//! %1: i32 = load p0[12] align 4
//! %2: i32x2 = pack %0, %1
//! %3: f64 = convert.bits %2
//! store p2[0] align 8, %3
//! ```
//!
//! It needs the alignments that `ranges` puts on accesses, and leaves no plain load or store wider
//! than its own. Matrices are the business of `matrices`.

use crate::{
    build::{Builder, Rebuild, Val, rebuild},
    ir::{Access, Inst, Intrinsic, Kernel, Op, Type, any_inst, intrinsic::Transfer},
};

pub fn run(kernel: &mut Kernel) {
    if any_inst(&kernel.body, |inst| is_too_wide(kernel, inst)) {
        rebuild(kernel, |copy| {
            copy.block(&copy.old.body, &|inst| rewrite(copy, inst))
        });
    }
}

/// The plain form of an access that has a hint to the caches. Its pieces do without that.
fn without_hint(op: &Op) -> Option<Op> {
    let Op::Intrinsic(call) = op else {
        return None;
    };
    match call.intrinsic {
        Intrinsic::Transfer(Transfer::Load(_)) => Some(Op::Load(call.access?)),
        Intrinsic::Transfer(Transfer::Store(_)) => Some(Op::Store(call.access?, call.operands[0])),
        _ => None,
    }
}

fn is_too_wide(kernel: &Kernel, inst: &Inst) -> bool {
    let plain = without_hint(&inst.op);
    match (plain.as_ref().unwrap_or(&inst.op), &inst.result) {
        (Op::Load(access), Some(value)) | (Op::Store(access, value), _) => {
            kernel.ty(*value).bytes() > access.align
        }
        _ => false,
    }
}

fn rewrite(copy: &Rebuild<'_>, inst: &Inst) {
    let is_too_wide = is_too_wide(copy.old, inst);
    let plain = without_hint(&inst.op);
    match (plain.as_ref().unwrap_or(&inst.op), inst.result) {
        (&Op::Load(access), Some(result)) if is_too_wide => {
            let loaded = load_in_pieces(copy.builder, copy.access(access), copy.old.ty(result));
            copy.define(inst, loaded);
        }
        (&Op::Store(access, value), _) if is_too_wide => {
            store_in_pieces(copy.builder, copy.access(access), copy.val(value));
        }
        _ => copy.copy(inst, &|inst| rewrite(copy, inst)),
    }
}

fn load_in_pieces(b: &Builder, access: Access, ty: Type) -> Val<'_> {
    let mut pieces = Vec::new();
    for start in (0..ty.bytes()).step_by(access.align as usize) {
        let load = Op::Load(advance(b, access, start));
        pieces.push(b.op(Type::raw(access.align), load));
    }
    b.join(&pieces).bits(ty)
}

fn store_in_pieces(b: &Builder, access: Access, value: Val<'_>) {
    let raw = value.to_raw();
    for start in (0..value.ty().bytes()).step_by(access.align as usize) {
        let destination = advance(b, access, start);
        let piece = raw.bytes(start, access.align);
        b.effect(Op::Store(destination, piece.id));
    }
}

/// The access that lies `bytes` further on.
fn advance(b: &Builder, access: Access, bytes: u32) -> Access {
    Access {
        offset: (b.val(access.offset) + u64::from(bytes)).id,
        ..access
    }
}

#[cfg(test)]
mod tests {
    use super::run;
    use crate::ir::text::{assert_example, assert_pass, assert_unchanged};

    #[test]
    fn a_load_is_put_together_from_words() {
        assert_example(include_str!("widths.rs"), run);
    }

    #[test]
    fn a_load_is_put_together_from_bytes_with_the_lowest_first() {
        assert_pass(
            run,
            "%x: i16 = load p0[0] align 1
             store p2[0] align 2, %x",
            "%low: i8 = load p0[0] align 1
             %high: i8 = load p0[1] align 1
             %wide_low: i16 = convert.unsigned %low
             %wide_high: i16 = convert.unsigned %high
             %shifted: i16 = shl %wide_high, 8_i16
             %x: i16 = or %wide_low, %shifted
             store p2[0] align 2, %x",
        );
    }

    #[test]
    fn each_piece_of_a_store_keeps_the_guard() {
        assert_pass(
            run,
            "%at: i32 = p4
             %is_near: bool = ult %at, 64
             %x: i32x2 = load p0[0] align 8
             store p2[%at] align 4, %x if %is_near",
            "%at: i32 = p4
             %is_near: bool = ult %at, 64
             %x: i32x2 = load p0[0] align 8
             %low: i32 = %x.0
             store p2[%at] align 4, %low if %is_near
             %next: i32 = add %at, 4
             %high: i32 = %x.1
             store p2[%next] align 4, %high if %is_near",
        );
    }

    #[test]
    fn aligned_accesses_and_matrices_stay() {
        assert_unchanged(
            run,
            "%x: i32x4 = load p0[0] align 16
             store p2[0] align 16, %x
             %m: a<f16, 16x16> = matrix.load p0[2] align 2 rowmajor(32)",
        );
    }
}
