-- Everything that program $1 stores under the ids $2. OFFSET 0 makes a view be read by its key, one order at a time.
-- $3 has those ids, and also the forms in which decisions and logins store them.
WITH own_orders AS MATERIALIZED (
    SELECT order_id FROM loyalty._orders WHERE program = $1 AND member = ANY ($2)
), own_codes AS MATERIALIZED (
    SELECT code, referrer FROM loyalty._codes WHERE program = $1 AND (member = ANY ($2) OR referrer = ANY ($2))
)
SELECT jsonb_build_object(
    'balances', (SELECT coalesce(jsonb_agg(v ORDER BY v.member), '[]')
        FROM unnest($2) id, LATERAL (
            SELECT * FROM loyalty.balances WHERE program = $1 AND member = id OFFSET 0) v),
    'ledger', (SELECT coalesce(jsonb_agg(v ORDER BY v.member, v.sequence), '[]')
        FROM loyalty.ledger v WHERE v.program = $1 AND v.member = ANY ($2)),
    'lots', (SELECT coalesce(jsonb_agg(v ORDER BY v.member, v.sequence, v.expires_at, v.source), '[]')
        FROM unnest($2) id, LATERAL (
            SELECT * FROM loyalty.lots WHERE program = $1 AND member = id OFFSET 0) v),
    'purchases', (SELECT coalesce(jsonb_agg(v ORDER BY v.bought_at, v.member, v.key), '[]')
        FROM loyalty.purchases v WHERE v.program = $1 AND (v.member = ANY ($2) OR v.buyer = ANY ($2))),
    'holds', (SELECT coalesce(jsonb_agg(v ORDER BY v.held_at, v.key), '[]')
        FROM loyalty.holds v WHERE v.program = $1 AND v.member = ANY ($2)),
    'status_grants', (SELECT coalesce(jsonb_agg(v ORDER BY v.member), '[]')
        FROM loyalty.status_grants v WHERE v.program = $1 AND v.member = ANY ($2)),
    'orders', (SELECT coalesce(jsonb_agg(v ORDER BY v.placed_at, v.order_id), '[]')
        FROM loyalty.orders v WHERE v.program = $1 AND v.member = ANY ($2)),
    'order_lines', (SELECT coalesce(jsonb_agg(v ORDER BY v.order_id, v.position), '[]')
        FROM own_orders o, LATERAL (
            SELECT * FROM loyalty.order_lines WHERE program = $1 AND order_id = o.order_id OFFSET 0) v),
    'rule_applications', (SELECT coalesce(jsonb_agg(v ORDER BY v.order_id, v.revision, v.rule_name), '[]')
        FROM own_orders o, LATERAL (
            SELECT * FROM loyalty.rule_applications WHERE program = $1 AND order_id = o.order_id OFFSET 0) v),
    'refunds', (SELECT coalesce(jsonb_agg(v ORDER BY v.order_id, v.refunded_at, v.key), '[]')
        FROM own_orders o, LATERAL (
            SELECT * FROM loyalty.refunds WHERE program = $1 AND order_id = o.order_id OFFSET 0) v),
    'order_movements', (SELECT coalesce(jsonb_agg(v ORDER BY v.order_id, v.sequence, v.line_id), '[]')
        FROM own_orders o, LATERAL (
            SELECT * FROM loyalty.order_movements WHERE program = $1 AND order_id = o.order_id OFFSET 0) v),
    'discount_movements', (SELECT coalesce(jsonb_agg(v ORDER BY v.order_id, v.sequence, v.rule_name, v.line_id), '[]')
        FROM own_orders o, LATERAL (
            SELECT * FROM loyalty.discount_movements WHERE program = $1 AND order_id = o.order_id OFFSET 0) v),
    'reservations', (SELECT coalesce(jsonb_agg(v ORDER BY v.reserved_at, v.order_id), '[]')
        FROM loyalty.reservations v WHERE v.program = $1 AND v.member = ANY ($2)),
    'codes', (SELECT coalesce(jsonb_agg(v ORDER BY v.created_at, v.code), '[]')
        FROM own_codes k, LATERAL (
            SELECT *, k.referrer FROM loyalty.codes WHERE program = $1 AND code = k.code OFFSET 0) v),
    'decisions', (SELECT coalesce(jsonb_agg(CASE WHEN v.subject = ANY ($3) THEN to_jsonb(v)
                                                ELSE to_jsonb(v) - 'explanation' END ORDER BY v.decision_id), '[]')
        FROM loyalty.decisions v WHERE v.program = $1 AND (v.subject = ANY ($3) OR v.actor = ANY ($3))),
    'logins', (SELECT coalesce(jsonb_agg(v ORDER BY v.login, v.subject), '[]')
        FROM loyalty.logins v WHERE v.program = $1 AND v.id = ANY ($3)),
    'changes', (SELECT coalesce(jsonb_agg(v ORDER BY v.change_id), '[]')
        FROM loyalty._admin_changes c, LATERAL (
            SELECT * FROM loyalty.changes WHERE program = $1 AND change_id = c.change_id OFFSET 0) v
        WHERE c.program = $1 AND ARRAY[c.member, c.actor, c.before ->> 'member', c.after ->> 'member']
                                 && CASE WHEN coalesce(c.after, c.before) ? 'login' THEN $3 ELSE $2 END),
    -- No view shows the rest.
    'events', (SELECT coalesce(jsonb_agg(v ORDER BY v.event_id, v.queue), '[]')
        FROM loyalty._events v WHERE v.program = $1 AND v.member = ANY ($2)),
    'merged_ids', (SELECT coalesce(jsonb_agg(v ORDER BY v.member), '[]')
        FROM (SELECT member, merged_into FROM loyalty._members
              WHERE program = $1 AND member = ANY ($2) AND merged_into IS NOT NULL) v),
    'carts', (SELECT coalesce(jsonb_agg(v ORDER BY v.order_id, v.revision), '[]')
        FROM (SELECT order_id FROM own_orders
              UNION SELECT order_id FROM loyalty._reservations WHERE program = $1 AND member = ANY ($2)) o, LATERAL (
            SELECT * FROM loyalty._carts
            WHERE program = $1 AND order_id = o.order_id AND cart ->> 'member' = ANY ($2) OFFSET 0) v),
    'issued_codes', (SELECT coalesce(jsonb_agg(v ORDER BY v.code), '[]')
        FROM own_codes k, LATERAL (
            SELECT code, rule_name, member, key, order_id, points, returned_at FROM loyalty._issued_codes
            WHERE program = $1 AND code = k.code OFFSET 0) v),
    'status_points', (SELECT coalesce(jsonb_agg(v ORDER BY v.earned_at, v.member), '[]')
        FROM (SELECT member, earned_at, points FROM loyalty._status_points
              WHERE program = $1 AND member = ANY ($2)) v),
    'offer_uses', (SELECT coalesce(jsonb_agg(v ORDER BY v.offer, v.member), '[]')
        FROM (SELECT member, offer, uses FROM loyalty._offer_uses WHERE program = $1 AND member = ANY ($2)) v),
    'limit_counts', (SELECT coalesce(jsonb_agg(v ORDER BY v.rule_name, v.period), '[]')
        FROM (SELECT r.name AS rule_name, id AS member, nullif(c.period, '-infinity') AS period, c.uses, c.cents
              FROM (SELECT DISTINCT name, unnest(limit_counters) AS counter FROM loyalty._rules WHERE program = $1) r,
                   unnest($2) id, loyalty._counters c
              WHERE (c.program, c.counter, c.holder) = ($1, r.counter, 'member:' || id)) v))
