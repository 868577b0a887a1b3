-- Every change to every order, as signed rows.

-- A row for each change, with where its lines are to be found. The branches have no WHERE, so that the planner
-- treats them as the parts of one table and can take a join's keys to their indexes.
CREATE VIEW loyalty._changes AS
SELECT program, order_id, placed_at AS occurred_at, NULL::text COLLATE "C" AS key, 1 AS sequence,
       CASE WHEN revision = 1 AND NOT is_imported THEN 'order' END AS source
FROM loyalty._orders
UNION ALL
SELECT program, order_id, occurred_at, key, sequence, 'movement' FROM loyalty._movements
UNION ALL
SELECT program, order_id, refunded_at, key, NULL, CASE WHEN NOT has_movement AND NOT is_empty THEN 'refund' END
FROM loyalty._refunds;

-- In both views, OFFSET 0 keeps a reader's conditions from running before a change is known to be visible.
CREATE VIEW loyalty.order_movements AS
SELECT c.program, c.order_id, l.sequence, l.kind, l.key, c.occurred_at, o.member, o.currency,
       l.line_id COLLATE "C", l.sku COLLATE "C", l.quantity, l.gross_cents, l.discount_cents, l.allowance_cents,
       l.points_cents, l.rounding_cents,
       l.gross_cents - l.discount_cents - l.allowance_cents - l.points_cents + l.rounding_cents AS money_cents
FROM loyalty._changes c
JOIN loyalty._orders o USING (program, order_id),
LATERAL (
    SELECT c.key, 1, 'placed', p.line_id, p.sku, p.quantity, p.subtotal_cents, p.discount_cents,
           0::bigint, p.points_cents, 0::bigint
    FROM loyalty.order_lines p
    WHERE c.source = 'order' AND p.program = c.program AND p.order_id = c.order_id
    UNION ALL
    SELECT c.key, 1, 'placed', NULL, NULL, 0, o.shipping_cents, o.shipping_discount_cents, 0,
           o.points_cents - (SELECT coalesce(sum(cents), 0)::bigint FROM unnest(o.line_points_cents) cents), 0
    WHERE c.source = 'order' AND o.shipping_cents > 0
    UNION ALL
    SELECT c.key, m.sequence, m.kind, moved.*
    FROM loyalty._movements m,
         unnest(m.line_ids, m.skus, m.quantities, m.gross_cents, m.discount_cents, m.allowance_cents, m.points_cents,
                m.rounding_cents) moved
    WHERE c.source = 'movement' AND m.program = c.program AND m.order_id = c.order_id AND m.sequence = c.sequence
    UNION ALL
    SELECT c.key, * FROM loyalty._unrecorded_lines(c.order_id, c.key, c.program)
    WHERE c.source = 'refund' AND o.revision = 1
    OFFSET 0
) l (key, sequence, kind, line_id, sku, quantity, gross_cents, discount_cents, allowance_cents, points_cents,
     rounding_cents)
WHERE c.source IS NOT NULL AND loyalty._is_visible(c.program) AND loyalty._is_visible(o.program);

CREATE VIEW loyalty.discount_movements AS
SELECT c.program, c.order_id, d.sequence, c.occurred_at, o.currency, d.rule_id, d.rule_name COLLATE "C",
       CASE WHEN d.code IS NULL OR pg_catalog.pg_has_role('loyalty_admin', 'USAGE')
                 OR (SELECT true FROM loyalty._used_codes k WHERE k.program = c.program AND k.code = d.code)
            THEN d.code END AS code,
       d.line_id COLLATE "C", d.sku COLLATE "C", d.discount_cents
FROM loyalty._changes c
JOIN loyalty._orders o USING (program, order_id),
LATERAL (
    -- An application's lines are positions. Shipping takes what they leave of its amount.
    SELECT 1, a.rule_id, a.rule_name, a.code, cart.line_ids[share.line], cart.skus[share.line], share.cents
    FROM (SELECT array_agg(p.line_id ORDER BY p.position), array_agg(p.sku ORDER BY p.position)
          FROM loyalty.order_lines p WHERE p.program = c.program AND p.order_id = c.order_id) cart (line_ids, skus),
         loyalty._all_applications a,
         unnest(a.lines, a.line_cents || a.discount_amount - (SELECT coalesce(sum(cents), 0)::bigint
                                                              FROM unnest(a.line_cents) cents)) share (line, cents)
    WHERE c.source = 'order' AND o.discount_cents > 0 AND a.program = c.program AND a.order_id = c.order_id
    UNION ALL
    SELECT m.sequence, r.rule_id, r.rule_name, r.code, moved.*
    FROM loyalty._movements m JOIN loyalty._discount_movements r USING (program, order_id, sequence),
         unnest(m.line_ids, m.skus, r.cents) moved
    WHERE c.source = 'movement' AND m.program = c.program AND m.order_id = c.order_id AND m.sequence = c.sequence
    UNION ALL
    SELECT u.sequence, u.rule_id, u.rule_name,
           (SELECT a.code FROM loyalty._all_applications a
            WHERE a.program = c.program AND a.order_id = c.order_id AND a.rule_id = u.rule_id),
           u.line_id, u.sku, u.discount_cents
    FROM loyalty._unrecorded_discounts(c.order_id, c.key, c.program) u
    WHERE c.source = 'refund' AND o.revision = 1
    OFFSET 0
) d (sequence, rule_id, rule_name, code, line_id, sku, discount_cents)
WHERE c.source IS NOT NULL AND d.discount_cents <> 0
  AND loyalty._is_visible(c.program) AND loyalty._is_visible(o.program);

COMMENT ON VIEW loyalty.order_movements IS 'What each change to an order did to each of its lines, dated when it happened.';
COMMENT ON VIEW loyalty.discount_movements IS 'Each rule''s part of the discount_cents in order_movements.';
GRANT SELECT ON loyalty.order_movements, loyalty.discount_movements TO loyalty_report, loyalty_admin;
