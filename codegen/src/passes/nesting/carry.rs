//! Passes through a variable each value that is used outside the block that defines it.
//!
//! Its definition must still run before each of its uses.

use crate::ir::{Block, Inst, Kernel, Op, Type, Value, Var};

pub fn run(kernel: &mut Kernel) {
    let mut body = std::mem::take(&mut kernel.body);
    let mut carrier = Carrier {
        is_visible: kernel
            .values
            .iter()
            .map(|info| info.constant.is_some())
            .collect(),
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
                    let ty = self.kernel.ty(*operand);
                    let var = *self.homes[operand.index()]
                        .get_or_insert_with(|| self.kernel.add_var(ty, 1));
                    *operand = self.kernel.add_value(ty, None);
                    block.push(Inst {
                        result: Some(*operand),
                        op: Op::Get {
                            var,
                            index: self.zero,
                        },
                        at,
                    });
                }
            });
            inst.op.blocks_mut().for_each(|nested| self.fetch(nested));
            if let Some(result) = inst.result {
                self.is_visible[result.index()] = true;
                defined.push(result);
            }
            block.push(inst);
        }
        defined
            .into_iter()
            .for_each(|value| self.is_visible[value.index()] = false);
    }

    /// Sets each of those variables where its value is defined.
    fn store(&self, block: &mut Block) {
        for mut inst in std::mem::take(block) {
            inst.op.blocks_mut().for_each(|nested| self.store(nested));
            let set = inst.result.and_then(|value| {
                let var = self.homes.get(value.index()).copied().flatten()?;
                Some(Inst {
                    result: None,
                    op: Op::Set {
                        var,
                        index: self.zero,
                        value,
                    },
                    at: inst.at,
                })
            });
            block.push(inst);
            block.extend(set);
        }
    }
}
