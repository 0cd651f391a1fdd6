//! What a user sees of a model: its struct, its outputs, and how it is loaded and run.

use std::collections::HashMap;

use opkiln_codegen::catalog::{self, markdown};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::state::State;
use super::weights::Table;
use super::{distinct, index, rust_type, tuple};
use crate::graph::{self, Dim, Imported, Name, Port};
use crate::program::{Action, Input, Program, Step, Type};
use crate::tensor::Elem;

/// The names of `run`'s parameters, and of its outputs' fields.
pub(crate) fn port_names(program: &Program) -> [Vec<Ident>; 2] {
    [
        distinct(program.inputs.iter().map(|input| &*input.port.name), &["forward", "rt", "ops"]),
        distinct(program.outputs.iter().map(|output| &*output.port.name), &[]),
    ]
}

pub(super) fn doc(markdown: &str) -> TokenStream {
    let lines = markdown.trim().lines().map(|line| if line.is_empty() { String::new() } else { format!(" {line}") });
    quote!(#(#[doc = #lines])*)
}

pub(super) fn describe(port: &Port) -> String {
    markdown(format!("{:?}, {}. {}", port.name, port.ty, port.doc).replace(['\n', '`'], " ").trim())
}

/// One input, as `run` takes it.
struct Parameter {
    ty: TokenStream,
    check: TokenStream,
    /// What `forward` gets.
    argument: TokenStream,
}

/// `named` has the length of each dim that an earlier input has.
fn parameter(input: &Input, name: &Ident, ty: &Type, named: &mut HashMap<Name, TokenStream>) -> Parameter {
    let label = &*input.port.name;
    let (elem, dims) = if let graph::Type::Tensor(elem, dims) = &input.port.ty {
        (Some(*elem), dims.as_deref())
    } else {
        (None, None)
    };
    if let Type::Ints | Type::Floats = ty {
        let count = dims.and_then(|dims| {
            dims.iter()
                .map(|dim| if let Dim::Fixed(length) = dim { Some(*length) } else { None })
                .product::<Option<usize>>()
        });
        let element = if let Some(Elem::Of(dtype)) = elem { catalog::element(dtype) } else { quote!(f64) };
        let is_scalar = dims.is_some_and(<[_]>::is_empty);
        let (ty, values) =
            if is_scalar { (element, quote!((&[#name]))) } else { (quote!(&[#element]), quote!((#name))) };
        let check = count
            .filter(|_| !is_scalar)
            .map(index)
            .map(|count| quote!(rt::model::check_count(#label, #name.len(), #count)?;));
        let argument = if elem == Some(Elem::Double) {
            quote!(&<[f64]>::to_vec #values)
        } else {
            quote!(&rt::model::numbers #values)
        };
        return Parameter { ty, check: check.unwrap_or_default(), argument };
    }
    let axis = |(axis, dim): (usize, &Dim)| {
        let (text, axis) = (dim.to_string(), index(axis));
        let length = match dim {
            Dim::Fixed(length) => Some(index(*length)).map(|length| quote!(Some(#length))),
            Dim::Named(own) => named.get(own).cloned().or_else(|| {
                named.insert(own.clone(), quote!(#name.shape().get(#axis).copied()));
                None
            }),
            Dim::Any => None,
        };
        let length = length.unwrap_or(quote!(None));
        quote!((#text, #length))
    };
    let axes = dims.map(|dims| dims.iter().enumerate().map(axis).collect::<Vec<_>>());
    let mut check =
        axes.map(|axes| quote!(rt::model::check_shape(#label, #name.shape(), &[#(#axes),*])?;)).unwrap_or_default();
    let tensor = |dtype| rust_type(&Type::Tensor(dtype));
    let (ty, argument) = match ty {
        Type::Sequence(dtype) => Some(tensor(*dtype)).map(|tensor| (quote!(&[#tensor]), quote!(&#name.to_vec()))),
        Type::Optional(inner) => match **inner {
            Type::Sequence(dtype) => Some(tensor(dtype)).map(|tensor| (quote!(Option<&[#tensor]>), quote!(&#name.map(<[_]>::to_vec)))),
            _ => {
                if let graph::Type::Optional(held) = &input.port.ty
                    && let graph::Type::Tensor(_, Some(dims)) = &**held
                {
                    let axes = dims.iter().map(Dim::to_string);
                    check = quote!(if let Some(tensor) = #name { rt::model::check_shape(#label, tensor.shape(), &[#((#axes, None)),*])?; });
                }
                Some(rust_type(inner)).map(|tensor| (quote!(Option<&#tensor>), quote!(&#name.cloned())))
            }
        },
        _ => Some(rust_type(ty)).map(|tensor| (quote!(&#tensor), quote!(#name))),
    }
    .unwrap_or_default();
    Parameter { ty, check, argument }
}

fn run(outputs: &Ident, state: &State, program: &Program) -> TokenStream {
    let ([names, fields], mut named) = (port_names(program), HashMap::new());
    let parameters = program
        .inputs
        .iter()
        .zip(&names)
        .map(|(input, name)| parameter(input, name, &program.vars[input.var].ty, &mut named));
    let parameters: Vec<_> = parameters.collect();
    let given = || program.inputs.iter().zip(&names).zip(&parameters).filter(|((input, _), _)| input.next.is_none());
    let declared = given().map(|((_, name), Parameter { ty, .. })| quote!(#name: #ty));
    let State { parameter, unpacking, .. } = state;
    let (declared, checks) = (quote!(&self, #(#declared,)* #parameter), parameters.iter().map(|own| &own.check));
    let (checks, arguments) =
        (quote!(#unpacking #(#checks)*), parameters.iter().map(|own| &own.argument).collect::<Vec<_>>());
    let values: Vec<_> = (0..fields.len()).map(|i| format_ident!("output_{i}")).collect();
    let pattern = tuple(values.iter().map(|value| quote!(#value)));
    let body = |call: TokenStream| {
        quote! {
            #checks
            let #pattern = {
                let _sharing = rt::model::start_run(&self.gpu);
                #call?
            };
            Ok(#outputs { #(#fields: rt::model::Fit::fit(#values)?),* })
        }
    };
    let listed: String = given().map(|((input, name), _)| format!("\n- `{name}`: {}", describe(&input.port))).collect();
    let reads = program.run.reads();
    if reads.is_empty() {
        let doc =
            doc(&format!("Queues the model's work. It reads nothing back, so it can be part of a capture.\n{listed}"));
        let body = body(quote!(forward(self, &self.gpu, #(#arguments),*)));
        return quote!(#doc pub fn run(#declared) -> rt::Result<#outputs> { #body });
    }
    let why = format!(
        "A size or a branch depends on GPU data at {} of its nodes, the first being {}",
        reads.len(),
        markdown(&format!("{:?}", reads[0]))
    );
    let doc = doc(&format!(
        "Runs the model.\n\n{why}. It waits for the GPU there, so it can't be part of a capture.\n{listed}"
    ));
    let blocking = body(quote!(rt::model::block_on(forward(self, &self.gpu, true, #(#arguments),*))));
    let waiting = body(quote!(forward(self, &self.gpu, false, #(#arguments),*).await));
    quote! {
        #doc
        #[cfg(not(target_family = "wasm"))]
        pub fn run(#declared) -> rt::Result<#outputs> { #blocking }
        /// As `run`, without blocking. This is the way in a browser.
        pub async fn run_async(#declared) -> rt::Result<#outputs> { #waiting }
    }
}

fn from_bytes(model: &Imported) -> TokenStream {
    if model.files.external.is_empty() {
        return quote! {
            /// As `load`, from the file's bytes. This is the way in a browser, and with `include_bytes!`.
            pub fn from_bytes(gpu: &rt::Gpu, model: &[u8]) -> rt::Result<Self> {
                Self::new(gpu, rt::model::Weights::from_bytes(gpu, &FILE, model, &[])?)
            }
        };
    }
    quote! {
        /// The files of the model's external data, from its folder.
        pub const EXTERNAL_FILES: &'static [&'static str] = FILE.external;
        /// As `load`, from the file's bytes and those of the [`EXTERNAL_FILES`](Self::EXTERNAL_FILES), in their order.
        pub fn from_bytes(gpu: &rt::Gpu, model: &[u8], external: &[&[u8]]) -> rt::Result<Self> {
            Self::new(gpu, rt::model::Weights::from_bytes(gpu, &FILE, model, external)?)
        }
    }
}

pub(super) fn items(name: &Ident, file: &str, model: &Imported, program: &Program, table: &Table) -> TokenStream {
    let (outputs, [_, fields], (mut declared, mut initial)) =
        (format_ident!("{name}Outputs"), port_names(program), table.fields());
    let docs = program.outputs.iter().map(|output| doc(&describe(&output.port)));
    let types = program.outputs.iter().map(|output| rust_type(&output.ty));
    let own_doc = doc(&markdown(&format!("The model {file:?}, with its weights on a GPU.\n\n{}", model.doc)));
    let outputs_doc =
        doc(&format!("What [`{name}`] gives. No output shares its memory with another, or with an input."));
    let state = State::new(name, program);
    let State { definition, constructor, .. } = &state;
    let (run, from_bytes, label) = (run(&outputs, &state, program), from_bytes(model), name.to_string());
    let mut is_random = false;
    program.run.visit(&mut |statement| is_random |= matches!(statement.action, Action::Step(Step::Stream)));
    let set_seed = is_random.then(|| {
        declared.push(quote!(streams: rt::model::Streams));
        initial.push(quote!(streams: Default::default()));
        quote! {
            /// Starts the model's random numbers anew: the runs after it depend on `seed` alone. A model starts with 0.
            pub fn set_seed(&self, seed: u64) {
                self.streams.seed(seed);
            }
        }
    });
    quote! {
        use rt::model::At as _;

        #own_doc
        pub struct #name {
            gpu: rt::Gpu,
            #(#declared,)*
        }

        #outputs_doc
        #[derive(Clone, Debug)]
        pub struct #outputs {
            #(#docs pub #fields: #types,)*
        }

        #definition

        impl #name {
            /// How many pipelines the model could use, at any shape.
            pub const PIPELINES: usize = rt::model::count_pipelines(PIPELINES);

            /// Uploads the weights from the file that was compiled. Any other is an error that names what differs.
            #[cfg(not(target_family = "wasm"))]
            pub fn load(gpu: &rt::Gpu, path: impl AsRef<::std::path::Path>) -> rt::Result<Self> {
                Self::new(gpu, rt::model::Weights::open(gpu, &FILE, path.as_ref())?)
            }

            #from_bytes

            fn new(gpu: &rt::Gpu, mut weights: rt::model::Weights<'_>) -> rt::Result<Self> {
                let mut model = Self { gpu: gpu.clone(), #(#initial),* };
                prepare(&mut model, &mut weights, gpu).map(|()| model)
            }

            #constructor

            #run

            #set_seed

            /// Compiles one of the [`PIPELINES`](Self::PIPELINES) ahead, unless `gpu` can't run it.
            ///
            /// Any threads can share the indices out. After all of them, no run compiles anything.
            pub fn compile_pipeline(gpu: &rt::Gpu, index: usize) -> rt::Result<()> {
                rt::model::compile_pipeline(gpu, PIPELINES, index)
            }
        }

        impl ::std::fmt::Debug for #name {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                f.debug_tuple(#label).field(&self.gpu).finish()
            }
        }
    }
}
