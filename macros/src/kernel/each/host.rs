//! The `launch` and the `compile` of a kernel with `#[each]`, which plan a walk and hand it to the
//! walker's own.

use proc_macro2::TokenStream;
use quote::quote;

use super::{Each, Operand, Source};
use crate::identity;
use crate::kernel::{launch_docs, local};

impl Each {
    /// The `Signature` that plans a launch.
    fn signature(&self) -> TokenStream {
        let private = &self.private;
        let kernel = self.function.sig.ident.to_string();
        let operands = self.operands().map(|operand| {
            let name = operand.name.to_string();
            let Operand {
                element, is_output, ..
            } = operand;
            let unit = if operand.is_row {
                quote!(Row)
            } else {
                quote!(Element)
            };
            quote! {
                #private::plan::Declared {
                    name: #name,
                    unit: #private::plan::Unit::#unit,
                    is_output: #is_output,
                    bytes: ::core::mem::size_of::<#element>(),
                }
            }
        });
        let index = self.sources.iter().find_map(|source| match source {
            Source::Index(ty) => Some(quote!(Rank(<#ty as #private::each::EachIndex>::RANK))),
            _ => None,
        });
        let indexing = index.unwrap_or_else(|| quote!(None));
        quote! {
            (#private::plan::Signature {
                kernel: #kernel,
                operands: [#(#operands),*],
                indexing: #private::plan::Indexing::#indexing,
            })
        }
    }

    pub(super) fn launch(&self) -> TokenStream {
        let Self { root, private, .. } = self;
        let visibility = &self.function.vis;
        let unsafety = self.function.sig.unsafety;
        let generics = self.bounded(&self.function.sig.generics);
        let where_clause = &generics.where_clause;
        let queue = local("queue");
        let plan = local("plan");
        let mut declarations = Vec::new();
        let mut arguments = Vec::new();
        for source in &self.sources {
            match source {
                Source::Each(Operand {
                    name,
                    element,
                    is_output: true,
                    ..
                }) => {
                    declarations.push(quote!(mut #name: impl #root::AsTensorMut<#element>));
                    let view = quote!(#root::AsTensorMut::as_tensor_mut(&mut #name));
                    arguments.push(quote!(&mut #private::tensor_span_mut(#view)));
                }
                Source::Each(Operand { name, element, .. }) => {
                    declarations.push(quote!(#name: impl #root::AsTensor<#element>));
                    let view = quote!(#root::AsTensor::as_tensor(&#name));
                    arguments.push(quote!(&#view.span()));
                }
                Source::Index(_) => {}
                Source::Launch(param) => {
                    let name = &param.name;
                    declarations.push(param.declaration(root));
                    arguments.push(quote!(#name));
                }
            }
        }
        let names = self.operands().map(|operand| &operand.name);
        let signature = self.signature();
        let check = self.shapes.check(&self.function.sig.ident, root, private);
        let output_checks = &self.output_checks;
        let walker = self.walker_name();
        let parameters = identity::parameter_names(&self.written);
        let docs = launch_docs(&self.function);
        quote! {
            #docs
            #visibility #unsafety fn launch #generics (
                #queue: &impl #root::Queue, #(#declarations),*
            ) -> #root::Result<()> #where_clause {
                #output_checks
                #check
                let #plan = #signature.plan(
                    #root::Queue::device(#queue).target(),
                    [#(#private::plan::Given::of(&#root::AsTensor::as_tensor(&#names))),*],
                )?;
                #unsafety {
                    #walker::launch::<#(#parameters),*>(
                        #queue, #plan.grid, #plan.form, #(#arguments,)* #plan.walk()
                    )
                }
            }
        }
    }

    pub(super) fn compile(&self) -> TokenStream {
        let root = &self.root;
        let visibility = &self.function.vis;
        let generics = self.bounded(&self.function.sig.generics);
        let where_clause = &generics.where_clause;
        let target = local("target");
        let declarations = self.compiled_in().map(|param| param.declaration(root));
        let names = self.compiled_in().map(|param| &param.name);
        let signature = self.signature();
        let walker = self.walker_name();
        let parameters = identity::parameter_names(&self.written);
        quote! {
            /// Compiles the kernel for a target, for contiguous operands and rows of up to 4,096
            /// elements. Needs no device.
            #visibility fn compile #generics (
                #target: &#root::Target, #(#declarations),*
            ) -> #root::Result<#root::Module> #where_clause {
                #walker::compile::<#(#parameters),*>(
                    #target, #signature.usual_form(#target), #(#names),*
                )
            }
        }
    }
}
