//! The typed ways to run an op: its function, and its builder's `run`, `run_all`, `run_into` and `run_in_place`.

use proc_macro2::TokenStream;
use quote::quote;

use super::bounds::Generics;
use super::builder::{self, Setting};
use super::{Unit, names};
use crate::ir::Type;
use crate::model::{Port, TypeRef};

pub(super) struct Api<'a> {
    unit: &'a Unit<'a>,
    generics: Generics,
    /// The parameters of `run`, and the arguments that pass them on.
    parameters: Vec<TokenStream>,
    arguments: Vec<TokenStream>,
}

impl<'a> Api<'a> {
    pub fn new(unit: &'a Unit<'a>) -> Self {
        let mut api =
            Self { unit, generics: super::bounds::generics(unit), parameters: Vec::new(), arguments: Vec::new() };
        if !unit.has_tensor_input() {
            api.parameters.push(quote!(gpu: &rt::Gpu));
            api.arguments.push(quote!(gpu));
        }
        for port in unit.required_inputs() {
            let name = super::argument(port);
            let ty = match (&port.host, port.dtype) {
                (Some(Type::Scalar), Some(dtype)) => api.generics.element(dtype, unit),
                (Some(ty), _) => builder::host_value(ty, &name)[0].clone(),
                (None, _) => api.borrowed(port),
            };
            api.parameters.push(quote!(#name: #ty));
            api.arguments.push(quote!(#name));
        }
        api
    }

    fn tensor(&self, port: &Port) -> TokenStream {
        let element = port.dtype.map(|dtype| self.generics.element(dtype, self.unit));
        quote!(rt::Tensor<#element>)
    }

    fn borrowed(&self, port: &Port) -> TokenStream {
        let tensor = self.tensor(port);
        if port.variadic { quote!(&[&#tensor]) } else { quote!(&#tensor) }
    }

    /// An output's type, and the expression that takes it from the runtime's outputs.
    fn owned(&self, number: usize, port: &Port) -> (TokenStream, TokenStream) {
        let (tensor, number) = (self.tensor(port), names::index(number));
        match (port.variadic, port.optional) {
            (true, _) => (quote!(Vec<#tensor>), quote!(outputs.many(#number)?)),
            (_, true) => (quote!(Option<#tensor>), quote!(outputs.optional(#number)?)),
            _ => (tensor, quote!(outputs.one(#number)?)),
        }
    }

    fn required_outputs(&self) -> impl Iterator<Item = (usize, &'a Port)> + use<'a> {
        self.unit.op.signature.outputs.iter().enumerate().filter(|(_, port)| !port.optional)
    }

    /// What `run` returns, and how it makes that.
    fn result(&self) -> (TokenStream, TokenStream) {
        self.result_of(self.required_outputs())
    }

    fn result_of(&self, outputs: impl Iterator<Item = (usize, &'a Port)>) -> (TokenStream, TokenStream) {
        match outputs.map(|(i, port)| self.owned(i, port)).unzip::<_, _, Vec<_>, Vec<_>>() {
            (mut types, mut values) if types.len() == 1 => (types.remove(0), values.remove(0)),
            (types, values) => (quote!((#(#types),*)), quote!((#(#values),*))),
        }
    }

    fn turbofish(&self) -> TokenStream {
        let params = self.generics.params.iter().map(|(_, ident)| ident);
        quote!(::<#(#params),*>)
    }

    /// The op's description, its required ports and its dtypes, as rustdoc.
    pub fn doc(&self) -> String {
        let (unit, op) = (self.unit, self.unit.op);
        let mut doc =
            if op.description.is_empty() { format!("The op {}.", op.name) } else { names::markdown(&op.description) };
        doc += "\n";
        for port in unit.required_inputs().chain(&op.signature.outputs).filter(|port| !port.description.is_empty()) {
            doc += &format!(
                "\n- `{}`: {}",
                super::argument(port),
                names::markdown(&port.description).replace("\n\n", " ")
            );
        }
        doc = format!("{}\n\n", doc.trim_end());
        let name = names::code(&format!("{}.{}", op.domain, op.name));
        match (&op.opsets, op.since_version) {
            (Some(opsets), _) => {
                let noun = if opsets.start() == opsets.end() { "opset" } else { "opsets" };
                doc += &format!("This is {name} of {noun} {}.\n", crate::summary::versions(opsets));
            }
            (None, Some(version)) => doc += &format!("This is {name}, as of version {version}.\n"),
            (None, None) => {}
        }
        doc.extend(unit.feature.map(|feature| format!("It needs the Cargo feature `{feature}`.\n")));
        for (var, own) in op.signature.type_vars.iter().enumerate() {
            let dtypes: Vec<_> = unit.accepted(var).iter().map(|dtype| names::code(dtype.rust)).collect();
            doc += &format!("`{}` is one of {}.\n", own.name, dtypes.join(", "));
        }
        doc.trim_end().to_owned()
    }

    /// The function, which takes the required inputs and attributes.
    pub fn function(&self) -> TokenStream {
        let Self { unit, parameters, arguments, .. } = self;
        let (builder, module, Generics { declaration, where_clause, .. }) =
            (&unit.builder, &unit.module, &self.generics);
        let required: Vec<_> =
            builder::settings(unit).into_iter().filter(|setting| setting.initial.is_none()).collect();
        let attributes = required.iter().map(|Setting { field, parameter, .. }| quote!(#field: #parameter));
        let values = required.iter().map(|setting| &setting.field);
        let signature = &unit.op.signature;
        let shapes =
            signature.attributes.iter().filter(|own| own.shape_of.is_some_and(|i| !signature.outputs[i].optional));
        let shapes: Vec<_> = shapes.map(|own| super::setting(&own.name)).collect();
        let doc =
            names::doc(&format!("{}\n\n[`{builder}`] has its options, and can write into your tensors.", self.doc()));
        let (result, turbofish) = (self.result().0, self.turbofish());
        let note = unit.op.deprecated_function.iter();
        quote! {
            #doc
            #(#[deprecated(note = #note)])*
            pub fn #module #declaration(#(#parameters,)* #(#attributes,)* #(#shapes: &[i64],)*) -> rt::Result<#result> #where_clause {
                super::#builder::new(#(#values),*) #(.#shapes(#shapes))* .run #turbofish(#(#arguments),*)
            }
        }
    }

    pub fn methods(&self) -> TokenStream {
        let Self { unit, parameters, arguments, .. } = self;
        let (builder, Generics { declaration, where_clause, traits, .. }) = (&unit.builder, &self.generics);
        let ((result, value), turbofish) = (self.result(), self.turbofish());
        let outputs = &unit.op.signature.outputs;
        let fields: Vec<_> = outputs.iter().map(|port| names::snake(&port.name)).collect();
        let (types, values): (Vec<_>, Vec<_>) = outputs.iter().enumerate().map(|(i, port)| self.owned(i, port)).unzip();
        let docs = outputs.iter().map(|port| {
            names::doc(&if port.description.is_empty() {
                format!("The output `{}`.", port.name)
            } else {
                names::markdown(&port.description)
            })
        });
        let uses = |ident: &proc_macro2::Ident| {
            outputs
                .iter()
                .any(|port| port.dtype.is_some_and(|dtype| ident == &self.generics.element(dtype, unit).to_string()))
        };
        let params: Vec<_> = self.generics.params.iter().map(|(_, ident)| ident).filter(|ident| uses(ident)).collect();
        let targets = self.required_outputs().map(|(_, port)| {
            let (name, ty) = (super::argument(port), self.borrowed(port));
            quote!(#name: #ty)
        });
        let into = outputs.iter().map(|port| if port.optional { quote!(&[]) } else { erased_tensors(port) });
        let (dtypes, erased) = (self.dtypes(), unit.required_inputs().map(erased_argument));
        let in_place = self.in_place();
        let gpu = if unit.has_tensor_input() { quote!(None) } else { quote!(Some(gpu)) };
        quote! {
            #traits
            /// What `run_all` returns.
            #[derive(Debug)]
            #[non_exhaustive]
            pub struct Outputs<#(#params: rt::Storable),*> {
                #(#docs pub #fields: #types,)*
            }
            impl super::#builder {
                /// Runs the op, and gives its required outputs.
                pub fn run #declaration(&self, #(#parameters),*) -> rt::Result<#result> #where_clause {
                    let mut outputs = self.call #turbofish(#(#arguments,)* &[])?;
                    Ok(#value)
                }
                /// Runs the op, and gives every output that was asked for.
                pub fn run_all #declaration(&self, #(#parameters),*) -> rt::Result<Outputs<#(#params),*>> #where_clause {
                    let mut outputs = self.call #turbofish(#(#arguments,)* &[])?;
                    Ok(Outputs { #(#fields: #values),* })
                }
                /// Runs the op into tensors of the right shapes, which may be inputs too.
                pub fn run_into #declaration(&self, #(#parameters,)* #(#targets),*) -> rt::Result<()> #where_clause {
                    self.call #turbofish(#(#arguments,)* &[#(#into),*]).map(drop)
                }
                #in_place
                #[inline]
                fn call #declaration(&self, #(#parameters,)* targets: &[&[&rt::RawTensor]]) -> rt::Result<rt::Outputs> {
                    let types = [#(#dtypes),*];
                    launch(self, types, kernels(types), #gpu, targets, #(#erased),*)
                }
            }
        }
    }

    /// `run_into` has no place for an optional output, so an op that updates such a one gets a method for that.
    fn in_place(&self) -> Option<TokenStream> {
        let Self { unit, parameters, arguments, generics: Generics { declaration, where_clause, .. } } = self;
        let signature = &unit.op.signature;
        let overwritten = |output: usize| unit.op.results[output].in_place.map(|input| &signature.inputs[input]);
        let outputs = || signature.outputs.iter().enumerate();
        let updates: Vec<_> = outputs().filter_map(|(i, port)| Some((port, overwritten(i)?))).collect();
        if !updates.iter().any(|(output, _)| output.optional) {
            return None;
        }
        let asked = updates.iter().filter(|(output, _)| output.optional).map(|(output, input)| {
            let (wanted, field) = (super::wanted(output), super::setting(&input.name));
            if input.optional { quote!(op.#wanted = self.#field.is_some();) } else { quote!(op.#wanted = true;) }
        });
        let targets = outputs().map(|(i, _)| match overwritten(i) {
            Some(input) if input.optional => {
                let field = super::setting(&input.name);
                quote!(self.#field.as_ref().as_slice())
            }
            Some(input) => erased_tensors(input),
            None => quote!(&[]),
        });
        let (result, value) = self.result_of(self.required_outputs().filter(|(i, _)| overwritten(*i).is_none()));
        let names: Vec<_> = updates.iter().map(|(_, input)| names::code(&input.name)).collect();
        let doc = names::doc(&format!("Updates {} in place, and gives the required outputs.", names.join(" and ")));
        let turbofish = self.turbofish();
        Some(quote! {
            #doc
            pub fn run_in_place #declaration(&self, #(#parameters),*) -> rt::Result<#result> #where_clause {
                let mut op = self.clone();
                #(#asked)*
                let mut outputs = op.call #turbofish(#(#arguments,)* &[#(#targets),*])?;
                Ok(#value)
            }
        })
    }

    /// The dtype of each type variable in a typed call.
    fn dtypes(&self) -> Vec<TokenStream> {
        let signature = &self.unit.op.signature;
        let dtype = |var: usize| {
            let element = self.generics.element(TypeRef::Var(var), self.unit);
            let known = quote!(<#element as rt::Storable>::KIND);
            let is_open = self.generics.param(var).is_none() && signature.type_vars[var].is_open();
            let deciders = signature
                .inputs
                .iter()
                .filter(|port| is_open && port.host.is_none() && port.dtype == Some(TypeRef::Var(var)));
            deciders.fold(known, |default, port| {
                let field = super::setting(&port.name);
                quote!(self.#field.as_ref().map_or(#default, rt::RawTensor::dtype))
            })
        };
        (0..signature.type_vars.len()).map(dtype).collect()
    }
}

fn erased_tensors(port: &Port) -> TokenStream {
    let name = super::argument(port);
    if port.variadic { quote!(&rt::raws(#name)) } else { quote!(&[rt::raw(#name)]) }
}

fn erased_argument(port: &Port) -> TokenStream {
    let name = super::argument(port);
    match port.host {
        Some(Type::Scalar) => quote!(rt::scalar(#name)),
        Some(_) => quote!(#name),
        None => erased_tensors(port),
    }
}

/// The function without type parameters that typed and dynamic calls both go through.
pub(super) fn launch(unit: &Unit<'_>) -> TokenStream {
    let builder = &unit.builder;
    let count = names::index(unit.op.signature.type_vars.len());
    let parameters = unit.required_inputs().map(super::erased_parameter);
    let inputs = unit.op.signature.inputs.iter().map(|port| {
        let (name, field) = (super::argument(port), super::setting(&port.name));
        match (&port.host, port.optional) {
            (Some(_), _) => quote!(&[]),
            (None, true) => quote!(op.#field.as_ref().as_slice()),
            (None, false) => quote!(#name),
        }
    });
    let hosts = unit.required_inputs().filter(|port| port.host.is_some()).map(super::argument);
    let (run, seen) = if unit.takes_packed() {
        let packing = super::packing::packing(unit);
        (quote!(#packing.run), quote!(rt::working(types)))
    } else {
        (quote!(rt::Call::run), quote!(types))
    };
    quote! {
        #[inline]
        fn launch(
            op: &super::#builder,
            types: [rt::DType; #count],
            kernels: Option<&'static Kernels>,
            gpu: Option<&rt::Gpu>,
            targets: &[&[&rt::RawTensor]],
            #(#parameters),*
        ) -> rt::Result<rt::Outputs> {
            #run(&INFO, &types, gpu, &[#(#inputs),*], targets, &|call| dispatch(op, call, #seen, kernels, #(#hosts),*))
        }
    }
}
