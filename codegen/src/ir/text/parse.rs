//! Reads what the printer writes. It is for tests, so it panics on a mistake.

use std::fmt::Debug;

use rustc_hash::FxHashMap;

use super::code_lines;
use crate::{
    Fault, FaultKind, Trail,
    ir::{
        Access, Binary, Block, Builtin, Compare, Component, Convert, Inst, Intrinsic, Kernel,
        Label, Layout, Location, MatrixAccess, MatrixType, Op, Role, Root, Scope, Shared, Type,
        Unary, Value, Var,
        draft::Draft,
        eval,
        intrinsic::{
            Address, Atomic, AtomicOp, Cooperative, Group, Ordering, Reach, Reduction, Source,
            Sync, Transfer,
        },
        print::{builtin, name},
        verify,
    },
};

const UNARY: &[Unary] = {
    use Unary::*;
    &[
        Not,
        CountOnes,
        ReverseBits,
        HighestBit,
        FNeg,
        FAbs,
        Floor,
        Ceil,
        Trunc,
        RoundEven,
        Sqrt,
        InverseSqrt,
        Exp2,
        Log2,
        Sin,
        Cos,
    ]
};

const BINARY: &[Binary] = {
    use Binary::*;
    &[
        Add, Sub, Mul, UDiv, URem, SDiv, And, Or, Xor, Shl, UShr, SShr, UMin, UMax, SMin, SMax,
        FAdd, FSub, FMul, FDiv, FMin, FMax,
    ]
};

const COMPARE: &[Compare] = {
    use Compare::*;
    &[Eq, Ne, ULt, ULe, SLt, SLe, FEq, FNe, FLt, FLe]
};

const CONVERT: &[Convert] = {
    use Convert::*;
    &[
        Unsigned,
        Signed,
        Bits,
        Float,
        FromUnsigned,
        FromSigned,
        ToUnsigned,
        ToSigned,
        FromHalf,
        ToHalf,
    ]
};

const TYPES: &[Type] = {
    use Type::*;
    &[Bool, I8, I16, I32, I64, F32, F64, I32x2, I32x4]
};

const COMPONENTS: &[Component] = {
    use Component::*;
    &[F16, BF16, TF32, F32, I8, U8, I32, U32, F64]
};

const ROLES: &[Role] = &[Role::A, Role::B, Role::Accumulator];
const SCOPES: &[Scope] = &[Scope::Subgroup, Scope::Workgroup];
const LAYOUTS: &[Layout] = &[Layout::RowMajor, Layout::ColumnMajor, Layout::Packed];

fn builtins() -> Vec<Builtin> {
    let mut all = vec![Builtin::SubgroupId, Builtin::Lane];
    for axis in 0..3 {
        all.push(Builtin::LocalId(axis));
        all.push(Builtin::WorkgroupId(axis));
        all.push(Builtin::WorkgroupCount(axis));
    }
    all
}

/// The intrinsics that tests can name. Add to them as needed.
fn intrinsics() -> Vec<Intrinsic> {
    let mut all = vec![
        Intrinsic::Address(Address(0)),
        Intrinsic::Group(Group::Ballot),
        Intrinsic::Sync(Sync::Faulted),
        Intrinsic::Transfer(Transfer::BlockLoad),
    ];
    for op in [AtomicOp::Load, AtomicOp::Store, AtomicOp::Add] {
        all.push(Intrinsic::Atomic(Atomic {
            op,
            ordering: Ordering::Relaxed,
            reach: Reach::Device,
        }));
    }
    let on_matrices = [
        Cooperative::Open,
        Cooperative::Locate,
        Cooperative::Coordinate(0, false),
        Cooperative::Coordinate(0, true),
        Cooperative::Element(0),
        Cooperative::Element(1),
        Cooperative::Build,
        Cooperative::Recast,
        Cooperative::Transpose,
        Cooperative::Reduce(Reduction::FAdd, false),
        Cooperative::Reduce(Reduction::FAdd, true),
        Cooperative::LoadFragments,
        Cooperative::StoreFragments,
        Cooperative::Clipped(Scope::Subgroup, Layout::RowMajor, Source::Elements),
        Cooperative::Clipped(Scope::Subgroup, Layout::RowMajor, Source::Operand),
    ];
    all.extend(on_matrices.map(Intrinsic::Matrix));
    all
}

/// The kernel that `text` describes. It must be valid.
#[track_caller]
pub(crate) fn parse(text: &str) -> Kernel {
    let mut parser = Parser {
        kernel: Kernel {
            workgroup: [64, 1, 1],
            subgroup_size: Some(32),
            ..Draft::new().0
        },
        lines: code_lines(text).collect::<Vec<_>>().into_iter(),
        rest: "",
        values: FxHashMap::default(),
        vars: FxHashMap::default(),
        labels: FxHashMap::default(),
    };
    parser.kernel.body = parser.block();
    assert_eq!(parser.lines.next(), None, "a brace closes nothing");
    assert_eq!(verify(&parser.kernel), Ok(()), "in:\n{}", parser.kernel);
    parser.kernel
}

struct Parser<'t> {
    kernel: Kernel,
    lines: std::vec::IntoIter<&'t str>,
    /// What is left of the current line.
    rest: &'t str,
    values: FxHashMap<&'t str, Value>,
    vars: FxHashMap<&'t str, Var>,
    labels: FxHashMap<&'t str, Label>,
}

/// Words and punctuation. Spaces and commas only separate them.
impl<'t> Parser<'t> {
    fn is_in_word(c: char) -> bool {
        c.is_alphanumeric() || "_%'.-".contains(c)
    }

    fn advance(&mut self, bytes: usize) {
        self.rest = self.rest[bytes..].trim_start_matches([' ', ',']);
    }

    /// Takes `expected` if it comes next, and is not just the start of a longer word.
    fn eat(&mut self, expected: &str) -> bool {
        let Some(after) = self.rest.strip_prefix(expected) else {
            return false;
        };
        let splits_word =
            expected.ends_with(Self::is_in_word) && after.starts_with(Self::is_in_word);
        if !splits_word {
            self.advance(expected.len());
        }
        !splits_word
    }

    fn expect(&mut self, expected: &str) {
        let is_found = self.eat(expected);
        assert!(is_found, "expected `{expected}` at `{}`", self.rest);
    }

    fn peek(&self) -> &'t str {
        let end = self.rest.find(|c| !Self::is_in_word(c));
        &self.rest[..end.unwrap_or(self.rest.len())]
    }

    fn word(&mut self) -> &'t str {
        let word = self.peek();
        self.advance(word.len());
        word
    }

    fn number(&mut self) -> u32 {
        self.word().parse().expect("a number")
    }

    /// Takes a word such as `p2`, and gives its number.
    fn eat_numbered(&mut self, letter: char) -> Option<u32> {
        let number = self.peek().strip_prefix(letter)?.parse().ok()?;
        self.word();
        Some(number)
    }

    /// Takes `prefix` and the name of one of `variants`.
    fn eat_variant<T: Copy + Debug>(&mut self, prefix: &str, variants: &[T]) -> Option<T> {
        let mut variants = variants.iter().copied();
        variants.find(|variant| self.eat(&format!("{prefix}{}", name(variant))))
    }
}

/// Types and operands.
impl Parser<'_> {
    fn ty(&mut self) -> Type {
        let Some(role) = self.eat_variant("", ROLES) else {
            return self.eat_variant("", TYPES).expect("a type");
        };
        self.expect("<");
        let component = self.eat_variant("", COMPONENTS).expect("a component");
        let (rows, columns) = self.word().split_once('x').expect("a size");
        let scope = self.eat_variant("", SCOPES).unwrap_or(Scope::Subgroup);
        self.expect(">");
        Type::Matrix(MatrixType {
            component,
            role,
            rows: rows.parse().expect("a number of rows"),
            columns: columns.parse().expect("a number of columns"),
            scope,
        })
    }

    fn value(&mut self) -> Value {
        let word = self.word();
        if word.starts_with('%') {
            let value = self.values.get(word);
            return *value.unwrap_or_else(|| panic!("{word} is not defined"));
        }
        let (ty, bits) = constant(word);
        self.kernel.add_value(ty, Some(bits))
    }

    fn values<const N: usize>(&mut self) -> [Value; N] {
        std::array::from_fn(|_| self.value())
    }

    /// The values up to the guard, or to the end of the line.
    fn remaining_values(&mut self) -> Vec<Value> {
        let mut values = Vec::new();
        while !self.peek().is_empty() && self.peek() != "if" {
            values.push(self.value());
        }
        values
    }

    fn subscript(&mut self) -> Value {
        if !self.eat("[") {
            return self.kernel.add_value(Type::I32, Some(0));
        }
        let index = self.value();
        self.expect("]");
        index
    }

    fn eat_access(&mut self) -> Option<Access> {
        let root = match self.eat_numbered('p') {
            Some(index) => Root::Buffer(index),
            None => Root::Shared(self.eat_numbered('s')?),
        };
        let offset = self.subscript();
        self.expect("align");
        Some(Access {
            root,
            offset,
            align: self.number(),
            guard: None,
        })
    }

    fn access(&mut self) -> Access {
        self.eat_access().expect("an access")
    }

    fn matrix_access(&mut self) -> MatrixAccess {
        let access = self.access();
        let layout = self.eat_variant("", LAYOUTS).expect("a layout");
        self.expect("(");
        let stride = self.value();
        self.expect(")");
        MatrixAccess {
            access,
            layout,
            stride,
        }
    }
}

/// Lines.
impl Parser<'_> {
    /// Reads up to a closing brace, or to the end of the text.
    fn block(&mut self) -> Block {
        let mut block = Vec::new();
        while let Some(line) = self.lines.next() {
            self.rest = line;
            if self.eat("}") {
                break;
            }
            if self.eat("shared") {
                self.shared();
            } else if self.eat("var") || self.eat("table") {
                self.var();
            } else {
                block.push(self.inst());
            }
            assert_eq!(self.rest, "", "left over in `{line}`");
        }
        block
    }

    fn shared(&mut self) {
        self.expect(&format!("s{}:", self.kernel.shared.len()));
        let bytes = self.number();
        self.expect("bytes");
        self.kernel.add_shared(Shared::new(bytes, Location::NONE));
    }

    fn var(&mut self) {
        let name = self.word();
        self.expect(":");
        let is_array = self.eat("[");
        let ty = self.ty();
        let mut len = 1;
        if is_array {
            self.expect(";");
            len = self.number();
            self.expect("]");
        }
        let var = self.kernel.add_var(ty, len);
        self.vars.insert(name, var);
        if self.eat("= [") {
            let entries = self.remaining_values().into_iter();
            let table = entries.map(|entry| self.kernel.constant(entry)).collect();
            self.kernel.vars[var.index()].table = table;
            self.expect("]");
        }
    }

    fn inst(&mut self) -> Inst {
        if !self.rest.starts_with('%') {
            return Inst::effect(self.guarded_op(), Location::NONE);
        }
        let name = self.word();
        self.expect(":");
        let ty = self.ty();
        self.expect("=");
        let op = self.guarded_op();
        let result = self.kernel.add_value(ty, None);
        self.values.insert(name, result);
        Inst::defining(result, op, Location::NONE)
    }

    fn guarded_op(&mut self) -> Op {
        let op = self
            .eat_variable()
            .or_else(|| self.eat_arithmetic())
            .or_else(|| self.eat_intrinsic());
        let mut op = op.unwrap_or_else(|| self.keyword_op());
        if self.eat("if") {
            op.set_guard(self.value());
        }
        op
    }

    fn eat_variable(&mut self) -> Option<Op> {
        let var = *self.vars.get(self.peek())?;
        self.word();
        let index = self.subscript();
        if !self.eat("=") {
            return Some(Op::Get { var, index });
        }
        let value = self.value();
        Some(Op::Set { var, index, value })
    }

    fn eat_arithmetic(&mut self) -> Option<Op> {
        if let Some(op) = self.eat_variant("", UNARY) {
            return Some(Op::Unary(op, self.value()));
        }
        if let Some(op) = self.eat_variant("", BINARY) {
            return Some(Op::Binary(op, self.value(), self.value()));
        }
        if let Some(op) = self.eat_variant("", COMPARE) {
            return Some(Op::Compare(op, self.value(), self.value()));
        }
        if let Some(op) = self.eat_variant("convert.", CONVERT) {
            return Some(Op::Convert(op, self.value()));
        }
        if let Some(index) = self.eat_numbered('p') {
            return Some(Op::Param(index));
        }
        if self.rest.starts_with('%') {
            let (vector, word) = self.word().split_once('.').expect("a word of a vector");
            let word = word.parse().expect("an index");
            return Some(Op::Extract(self.values[vector], word));
        }
        let id = builtins().into_iter().find(|&id| self.eat(&builtin(id)))?;
        Some(Op::Builtin(id))
    }

    fn eat_intrinsic(&mut self) -> Option<Op> {
        let mut known = intrinsics().into_iter();
        let intrinsic = known.find(|intrinsic| self.eat(&name(intrinsic.family())))?;
        let access = self.eat_access();
        Some(intrinsic.call(access, self.remaining_values()))
    }

    fn keyword_op(&mut self) -> Op {
        match self.word() {
            "mul_add" => Op::MulAdd(self.values()),
            "select" => Op::Select(self.values()),
            "pack" => Op::Pack(self.remaining_values()),
            "load" => Op::Load(self.access()),
            "store" => Op::Store(self.access(), self.value()),
            "barrier.subgroup" => Op::Barrier(Scope::Subgroup),
            "barrier.workgroup" => Op::Barrier(Scope::Workgroup),
            "any" => Op::Any(self.value()),
            "shuffle" => Op::Shuffle {
                value: self.value(),
                lane: self.value(),
            },
            "matrix.splat" => Op::MatrixSplat(self.value()),
            "matrix.load" => Op::MatrixLoad(self.matrix_access()),
            "matrix.store" => Op::MatrixStore(self.matrix_access(), self.value()),
            "matrix.mul_add" => Op::MatrixMulAdd(self.values()),
            "check" => self.check(),
            "report" => Op::Report(self.value()),
            "if" => self.branch(),
            "block" => Op::Block(self.new_label(), self.body()),
            "loop" => Op::Loop(self.new_label(), self.body()),
            "break" => {
                let name = self.word();
                Op::Break(self.labels[name])
            }
            "return" => Op::Return,
            unknown => panic!("`{unknown}` is not an operation"),
        }
    }

    fn check(&mut self) -> Op {
        let condition = self.value();
        self.expect("else fault");
        let fault = self.number();
        self.eat("(OutOfBounds)");
        while self.kernel.faults.len() <= fault as usize {
            let listed = Fault::new(FaultKind::OutOfBounds, "", Trail::default());
            self.kernel.faults.push(listed);
        }
        Op::Check(condition, fault)
    }

    fn branch(&mut self) -> Op {
        let condition = self.value();
        let then = self.body();
        let otherwise = if self.eat("else") {
            self.body()
        } else {
            Vec::new()
        };
        Op::If {
            condition,
            then,
            otherwise,
        }
    }

    fn new_label(&mut self) -> Label {
        let name = self.word();
        let label = self.kernel.add_label();
        self.labels.insert(name, label);
        label
    }

    fn body(&mut self) -> Block {
        self.expect("{");
        self.block()
    }
}

/// The type and the bits of a constant.
fn constant(word: &str) -> (Type, u64) {
    if let Ok(truth) = word.parse::<bool>() {
        return (Type::Bool, truth.into());
    }
    let (digits, suffix) = word.split_once('_').unwrap_or((word, "i32"));
    let ty = TYPES.iter().find(|ty| name(ty) == suffix);
    let ty = *ty.unwrap_or_else(|| panic!("`{word}` is not a constant"));
    let bits = if ty.is_float() {
        digits.parse().ok().map(|value| eval::float_bits(ty, value))
    } else if let Some(hexadecimal) = digits.strip_prefix("0x") {
        u64::from_str_radix(hexadecimal, 16).ok()
    } else {
        digits.parse::<i64>().ok().map(|value| value as u64)
    };
    let bits = bits.unwrap_or_else(|| panic!("`{word}` is not a constant"));
    (ty, bits & ty.mask())
}
