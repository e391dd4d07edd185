//! The functions and methods of std.
//!
//! The tracer has already turned each call into a row of the table in `stdlib/src/table.rs`. Every
//! family of that table has one exhaustive `match` here, so a new row does not compile until it has
//! an arm. The exception is the `Maths` family, whose functions are device code in
//! `intrinsics/src/portable`.
//!
//! A method has as many arguments as its row says, so the arms index them freely.

mod advance;
mod arithmetic;
mod ascii;
mod consume;
mod convert;
mod defaults;
mod float;
mod function;
mod integer;
mod iterator;
mod jump;
mod merge;
mod option;
mod order;
mod peekable;
mod pieces;
mod range;
mod result;
mod search;
mod select;
mod slice;
mod slice_moves;
mod slice_views;
mod sort;
mod stateful;
mod transmute;
mod wrapper;

pub use arithmetic::{Arithmetic, OnOverflow};
pub use iterator::{Adapter, End};
use spirl_trace::{
    Scalar, StdCallee, Type,
    stdlib::{ArrayFn, BoolFn, IntoIteratorFn, LeftOut, SliceOfFn, StdFn, StdType, Takes, ViewFn},
};

use super::{
    Flow, Lowerer,
    place::{Layer, Place},
    value::{Kind, Num, SOME, Value},
};

/// A call of a method, with its operands evaluated.
struct MethodCall<'a, 'b> {
    /// The method's name, for messages.
    name: &'static str,
    /// The receiver as it is written, which may be a reference.
    receiver: Place<'b>,
    /// What is behind every reference of the receiver.
    referent: Place<'b>,
    /// The arguments after the receiver.
    arguments: &'a [Value<'b>],
    /// The type of the result.
    output: &'a Type,
}

impl<'b> Lowerer<'b> {
    /// A call by path, whose first argument is the receiver if it has one.
    pub fn call_std_by_path(
        &mut self,
        callee: StdCallee,
        arguments: &[Value<'b>],
        output: &Type,
    ) -> Flow<Value<'b>> {
        let function = match callee {
            StdCallee::Listed(function) => function,
            StdCallee::Unary(op) => {
                self.require_number(op.name(), arguments, output)?;
                return self.unary_operator(op, &arguments[0]);
            }
            StdCallee::Binary(op) if let [left, right] = arguments => {
                self.require_number(op.name(), arguments, output)?;
                return self.binary_operator(op, left, right);
            }
            StdCallee::Binary(op) => return self.unsupported_path(op.name(), arguments, output),
            StdCallee::Compare(comparison) => {
                let left = Place::frozen(arguments[0].clone());
                let right = Place::frozen(arguments[1].clone());
                return self.compare(comparison, left, right).map(Value::bool);
            }
            StdCallee::Constructor(variant) => {
                let Type::Adt(adt) = output else {
                    return self.broken("a struct or an enum");
                };
                return Ok(self.construct(adt, variant, arguments.to_vec()));
            }
            StdCallee::Unsupported(name) => return self.unsupported_path(name, arguments, output),
        };

        // A path is matched with its row by name, and so may be a namesake with other arguments.
        let row = function.row();
        if arguments.len() != row.arity + usize::from(row.takes.is_some()) {
            return self.unsupported_path(row.name, arguments, output);
        }
        match function {
            StdFn::Associated(function) => self.associated_function(function, arguments, output),
            StdFn::NonZeroOf(function) => self.non_zero_of(function, &arguments[0], output),
            StdFn::Free(function) => self.free_function(function, arguments, output),
            StdFn::SliceOf(SliceOfFn::FromRef) => self.slice_of_one(&arguments[0], Takes::Shared),
            StdFn::SliceOf(SliceOfFn::FromMut) => self.slice_of_one(&arguments[0], Takes::Unique),
            StdFn::Source(function) => self.source_function(function, arguments),
            method => {
                let receiver = Place::frozen(arguments[0].clone());
                self.call_std_method(method, receiver, &arguments[1..], output)
            }
        }
    }

    /// Calls a function of the table that has a receiver.
    pub fn call_std_method(
        &mut self,
        method: StdFn,
        receiver: Place<'b>,
        arguments: &[Value<'b>],
        output: &Type,
    ) -> Flow<Value<'b>> {
        if let StdFn::Convert(method) = method {
            // A clone stops at the first reference, so the others must not be followed.
            return self.convert_method(method, receiver, output);
        }
        let call = &self.method_call_on(method.row().name, receiver, arguments, output)?;
        match method {
            StdFn::Integer(method) => self.integer_method(method, call),
            StdFn::Signed(method) => self.signed_method(method, call),
            StdFn::Unsigned(method) => self.unsigned_method(method, call),
            StdFn::Wrapping(method) => self.wrapper_method(method, call),
            StdFn::Saturating(method) => self.wrapper_method(method, call),
            StdFn::SignedSaturating(method) => self.wrapper_method(method, call),
            StdFn::UnsignedSaturating(method) => self.wrapper_method(method, call),
            StdFn::NonZero(method) => self.wrapper_method(method, call),
            StdFn::SignedNonZero(method) => self.wrapper_method(method, call),
            StdFn::UnsignedNonZero(method) => self.wrapper_method(method, call),
            StdFn::Ascii(method) => self.ascii_method(method, call),
            StdFn::AnyFloat(method) => self.any_float_method(method, call),
            StdFn::Float(method) => self.float_method(method, call),
            StdFn::Maths(method) => self.maths_method(method, call),
            StdFn::Half(method) => self.half_method(method, call),
            StdFn::Bool(method) => self.bool_method(method, call),
            StdFn::Order(method) => self.order_method(method, call),
            StdFn::Ordering(method) => self.ordering_method(method, call),
            StdFn::Slice(method) => self.slice_method(method, call),
            StdFn::Array(method) => self.array_method(method, call),
            StdFn::View(ViewFn::AsRef | ViewFn::AsMut) => self.array_method(ArrayFn::AsSlice, call),
            StdFn::Option(method) => self.option_method(method, call),
            StdFn::Result(method) => self.result_method(method, call),
            StdFn::ControlFlow(method) => self.control_flow_method(method, call),
            StdFn::Range(method) => self.range_method(method, call),
            StdFn::IntoIterator(IntoIteratorFn::IntoIter) => self.take_iterator(call),
            StdFn::Iterator(method) => self.iterator_method(method, call),
            StdFn::Peekable(method) => self.peekable_method(method, call),
            StdFn::Rest(method) => self.rest_method(method, call),
            StdFn::Convert(_)
            | StdFn::Associated(_)
            | StdFn::NonZeroOf(_)
            | StdFn::Free(_)
            | StdFn::SliceOf(_)
            | StdFn::Source(_) => self.broken("a method"),
        }
    }

    fn method_call_on<'a>(
        &mut self,
        name: &'static str,
        receiver: Place<'b>,
        arguments: &'a [Value<'b>],
        output: &'a Type,
    ) -> Flow<MethodCall<'a, 'b>> {
        Ok(MethodCall {
            name,
            referent: self.peel(receiver.clone())?,
            receiver,
            arguments,
            output,
        })
    }

    /// Takes the first argument of a call by path for a receiver.
    fn as_method_call<'a>(
        &mut self,
        name: &'static str,
        arguments: &'a [Value<'b>],
        output: &'a Type,
    ) -> Flow<MethodCall<'a, 'b>> {
        let [receiver, rest @ ..] = arguments else {
            return self.unsupported_method("its own", name);
        };
        self.method_call_on(name, Place::frozen(receiver.clone()), rest, output)
    }

    /// Refuses an operator's method, or its namesake, unless the first argument is a number.
    fn require_number(
        &mut self,
        name: &'static str,
        arguments: &[Value<'b>],
        output: &Type,
    ) -> Flow<()> {
        let call = self.as_method_call(name, arguments, output)?;
        if matches!(self.layer(&call.referent), Layer::Leaf) || self.is_wrapper(&call.referent) {
            return Ok(());
        }
        self.unsupported_call(&call)
    }

    /// The receiver and then the arguments of a method that takes only scalars.
    fn scalar_operands(&mut self, call: &MethodCall<'_, 'b>) -> Flow<Vec<Num<'b>>> {
        let mut operands = vec![self.scalar_receiver(call)?];
        for argument in call.arguments {
            operands.push(self.num(argument)?);
        }
        Ok(operands)
    }

    /// A trait's method, such as `min`, exists on more types than the compiler implements it for.
    fn scalar_receiver(&mut self, call: &MethodCall<'_, 'b>) -> Flow<Num<'b>> {
        if !matches!(self.layer(&call.referent), Layer::Leaf) {
            return self.unsupported_call(call);
        }
        self.get_num(&call.referent)
    }

    /// The result's type, for a method that always gives a scalar or an `Option` of one.
    fn result_scalar(&self, call: &MethodCall<'_, 'b>) -> Flow<Scalar> {
        let output = match call.output {
            Type::Adt(option) if option.std_type() == Some(StdType::Option) => {
                &option.variants[SOME].fields[0].ty
            }
            output => output,
        };
        let &Type::Scalar(scalar) = output else {
            return self.broken("a method that gives a scalar");
        };
        Ok(scalar)
    }

    fn bool_method(&mut self, method: BoolFn, call: &MethodCall<'_, 'b>) -> Flow<Value<'b>> {
        let condition = self.scalar_receiver(call)?.val;
        let argument = &call.arguments[0];
        match method {
            BoolFn::ThenSome => Ok(Value::option(condition, Some(argument.clone()))),
            BoolFn::Then => {
                let closure = self.callee(argument)?;
                let then = |this: &mut Self| {
                    let value = this.invoke(&closure, Vec::new())?;
                    Ok(this.some(value))
                };
                self.branch(condition, then, |this| Ok(this.none()))
            }
        }
    }

    fn unsupported_method<T>(&self, ty: &str, name: &str) -> Flow<T> {
        self.refuse(format!(
            "`{name}` on {ty} is not supported in device code; spec/std.md lists what is"
        ))
    }

    fn unsupported_path<T>(
        &mut self,
        name: &'static str,
        arguments: &[Value<'b>],
        output: &Type,
    ) -> Flow<T> {
        if let Some(group) = LeftOut::named(name.trim_start_matches("mem::")) {
            return self.refuse(group.refusal(name));
        }
        let call = self.as_method_call(name, arguments, output)?;
        self.unsupported_call(&call)
    }

    /// Refuses a call, and says what its receiver is.
    fn unsupported_call<T>(&mut self, call: &MethodCall<'_, 'b>) -> Flow<T> {
        let ty = match self.layer(&call.referent) {
            Layer::Leaf => match self.get_num(&call.referent)?.ty {
                Scalar::Bool => "`bool`",
                number => number.name(),
            },
            Layer::Sequence => "a slice",
            Layer::Record(Kind::Iterator(_), _) => "this iterator",
            Layer::Enum(adt) | Layer::Record(Kind::Adt(adt, _), _) => match adt.std_type() {
                Some(StdType::Option) => "this `Option`",
                Some(StdType::Result) => "this `Result`",
                Some(StdType::Ordering) => "`Ordering`",
                Some(StdType::Wrapping) => "`Wrapping`",
                Some(StdType::Saturating) => "`Saturating`",
                Some(StdType::NonZero) => "`NonZero`",
                Some(StdType::Reverse | StdType::ControlFlow) | None => "this type",
                Some(_) => "this iterator",
            },
            Layer::Record(..) | Layer::Ref => "this type",
        };
        self.unsupported_method(ty, call.name)
    }
}
