//! Writes IR by hand, and launches it.

use spirl_codegen::ir::{Type::*, *};
use spirl_trace::Source;

use super::OUT;
use crate::{Argument, Error, Launch, Settings};

/// Builds a kernel whose one parameter is a slice. An instruction's line is its number, counted
/// from 1.
pub struct Builder {
    pub kernel: Kernel,
    line: u32,
}

impl Builder {
    pub fn new(invocations: u32, subgroup_size: Option<u32>) -> Self {
        let params = vec![Param::Buffer {
            writable: true,
            element_bytes: 4,
        }];
        let kernel = Kernel {
            name: "test",
            workgroup: [invocations, 1, 1],
            subgroup_size,
            params,
            ..Kernel::default()
        };
        Self { kernel, line: 0 }
    }

    pub fn push(&mut self, result: Option<Value>, op: Op) {
        self.line += 1;
        let at = Location {
            source: &Source {
                file: "k.rs",
                first_line: 1,
                text: "",
            },
            line: self.line,
            column: 1,
        };
        self.kernel.body.push(Inst { result, op, at });
    }

    pub fn run(&mut self, op: Op) {
        self.push(None, op);
    }

    pub fn value(&mut self, ty: Type, op: Op) -> Value {
        let value = self.kernel.add_value(ty, None);
        self.push(Some(value), op);
        value
    }

    pub fn int(&mut self, bits: u32) -> Value {
        self.kernel.add_value(I32, Some(bits.into()))
    }

    pub fn id(&mut self) -> Value {
        self.value(I32, Op::Builtin(Builtin::LocalId(0)))
    }

    pub fn with(&mut self, op: Binary, a: Value, b: u32) -> Value {
        let b = self.int(b);
        self.value(I32, Op::Binary(op, a, b))
    }

    pub fn below(&mut self, a: Value, b: u32) -> Value {
        let b = self.int(b);
        self.value(Bool, Op::Compare(Compare::ULt, a, b))
    }

    pub fn word(&mut self, root: Root, index: Value) -> Access {
        Access {
            root,
            offset: self.with(Binary::Mul, index, 4),
            align: 4,
            guard: None,
        }
    }

    pub fn output(&mut self, index: Value, value: Value) {
        let access = self.word(OUT, index);
        self.run(Op::Store(access, value));
    }

    pub fn tile(&mut self, offset: u32, layout: Layout, stride: u32) -> MatrixAccess {
        let access = Access {
            root: OUT,
            offset: self.int(offset),
            align: 4,
            guard: None,
        };
        MatrixAccess {
            access,
            layout,
            stride: self.int(stride),
        }
    }

    pub fn block(&mut self, build: impl FnOnce(&mut Self)) -> Block {
        let outer = std::mem::take(&mut self.kernel.body);
        build(self);
        std::mem::replace(&mut self.kernel.body, outer)
    }

    pub fn branch(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        let then = self.block(then);
        let otherwise = self.block(otherwise);
        self.run(Op::If {
            condition,
            then,
            otherwise,
        });
    }

    /// Runs `op` in the first `count` invocations.
    pub fn in_first(&mut self, count: u32, op: impl FnOnce(&mut Self)) {
        let id = self.id();
        let condition = self.below(id, count);
        self.branch(condition, op, |_| {});
    }

    /// Gives the slice's words afterwards, and the fault. The slice starts 4 bytes before a
    /// multiple of 16, in a longer allocation.
    pub fn launch(&self, groups: u32, words: &[u32]) -> Result<(Vec<u32>, Option<u32>), Error> {
        let mut bytes: Vec<u8> = [&[0; 3], words, &[0; 4]]
            .concat()
            .into_iter()
            .flat_map(u32::to_le_bytes)
            .collect();
        let arguments = &[Argument::Slice {
            memory: 0,
            start: 12,
            bytes: words.len() * 4,
        }];
        let launch = Launch {
            groups: [groups, 1, 1],
            arguments,
            memory: &mut [&mut bytes],
        };
        // These kernels look at junk, and take no care over the order of their matrix accesses.
        let settings = Settings {
            races: false,
            uninitialised: false,
            ..Settings::default()
        };
        let fault = crate::run(&self.kernel, launch, &settings)?.fault;
        Ok((
            bytes[12..].as_chunks().0[..words.len()]
                .iter()
                .copied()
                .map(u32::from_le_bytes)
                .collect(),
            fault,
        ))
    }

    pub fn words(&self, len: usize) -> Vec<u32> {
        self.launch(1, &vec![0; len]).unwrap().0
    }
}
