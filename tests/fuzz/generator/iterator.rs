//! Iterator chains of at most a dozen items, and what consumes them. A chain borrows only what is
//! frozen.

use super::{
    Access, Generator, Scope, choose,
    expr::Lambda,
    types::{Ty, USIZE},
};

/// An expression whose type is an iterator.
pub struct Chain {
    pub text: String,
    pub item: Ty,
    /// Whether it implements `ExactSizeIterator`.
    is_exact: bool,
    /// Whether it implements `DoubleEndedIterator`.
    is_reversible: bool,
}

impl Generator {
    fn range(&self, scope: &Scope) -> Chain {
        let item = if self.one_in(2) {
            USIZE
        } else {
            self.integer()
        };
        let dots = self.word(".. .. ..=");
        let text = choose!(self, {
            3u8 => format!("(0{dots}{})", self.small(scope, &item)),
            1u8 => format!("({}{item}{dots}{})", self.below(3), 2 + self.below(5)),
            2u8 => format!("({}{dots}{})", self.small(scope, &item), self.small(scope, &item)),
            1u8 => format!("({item}::MAX - {}{dots}{item}::MAX)", self.small(scope, &item)),
            2u8 => {
                let start = self.lvalue(scope, Access::Read, |ty| *ty == item);
                // The start is named twice, so it must be a plain variable.
                match start.filter(|start| start.text == start.root) {
                    Some(start) => {
                        let len = self.below(7);
                        format!("({0}{dots}{0}.saturating_add({len}))", start.text)
                    }
                    None => {
                        let len = self.small(scope, &item);
                        format!("({item}::MIN{dots}{item}::MIN + {len})")
                    }
                }
            },
        });
        // These are the ranges for which std implements `ExactSizeIterator`.
        let is_exact = if dots == ".." {
            item.bits() <= 32 || item == USIZE
        } else {
            item.bits() <= 16
        };
        Chain {
            text,
            item,
            is_exact,
            is_reversible: true,
        }
    }

    /// The start of a chain: a range, or the elements or windows of a sequence.
    fn source(&self, scope: &Scope) -> Chain {
        let frozen = &scope.closure();
        let Some(sequence) = self
            .sequence(frozen, Access::Read)
            .filter(|_| self.one_in(2))
        else {
            return self.range(scope);
        };
        let item = sequence.ty.element().unwrap().clone();
        let window = self.name("w");
        let slice = if self.one_in(2) {
            self.sub_slice(frozen, &sequence)
        } else {
            sequence.text
        };
        let text = choose!(self, {
            4u8 => format!("{slice}.iter().copied()"),
            1u8 => {
                let method = self.word("chunks chunks_exact rchunks rchunks_exact windows");
                let size = 1 + self.below(3);
                let ends = format!("{window}[{window}.len() - 1] + {window}[0]");
                format!("{slice}.{method}({size}).map(|{window}| {ends})")
            },
        });
        Chain {
            text,
            item,
            is_exact: true,
            is_reversible: true,
        }
    }

    /// An adapter that changes which items there are, and so forgets their number. `take` keeps
    /// the chain short.
    fn reshaping(&self, scope: &Scope, chain: &mut Chain) -> String {
        let item = chain.item.clone();
        let other = self.integer();
        let option = Ty::Option(other.clone().into());
        let adapter = choose!(self, {
            2u8 => {
                let predicate = self.lambda(scope, &item, &Ty::Bool).by_reference();
                format!(".{}({predicate})", self.word("take_while skip_while"))
            },
            2u8 => {
                chain.item = other.clone();
                let closure = self.lambda(scope, &item, &option);
                format!(".{}({closure})", self.word("filter_map map_while flat_map"))
            },
            2u8 => {
                let mut inside = scope.closure();
                let pattern = self.binding(&mut inside, &item);
                let inner = self.range(&inside);
                chain.item = inner.item;
                format!(".flat_map(|{pattern}| {}).take(8)", inner.text)
            },
            1u8 => {
                chain.item = other.clone();
                let sum = self.name("s");
                let Lambda { pattern, body } = self.lambda(scope, &item, &other);
                let step = format!("*{sum} += {body}; (*{sum} & 7 != 5).then_some(*{sum})");
                format!(".scan(1{other}, |{sum}, {pattern}| {{ {step} }})")
            },
            2 * u8::from(item.is_int()) => {
                let [x, y] = [(); 2].map(|()| self.leaf(scope, &item));
                let tail = choose!(self, {
                    1u8 => format!("[{x}, {y}]"),
                    1u8 => format!("std::iter::once({x})"),
                    1u8 => format!("std::iter::repeat({x})"),
                });
                format!(".chain({tail}).take(8)")
            },
            1u8 => format!(".cycle().take({})", self.small(scope, &USIZE)),
        });
        chain.is_exact = false;
        chain.is_reversible = false;
        adapter + self.pick(&["", "", "", ".fuse()", ".peekable()"])
    }

    /// A source, up to two adapters, and perhaps a filter or another that runs a closure.
    pub fn chain(&self, scope: &Scope) -> Chain {
        let mut chain = self.source(scope);
        for _ in 0..self.below(3) {
            if !self.spend() {
                break;
            }
            let was_reversible = chain.is_reversible;
            // Every adapter here but `rev` can be reversed only if it knows its length.
            chain.is_reversible &= chain.is_exact;
            chain.text += &choose!(self, {
                2 * u8::from(was_reversible) => {
                    chain.is_reversible = true;
                    ".rev()".into()
                },
                2u8 => format!(".step_by({})", 1 + self.below(3)),
                1u8 => {
                    let step = self.small(scope, &USIZE);
                    format!(".step_by({step} + {})", u8::from(!self.may_panic()))
                },
                1u8 => format!(".skip({} / 2)", self.small(scope, &USIZE)),
                1u8 => format!(".take({})", self.small(scope, &USIZE)),
                1u8 => {
                    chain.item = Ty::Tuple(USIZE.into(), chain.item.into());
                    ".enumerate()".into()
                },
                chain.item.is_int() => {
                    let [x, y] = [(); 2].map(|()| self.leaf(scope, &chain.item));
                    chain.is_exact = false;
                    chain.is_reversible = was_reversible;
                    format!(".chain([{x}, {y}]){}", self.pick(&["", ".fuse()"]))
                },
                1u8 => {
                    let other = self.source(scope);
                    chain.item = Ty::Tuple(chain.item.into(), other.item.into());
                    chain.is_exact &= other.is_exact;
                    chain.is_reversible &= other.is_exact;
                    format!(".zip({})", other.text)
                },
            });
        }
        // Closures that may panic come last, because std does not say for which items it calls them
        // otherwise.
        if self.one_in(5) {
            let predicate = self.lambda(scope, &chain.item, &Ty::Bool);
            chain.text += &format!(".filter({})", predicate.by_reference());
            chain.is_exact = false;
        } else if self.one_in(3) && self.spend() {
            let adapter = self.reshaping(scope, &mut chain);
            chain.text += &adapter;
        }
        chain
    }

    /// A chain whose items are of type `ty`.
    fn chain_of(&self, scope: &Scope, ty: &Ty) -> String {
        let Chain { text, item, .. } = self.chain(scope);
        if item == *ty {
            text
        } else {
            format!("{text}.map({})", self.lambda(scope, &item, ty))
        }
    }

    /// An integer of type `ty`.
    pub fn reduction(&self, scope: &Scope, ty: &Ty) -> String {
        if self.one_in(2) {
            return format!(
                "{}.{}::<{ty}>()",
                self.chain_of(scope, ty),
                self.word("sum sum product")
            );
        }
        let Chain {
            text,
            item,
            is_exact,
            is_reversible,
        } = self.chain(scope);
        let total = self.name("t");
        choose!(self, {
            3u8 => {
                let inside = scope.with(&total, ty, Access::Read);
                let Lambda { pattern, body } = self.lambda(&inside, &item, ty);
                let start = self.leaf(scope, ty);
                format!("{text}.fold({start}, |{total}, {pattern}| {total} * 3 + {body})")
            },
            1u8 => format!("({text}.count() as {ty})"),
            item.is_int() => {
                // std's `eq` may compare the lengths alone, and so call no closure.
                let other = self.chain_of(scope, &item);
                format!("({text}.{}({other}) as {ty})", self.word("lt le gt ge"))
            },
            item.is_int() => format!("({text}.is_sorted() as {ty})"),
            item.is_int() && is_reversible && is_exact => {
                let predicate = self.lambda(scope, &item, &Ty::Bool);
                format!("({text}.rposition({predicate}).unwrap_or(9) as {ty})")
            },
            item.is_int() && is_reversible => {
                format!("({text}.nth_back({}).unwrap_or(9) as {ty})", self.small(scope, &USIZE))
            },
            1u8 => {
                let predicate = self.lambda(scope, &item, &Ty::Bool);
                format!("({text}.position({predicate}).unwrap_or(9) as {ty})")
            },
        })
    }

    /// An `Option` of the integer type `ty`.
    pub fn search(&self, scope: &Scope, ty: &Ty) -> String {
        let chain = self.chain_of(scope, ty);
        choose!(self, {
            2u8 => format!("{chain}.{}()", self.word("min max last next")),
            2u8 => format!("{chain}.nth({})", self.small(scope, &USIZE)),
            1u8 => format!("{chain}.{}_by_key(|x| x & 3)", self.word("min max")),
            1u8 => format!("{chain}.{}_by(|x, y| (y & 6).cmp(&(x & 6)))", self.word("min max")),
            1u8 => format!("{chain}.reduce({ty}::wrapping_sub)"),
            1u8 => format!("{chain}.find_map(|x| x.checked_sub({}))", self.literal(ty)),
            1u8 => format!("{chain}.try_fold({}, {ty}::checked_add)", self.leaf(scope, ty)),
            1u8 => format!("{chain}.find({})", self.lambda(scope, ty, &Ty::Bool).by_reference()),
        })
    }
}
