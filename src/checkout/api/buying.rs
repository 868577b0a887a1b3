//! The SQL functions that sell points. They are here because an offer can ask for eligibility.

use foldhash::HashMap;
use serde::Deserialize;

use crate::document::{Id, Json, Ranged, decode};
use crate::eligibility::orders::{CartEligibility, judge};
use crate::error::Result;
use crate::pg::{Db, export, record};
use crate::points::selling::{self, BuyerLookup, BuyingTerms, Purchase, PurchaseRequest};
use crate::program::Program;

export!(buy_terms, quote_points, buy_points, purchase_points);

record!(BuyingTerms { offer, price_per_1000, tiers, ends_at, min_points, max_points });

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PurchaseOptions<'a> {
    expected_price_cents: Option<Ranged<0>>,
    #[serde(borrow)]
    buyer: Option<Id<'a>>,
}

/// The offer, the price and the limits that the member would get now.
fn buy_terms(db: &Db, member: Id, program: Id) -> Result<BuyingTerms> {
    let program = Program::open(db, program)?;
    selling::terms(&program, &member, &mut BuyerEligibility::new(&program))
}

/// What `buy_points` would answer.
fn quote_points(db: &Db, member: Id, points: Ranged<0>, program: Id) -> Result<Purchase> {
    let program = Program::open(db, program)?;
    selling::quote(&program, &member, points.0, &mut BuyerEligibility::new(&program))
}

/// Sells whole thousands, or answers `too small`, `too large` or `limit`.
fn buy_points(db: &Db, member: Id, points: Ranged<0>, key: Id, program: Id) -> Result<Purchase> {
    let program = Program::open(db, program)?;
    let request = PurchaseRequest { points: points.0, key: Some(&key), ..PurchaseRequest::default() };
    selling::sell(&program, &member, request, &mut BuyerEligibility::new(&program))
}

/// Does what `buy_points` does, at an expected price or as a gift.
fn purchase_points(
    db: &Db,
    member: Id,
    points: Ranged<0>,
    key: Id,
    options: Json,
    program: Id,
) -> Result<Purchase> {
    let PurchaseOptions { expected_price_cents, buyer } = decode(options, "options")?;
    let program = Program::open(db, program)?;
    let request = PurchaseRequest {
        points: points.0,
        key: Some(&key),
        expected_price_cents: expected_price_cents.map(|cents| cents.0),
        buyer: buyer.as_deref().filter(|&buyer| buyer != &*member),
    };
    selling::sell(&program, &member, request, &mut BuyerEligibility::new(&program))
}

/// Asks each binding once about a call's one buyer, however many offers name the binding.
struct BuyerEligibility<'a> {
    program: &'a Program<'a>,
    by_binding: HashMap<String, bool>,
}

impl<'a> BuyerEligibility<'a> {
    fn new(program: &'a Program<'a>) -> Self {
        Self { program, by_binding: HashMap::default() }
    }
}

impl BuyerLookup for BuyerEligibility<'_> {
    fn is_eligible(&mut self, buyer: &str, binding: &str) -> Result<bool> {
        if let Some(&known) = self.by_binding.get(binding) {
            return Ok(known);
        }
        let is_eligible =
            judge(self.program, binding, buyer, None, self.program.now(), None)? == CartEligibility::Eligible;
        self.by_binding.insert(binding.to_owned(), is_eligible);
        Ok(is_eligible)
    }
}
