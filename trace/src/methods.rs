//! Turns a call of std into a row of the table in `spirl-stdlib`. Past this point nothing goes by
//! a name.
//!
//! Tracing never executes std's functions, since placeholders could make them panic. A path says
//! for itself that it is std's. A method call does not: a user's trait can take over any of std's
//! methods by an earlier form of receiver, so [`Lookup`] must first rule that out.

use spirl_stdlib::{
    AssociatedFn, BinaryOp, Comparison, ConvertFn, Derive, Family, Origin, Row, StdFn, StdType,
    Takes, UnaryOp, rows_named,
};

use crate::{
    Adt, Scalar, Type,
    lookup::{Candidate, Knowledge, Lookup},
    paths,
};

/// What a call of std is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StdCallee {
    /// A row of the table.
    Listed(StdFn),
    /// `Neg::neg` or `Not::not`, called by its path.
    Unary(UnaryOp),
    /// `Add::add` or its like, called by its path.
    Binary(BinaryOp),
    /// `PartialEq::eq`, `PartialOrd::lt` or their like, called by its path.
    Compare(Comparison),
    /// The constructor of the result's variant with this index, which is passed as a function.
    Constructor(usize),
    /// A function with this name and no row. It is refused only if the lowering reaches it.
    Unsupported(&'static str),
}

impl StdCallee {
    /// The function of std whose `type_name` is `path`. `first` is the type of its first argument
    /// that is no closure.
    pub(crate) fn by_path(path: &'static str, first: Option<&Type>) -> Self {
        let name = paths::std_name(path);
        // An iterator has methods of the same names, and a range has both.
        if paths::trait_of(path).is_some_and(|it| it.starts_with("core::cmp::"))
            && let Some(comparison) = Comparison::named(name)
        {
            return Self::Compare(comparison);
        }
        let of_non_zero = || {
            let is_its_own = path.starts_with("core::num::nonzero::NonZero<");
            Family::NonZeroOf.find(name).filter(|_| is_its_own)
        };
        let of_receiver = || {
            let receiver = first?;
            find(inherent_families(receiver), name).or_else(|| find(trait_families(receiver), name))
        };
        let row = free_function(path)
            .or_else(of_non_zero)
            .or_else(|| find(&[Family::Associated, Family::Convert], name))
            .or_else(of_receiver);
        if let Some(row) = row {
            Self::Listed(row.function)
        } else if let Some(op) = UnaryOp::named(name) {
            Self::Unary(op)
        } else if let Some(op) = BinaryOp::named(name) {
            Self::Binary(op)
        } else {
            Self::Unsupported(name)
        }
    }

    /// Whether this function of a trait, on these types, may run an impl of the user's.
    pub(crate) fn may_be_users<'a>(
        self,
        operands: impl IntoIterator<Item = &'a Type>,
        result: &Type,
    ) -> bool {
        let made = match (self, result) {
            // Every impl of `Zeroable` must give zeros.
            (Self::Listed(StdFn::Associated(AssociatedFn::Zeroed)), _) => return false,
            (
                Self::Listed(
                    StdFn::Associated(AssociatedFn::TryFrom) | StdFn::Convert(ConvertFn::TryInto),
                ),
                Type::Adt(result),
            ) => &result.variants[0].fields[0].ty,
            _ => result,
        };
        made.is_users() || operands.into_iter().any(Type::is_users)
    }
}

impl Adt {
    /// Which of std's types it is, among those that the compiler knows.
    pub fn std_type(&self) -> Option<StdType> {
        StdType::named(self.name).filter(|_| self.is_std)
    }

    /// Whether the trait is known to work on it field by field.
    pub fn has_derive(&self, derive: Derive) -> bool {
        self.derives.contains(&derive.name())
    }
}

fn find(families: &[Family], name: &str) -> Option<&'static Row> {
    families.iter().find_map(|family| family.find(name))
}

fn free_function(path: &'static str) -> Option<&'static Row> {
    let (module, name) = paths::free_function(path)?;
    rows_named(name).find(|row| row.origin == Origin::Module(module))
}

/// The families of inherent methods that a type has, behind any references.
fn inherent_families(ty: &Type) -> &'static [Family] {
    match ty.peeled() {
        Type::Scalar(Scalar::Bool) => &[Family::Bool],
        Type::Scalar(Scalar::U8) => &[Family::Integer, Family::Unsigned, Family::Ascii],
        Type::Scalar(scalar) if scalar.is_signed() => &[Family::Integer, Family::Signed],
        Type::Scalar(scalar) if scalar.is_int() => &[Family::Integer, Family::Unsigned],
        Type::Scalar(scalar) if scalar.is_half() => &[Family::AnyFloat, Family::Half],
        Type::Scalar(_) => &[Family::AnyFloat, Family::Float, Family::Maths],
        Type::Slice(_) => &[Family::Slice],
        Type::Array(..) => &[Family::Array, Family::Slice],
        Type::Iterator => &[Family::Peekable, Family::Rest],
        Type::Adt(adt) => match adt.std_type() {
            Some(StdType::ControlFlow) => &[Family::ControlFlow],
            Some(StdType::Option) => &[Family::Option],
            Some(StdType::Result) => &[Family::Result],
            Some(StdType::Ordering) => &[Family::Ordering],
            Some(
                StdType::Range
                | StdType::RangeInclusive
                | StdType::RangeFrom
                | StdType::RangeTo
                | StdType::RangeToInclusive,
            ) => &[Family::Range],
            Some(wrapper @ (StdType::Wrapping | StdType::Saturating | StdType::NonZero)) => {
                wrapper_families(wrapper, &adt.variants[0].fields[0].ty)
            }
            Some(StdType::RangeFull | StdType::Reverse | StdType::ArrayWindows) | None => &[],
        },
        _ => &[],
    }
}

/// The families of inherent methods of a `Wrapping`, a `Saturating` or a `NonZero` of `number`.
fn wrapper_families(wrapper: StdType, number: &Type) -> &'static [Family] {
    let is_signed = match number {
        Type::Scalar(scalar) if scalar.is_int() => scalar.is_signed(),
        _ => return &[],
    };
    match (wrapper, is_signed) {
        (StdType::Saturating, true) => &[Family::Saturating, Family::SignedSaturating],
        (StdType::Saturating, false) => &[Family::Saturating, Family::UnsignedSaturating],
        (StdType::NonZero, true) => &[Family::NonZero, Family::SignedNonZero],
        (StdType::NonZero, false) => &[Family::NonZero, Family::UnsignedNonZero],
        _ => &[Family::Wrapping],
    }
}

/// The families of traits' methods that the compiler implements for a type, behind any references.
/// [`Family::Convert`] is left out: every type has it, but it may run an impl of the user's.
fn trait_families(ty: &Type) -> &'static [Family] {
    const ITERATORS: &[Family] = &[Family::IntoIterator, Family::Iterator];
    const ORDERED_SOURCES: &[Family] = &[Family::IntoIterator, Family::Order];
    match ty.peeled() {
        Type::Scalar(_) => &[Family::Order],
        Type::Slice(_) | Type::Array(..) => &[Family::IntoIterator, Family::Order, Family::View],
        Type::Iterator => ITERATORS,
        Type::Adt(adt) => match adt.std_type() {
            Some(
                StdType::Range
                | StdType::RangeInclusive
                | StdType::RangeFrom
                | StdType::ArrayWindows,
            ) => ITERATORS,
            Some(StdType::Option | StdType::Result) => ORDERED_SOURCES,
            Some(StdType::Ordering | StdType::Reverse) => &[Family::Order],
            Some(wrapper) if wrapper.wraps_number() => &[Family::Order],
            // A tuple has no name.
            None if adt.name.is_empty() => &[Family::Order],
            _ => &[],
        },
        _ => &[],
    }
}

/// The method of std that a call reaches on the target of a user's `Deref`.
pub(crate) fn of_target(target: &Type, name: &str, arguments: usize) -> Option<StdFn> {
    let row = find(inherent_families(target), name)
        .or_else(|| find(trait_families(target), name))
        .or_else(|| Some(StdFn::Convert(ConvertFn::Clone).row()).filter(|row| row.name == name))?;
    (row.arity == arguments).then_some(row.function)
}

impl Lookup {
    /// The method of std that the call is sure to reach, if the compiler implements it. That
    /// leaves out `clone`, `into` and `try_into`.
    pub(crate) fn std_method(&self, receiver: &Type, name: &str) -> Option<StdFn> {
        if let Some(row) = find(inherent_families(receiver), name) {
            let is_reached =
                self.knowledge == Knowledge::Builtin && self.reaches_inherent(receiver, row);
            return is_reached.then_some(row.function);
        }
        let row = find(trait_families(receiver), name)?;
        self.reaches_trait(row).then_some(row.function)
    }

    /// The method of `Iterator`, `Ord` or their kin that the call reaches on a user's type, unless
    /// the type has its own of that name.
    pub(crate) fn provided_method(&self, name: &str, arguments: usize) -> Option<StdFn> {
        let families = [Family::Order, Family::IntoIterator, Family::Iterator];
        let mut rows = families.iter().filter_map(|family| family.find(name));
        let row = rows.find(|row| row.arity == arguments)?;
        self.reaches_trait(row).then_some(row.function)
    }

    /// Whether the call is sure to reach `AsRef::as_ref` or `AsMut::as_mut`.
    pub(crate) fn reaches_view(&self, name: &str) -> bool {
        Family::View
            .find(name)
            .is_some_and(|row| self.reaches_trait(row))
    }

    /// `clone`, `into` or `try_into`, if the call is sure to reach that.
    pub(crate) fn conversion(&self, receiver: &Type, name: &str) -> Option<StdFn> {
        let row = Family::Convert.find(name)?;
        // The candidate for `clone` is that of the type behind any `&mut`, so the positions of the
        // reference itself must be shown to be free.
        let skips_reference = row.borrows_receiver() && matches!(receiver, Type::Ref(_, true));
        let is_reached = (!skips_reference || self.reaches_mirror) && self.reaches_trait(row);
        is_reached.then_some(row.function)
    }

    /// Whether an inherent method applies, and every position before its own is free.
    fn reaches_inherent(&self, receiver: &Type, row: &Row) -> bool {
        let passes_references = receiver.depth() == 0 || self.reaches_mirror;
        let applies = self.candidate == Candidate::StdInherent;
        if !row.borrows_receiver() {
            return passes_references && (applies || !row.is_conditional);
        }
        let Some(borrowing) = self.borrowing.filter(|_| applies) else {
            return false;
        };

        let owner = receiver.peeled();
        let held = receiver.held();
        // An array finds its slice's methods only after all three of its own positions.
        let unsizes = matches!(owner, Type::Array(..)) && matches!(row.function, StdFn::Slice(_));
        if row.takes == Some(held) && !unsizes {
            // The method takes the innermost reference as it is.
            return receiver.depth() == 1 || self.reaches_mirror;
        }

        // Otherwise the search gets to the owner, and tries it by value, by `&` and by `&mut`.
        let stops_at_shared = row.takes == Some(Takes::Shared) && !unsizes;
        let passes_value = borrowing.is_borrowed || matches!(owner, Type::Slice(_));
        let passes_shared = borrowing.shared_reaches_mirror || stops_at_shared;
        let passes_unique = borrowing.unique_reaches_mirror || (held != Takes::Unique && !unsizes);
        passes_references && passes_value && passes_shared && passes_unique
    }

    /// Whether the method of one of std's traits applies, and every position before its own is
    /// free.
    fn reaches_trait(&self, row: &Row) -> bool {
        match (self.candidate, self.borrowing) {
            (Candidate::TakenAsIs, _) => true,
            (Candidate::TakenBorrowed, Some(borrowing)) => {
                let passes_shared = borrowing.shared_reaches_mirror || !row.writes_receiver();
                borrowing.is_borrowed && passes_shared
            }
            _ => false,
        }
    }
}
