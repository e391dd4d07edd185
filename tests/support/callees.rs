//! What a device function calls, as the tracer resolves it. The checks that the tests leave no
//! function out go by this, since a name in a test's text may mean any type's method.

use std::{any::TypeId, collections::HashSet, ptr};

use spirl::__private::{Instance, Site, StdCallee, stdlib::StdFn, trace};

/// The functions that some device functions call, directly or through others.
#[derive(Default)]
pub struct Callees {
    /// The rows of the table of std.
    pub std: Vec<StdFn>,
    /// The type of each function of another crate.
    pub bound: HashSet<TypeId>,
    visited: HashSet<*const Instance>,
}

impl Callees {
    /// Each of `calls` must call one device function.
    pub fn of(calls: impl IntoIterator<Item = fn()>) -> Self {
        let mut callees = Self::default();
        for call in calls {
            callees.enter(trace(call).unwrap());
        }
        callees
    }

    fn enter(&mut self, instance: &Instance) {
        if self.visited.insert(ptr::from_ref(instance)) {
            self.bound.extend(&instance.bound);
            for site in &instance.sites {
                self.follow(site);
            }
        }
    }

    fn follow(&mut self, site: &Site) {
        match site {
            Site::Device(callee) => self.enter(callee),
            Site::Dereferenced(call) => self.follow(&call.callee),
            Site::Std {
                callee: StdCallee::Listed(function),
                ..
            } => self.std.push(*function),
            _ => {}
        }
    }
}
