//! The instructions beyond `SPV_KHR_cooperative_matrix`, part by part.
//!
//! The lowering chose each because it suits the form that a type has alone. In a class that has
//! another form, the matrix changes form for the instruction.

use super::{Form, Legalise, Parts, tiled::grid};
use crate::{
    build::Val,
    ir::{
        Binary, Call, Layout, MatrixType, Type,
        intrinsic::{Cooperative, Reduction},
    },
};

impl<'b> Legalise<'_, 'b> {
    /// Gives the parts of the result, if there is one.
    pub fn extended(
        &self,
        op: Cooperative,
        call: &Call,
        operand: Option<Form>,
        result: Option<Form>,
    ) -> Parts<'b> {
        let b = self.copy.builder;
        let copy = self.copy;
        let given = call
            .operands
            .last()
            .zip(operand)
            .map(|(&value, form)| self.reform(self.parts(value), form, self.alone(form)));
        let given = given.unwrap_or_default();
        let form = self.alone(result.or(operand).expect("it is on a matrix"));
        let native = form.native.expect("the lowering has seen to that");
        let ty = Type::Matrix(native);
        let [down, across] = grid(form.matrix, native).map(|side| side as usize);
        let of = |part: &Val<'b>| b.op(ty, op.call(None, [part.id]));
        let parts = match op {
            Cooperative::Recast => given.iter().map(of).collect(),
            Cooperative::Transpose => (0..down * across)
                .map(|part| of(&given[part % across * down + part / across]))
                .collect(),
            Cooperative::Reduce(reduction, is_of_columns) => {
                let line = |part: usize| {
                    if is_of_columns {
                        part % across
                    } else {
                        part / across
                    }
                };
                let reduce = |own: usize| {
                    let parts = given
                        .iter()
                        .enumerate()
                        .filter(|&(part, _)| line(part) == line(own));
                    let all = parts
                        .map(|(_, &part)| part)
                        .reduce(|x, y| self.combine(reduction, [x, y], native));
                    of(&all.expect("a line has a part"))
                };
                (0..down * across).map(reduce).collect()
            }
            _ => {
                let layout = if let Cooperative::Clipped(_, layout, _) = op {
                    layout
                } else {
                    Layout::RowMajor
                };
                let each = |part: usize| {
                    let corner = [
                        part / across * usize::from(native.rows),
                        part % across * usize::from(native.columns),
                    ];
                    let step = native.place(layout, corner.map(|at| b.u32(at as u32)));
                    let mut operands: Vec<_> =
                        call.operands[..5].iter().map(|&it| copy.val(it)).collect();
                    (operands[3], operands[4]) = (operands[3] + step[0], operands[4] + step[1]);
                    let operands = operands.iter().chain(given.get(part)).map(|it| it.id);
                    let op = op.call(call.access.map(|access| copy.access(access)), operands);
                    if result.is_none() {
                        b.effect(op);
                        return None;
                    }
                    Some(b.op(ty, op))
                };
                (0..down * across).filter_map(each).collect()
            }
        };
        result.map_or(Vec::new(), |result| self.reform(parts, form, result))
    }

    fn combine(&self, reduction: Reduction, parts: [Val<'b>; 2], native: MatrixType) -> Val<'b> {
        let [left, right] = parts.map(|part| self.elements_of(part, native));
        let each = |(x, y): (Val<'b>, Val<'b>)| match reduction {
            Reduction::FMin => x.float_extreme(true, y),
            Reduction::FMax => x.float_extreme(false, y),
            Reduction::FAdd => x.binary(Binary::FAdd, y),
            Reduction::UMin => x.binary(Binary::UMin, y),
            Reduction::UMax => x.binary(Binary::UMax, y),
            Reduction::SMin => x.binary(Binary::SMin, y),
            Reduction::SMax => x.binary(Binary::SMax, y),
            _ => x + y,
        };
        self.part_of(
            &left.into_iter().zip(right).map(each).collect::<Vec<_>>(),
            native,
        )
    }
}
