-- What users read of orders.

CREATE VIEW loyalty.orders AS
SELECT o.program, o.order_id, o.member, CASE WHEN o.is_cancelled THEN 'cancelled' ELSE 'placed' END AS status,
       o.currency, o.subtotal_cents, o.shipping_cents, o.discount_cents, o.points_cents, o.total_cents,
       o.refunded_cents, o.placed_at, o.shipping_discount_cents, o.points_redeemed, o.points_earned,
       o.revision, o.is_imported, coalesce(o.attributes, '{}') AS attributes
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

-- The applications that are packed into _orders, in the columns of _applications.
CREATE VIEW loyalty._packed_applications AS
SELECT o.program, o.order_id, o.member, o.rule_names[n] AS rule_name, o.rule_codes[n] AS code, n::int AS position,
       o.rule_versions[n] AS rule_version, a.rule_id, o.rule_cents[n] AS discount_amount, o.placed_at AS applied_at,
       NULL::timestamptz AS reversed_at, false AS limits_member,
       o.share_lines[o.share_ends[n] + 1 : o.share_ends[n + 1]] AS lines,
       o.share_cents[o.share_ends[n] + 1 : o.share_ends[n + 1]] AS line_cents,
       1 AS revision, o.limited_counters[n] AS limited_counters,
       o.counters[o.counter_ends[n] + 1 : o.counter_ends[n + 1]] AS counters,
       o.counter_holders[o.counter_ends[n] + 1 : o.counter_ends[n + 1]] AS counter_holders,
       o.counter_periods[o.counter_ends[n] + 1 : o.counter_ends[n + 1]] AS counter_periods,
       o.rule_points[n] AS points
FROM loyalty._orders o, unnest(o.rule_ids) WITH ORDINALITY a (rule_id, n);

-- The planner takes a condition on the order's id to the indexes under this view, but not a join's keys.
CREATE VIEW loyalty._all_applications AS
SELECT * FROM loyalty._applications
UNION ALL
SELECT * FROM loyalty._packed_applications;

-- The same as generate_series, but the planner expects four rows from it, and not a thousand.
CREATE FUNCTION loyalty._short_series(first int, last int) RETURNS SETOF int
LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE ROWS 4 AS 'generate_series_int4';
GRANT EXECUTE ON FUNCTION loyalty._short_series TO PUBLIC;

-- The UNION is of plain tables, so that the planner can take a join's keys to their indexes.
-- No column of the UNION may be a constant: the planner would test a reader's condition on it before _is_visible.
-- The code of an application that is not reversed has been used, so only a code with a balance needs its count read.
CREATE VIEW loyalty.rule_applications AS
SELECT l.program, l.order_id, l.rule_ids[n] AS rule_id, l.rule_names[n] AS rule_name,
       CASE WHEN l.codes[n] IS NULL OR pg_catalog.pg_has_role('loyalty_admin', 'USAGE')
                 OR (SELECT l.reversed_at IS NULL AND k.balance_cents IS NULL
                            OR loyalty._is_code_used(k.counter, k.program)
                     FROM loyalty._codes k WHERE k.program = l.program AND k.code = l.codes[n])
            THEN l.codes[n] END AS code,
       l.amounts[n] AS discount_amount, l.applied_at, l.reversed_at, l.member, l.revision,
       coalesce(l.points[n], 0) AS points
FROM (SELECT program, order_id, member, revision, applied_at, reversed_at,
             ARRAY[rule_id], ARRAY[rule_name], ARRAY[code], ARRAY[discount_amount], ARRAY[points]
      FROM loyalty._applications
      UNION ALL
      SELECT program, order_id, member, revision, placed_at, nullif(placed_at, placed_at),
             rule_ids, rule_names, rule_codes, rule_cents, rule_points
      FROM loyalty._orders
     ) l (program, order_id, member, revision, applied_at, reversed_at, rule_ids, rule_names, codes, amounts, points),
     LATERAL (SELECT loyalty._short_series(1, cardinality(l.amounts))) positions (n)
WHERE loyalty._is_visible(l.program);
COMMENT ON VIEW loyalty.rule_applications IS
    'What each rule gave each order, in cents and in points. Cancelling or amending the order sets reversed_at.';

CREATE VIEW loyalty.refunds AS
SELECT r.program, r.order_id, r.key, r.refund_cents, r.points_returned, r.points_revoked, r.refunded_at,
       r.line_refunds, r.shipping_cents, r.revision, r.actor
FROM loyalty._refunds r
WHERE loyalty._is_visible(r.program) AND NOT r.is_empty;
COMMENT ON VIEW loyalty.refunds IS 'Every refund and cancellation.';

GRANT SELECT ON loyalty.orders, loyalty.order_lines, loyalty.rule_applications, loyalty.refunds
    TO loyalty_report, loyalty_admin;
