-- Takes 0.1.0 to what the other files here install. The comments that explain each object are in those files.

-- The old library cannot load after the new one, and this connection needs it again if the update is rolled back.
DO $$ BEGIN
    PERFORM loyalty._now();
EXCEPTION WHEN undefined_file OR internal_error THEN
    NULL; -- The old file is gone, or the new library was loaded first.
END $$;

-- Waits for the calls and reports under way and holds back new ones, before any work that a deadlock could undo.
-- Every call starts by reading _programs, and every report by locking a public view.
DO $$
DECLARE
    -- LOCK TABLE would go on to a view's tables. Giving a view to its own owner locks the view alone.
    lock_views CONSTANT text := (
        SELECT string_agg(format('ALTER VIEW %s OWNER TO %s', oid::regclass, relowner::regrole), ';')
        FROM pg_class
        WHERE relnamespace = 'loyalty'::regnamespace AND relkind = 'v' AND NOT starts_with(relname, '_'));
BEGIN
    EXECUTE lock_views;
    LOCK TABLE loyalty._programs IN ACCESS EXCLUSIVE MODE;
EXCEPTION WHEN deadlock_detected THEN
    -- A transaction made a call and then read a view, so take the locks in that order.
    LOCK TABLE loyalty._programs IN ACCESS EXCLUSIVE MODE;
    EXECUTE lock_views;
END $$;

-- Moves every function to this version's library.
DO $$
DECLARE
    definition text;
BEGIN
    FOR definition IN
        SELECT replace(pg_get_functiondef(p.oid), 'AS ' || quote_literal(p.probin), $sql$AS 'MODULE_PATHNAME'$sql$)
        FROM pg_proc p
        JOIN pg_depend d ON (d.classid, d.objid, d.deptype) = ('pg_proc'::regclass, p.oid, 'e')
        JOIN pg_extension e ON e.oid = d.refobjid
        WHERE e.extname = 'loyalty' AND p.probin IS NOT NULL
    LOOP
        EXECUTE definition;
    END LOOP;
END $$;

-- Tables

ALTER TABLE loyalty._programs ADD COLUMN IF NOT EXISTS count_rules_after_id bigint;

ALTER TABLE loyalty._members
    ADD COLUMN IF NOT EXISTS reservations bigint,
    ADD COLUMN IF NOT EXISTS granted_status text COLLATE "C",
    ADD COLUMN IF NOT EXISTS granted_until timestamptz,
    ADD COLUMN IF NOT EXISTS granted_at timestamptz,
    ADD COLUMN IF NOT EXISTS merged_into text COLLATE "C",
    ADD COLUMN IF NOT EXISTS has_merged_ids boolean,
    ADD COLUMN IF NOT EXISTS is_erased boolean;

ALTER TABLE loyalty._entries
    ADD COLUMN IF NOT EXISTS offer text COLLATE "C",
    ADD COLUMN IF NOT EXISTS rule_points bigint,
    ADD COLUMN IF NOT EXISTS actor text COLLATE "C";

ALTER TABLE loyalty._eligibility_rules
    ADD COLUMN IF NOT EXISTS uses jsonb,
    ADD COLUMN IF NOT EXISTS used_facts jsonb;

ALTER TABLE loyalty._decisions ADD COLUMN IF NOT EXISTS explanation jsonb;

ALTER TABLE loyalty._rules
    ADD COLUMN IF NOT EXISTS withdrawn_at timestamptz,
    ADD COLUMN IF NOT EXISTS limit_counters bigint[],
    ADD COLUMN IF NOT EXISTS last_change bigint,
    ADD COLUMN IF NOT EXISTS change_marks bigint[];

ALTER TABLE loyalty._codes
    ADD COLUMN IF NOT EXISTS expires_at timestamptz,
    ADD COLUMN IF NOT EXISTS balance_cents bigint,
    ADD COLUMN IF NOT EXISTS referrer text COLLATE "C";

ALTER TABLE loyalty._counters
    ADD COLUMN IF NOT EXISTS holder text COLLATE "C" NOT NULL DEFAULT '',
    ADD COLUMN IF NOT EXISTS period date NOT NULL DEFAULT '-infinity';

ALTER TABLE loyalty._applications
    ADD COLUMN IF NOT EXISTS revision int NOT NULL DEFAULT 1,
    ADD COLUMN IF NOT EXISTS limited_counters smallint,
    ADD COLUMN IF NOT EXISTS counters bigint[],
    ADD COLUMN IF NOT EXISTS counter_holders text[] COLLATE "C",
    ADD COLUMN IF NOT EXISTS counter_periods date[],
    ADD COLUMN IF NOT EXISTS points bigint;

ALTER TABLE loyalty._carts
    ADD COLUMN IF NOT EXISTS revision int DEFAULT 1,
    ADD COLUMN IF NOT EXISTS skus text[] COLLATE "C",
    ADD COLUMN IF NOT EXISTS quantities int[],
    ADD COLUMN IF NOT EXISTS unit_prices bigint[];

ALTER TABLE loyalty._orders
    ADD COLUMN IF NOT EXISTS revision int NOT NULL DEFAULT 1,
    ADD COLUMN IF NOT EXISTS line_earning_cents bigint[],
    ADD COLUMN IF NOT EXISTS priced_at timestamptz,
    ADD COLUMN IF NOT EXISTS last_rule_id bigint,
    ADD COLUMN IF NOT EXISTS settings_version int,
    ADD COLUMN IF NOT EXISTS member_status text COLLATE "C",
    ADD COLUMN IF NOT EXISTS allowances bigint[],
    ADD COLUMN IF NOT EXISTS is_imported boolean NOT NULL DEFAULT false,
    ADD COLUMN IF NOT EXISTS rule_ids bigint[],
    ADD COLUMN IF NOT EXISTS rule_versions int[],
    ADD COLUMN IF NOT EXISTS rule_names text[] COLLATE "C",
    ADD COLUMN IF NOT EXISTS rule_codes text[] COLLATE "C",
    ADD COLUMN IF NOT EXISTS rule_cents bigint[],
    ADD COLUMN IF NOT EXISTS share_ends int[],
    ADD COLUMN IF NOT EXISTS share_lines smallint[],
    ADD COLUMN IF NOT EXISTS share_cents bigint[],
    ADD COLUMN IF NOT EXISTS counter_ends int[],
    ADD COLUMN IF NOT EXISTS limited_counters smallint[],
    ADD COLUMN IF NOT EXISTS counters bigint[],
    ADD COLUMN IF NOT EXISTS counter_holders text[] COLLATE "C",
    ADD COLUMN IF NOT EXISTS counter_periods date[],
    ADD COLUMN IF NOT EXISTS attributes jsonb,
    ADD COLUMN IF NOT EXISTS rule_points bigint[],
    ADD COLUMN IF NOT EXISTS bonus_points bigint;

ALTER TABLE loyalty._refunds
    ADD COLUMN IF NOT EXISTS revision int NOT NULL DEFAULT 1,
    ADD COLUMN IF NOT EXISTS keeps_shipping boolean NOT NULL DEFAULT false,
    ADD COLUMN IF NOT EXISTS line_allowances bigint[],
    ADD COLUMN IF NOT EXISTS shared_allowance bigint NOT NULL DEFAULT 0,
    ADD COLUMN IF NOT EXISTS shipping_allowance bigint NOT NULL DEFAULT 0,
    ADD COLUMN IF NOT EXISTS has_movement boolean NOT NULL DEFAULT false,
    ADD COLUMN IF NOT EXISTS actor text COLLATE "C";

CREATE TABLE loyalty._identifier_keys (
    program text COLLATE "C" PRIMARY KEY,
    key text NOT NULL
);
SELECT pg_catalog.pg_extension_config_dump('loyalty._identifier_keys', '');

CREATE TABLE loyalty._offer_uses (
    program text COLLATE "C" NOT NULL,
    member text COLLATE "C" NOT NULL,
    offer text COLLATE "C" NOT NULL,
    uses bigint NOT NULL,
    PRIMARY KEY (program, member, offer)
);
SELECT pg_catalog.pg_extension_config_dump('loyalty._offer_uses', '');

CREATE TABLE loyalty._reserved_claims (
    counter bigint,
    uses bigint NOT NULL,
    cents bigint NOT NULL,
    expires_at timestamptz NOT NULL,
    period date,
    is_limited boolean NOT NULL,
    holder text COLLATE "C",
    program text COLLATE "C",
    order_id text COLLATE "C",
    PRIMARY KEY (order_id, program, counter, holder, period)
);
CREATE INDEX _reserved_claims_by_deadline
ON loyalty._reserved_claims (counter, program, holder, period, expires_at, order_id) WHERE expires_at IS NOT NULL;
SELECT pg_catalog.pg_extension_config_dump('loyalty._reserved_claims', '');

CREATE TABLE loyalty._issued_codes (
    points bigint NOT NULL,
    entry bigint,
    balance bigint,
    expires_at timestamptz,
    returned_at timestamptz,
    returned_balance bigint,
    program text COLLATE "C",
    code text COLLATE "C",
    rule_name text COLLATE "C" NOT NULL,
    member text COLLATE "C" NOT NULL,
    key text COLLATE "C",
    order_id text COLLATE "C",
    given_by text COLLATE "C",
    PRIMARY KEY (code, program)
);
CREATE UNIQUE INDEX _issued_codes_by_key ON loyalty._issued_codes (member, key, rule_name, program)
WHERE key IS NOT NULL;
CREATE UNIQUE INDEX _issued_codes_by_order ON loyalty._issued_codes (order_id, program, given_by)
WHERE order_id IS NOT NULL;
SELECT pg_catalog.pg_extension_config_dump('loyalty._issued_codes', '');

CREATE TABLE loyalty._past_revisions (
    program text COLLATE "C",
    order_id text COLLATE "C",
    revision int,
    currency text NOT NULL,
    discount_cents bigint NOT NULL,
    shipping_discount_cents bigint NOT NULL,
    total_cents bigint NOT NULL,
    points_redeemed bigint NOT NULL,
    points_cents bigint NOT NULL,
    points_earned bigint NOT NULL,
    line_discounts bigint[] NOT NULL,
    line_points_cents bigint[],
    code_reasons text[],
    PRIMARY KEY (order_id, program, revision)
);
SELECT pg_catalog.pg_extension_config_dump('loyalty._past_revisions', '');

CREATE TABLE loyalty._movements (
    program text COLLATE "C",
    order_id text COLLATE "C",
    sequence int,
    revision int NOT NULL,
    occurred_at timestamptz NOT NULL,
    money_cents bigint NOT NULL,
    kind text NOT NULL,
    key text COLLATE "C",
    line_ids text[] COLLATE "C" NOT NULL,
    skus text[] COLLATE "C" NOT NULL,
    quantities bigint[] NOT NULL,
    gross_cents bigint[] NOT NULL,
    discount_cents bigint[] NOT NULL,
    allowance_cents bigint[] NOT NULL,
    points_cents bigint[] NOT NULL,
    rounding_cents bigint[] NOT NULL,
    PRIMARY KEY (order_id, program, sequence)
);
CREATE INDEX _movements_by_time ON loyalty._movements (occurred_at);
SELECT pg_catalog.pg_extension_config_dump('loyalty._movements', '');

CREATE TABLE loyalty._discount_movements (
    program text COLLATE "C",
    order_id text COLLATE "C",
    sequence int,
    position int,
    rule_id bigint NOT NULL,
    rule_name text COLLATE "C" NOT NULL,
    code text COLLATE "C",
    cents bigint[] NOT NULL,
    PRIMARY KEY (order_id, program, sequence, position)
);
SELECT pg_catalog.pg_extension_config_dump('loyalty._discount_movements', '');

CREATE TABLE loyalty._reservations (
    total_cents bigint NOT NULL,
    reserved_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,
    ended_at timestamptz,
    claim_count bigint NOT NULL,
    program text COLLATE "C",
    order_id text COLLATE "C",
    member text COLLATE "C",
    status text COLLATE "C" NOT NULL,
    currency text NOT NULL,
    points bigint,
    points_number bigint,
    rule_names text[] COLLATE "C",
    bill jsonb,
    share_ends int[],
    share_lines smallint[],
    share_cents bigint[],
    PRIMARY KEY (order_id, program)
) WITH (toast_tuple_target = 8160);
CREATE INDEX _reservations_by_member ON loyalty._reservations (member, program, status, expires_at)
WHERE member IS NOT NULL;
CREATE INDEX _reservations_by_deadline ON loyalty._reservations (program, expires_at) WHERE ended_at IS NULL;
SELECT pg_catalog.pg_extension_config_dump('loyalty._reservations', '');

CREATE SEQUENCE loyalty._change_ids;
SELECT pg_catalog.pg_extension_config_dump('loyalty._change_ids', '');

CREATE TABLE loyalty._admin_changes (
    change_id bigint NOT NULL DEFAULT pg_catalog.nextval('loyalty._change_ids'),
    changed_at timestamptz NOT NULL,
    program text COLLATE "C" NOT NULL,
    changed_by text COLLATE "C" NOT NULL,
    actor text COLLATE "C",
    kind text COLLATE "C" NOT NULL,
    name text COLLATE "C",
    member text COLLATE "C",
    before jsonb,
    after jsonb,
    PRIMARY KEY (program, change_id)
);
SELECT pg_catalog.pg_extension_config_dump('loyalty._admin_changes', '');

CREATE SEQUENCE loyalty._event_ids;
SELECT pg_catalog.pg_extension_config_dump('loyalty._event_ids', '');

CREATE TABLE loyalty._events (
    event_id bigint NOT NULL,
    occurred_at timestamptz NOT NULL,
    entry bigint,
    program text COLLATE "C" NOT NULL,
    queue text COLLATE "C" NOT NULL,
    kind text COLLATE "C" NOT NULL,
    member text COLLATE "C",
    order_id text COLLATE "C",
    data jsonb,
    PRIMARY KEY (program, queue, event_id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = false);
SELECT pg_catalog.pg_extension_config_dump('loyalty._events', '');

CREATE TABLE loyalty._taken_event_ids (
    program text COLLATE "C",
    lane smallint,
    event_id bigint NOT NULL,
    PRIMARY KEY (program, lane)
);
SELECT pg_catalog.pg_extension_config_dump('loyalty._taken_event_ids', '');

-- Indexes

ALTER TABLE loyalty._members RESET (fillfactor);
CREATE INDEX _members_with_grants ON loyalty._members (member) WHERE granted_status IS NOT NULL;
CREATE INDEX _members_by_heir ON loyalty._members (merged_into, program) WHERE merged_into IS NOT NULL;

ALTER TABLE loyalty._entries DROP CONSTRAINT _entries_program_member_key_key, ADD PRIMARY KEY (member, sequence, program);
CREATE UNIQUE INDEX _entries_by_key ON loyalty._entries (program, member, key);
-- Made again only to be the newer: the planner takes the newer of two indexes that cost the same.
DROP INDEX loyalty._entries_by_parent;
CREATE INDEX _entries_by_parent ON loyalty._entries (program, member, parent) WHERE parent IS NOT NULL;
CREATE INDEX _entries_by_time ON loyalty._entries (effective_at);
CREATE INDEX _entries_by_order ON loyalty._entries ((CASE WHEN starts_with(kind, 'order_') THEN parent END));
CREATE INDEX _purchases_by_time ON loyalty._entries (created_at) WHERE kind = 'buy' AND created_at IS NOT NULL;

DROP INDEX loyalty._decisions_by_subject;
CREATE INDEX _decisions_by_subject ON loyalty._decisions (subject, program);
CREATE INDEX _decisions_by_order ON loyalty._decisions (order_id) WHERE order_id IS NOT NULL;
CREATE INDEX _decisions_by_time ON loyalty._decisions (decided_at);

CREATE INDEX _rules_by_id ON loyalty._rules (id);
CREATE INDEX _rules_by_change ON loyalty._rules (program, last_change) WHERE last_change IS NOT NULL;
CREATE INDEX _codes_by_counter ON loyalty._codes (counter);
CREATE INDEX _codes_by_member ON loyalty._codes (member) WHERE member IS NOT NULL;
CREATE INDEX _codes_by_referrer ON loyalty._codes (referrer) WHERE referrer IS NOT NULL;

ALTER TABLE loyalty._carts DROP CONSTRAINT _carts_pkey, ADD PRIMARY KEY (program, order_id, revision);
ALTER TABLE loyalty._counters DROP CONSTRAINT _counters_pkey, ADD PRIMARY KEY (program, counter, holder, period, slot);

ALTER TABLE loyalty._applications
    DROP CONSTRAINT _applications_pkey, ADD PRIMARY KEY (order_id, program, revision, position);
DROP INDEX loyalty._applications_by_member;
CREATE INDEX _applications_by_member ON loyalty._applications (member) WHERE member IS NOT NULL;
CREATE INDEX _applications_by_time ON loyalty._applications (applied_at);
CREATE INDEX _applications_toward_member_limits ON loyalty._applications (program, member, rule_name)
WHERE limits_member AND reversed_at IS NULL;

DROP INDEX loyalty._orders_by_member, loyalty._orders_by_time;
CREATE INDEX _orders_by_id ON loyalty._orders (order_id);
CREATE INDEX _orders_by_member ON loyalty._orders (member, program) WHERE member IS NOT NULL;
CREATE INDEX _orders_by_time ON loyalty._orders (placed_at);

CREATE INDEX _refunds_by_order ON loyalty._refunds (order_id);
CREATE INDEX _refunds_by_time ON loyalty._refunds (refunded_at);

-- Statistics

INSERT INTO pg_catalog.pg_statistic (
    starelid, staattnum, stainherit, stanullfrac, stawidth, stadistinct,
    stakind1, stakind2, stakind3, stakind4, stakind5, staop1, staop2, staop3, staop4, staop5,
    stacoll1, stacoll2, stacoll3, stacoll4, stacoll5)
SELECT c.oid, a.attnum, false, 0, 12,
       -- A negative number is the part of the rows that are distinct.
       CASE WHEN a.attname IN ('program', 'revision') THEN 1 WHEN c.relname IN ('_members', '_carts') THEN -1
            WHEN a.attname = 'member' THEN -0.1 ELSE -0.25 END,
       0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid
WHERE c.relnamespace = 'loyalty'::pg_catalog.regnamespace
  AND (c.relkind = 'r'
       AND a.attname IN ('program', 'order_id', 'revision', 'member', 'subject', 'key', 'parent', 'code', 'counter')
       OR c.relname = '_entries_by_order')
  AND NOT EXISTS (SELECT FROM pg_catalog.pg_statistic s WHERE (s.starelid, s.staattnum) = (c.oid, a.attnum));

-- Functions

CREATE FUNCTION loyalty._plan_row_filter(request internal) RETURNS internal
LANGUAGE c AS 'MODULE_PATHNAME', 'loyalty_plan_row_filter';

CREATE FUNCTION loyalty._is_visible(program text) RETURNS boolean
LANGUAGE c STABLE PARALLEL SAFE SUPPORT loyalty._plan_row_filter AS 'MODULE_PATHNAME', 'loyalty_is_visible';

CREATE TYPE loyalty.buying_terms AS (
    offer text, price_per_1000 bigint, tiers jsonb, ends_at timestamptz, min_points bigint, max_points bigint);
COMMENT ON TYPE loyalty.buying_terms IS 'The terms on which a member can buy points now.';

CREATE TYPE loyalty.status_standing AS (
    status text, until timestamptz, points bigint, next_status text, points_to_next bigint);
COMMENT ON TYPE loyalty.status_standing IS 'A member''s status, when it ends, and how far the next one is.';

CREATE FUNCTION loyalty.purchase_points(
    member text, points bigint, key text, options jsonb DEFAULT '{}', program text DEFAULT 'default')
RETURNS loyalty.purchase LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_purchase_points';
COMMENT ON FUNCTION loyalty.purchase_points IS 'Sells points as buy_points does, at an expected price or as a gift.';

CREATE FUNCTION loyalty.buy_terms(member text, program text DEFAULT 'default')
RETURNS loyalty.buying_terms LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_buy_terms';
COMMENT ON FUNCTION loyalty.buy_terms IS 'The offer, the price, the bonus tiers and the limits that a member gets now.';

CREATE FUNCTION loyalty.member_status(member text, at timestamptz DEFAULT NULL, program text DEFAULT 'default')
RETURNS loyalty.status_standing LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_member_status';
COMMENT ON FUNCTION loyalty.member_status IS
    'A member''s status now or at an instant, when it ends if nothing more is earned, and how far the next one is.';

CREATE FUNCTION loyalty.grant_status(member text, status text, until timestamptz, program text DEFAULT 'default')
RETURNS void LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_grant_status';
COMMENT ON FUNCTION loyalty.grant_status IS
    'Gives a member a status until an instant, in place of any earlier grant. A NULL status removes the grant.';

CREATE FUNCTION loyalty._fold_code(code text) RETURNS text
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'loyalty_fold_code';

CREATE FUNCTION loyalty._is_code_used(counter bigint, program text DEFAULT 'default') RETURNS boolean
LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'loyalty_is_code_used';

CREATE FUNCTION loyalty.set_code_expiry(codes text[], at timestamptz, program text DEFAULT 'default') RETURNS bigint
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_set_code_expiry';
COMMENT ON FUNCTION loyalty.set_code_expiry IS
    'Gives codes an end of their own, or removes it with infinity, and returns how many are changed.';

CREATE FUNCTION loyalty._short_series(first int, last int) RETURNS SETOF int
LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE ROWS 4 AS 'generate_series_int4';

CREATE FUNCTION loyalty._row_order(
    argument jsonb, order_id text, is_update boolean, cart jsonb DEFAULT NULL, expected_total_cents bigint DEFAULT NULL,
    program text DEFAULT 'default')
RETURNS jsonb LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_row_order';

CREATE TYPE loyalty.amendment AS (
    revision int, difference_cents bigint,
    currency text, subtotal_cents bigint, shipping_cents bigint, discount_cents bigint, total_cents bigint,
    line_discounts bigint[], shipping_discount_cents bigint, applications loyalty.application[],
    codes loyalty.code_result[], points_redeemed bigint, points_cents bigint, line_points_cents bigint[],
    points_earned bigint, replayed boolean);
COMMENT ON TYPE loyalty.amendment IS
    'An order''s new revision, with the difference to collect or, when negative, to pay out.';

CREATE FUNCTION loyalty.quote_refund(
    order_id text, lines jsonb, options jsonb DEFAULT '{}', program text DEFAULT 'default')
RETURNS loyalty.refund
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_quote_refund';
COMMENT ON FUNCTION loyalty.quote_refund IS 'Answers as refund_order would, and writes nothing.';

CREATE FUNCTION loyalty.quote_amendment(
    order_id text, cart jsonb, options jsonb DEFAULT '{}', program text DEFAULT 'default')
RETURNS loyalty.amendment
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_quote_amendment';
COMMENT ON FUNCTION loyalty.quote_amendment IS 'Answers as amend_order would, and writes nothing.';

CREATE FUNCTION loyalty.amend_order(
    order_id text, key text, cart jsonb, expected_difference_cents bigint DEFAULT NULL, options jsonb DEFAULT '{}',
    program text DEFAULT 'default')
RETURNS loyalty.amendment
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_amend_order';
COMMENT ON FUNCTION loyalty.amend_order IS
    'Makes a cart all that an order is to have, priced as when the order was. Safe to repeat.';

CREATE FUNCTION loyalty.import_order(
    order_id text, cart jsonb, placed_at timestamptz, discounts jsonb DEFAULT '[]', options jsonb DEFAULT '{}',
    program text DEFAULT 'default')
RETURNS loyalty.priced_cart
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_import_order';
COMMENT ON FUNCTION loyalty.import_order IS
    'Stores an order from another system, with the discounts that it had there. No rule runs and no points move.';

CREATE FUNCTION loyalty._unrecorded_lines(order_id text, key text, program text DEFAULT 'default')
RETURNS TABLE (sequence int, kind text, line_id text, sku text, quantity bigint, gross_cents bigint,
               discount_cents bigint, allowance_cents bigint, points_cents bigint, rounding_cents bigint)
LANGUAGE c STABLE ROWS 2 AS 'MODULE_PATHNAME', 'loyalty_unrecorded_lines';

CREATE FUNCTION loyalty._unrecorded_discounts(order_id text, key text, program text DEFAULT 'default')
RETURNS TABLE (sequence int, rule_id bigint, rule_name text, line_id text, sku text, discount_cents bigint)
LANGUAGE c STABLE ROWS 2 AS 'MODULE_PATHNAME', 'loyalty_unrecorded_discounts';

CREATE FUNCTION loyalty.reserve_order(
    order_id text, cart jsonb, expected_total_cents bigint DEFAULT NULL, ttl interval DEFAULT '30 min',
    options jsonb DEFAULT '{}', program text DEFAULT 'default')
RETURNS loyalty.priced_cart
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_reserve_order';
COMMENT ON FUNCTION loyalty.reserve_order IS
    'Prices a cart, and holds its uses, budget, codes and points while it is paid for. Safe to repeat.';

CREATE FUNCTION loyalty.confirm_order(
    order_id text, expected_total_cents bigint DEFAULT NULL, options jsonb DEFAULT '{}', program text DEFAULT 'default')
RETURNS loyalty.priced_cart
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_confirm_order';
COMMENT ON FUNCTION loyalty.confirm_order IS
    'Makes a reservation an order, at the reserved amounts. With {"late": true}, also after its deadline. Safe to repeat.';

CREATE FUNCTION loyalty.release_order(order_id text, program text DEFAULT 'default') RETURNS boolean
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_release_order';
COMMENT ON FUNCTION loyalty.release_order IS 'Gives back what a reservation holds, and says whether it was live.';

CREATE FUNCTION loyalty.expire_reservations(max_orders int DEFAULT 10000, program text DEFAULT 'default') RETURNS bigint
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_expire_reservations';
COMMENT ON FUNCTION loyalty.expire_reservations IS
    'Tidies lapsed reservations, which changes no answer. Skips busy ones, and returns how many it did.';

CREATE FUNCTION loyalty.explain_pools(cart jsonb, at timestamptz DEFAULT NULL, program text DEFAULT 'default')
RETURNS TABLE (pool text, discount_cents bigint, is_best boolean)
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_explain_pools';
COMMENT ON FUNCTION loyalty.explain_pools IS 'What each pool takes off this cart, and whether that is proved to be the best deal.';

CREATE FUNCTION loyalty.price_items(cart jsonb, at timestamptz DEFAULT NULL, program text DEFAULT 'default')
RETURNS TABLE (line_id text, sku text, unit_price_cents bigint, price_cents bigint, rule_names text[], offers text[])
LANGUAGE c VOLATILE ROWS 50 AS 'MODULE_PATHNAME', 'loyalty_price_items';
COMMENT ON FUNCTION loyalty.price_items IS
    'What one unit of each line costs alone, and the offers that it could be part of. Writes nothing.';

CREATE TYPE loyalty.issued_code AS (
    accepted boolean, reason text, code text, expires_at timestamptz, points bigint, balance bigint, replayed boolean);
COMMENT ON TYPE loyalty.issued_code IS 'The answer to issue_code.';

CREATE TYPE loyalty.usable_code AS (
    code text, rule_name text, description text, uses_left bigint, cents_left bigint, expires_at timestamptz,
    is_referral boolean);
COMMENT ON TYPE loyalty.usable_code IS 'A code, with what is left of it. NULL is no limit, or no end.';

CREATE FUNCTION loyalty.issue_code(
    rule text, member text, key text, options jsonb DEFAULT '{}', program text DEFAULT 'default')
RETURNS loyalty.issued_code
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_issue_code';
COMMENT ON FUNCTION loyalty.issue_code IS
    'Makes one code of a rule that has "issue", and takes the points that a reward costs. Safe to repeat.';

CREATE FUNCTION loyalty.return_code(code text, program text DEFAULT 'default') RETURNS loyalty.receipt
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_return_code';
COMMENT ON FUNCTION loyalty.return_code IS
    'Disables an unused issued code, and gives back the points that were paid for it. Safe to repeat.';

CREATE FUNCTION loyalty.member_codes(member text, program text DEFAULT 'default') RETURNS SETOF loyalty.usable_code
LANGUAGE c VOLATILE ROWS 10 AS 'MODULE_PATHNAME', 'loyalty_member_codes';
COMMENT ON FUNCTION loyalty.member_codes IS 'A member''s personal and referral codes that can be used now or later.';

CREATE FUNCTION loyalty.order_codes(order_id text, program text DEFAULT 'default') RETURNS SETOF loyalty.usable_code
LANGUAGE c VOLATILE ROWS 1 AS 'MODULE_PATHNAME', 'loyalty_order_codes';
COMMENT ON FUNCTION loyalty.order_codes IS 'The codes that an order gave.';

CREATE FUNCTION loyalty.export_definitions(program text DEFAULT 'default') RETURNS jsonb
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_export_definitions';
COMMENT ON FUNCTION loyalty.export_definitions IS
    'The program''s settings, rules and eligibility definitions, as one document for apply_definitions.';

CREATE FUNCTION loyalty.apply_definitions(
    definitions jsonb, options jsonb DEFAULT '{}', program text DEFAULT 'default')
RETURNS TABLE (kind text, name text, action text)
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_apply_definitions';
COMMENT ON FUNCTION loyalty.apply_definitions IS
    'Defines all of an export or none of it, and says what became of each part. The options are dry_run and prune.';

CREATE FUNCTION loyalty.health(program text DEFAULT 'default')
RETURNS TABLE (check_name text, subject text, detail text)
LANGUAGE c VOLATILE ROWS 10 AS 'MODULE_PATHNAME', 'loyalty_health';
COMMENT ON FUNCTION loyalty.health IS 'What needs attention, for a monitor to poll. No rows means that all is well.';

CREATE FUNCTION loyalty.points_revenue(since date, until date, program text DEFAULT 'default')
RETURNS TABLE (month date, opening_cents bigint, sold_cents bigint, refunded_cents bigint, redeemed_cents bigint,
               lapsed_cents bigint, closing_cents bigint)
LANGUAGE c VOLATILE ROWS 12 AS 'MODULE_PATHNAME', 'loyalty_points_revenue';
COMMENT ON FUNCTION loyalty.points_revenue IS
    'The deferred revenue behind bought points, for each month that starts from since up to but not including until.';

CREATE FUNCTION loyalty.take_events(queue text, max_events int DEFAULT 100, program text DEFAULT 'default')
RETURNS TABLE (event_id bigint, occurred_at timestamptz, kind text, member text, order_id text, data jsonb)
LANGUAGE c VOLATILE ROWS 100 AS 'MODULE_PATHNAME', 'loyalty_take_events';
COMMENT ON FUNCTION loyalty.take_events IS
    'Removes and returns a queue''s oldest events that no other transaction is taking. A rollback puts them back.';

CREATE FUNCTION loyalty.export_member(member text, program text DEFAULT 'default') RETURNS jsonb
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_export_member';
COMMENT ON FUNCTION loyalty.export_member IS 'Everything that is stored about a member, under a key for each view.';

CREATE FUNCTION loyalty.erase_member(member text, program text DEFAULT 'default') RETURNS text
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_erase_member';
COMMENT ON FUNCTION loyalty.erase_member IS
    'Writes off a member''s points, and replaces their id everywhere. Returns the pseudonym, or NULL for a stranger.';

CREATE FUNCTION loyalty.merge_members(member text, into_member text, key text, program text DEFAULT 'default')
RETURNS loyalty.receipt
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_merge_members';
COMMENT ON FUNCTION loyalty.merge_members IS
    'Gives into_member the other member''s points, debt, orders, codes and counts. Safe to repeat.';

CREATE FUNCTION loyalty.purge(
    what text, before timestamptz, max_rows int DEFAULT 10000, program text DEFAULT 'default')
RETURNS bigint
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_purge';
COMMENT ON FUNCTION loyalty.purge IS
    'Deletes old decisions, ended reservations, or the facts that 0.1.0 kept in carts, and returns how many.';

CREATE FUNCTION loyalty._enter(key text, context text[]) RETURNS void
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_enter';

CREATE FUNCTION loyalty._plan_view_rows(request internal) RETURNS internal
LANGUAGE c AS 'MODULE_PATHNAME', 'loyalty_plan_view_rows';

CREATE FUNCTION loyalty._view_rows(shape anyelement, VARIADIC key_and_conditions "any") RETURNS SETOF anyelement
LANGUAGE c STABLE ROWS 100000 SUPPORT loyalty._plan_view_rows AS 'MODULE_PATHNAME', 'loyalty_view_rows';

CREATE FUNCTION loyalty._prepare_sequences(last_ids jsonb) RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    step CONSTANT int := 1024;
    first_id CONSTANT int := (SELECT groupid + 1 FROM pg_dist_local_group);
    is_distributed CONSTANT boolean := 'loyalty._programs'::regclass IN (SELECT logicalrelid FROM pg_dist_partition);
    s record;
BEGIN
    IF first_id > step THEN
        RAISE program_limit_exceeded USING
            MESSAGE = format('this node is in group %s, and loyalty allows groups up to %s', first_id - 1, step - 1);
    END IF;
    FOR s IN
        SELECT seqrelid::regclass AS name, sign(seqincrement)::int AS sign,
               greatest(abs(pg_sequence_last_value(seqrelid)), abs((last_ids ->> seqrelid::regclass::text)::bigint), 1) AS last_id
        FROM pg_extension e JOIN pg_sequence ON seqrelid = ANY (e.extconfig)
        -- Setting a sequence that is in use could take it back.
        WHERE e.extname = 'loyalty' AND NOT (is_distributed AND abs(seqincrement) = step)
    LOOP
        EXECUTE format('ALTER SEQUENCE %s INCREMENT %s NO MINVALUE NO MAXVALUE START %s RESTART',
                       s.name, s.sign * step, s.sign * first_id);
        PERFORM setval(s.name, s.sign * (s.last_id + ((first_id - s.last_id) % step + step) % step));
    END LOOP;
END $$;

CREATE FUNCTION loyalty._prepare_views() RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    public_views CONSTANT oid[] := ARRAY(
        SELECT c.oid FROM pg_class c JOIN pg_depend d ON (d.classid, d.objid, d.deptype) = (c.tableoid, c.oid, 'e')
        WHERE c.relnamespace = 'loyalty'::regnamespace AND c.relkind = 'v' AND NOT starts_with(c.relname, '_'));
    any_name CONSTANT text := (SELECT '\mloyalty\.(' || string_agg(relname, '|') || ')\M' FROM pg_class WHERE oid = ANY (public_views));
    -- At first these are all of them, and later those that an update has added or replaced.
    unprepared CONSTANT oid[] := ARRAY(
        SELECT oid FROM unnest(public_views) oid WHERE strpos(pg_get_viewdef(oid), 'loyalty._view_rows(') = 0);
    prefix text;
    v record;
BEGIN
    -- Where one view reads another, its copy is to read the other's copy, which exists only after the first round.
    FOREACH prefix IN ARRAY ARRAY['loyalty.', 'loyalty._plain_'] LOOP
        FOR v IN SELECT oid, relname, reloptions FROM pg_class WHERE oid = ANY (unprepared) LOOP
            EXECUTE format('CREATE OR REPLACE VIEW loyalty.%I %s AS %s', '_plain_' || v.relname,
                           'WITH (' || array_to_string(v.reloptions, ', ') || ')',
                           regexp_replace(pg_get_viewdef(v.oid), any_name, prefix || '\1', 'g'));
        END LOOP;
    END LOOP;
    FOR v IN SELECT relname FROM pg_class WHERE oid = ANY (unprepared) LOOP
        EXECUTE format('CREATE OR REPLACE VIEW loyalty.%I AS SELECT * FROM loyalty._view_rows(NULL::loyalty.%I, NULL::text)',
                       v.relname, '_plain_' || v.relname);
    END LOOP;
END $$;

CREATE FUNCTION loyalty._prepare_node(shared_secret text, last_ids jsonb) RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    propagates CONSTANT text := current_setting('citus.enable_ddl_propagation');
    made record;
BEGIN
    PERFORM set_config('citus.enable_ddl_propagation', 'off', true);
    PERFORM loyalty._prepare_sequences(last_ids), loyalty._prepare_views();
    IF to_regclass('loyalty._cluster_secret') IS NULL THEN
        CREATE TABLE loyalty._cluster_secret (secret text PRIMARY KEY);
    END IF;
    DELETE FROM loyalty._cluster_secret WHERE secret <> shared_secret;
    INSERT INTO loyalty._cluster_secret VALUES (shared_secret) ON CONFLICT DO NOTHING;
    -- What was just made goes when the extension is dropped, and keeps no right that it got by default.
    FOR made IN
        SELECT c.oid::regclass AS name, CASE c.relkind WHEN 'v' THEN 'VIEW' ELSE 'TABLE' END AS kind,
               (SELECT string_agg(DISTINCT coalesce(nullif(a.grantee, 0)::regrole::text, 'PUBLIC'), ', ')
                FROM aclexplode(c.relacl) a WHERE a.grantee <> c.relowner) AS grantees
        FROM pg_class c
        WHERE c.relnamespace = 'loyalty'::regnamespace AND (starts_with(c.relname, '_plain_') OR c.relname = '_cluster_secret')
          AND NOT EXISTS (SELECT FROM pg_depend d WHERE (d.classid, d.objid, d.deptype) = (c.tableoid, c.oid, 'e'))
    LOOP
        IF made.grantees IS NOT NULL THEN
            EXECUTE format('REVOKE ALL ON %s FROM %s', made.name, made.grantees);
        END IF;
        EXECUTE format('ALTER EXTENSION loyalty ADD %s %s', made.kind, made.name);
    END LOOP;
    PERFORM set_config('citus.enable_ddl_propagation', propagates, true);
END $$;

CREATE FUNCTION loyalty._warn_of_local_sources() RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source text;
BEGIN
    FOR source IN
        SELECT name FROM (
            SELECT name, 'pg_class'::regclass, to_regclass(name)::oid
            FROM (SELECT s.source FROM loyalty._subjects s
                  UNION SELECT jsonb_path_query(s.options, '$.collections.*.source') #>> '{}' FROM loyalty._subjects s) t (name)
            UNION SELECT function, 'pg_proc'::regclass, to_regprocedure(function || '(text[])') FROM loyalty._providers
        ) sources (name, catalog, oid)
        WHERE (catalog, oid) NOT IN (SELECT classid, objid FROM pg_dist_object) ORDER BY name
    LOOP
        RAISE WARNING 'eligibility reads %, which only the coordinator has', source USING
            HINT = 'A call that reads it will fail until it is a reference table, or is distributed beside loyalty''s tables.';
    END LOOP;
END $$;

CREATE FUNCTION loyalty._check_cluster(colocate_with regclass) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'citus') THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'this database does not have Citus', DETAIL = 'not_configured',
            HINT = 'Add citus to shared_preload_libraries, and run CREATE EXTENSION citus.';
    END IF;
    IF NOT citus_is_coordinator() THEN
        RAISE feature_not_supported USING MESSAGE = 'loyalty.distribute must be called on the coordinator';
    END IF;
    IF colocate_with IS NULL THEN
        RETURN;
    END IF;
    IF NOT EXISTS (SELECT FROM pg_dist_partition p JOIN pg_attribute a ON a.attrelid = p.logicalrelid
                   WHERE p.logicalrelid = colocate_with AND p.partmethod = 'h' AND p.repmodel = 's'
                     AND a.attname = column_to_column_name(p.logicalrelid, p.partkey)
                     AND a.atttypid = 'text'::regtype AND a.attcollation = '"C"'::regcollation) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('colocate_with %s must be distributed by a column of type text COLLATE "C", '
                             'with one copy of each shard', colocate_with),
            HINT = 'That column holds the program. Citus colocates only columns of one type and collation.';
    END IF;
    IF (SELECT count(DISTINCT colocationid) FROM pg_dist_partition
        WHERE logicalrelid IN (colocate_with, 'loyalty._programs'::regclass)) > 1 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('loyalty is already distributed, and is not colocated with %s', colocate_with),
            HINT = format('Call alter_distributed_table(%L, colocate_with => ''loyalty._programs'').', colocate_with);
    END IF;
END $$;

CREATE FUNCTION loyalty._check_columns(tables regclass[]) RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    listing CONSTANT text := format(
        'SELECT jsonb_agg(jsonb_build_array(attrelid::regclass::text, attnum, attname)) FROM pg_attribute
         WHERE attrelid = ANY (%L::regclass[]) AND attnum > 0 AND NOT attisdropped', tables);
    workers CONSTANT jsonb := (SELECT result FROM run_command_on_workers(listing) WHERE success LIMIT 1);
    odd_table regclass;
BEGIN
    SELECT attrelid INTO odd_table
    FROM (SELECT *, row_number() OVER (PARTITION BY attrelid ORDER BY attnum) AS place FROM pg_attribute
          WHERE attrelid = ANY (tables) AND attnum > 0 AND NOT attisdropped) a
    WHERE attnum <> place
       OR NOT EXISTS (SELECT FROM jsonb_array_elements(workers) c
                      WHERE to_regclass(c ->> 0) = attrelid AND (c ->> 1)::int = attnum AND c ->> 2 = attname)
          AND workers IS NOT NULL;
    IF FOUND THEN
        RAISE feature_not_supported USING
            MESSAGE = format('%s has or had a column that is not the extension''s, and cannot be distributed', odd_table),
            HINT = 'Drop the column. If that is not enough, dump and restore the database.';
    END IF;
END $$;

CREATE FUNCTION loyalty.distribute(colocate_with regclass DEFAULT NULL) RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
DECLARE
    version CONSTANT text := (SELECT extversion FROM pg_extension WHERE extname = 'loyalty');
    shared_secret text := gen_random_uuid()::text || gen_random_uuid();
    last_ids jsonb;
    object record;
    tables regclass[];
BEGIN
    IF NOT (SELECT rolsuper FROM pg_roles WHERE rolname = current_user) THEN
        RAISE insufficient_privilege USING MESSAGE = 'only a superuser may call loyalty.distribute';
    END IF;
    PERFORM loyalty._check_cluster(colocate_with);
    -- The others are colocated with _programs, so it comes first.
    tables := ARRAY(SELECT c.oid FROM pg_extension e JOIN pg_class c ON c.oid = ANY (e.extconfig)
                    WHERE e.extname = 'loyalty' AND c.relkind = 'r'
                      AND NOT EXISTS (SELECT FROM pg_dist_partition WHERE logicalrelid = c.oid AND partmethod = 'h')
                    ORDER BY c.relname <> '_programs', c.relname);
    IF 'loyalty._programs'::regclass = ANY (tables) THEN
        -- A report locks its view and then _programs, and every call locks _programs before it decides where to run.
        -- Giving a view to its own owner locks the view alone.
        FOR object IN SELECT oid::regclass AS name, relowner::regrole AS owner FROM pg_class
                      WHERE relnamespace = 'loyalty'::regnamespace AND relkind = 'v' AND NOT starts_with(relname, '_') LOOP
            EXECUTE format('ALTER VIEW %s OWNER TO %s', object.name, object.owner);
        END LOOP;
        LOCK TABLE loyalty._programs;
        PERFORM loyalty._warn_of_local_sources();
    END IF;
    IF to_regclass('loyalty._cluster_secret') IS NOT NULL THEN
        shared_secret := coalesce((SELECT secret FROM loyalty._cluster_secret), shared_secret);
    END IF;
    last_ids := (SELECT jsonb_object_agg(s.seqrelid::regclass::text, pg_sequence_last_value(s.seqrelid))
                 FROM pg_extension e JOIN pg_sequence s ON s.seqrelid = ANY (e.extconfig) WHERE e.extname = 'loyalty');
    -- Each worker commits this by itself. If the rest fails, a prepared worker does no harm.
    FOR object IN
        SELECT * FROM run_command_on_workers(format('DO %L', format(
            'BEGIN
                 SET LOCAL lock_timeout = ''20s'';
                 SET LOCAL citus.enable_ddl_propagation = off;
                 CREATE EXTENSION IF NOT EXISTS loyalty VERSION %L;
                 PERFORM loyalty._prepare_node(%L, %L);
             END', version, shared_secret, last_ids)))
        WHERE NOT success
    LOOP
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('loyalty could not be set up on node %s:%s', object.nodename, object.nodeport),
            DETAIL = 'not_configured: ' || object.result,
            HINT = format('Every node needs the files of loyalty %s. Call distribute in a transaction of its own.', version);
    END LOOP;
    PERFORM loyalty._prepare_node(shared_secret, last_ids);
    IF tables = '{}' THEN
        RETURN;
    END IF;
    PERFORM loyalty._check_columns(tables);
    -- A call writes to its shard directly, so a second copy would never hear of it.
    SET LOCAL citus.shard_replication_factor = 1;
    SET LOCAL citus.multi_shard_modify_mode = sequential;
    FOR object IN SELECT unnest(tables) AS name LOOP
        PERFORM create_distributed_table(object.name, 'program', colocate_with => CASE
            WHEN object.name = 'loyalty._programs'::regclass THEN coalesce(colocate_with::text, 'default')
            ELSE 'loyalty._programs' END);
        PERFORM truncate_local_data_after_distributing_table(object.name);
    END LOOP;
    PERFORM create_distributed_function('loyalty._enter(text, text[])', 'key', colocate_with => 'loyalty._programs',
                                        force_delegation => true);
END $$;
COMMENT ON FUNCTION loyalty.distribute IS
    'Spreads the programs over the workers of a Citus cluster, each beside its rows of the table colocate_with.';

CREATE INDEX _codes_by_folded ON loyalty._codes (program, loyalty._fold_code(code)) WHERE code ~ '[^[:ascii:]]';

-- Views

CREATE OR REPLACE VIEW loyalty.programs WITH (security_barrier) AS
SELECT program, coalesce(p.version, 0) AS version, coalesce(p.settings, '{}') AS settings,
       v.created_at AS configured_at, v.created_by AS configured_by
FROM loyalty._programs p
LEFT JOIN loyalty._program_versions v USING (program, version)
FULL JOIN (VALUES ('default' COLLATE "C")) implicit (program) USING (program)
WHERE loyalty._is_visible(program);

CREATE OR REPLACE VIEW loyalty.program_versions AS
SELECT v.program, v.version, v.settings, v.created_at, v.created_by
FROM loyalty._program_versions v
WHERE loyalty._is_visible(v.program);

CREATE VIEW loyalty._forecast AS
SELECT l.program, l.member, l.expires_at, l.lot, s.source, p.points, false AS is_held,
       '-infinity'::timestamptz AS available_at, l.expires_at AS lapses_at, 0::bigint AS repays
FROM (SELECT program, member, expires_at, lot, bought, bonus, earned, other FROM loyalty._lots
      UNION ALL
      SELECT program, member, head_expires_at, head_lot, head_bought, head_bonus, head_earned, head_other
      FROM loyalty._members) l
CROSS JOIN loyalty._sources s
CROSS JOIN LATERAL (SELECT (ARRAY[l.bought, l.bonus, l.earned, l.other])[s.place]) p (points)
WHERE p.points IS NOT NULL
UNION ALL
SELECT w.program, w.member, w.expires_at, w.lot, s.source, p.points, w.sequence <> w.lot,
       w.available_at, greatest(w.expires_at, w.available_at),
       least(p.points, greatest(0, p.points - m.balance::numeric - sum(p.points) OVER in_turn))::bigint
FROM loyalty._waiting_lots w
CROSS JOIN LATERAL (
    SELECT (SELECT balance FROM loyalty._members WHERE (program, member) = (w.program, w.member))) m (balance)
CROSS JOIN loyalty._sources s
CROSS JOIN LATERAL (SELECT (ARRAY[w.bought, w.bonus, w.earned, w.other])[s.place]) p (points)
WHERE p.points IS NOT NULL
WINDOW in_turn AS (PARTITION BY w.program, w.member
                   ORDER BY w.available_at, w.sequence, w.expires_at, w.lot, s.place);

CREATE OR REPLACE VIEW loyalty._holdings AS
SELECT m.program, m.member, h.available, h.pending, h.held, greatest(-m.balance, 0) - h.repaid AS debt,
       h.next_expiry_at, h.next_expiry_points, m.sequence, m.year, m.bought_in_year,
       m.granted_status, m.granted_until
FROM loyalty._members m
CROSS JOIN LATERAL (SELECT greatest((SELECT loyalty._now()), m.clock)) t (now)
CROSS JOIN LATERAL (
    SELECT coalesce(sum(available) FILTER (WHERE lapses_at > t.now), 0)::bigint AS available,
           coalesce(sum(pending), 0)::bigint AS pending,
           coalesce(sum(held), 0)::bigint AS held,
           coalesce(sum(repaid), 0)::bigint AS repaid,
           min(lapses_at) FILTER (WHERE will_lapse) AS next_expiry_at,
           coalesce((array_agg(lapsing ORDER BY lapses_at) FILTER (WHERE will_lapse))[1], 0)::bigint
               AS next_expiry_points
    FROM (
        SELECT p.lapses_at,
               sum(p.points - p.repays) FILTER (WHERE p.available_at <= t.now) AS available,
               sum(p.points) FILTER (WHERE p.available_at > t.now AND NOT p.is_held) AS pending,
               sum(p.points) FILTER (WHERE p.available_at > t.now AND p.is_held) AS held,
               sum(p.repays) FILTER (WHERE p.available_at <= t.now) AS repaid,
               sum(p.points - p.repays) AS lapsing,
               p.lapses_at > t.now AND isfinite(p.lapses_at) AND sum(p.points - p.repays) > 0 AS will_lapse
        FROM loyalty._forecast p
        WHERE (p.program, p.member) = (m.program, m.member) AND (p.lapses_at > t.now OR p.repays > 0)
        GROUP BY p.lapses_at
    ) by_lapse
) h;

CREATE OR REPLACE VIEW loyalty._balances AS
SELECT h.program, h.member, h.available, h.pending, h.held, h.debt,
       CASE WHEN h.year < t.year THEN 0
            WHEN h.year = t.year THEN h.bought_in_year
            ELSE (SELECT coalesce(sum(e.allowance), 0)::bigint FROM loyalty._entries e
                  WHERE (e.program, e.member, e.year) = (h.program, h.member, t.year))
       END AS bought_ytd,
       (SELECT status.name
        FROM jsonb_to_recordset(p.settings -> 'status') status (name text, min_points text),
             LATERAL (SELECT regexp_replace(status.min_points, '[^0-9.]', '', 'g')::numeric) needed (points)
        WHERE status.name = h.granted_status AND h.granted_until > (SELECT loyalty._now())
           OR needed.points <= greatest(
            (SELECT coalesce(sum(s.points), 0) FROM loyalty._status_points s
             WHERE (s.program, s.member) = (h.program, h.member) AND NOT t.is_by_year
               AND s.earned_at > (t.now - interval '12 months') AT TIME ZONE t.zone),
            CASE WHEN t.is_by_year OR t.kept_for > interval '0' THEN (
                SELECT sum(total) FROM (
                    SELECT o.earned_at, o.points, o.local,
                           edge.sign * sum(edge.points) OVER (ORDER BY edge.instant) AS total
                    FROM (SELECT s.earned_at, sum(s.points), s.earned_at AT TIME ZONE t.zone
                          FROM loyalty._status_points s
                          WHERE (s.program, s.member) = (h.program, h.member)
                            AND s.earned_at > (t.now - t.kept_for - interval '13 months') AT TIME ZONE t.zone
                          GROUP BY s.earned_at) o (earned_at, points, local),
                         LATERAL (VALUES (1, o.earned_at, o.points), (-1, CASE WHEN t.is_by_year
                             THEN date_trunc('year', o.local) AT TIME ZONE t.zone - interval '1 microsecond'
                             ELSE (o.local - interval '12 months') AT TIME ZONE t.zone END, 0)
                         ) edge (sign, instant, points)
                ) edges
                WHERE points > 0 AND (SELECT loyalty._now()) < (
                    CASE WHEN t.is_by_year THEN date_trunc('year', local) + interval '1 year' ELSE local END
                    + t.kept_for) AT TIME ZONE t.zone
                GROUP BY earned_at ORDER BY 1 DESC LIMIT 1) END)
        ORDER BY needed.points DESC LIMIT 1) AS status,
       h.next_expiry_at, h.next_expiry_points
FROM loyalty._holdings h
LEFT JOIN loyalty._programs p USING (program)
CROSS JOIN LATERAL (
    SELECT z.zone, (SELECT loyalty._now()) AT TIME ZONE z.zone,
           date_part('year', (SELECT loyalty._now()) AT TIME ZONE z.zone)::int,
           coalesce(p.settings #>> '{status_terms,period}' ILIKE '%calendar%', false),
           make_interval(months => coalesce(
               regexp_replace(p.settings #>> '{status_terms,keep_months}', '[^0-9.]', '', 'g')::numeric::int, 0))
    FROM (SELECT ':' || coalesce(p.time_zone, 'UTC')) z (zone)
    OFFSET 0
) t (zone, now, year, is_by_year, kept_for)
WHERE h.sequence > 0;

CREATE OR REPLACE VIEW loyalty.balances AS
SELECT first.member, b.available, b.pending, b.held, b.debt, b.bought_ytd, b.status, b.next_expiry_at,
       b.next_expiry_points, b.program
FROM loyalty._balances b
JOIN loyalty._entries first ON (first.member, first.sequence, first.program) = (b.member, 1, b.program)
WHERE loyalty._is_visible(first.program) AND loyalty._is_visible(b.program);

CREATE VIEW loyalty.status_grants AS
SELECT m.member, m.granted_status AS status, nullif(m.granted_until, 'infinity') AS until, m.granted_at, m.program
FROM loyalty._members m
WHERE loyalty._is_visible(m.program) AND m.granted_status IS NOT NULL;

CREATE OR REPLACE VIEW loyalty._ledger AS
SELECT member, sequence, kind, points, coalesce(key, other_key) AS key,
       CASE WHEN starts_with(kind, 'order_') THEN parent END AS order_id,
       note, effective_at, created_at,
       CASE WHEN kind IN ('reverse', 'purchase_refund', 'chargeback') THEN parent END AS original_key,
       counterparty, program, actor
FROM loyalty._entries;

CREATE OR REPLACE VIEW loyalty.ledger AS
SELECT * FROM loyalty._ledger l
WHERE loyalty._is_visible(l.program);

CREATE OR REPLACE VIEW loyalty.lots AS
SELECT first.member, l.source, l.points, l.remaining, l.available_at, l.expires_at, l.held, l.sequence, first.program
FROM loyalty._entries first
CROSS JOIN LATERAL (
    SELECT source, sum(points)::bigint AS points, sum(remaining)::bigint AS remaining,
           max(available_at) AS available_at, nullif(expires_at, 'infinity') AS expires_at,
           sum(held)::bigint AS held, lot AS sequence
    FROM (
        SELECT coalesce(v.expires_at, e.expires_at) AS expires_at, e.sequence AS lot, s.source, p.points,
               0 AS remaining, 0 AS held, coalesce(e.available_at, e.effective_at) AS available_at
        FROM loyalty._entries e
        LEFT JOIN loyalty._lot_moves v
            ON (v.program, v.member, v.sequence) = (e.program, e.member, e.sequence) AND v.lot = v.sequence
        CROSS JOIN loyalty._sources s
        CROSS JOIN LATERAL (
            SELECT CASE WHEN e.expires_at IS NULL THEN (ARRAY[v.bought, v.bonus, v.earned, v.other])[s.place]
                        ELSE (ARRAY[e.bought, e.bonus, e.earned, e.other])[s.place] END) p (points)
        WHERE (e.program, e.member) = (first.program, first.member) AND p.points IS NOT NULL
        UNION ALL
        SELECT p.expires_at, p.lot, p.source, 0,
               p.points - CASE WHEN p.available_at > t.now THEN 0 ELSE p.repays END,
               CASE WHEN p.available_at > t.now AND p.is_held THEN p.points ELSE 0 END, NULL
        FROM loyalty._forecast p, (SELECT loyalty._now()) t (now)
        WHERE (p.program, p.member) = (first.program, first.member) AND p.lapses_at > t.now
          AND (p.lapses_at = 'infinity' OR p.lapses_at > (
              SELECT m.clock FROM loyalty._members m WHERE (m.program, m.member) = (first.program, first.member)))
    ) credited_and_left
    GROUP BY credited_and_left.expires_at, lot, source
    OFFSET 0
) l
WHERE loyalty._is_visible(first.program) AND first.sequence = 1;

CREATE OR REPLACE VIEW loyalty.purchases AS
SELECT e.member, e.key, e.bought AS base, coalesce(e.bonus, 0) AS bonus,
       coalesce(e.price_cents, 0) AS price_cents, r.base AS refunded_base, e.created_at AS bought_at,
       r.bonus AS refunded_bonus, r.cents AS refunded_cents, e.program, e.offer, e.counterparty AS buyer
FROM loyalty._entries e
CROSS JOIN LATERAL (
    SELECT coalesce(sum(r.asked / 1000 * 1000), 0)::bigint, coalesce(sum(r.refunded_bonus), 0)::bigint,
           coalesce(sum(r.price_cents), 0)::bigint
    FROM loyalty._entries r
    WHERE (r.program, r.member, r.parent) = (e.program, e.member, e.key)
      AND r.kind IN ('purchase_refund', 'chargeback')
) r (base, bonus, cents)
WHERE loyalty._is_visible(e.program) AND e.kind = 'buy';

CREATE OR REPLACE VIEW loyalty.holds AS
SELECT e.member, e.key, e.asked AS points,
       CASE WHEN ending.kind = 'capture' THEN 'captured' WHEN ending.kind = 'release' THEN 'released'
            WHEN t.is_past THEN 'expired' ELSE 'held' END AS status,
       CASE WHEN ending.kind = 'capture' THEN ending.asked ELSE 0 END AS captured_points,
       e.effective_at AS held_at, e.available_at AS expires_at,
       coalesce(ending.effective_at, CASE WHEN t.is_past THEN e.available_at END) AS ended_at, e.program
FROM loyalty._entries e
JOIN loyalty._members m USING (program, member)
LEFT JOIN loyalty._entries ending
    ON loyalty._is_visible(ending.program) AND ending.kind IN ('capture', 'release')
    AND (ending.program, ending.member, ending.parent) = (e.program, e.member, e.key)
CROSS JOIN LATERAL (SELECT e.available_at <= greatest((SELECT loyalty._now()), m.clock)) t (is_past)
WHERE loyalty._is_visible(e.program) AND e.kind = 'hold';

CREATE OR REPLACE VIEW loyalty.eligibility_rules AS
SELECT r.program, r.name, r.version, r.subject, r.expression,
       (r.options -> 'facts') || coalesce(r.used_facts, '{}') AS facts,
       r.options ->> 'message' AS message, r.options ->> 'uncertain_message' AS uncertain_message,
       NOT EXISTS (SELECT FROM loyalty._eligibility_rules later
                   WHERE later.program = r.program AND later.name = r.name
                       AND later.version > r.version) AS is_latest,
       r.defined_at
FROM loyalty._eligibility_rules r
WHERE loyalty._is_visible(r.program);

CREATE OR REPLACE VIEW loyalty.bindings AS
SELECT b.program, b.name AS binding, b.rule,
       coalesce((b.options ->> 'version')::integer,
                (SELECT max(r.version) FROM loyalty._eligibility_rules r
                 WHERE r.program = b.program AND r.name = b.rule)) AS rule_version,
       b.options ->> 'version' IS NOT NULL AS pinned,
       b.subject, b.options ->> 'on_uncertain' AS on_uncertain, b.options ->> 'purpose' AS purpose,
       (b.options ->> 'cache_seconds')::integer AS cache_seconds,
       trim_scale((b.options ->> 'sample_rate')::numeric) AS sample_rate,
       b.suspended_at IS NOT NULL AS suspended, b.suspended_at
FROM loyalty._bindings b
WHERE loyalty._is_visible(b.program);

CREATE OR REPLACE VIEW loyalty.decisions AS
SELECT d.program, d.decision_id, d.decided_at, d.binding, d.subject, d.state, d.eligible, d.needs_review,
       d.reasons, d.rule, d.rule_version, d.as_of, d.consistency, d.caller, d.caller_kind, d.actor, d.order_id,
       d.explanation
FROM loyalty._decisions d
WHERE loyalty._is_visible(d.program);

CREATE OR REPLACE VIEW loyalty.circuits AS
SELECT p.program, p.name AS provider, c.state, c.consecutive_failures, c.total_failures,
       c.last_failure_at, c.last_sqlstate, c.opened_at, c.retry_at
FROM loyalty._providers p, loyalty._circuit(p.circuit_key) c
WHERE loyalty._is_visible(p.program);

CREATE VIEW loyalty.subjects AS
SELECT s.program, s.name, s.source, jsonb_strip_nulls(s.options) AS options
FROM loyalty._subjects s
WHERE loyalty._is_visible(s.program);

CREATE VIEW loyalty.providers AS
SELECT p.program, p.name, p.function, p.options
FROM loyalty._providers p
WHERE loyalty._is_visible(p.program);

CREATE VIEW loyalty.purposes AS
SELECT p.program, p.name, jsonb_strip_nulls(p.options) AS options
FROM loyalty._purposes p
WHERE loyalty._is_visible(p.program);

CREATE VIEW loyalty.logins AS
SELECT l.program, l.login, l.subject, l.id
FROM loyalty._logins l
WHERE loyalty._is_visible(l.program);

CREATE VIEW loyalty._eligibility_definitions AS
SELECT program, kind, name, jsonb_strip_nulls(options || arguments) AS definition
FROM (SELECT program, 'subject', name, options, jsonb_build_object('source', source) FROM loyalty._subjects
      UNION ALL
      SELECT program, 'provider', name, options, jsonb_build_object('function', function) FROM loyalty._providers
      UNION ALL
      (SELECT DISTINCT ON (program, name)
              program, 'eligibility', name, options, jsonb_build_object('subject', subject, 'expression', expression)
       FROM loyalty._eligibility_rules ORDER BY program, name, version DESC)
      UNION ALL
      SELECT program, 'purpose', name, options, '{}' FROM loyalty._purposes
      UNION ALL
      SELECT program, 'binding', name, options, jsonb_build_object('rule', rule) FROM loyalty._bindings
     ) d (program, kind, name, options, arguments);

CREATE VIEW loyalty._overall_slots AS
SELECT program, counter, uses, cents
FROM loyalty._counters
WHERE holder = '' AND period = '-infinity'
UNION ALL
SELECT program, counter, -uses, -cents
FROM loyalty._reserved_claims
WHERE holder = '' AND period = '-infinity' AND expires_at > '-infinity';

CREATE OR REPLACE VIEW loyalty._counts AS
SELECT program, counter, sum(uses) AS uses, sum(cents) AS cents
FROM loyalty._overall_slots
GROUP BY program, counter;

CREATE OR REPLACE VIEW loyalty._used_codes AS
SELECT k.program, k.code, k.counter
FROM loyalty._codes k
WHERE (SELECT sum(CASE WHEN k.balance_cents IS NULL THEN c.uses ELSE c.cents END) FROM loyalty._overall_slots c
       WHERE c.program = k.program AND c.counter = k.counter) >= coalesce(k.balance_cents, 1);

CREATE OR REPLACE VIEW loyalty._rule_counts AS
SELECT r.program, r.name, r.version,
       coalesce((SELECT c.uses FROM loyalty._counts c WHERE c.program = r.program AND c.counter = r.id), 0)
       - (SELECT coalesce(sum(c.uses), 0)
          FROM loyalty._rules later JOIN loyalty._overall_slots c ON c.program = later.program AND c.counter = later.id
          WHERE r.version = 1 AND later.program = r.program AND later.name = r.name AND later.version > 1) AS uses,
       coalesce((SELECT c.uses FROM loyalty._counts c WHERE c.program = r.program AND c.counter = r.family), 0)
           AS total_uses,
       coalesce((SELECT c.cents FROM loyalty._counts c WHERE c.program = r.program AND c.counter = r.family), 0)
           AS total_cents,
       r.id, r.family, r.kind, r.definition, r.code, r.starts_at, r.ends_at, r.retires_at, r.is_active,
       r.created_at, r.created_by
FROM loyalty._rules r;

CREATE OR REPLACE VIEW loyalty.price_rules AS
SELECT r.program, r.id, r.name, r.version, r.kind,
       CASE WHEN r.code IS NULL OR pg_catalog.pg_has_role('loyalty_admin', 'USAGE')
                 OR EXISTS (SELECT FROM loyalty._used_codes k WHERE k.program = r.program AND k.code = r.code)
            THEN r.definition
            ELSE r.definition - 'code' || '{"requires_code": true}'
       END AS definition,
       r.is_active AND loyalty._now() < r.retires_at AS is_active,
       r.uses::bigint AS usage_count,
       r.total_uses::bigint AS total_usage_count,
       least(r.total_cents, 9223372036854775807)::bigint AS total_discount_cents,
       r.created_at, r.created_by,
       nullif(r.starts_at, '-infinity') AS starts_at,
       nullif(r.ends_at, 'infinity') AS ends_at,
       nullif(r.retires_at, 'infinity') AS retires_at,
       (SELECT count(*) FROM loyalty._reserved_claims c
        WHERE c.program = r.program AND c.counter = r.family AND c.holder = '' AND c.period = '-infinity'
          AND c.expires_at > (SELECT loyalty._now())) AS reserved_count
FROM loyalty._rule_counts r
WHERE loyalty._is_visible(r.program);

CREATE OR REPLACE VIEW loyalty.codes AS
SELECT k.program,
       CASE WHEN pg_catalog.pg_has_role('loyalty_admin', 'USAGE') OR k.uses > 0 AND coalesce(k.cents_left, 0) = 0
            THEN k.code END AS code,
       r.name AS rule_name, k.member, k.usage_limit, k.uses::bigint AS usage_count,
       k.is_active AND (NOT k.is_inline OR EXISTS (
           SELECT FROM loyalty._rules v
           WHERE v.program = k.program AND v.name = r.name AND v.code = k.code
             AND v.is_active AND loyalty._now() < v.retires_at)) AS is_active,
       k.created_at, k.cents_left, k.expires_at
FROM (SELECT k.*, (SELECT coalesce(sum(c.uses), 0) FROM loyalty._overall_slots c
                   WHERE c.program = k.program AND c.counter = k.counter) AS uses,
             CASE WHEN k.balance_cents IS NOT NULL THEN
                 (SELECT greatest(k.balance_cents - coalesce(sum(c.cents), 0), 0)::bigint FROM loyalty._overall_slots c
                  WHERE c.program = k.program AND c.counter = k.counter) END AS cents_left
      FROM loyalty._codes k) k
JOIN loyalty._rules r ON r.program = k.program AND r.id = k.family
WHERE loyalty._is_visible(k.program) AND loyalty._is_visible(r.program);

CREATE OR REPLACE VIEW loyalty.orders AS
SELECT o.program, o.order_id, o.member, CASE WHEN o.is_cancelled THEN 'cancelled' ELSE 'placed' END AS status,
       o.currency, o.subtotal_cents, o.shipping_cents, o.discount_cents, o.points_cents, o.total_cents,
       o.refunded_cents, o.placed_at, o.shipping_discount_cents, o.points_redeemed, o.points_earned,
       o.revision, o.is_imported, coalesce(o.attributes, '{}') AS attributes
FROM loyalty._orders o
WHERE loyalty._is_visible(o.program);

CREATE OR REPLACE VIEW loyalty.order_lines AS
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

CREATE VIEW loyalty._all_applications AS
SELECT * FROM loyalty._applications
UNION ALL
SELECT * FROM loyalty._packed_applications;

CREATE OR REPLACE VIEW loyalty.rule_applications AS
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

CREATE OR REPLACE VIEW loyalty.refunds AS
SELECT r.program, r.order_id, r.key, r.refund_cents, r.points_returned, r.points_revoked, r.refunded_at,
       r.line_refunds, r.shipping_cents, r.revision, r.actor
FROM loyalty._refunds r
WHERE loyalty._is_visible(r.program) AND NOT r.is_empty;

CREATE VIEW loyalty._changes AS
SELECT program, order_id, placed_at AS occurred_at, NULL::text COLLATE "C" AS key, 1 AS sequence,
       CASE WHEN revision = 1 AND NOT is_imported THEN 'order' END AS source
FROM loyalty._orders
UNION ALL
SELECT program, order_id, occurred_at, key, sequence, 'movement' FROM loyalty._movements
UNION ALL
SELECT program, order_id, refunded_at, key, NULL, CASE WHEN NOT has_movement AND NOT is_empty THEN 'refund' END
FROM loyalty._refunds;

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

CREATE VIEW loyalty.reservations AS
SELECT r.program, r.order_id, r.member, CASE WHEN t.has_lapsed THEN 'expired' ELSE r.status END AS status,
       r.currency, r.total_cents, r.reserved_at, r.expires_at,
       CASE WHEN t.has_lapsed THEN r.expires_at ELSE r.ended_at END AS ended_at
FROM loyalty._reservations r
LEFT JOIN loyalty._members m USING (program, member)
CROSS JOIN LATERAL (SELECT r.ended_at IS NULL AND r.expires_at <= greatest((SELECT loyalty._now()), m.clock)) t (has_lapsed)
WHERE loyalty._is_visible(r.program);

CREATE VIEW loyalty.changes AS
SELECT c.change_id, c.changed_at, c.changed_by, c.actor, c.kind, coalesce(c.name, c.member) AS name, c.before, c.after,
       c.program
FROM loyalty._admin_changes c
WHERE loyalty._is_visible(c.program);

CREATE VIEW loyalty.queues WITH (security_barrier) AS
SELECT q.queue, count(q.occurred_at) AS waiting, min(q.occurred_at) AS oldest_at, q.program
FROM (SELECT program, queue, occurred_at FROM loyalty._events
      UNION ALL
      SELECT p.program, named.queue COLLATE "C", NULL
      FROM loyalty._programs p, jsonb_object_keys(p.settings -> 'queues') named (queue)) q
WHERE loyalty._is_visible(q.program)
GROUP BY q.program, q.queue;

DROP VIEW loyalty._hidden_programs, loyalty._unspent_lots, loyalty._parcels, loyalty._holds, loyalty._member_drift,
    loyalty._points_faults, loyalty._order_lines, loyalty._order_faults;

-- Rights

-- Takes back from the new objects what PUBLIC and ALTER DEFAULT PRIVILEGES get. Users' grants on the old ones stay.
DO $$
DECLARE
    stray record;
BEGIN
    FOR stray IN
        SELECT DISTINCT o.name, CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END AS grantee
        FROM (SELECT 'FUNCTION ' || oid::regprocedure::text, proowner, coalesce(proacl, acldefault('f', proowner))
              FROM pg_proc
              WHERE pronamespace = 'loyalty'::regnamespace
                AND proname IN (
                  '_plan_row_filter', '_is_visible', 'purchase_points', 'buy_terms', 'member_status', 'grant_status',
                  '_fold_code', '_is_code_used', 'set_code_expiry', '_short_series', 'quote_refund',
                  'quote_amendment', 'amend_order', 'import_order', '_unrecorded_lines', '_unrecorded_discounts',
                  'reserve_order', 'confirm_order', 'release_order', 'expire_reservations', 'explain_pools',
                  'price_items', 'issue_code', 'return_code', 'member_codes', 'order_codes', 'export_definitions',
                  'apply_definitions', 'health', 'points_revenue', 'take_events', 'export_member', 'erase_member',
                  'merge_members', 'purge', '_enter', '_plan_view_rows', '_view_rows', '_prepare_node',
                  '_prepare_sequences', '_prepare_views', '_warn_of_local_sources', '_check_cluster', 'distribute',
                  '_check_columns', '_row_order')
              UNION ALL
              SELECT 'TABLE ' || oid::regclass::text, relowner, relacl
              FROM pg_class
              WHERE relnamespace = 'loyalty'::regnamespace AND relname IN (
                  '_identifier_keys', '_offer_uses', '_reserved_claims', '_issued_codes', '_past_revisions',
                  '_movements', '_discount_movements', '_reservations', '_change_ids', '_admin_changes', '_event_ids',
                  '_events', '_taken_event_ids', '_forecast', 'status_grants', 'subjects', 'providers', 'purposes',
                  'logins', '_eligibility_definitions', '_overall_slots', '_packed_applications', '_all_applications',
                  '_changes', 'order_movements', 'discount_movements', 'reservations', 'changes', 'queues')
             ) o (name, owner, rights),
             aclexplode(o.rights) a
        WHERE a.grantee <> o.owner
    LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s CASCADE', stray.name, stray.grantee);
    END LOOP;
END $$;

GRANT EXECUTE ON FUNCTION loyalty._is_visible TO PUBLIC;
GRANT SELECT ON loyalty.status_grants TO loyalty_report, loyalty_admin;
GRANT EXECUTE ON FUNCTION loyalty.purchase_points TO loyalty_app, loyalty_admin;
GRANT EXECUTE ON FUNCTION loyalty.buy_terms TO loyalty_app, loyalty_report, loyalty_admin;
GRANT EXECUTE ON FUNCTION loyalty.member_status TO loyalty_app, loyalty_report, loyalty_admin;
GRANT EXECUTE ON FUNCTION loyalty.grant_status TO loyalty_admin;
GRANT SELECT ON loyalty.subjects, loyalty.providers, loyalty.purposes, loyalty.logins TO loyalty_report,
    loyalty_admin;
GRANT EXECUTE ON FUNCTION loyalty._fold_code TO loyalty_admin;
GRANT EXECUTE ON FUNCTION loyalty._is_code_used TO PUBLIC;
GRANT EXECUTE ON FUNCTION loyalty.set_code_expiry TO loyalty_admin;
GRANT EXECUTE ON FUNCTION loyalty._short_series TO PUBLIC;
GRANT EXECUTE ON FUNCTION loyalty._row_order TO loyalty_app, loyalty_admin;
GRANT EXECUTE ON FUNCTION loyalty.quote_refund, loyalty.quote_amendment TO loyalty_app, loyalty_report, loyalty_admin;
GRANT EXECUTE ON FUNCTION loyalty.amend_order TO loyalty_app, loyalty_admin;
GRANT EXECUTE ON FUNCTION loyalty.import_order TO loyalty_admin;
GRANT EXECUTE ON FUNCTION loyalty._unrecorded_lines, loyalty._unrecorded_discounts TO loyalty_report, loyalty_admin;
GRANT SELECT ON loyalty.order_movements, loyalty.discount_movements TO loyalty_report, loyalty_admin;
GRANT SELECT ON loyalty.reservations TO loyalty_report, loyalty_admin;
GRANT EXECUTE ON FUNCTION loyalty.reserve_order, loyalty.confirm_order, loyalty.release_order,
    loyalty.expire_reservations TO loyalty_app, loyalty_admin;
GRANT EXECUTE ON FUNCTION loyalty.explain_pools TO loyalty_app, loyalty_report, loyalty_admin;
GRANT EXECUTE ON FUNCTION loyalty.price_items TO loyalty_app, loyalty_report, loyalty_admin;
GRANT EXECUTE ON FUNCTION loyalty.issue_code, loyalty.return_code, loyalty.member_codes, loyalty.order_codes TO
    loyalty_app, loyalty_admin;
GRANT SELECT ON loyalty.changes TO loyalty_report, loyalty_admin;
GRANT EXECUTE ON FUNCTION loyalty.export_definitions, loyalty.apply_definitions TO loyalty_admin;
GRANT EXECUTE ON FUNCTION loyalty.health, loyalty.points_revenue TO loyalty_report, loyalty_admin;
GRANT SELECT ON loyalty.queues TO loyalty_report, loyalty_admin;
GRANT EXECUTE ON FUNCTION loyalty.take_events TO loyalty_app, loyalty_admin;
GRANT EXECUTE ON FUNCTION loyalty.export_member, loyalty.erase_member, loyalty.merge_members, loyalty.purge TO
    loyalty_admin;
GRANT EXECUTE ON FUNCTION loyalty._enter TO PUBLIC;
GRANT EXECUTE ON FUNCTION loyalty._view_rows TO PUBLIC;

-- Comments

COMMENT ON VIEW loyalty.status_grants IS 'The status that each member was last granted, whether or not it has ended.';
COMMENT ON VIEW loyalty.ledger IS
    'The append-only ledger of points. A lapse appears once the member''s next call or expire_points writes it.';
COMMENT ON FUNCTION loyalty.hold_points IS
    'Sets points aside until they are captured or released, or ttl has passed.';
COMMENT ON FUNCTION loyalty.expire_points IS
    'Writes what has lapsed, and long backlogs of matured points. Skips busy members, and returns how many it did.';
COMMENT ON FUNCTION loyalty.statement IS
    'A member''s entries from since up to but not including until, between an opening and a closing balance.';
COMMENT ON VIEW loyalty.decisions IS
    'Recorded eligibility decisions. They hold no facts and no values, unless the binding keeps explanations.';
COMMENT ON VIEW loyalty.subjects IS 'Each subject, as define_subject was given it, with the defaults filled in.';
COMMENT ON VIEW loyalty.providers IS 'Each provider, as define_provider was given it, with the defaults filled in.';
COMMENT ON VIEW loyalty.purposes IS 'Each purpose, as define_purpose was given it.';
COMMENT ON VIEW loyalty.logins IS 'Each portal sign-in, with the id that it is tied to.';
COMMENT ON VIEW loyalty.codes IS
    'Every code. The text of one that is unused or has cents left is NULL, except to loyalty_admin.';
COMMENT ON VIEW loyalty.orders IS 'Every order, as it was placed or last amended, with what has been refunded of it.';
COMMENT ON VIEW loyalty.rule_applications IS
    'What each rule gave each order, in cents and in points. Cancelling or amending the order sets reversed_at.';
COMMENT ON FUNCTION loyalty.get_order IS 'An order as it was placed or last amended, or NULL.';
COMMENT ON FUNCTION loyalty.refund_order IS
    'Returns units, [{"line_id": "7", "quantity": 2}], or gives back amounts. With {"reprice": true}, what is kept is priced again.';
COMMENT ON FUNCTION loyalty.order_trigger IS
    'Places, reserves, confirms, releases or cancels each row''s order. Its argument is JSON: action, order_id, prefix, '
    'cart or cart_function, ttl, set, expected_total, scale, on_repeat, program or program_column.';
COMMENT ON FUNCTION loyalty.verify IS
    'Recomputes every stored figure from the ledger and the applications. A sound program gives no rows.';
COMMENT ON VIEW loyalty.order_movements IS 'What each change to an order did to each of its lines, dated when it happened.';
COMMENT ON VIEW loyalty.discount_movements IS 'Each rule''s part of the discount_cents in order_movements.';
COMMENT ON VIEW loyalty.reservations IS
    'The latest reservation under each order id: reserved, confirmed, released or expired.';
COMMENT ON VIEW loyalty.changes IS 'What admins changed, and who they were. Codes appear as counts.';
COMMENT ON VIEW loyalty.queues IS 'Each queue that the settings name or that still has events, and how many wait in it.';
