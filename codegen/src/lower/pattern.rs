//! Patterns: testing a place against one, and then binding its names.
//!
//! Those are two steps, [`Lowerer::attempt`] and [`Lowerer::commit`], so that the caller can branch
//! in between. The names' values are read only inside that branch.
//!
//! An or-pattern that binds names takes their values from different places, by which alternative
//! matched. So a pattern is first multiplied out into *choices*, each of which picks one
//! alternative of every such or-pattern. `(A(x) | B(x), 0 | 1)` has two, `(A(x), 0 | 1)` and
//! `(B(x), 0 | 1)`. They are tried in Rust's order, and the first that matches gives the values.

use spirl_trace::{
    Adt, Scalar,
    lookup::leads::Implicit,
    stdlib::Comparison,
    tree::{self, Bound, Expr, Mode, Pattern},
};

use super::{
    Flow, Lowerer,
    place::{Layer, Place},
    value::{Kind, Value},
};
use crate::{CompileError, build::Val};

/// The most [`Choice`]s in one pattern.
const MAX_CHOICES: usize = 256;

/// One alternative of an or-pattern.
#[derive(Clone, Copy)]
struct Pick {
    /// All the alternatives, whose address identifies the or-pattern.
    cases: &'static [Pattern],
    case: &'static Pattern,
}

/// An alternative for each or-pattern whose alternatives can be told apart.
type Choice = Vec<Pick>;

/// A choice that may match.
struct Tried<'b> {
    choice: Choice,
    /// Whether it or an earlier one matched.
    has_matched: Val<'b>,
}

/// The outcome of testing a pattern.
pub struct Attempt<'b> {
    pub matches: Val<'b>,
    tried: Vec<Tried<'b>>,
}

/// A name, or the left side of an assignment, and the value that it gets.
struct Assignment<'b> {
    to: &'static Pattern,
    value: Value<'b>,
}

/// How a plain name binds what it meets: what Rust calls the default binding mode.
#[derive(Clone, Copy, PartialEq, Eq)]
enum DefaultMode {
    Move,
    /// The pattern has gone through a reference that it does not spell out.
    Ref,
}

/// A tuple, struct or slice pattern, laid over a place.
struct Destructured<'b> {
    /// Whether the place has the pattern's variant or length.
    fits: Val<'b>,
    parts: Vec<Part<'b>>,
}

/// A sub-pattern, and the part of the place that it meets.
struct Part<'b> {
    pattern: &'static Pattern,
    place: Place<'b>,
}

fn children(pattern: &'static Pattern) -> Vec<&'static Pattern> {
    match *pattern {
        Pattern::Bind { inner, .. } => Vec::from_iter(inner),
        Pattern::Deref(inner) => vec![inner],
        Pattern::Or(elements) | Pattern::Tuple { elements, .. } | Pattern::Slice(elements) => {
            elements.iter().collect()
        }
        Pattern::Struct { fields, .. } => fields.iter().map(|(_, field)| field).collect(),
        Pattern::Wild
        | Pattern::Rest
        | Pattern::Place(_)
        | Pattern::Value(_)
        | Pattern::Range { .. } => Vec::new(),
    }
}

/// Whether `test` holds for the pattern or for any inside it.
fn any(pattern: &'static Pattern, test: fn(&Pattern) -> bool) -> bool {
    test(pattern) || children(pattern).into_iter().any(|child| any(child, test))
}

fn binds(pattern: &'static Pattern) -> bool {
    any(pattern, |it| {
        matches!(it, Pattern::Bind { .. } | Pattern::Place(_))
    })
}

/// Whether the pattern has a `ref mut`, and so needs a place that can be written.
pub fn borrows_mutably(pattern: &'static Pattern) -> bool {
    any(
        pattern,
        |it| matches!(it, Pattern::Bind { mode, .. } if *mode == Mode::RefMut),
    )
}

/// Whether it is `..` or `name @ ..`.
fn is_rest(pattern: &Pattern) -> bool {
    match pattern {
        Pattern::Bind { inner, .. } => matches!(inner, Some(Pattern::Rest)),
        _ => matches!(pattern, Pattern::Rest),
    }
}

/// The name of the variant, in a pattern that is nothing else.
fn bare_variant(pattern: &Pattern) -> Option<&'static str> {
    match *pattern {
        Pattern::Tuple { name, elements: [] } => Some(name),
        _ => None,
    }
}

/// Whether no value can match both.
fn are_distinct(first: &Pattern, second: &Pattern) -> bool {
    if let (Pattern::Value(Bound::Int(x)), Pattern::Value(Bound::Int(y))) = (first, second) {
        return x != y;
    }
    matches!((bare_variant(first), bare_variant(second)), (Some(x), Some(y)) if x != y)
}

/// Whether two alternatives of an or-pattern might both match.
fn may_overlap(cases: &[Pattern]) -> bool {
    let mut cases_with_earlier = cases.iter().zip(0..).map(|(case, at)| (case, &cases[..at]));
    cases_with_earlier.any(|(case, earlier)| !earlier.iter().all(|it| are_distinct(case, it)))
}

/// Every choice, in the order in which Rust tries them. A guard runs again for each alternative
/// that matches, so under one, alternatives that may overlap are choices too.
fn choices(pattern: &'static Pattern, has_guard: bool) -> Vec<Choice> {
    if let Pattern::Or(cases) = *pattern
        && (binds(pattern) || (has_guard && may_overlap(cases)))
    {
        let mut all = Vec::new();
        for case in cases {
            for mut choice in choices(case, has_guard) {
                choice.insert(0, Pick { cases, case });
                all.push(choice);
            }
        }
        return all;
    }

    // The product of the children's choices, cut short once it is past the limit.
    let mut all = vec![Choice::new()];
    for child in children(pattern) {
        let inner = choices(child, has_guard);
        let product = all.iter().flat_map(|first| {
            inner
                .iter()
                .map(move |second| [&first[..], second].concat())
        });
        all = product.take(MAX_CHOICES + 1).collect();
    }
    all
}

/// The alternative that a choice picks from this or-pattern, if it picks one.
fn chosen(choice: &Choice, cases: &'static [Pattern]) -> Option<&'static Pattern> {
    let pick = choice.iter().find(|pick| std::ptr::eq(pick.cases, cases))?;
    Some(pick.case)
}

impl<'b> Lowerer<'b> {
    /// Tests a place against a pattern and its guard.
    pub fn attempt(
        &mut self,
        pattern: &'static Pattern,
        place: &Place<'b>,
        guard: Option<&'static Expr>,
    ) -> Flow<Attempt<'b>> {
        let choices = self.limited_choices(pattern, guard.is_some())?;
        let mut matches = self.b.bool(false);
        let mut tried = Vec::new();
        for choice in choices {
            let has_matched = self.or(matches, |this| {
                this.test_with_guard(pattern, place, &choice, guard)
            })?;
            // A choice that is known to add nothing need not be bound.
            if has_matched.id != matches.id {
                tried.push(Tried {
                    choice,
                    has_matched,
                });
            }
            matches = has_matched;
        }
        Ok(Attempt { matches, tried })
    }

    fn limited_choices(&self, pattern: &'static Pattern, has_guard: bool) -> Flow<Vec<Choice>> {
        let choices = choices(pattern, has_guard);
        if choices.len() > MAX_CHOICES {
            let message = format!(
                "this pattern can match in more than {MAX_CHOICES} ways: match its parts one at a \
                 time"
            );
            return self.fail(CompileError::limit(message));
        }
        Ok(choices)
    }

    /// Runs `guarded`, with the names bound, for each way in which a pattern matches.
    pub fn each_match(
        &mut self,
        pattern: &'static Pattern,
        place: &Place<'b>,
        guarded: &dyn Fn(&mut Self) -> Flow<Value<'b>>,
    ) -> Flow<()> {
        for choice in self.limited_choices(pattern, true)? {
            let matches = self.test_pattern(pattern, place, &choice)?;
            self.when(matches, |this| {
                this.bind_choice(pattern, place, &choice)?;
                guarded(this).map(drop)
            })?;
        }
        Ok(())
    }

    fn test_with_guard(
        &mut self,
        pattern: &'static Pattern,
        place: &Place<'b>,
        choice: &Choice,
        guard: Option<&'static Expr>,
    ) -> Flow<Val<'b>> {
        let matches = self.test_pattern(pattern, place, choice)?;
        let Some(guard) = guard else {
            return Ok(matches);
        };
        self.and(matches, |this| {
            this.bind_choice(pattern, place, choice)?;
            this.condition(guard)
        })
    }

    /// Binds the names of a pattern that has matched.
    pub fn commit(
        &mut self,
        pattern: &'static Pattern,
        place: &Place<'b>,
        attempt: &Attempt<'b>,
    ) -> Flow<()> {
        let mut names = Vec::new();
        let values = self.first_match(pattern, place, &attempt.tried, &mut names)?;
        let Value::Record(_, values) = values else {
            return self.broken("a tuple of the values of a pattern's names");
        };
        for (name, value) in names.into_iter().zip(values.iter()) {
            self.assign_name(name, value.clone())?;
        }
        Ok(())
    }

    /// The values of the names, as a tuple, from the first choice that matched. The names are put
    /// in `names`, in the same order.
    fn first_match(
        &mut self,
        pattern: &'static Pattern,
        place: &Place<'b>,
        tried: &[Tried<'b>],
        names: &mut Vec<&'static Pattern>,
    ) -> Flow<Value<'b>> {
        let [first, rest @ ..] = tried else {
            return self.panic("a pattern that cannot match was bound");
        };
        let values = |this: &mut Self| {
            let mut assignments = this.assignments(pattern, place, &first.choice)?;
            // Alternatives may write their names in different orders.
            assignments.sort_by_key(|assignment| match *assignment.to {
                Pattern::Bind { binding, .. } => binding,
                _ => 0,
            });
            *names = assignments.iter().map(|it| it.to).collect();
            let values: Vec<_> = assignments.into_iter().map(|it| it.value).collect();
            Ok(Value::tuple(values))
        };
        let is_first = if rest.is_empty() {
            self.b.bool(true)
        } else {
            first.has_matched
        };
        self.branch(is_first, values, |this| {
            this.first_match(pattern, place, rest, &mut Vec::new())
        })
    }

    /// Binds a pattern that cannot fail.
    pub fn bind(&mut self, pattern: &'static Pattern, place: &Place<'b>) -> Flow<()> {
        if any(pattern, |it| matches!(it, Pattern::Or(_))) {
            let attempt = self.attempt(pattern, place, None)?;
            return self.commit(pattern, place, &attempt);
        }
        self.bind_choice(pattern, place, &Choice::new())
    }

    /// Like [`Lowerer::bind`], for a value that is in no place yet.
    pub fn bind_value(&mut self, pattern: &'static Pattern, value: Value<'b>) -> Flow<()> {
        let place = if borrows_mutably(pattern) {
            self.cell(&value)?
        } else {
            Place::frozen(value)
        };
        self.bind(pattern, &place)
    }

    /// Reads every value before it assigns any, as `(a, b) = (b, a)` needs.
    fn bind_choice(
        &mut self,
        pattern: &'static Pattern,
        place: &Place<'b>,
        choice: &Choice,
    ) -> Flow<()> {
        for Assignment { to, value } in self.assignments(pattern, place, choice)? {
            self.assign_name(to, value)?;
        }
        Ok(())
    }

    /// `let pattern;`
    pub fn declare_unset(&mut self, pattern: &'static Pattern) {
        if let Pattern::Bind { binding, ty, .. } = *pattern {
            self.note_assigned_type(binding, ty);
            let place = self.empty_cell();
            self.frame().bindings[binding as usize] = Some(place);
        }
        for child in children(pattern) {
            self.declare_unset(child);
        }
    }

    fn assign_name(&mut self, to: &'static Pattern, value: Value<'b>) -> Flow<()> {
        match *to {
            Pattern::Place(expr) => {
                let place = self.place(expr, true)?;
                let value = self.coerce_to_local(value, expr)?;
                let value = self.coerce_like(value, &place)?;
                self.write(&place, &value)
            }
            Pattern::Bind {
                binding, ty, mode, ..
            } => self.declare_local(binding, ty, mode, value),
            _ => self.broken("a name or a place to assign to"),
        }
    }

    fn declare_local(
        &mut self,
        binding: tree::Binding,
        ty: Option<tree::Slot>,
        mode: Mode,
        mut value: Value<'b>,
    ) -> Flow<()> {
        if let Some(slot) = ty {
            let ty = self.slot(slot);
            value = self.coerce(value, ty)?;
        }
        self.name_memory(binding, &value);
        // A closure that borrows is `mut` for the sake of its captures, and never changes itself.
        let is_borrowing_closure =
            matches!(&value, Value::Record(Kind::Closure(closure), _) if !closure.tree.is_move);
        let may_change = mode == Mode::Mutable && !is_borrowing_closure;
        if may_change {
            self.note_assigned_type(binding, ty);
        }
        // An array goes into variables now, and not each time that a loop indexes it.
        let has_array = value.any(&|part| matches!(part, Value::Array(_)) && !part.is_constant());
        let place = if may_change || has_array {
            self.cell(&value)?
        } else {
            Place::frozen(value)
        };
        self.frame().bindings[binding as usize] = Some(place);
        Ok(())
    }

    /// What each name of a pattern that has matched gets.
    fn assignments(
        &mut self,
        pattern: &'static Pattern,
        place: &Place<'b>,
        choice: &Choice,
    ) -> Flow<Vec<Assignment<'b>>> {
        let mut found = Vec::new();
        self.find_assignments(pattern, place, choice, DefaultMode::Move, &mut found)?;
        Ok(found)
    }

    fn find_assignments(
        &mut self,
        pattern: &'static Pattern,
        place: &Place<'b>,
        choice: &Choice,
        default: DefaultMode,
        found: &mut Vec<Assignment<'b>>,
    ) -> Flow<()> {
        if !binds(pattern) {
            return Ok(());
        }
        match *pattern {
            Pattern::Place(_) => {
                let value = self.read(place)?;
                found.push(Assignment { to: pattern, value });
            }
            Pattern::Bind { mode, inner, .. } => {
                let is_borrowed = match mode {
                    Mode::Ref | Mode::RefMut => true,
                    Mode::Value => default == DefaultMode::Ref,
                    Mode::Mutable => false,
                };
                let value = if is_borrowed {
                    self.reference(place.clone())?
                } else {
                    self.read(place)?
                };
                found.push(Assignment { to: pattern, value });
                if let Some(inner) = inner {
                    self.find_assignments(inner, place, choice, default, found)?;
                }
            }
            Pattern::Deref(inner) => {
                let referent = self.deref(place)?;
                self.find_assignments(inner, &referent, choice, DefaultMode::Move, found)?;
            }
            Pattern::Or(cases) => {
                let case = chosen(choice, cases).unwrap_or(&cases[0]);
                self.find_assignments(case, place, choice, default, found)?;
            }
            Pattern::Tuple { .. } | Pattern::Struct { .. } | Pattern::Slice(_) => {
                let default = match self.layer(place) {
                    Layer::Ref => DefaultMode::Ref,
                    _ => default,
                };
                for part in self.destructure(pattern, place)?.parts {
                    self.find_assignments(part.pattern, &part.place, choice, default, found)?;
                }
            }
            Pattern::Wild | Pattern::Rest | Pattern::Value(_) | Pattern::Range { .. } => {}
        }
        Ok(())
    }

    /// Whether a place matches one choice of a pattern.
    fn test_pattern(
        &mut self,
        pattern: &'static Pattern,
        place: &Place<'b>,
        choice: &Choice,
    ) -> Flow<Val<'b>> {
        let always = self.b.bool(true);
        match *pattern {
            Pattern::Wild | Pattern::Rest | Pattern::Place(_) => Ok(always),
            Pattern::Bind { inner, .. } => match inner {
                Some(inner) => self.test_pattern(inner, place, choice),
                None => Ok(always),
            },
            Pattern::Deref(inner) => {
                let referent = self.deref(place)?;
                self.test_pattern(inner, &referent, choice)
            }
            Pattern::Or(cases) => {
                if let Some(case) = chosen(choice, cases) {
                    return self.test_pattern(case, place, choice);
                }
                let mut matches = !always;
                for case in cases {
                    matches = self.or(matches, |this| this.test_pattern(case, place, choice))?;
                }
                Ok(matches)
            }
            Pattern::Value(ref value) => self.test_bound(Comparison::Eq, place, value),
            Pattern::Range {
                ref start,
                ref end,
                is_inclusive,
            } => {
                let is_above = match start {
                    Some(start) => self.test_bound(Comparison::Ge, place, start)?,
                    None => always,
                };
                let is_below = match end {
                    Some(end) if is_inclusive => self.test_bound(Comparison::Le, place, end)?,
                    Some(end) => self.test_bound(Comparison::Lt, place, end)?,
                    None => always,
                };
                Ok(is_above & is_below)
            }
            Pattern::Tuple { .. } | Pattern::Struct { .. } | Pattern::Slice(_) => {
                let Destructured { fits, parts } = self.destructure(pattern, place)?;
                let mut matches = fits;
                for Part { pattern, place } in parts {
                    matches =
                        self.and(matches, |this| this.test_pattern(pattern, &place, choice))?;
                }
                Ok(matches)
            }
        }
    }

    /// `place <comparison> bound`
    fn test_bound(
        &mut self,
        comparison: Comparison,
        place: &Place<'b>,
        bound: &Bound,
    ) -> Flow<Val<'b>> {
        let value = match *bound {
            Bound::Constant(site) => self.constant(site)?,
            Bound::Int(value) => {
                let subject = self.get_num(place)?;
                subject.with(subject.val.like_integer(value))
            }
            Bound::Float { single, double } => {
                let subject = self.get_num(place)?;
                let is_single = subject.ty == Scalar::F32;
                let bits = if is_single { single.into() } else { double };
                subject.with(subject.val.like(bits))
            }
        };
        // rustc allows a constant in a pattern only if its equality is derived.
        self.compare_by_fields(comparison, place.clone(), Place::frozen(value))
    }

    fn destructure(
        &mut self,
        pattern: &'static Pattern,
        place: &Place<'b>,
    ) -> Flow<Destructured<'b>> {
        let mut place = self.peel(place.clone())?;
        // A pattern never goes through a `Deref`, but what it meets may have been coerced by one.
        if let Some(adt) = self.own_type(&place)
            && adt.leads.iter().any(|lead| lead.method == Implicit::Deref)
            && let Pattern::Tuple { name, .. } | Pattern::Struct { name, .. } = *pattern
            && !(adt.is_enum || name == adt.name || name == "Self")
        {
            return self.mismatch("the type that the pattern names");
        }
        let mut fits = self.b.bool(true);
        if let Layer::Enum(adt) = self.layer(&place)
            && let Pattern::Tuple { name, .. } | Pattern::Struct { name, .. } = *pattern
        {
            let variant = self.variant_named(&adt, name)?;
            let Some(fields) = self.variant(&place, variant) else {
                return Ok(Destructured {
                    fits: !fits,
                    parts: Vec::new(),
                });
            };
            fits = self.tag(&place)?.eq(variant as u64);
            place = fields;
        }

        let parts = match (pattern, self.layer(&place)) {
            (Pattern::Struct { fields, .. }, _) => {
                let mut parts = Vec::new();
                for (name, pattern) in *fields {
                    let place = self.named_field(&place, name)?;
                    parts.push(Part { pattern, place });
                }
                parts
            }
            (Pattern::Tuple { elements, .. }, Layer::Record(_, len))
                if len == elements.len() || elements.iter().any(is_rest) =>
            {
                self.destructure_tuple(elements, &place, len)?
            }
            (Pattern::Slice(elements), Layer::Sequence) => {
                return self.destructure_slice(elements, &place);
            }
            _ => {
                return self.refuse(
                    "this pattern names a constant that is not in capitals, or a variant under \
                     another name: write the constant in capitals, or the variant as `Enum::Name`",
                );
            }
        };
        Ok(Destructured { fits, parts })
    }

    /// Patterns before `..` count from the first of `len` fields, and those after it from the last.
    fn destructure_tuple(
        &mut self,
        elements: &'static [Pattern],
        record: &Place<'b>,
        len: usize,
    ) -> Flow<Vec<Part<'b>>> {
        let rest = elements.iter().position(is_rest);
        let mut parts = Vec::new();
        for (position, pattern) in elements.iter().enumerate() {
            let field = match rest {
                Some(rest) if position == rest => continue,
                Some(rest) if position > rest => len - (elements.len() - position),
                _ => position,
            };
            let place = self.field(record, field)?;
            parts.push(Part { pattern, place });
        }
        Ok(parts)
    }

    fn destructure_slice(
        &mut self,
        elements: &'static [Pattern],
        place: &Place<'b>,
    ) -> Flow<Destructured<'b>> {
        let (sequence, len) = self.sequence(place)?;
        let rest = elements.iter().position(is_rest);
        let count = elements.len() as u64;
        let fits = match rest {
            Some(_) => !len.ult(count - 1),
            None => len.eq(count),
        };
        let mut parts = Vec::new();
        for (position, pattern) in elements.iter().enumerate() {
            let from_start = self.b.u64(position as u64);
            let place = match rest {
                Some(rest) if position == rest => {
                    self.subsequence(&sequence, from_start, len - (count - 1))?
                }
                Some(rest) if position > rest => {
                    self.element(&sequence, len - (count - position as u64))?
                }
                _ => self.element(&sequence, from_start)?,
            };
            parts.push(Part { pattern, place });
        }
        Ok(Destructured { fits, parts })
    }

    /// The index of the variant that is spelled `name`.
    pub fn variant_named(&self, adt: &Adt, name: &str) -> Flow<usize> {
        match adt.variants.iter().position(|variant| variant.name == name) {
            Some(index) => Ok(index),
            None => self.refuse(format!(
                "`{}` has no variant `{name}`; device code must call a variant by its own name",
                adt.name
            )),
        }
    }
}
