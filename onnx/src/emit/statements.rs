//! Blocks as functions of straight-line calls.

use std::collections::HashSet;

use opkiln_codegen::catalog;
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{ToTokens, format_ident, quote};

use super::weights::Table;
use super::{index, numbered, print, rust_type, tuple};
use crate::error::Result;
use crate::program::{Action, Arg, Block, Effect, Life, Loop, Op, Program, Statement, Step, Type, Var};

pub(super) struct Writer<'a> {
    model: &'a Ident,
    program: &'a Program,
    table: &'a Table,
    /// Printed one by one, as tokens take far more memory than text.
    functions: Vec<String>,
    /// Of the function in hand: the parameters that are references, and whether it is a part of the load.
    borrowed: HashSet<Var>,
    is_load: bool,
}

impl<'a> Writer<'a> {
    pub fn new(model: &'a Ident, program: &'a Program, table: &'a Table) -> Self {
        Self { model, program, table, functions: Vec::new(), borrowed: HashSet::new(), is_load: false }
    }

    pub fn finish(self) -> String {
        self.functions.join("\n")
    }

    /// Each parameter says whether it is taken by value.
    pub fn function(
        &mut self,
        name: &Ident,
        body: &Block,
        parameters: &[(Var, bool)],
        results: &[Type],
        is_load: bool,
    ) -> Result<()> {
        let borrowed =
            parameters.iter().filter(|(var, is_taken)| !is_taken && !self.ty(*var).is_number()).map(|(var, _)| *var);
        let borrowed = borrowed.collect();
        let outer = std::mem::replace(&mut self.borrowed, borrowed);
        let (model, place) = (self.model, self.functions.len());
        self.is_load = is_load;
        self.functions.push(String::new());
        let context = if is_load {
            quote!(model: &mut #model, weights: &mut rt::model::Weights<'_>)
        } else {
            quote!(model: &#model)
        };
        let (is_async, blocks) =
            if body.reads().is_empty() { Default::default() } else { (quote!(async), quote!(blocks: bool,)) };
        let parameter = |(var, _): &(Var, bool)| {
            let (name, ty, by) =
                (self.name(*var), rust_type(self.ty(*var)), self.borrowed.contains(var).then(|| quote!(&)));
            quote!(#name: #by #ty)
        };
        let parameters: Vec<_> = parameters.iter().map(parameter).collect();
        let (results, (statements, value)) = (tuple(results.iter().map(rust_type)), self.block(body)?);
        self.functions[place] = print(quote! {
            #[inline(never)]
            #is_async fn #name(#context, gpu: &rt::Gpu, #blocks #(#parameters),*) -> rt::Result<#results> {
                #statements
                Ok(#value)
            }
        })?;
        self.borrowed = outer;
        Ok(())
    }

    fn ty(&self, var: Var) -> &'a Type {
        &self.program.vars[var].ty
    }

    fn name(&self, var: Var) -> Ident {
        format_ident!("{}", numbered(&self.program.vars[var].hint, var.0))
    }

    fn names(&self, vars: &[Var]) -> Vec<TokenStream> {
        vars.iter().map(|var| self.name(*var).into_token_stream()).collect()
    }

    /// Its statements, and its value.
    fn block(&mut self, block: &Block) -> Result<(TokenStream, TokenStream)> {
        if let Some(failure) = &block.failure {
            return Ok((TokenStream::new(), quote!(rt::model::fail(#failure)?)));
        }
        let statements = block.statements.iter().map(|statement| self.statement(statement)).collect::<Result<_>>()?;
        Ok((statements, tuple(block.results.iter().map(|arg| self.arg(arg)))))
    }

    fn statement(&mut self, statement: &Statement) -> Result<TokenStream> {
        let names = self.names(&statement.results);
        let (pattern, types) =
            (tuple(names.clone()), tuple(statement.results.iter().map(|var| rust_type(self.ty(*var)))));
        let nodes: Vec<&str> = self.program.nodes(statement).into_iter().map(|node| &**node).collect();
        let unwrap = if let [node] = nodes[..] { quote!(.at(#node)?) } else { quote!(.at_all(&[#(#nodes),*])?) };
        let mut code = match &statement.action {
            Action::Step(Step::Op(op)) => self.op(op, &names, &unwrap),
            Action::Step(Step::Overwrite(op, target)) => {
                let (target, inputs) = (self.name(*target), self.inputs(op));
                let call = op.call.statement_into(&inputs, &quote!(&#target), &unwrap);
                quote!(#call let #pattern = #target;)
            }
            Action::Step(Step::Helper(name, generics, args, effect)) => {
                let (path, args) =
                    (name.split("::").map(|part| format_ident!("{part}")), args.iter().map(|arg| self.arg(arg)));
                let generic =
                    |ty: &Type| if let Type::Tensor(dtype) = ty { catalog::element(*dtype) } else { rust_type(ty) };
                let generics =
                    (!generics.is_empty()).then(|| generics.iter().map(generic)).map(|own| quote!(::<#(#own),*>));
                let function = quote!(rt::model #(::#path)* #generics);
                match effect {
                    Effect::None => quote!(let #pattern: #types = #function(#(#args),*);),
                    Effect::CanFail | Effect::Stays => quote!(let #pattern: #types = #function(#(#args),*) #unwrap;),
                    Effect::Reads => quote!(let #pattern = #function(#(#args,)* blocks).await #unwrap;),
                }
            }
            Action::Step(Step::Value(arg)) => {
                let value = self.arg(arg);
                quote!(let #pattern: #types = #value;)
            }
            Action::Step(Step::Weight(weight)) => {
                let number = index(self.table.number(weight));
                quote!(let #pattern: #types = weights.upload(#number)?;)
            }
            Action::Step(Step::Stream) => quote!(let #pattern = model.streams.take();),
            Action::If(condition, [yes, no]) => {
                let (condition, (yes, yes_value), (no, no_value)) =
                    (self.arg(condition), self.block(yes)?, self.block(no)?);
                quote!(let #pattern: #types = if #condition != 0 { #yes #yes_value } else { #no #no_value };)
            }
            Action::Loop(own) => {
                let value = self.rounds(own, &types)?;
                quote!(let #pattern = #value;)
            }
            Action::Part(body, parameters) => {
                let call = self.part(statement, body, parameters)?;
                if names.is_empty() { quote!(#call;) } else { quote!(let #pattern = #call;) }
            }
            Action::Drop(vars) => self.names(vars).iter().map(|name| quote!(drop(#name);)).collect(),
        };
        for (var, name) in
            statement.results.iter().zip(names).filter(|(var, _)| self.program.vars[**var].life == Life::Kept)
        {
            let field = self.table.field(*var);
            code.extend(quote!(model.#field.push(#name);));
        }
        Ok(code)
    }

    fn inputs(&self, op: &Op) -> Vec<Option<TokenStream>> {
        op.inputs.iter().map(|arg| Some(self.arg(arg.as_ref()?))).collect()
    }

    fn op(&self, op: &Op, names: &[TokenStream], unwrap: &TokenStream) -> TokenStream {
        if op.is_in_place {
            let (pattern, call) = (tuple(names.to_vec()), op.call.in_place(&self.inputs(op)));
            return quote!(let #pattern = #call #unwrap;);
        }
        if op.is_split {
            let call = op.call.statement(&self.inputs(op), &[quote!(parts)], unwrap);
            return quote!(#call let [#(#names),*] = rt::model::exactly(parts) #unwrap;);
        }
        let mut names = names.iter().cloned();
        let outputs = op.outputs.iter().map(|is_given| is_given.then(|| names.next()).flatten().unwrap_or_default());
        op.call.statement(&self.inputs(op), &outputs.collect::<Vec<_>>(), unwrap)
    }

    fn rounds(&mut self, own: &Loop, types: &TokenStream) -> Result<TokenStream> {
        let (carried, round, limit) = (self.names(&own.carried), self.name(own.round), self.arg(&own.limit));
        let (goes_on, initial) = (&carried[0], tuple(own.initial.iter().map(|arg| self.arg(arg))));
        let (declared, all) = (tuple(carried.iter().map(|name| quote!(mut #name))), tuple(carried.clone()));
        let (statements, next) = self.block(&own.body)?;
        Ok(quote! {{
            let #declared: #types = #initial;
            let mut #round: i64 = 0;
            while #goes_on != 0 && #round < #limit {
                #statements
                #all = #next;
                #round += 1;
            }
            #all
        }})
    }

    /// Writes the function, and gives its call.
    fn part(&mut self, statement: &Statement, body: &Block, parameters: &[(Var, bool)]) -> Result<TokenStream> {
        let name = format_ident!("from_{}", numbered(&statement.node, self.functions.len() as u32));
        let results: Vec<_> = statement.results.iter().map(|var| self.ty(*var).clone()).collect();
        self.function(&name, body, parameters, &results, self.is_load)?;
        let args = parameters
            .iter()
            .map(|(var, is_taken)| self.arg(&if *is_taken { Arg::Move(*var) } else { Arg::Var(*var) }));
        let weights = self.is_load.then(|| quote!(weights,));
        let (blocks, wait) =
            if body.reads().is_empty() { Default::default() } else { (quote!(blocks,), quote!(.await)) };
        Ok(quote!(#name(model, #weights gpu, #blocks #(#args),*) #wait?))
    }

    fn arg(&self, arg: &Arg) -> TokenStream {
        let all = |items: &[Arg]| items.iter().map(|item| self.arg(item)).collect::<Vec<_>>();
        match arg {
            Arg::Int(i64::MAX) => quote!(i64::MAX),
            Arg::Int(value) => Literal::i64_unsuffixed(*value).into_token_stream(),
            Arg::Float(bits) if f64::from_bits(*bits).is_finite() => {
                Literal::f64_unsuffixed(f64::from_bits(*bits)).into_token_stream()
            }
            Arg::Float(bits) => quote!(f64::from_bits(#bits)),
            Arg::Var(var) | Arg::Clone(var) | Arg::Move(var) => {
                let is_kept = self.program.vars[*var].life == Life::Kept;
                let place = if is_kept { self.table.get(*var) } else { self.name(*var).into_token_stream() };
                match arg {
                    _ if self.ty(*var).is_number() => place,
                    Arg::Clone(_) => quote!(#place.clone()),
                    Arg::Var(_) if !is_kept && !self.borrowed.contains(var) => quote!(&#place),
                    _ => place,
                }
            }
            Arg::Slice(items) => {
                let items = all(items);
                quote!(&[#(#items),*])
            }
            Arg::Vec(items) if items.is_empty() => quote!(Vec::new()),
            Arg::Vec(items) => {
                let items = all(items);
                quote!(Vec::from([#(#items),*]))
            }
            Arg::Gpu => quote!(gpu),
            Arg::None => quote!(None),
            Arg::Some(inner) => {
                let inner = self.arg(inner);
                quote!(Some(#inner))
            }
            Arg::Single(inner) => match **inner {
                Arg::Float(bits) if (f64::from_bits(bits) as f32).is_finite() => {
                    Literal::f32_unsuffixed(f64::from_bits(bits) as f32).into_token_stream()
                }
                _ => {
                    let inner = self.arg(inner);
                    quote!(rt::model::element::<f32>(#inner))
                }
            },
            Arg::Element(dtype, inner) => {
                let (element, inner) = (catalog::element(*dtype), self.arg(inner));
                quote!(rt::model::element::<#element>(#inner))
            }
            Arg::Through(function, inner) => {
                let (function, inner) = (format_ident!("{function}"), self.arg(inner));
                quote!(&rt::model::#function(#inner))
            }
        }
    }
}
