//! The result of a quote or an order.

use std::borrow::Cow;
use std::rc::Rc;

use serde::{Deserialize, Serialize, Serializer};

use crate::document::Currency;
use crate::money::Cents;
use crate::points::orders::Redemption;
use crate::pricing::cart::Cart;
use crate::pricing::engine::{Applied, Pricing};
use crate::pricing::miss::Miss;
use crate::pricing::shares::Shares;

/// The SQL type `loyalty.priced_cart`. A reservation stores it as JSON, and stores its applications apart.
#[derive(Serialize, Deserialize)]
pub struct PricedCart {
    pub currency: Currency,
    pub subtotal_cents: Cents,
    pub shipping_cents: Cents,
    pub discount_cents: Cents,
    pub total_cents: Cents,
    pub line_discounts: Vec<Cents>,
    pub shipping_discount_cents: Cents,
    #[serde(skip)]
    pub applications: Vec<Application>,
    pub codes: Vec<CodeResult>,
    pub points_redeemed: i64,
    pub points_cents: Cents,
    pub line_points_cents: Vec<Cents>,
    pub points_earned: i64,
    #[serde(skip)]
    pub replayed: bool,
}

/// The SQL type `loyalty.application`.
#[derive(Serialize)]
pub struct Application {
    /// A draft rule has no id.
    pub rule_id: Option<i64>,
    pub rule_name: Rc<str>,
    pub code: Option<String>,
    pub discount_amount: Cents,
    pub line_discounts: LineDiscounts,
}

/// An application's share of every line. The zeros are filled in only for the caller, to keep a long cart small.
pub struct LineDiscounts {
    pub line_count: usize,
    pub shares: Shares,
}

impl LineDiscounts {
    pub fn by_line(&self) -> Cow<'_, [Cents]> {
        self.shares.by_line(self.line_count)
    }
}

impl Serialize for LineDiscounts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.by_line().serialize(serializer)
    }
}

/// The SQL type `loyalty.code_result`.
#[derive(Serialize, Deserialize)]
pub struct CodeResult {
    /// `None` for a code that is hidden from the caller.
    pub code: Option<String>,
    pub applied: bool,
    pub reason: Option<String>,
}

impl CodeResult {
    /// `reasons` has an element for each of the cart's codes, which is `None` if the code applied.
    pub fn all_of(cart: &Cart, reasons: impl Iterator<Item = Option<String>>) -> Vec<Self> {
        let codes = cart.codes.iter().map(|code| Some(code.as_str().to_owned()));
        codes.zip(reasons).map(|(code, reason)| Self { code, applied: reason.is_none(), reason }).collect()
    }
}

impl PricedCart {
    /// The cart after its discounts, and before any points.
    pub fn new(
        cart: &Cart,
        currency: Currency,
        pricing: Pricing,
        code_outcomes: Vec<Result<(), Miss>>,
    ) -> Self {
        let line_count = cart.lines.len();
        let (subtotal_cents, shipping_cents) = (cart.subtotal(), cart.shipping_cents.0);
        let discount_cents = pricing.discount();
        let application = |Applied { rule, code, amount, shares, .. }| Application {
            rule_id: rule.id(),
            rule_name: Rc::clone(&rule.name),
            code: code.map(|code| code.as_str().to_owned()),
            discount_amount: amount,
            line_discounts: LineDiscounts { line_count, shares },
        };
        let reasons =
            code_outcomes.into_iter().map(|outcome| outcome.err().map(|miss| miss.reason().to_owned()));
        Self {
            currency,
            subtotal_cents,
            shipping_cents,
            discount_cents,
            total_cents: subtotal_cents + shipping_cents - discount_cents,
            line_discounts: pricing.line_discounts,
            shipping_discount_cents: pricing.shipping_discount,
            applications: pricing.applied.into_iter().map(application).collect(),
            codes: CodeResult::all_of(cart, reasons),
            points_redeemed: 0,
            points_cents: 0,
            line_points_cents: vec![0; line_count],
            points_earned: 0,
            replayed: false,
        }
    }

    /// The part of the total that points may pay.
    pub fn redeemable_cents(&self, cart: &Cart) -> Cents {
        cart.redeemable(self.money_by_line(cart)).sum::<Cents>()
            + (self.shipping_cents - self.shipping_discount_cents)
    }

    pub fn pay_with_points(&mut self, cart: &Cart, redemption: Redemption) {
        if redemption.cents > 0 {
            self.line_points_cents = cart.share_points(self.money_by_line(cart), redemption.cents);
            (self.points_redeemed, self.points_cents) = (redemption.points, redemption.cents);
            self.total_cents -= redemption.cents;
        }
    }

    /// What is paid for each line in money, after its discounts and points.
    pub fn money_by_line(&self, cart: &Cart) -> impl Iterator<Item = Cents> {
        let deductions = self.line_discounts.iter().zip(&self.line_points_cents);
        cart.lines
            .iter()
            .zip(deductions)
            .map(|(line, (discount, points))| line.subtotal_cents() - discount - points)
    }

    /// Every place in the result that holds the text of a code.
    pub fn code_texts(&mut self) -> impl Iterator<Item = &mut Option<String>> {
        let of_applications = self.applications.iter_mut().map(|application| &mut application.code);
        self.codes.iter_mut().map(|result| &mut result.code).chain(of_applications)
    }

    /// Rearranges the amounts for a cart that lists the same lines in another order. `old_indexes` says where
    /// each of that cart's lines is in this result.
    pub fn rearrange_lines(&mut self, old_indexes: &[usize], check_interrupts: fn()) {
        let rearranged = |cents: &[Cents]| {
            Vec::from_iter(old_indexes.iter().filter_map(|&index| cents.get(index).copied()))
        };
        self.line_discounts = rearranged(&self.line_discounts);
        self.line_points_cents = rearranged(&self.line_points_cents);
        for Application { line_discounts, .. } in &mut self.applications {
            check_interrupts();
            let cents = rearranged(&line_discounts.by_line()).into_iter().enumerate();
            let shares = Vec::from_iter(cents.filter(|&(_, cents)| cents != 0));
            line_discounts.shares = Shares::new(shares, line_discounts.line_count);
        }
    }
}
