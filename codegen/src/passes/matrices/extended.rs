//! The instructions beyond `SPV_KHR_cooperative_matrix`, part by part.
//!
//! The lowering uses one only where it suits the form that a type has alone. If the type's class
//! has settled on another form, the matrix changes form before and after the instruction. Where
//! the target cannot reduce a part or change its role, [`staged`](super::staged) does.

use super::{Form, Legalise, Operand, Parts, tiled::Grid};
use crate::{
    build::Val,
    catalog::{Support, matrix as rows},
    ir::{
        Binary, Call, Inst, Layout, MatrixType, Type,
        intrinsic::{Cooperative, Reduction},
    },
};

/// A clipped access starts with five scalars, of which the last two say where its window is.
const WINDOW_OPERANDS: usize = 5;
const WINDOW_LINE: usize = 3;
const WINDOW_POSITION: usize = 4;

impl<'b> Legalise<'_, 'b> {
    pub fn extended(&self, inst: &Inst, op: Cooperative, call: &Call) {
        // An operation takes at most one matrix, as its last operand.
        let last = call.operands.last().copied();
        let operand = last.and_then(|value| self.form(value));
        let mut given = Vec::new();
        if let (Some(value), Some(operand)) = (last, operand) {
            given = self.change_form(self.operand(value), self.form_alone(operand.matrix));
        }

        let result = inst.result.and_then(|value| self.form(value));
        let subject = result.or(operand).expect("it takes or gives a matrix");
        let form = self.form_alone(subject.matrix);
        let native = form
            .native
            .expect("the lowering has seen that it is native");
        let grid = Grid::new(form.matrix, native);
        let parts = match op {
            Cooperative::Recast => self.recast(&given, grid),
            Cooperative::Transpose => self.transpose(&given, grid),
            Cooperative::Reduce(reduction, is_of_columns) => {
                self.reduce(reduction, is_of_columns, &given, grid)
            }
            _ => self.clipped(op, call, &given, grid),
        };
        if let Some(result) = result {
            self.define(inst, self.change_form(Operand { form, parts }, result));
        }
    }

    /// Applies `op` to one part, and gives a part of `grid`.
    fn on_part(&self, op: Cooperative, part: Val<'b>, grid: Grid) -> Val<'b> {
        self.b
            .op(Type::Matrix(grid.native), op.call(None, [part.id]))
    }

    /// Changes the role of each part. `grid` is that of the result.
    fn recast(&self, given: &[Val<'b>], grid: Grid) -> Parts<'b> {
        let source = given[0].ty().matrix().expect("the operand is native");
        if self.is_in_columns {
            return self.recast_in_columns(given, Grid::new(grid.whole(), source), grid);
        }
        let are_alike = source.rows == grid.native.rows && source.columns == grid.native.columns;
        if !are_alike || rows::CONVERT.support(self.target) != Support::Native {
            return self.recast_in_memory(given, Grid::new(grid.whole(), source), grid);
        }
        let recast = |&part| self.on_part(Cooperative::Recast, part, grid);
        given.iter().map(recast).collect()
    }

    /// Transposes the grid, and each part in it. `grid` is that of the result.
    fn transpose(&self, given: &[Val<'b>], grid: Grid) -> Parts<'b> {
        let mut parts = Vec::new();
        for row in 0..grid.down {
            for column in 0..grid.across {
                let mirrored = given[(column * grid.down + row) as usize];
                parts.push(self.on_part(Cooperative::Transpose, mirrored, grid));
            }
        }
        parts
    }

    /// Combines the parts along each row or column of the grid, and then reduces inside the one
    /// part that is left. Parts of one line get the same result.
    fn reduce(
        &self,
        reduction: Reduction,
        is_of_columns: bool,
        given: &[Val<'b>],
        grid: Grid,
    ) -> Parts<'b> {
        let op = Cooperative::Reduce(reduction, is_of_columns);
        let (layout, lines) = if is_of_columns {
            (Layout::ColumnMajor, grid.across)
        } else {
            (Layout::RowMajor, grid.down)
        };
        let across = grid.across as usize;
        let line_of = |part: usize| {
            if is_of_columns {
                part % across
            } else {
                part / across
            }
        };
        let reduce_line = |line| {
            let combined = (0..given.len())
                .filter(|&part| line_of(part) == line)
                .map(|part| given[part])
                .reduce(|x, y| self.combine_parts(reduction, x, y, grid.native))
                .expect("a line has parts");
            if rows::REDUCE.support(self.target) == Support::Native {
                return self.on_part(op, combined, grid);
            }
            if self.is_in_columns {
                return self.reduce_in_columns(reduction, layout, combined, grid.native);
            }
            self.reduce_in_memory(reduction, layout, combined, grid.native)
        };
        let results: Vec<_> = (0..lines as usize).map(reduce_line).collect();
        (0..given.len()).map(|it| results[line_of(it)]).collect()
    }

    fn combine_parts(
        &self,
        reduction: Reduction,
        left: Val<'b>,
        right: Val<'b>,
        native: MatrixType,
    ) -> Val<'b> {
        let left = self.open(Operand::of_part(left));
        let right = self.open(Operand::of_part(right));
        let pairs = left.into_iter().zip(right);
        let combined: Vec<_> = pairs.map(|(x, y)| combine(reduction, x, y)).collect();
        self.build(&combined, Form::of_part(native))[0]
    }

    /// Repeats a clipped access or fill for each part, with the window moved to that part. `given`
    /// holds the parts to write, and is empty unless this is a write.
    fn clipped(&self, op: Cooperative, call: &Call, given: &[Val<'b>], grid: Grid) -> Parts<'b> {
        let b = self.b;
        let layout = match op {
            Cooperative::Clipped(_, layout, _) => layout,
            _ => Layout::RowMajor,
        };
        let access = call.access.map(|access| self.copy.access(access));
        let mut parts = Vec::new();
        for (index, corner) in grid.corners().enumerate() {
            let corner = [b.u32(corner.row), b.u32(corner.column)];
            let [line, position] = grid.native.place(layout, corner);
            let window = call.operands[..WINDOW_OPERANDS].iter();
            let mut window: Vec<_> = window.map(|&old| self.copy.val(old)).collect();
            window[WINDOW_LINE] = window[WINDOW_LINE] + line;
            window[WINDOW_POSITION] = window[WINDOW_POSITION] + position;

            let window = window.iter().map(|operand| operand.id);
            match given.get(index) {
                Some(written) => b.effect(op.call(access, window.chain([written.id]))),
                None => parts.push(b.op(Type::Matrix(grid.native), op.call(access, window))),
            }
        }
        parts
    }
}

pub fn combine<'b>(reduction: Reduction, x: Val<'b>, y: Val<'b>) -> Val<'b> {
    let op = match reduction {
        Reduction::FMin => return x.float_extreme(true, y),
        Reduction::FMax => return x.float_extreme(false, y),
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
    x.binary(op, y)
}
