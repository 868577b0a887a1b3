-- What users read of orders.

CREATE VIEW loyalty.orders AS
SELECT o.program, o.order_id, o.member, CASE WHEN o.is_cancelled THEN 'cancelled' ELSE 'placed' END AS status,
       o.currency, o.subtotal_cents, o.shipping_cents, o.discount_cents, o.points_cents, o.total_cents,
       o.refunded_cents, o.placed_at, o.shipping_discount_cents, o.points_redeemed, o.points_earned,
       o.revision, o.is_imported,
       (SELECT coalesce(c.cart -> 'attributes', '{}') FROM loyalty._carts c
        WHERE (c.program, c.order_id, c.revision) = (o.program, o.order_id, o.revision)) AS attributes
FROM loyalty._orders o
WHERE loyalty._is_visible(o.program);
COMMENT ON VIEW loyalty.orders IS 'Every order, as it was placed or last amended, with what has been refunded of it.';

-- A cart of 0.1.0 has its SKUs, quantities and prices in its document.
CREATE VIEW loyalty.order_lines AS
SELECT o.program, o.order_id, coalesce(l.details ->> 'line_id', l.position::text) COLLATE "C" AS line_id,
       coalesce(l.sku, l.details ->> 'sku') COLLATE "C" AS sku,
       coalesce(l.quantity, (l.details -> 'quantity')::bigint) AS quantity,
       coalesce(l.unit_price, (l.details -> 'unit_price_cents')::bigint) AS unit_price_cents, l.discount_cents,
       coalesce(l.refunded_quantity, 0) AS refunded_quantity, coalesce(l.points_cents, 0) AS points_cents,
       l.position::int,
       coalesce((l.details #> '{options,total_cents}')::bigint, l.quantity * l.unit_price,
                (l.details -> 'quantity')::bigint * (l.details -> 'unit_price_cents')::bigint) AS subtotal_cents
FROM loyalty._orders o
JOIN loyalty._carts c USING (program, order_id, revision),
     ROWS FROM (jsonb_array_elements(c.cart -> 'lines'), unnest(c.skus), unnest(c.quantities), unnest(c.unit_prices),
                unnest(o.line_discounts), unnest(o.refunded_quantities), unnest(o.line_points_cents))
     WITH ORDINALITY l (details, sku, quantity, unit_price, discount_cents, refunded_quantity, points_cents, position)
WHERE loyalty._is_visible(o.program) AND loyalty._is_visible(c.program);
COMMENT ON VIEW loyalty.order_lines IS 'The lines of every order, each with its share of the discounts.';

CREATE VIEW loyalty.rule_applications AS
SELECT a.program, a.order_id, a.rule_id, a.rule_name,
       CASE WHEN a.reversed_at IS NULL OR pg_catalog.pg_has_role('loyalty_admin', 'USAGE')
                 OR (SELECT true FROM loyalty._used_codes k WHERE k.program = a.program AND k.code = a.code)
            THEN a.code END AS code,
       a.discount_amount, a.applied_at, a.reversed_at, a.member, a.revision
FROM loyalty._applications a
WHERE loyalty._is_visible(a.program);
COMMENT ON VIEW loyalty.rule_applications IS
    'What each rule took off each order, in cents. Cancelling or amending the order sets reversed_at.';

CREATE VIEW loyalty.refunds AS
SELECT r.program, r.order_id, r.key, r.refund_cents, r.points_returned, r.points_revoked, r.refunded_at,
       r.line_refunds, r.shipping_cents, r.revision
FROM loyalty._refunds r
WHERE loyalty._is_visible(r.program) AND NOT r.is_empty;
COMMENT ON VIEW loyalty.refunds IS 'Every refund and cancellation.';

GRANT SELECT ON loyalty.orders, loyalty.order_lines, loyalty.rule_applications, loyalty.refunds
    TO loyalty_report, loyalty_admin;
