//! Iterator chains of at most eight items, and what consumes them. A chain borrows only what is
//! frozen.

use super::{
    Generator, Scope, choose,
    types::{Ty, USIZE},
};

struct Chain {
    text: String,
    item: Ty,
    is_exact: bool,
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
            2u8 => match self.place(scope, false, |ty| *ty == item).filter(|place| place.text == place.root) {
                Some(start) => format!("({0}{dots}{0}.saturating_add({1}))", start.text, self.below(7)),
                None => format!("({item}::MIN{dots}{item}::MIN + {})", self.small(scope, &item)),
            },
        });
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

    fn source(&self, scope: &Scope) -> Chain {
        let frozen = &scope.closure();
        let Some(sequence) = self.sequence(frozen, false).filter(|_| self.one_in(2)) else {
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
                let method = self.word("chunks chunks_exact windows");
                let size = 1 + self.below(3);
                format!("{slice}.{method}({size}).map(|{window}| {window}[{window}.len() - 1] + {window}[0])")
            },
        });
        Chain {
            text,
            item,
            is_exact: true,
            is_reversible: true,
        }
    }

    /// Returns the chain, and the type of its items.
    pub fn chain(&self, scope: &Scope) -> (String, Ty) {
        let mut chain = self.source(scope);
        for _ in 0..self.below(3) {
            if !self.spend() {
                break;
            }
            let was_reversible = chain.is_reversible;
            chain.is_reversible &= chain.is_exact;
            chain.text += &choose!(self, {
                2 * u8::from(was_reversible) => {
                    chain.is_reversible = true;
                    ".rev()".into()
                },
                2u8 => format!(".step_by({})", 1 + self.below(3)),
                1u8 => format!(".step_by({} + {})", self.small(scope, &USIZE), u8::from(!self.dares())),
                1u8 => format!(".skip({} / 2)", self.small(scope, &USIZE)),
                1u8 => format!(".take({})", self.small(scope, &USIZE)),
                1u8 => {
                    chain.item = Ty::Tuple(USIZE.into(), chain.item.into());
                    ".enumerate()".into()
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
            chain.text += &format!(
                ".filter(|&{})",
                &self.lambda(scope, &chain.item, &Ty::Bool)[1..]
            );
        }
        (chain.text, chain.item)
    }

    fn chain_of(&self, scope: &Scope, ty: &Ty) -> String {
        match self.chain(scope) {
            (chain, item) if item == *ty => chain,
            (chain, item) => format!("{chain}.map({})", self.lambda(scope, &item, ty)),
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
        let (chain, item) = self.chain(scope);
        let total = self.name("t");
        choose!(self, {
            3u8 => {
                let step = self.lambda(&scope.with(&total, ty, false), &item, ty);
                let (param, body) = step[1..].split_once('|').unwrap();
                format!("{chain}.fold({}, |{total}, {param}| {total} * 3 +{body})", self.leaf(scope, ty))
            },
            1u8 => format!("({chain}.count() as {ty})"),
            1u8 => format!("({chain}.position({}).unwrap_or(9) as {ty})", self.lambda(scope, &item, &Ty::Bool)),
        })
    }

    /// An `Option` of the integer type `ty`.
    pub fn search(&self, scope: &Scope, ty: &Ty) -> String {
        let chain = self.chain_of(scope, ty);
        choose!(self, {
            2u8 => format!("{chain}.{}()", self.word("min max last next")),
            1u8 => format!("{chain}.find(|&{})", &self.lambda(scope, ty, &Ty::Bool)[1..]),
        })
    }
}
