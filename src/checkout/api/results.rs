//! How the results of checkout become SQL values.

use crate::checkout::amendment::Amendment;
use crate::checkout::calls::quote::RuleOutcome;
use crate::checkout::priced_cart::{Application, CodeResult, LineDiscounts, PricedCart};
use crate::checkout::refund::plan::Refund;
use crate::money::Cents;
use crate::pg::{record, to_sql_as};

record!(PricedCart {
    currency,
    subtotal_cents,
    shipping_cents,
    discount_cents,
    total_cents,
    line_discounts,
    shipping_discount_cents,
    applications,
    codes,
    points_redeemed,
    points_cents,
    line_points_cents,
    points_earned,
    replayed,
});
record!(Amendment {
    revision, difference_cents, priced.currency, priced.subtotal_cents, priced.shipping_cents, priced.discount_cents,
    priced.total_cents, priced.line_discounts, priced.shipping_discount_cents, priced.applications, priced.codes,
    priced.points_redeemed, priced.points_cents, priced.line_points_cents, priced.points_earned, priced.replayed,
});
record!(Application { rule_id, rule_name, code, discount_amount, line_discounts });
record!(CodeResult { code, applied, reason });
record!(Refund { refund_cents, line_refunds, shipping_cents, points_returned, points_revoked, replayed });
record!(RuleOutcome { rule_id, rule_name, applied, discount_amount, reason, detail });

to_sql_as!(LineDiscounts => [Cents], LineDiscounts::by_line);
