//! Random statements: definitions, stores, control flow and collectives.

use spirl_codegen::ir::intrinsic::{AtomicOp, Reduction};
use spirl_codegen::ir::{Compare, Type};

use super::draft::{Term, statement};
use super::{Array, Focus, Generator, weight};
use crate::program::{Counting, Definition, Operand, Operation, Space, Statement, members};

/// How deeply branches and loops nest.
const MOST_DEPTH: u32 = 4;

/// Each multiplies the trips of those inside it by up to seven.
const MOST_LOOPS: u32 = 3;

/// Where a statement stands.
#[derive(Clone, Copy)]
pub(super) struct Context {
    /// Whether the whole workgroup is here together.
    is_uniform: bool,
    /// How many of the innermost blocks and loops a `Break` may leave.
    exits: u64,
    depth: u32,
    loops: u32,
}

impl Context {
    pub(super) const OUTERMOST: Self = Self {
        is_uniform: true,
        exits: 0,
        depth: 0,
        loops: 0,
    };

    /// The inside of a construct in which invocations may part.
    fn apart(self) -> Self {
        Self {
            is_uniform: false,
            depth: self.depth + 1,
            ..self
        }
    }
}

type Form<'d> = fn(&Generator<'d>, Context);

impl<'d> Generator<'d> {
    pub(super) fn body(&self) {
        let context = Context::OUTERMOST;
        if self.palette.has_arrays {
            self.declaration(context);
        }
        if self.palette.has_matrices {
            self.product();
        }
        if self.palette.is_long {
            self.long_run(context);
        }
        while self.budget.get() > 0 {
            self.statement(context);
        }
    }

    fn statement(&self, context: Context) {
        self.budget.set(self.budget.get().saturating_sub(1));
        let palette = &self.palette;
        let can_nest = context.depth < MOST_DEPTH && self.budget.get() > 0;
        let can_branch = can_nest && palette.has_branches;
        let can_loop = can_nest && palette.has_loops && context.loops < MOST_LOOPS;
        let can_wait = palette.has_barriers && context.is_uniform;
        let can_meet =
            palette.has_subgroups && (context.is_uniform || self.abilities.reconverges());
        let has_collectives = palette.has_barriers || palette.has_subgroups || palette.has_matrices;
        let can_return = palette.has_branches && !has_collectives;
        let exits = if self.focus == Focus::Loops { 50 } else { 8 };
        let form = self.weighted(&[
            (25, Self::definition as Form<'d>),
            (weight(context.depth > 0, 15), Self::assignment),
            (weight(palette.has_arrays, 15), Self::assignment),
            (5, Self::declaration),
            (weight(palette.has_memory, 8), Self::store),
            (weight(palette.has_vectors, 6), Self::vectors),
            (weight(palette.has_atomics, 8), Self::atomic),
            (weight(!palette.floats.is_empty(), 4), Self::approximation),
            (weight(palette.has_checks, 3), Self::assertion),
            (weight(can_branch, 14), Self::branch),
            (weight(can_branch, 3), Self::labelled_block),
            (weight(can_loop, 9), Self::repetition),
            (weight(context.exits > 0, exits), Self::exit),
            (weight(can_return, 1), Self::early_return),
            (
                weight(can_nest && context.is_uniform && has_collectives, 8),
                Self::uniform_construct,
            ),
            (weight(can_wait, 12), Self::workgroup_operation),
            (weight(can_meet, 20), Self::subgroup_operation),
        ]);
        form(self, context);
    }

    fn statements(&self, context: Context) {
        for _ in 0..=self.below(4) {
            self.statement(context);
        }
    }

    fn nest(&self, header: Statement, blocks: Vec<Vec<Statement>>) {
        self.draft.push(Statement { blocks, ..header });
    }

    /// A depth for an expression. Most are shallow, and use what earlier statements have defined.
    fn depth(&self) -> u32 {
        self.weighted(&[(3, 1), (4, 2), (2, 3)])
    }

    fn definition(&self, _: Context) {
        self.keep(self.term(self.scalar_type(), self.depth()));
    }

    fn declaration(&self, _: Context) {
        let ty = self.scalar_type();
        let is_plain = !self.palette.has_arrays || self.chance(30);
        let len = if is_plain {
            1
        } else {
            self.pick(&[2, 2, 3, 4, 4, 5, 8])
        };
        let is_constant = len > 1 && ty != Type::Bool && self.chance(15);
        let element = |_| {
            if is_constant {
                self.constant(ty)
            } else {
                self.operand(ty, 0)
            }
        };
        let elements: Vec<_> = (0..len).map(element).collect();
        let operation = if is_constant {
            Operation::Table
        } else {
            Operation::Declare
        };
        let operand = self.draft.value(ty, operation, &elements).operand;
        self.arrays.borrow_mut().push(Array {
            operand,
            len,
            is_constant,
        });
    }

    fn assignment(&self, context: Context) {
        let mut arrays = self.arrays.borrow().clone();
        arrays.retain(|array| !array.is_constant);
        if arrays.is_empty() {
            return self.declaration(context);
        }
        let Array { operand, len, .. } = self.pick(&arrays);
        let array = self.draft.term(operand);
        let index = self.index(len);
        let value = if self.chance(50) {
            let old = self
                .draft
                .value(array.ty(), Operation::Get, &[array, index]);
            self.combine(old, self.depth() - 1)
        } else {
            self.operand(array.ty(), self.depth())
        };
        self.draft.effect(Operation::Set, &[array, index, value]);
        self.check_sometimes();
    }

    fn store(&self, _: Context) {
        let value = self.term(self.integer_type(), self.depth());
        self.store_value(value);
    }

    fn store_value(&self, value: Term<'d>) {
        self.draft.effect(
            Operation::Store(self.space()),
            &[self.memory_index(), value],
        );
        self.check_sometimes();
    }

    fn vectors(&self, _: Context) {
        let ty = self.pick(members::VECTORS);
        let words = u64::from(ty.bytes() / 4);
        let vector = if self.chance(50) {
            self.draft
                .value(ty, Operation::Load(self.space()), &[self.memory_index()])
        } else {
            let words: Vec<_> = (0..words).map(|_| self.operand(Type::I32, 1)).collect();
            self.draft.value(ty, Operation::Pack, &words)
        };
        if self.chance(60) {
            self.store_value(vector);
        }
        let word = self.extract(vector, self.below(words));
        self.keep((word >> (8 * self.below(4))).resize(self.integer_type()));
    }

    fn extract(&self, vector: Term<'d>, word: u64) -> Term<'d> {
        self.draft.value(
            Type::I32,
            Operation::Extract,
            &[vector, self.draft.word(word)],
        )
    }

    fn atomic_type(&self, space: Space) -> Type {
        let is_long = self.abilities.has_long_atomics(space) && self.chance(40);
        if is_long { Type::I64 } else { Type::I32 }
    }

    fn atomic(&self, _: Context) {
        if self.chance(40) {
            let value = self.operand(self.atomic_type(Space::Buffer), 1);
            return self
                .draft
                .effect(Operation::Tally(self.pick(members::TALLIES)), &[value]);
        }
        let space = self.space();
        let ty = self.atomic_type(space);
        let op = self.pick(self.weighted(&[(3, members::TALLIES), (1, members::EXCHANGES)]));
        let mut operands = vec![self.operand(ty, 1)];
        if let AtomicOp::CompareExchange(_) = op {
            operands.push(self.operand(ty, 0));
        }
        self.keep(
            self.draft
                .value(ty, Operation::Atomic(space, op), &operands),
        );
    }

    fn approximation(&self, _: Context) {
        let ty = self.pick(&self.palette.floats);
        let x = self.term(ty, 1);
        if self.chance(75) {
            self.draft
                .effect(Operation::Quotient, &[x, self.operand(ty, 1)]);
        } else {
            self.draft.effect(Operation::Root, &[x]);
        }
    }

    /// A condition that few inputs meet, and that a compiler cannot rule out.
    fn rare_condition(&self) -> Term<'d> {
        let mixed = self.term(self.integer_type(), 0).resize(Type::I32) * 0x9e37_79b1;
        if self.palette.has_faults {
            (mixed >> 24).equals(self.below(256))
        } else {
            mixed.equals(self.below(u64::MAX))
        }
    }

    fn assertion(&self, _: Context) {
        self.draft
            .effect(Operation::Assert, &[!self.rare_condition()]);
    }

    fn branch(&self, context: Context) {
        self.branch_on(self.term(Type::Bool, self.depth()), context.apart());
    }

    fn branch_on(&self, condition: Term<'d>, inside: Context) {
        let then = self.scope(|| self.statements(inside));
        let otherwise = if self.chance(40) {
            self.scope(|| self.statements(inside))
        } else {
            Vec::new()
        };
        self.nest(
            statement(None, Operation::If, &[condition]),
            vec![then, otherwise],
        );
    }

    /// An `if` with no `else`, whose arm ends in `last`.
    fn leave_if(&self, condition: Term<'d>, context: Context, last: Statement) {
        let mut then = self.scope(|| {
            if self.chance(40) {
                self.assignment(context);
            }
        });
        then.push(last);
        self.nest(
            statement(None, Operation::If, &[condition]),
            vec![then, Vec::new()],
        );
    }

    fn breaking(&self, depth: u64) -> Statement {
        statement(None, Operation::Break, &[self.draft.word(depth)])
    }

    fn exit(&self, context: Context) {
        let last = self.breaking(self.below(context.exits));
        self.leave_if(self.term(Type::Bool, 1), context, last);
    }

    fn early_return(&self, context: Context) {
        let condition = self.term(Type::Bool, 1) & self.term(Type::Bool, 1);
        self.leave_if(condition, context, statement(None, Operation::Return, &[]));
    }

    fn labelled_block(&self, context: Context) {
        let inside = Context {
            exits: context.exits + 1,
            ..context.apart()
        };
        let body = self.scope(|| {
            self.statement(inside);
            self.exit(inside);
            self.statements(inside);
        });
        self.nest(statement(None, Operation::Block, &[]), vec![body]);
    }

    pub(super) fn repetition(&self, context: Context) {
        let ty = self.integer_type();
        let counting = self.weighted(&[
            (3, Counting::Up),
            (2, Counting::Down),
            (1, Counting::Between),
            (1, Counting::Until),
        ]);
        let count = match self.below(4) {
            0 => self.draft.constant(ty, 1 + self.below(5)),
            1 => self.term(ty, 1) % (2 + self.below(5)),
            _ => self.term(ty, 1),
        };
        let mut operands = vec![count];
        match counting {
            Counting::Up | Counting::Down => {}
            Counting::Between => operands.push(self.operand(ty, 0)),
            Counting::Until => operands.extend([self.operand(ty, 0), self.constant(ty)]),
        }
        let inside = Context {
            exits: context.exits + 1,
            loops: context.loops + 1,
            ..context.apart()
        };
        self.loop_on(counting, &operands, inside);
    }

    fn loop_on(&self, counting: Counting, operands: &[Term<'d>], inside: Context) {
        let counter: Definition = self.draft.name(operands[0].ty());
        let body = self.scope(|| {
            self.keep(self.draft.term(Operand::Named(counter)));
            self.statements(inside);
        });
        self.nest(
            statement(Some(counter), Operation::Loop(counting), operands),
            vec![body],
        );
    }

    /// A branch or a loop that follows from the arguments, so that it may hold barriers.
    fn uniform_construct(&self, context: Context) {
        let inside = Context {
            depth: context.depth + 1,
            ..context
        };
        let bits = (self.parameter() >> self.below(5)) & 3;
        if context.loops < MOST_LOOPS && self.chance(60) {
            let inside = Context {
                loops: context.loops + 1,
                ..inside
            };
            self.loop_on(Counting::Up, &[bits + 1], inside);
        } else {
            self.branch_on(bits.compare(Compare::Ne, self.below(4)), inside);
        }
    }

    /// About a hundred exits or checks in a row, which some drivers turn into as many levels.
    fn long_run(&self, context: Context) {
        let inside = Context {
            exits: 1,
            ..context.apart()
        };
        let are_checks = self.chance(40);
        let body = self.scope(|| {
            let key = self.term(self.integer_type(), 1).resize(Type::I32) % 150;
            for case in 0..80 + self.below(40) {
                if are_checks {
                    self.assertion(inside);
                } else {
                    self.leave_if(key.equals(case), inside, self.breaking(0));
                }
            }
            self.definition(inside);
        });
        self.nest(statement(None, Operation::Block, &[]), vec![body]);
    }

    fn workgroup_operation(&self, _: Context) {
        let result = match self.below(5) {
            0 => return self.draft.effect(Operation::Barrier, &[]),
            1 => {
                let ty = self.atomic_type(Space::Workgroup);
                let operation = Operation::WorkgroupTally(self.pick(members::TALLIES));
                self.draft
                    .value(ty, operation, &[self.term(Type::Bool, 1), self.term(ty, 1)])
            }
            _ => {
                let value = self.term(self.integer_type(), 1);
                self.draft.value(
                    value.ty(),
                    Operation::Exchange,
                    &[value, self.term(Type::I32, 1)],
                )
            }
        };
        self.keep(result);
    }

    fn product(&self) {
        let operation = Operation::Product(self.pick(members::FACTORS));
        if self.abilities.has_operation(operation) {
            let word = || self.term(Type::I32, 1);
            let operands = [word(), word(), word(), self.draft.word(self.below(8))];
            self.keep(self.draft.value(Type::I32, operation, &operands));
        }
    }

    fn subgroup_operation(&self, _: Context) {
        let span = self.pick(members::SPANS);
        let has_floats = !self.palette.floats.is_empty();
        let operation = self.weighted(&[
            (
                10,
                Operation::Reduce(self.pick(members::INTEGER_REDUCTIONS), span),
            ),
            (
                weight(has_floats, 4),
                Operation::Reduce(self.pick(members::FLOAT_REDUCTIONS), span),
            ),
            (4, Operation::Shuffle),
            (1, Operation::Any),
            (1, Operation::All),
            (1, Operation::Rank),
            (1, Operation::Ballot),
        ]);
        if !self.abilities.has_operation(operation) {
            return;
        }
        let on_condition = |ty| self.draft.value(ty, operation, &[self.term(Type::Bool, 1)]);
        let result = match operation {
            Operation::Reduce(reduction, _) if members::FLOAT_REDUCTIONS.contains(&reduction) => {
                let ty = self.pick(&self.palette.floats);
                self.draft.value(ty, operation, &[self.term(Type::I32, 1)])
            }
            Operation::Reduce(Reduction::And | Reduction::Or, _) if self.chance(25) => {
                on_condition(Type::Bool)
            }
            Operation::Reduce(..) => {
                // The lowering reduces short integers in 32 bits.
                let value = self.operand(self.integer_type(), 1);
                let wide = if value.ty() == Type::I64 {
                    Type::I64
                } else {
                    Type::I32
                };
                self.draft
                    .value(wide, operation, &[value.resize(wide)])
                    .resize(value.ty())
            }
            Operation::Shuffle => {
                let operands = [self.term(Type::I32, 1), self.operand(Type::I32, 1)];
                self.draft.value(Type::I32, operation, &operands)
            }
            Operation::Ballot => self.extract(on_condition(Type::I32x4), 0),
            Operation::Rank => on_condition(Type::I32),
            _ => on_condition(Type::Bool),
        };
        self.keep(result);
    }
}
