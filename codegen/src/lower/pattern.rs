//! Patterns: testing a place against one, and then binding its names.

use spirl_trace::{
    Scalar,
    tree::{Bound, Expr, Mode, Pattern},
};

use super::{
    Flow, Lowerer,
    place::{Layer, Place, Referent},
    value::{Kind, Value},
};
use crate::{CompileError, build::Val};

/// The most [`Choice`]s in one pattern.
const MAX_CHOICES: usize = 256;

/// An alternative for each or-pattern whose alternatives can be told apart.
type Choice = Vec<(&'static [Pattern], usize)>;

/// The outcome of testing a pattern.
pub struct Attempt<'b> {
    pub matches: Val<'b>,
    /// Each choice, and whether it or an earlier one matched.
    choices: Vec<(Choice, Val<'b>)>,
}

/// A name, or the left side of an assignment, and the value that it gets.
type Capture<'b> = (&'static Pattern, Value<'b>);

fn children(pattern: &'static Pattern) -> Vec<&'static Pattern> {
    match *pattern {
        Pattern::Bind(.., Some(inner)) | Pattern::Deref(inner) => vec![inner],
        Pattern::Or(all) | Pattern::Tuple(_, all) | Pattern::Slice(all) => all.iter().collect(),
        Pattern::Struct(_, fields) => fields.iter().map(|(_, field)| field).collect(),
        _ => Vec::new(),
    }
}

fn any(pattern: &'static Pattern, test: fn(&Pattern) -> bool) -> bool {
    test(pattern) || children(pattern).into_iter().any(|child| any(child, test))
}

fn binds(pattern: &'static Pattern) -> bool {
    any(pattern, |pattern| {
        matches!(pattern, Pattern::Bind(..) | Pattern::Place(_))
    })
}

pub fn borrows_mutably(pattern: &'static Pattern) -> bool {
    any(pattern, |pattern| {
        matches!(pattern, Pattern::Bind(_, _, Mode::RefMut, _))
    })
}

fn is_rest(pattern: &Pattern) -> bool {
    matches!(
        pattern,
        Pattern::Rest | Pattern::Bind(.., Some(Pattern::Rest))
    )
}

/// Whether two alternatives of an or-pattern might both match.
fn may_overlap(cases: &[Pattern]) -> bool {
    let is_distinct = |a: &Pattern, b: &Pattern| match (a, b) {
        (Pattern::Value(Bound::Int(a)), Pattern::Value(Bound::Int(b))) => a != b,
        (Pattern::Tuple(a, []), Pattern::Tuple(b, [])) => a != b,
        _ => false,
    };
    cases
        .iter()
        .enumerate()
        .any(|(position, a)| !cases[..position].iter().all(|b| is_distinct(a, b)))
}

/// Every choice, in the order in which Rust tries them. A guard runs again for each alternative
/// that matches.
fn choices(pattern: &'static Pattern, has_guard: bool) -> Vec<Choice> {
    let mut all = vec![Choice::new()];
    match *pattern {
        Pattern::Or(cases) if binds(pattern) || has_guard && may_overlap(cases) => {
            let tagged = |(case, pattern)| {
                choices(pattern, has_guard)
                    .into_iter()
                    .map(move |choice| [vec![(cases, case)], choice].concat())
            };
            all = cases.iter().enumerate().flat_map(tagged).collect();
        }
        _ => {
            for inner in children(pattern)
                .into_iter()
                .map(|child| choices(child, has_guard))
            {
                let pairs = all.iter().flat_map(|first| {
                    inner
                        .iter()
                        .map(move |second| [&first[..], second].concat())
                });
                all = pairs.take(MAX_CHOICES + 1).collect();
            }
        }
    }
    all
}

fn chosen(choice: &Choice, cases: &'static [Pattern]) -> Option<&'static Pattern> {
    choice
        .iter()
        .find(|(known, _)| std::ptr::eq(*known, cases))
        .map(|&(_, case)| &cases[case])
}

impl<'b> Lowerer<'b> {
    pub fn attempt(
        &mut self,
        pattern: &'static Pattern,
        place: &Place<'b>,
        guard: Option<&'static Expr>,
    ) -> Flow<Attempt<'b>> {
        let all = choices(pattern, guard.is_some());
        let mut attempt = Attempt {
            matches: self.b.bool(false),
            choices: Vec::new(),
        };
        if all.len() > MAX_CHOICES {
            return self.fail(CompileError::limit(format!(
                "this pattern can match in more than {MAX_CHOICES} ways"
            )));
        }
        for choice in all {
            let before = attempt.matches;
            attempt.matches = self.or(before, |this| {
                let matches = this.test(pattern, place, &choice)?;
                let Some(guard) = guard else {
                    return Ok(matches);
                };
                this.and(matches, |this| {
                    this.captures(pattern, place, &choice, false)
                        .and_then(|captures| this.declare(captures))?;
                    this.condition(guard)
                })
            })?;
            if attempt.matches.id != before.id {
                attempt.choices.push((choice, attempt.matches));
            }
        }
        Ok(attempt)
    }

    /// Binds the names of a pattern that has matched.
    pub fn commit(
        &mut self,
        pattern: &'static Pattern,
        place: &Place<'b>,
        attempt: &Attempt<'b>,
    ) -> Flow<()> {
        let mut names = Vec::new();
        let Value::Record(_, values) =
            self.first_match(pattern, place, &attempt.choices, &mut names)?
        else {
            return Ok(());
        };
        self.declare(names.into_iter().zip(values.iter().cloned()).collect())
    }

    /// The values of the names, as a tuple, from the first choice that matched.
    fn first_match(
        &mut self,
        pattern: &'static Pattern,
        place: &Place<'b>,
        choices: &[(Choice, Val<'b>)],
        names: &mut Vec<&'static Pattern>,
    ) -> Flow<Value<'b>> {
        let [(choice, matched), rest @ ..] = choices else {
            return self.panic("a pattern that cannot match was bound");
        };
        let then = |this: &mut Self| {
            let mut captures = this.captures(pattern, place, choice, false)?;
            captures.sort_by_key(|(name, _)| {
                if let Pattern::Bind(binding, ..) = name {
                    *binding
                } else {
                    0
                }
            });
            let values: Vec<_>;
            (*names, values) = captures.into_iter().unzip();
            Ok(Value::tuple(values))
        };
        let matched = if rest.is_empty() {
            self.b.bool(true)
        } else {
            *matched
        };
        self.branch(matched, then, |this| {
            this.first_match(pattern, place, rest, &mut Vec::new())
        })
    }

    /// Binds a pattern that cannot fail.
    pub fn bind(&mut self, pattern: &'static Pattern, place: &Place<'b>) -> Flow<()> {
        if any(pattern, |pattern| matches!(pattern, Pattern::Or(_))) {
            let attempt = self.attempt(pattern, place, None)?;
            return self.commit(pattern, place, &attempt);
        }
        let captures = self.captures(pattern, place, &Choice::new(), false)?;
        self.declare(captures)
    }

    pub fn bind_value(&mut self, pattern: &'static Pattern, value: Value<'b>) -> Flow<()> {
        let place = if borrows_mutably(pattern) {
            self.cell(&value)?
        } else {
            Place::frozen(value)
        };
        self.bind(pattern, &place)
    }

    /// `let pattern;`
    pub fn declare_unset(&mut self, pattern: &'static Pattern) -> Flow<()> {
        if let Pattern::Bind(binding, ..) = *pattern {
            self.frame().bindings[binding as usize] =
                Some(Place::of(Referent::Local(self.storage(), self.b.u32(0))));
        }
        children(pattern)
            .into_iter()
            .try_for_each(|child| self.declare_unset(child))
    }

    fn declare(&mut self, captures: Vec<Capture<'b>>) -> Flow<()> {
        for (name, mut value) in captures {
            match *name {
                Pattern::Place(target) => {
                    let place = self.place(target, true)?;
                    self.coerce_like(value, &place)
                        .and_then(|value| self.write(&place, &value))?;
                }
                Pattern::Bind(binding, slot, mode, _) => {
                    if let Some(slot) = slot {
                        let ty = self.slot(slot);
                        value = self.coerce(value, ty)?;
                    }
                    self.name_memory(binding, &value);
                    let has_state = !matches!(&value, Value::Record(Kind::Closure(closure, ..), _) if !closure.is_move);
                    // An array goes into variables now, and not each time that a loop indexes it.
                    let has_array =
                        value.any(&|part| matches!(part, Value::Array(_)) && !part.is_constant());
                    let place = if mode == Mode::Mutable && has_state || has_array {
                        self.cell(&value)?
                    } else {
                        Place::frozen(value)
                    };
                    self.frame().bindings[binding as usize] = Some(place);
                }
                _ => unreachable!("only names and places capture"),
            }
        }
        Ok(())
    }

    /// What each name of a pattern that has matched gets. `by_ref` says that a reference was passed
    /// on the way here.
    fn captures(
        &mut self,
        pattern: &'static Pattern,
        place: &Place<'b>,
        choice: &Choice,
        by_ref: bool,
    ) -> Flow<Vec<Capture<'b>>> {
        match *pattern {
            _ if !binds(pattern) => Ok(Vec::new()),
            Pattern::Place(_) => Ok(vec![(pattern, self.read(place)?)]),
            Pattern::Bind(_, _, mode, inner) => {
                let is_borrowed =
                    matches!(mode, Mode::Ref | Mode::RefMut) || by_ref && mode == Mode::Value;
                let mut captures = vec![(
                    pattern,
                    if is_borrowed {
                        self.reference(place.clone())?
                    } else {
                        self.read(place)?
                    },
                )];
                captures.extend(
                    inner
                        .map(|inner| self.captures(inner, place, choice, by_ref))
                        .transpose()?
                        .into_iter()
                        .flatten(),
                );
                Ok(captures)
            }
            Pattern::Deref(inner) => self
                .deref(place)
                .and_then(|place| self.captures(inner, &place, choice, false)),
            Pattern::Or(cases) => self.captures(
                chosen(choice, cases).unwrap_or(&cases[0]),
                place,
                choice,
                by_ref,
            ),
            _ => {
                let by_ref = by_ref || matches!(self.layer(place), Layer::Ref);
                let (_, parts) = self.parts(pattern, place)?;
                let captures = parts
                    .iter()
                    .map(|(pattern, place)| self.captures(pattern, place, choice, by_ref));
                Ok(captures.collect::<Flow<Vec<_>>>()?.concat())
            }
        }
    }

    fn test(
        &mut self,
        pattern: &'static Pattern,
        place: &Place<'b>,
        choice: &Choice,
    ) -> Flow<Val<'b>> {
        let yes = self.b.bool(true);
        match *pattern {
            Pattern::Wild | Pattern::Rest | Pattern::Place(_) | Pattern::Bind(.., None) => Ok(yes),
            Pattern::Bind(.., Some(inner)) => self.test(inner, place, choice),
            Pattern::Deref(inner) => self
                .deref(place)
                .and_then(|place| self.test(inner, &place, choice)),
            Pattern::Or(cases) => match chosen(choice, cases) {
                Some(case) => self.test(case, place, choice),
                None => cases.iter().try_fold(!yes, |any, case| {
                    self.or(any, |this| this.test(case, place, choice))
                }),
            },
            Pattern::Value(ref value) => self.compare_bound("eq", place, value),
            Pattern::Range(ref start, ref end, is_inclusive) => {
                let above = start
                    .as_ref()
                    .map_or(Ok(yes), |start| self.compare_bound("ge", place, start))?;
                let below = end.as_ref().map_or(Ok(yes), |end| {
                    self.compare_bound(if is_inclusive { "le" } else { "lt" }, place, end)
                })?;
                Ok(above & below)
            }
            Pattern::Tuple(..) | Pattern::Struct(..) | Pattern::Slice(_) => {
                let (fits, parts) = self.parts(pattern, place)?;
                parts.iter().try_fold(fits, |all, (pattern, place)| {
                    self.and(all, |this| this.test(pattern, place, choice))
                })
            }
        }
    }

    fn compare_bound(
        &mut self,
        comparison: &str,
        place: &Place<'b>,
        bound: &Bound,
    ) -> Flow<Val<'b>> {
        let value = match *bound {
            Bound::Constant(site) => self.constant(site)?,
            Bound::Int(_) | Bound::Float(..) => {
                let subject = self.read(place).and_then(|value| self.num(&value))?;
                subject.with(subject.val.like(match (bound, subject.ty) {
                    (&Bound::Float(bits, _), Scalar::F32) => bits.into(),
                    (&Bound::Float(_, bits), _) => bits,
                    (&Bound::Int(value), _) => value as u64,
                    (Bound::Constant(_), _) => unreachable!("it was matched above"),
                }))
            }
        };
        // rustc allows a constant in a pattern only if its equality is derived.
        self.compare(comparison, place.clone(), Place::frozen(value), true)
    }

    /// Whether the place has the pattern's variant or length, and the part of it that each
    /// sub-pattern meets.
    fn parts(
        &mut self,
        pattern: &'static Pattern,
        place: &Place<'b>,
    ) -> Flow<(Val<'b>, Vec<(&'static Pattern, Place<'b>)>)> {
        let mut place = self.peel(place.clone())?;
        let mut fits = self.b.bool(true);
        let inner = children(pattern);
        let rest = inner.iter().position(|pattern| is_rest(pattern));
        let mut parts = Vec::new();
        if let (Layer::Enum(adt), Pattern::Tuple(name, _) | Pattern::Struct(name, _)) =
            (self.layer(&place), pattern)
        {
            let Some(variant) = adt
                .variants
                .iter()
                .position(|variant| variant.name == *name)
            else {
                return self.unknown_variant(&adt, name);
            };
            let Some(fields) = self.variant(&place, variant) else {
                return Ok((!fits, parts));
            };
            (fits, place) = (self.tag(&place)?.eq(variant as u64), fields);
        }
        match (pattern, self.layer(&place)) {
            (Pattern::Struct(_, fields), _) => {
                for (name, pattern) in *fields {
                    parts.push((pattern, self.named_field(&place, name)?));
                }
            }
            (Pattern::Tuple(..), Layer::Record(_, len)) if rest.is_some() || len == inner.len() => {
                for (position, pattern) in inner
                    .iter()
                    .enumerate()
                    .filter(|&(position, _)| Some(position) != rest)
                {
                    let position = if rest.is_some_and(|rest| position > rest) {
                        len + position - inner.len()
                    } else {
                        position
                    };
                    parts.push((*pattern, self.field(&place, position)?));
                }
            }
            (Pattern::Slice(_), Layer::Sequence) => {
                let (sequence, len) = self.sequence(&place)?;
                let count = inner.len() as u64;
                fits = if rest.is_some() {
                    !len.ult(count - 1)
                } else {
                    len.eq(count)
                };
                for (position, pattern) in inner.into_iter().enumerate() {
                    let from_start = self.b.u64(position as u64);
                    parts.push((
                        pattern,
                        match rest {
                            Some(rest) if position == rest => {
                                self.subsequence(&sequence, from_start, len - (count - 1))?
                            }
                            Some(rest) if position > rest => {
                                self.element(&sequence, len - (count - position as u64))?
                            }
                            _ => self.element(&sequence, from_start)?,
                        },
                    ));
                }
            }
            _ => {
                return self.refuse(
                    "this pattern names a constant that is not in capitals, or a variant under \
                     another name",
                );
            }
        }
        Ok((fits, parts))
    }

    pub fn unknown_variant<T>(&self, adt: &spirl_trace::Adt, name: &str) -> Flow<T> {
        self.refuse(format!(
            "`{}` has no variant `{name}`; device code must call a variant by its own name",
            adt.name
        ))
    }
}
