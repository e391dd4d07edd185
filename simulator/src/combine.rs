//! The arithmetic of atomics and of subgroup reductions.

use half::f16;
use spirl_codegen::ir::intrinsic::{AtomicOp, Reduction};
use spirl_codegen::ir::{Binary, Type, eval};

/// What an atomic writes over `old`. `None` if it only reads.
pub fn update(op: AtomicOp, ty: Type, old: u64, value: u64, expected: u64) -> Option<u64> {
    let reduction = match op {
        AtomicOp::Load => return None,
        AtomicOp::Store | AtomicOp::Exchange => return Some(value),
        AtomicOp::CompareExchange(_) => return (old == expected).then_some(value),
        AtomicOp::Sub => return Some(old.wrapping_sub(value) & ty.mask()),
        AtomicOp::Add => Reduction::Add,
        AtomicOp::And => Reduction::And,
        AtomicOp::Or => Reduction::Or,
        AtomicOp::Xor => Reduction::Xor,
        AtomicOp::UMin => Reduction::UMin,
        AtomicOp::UMax => Reduction::UMax,
        AtomicOp::SMin => Reduction::SMin,
        AtomicOp::SMax => Reduction::SMax,
        AtomicOp::FAdd => Reduction::FAdd,
        AtomicOp::FMin => Reduction::FMin,
        AtomicOp::FMax => Reduction::FMax,
    };
    if ty != Type::I16 {
        return Some(combine(reduction, ty, old, value));
    }
    // Atomics on `f16` go through `f32`, as all its arithmetic does.
    let widen = |bits: u64| f16::from_bits(bits as u16).to_f32().to_bits().into();
    let result = combine(reduction, Type::F32, widen(old), widen(value));
    let result = f16::from_f32(f32::from_bits(result as u32));
    Some(result.to_bits().into())
}

/// One step of a reduction.
pub fn combine(op: Reduction, ty: Type, a: u64, b: u64) -> u64 {
    let op = match op {
        Reduction::FMin | Reduction::FMax => {
            let x = eval::float(ty, a);
            let y = eval::float(ty, b);
            // A NaN loses to any number.
            let is_better = y.total_cmp(&x).is_lt() == (op == Reduction::FMin);
            let takes_b = x.is_nan() || (!y.is_nan() && is_better);
            return if takes_b { b } else { a };
        }
        Reduction::Add => Binary::Add,
        Reduction::Mul => Binary::Mul,
        Reduction::UMin => Binary::UMin,
        Reduction::UMax => Binary::UMax,
        Reduction::SMin => Binary::SMin,
        Reduction::SMax => Binary::SMax,
        Reduction::And => Binary::And,
        Reduction::Or => Binary::Or,
        Reduction::Xor => Binary::Xor,
        Reduction::FAdd => Binary::FAdd,
        Reduction::FMul => Binary::FMul,
    };
    eval::binary(op, ty, a, b).expect("none of these is ever undefined")
}

/// What an exclusive scan gives its first lane.
pub fn identity(op: Reduction, ty: Type) -> u64 {
    match op {
        Reduction::Add | Reduction::UMax | Reduction::Or | Reduction::Xor | Reduction::FAdd => 0,
        Reduction::Mul => 1,
        Reduction::UMin | Reduction::And => ty.mask(),
        Reduction::SMin => ty.mask() >> 1,
        Reduction::SMax => 1 << (ty.bits() - 1),
        Reduction::FMul => eval::float_bits(ty, 1.0),
        Reduction::FMin => eval::float_bits(ty, f64::INFINITY),
        Reduction::FMax => eval::float_bits(ty, f64::NEG_INFINITY),
    }
}
