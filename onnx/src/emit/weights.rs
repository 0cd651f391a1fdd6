//! The table by which a model finds its weights in its files, and the places where it keeps them.

use std::collections::{BTreeMap, HashMap, HashSet};

use opkiln_codegen::catalog;
use opkiln_core::DType;
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};

use super::{index, numbered, print};
use crate::error::Result;
use crate::graph::Imported;
use crate::program::{Action, Life, Program, Statement, Step, Type, Var, Weight};
use crate::tensor::{Data, Tensor};

pub(super) struct Table {
    /// The `static` of the file, but for its weights.
    file: TokenStream,
    /// Each as a constant expression.
    weights: Vec<TokenStream>,
    numbers: HashMap<Weight, usize>,
    /// By field: the dtype, and the weights that it starts with.
    fields: BTreeMap<Ident, (DType, Vec<usize>)>,
    /// Each variable's field, and the name and the value of its place there.
    kept: BTreeMap<Var, (Ident, Ident, usize)>,
}

/// Its file, where 0 is the model's own, and its first byte there.
fn start(tensor: &Tensor) -> Option<(usize, u64)> {
    match &tensor.data {
        Data::Own(offset, ..) => Some((0, *offset)),
        Data::External(file, _, range) => Some((file + 1, range.start)),
        Data::Loose(_) => None,
    }
}

fn weight_of(statement: &Statement) -> Option<&Weight> {
    if let Action::Step(Step::Weight(weight)) = &statement.action { Some(weight) } else { None }
}

impl Table {
    pub fn new(model: &Imported, program: &Program) -> Result<Self> {
        let mut statements: Vec<_> = program.listed.iter().collect();
        program.load.visit(&mut |statement| statements.push(statement));
        let uploaded: Vec<_> = statements.iter().filter_map(|statement| weight_of(statement)).cloned().collect();
        let is_uploaded: HashSet<_> = uploaded.iter().cloned().collect();
        let others = model.files.checked.iter().filter(|tensor| start(tensor).is_some());
        let mut seen = HashSet::new();
        let mut all: Vec<_> =
            uploaded.into_iter().chain(others.cloned().map(Weight)).filter(|own| seen.insert(own.clone())).collect();
        all.sort_by_key(|weight| start(&weight.0));

        let (mut weights, mut graph, mut end) = (Vec::new(), crc32fast::Hasher::new(), 0);
        for weight in &all {
            let (tensor, bytes) = (&weight.0, weight.0.bytes()?);
            let place = match start(tensor) {
                None => {
                    let bytes = Literal::byte_string(&bytes);
                    quote!(rt::model::Place::Code(#bytes))
                }
                Some((file, from)) => {
                    let (to, checksum) = (from + bytes.len() as u64, Literal::u32_unsuffixed(crc32fast::hash(&bytes)));
                    if file == 0 {
                        graph.update(&model.files.bytes[std::mem::replace(&mut end, to as usize)..from as usize]);
                    }
                    let (file, [from, to]) = (index(file), [from, to].map(Literal::u64_unsuffixed));
                    quote!(rt::model::Place::File(#file, #from..#to, #checksum))
                }
            };
            let (name, shape, is_uploaded) =
                (&*tensor.name, tensor.shape.iter().copied().map(index), is_uploaded.contains(weight));
            let encoding = format_ident!("{}", format!("{:?}", tensor.encoding()));
            weights.push(quote!(rt::model::Weight {
                name: #name, place: #place, encoding: rt::model::Encoding::#encoding, shape: &[#(#shape),*], is_uploaded: #is_uploaded,
            }));
        }
        graph.update(&model.files.bytes[end..]);
        let (bytes, checksum, external) = (index(model.files.bytes.len()), graph.finalize(), &model.files.external);
        let file = quote!(bytes: #bytes, checksum: #checksum, external: &[#(#external),*]);
        let numbers = all.into_iter().zip(0..).collect();
        let mut table = Self { file, weights, numbers, fields: BTreeMap::new(), kept: BTreeMap::new() };
        table.find_places(&statements, program);
        Ok(table)
    }

    /// In the order in which the load fills them.
    fn find_places(&mut self, statements: &[&Statement], program: &Program) {
        let mut counts = HashMap::<DType, usize>::new();
        for statement in statements {
            for var in statement.results.iter().filter(|var| program.vars[**var].life == Life::Kept) {
                let Type::Tensor(dtype) = program.vars[*var].ty else { continue };
                let (field, count) =
                    (format_ident!("{}s", catalog::snake(dtype.variant())), counts.entry(dtype).or_default());
                let number = weight_of(statement).map(|weight| self.number(weight));
                self.fields.entry(field.clone()).or_insert((dtype, Vec::new())).1.extend(number);
                let name = format_ident!("{}", numbered(&program.vars[*var].hint, var.0).to_uppercase());
                self.kept.insert(*var, (field, name, *count));
                *count += 1;
            }
        }
    }

    pub fn number(&self, weight: &Weight) -> usize {
        self.numbers[weight]
    }

    pub fn field(&self, var: Var) -> &Ident {
        &self.kept[&var].0
    }

    /// A reference to a tensor that the model keeps.
    pub fn get(&self, var: Var) -> TokenStream {
        let (field, name, _) = &self.kept[&var];
        quote!(model.#field.get(#name))
    }

    /// The model's fields, as they are declared and as they start.
    pub fn fields(&self) -> (Vec<TokenStream>, Vec<TokenStream>) {
        let field = |(field, (dtype, numbers)): (&Ident, &(DType, Vec<usize>))| {
            let (element, numbers) = (catalog::element(*dtype), numbers.iter().copied().map(index));
            (quote!(#field: rt::model::Kept<#element>), quote!(#field: weights.keep(&[#(#numbers),*])?))
        };
        self.fields.iter().map(field).unzip()
    }

    pub fn items(&self) -> Result<String> {
        let (file, weights) = (&self.file, &self.weights);
        let places = self
            .kept
            .values()
            .map(|(_, name, place)| (name, index(*place)))
            .map(|(name, place)| quote!(const #name: usize = #place;));
        print(quote! {
            #(#places)*
            static FILE: rt::model::File = rt::model::File { #file, weights: &[#(#weights),*] };
        })
    }
}
