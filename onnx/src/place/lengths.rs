//! Arithmetic on the lengths that only the run knows, such that two that are equal are one variable.

use std::collections::{HashMap, HashSet};

use opkiln_codegen::catalog::Partial;

use super::Placer;
use super::value::Item;
use crate::program::{Arg, Type, Var};

/// The most lengths in a product, and the most that are searched for one that broadcasts.
const MAX_FACTORS: usize = 8;
const MAX_SEARCHED: usize = 64;
/// A larger constant is no length, and arithmetic with it may wrap.
const MAX_LENGTH: i64 = 1 << 31;

/// A constant that isn't negative, times some lengths in the order of their variables.
#[derive(Clone, PartialEq)]
struct Product(i64, Vec<Var>);

#[derive(Default)]
pub(super) struct Lengths {
    /// Every variable that is never negative.
    products: HashMap<Var, Product>,
    /// The terms of each that is a sum of two.
    sums: HashMap<Var, [Item; 2]>,
    /// For a length, others that are 1 wherever it is. Those can't widen it in a broadcast.
    narrower: HashMap<u32, Vec<u32>>,
}

impl Product {
    fn times(&self, other: &Self) -> Option<Self> {
        let mut lengths = [&self.1[..], &other.1].concat();
        lengths.sort_by_key(|var| var.0);
        Some(Self(self.0.checked_mul(other.0)?, lengths)).filter(|own| own.1.len() <= MAX_FACTORS && own.0 < MAX_LENGTH)
    }

    /// The quotient, if it is a product too.
    fn over(&self, other: &Self) -> Option<Self> {
        let mut lengths = self.1.clone();
        for var in &other.1 {
            lengths.remove(lengths.iter().position(|own| own == var)?);
        }
        (self.0.checked_rem(other.0)? == 0).then(|| Self(self.0 / other.0, lengths))
    }
}

impl Lengths {
    pub fn insert(&mut self, var: Var) {
        self.products.entry(var).or_insert(Product(1, vec![var]));
    }

    pub fn contains(&self, var: Var) -> bool {
        self.products.contains_key(&var)
    }

    fn product(&self, items: &[Item]) -> Option<Product> {
        items.iter().try_fold(Product(1, Vec::new()), |all, item| match item {
            Item::Int(number @ 0..MAX_LENGTH) => all.times(&Product(*number, Vec::new())),
            Item::Var(var) => all.times(self.products.get(var)?),
            _ => None,
        })
    }

    /// Whether a broadcast of `own` with `length` is certain to give `length`.
    pub fn broadcasts(&self, own: &Partial, length: &Partial) -> bool {
        let (Partial::Open(own), Partial::Open(length)) = (own, length) else {
            return own == length || *own == Partial::Int(1);
        };
        let (mut seen, mut waiting) = (HashSet::from([*length]), vec![*length]);
        while let Some(next) = waiting.pop().filter(|_| seen.len() < MAX_SEARCHED) {
            let others = self.narrower.get(&next).into_iter().flatten().take(MAX_SEARCHED);
            waiting.extend(others.filter(|other| seen.insert(**other)));
        }
        seen.contains(own)
    }

    /// Notes that `length` is a broadcast of `operands`. If one of them is certain to be the same, it gives that.
    pub fn broadcast(&mut self, length: &Partial, operands: &[Partial]) -> Partial {
        let Partial::Open(number) = length else { return length.clone() };
        if let Some(widest) = operands.iter().find(|own| operands.iter().all(|other| self.broadcasts(other, own))) {
            return widest.clone();
        }
        let open = operands.iter().filter_map(|own| if let Partial::Open(own) = own { Some(*own) } else { None });
        self.narrower.entry(*number).or_default().extend(open);
        length.clone()
    }

    /// Notes that `rows` is what a table of at least one row has left once it is cut to `length`.
    pub fn cut(&mut self, rows: u32, length: Var) {
        if self.contains(length) {
            self.narrower.entry(length.0).or_default().push(rows);
        }
    }

    /// Whether `other` is certain to be 0 in each run in which `length` turns out to be.
    pub fn vanishes_with(&self, other: Item, length: Item) -> bool {
        let [other, length] = [other, length].map(|own| self.product(&[own]).map_or(Vec::new(), |own| own.1));
        length.iter().all(|own| other.contains(own))
    }

    /// `limit − start`, if it is a length.
    pub fn distance(&self, start: Item, limit: Item) -> Option<Item> {
        let Item::Var(var) = limit else { return None };
        let terms = self.sums.get(&var).into_iter().flat_map(|[a, b]| [(*a, *b), (*b, *a)]);
        let (_, rest) = terms.chain([(Item::Int(0), limit)]).find(|(own, _)| *own == start)?;
        self.product(&[rest]).map(|_| rest)
    }
}

impl Placer<'_> {
    /// The one variable for a product of lengths, however it is grouped.
    pub(super) fn product_of_lengths(&mut self, items: &[Item]) -> Option<Item> {
        self.lengths.product(items).map(|product| self.spelled(product))
    }

    /// The product of `whole` over that of `parts`, if it is certain to leave nothing.
    pub(super) fn quotient_of_lengths(&mut self, whole: &[Item], parts: &[Item]) -> Option<Item> {
        let quotient = self.lengths.product(whole)?.over(&self.lengths.product(parts)?)?;
        Some(self.spelled(quotient))
    }

    fn spelled(&mut self, Product(number, lengths): Product) -> Item {
        let Some((first, rest)) = lengths.split_first().filter(|_| number != 0) else { return Item::Int(number) };
        let factors = rest.iter().copied().map(Item::Var).chain((number != 1).then_some(Item::Int(number)));
        Item::Var(factors.fold(*first, |all, factor| {
            let var = self.helper("host::mul", [Arg::Var(all), factor.into()], Type::Int);
            let product = self.lengths.product(&[all.into(), factor]);
            self.lengths.products.extend(product.map(|own| (var, own)));
            var
        }))
    }

    /// The one variable for a sum of two lengths.
    pub(super) fn sum_of_lengths(&mut self, mut terms: [Item; 2]) -> Option<Item> {
        terms.sort_by_key(|term| if let Item::Var(var) = term { var.0 } else { u32::MAX });
        if terms[0].is_known() || terms.iter().any(|term| self.lengths.product(&[*term]).is_none()) {
            return None;
        }
        let sum = self.length("host::add", terms.map(Arg::from));
        self.lengths.sums.insert(sum, terms);
        Some(sum.into())
    }
}
