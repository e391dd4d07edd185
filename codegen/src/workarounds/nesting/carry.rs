//! Passes through a variable each value that is used outside the block that defines it.
//!
//! ```text
//! if a { %0 = load }    =>    if a { %0 = load; v0 = %0 }
//! if b { store %0 }           if b { %1 = v0; store %1 }
//! ```
//!
//! The value's definition must still run before each of its uses.

use crate::ir::{Block, Inst, Kernel, Location, Op, Type, Value, Var};

pub fn run(kernel: &mut Kernel) {
    let mut body = std::mem::take(&mut kernel.body);
    let is_visible = kernel
        .values
        .iter()
        .map(|info| info.constant.is_some())
        .collect();
    let mut carrier = Carrier {
        is_visible,
        homes: vec![None; kernel.values.len()],
        zero: kernel.add_value(Type::I32, Some(0)),
        kernel,
    };
    carrier.fetch(&mut body);
    carrier.store(&mut body);
    kernel.body = body;
}

struct Carrier<'a> {
    kernel: &'a mut Kernel,
    /// For each value, whether the code that is being walked may use it.
    is_visible: Vec<bool>,
    /// The variable of each value that needs one.
    homes: Vec<Option<Var>>,
    /// The index of a plain variable.
    zero: Value,
}

impl Carrier<'_> {
    /// Replaces each use of a value that is not visible by a read of its variable.
    fn fetch(&mut self, block: &mut Block) {
        let mut defined = Vec::new();
        for mut inst in std::mem::take(block) {
            let at = inst.at;
            inst.op.operands_mut(|operand| {
                if !self.is_visible[operand.index()] {
                    *operand = self.read_home(*operand, at, block);
                }
            });
            for nested in inst.op.blocks_mut() {
                self.fetch(nested);
            }
            if let Some(result) = inst.result {
                self.is_visible[result.index()] = true;
                defined.push(result);
            }
            block.push(inst);
        }
        for value in defined {
            self.is_visible[value.index()] = false;
        }
    }

    /// Ends `block` with a read of a value's variable, and gives the result.
    fn read_home(&mut self, value: Value, at: Location, block: &mut Block) -> Value {
        let ty = self.kernel.ty(value);
        let var = *self.homes[value.index()].get_or_insert_with(|| self.kernel.add_var(ty, 1));
        let result = self.kernel.add_value(ty, None);
        let index = self.zero;
        block.push(Inst {
            result: Some(result),
            op: Op::Get { var, index },
            at,
        });
        result
    }

    /// Sets each of those variables where its value is defined.
    fn store(&self, block: &mut Block) {
        for mut inst in std::mem::take(block) {
            for nested in inst.op.blocks_mut() {
                self.store(nested);
            }
            let Inst { result, at, .. } = inst;
            block.push(inst);
            // The reads that `fetch` has added are past the end of the table.
            if let Some(value) = result
                && let Some(&Some(var)) = self.homes.get(value.index())
            {
                let index = self.zero;
                block.push(Inst {
                    result: None,
                    op: Op::Set { var, index, value },
                    at,
                });
            }
        }
    }
}
