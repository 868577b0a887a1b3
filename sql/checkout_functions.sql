-- Quotes, orders, refunds, and the reports that span them.

CREATE TYPE loyalty.application AS (
    rule_id bigint, rule_name text, code text, discount_amount bigint, line_discounts bigint[]);
COMMENT ON TYPE loyalty.application IS 'What one rule took off a cart, in all and from each line.';

CREATE TYPE loyalty.code_result AS (code text, applied boolean, reason text);
COMMENT ON TYPE loyalty.code_result IS 'Whether one of a cart''s codes applied, and if not, why.';

CREATE TYPE loyalty.priced_cart AS (
    currency text, subtotal_cents bigint, shipping_cents bigint, discount_cents bigint, total_cents bigint,
    line_discounts bigint[], shipping_discount_cents bigint, applications loyalty.application[],
    codes loyalty.code_result[], points_redeemed bigint, points_cents bigint, line_points_cents bigint[],
    points_earned bigint, replayed boolean);
COMMENT ON TYPE loyalty.priced_cart IS
    'A quote or an order. total_cents = subtotal_cents + shipping_cents - discount_cents - points_cents.';

CREATE TYPE loyalty.refund AS (
    refund_cents bigint, line_refunds bigint[], shipping_cents bigint, points_returned bigint,
    points_revoked bigint, replayed boolean);
COMMENT ON TYPE loyalty.refund IS 'The money and points that one refund gives back, and the points that it takes.';

CREATE FUNCTION loyalty.preview_cart(cart jsonb, rules jsonb) RETURNS loyalty.priced_cart
LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100 AS 'MODULE_PATHNAME', 'loyalty_preview_cart';
COMMENT ON FUNCTION loyalty.preview_cart IS
    'Prices a cart under draft rules, {name: definition}. What needs stored data or the clock is taken as met.';

CREATE FUNCTION loyalty.price_cart(cart jsonb, at timestamptz DEFAULT NULL, program text DEFAULT 'default')
RETURNS loyalty.priced_cart
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_price_cart';
COMMENT ON FUNCTION loyalty.price_cart IS 'Quotes a cart, and writes nothing.';

CREATE FUNCTION loyalty.explain_cart(cart jsonb, at timestamptz DEFAULT NULL, program text DEFAULT 'default')
RETURNS TABLE (rule_id bigint, rule_name text, applied boolean, discount_amount bigint, reason text, detail text)
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_explain_cart';
COMMENT ON FUNCTION loyalty.explain_cart IS 'Every active rule, with what it takes off this cart or why it takes nothing.';

CREATE FUNCTION loyalty.get_order(order_id text, program text DEFAULT 'default') RETURNS loyalty.priced_cart
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_get_order';
COMMENT ON FUNCTION loyalty.get_order IS 'An order as it was placed or last amended, or NULL.';

GRANT EXECUTE ON FUNCTION loyalty.price_cart, loyalty.explain_cart, loyalty.get_order
TO loyalty_app, loyalty_report, loyalty_admin;

CREATE FUNCTION loyalty.place_order(
    order_id text, cart jsonb, expected_total_cents bigint DEFAULT NULL, options jsonb DEFAULT '{}',
    program text DEFAULT 'default')
RETURNS loyalty.priced_cart
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_place_order';
COMMENT ON FUNCTION loyalty.place_order IS
    'Prices a cart and stores it as an order, counting its rules'' uses and moving its points. Safe to repeat.';

CREATE FUNCTION loyalty.refund_order(
    order_id text, key text, lines jsonb, options jsonb DEFAULT '{}', program text DEFAULT 'default')
RETURNS loyalty.refund
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_refund_order';
COMMENT ON FUNCTION loyalty.refund_order IS
    'Returns units, [{"line_id": "7", "quantity": 2}], or gives back amounts. With {"reprice": true}, what is kept is priced again.';

CREATE FUNCTION loyalty.cancel_order(order_id text, key text, program text DEFAULT 'default') RETURNS loyalty.refund
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_cancel_order';
COMMENT ON FUNCTION loyalty.cancel_order IS 'Returns all that is left of an order, and gives back its rules'' uses.';

CREATE FUNCTION loyalty.order_trigger() RETURNS trigger
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_order_trigger';
COMMENT ON FUNCTION loyalty.order_trigger IS
    'Places, reserves, confirms, releases or cancels each row''s order. Its argument is JSON: action, order_id, prefix, '
    'cart or cart_function, ttl, set, expected_total, scale, on_repeat, program or program_column.';

-- On a cluster, order_trigger calls this for a row whose program is on another node.
CREATE FUNCTION loyalty._row_order(
    argument jsonb, order_id text, is_update boolean, cart jsonb DEFAULT NULL, expected_total_cents bigint DEFAULT NULL,
    program text DEFAULT 'default')
RETURNS jsonb LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_row_order';
GRANT EXECUTE ON FUNCTION loyalty._row_order TO loyalty_app, loyalty_admin;

GRANT EXECUTE ON FUNCTION loyalty.place_order, loyalty.refund_order, loyalty.cancel_order, loyalty.order_trigger
TO loyalty_app, loyalty_admin;

CREATE FUNCTION loyalty.backtest(rules jsonb, since timestamptz, until timestamptz, program text DEFAULT 'default')
RETURNS TABLE (order_id text, actual_cents bigint, draft_cents bigint)
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_backtest';
COMMENT ON FUNCTION loyalty.backtest IS 'Each order''s discount, beside what these draft rules would have given it.';

CREATE FUNCTION loyalty.rule_report(since timestamptz, until timestamptz, program text DEFAULT 'default')
RETURNS TABLE (rule_name text, currency text, orders bigint, members bigint, discount_cents bigint,
               revenue_cents bigint)
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_rule_report';
COMMENT ON FUNCTION loyalty.rule_report IS
    'What each rule cost and brought in, over the orders of a period that have not been cancelled.';

CREATE FUNCTION loyalty.verify(program text DEFAULT 'default')
RETURNS TABLE (check_name text, subject text, detail text)
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_verify';
COMMENT ON FUNCTION loyalty.verify IS
    'Recomputes every stored figure from the ledger and the applications. A sound program gives no rows.';

GRANT EXECUTE ON FUNCTION loyalty.backtest, loyalty.rule_report, loyalty.verify TO loyalty_report, loyalty_admin;

CREATE FUNCTION loyalty.require(x loyalty.purchase) RETURNS loyalty.purchase
LANGUAGE c VOLATILE PARALLEL SAFE AS 'MODULE_PATHNAME', 'loyalty_require_accepted';
COMMENT ON FUNCTION loyalty.require(loyalty.purchase) IS 'Returns a purchase that was accepted, or raises 23514.';

CREATE FUNCTION loyalty.require(x loyalty.receipt) RETURNS loyalty.receipt
LANGUAGE c VOLATILE PARALLEL SAFE AS 'MODULE_PATHNAME', 'loyalty_require_accepted';
COMMENT ON FUNCTION loyalty.require(loyalty.receipt) IS 'Returns a receipt that was accepted, or raises 23514.';

CREATE FUNCTION loyalty.require(x loyalty.decision) RETURNS loyalty.decision
LANGUAGE c VOLATILE PARALLEL SAFE AS 'MODULE_PATHNAME', 'loyalty_require_eligible';
COMMENT ON FUNCTION loyalty.require(loyalty.decision) IS 'Returns a decision whose eligible is true, or raises 23514.';
