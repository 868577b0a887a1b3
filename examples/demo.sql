-- A tea shop's checkout. `make demo` runs it on a private server. With the extension installed in your own:
--     createdb demo && psql --dbname=demo --file=demo.sql
\set ON_ERROR_STOP on
\set QUIET on
\pset footer off

CREATE EXTENSION loyalty;

\echo '1. The shop has its own customers. The tea club is for adults who have joined.'
\echo
CREATE SCHEMA teashop;
CREATE TABLE teashop.customers (id text PRIMARY KEY, born_on date, joined_club boolean NOT NULL);
INSERT INTO teashop.customers VALUES
    ('c1', '1990-04-01', true),
    ('c2', '1985-09-12', false),
    ('c3', NULL, true);
GRANT USAGE ON SCHEMA teashop TO loyalty_reader;
GRANT SELECT ON teashop.customers TO loyalty_reader;

DO $$ BEGIN
    PERFORM loyalty.define_subject('customer', 'teashop.customers');
    PERFORM loyalty.define_eligibility('adult_member', 'customer', 'joined_club AND age(born_on) >= 18');
    PERFORM loyalty.bind_eligibility('tea_club', 'adult_member');
END $$;

SELECT c.*, d.state, d.reasons
FROM teashop.customers c, loyalty.evaluate('tea_club', c.id) d
ORDER BY c.id;

\echo '2. Its promotions. Orders earn a point per dollar, and a point pays a cent.'
\echo
DO $$ BEGIN
    PERFORM loyalty.configure_program('{
        "buy": {"price_per_1000": 900, "tiers": [[0, 0], [2000, 1000]], "annual_limit": 50000},
        "earn": {"points": 1, "per_cents": 100},
        "redeem": {"points": 1, "cents": 1}}');
    PERFORM loyalty.define_price_rule('tea 3 for 2', '{"kind": "buy_x_get_y", "buy_x": 2, "get_y": 1,
        "target": {"categories": ["tea"]}, "description": "the cheapest of three teas is free"}');
    PERFORM loyalty.define_price_rule('club', '{"kind": "percent_off", "percent": 10,
        "eligibility": "tea_club", "description": "10% off for the tea club"}');
    PERFORM loyalty.define_price_rule('welcome', '{"kind": "fixed_off", "amount_cents": 500,
        "code": "WELCOME", "per_member_limit": 1, "description": "$5 off with WELCOME, once each"}');
    PERFORM loyalty.define_price_rule('free shipping', '{"kind": "free_shipping",
        "min_subtotal_cents": 10000, "description": "free shipping from $100"}');
END $$;

SELECT name, kind, definition ->> 'description' AS description FROM loyalty.price_rules ORDER BY id;

\echo '3. Customer c1 fills a cart, types a code, and will pay partly with points. Amounts are cents.'
\echo
CREATE TABLE teashop.basket (position int, sku text, category text, quantity int, unit_price_cents int);
INSERT INTO teashop.basket VALUES
    (1, 'sencha', 'tea', 2, 1200),
    (2, 'assam', 'tea', 1, 900),
    (3, 'teapot', 'pots', 1, 4500);

SELECT jsonb_build_object('member', 'c1', 'codes', ARRAY['welcome'], 'shipping_cents', 600,
                          'lines', jsonb_agg(to_jsonb(b) ORDER BY position)) AS cart
FROM teashop.basket b \gset

SELECT sku, quantity, unit_price_cents, quote.line_discounts[position] AS discount_cents
FROM teashop.basket, loyalty.price_cart(:'cart') quote
ORDER BY position;

SELECT rule_name, applied, discount_amount, detail FROM loyalty.explain_cart(:'cart');

\echo '4. The checkout is one transaction: buy 2,000 points, then place the order and spend 1,500 of them.'
\echo
BEGIN;
SELECT base, bonus, price_cents, balance FROM loyalty.require(loyalty.buy_points('c1', 2000, 'top-up-1'));
SELECT subtotal_cents, shipping_cents, discount_cents, points_cents, total_cents, points_earned
FROM loyalty.place_order('order-1', :'cart'::jsonb || '{"redeem_points": 1500}');
COMMIT;

\echo '5. A second checkout gets no welcome discount. Then its payment fails, and it rolls back.'
\echo
BEGIN;
SELECT discount_cents, total_cents, codes[1].code, codes[1].reason FROM loyalty.place_order('order-2', :'cart');
ROLLBACK;

\echo '6. Nothing is left of it: each rule was used once, and the points are those of the first checkout.'
\echo
SELECT name, usage_count, total_discount_cents FROM loyalty.price_rules ORDER BY id;
SELECT kind, points, key, order_id FROM loyalty.ledger WHERE member = 'c1' ORDER BY sequence;

\echo '7. The teapot comes back. The refund is what was paid for it, in money and in points.'
\echo
SELECT refund_cents, points_returned, points_revoked
FROM loyalty.refund_order('order-1', 'return-1', '[{"line_id": "3", "quantity": 1}]');

SELECT loyalty.balance('c1') AS points_left, NOT EXISTS (SELECT FROM loyalty.verify()) AS books_agree;
