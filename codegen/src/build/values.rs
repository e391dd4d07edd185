//! Numbers values, and remembers what variables hold.
//!
//! Each fact belongs to the block in which it was learnt, and lapses when that block closes.

use rustc_hash::FxHashMap;

use crate::ir::{Op, Type, Value, Var};

#[derive(Clone, Copy)]
struct Fact {
    value: Value,
    scope: usize,
    time: u32,
}

struct OpenScope {
    /// Its own number, then those of the scopes that were merged into it.
    members: Vec<usize>,
    /// What variables held before this time is unknown, since a loop around this scope may have set
    /// them.
    since: u32,
}

pub struct Known {
    constants: FxHashMap<(Type, u64), Value>,
    results: FxHashMap<(Type, Op), Fact>,
    /// The operation behind each pure value.
    ops: Vec<Option<Op>>,
    elements: FxHashMap<(Var, u64), Fact>,
    /// When each variable was last set at an unknown index.
    forgotten: FxHashMap<Var, u32>,
    is_open: Vec<bool>,
    scopes: Vec<OpenScope>,
    time: u32,
}

impl Default for Known {
    fn default() -> Self {
        Self {
            constants: FxHashMap::default(),
            results: FxHashMap::default(),
            ops: Vec::new(),
            elements: FxHashMap::default(),
            forgotten: FxHashMap::default(),
            is_open: vec![true],
            scopes: vec![OpenScope {
                members: vec![0],
                since: 0,
            }],
            time: 0,
        }
    }
}

impl Known {
    fn current(&self) -> &OpenScope {
        &self.scopes[self.scopes.len() - 1]
    }

    fn tick(&mut self) -> u32 {
        self.time += 1;
        self.time
    }

    fn fact(&mut self, value: Value) -> Fact {
        Fact {
            value,
            scope: self.current().members[0],
            time: self.tick(),
        }
    }

    pub fn open(&mut self) {
        self.scopes.push(OpenScope {
            members: vec![self.is_open.len()],
            since: self.current().since,
        });
        self.is_open.push(true);
    }

    /// Marks the current scope as the body of a loop.
    pub fn repeat(&mut self, assigned: Option<&[Var]>) {
        let now = self.tick();
        match (assigned, self.scopes.last_mut()) {
            (Some(vars), _) => self.forgotten.extend(vars.iter().map(|&var| (var, now))),
            (None, scope) => scope.into_iter().for_each(|scope| scope.since = now),
        }
    }

    /// Ends the current scope. With `merge`, its facts pass to the one around it.
    pub fn close(&mut self, merge: bool) {
        let members = self
            .scopes
            .pop()
            .map(|scope| scope.members)
            .unwrap_or_default();
        match self.scopes.last_mut().filter(|_| merge) {
            Some(outer) => outer.members.extend(members),
            None => members
                .into_iter()
                .for_each(|scope| self.is_open[scope] = false),
        }
    }

    pub fn constant(&mut self, ty: Type, bits: u64, make: impl FnOnce() -> Value) -> Value {
        *self.constants.entry((ty, bits)).or_insert_with(make)
    }

    pub fn result(&self, ty: Type, op: &Op) -> Option<Value> {
        self.results
            .get(&(ty, op.clone()))
            .filter(|fact| self.is_open[fact.scope])
            .map(|fact| fact.value)
    }

    pub fn define(&mut self, value: Value, ty: Type, op: Op) {
        self.ops.resize(value.index(), None);
        self.ops.push(Some(op.clone()));
        let fact = self.fact(value);
        self.results.insert((ty, op), fact);
    }

    pub fn op(&self, value: Value) -> Option<Op> {
        self.ops.get(value.index())?.clone()
    }

    /// What an element holds, unless the current loop goes on to set it.
    fn held(&self, var: Var, position: u64) -> Option<&Fact> {
        let forgotten = self.forgotten.get(&var).copied().unwrap_or(0);
        self.elements
            .get(&(var, position))
            .filter(|fact| self.is_open[fact.scope] && fact.time > forgotten)
    }

    pub fn element(&self, var: Var, position: u64) -> Option<Value> {
        self.held(var, position)
            .filter(|fact| fact.time > self.current().since)
            .map(|fact| fact.value)
    }

    pub fn read(&mut self, var: Var, position: u64, value: Value) {
        // A fact from before the loop is worth more: it holds again afterwards if the loop leaves
        // the variable alone.
        if self.held(var, position).is_none() {
            self.write(var, Some(position), value);
        }
    }

    pub fn write(&mut self, var: Var, position: Option<u64>, value: Value) {
        let fact = self.fact(value);
        match position {
            Some(position) => drop(self.elements.insert((var, position), fact)),
            None => drop(self.forgotten.insert(var, fact.time)),
        }
    }
}
