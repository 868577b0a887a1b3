//! Buying points, and refunding a purchase.

use super::keys::{find_original, find_repeat, wrong_kind};
use super::receipt::OVER_REFUND;
use crate::error::Result;
use crate::money::{self, Cents};
use crate::points::account::{Account, inconsistent};
use crate::points::buying::{PurchaseQuote, TOO_SMALL, whole_blocks};
use crate::points::entry::{EntryRequest, LedgerEntry, OfferUse, PurchaseDetails};
use crate::points::kind::EntryKind;
use crate::points::lot::PointsBySource;
use crate::points::policy::PointsPolicy;
use crate::points::settings::{Offer, PointsSettings};

/// The SQL type `loyalty.purchase`.
#[derive(Debug)]
pub struct Purchase {
    pub accepted: bool,
    pub reason: Option<&'static str>,
    pub base: i64,
    pub bonus: i64,
    pub price_cents: Cents,
    pub bought_ytd: i64,
    pub balance: i64,
    pub replayed: bool,
}

impl Purchase {
    fn accepted(entry: &LedgerEntry) -> Self {
        let LedgerEntry { request, change, purchase, balance, .. } = entry;
        Self {
            accepted: true,
            reason: None,
            base: whole_blocks(request.points),
            bonus: if request.kind == EntryKind::Buy { change.bonus } else { purchase.refunded_bonus },
            price_cents: purchase.price_cents,
            bought_ytd: purchase.bought_ytd,
            balance: *balance,
            replayed: false,
        }
    }

    fn replayed(first: &LedgerEntry) -> Self {
        Self { replayed: true, ..Self::accepted(first) }
    }

    fn refused(account: &Account, reason: &'static str, bought_ytd: i64) -> Self {
        Self {
            accepted: false,
            reason: Some(reason),
            base: 0,
            bonus: 0,
            price_cents: 0,
            bought_ytd,
            balance: account.balance(),
            replayed: false,
        }
    }
}

/// The arguments of a purchase.
#[derive(Clone, Copy, Default)]
pub struct PurchaseRequest<'a> {
    pub points: i64,
    /// `None` for a quote, whose account the caller does not store.
    pub key: Option<&'a str>,
    pub expected_price_cents: Option<Cents>,
    /// Who pays for a gift. It is never the member.
    pub buyer: Option<&'a str>,
}

/// Sells points. `open_offer` finds the buyer's offer, and is not asked for a repeat.
pub fn buy<'a>(
    account: &mut Account,
    policy: PointsPolicy<'a>,
    PurchaseRequest { points, key, expected_price_cents, buyer }: PurchaseRequest,
    open_offer: impl FnOnce() -> Result<Option<&'a Offer>>,
) -> Result<Purchase> {
    let request = EntryRequest {
        key: key.map(str::to_owned),
        counterparty: buyer.map(str::to_owned),
        arguments: expected_price_cents.map(|cents| cents.to_string()),
        ..EntryRequest::new(EntryKind::Buy, points)
    };
    if let Some(entry) = find_repeat(account, &request)? {
        return Ok(Purchase::replayed(&entry));
    }
    let (year, offer) = (policy.year(account.now())?, open_offer()?);
    let bought_before = account.bought_in(year)?;
    let (base, bonus, price_cents) = match policy.settings.sale_terms(offer)?.quote(points, bought_before)? {
        PurchaseQuote::Sold { base, bonus, price_cents } => (base, bonus, price_cents),
        PurchaseQuote::Refused(reason) => return Ok(Purchase::refused(account, reason, bought_before)),
    };
    if expected_price_cents.is_some_and(|expected| expected != price_cents) {
        return Ok(Purchase::refused(account, "price_changed", bought_before));
    }
    money::add(base, bonus, "the purchase with its bonus")?;
    account.credit(PointsBySource::purchase(base, bonus), policy.expiry(account.now())?, None)?;
    let offer = offer.map(|offer| &*offer.name);
    account.record_purchase(PurchaseDetails {
        year,
        bought_change: base,
        price_cents,
        refunded_bonus: 0,
        bought_ytd: money::add(bought_before, base, "the year's bought points")?,
        settings_version: policy.settings_version,
        offer: offer.map(str::to_owned),
    })?;
    count_offer_use(account, offer, buyer, 1);
    Ok(Purchase::accepted(&account.post(request)?))
}

fn count_offer_use(account: &mut Account, offer: Option<&str>, buyer: Option<&str>, change: i64) {
    if let Some(offer) = offer {
        let buyer = buyer.unwrap_or(account.member()).to_owned();
        account.record_offer_use(OfferUse { buyer, offer: offer.to_owned(), change });
    }
}

/// The arguments of `refund_purchase`.
#[derive(Clone, Copy)]
pub struct PurchaseRefund<'a> {
    pub original_key: &'a str,
    pub key: &'a str,
    pub points: i64,
    /// Makes the refund a chargeback, which takes back even spent points and frees none of the annual limit.
    pub force: bool,
}

/// Takes back whole blocks of a purchase, with the bonus that the rest no longer qualifies for. `settings_of`
/// gives an earlier version of the program's settings.
pub fn refund(
    account: &mut Account,
    policy: PointsPolicy,
    PurchaseRefund { original_key, key, points, force }: PurchaseRefund,
    settings_of: impl Fn(i32) -> Result<PointsSettings>,
) -> Result<Purchase> {
    let kind = if force { EntryKind::Chargeback } else { EntryKind::PurchaseRefund };
    let request = EntryRequest::keyed(kind, points, key).with_parent(original_key);
    if let Some(entry) = find_repeat(account, &request)? {
        return Ok(Purchase::replayed(&entry));
    }
    let original = find_original(account, "original_key", original_key)?;
    if original.request.kind != EntryKind::Buy {
        return Err(wrong_kind("original_key", original_key, &original, "a purchase"));
    }
    let this_year = policy.year(account.now())?;
    let bought_ytd = account.bought_in(this_year)?;
    let earlier =
        account.store().children(original_key, &[EntryKind::PurchaseRefund, EntryKind::Chargeback])?;
    let (base, kept) = (whole_blocks(points), unrefunded_points(&original, &earlier));
    if base == 0 {
        return Ok(Purchase::refused(account, TOO_SMALL, bought_ytd));
    }
    if base > kept.bought {
        return Ok(Purchase::refused(account, OVER_REFUND, bought_ytd));
    }
    let (settings, offer) =
        (settings_of(original.purchase.settings_version)?, original.purchase.offer.as_deref());
    let offer_then =
        offer.map(|name| settings.buy_offers.named(name).ok_or_else(|| inconsistent("an offer is missing")));
    let bonus_due = settings.sale_terms(offer_then.transpose()?)?.bonus(kept.bought - base)?;
    let taken = PointsBySource::purchase(base, (kept.bonus - bonus_due).max(0));
    if !force && account.spendable_of(&original)? < taken.total() {
        return Ok(Purchase::refused(account, "spent", bought_ytd));
    }

    account.undo_credit(&original, taken)?;
    let bought_change = if force { 0 } else { -base };
    account.record_purchase(PurchaseDetails {
        bought_change,
        price_cents: money::pro_rata(original.purchase.price_cents, base, original.change.bought),
        refunded_bonus: taken.bonus,
        bought_ytd: if original.purchase.year == this_year { bought_ytd + bought_change } else { bought_ytd },
        offer: None,
        ..original.purchase
    })?;
    let has_chargeback = force || earlier.iter().any(|refund| refund.request.kind == EntryKind::Chargeback);
    if base == kept.bought && !has_chargeback {
        count_offer_use(account, offer, original.request.counterparty.as_deref(), -1);
    }
    Ok(Purchase::accepted(&account.post(request)?))
}

/// The base and the bonus that earlier refunds have left of a purchase.
fn unrefunded_points(purchase: &LedgerEntry, refunds: &[LedgerEntry]) -> PointsBySource {
    let mut kept = purchase.change;
    for refund in refunds {
        kept +=
            -PointsBySource::purchase(whole_blocks(refund.request.points), refund.purchase.refunded_bonus);
    }
    kept
}
