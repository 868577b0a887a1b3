-- A tea shop's checkout. `make demo` runs it on a private server. With the extension installed in your own:
--     createdb demo && psql --dbname=demo --file=demo.sql
\set ON_ERROR_STOP on
\set QUIET on
\pset footer off

CREATE EXTENSION loyalty;

-- The shop's own table. The extension keeps no list of customers, and reads this one.
CREATE SCHEMA teashop;
CREATE TABLE teashop.customers (id text PRIMARY KEY, joined_club boolean NOT NULL, born_on date);
INSERT INTO teashop.customers VALUES ('ann', true, '1990-04-01'), ('bob', false, '1985-09-12'), ('cy', true, NULL);
GRANT USAGE ON SCHEMA teashop TO loyalty_reader;
GRANT SELECT ON teashop.customers TO loyalty_reader;

DO $$ BEGIN
    PERFORM loyalty.configure_program('{"earn": {"points": 1, "per_cents": 100}}');

    PERFORM loyalty.define_subject('customer', 'teashop.customers');
    PERFORM loyalty.define_eligibility('adult_member', 'customer', 'joined_club AND age(born_on) >= 18');
    PERFORM loyalty.bind_eligibility('tea_club', 'adult_member');

    -- The rules of one pool share out the cart's units, so that the customer saves the most.
    PERFORM loyalty.define_price_rule('tea 3 for 2', '{"kind": "buy_x_get_y", "buy_x": 2, "get_y": 1,
        "target": {"categories": ["tea"]}, "pool": "shelf"}');
    PERFORM loyalty.define_price_rule('club 20% off', '{"kind": "percent_off", "percent": 20,
        "eligibility": "tea_club", "pool": "shelf"}');
    PERFORM loyalty.define_price_rule('last voucher', '{"kind": "fixed_off", "amount_cents": 500,
        "code": "LUCKY", "usage_limit": 1}');
    PERFORM loyalty.define_price_rule('free shipping', '{"kind": "free_shipping", "min_subtotal_cents": 10000}');
END $$;

SELECT '{"member": "ann", "codes": ["lucky"], "shipping_cents": 600, "lines": [
    {"line_id": "1", "sku": "sencha", "category": "tea", "quantity": 3, "unit_price_cents": 1200},
    {"line_id": "2", "sku": "assam", "category": "tea", "quantity": 1, "unit_price_cents": 900},
    {"line_id": "3", "sku": "teapot", "quantity": 1, "unit_price_cents": 4500}]}' AS cart \gset

\echo '1. The best deal. Ann buys 3 sencha at 1200 cents, an assam at 900 and a teapot at 4500.'
\echo '   A unit can have the 3 for 2 or the club price, and she gets the mix that is proved to save most.'
\echo
SELECT rule_name, discount_amount, detail FROM loyalty.explain_cart(:'cart');
SELECT * FROM loyalty.explain_pools(:'cart');

\echo '2. Her price is reserved while her card is charged. No transaction stays open.'
\echo
SELECT subtotal_cents, shipping_cents, discount_cents, total_cents FROM loyalty.reserve_order('order-1', :'cart');

\echo '3. Meanwhile Bob tries the same voucher. Its last use is held for Ann.'
\echo
SELECT codes[1].* FROM loyalty.price_cart(:'cart'::jsonb || '{"member": "bob"}');

\echo '4. The card pays, and the webhook comes twice. There is one order, and it earns its points once.'
\echo
SELECT webhook, total_cents, points_earned, replayed
FROM (VALUES (1, 'order-1'), (2, 'order-1')) sent (webhook, order_id),
     loyalty.confirm_order(order_id, expected_total_cents => 6820);

\echo '5. The teapot comes back. Ann gets what she paid for it, after its share of each discount.'
\echo
SELECT refund_cents, points_revoked
FROM loyalty.refund_order('order-1', 'return-1', '[{"line_id": "3", "quantity": 1}]');

\echo '6. Who gets the club price, and why? The rule is SQL over the shop''s own table of customers.'
\echo
SELECT id AS customer, state, condition, coalesce(result::text, 'unknown') AS result
FROM teashop.customers, loyalty.evaluate('tea_club', id, explanation => 'admin'),
     jsonb_to_recordset(explanation -> 'conditions') c (condition text, result boolean, decisive boolean)
WHERE decisive
ORDER BY id;

\echo '7. The report accounts for every cent, line by line, and the books are checked.'
\echo
SELECT kind, coalesce(sku, '(shipping)') AS sku, quantity, gross_cents, discount_cents, money_cents
FROM loyalty.order_movements
ORDER BY sequence, line_id;

SELECT total_cents - refunded_cents AS kept_cents, loyalty.balance(member) AS points,
       NOT EXISTS (SELECT FROM loyalty.verify()) AS books_agree
FROM loyalty.orders;
