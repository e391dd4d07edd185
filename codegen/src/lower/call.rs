//! Calls of functions, of methods and of closures. Every one is inlined, in a [`Frame`] of its own.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use spirl_trace::{
    Adt, Instance, Portable, Scalar, Site, StdCallee, Type,
    lookup::leads::Lead,
    stdlib::StdFn,
    tree::{self, Expr, Pattern},
};

use super::{
    Flow, Frame, Lowerer, Stop,
    autoderef::{split, writes_receiver},
    control::Exit,
    intrinsic::Lowered,
    place::{Layer, Place, Referent},
    value::{Capture, Closure, Kind, Value},
};

impl<'b> Lowerer<'b> {
    /// Starts a frame for a function, whose `return` goes to `exit`.
    pub fn enter(&mut self, instance: &'static Instance, exit: Option<Exit<'b>>) {
        let function = instance.function;
        for lead in &instance.leads {
            let is_known = |it: &Lead| (it.owner, it.method) == (lead.owner, lead.method);
            if !self.leads.iter().any(is_known) {
                self.leads.push(*lead);
            }
        }
        self.frames.push(Frame {
            instance,
            called_at: self.b.at.get(),
            user: function.is_built_in().then(|| self.b.here()),
            bindings: vec![None; function.bindings.len()],
            assigned_types: FxHashMap::default(),
            breakables: Vec::new(),
            exit,
            output: Some(&instance.output),
        });
    }

    /// Runs the body of the frame that was last entered, and leaves that frame.
    pub fn run(
        &mut self,
        params: &'static [Pattern],
        body: &'static Expr,
        arguments: Vec<Value<'b>>,
    ) -> Flow<Value<'b>> {
        // Lowering goes on after a body that diverges, so the frame must be left in any case.
        let result = self.run_in_frame(params, body, arguments);
        self.frames.pop();
        result
    }

    fn run_in_frame(
        &mut self,
        params: &'static [Pattern],
        body: &'static Expr,
        arguments: Vec<Value<'b>>,
    ) -> Flow<Value<'b>> {
        for (param, argument) in params.iter().zip(arguments) {
            self.bind_value(param, argument)?;
        }
        let value = self.expr(body)?;
        self.returned(value)
    }

    /// Coerces a value to the current function's return type.
    pub fn returned(&mut self, value: Value<'b>) -> Flow<Value<'b>> {
        match self.frame().output {
            Some(ty) => self.coerce(value, ty),
            None => Ok(value),
        }
    }

    /// Calls a device function.
    pub fn inline(
        &mut self,
        instance: &'static Instance,
        mut arguments: Vec<Value<'b>>,
    ) -> Flow<Value<'b>> {
        for (argument, ty) in arguments.iter_mut().zip(&instance.params) {
            *argument = self.coerce_own(argument.clone(), ty)?;
        }
        let function = instance.function;
        let mut body = &function.body;
        if let tree::Kind::Intrinsic {
            intrinsic,
            portable,
        } = body.kind
        {
            body = match (self.intrinsic(intrinsic, instance, &arguments)?, portable) {
                (Lowered::Value(value), _) => return Ok(value),
                (Lowered::Portable, Some(portable)) => portable,
                (Lowered::Portable, None) => {
                    return self.broken(&format!("a portable body for `{intrinsic:?}`"));
                }
            };
        }
        self.labelled(|this, exit| {
            this.enter(instance, Some(exit.clone()));
            this.run(function.params, body, arguments)
        })
    }

    /// Calls the portable body of an operation of std on `f32` or `f64`.
    pub fn call_portable(
        &mut self,
        ty: Scalar,
        operation: Portable,
        arguments: Vec<Value<'b>>,
    ) -> Flow<Value<'b>> {
        let Some(call) = (self.entry.library)(ty, operation) else {
            return self.broken(&format!("a body for {operation:?} on `{}`", ty.name()));
        };
        let instance = spirl_trace::trace(call).map_err(|error| Stop::Error(error.into()))?;
        self.inline(instance, arguments)
    }

    /// Calls the function that a path names.
    pub fn call_site(&mut self, site: &'static Site, arguments: Vec<Value<'b>>) -> Flow<Value<'b>> {
        match site {
            Site::Device(instance) => self.inline(instance, arguments),
            Site::Std { callee, output } => self.call_std_by_path(*callee, &arguments, output),
            // `foreign!` has had the host call it.
            Site::Constant { ty, words } => self.decode_constant(ty, &mut words.iter()),
            _ => self.broken("the site of a function"),
        }
    }

    pub fn call_expr(&mut self, site: tree::Site, arguments: &'static [Expr]) -> Flow<Value<'b>> {
        let site = self.site(site);
        let arguments = self.exprs(arguments)?;
        self.call_site(site, arguments)
    }

    pub fn method_expr(
        &mut self,
        site: tree::Site,
        receiver: &'static Expr,
        arguments: &'static [Expr],
    ) -> Flow<Value<'b>> {
        let gatherer = self.frame().instance.gatherer(site);
        let (derefs, site) = split(self.site(site));
        let receiver = |this: &mut Self, is_written| {
            let is_written = derefs.first().map_or(is_written, |it| writes_receiver(it));
            let place = this.place(receiver, is_written)?;
            this.follow_derefs(place, derefs, false)
        };
        match *site {
            Site::Device(instance) => {
                let place = receiver(self, writes_receiver(instance))?;
                let mut operands = vec![self.adjust(place, &instance.params[0])?];
                operands.extend(self.exprs(arguments)?);
                self.inline(instance, operands)
            }
            Site::Std {
                callee: StdCallee::Listed(method),
                ref output,
            } if method.row().takes.is_some() => {
                let mut receiver = receiver(self, method.row().writes_receiver())?;
                if let Some(gatherer) = gatherer
                    && let Type::Adt(adt) = output
                    && !adt.derives.contains(&Adt::SUMS_BY_FIELD)
                {
                    return self.gather(gatherer, receiver, adt);
                }
                if !arguments.is_empty() {
                    receiver = self.evaluate_receiver(method, receiver)?;
                }
                let mut arguments = self.exprs(arguments)?;
                self.coerce_std_arguments(method, &mut arguments)?;
                self.check_skipping(method, &receiver)?;
                let result = self.call_std_method(method, receiver, &arguments, output)?;
                // It may be an argument that was coerced, as that of `unwrap_or` is.
                self.coerce_own(result, output)
            }
            // Such a function does not say how the receiver is to be borrowed.
            Site::Std { .. } => self.refuse(
                "`foreign!` binds this method to a function of std that has no receiver; call it \
                 by its path, or bind it to a `#[device]` function that calls std's",
            ),
            _ => self.broken("the site of a method"),
        }
    }

    /// Reads now whatever part of a receiver is passed as a value, since the arguments run
    /// afterwards and may assign to it, as in `x.min({ x = 0; 1 })`.
    fn evaluate_receiver(&mut self, method: StdFn, receiver: Place<'b>) -> Flow<Place<'b>> {
        let row = method.row();
        let referent = self.peel(receiver.clone())?;
        let is_reference = matches!(self.layer(&receiver), Layer::Ref);
        // `min` and its like may take a reference to a slice, which cannot be read whole.
        let is_compared = is_reference && matches!(method, StdFn::Order(_));
        let passed = match self.layer(&referent) {
            Layer::Leaf | Layer::Enum(_) if !row.writes_receiver() => referent,
            Layer::Sequence if !row.borrows_receiver() && !is_compared => referent,
            // A borrowed iterator must still be advanced where it is.
            _ if is_reference => receiver,
            Layer::Record(..) if !row.writes_receiver() => receiver,
            _ => return Ok(receiver),
        };
        Ok(Place::frozen(self.read(&passed)?))
    }

    /// A closure is a record of its captures: copies if it is `move`, and references otherwise.
    pub fn closure(&mut self, tree: &'static tree::Closure) -> Flow<Value<'b>> {
        let instance = self.frame().instance;
        let mut used = instance.uses[tree.uses.start as usize..tree.uses.end as usize].to_vec();
        used.retain(|&binding| binding < tree.first_binding);
        used.sort_unstable();
        used.dedup();

        let mut captures = Vec::new();
        let mut fields = Vec::new();
        for binding in used {
            let place = self.bound_place(binding)?;
            captures.push(Capture {
                binding,
                is_mutable: !matches!(place.referents[..], [Referent::Frozen(_)]),
            });
            fields.push(if tree.is_move {
                self.read(&place)?
            } else {
                self.reference(place)?
            });
        }
        let closure = Closure {
            tree,
            instance,
            captures,
        };
        Ok(Value::Record(
            Kind::Closure(Rc::new(closure)),
            fields.into(),
        ))
    }

    /// A place from which a closure that was passed by value can be called, and keep its state
    /// between calls.
    pub fn callee(&mut self, closure: &Value<'b>) -> Flow<Place<'b>> {
        match closure {
            Value::Record(Kind::Closure(it), _) if it.tree.is_move => self.cell(closure),
            _ => Ok(Place::frozen(closure.clone())),
        }
    }

    pub fn invoke_expr(
        &mut self,
        callee: &'static Expr,
        arguments: &'static [Expr],
        output: tree::Slot,
    ) -> Flow<Value<'b>> {
        let callee = self.place(callee, false)?;
        let arguments = self.exprs(arguments)?;
        let result = self.invoke(&callee, arguments)?;
        // A closure's own return type is not known, so its coercion is applied here.
        let output = self.slot(output);
        self.coerce_own(result, output)
    }

    /// Calls the closure or the function that a place holds.
    pub fn invoke(&mut self, callee: &Place<'b>, arguments: Vec<Value<'b>>) -> Flow<Value<'b>> {
        let callee = self.peel(callee.clone())?;
        let closure = match self.layer(&callee) {
            Layer::Record(Kind::Function(site), 0) => return self.call_site(site, arguments),
            Layer::Record(Kind::Function(site), _) => {
                let captures = self.field(&callee, 0)?;
                let captures = self.read(&captures)?;
                return self.call_site(site, [vec![captures], arguments].concat());
            }
            Layer::Record(Kind::Closure(closure), _) => closure,
            _ => return self.mismatch("a closure"),
        };
        let captured = self.captured_places(&closure, &callee)?;
        self.labelled(|this, exit| {
            // A closure shares the slots, the sites and the bindings' numbers of its function.
            this.enter(closure.instance, Some(exit.clone()));
            let frame = this.frame();
            frame.output = None;
            for (capture, place) in closure.captures.iter().zip(captured) {
                frame.bindings[capture.binding as usize] = Some(place);
            }
            this.run(closure.tree.params, &closure.tree.body, arguments)
        })
    }

    /// The place that each captured name means inside a closure, whose record is in `record`.
    fn captured_places(&mut self, closure: &Closure, record: &Place<'b>) -> Flow<Vec<Place<'b>>> {
        let mut places = Vec::new();
        for (position, capture) in closure.captures.iter().enumerate() {
            let field = self.field(record, position)?;
            places.push(match &field.referents[..] {
                _ if !closure.tree.is_move => self.deref(&field)?,
                // An `FnOnce` can write to its captures though it is not itself mutable.
                [Referent::Frozen(value)] if capture.is_mutable => self.cell(value)?,
                _ => field,
            });
        }
        Ok(places)
    }
}
