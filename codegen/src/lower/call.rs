//! Inlines calls of functions and of closures.

use spirl_trace::{
    Instance, Site, Type,
    tree::{self, Expr, Pattern},
};

use super::{
    Flow, Frame, Lowerer, Stop,
    control::Exit,
    intrinsic::Lowered,
    place::{Layer, Place, Referent},
    value::{Kind, Value},
};

impl<'b> Lowerer<'b> {
    pub fn enter(&mut self, instance: &'static Instance, exit: Option<Exit<'b>>) {
        let bindings = vec![None; instance.function.bindings.len()];
        let called_at = self.b.at.get();
        let user = instance.function.is_built_in().then(|| self.b.here());
        self.frames.push(Frame {
            instance,
            called_at,
            user,
            bindings,
            exits: Vec::new(),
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
        let bound = params
            .iter()
            .zip(arguments)
            .try_for_each(|(param, argument)| self.bind_value(param, argument));
        let value = bound
            .and_then(|()| self.expr(body))
            .and_then(|value| self.returned(value));
        self.frames.pop();
        value
    }

    /// Coerces a value to the current function's return type.
    pub fn returned(&mut self, value: Value<'b>) -> Flow<Value<'b>> {
        match self.frame().output {
            Some(ty) => self.coerce(value, ty),
            None => Ok(value),
        }
    }

    pub fn inline(
        &mut self,
        instance: &'static Instance,
        arguments: Vec<Value<'b>>,
    ) -> Flow<Value<'b>> {
        let function = instance.function;
        let mut body = &function.body;
        if let tree::Kind::Intrinsic {
            intrinsic,
            portable,
        } = body.1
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

    pub fn call(&mut self, site: &'static Site, arguments: Vec<Value<'b>>) -> Flow<Value<'b>> {
        match site {
            Site::Device(instance) => self.inline(instance, arguments),
            Site::Std {
                name,
                output: Some(output),
            } => self.std_function(name, arguments, output),
            _ => self.mismatch("a function"),
        }
    }

    /// Calls the portable body of a method of std, if there is one.
    pub fn portable(&mut self, ty: &str, name: &str, arguments: Vec<Value<'b>>) -> Flow<Value<'b>> {
        let Some(call) = (self.entry.library)(ty, name) else {
            return self.unsupported_method(ty, name);
        };
        let instance = spirl_trace::trace(call).map_err(|error| Stop::Error(error.into()))?;
        self.inline(instance, arguments)
    }

    pub fn method_call(
        &mut self,
        site: u32,
        operands: &'static [Expr],
        slot: u32,
    ) -> Flow<Value<'b>> {
        let receiver = &operands[0];
        let arguments = &operands[1..];
        match self.site(site) {
            Site::Device(instance) => {
                let ty = &instance.params[0];
                let receiver = self
                    .place(receiver, matches!(ty, Type::Ref(_, true)))
                    .and_then(|place| self.adjust(place, ty))?;
                let arguments = [vec![receiver], self.exprs(arguments)?].concat();
                self.inline(instance, arguments)
            }
            Site::Std { name, .. } => {
                let mut receiver = self.place(receiver, super::stdlib::writes_receiver(name))?;
                if !arguments.is_empty() {
                    receiver = self.evaluate_receiver(name, receiver)?;
                }
                let arguments = self.exprs(arguments)?;
                let output = self.slot(slot);
                self.std_method(name, receiver, &arguments, output)
            }
            _ => self.mismatch("a method"),
        }
    }

    /// Reads what a method of std takes by value, since its arguments run afterwards and may assign
    /// to that.
    fn evaluate_receiver(&mut self, name: &str, receiver: Place<'b>) -> Flow<Place<'b>> {
        let referent = self.peel(receiver.clone())?;
        let taken = match self.layer(&referent) {
            Layer::Leaf => referent,
            Layer::Enum(_) if name != "replace" => referent,
            Layer::Sequence if name == "map" => referent,
            _ if matches!(self.layer(&receiver), Layer::Ref) => receiver,
            Layer::Record(..) if name == "take" || !super::stdlib::writes_receiver(name) => {
                receiver
            }
            _ => return Ok(receiver),
        };
        self.read(&taken).map(Place::frozen)
    }

    /// A closure is a record of its captures: copies if it is `move`, and references otherwise.
    pub fn closure(&mut self, closure: &'static tree::Closure) -> Flow<Value<'b>> {
        let instance = self.frame().instance;
        let mut used = instance.uses[closure.uses[0] as usize..closure.uses[1] as usize].to_vec();
        used.retain(|&binding| binding < closure.first_binding);
        used.sort_unstable();
        used.dedup();
        let mut bindings = Vec::new();
        let mut captures = Vec::new();
        for binding in used {
            let Some(place) = self.frame().bindings[binding as usize].clone() else {
                return self.broken("a local that is in scope");
            };
            bindings.push((
                binding,
                !matches!(place.referents[..], [Referent::Frozen(_)]),
            ));
            captures.push(if closure.is_move {
                self.read(&place)?
            } else {
                self.reference(place)?
            });
        }
        Ok(Value::Record(
            Kind::Closure(closure, instance, bindings.into()),
            captures.into(),
        ))
    }

    /// A place from which a closure that was passed by value can be called, and keep its state
    /// between calls.
    pub fn callee(&mut self, closure: &Value<'b>) -> Flow<Place<'b>> {
        match closure {
            Value::Record(Kind::Closure(tree, ..), _) if tree.is_move => self.cell(closure),
            _ => Ok(Place::frozen(closure.clone())),
        }
    }

    pub fn invoke(&mut self, callee: &Place<'b>, arguments: Vec<Value<'b>>) -> Flow<Value<'b>> {
        let callee = self.peel(callee.clone())?;
        let (closure, instance, bindings) = match self.layer(&callee) {
            Layer::Record(Kind::Function(site), _) => return self.call(site, arguments),
            Layer::Record(Kind::Closure(closure, instance, bindings), _) => {
                (closure, instance, bindings)
            }
            _ => return self.mismatch("a closure"),
        };
        let mut captures = Vec::new();
        for (position, &(_, is_mutable)) in bindings.iter().enumerate() {
            let field = self.field(&callee, position)?;
            captures.push(match &field.referents[..] {
                _ if !closure.is_move => self.deref(&field)?,
                // An `FnOnce` can write to its captures though it is not itself mutable.
                [Referent::Frozen(value)] if is_mutable => self.cell(value)?,
                _ => field,
            });
        }
        self.labelled(|this, exit| {
            this.enter(instance, Some(exit.clone()));
            let frame = this.frame();
            frame.output = None;
            bindings
                .iter()
                .zip(captures)
                .for_each(|(&(binding, _), place)| frame.bindings[binding as usize] = Some(place));
            this.run(closure.params, &closure.body, arguments)
        })
    }
}
