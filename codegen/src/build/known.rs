//! Numbers values, and remembers what variables hold.
//!
//! A fact is that some value is the result of a pure operation, or is what an element of a variable
//! holds. It belongs to the *scope* in which it was learnt, which is one open block, and lapses
//! when that closes, since the value is not visible outside it.
//!
//! A fact about a variable can lapse sooner. A write at an unknown index ends the facts about all
//! its elements. Inside a loop, a fact from before the loop may be untrue from the second trip on.
//! Neither case searches the facts: each has the *time* at which it was learnt, and is ignored if
//! that is too early.

use rustc_hash::FxHashMap;

use crate::ir::{Op, Type, Value, Var};

#[derive(Clone, Copy)]
struct Fact {
    value: Value,
    scope: usize,
    time: u32,
}

struct OpenScope {
    number: usize,
    /// The numbers of the scopes that have become part of it.
    merged: Vec<usize>,
    /// What variables held before this time is unknown, since a loop around this scope may have set
    /// them.
    since: u32,
}

pub struct Known {
    constants: FxHashMap<(Type, u64), Value>,
    results: FxHashMap<(Type, Op), Fact>,
    /// The operation behind each pure value.
    ops: Vec<Option<Op>>,
    /// What each variable holds at each position.
    elements: FxHashMap<(Var, u64), Fact>,
    /// When each variable was last set at an unknown index, or met a loop that sets it.
    forgotten: FxHashMap<Var, u32>,
    /// For each scope that there has been, whether its facts still hold.
    is_open: Vec<bool>,
    /// From the kernel's body inwards.
    scopes: Vec<OpenScope>,
    time: u32,
}

impl Default for Known {
    fn default() -> Self {
        let body = OpenScope {
            number: 0,
            merged: Vec::new(),
            since: 0,
        };
        Self {
            constants: FxHashMap::default(),
            results: FxHashMap::default(),
            ops: Vec::new(),
            elements: FxHashMap::default(),
            forgotten: FxHashMap::default(),
            is_open: vec![true],
            scopes: vec![body],
            time: 0,
        }
    }
}

impl Known {
    fn current(&self) -> &OpenScope {
        self.scopes.last().expect("the body is always open")
    }

    fn current_mut(&mut self) -> &mut OpenScope {
        self.scopes.last_mut().expect("the body is always open")
    }

    fn tick(&mut self) -> u32 {
        self.time += 1;
        self.time
    }

    fn fact(&mut self, value: Value) -> Fact {
        Fact {
            value,
            scope: self.current().number,
            time: self.tick(),
        }
    }

    /// Starts a scope inside the current one.
    pub fn open(&mut self) {
        self.scopes.push(OpenScope {
            number: self.is_open.len(),
            merged: Vec::new(),
            since: self.current().since,
        });
        self.is_open.push(true);
    }

    /// Marks the current scope as the body of a loop that sets the variables `assigned`, or with
    /// `None` any of them.
    pub fn repeat(&mut self, assigned: Option<&[Var]>) {
        let now = self.tick();
        match assigned {
            Some(vars) => self.forgotten.extend(vars.iter().map(|&var| (var, now))),
            None => self.current_mut().since = now,
        }
    }

    /// Ends the current scope, and its facts.
    pub fn close(&mut self) {
        let scope = self.scopes.pop().expect("a scope is open");
        self.is_open[scope.number] = false;
        for number in scope.merged {
            self.is_open[number] = false;
        }
    }

    /// Ends the current scope, and passes its facts to the one around it.
    pub fn merge(&mut self) {
        let scope = self.scopes.pop().expect("a scope is open");
        let outer = self.current_mut();
        outer.merged.push(scope.number);
        outer.merged.extend(scope.merged);
    }

    /// The one value for a constant, which `make` adds if there is none yet.
    pub fn constant(&mut self, ty: Type, bits: u64, make: impl FnOnce() -> Value) -> Value {
        *self.constants.entry((ty, bits)).or_insert_with(make)
    }

    /// A visible value that is the result of a pure operation.
    pub fn result(&self, ty: Type, op: &Op) -> Option<Value> {
        let fact = self.results.get(&(ty, op.clone()))?;
        self.is_open[fact.scope].then_some(fact.value)
    }

    /// Notes the pure operation behind the newest value.
    pub fn define(&mut self, value: Value, ty: Type, op: Op) {
        self.ops.resize(value.index(), None);
        self.ops.push(Some(op.clone()));
        let fact = self.fact(value);
        self.results.insert((ty, op), fact);
    }

    /// The operation behind a value, if that is pure.
    pub fn op(&self, value: Value) -> Option<Op> {
        self.ops.get(value.index())?.clone()
    }

    /// What an element holds, unless the current loop goes on to set it.
    fn held(&self, var: Var, position: u64) -> Option<&Fact> {
        let fact = self.elements.get(&(var, position))?;
        let forgotten = self.forgotten.get(&var).copied().unwrap_or(0);
        (self.is_open[fact.scope] && fact.time > forgotten).then_some(fact)
    }

    /// A visible value that an element is sure to hold.
    pub fn element(&self, var: Var, position: u64) -> Option<Value> {
        let fact = self.held(var, position)?;
        (fact.time > self.current().since).then_some(fact.value)
    }

    /// Notes that `value` has been read from an element.
    pub fn read(&mut self, var: Var, position: u64, value: Value) {
        // A fact from before the loop is worth more: it holds again afterwards if the loop leaves
        // the variable alone.
        if self.held(var, position).is_none() {
            self.write(var, Some(position), value);
        }
    }

    /// Notes that `value` has been written to an element, which with `None` may be any.
    pub fn write(&mut self, var: Var, position: Option<u64>, value: Value) {
        let fact = self.fact(value);
        if let Some(position) = position {
            self.elements.insert((var, position), fact);
        } else {
            self.forgotten.insert(var, fact.time);
        }
    }
}
