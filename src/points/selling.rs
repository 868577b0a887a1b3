//! Selling points on the first offer that is open to the buyer.
//!
//! A buyer's uses of an offer rise only while the buyer's row is locked, which makes `per_member_limit` exact.

use super::account::{Account, AccountStore};
use super::calls::purchases;
pub use super::calls::purchases::{Purchase, PurchaseRequest};
use super::ledger::Ledger;
use super::settings::Offer;
use super::store::{self, StoredMember};
use crate::document::{JsonBuf, encode};
use crate::error::Result;
use crate::money::Cents;
use crate::program::Program;
use crate::time::Timestamp;

/// Answers what an offer asks of another area about its buyer.
pub trait BuyerLookup {
    fn is_eligible(&mut self, buyer: &str, binding: &str) -> Result<bool>;
}

/// The SQL type `loyalty.buying_terms`.
pub struct BuyingTerms {
    pub offer: Option<String>,
    pub price_per_1000: Cents,
    pub tiers: JsonBuf,
    pub ends_at: Option<Timestamp>,
    pub min_points: i64,
    pub max_points: Option<i64>,
}

/// The terms on which the member can buy now.
pub fn terms(program: &Program, member: &str, lookup: &mut dyn BuyerLookup) -> Result<BuyingTerms> {
    let (ledger, member) = (Ledger::of(program)?, StoredMember::load(program, member)?);
    let offer = open_offer(&ledger, &member, lookup)?;
    let (terms, policy) = (ledger.settings.sale_terms(offer)?, ledger.policy());
    let period = offer.map(|offer| offer.period(policy.calendar)).transpose()?;
    let bought_ytd =
        Account::new(&member, member.row, program.now()).bought_in(policy.year(program.now())?)?;
    Ok(BuyingTerms {
        offer: offer.map(|offer| String::from(&*offer.name)),
        price_per_1000: terms.price_per_1000,
        tiers: encode(terms.tiers)?,
        ends_at: period.map(|(_, end)| end).filter(|&end| end != Timestamp::MAX),
        min_points: terms.min_base,
        max_points: terms.largest_base(bought_ytd),
    })
}

/// What `sell` would answer.
pub fn quote(program: &Program, member: &str, points: i64, lookup: &mut dyn BuyerLookup) -> Result<Purchase> {
    let (ledger, member) = (Ledger::of(program)?, StoredMember::load(program, member)?);
    let request = PurchaseRequest { points, ..PurchaseRequest::default() };
    purchases::buy(&mut ledger.account(&member)?, ledger.policy(), request, || {
        open_offer(&ledger, &member, lookup)
    })
}

/// Decides with no lock, as `Ledger::change` does. Saving the member finds out whether they have used an offer
/// meanwhile, but not whether another buyer has. So a gift that would be accepted is decided again with both locked.
pub fn sell(
    program: &Program,
    name: &str,
    request: PurchaseRequest,
    lookup: &mut dyn BuyerLookup,
) -> Result<Purchase> {
    program.db.require_writable();
    let ledger = Ledger::of(program)?;
    let other_buyer = request.buyer.filter(|_| !ledger.settings.buy_offers.is_empty());
    let mut may_save = other_buyer.is_none();
    loop {
        let member = StoredMember::load(program, name)?;
        let mut account = ledger.account(&member)?;
        let purchase = purchases::buy(&mut account, ledger.policy(), request, || match request.buyer {
            Some(buyer) => {
                let buyer = StoredMember::load(program, buyer)?;
                buyer.require_unmerged()?;
                open_offer(&ledger, &buyer, lookup)
            }
            None => open_offer(&ledger, &member, lookup),
        })?;
        if !account.has_posted() || may_save && member.save(&account)? {
            return Ok(purchase);
        }
        if let Some(buyer) = other_buyer {
            store::lock_both_members(program, name, buyer)?;
        } else {
            store::lock_member(program, name)?;
        }
        may_save = true;
    }
}

/// The first offer whose conditions the buyer meets. Each offer's cheapest conditions are judged first.
fn open_offer<'a>(
    ledger: &'a Ledger,
    buyer: &StoredMember,
    lookup: &mut dyn BuyerLookup,
) -> Result<Option<&'a Offer>> {
    let mut known_status = None;
    for offer in ledger.settings.buy_offers.iter() {
        let (start, end) = offer.period(ledger.policy().calendar)?;
        if !(start..end).contains(&ledger.program.now()) {
            continue;
        }
        if let Some(names) = &offer.statuses {
            let status = known_status.map_or_else(|| ledger.status(buyer), Ok)?;
            known_status = Some(status);
            if !status.is_some_and(|status| names.iter().any(|name| **name == *status.name)) {
                continue;
            }
        }
        if let Some(limit) = offer.per_member_limit
            && buyer.offer_uses(&offer.name)? >= limit.0
        {
            continue;
        }
        if offer
            .eligibility
            .as_ref()
            .map_or(Ok(true), |binding| lookup.is_eligible(buyer.member(), binding))?
        {
            return Ok(Some(offer));
        }
    }
    Ok(None)
}
