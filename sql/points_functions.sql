-- Buying, moving and reporting points.

CREATE TYPE loyalty.purchase AS (
    accepted boolean, reason text, base bigint, bonus bigint, price_cents bigint, bought_ytd bigint,
    balance bigint, replayed boolean);
COMMENT ON TYPE loyalty.purchase IS 'The answer to a quote, a purchase of points or its refund.';

CREATE TYPE loyalty.receipt AS (accepted boolean, reason text, points bigint, balance bigint, replayed boolean);
COMMENT ON TYPE loyalty.receipt IS 'The answer to a call that moves points.';

CREATE TYPE loyalty.statement_line AS (
    effective_at timestamptz, kind text, points bigint, balance bigint, key text, order_id text, note text);
COMMENT ON TYPE loyalty.statement_line IS 'A line of a member''s statement, with the running balance.';

CREATE TYPE loyalty.liability_line AS (
    source text, outstanding bigint, value_cents bigint, issued bigint, redeemed bigint, lapsed bigint,
    revoked bigint, debt bigint);
COMMENT ON TYPE loyalty.liability_line IS 'One source''s line of the liability report.';

CREATE TYPE loyalty.buying_terms AS (
    offer text, price_per_1000 bigint, tiers jsonb, ends_at timestamptz, min_points bigint, max_points bigint);
COMMENT ON TYPE loyalty.buying_terms IS 'The terms on which a member can buy points now.';

CREATE TYPE loyalty.status_standing AS (
    status text, until timestamptz, points bigint, next_status text, points_to_next bigint);
COMMENT ON TYPE loyalty.status_standing IS 'A member''s status, when it ends, and how far the next one is.';

CREATE FUNCTION loyalty.process_buy_points(input jsonb)
RETURNS jsonb LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'loyalty_process_buy_points';
COMMENT ON FUNCTION loyalty.process_buy_points IS
    'Applies the buying rule to a list of requests. Reads and stores nothing.';
GRANT EXECUTE ON FUNCTION loyalty.process_buy_points TO PUBLIC;

CREATE FUNCTION loyalty.quote_points(member text, points bigint, program text DEFAULT 'default')
RETURNS loyalty.purchase LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_quote_points';
COMMENT ON FUNCTION loyalty.quote_points IS 'What buy_points would answer. Writes nothing.';
GRANT EXECUTE ON FUNCTION loyalty.quote_points TO loyalty_app, loyalty_admin;

CREATE FUNCTION loyalty.buy_points(member text, points bigint, key text, program text DEFAULT 'default')
RETURNS loyalty.purchase LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_buy_points';
COMMENT ON FUNCTION loyalty.buy_points IS
    'Sells points in whole thousands, with their bonus, within the annual limit.';
GRANT EXECUTE ON FUNCTION loyalty.buy_points TO loyalty_app, loyalty_admin;

CREATE FUNCTION loyalty.purchase_points(
    member text, points bigint, key text, options jsonb DEFAULT '{}', program text DEFAULT 'default')
RETURNS loyalty.purchase LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_purchase_points';
COMMENT ON FUNCTION loyalty.purchase_points IS 'Sells points as buy_points does, at an expected price or as a gift.';
GRANT EXECUTE ON FUNCTION loyalty.purchase_points TO loyalty_app, loyalty_admin;

CREATE FUNCTION loyalty.buy_terms(member text, program text DEFAULT 'default')
RETURNS loyalty.buying_terms LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_buy_terms';
COMMENT ON FUNCTION loyalty.buy_terms IS 'The offer, the price, the bonus tiers and the limits that a member gets now.';
GRANT EXECUTE ON FUNCTION loyalty.buy_terms TO loyalty_app, loyalty_report, loyalty_admin;

CREATE FUNCTION loyalty.refund_purchase(
    member text, original_key text, key text, points bigint, force boolean DEFAULT false,
    program text DEFAULT 'default')
RETURNS loyalty.purchase LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_refund_purchase';
COMMENT ON FUNCTION loyalty.refund_purchase IS
    'Takes back whole thousands of a purchase, and the bonus that goes with them. force is for a chargeback.';
GRANT EXECUTE ON FUNCTION loyalty.refund_purchase TO loyalty_app, loyalty_admin;

CREATE FUNCTION loyalty.earn_points(
    member text, points bigint, key text, note text DEFAULT NULL, expires_at timestamptz DEFAULT NULL,
    program text DEFAULT 'default')
RETURNS loyalty.receipt LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_earn_points';
COMMENT ON FUNCTION loyalty.earn_points IS
    'Credits points, which expire by the program''s rule unless expires_at is given.';
GRANT EXECUTE ON FUNCTION loyalty.earn_points TO loyalty_app, loyalty_admin;

CREATE FUNCTION loyalty.redeem_points(
    member text, points bigint, key text, note text DEFAULT NULL, program text DEFAULT 'default')
RETURNS loyalty.receipt LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_redeem_points';
COMMENT ON FUNCTION loyalty.redeem_points IS
    'Spends points, the earliest to expire first, or answers insufficient.';
GRANT EXECUTE ON FUNCTION loyalty.redeem_points TO loyalty_app, loyalty_admin;

CREATE FUNCTION loyalty.transfer_points(
    member text, recipient text, points bigint, key text, program text DEFAULT 'default')
RETURNS loyalty.receipt LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_transfer_points';
COMMENT ON FUNCTION loyalty.transfer_points IS 'Moves points to another member. They keep their expiry.';
GRANT EXECUTE ON FUNCTION loyalty.transfer_points TO loyalty_app, loyalty_admin;

CREATE FUNCTION loyalty.hold_points(
    member text, points bigint, key text, ttl interval DEFAULT '15 min', program text DEFAULT 'default')
RETURNS loyalty.receipt LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_hold_points';
COMMENT ON FUNCTION loyalty.hold_points IS
    'Sets points aside until they are captured or released, or ttl has passed.';
GRANT EXECUTE ON FUNCTION loyalty.hold_points TO loyalty_app, loyalty_admin;

CREATE FUNCTION loyalty.capture_hold(
    member text, hold_key text, points bigint, program text DEFAULT 'default')
RETURNS loyalty.receipt LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_capture_hold';
COMMENT ON FUNCTION loyalty.capture_hold IS 'Spends some or all of a hold, and releases the rest.';
GRANT EXECUTE ON FUNCTION loyalty.capture_hold TO loyalty_app, loyalty_admin;

CREATE FUNCTION loyalty.release_hold(member text, hold_key text, program text DEFAULT 'default')
RETURNS loyalty.receipt LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_release_hold';
COMMENT ON FUNCTION loyalty.release_hold IS 'Ends a hold and makes its points spendable again.';
GRANT EXECUTE ON FUNCTION loyalty.release_hold TO loyalty_app, loyalty_admin;

CREATE FUNCTION loyalty.reverse_points(
    member text, original_key text, key text, points bigint, program text DEFAULT 'default')
RETURNS loyalty.receipt LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_reverse_points';
COMMENT ON FUNCTION loyalty.reverse_points IS
    'Undoes part or all of an earning, a redemption or a captured hold.';
GRANT EXECUTE ON FUNCTION loyalty.reverse_points TO loyalty_app, loyalty_admin;

CREATE FUNCTION loyalty.adjust_points(
    member text, points bigint, key text, note text, program text DEFAULT 'default')
RETURNS loyalty.receipt LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_adjust_points';
COMMENT ON FUNCTION loyalty.adjust_points IS 'Adds points, or takes them away even into debt.';
GRANT EXECUTE ON FUNCTION loyalty.adjust_points TO loyalty_admin;

CREATE FUNCTION loyalty.import_member(
    member text, key text, lots jsonb, options jsonb DEFAULT '{}', program text DEFAULT 'default')
RETURNS loyalty.receipt LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_import_member';
COMMENT ON FUNCTION loyalty.import_member IS
    'Loads a member''s opening balance, purchases of the year and status points.';
GRANT EXECUTE ON FUNCTION loyalty.import_member TO loyalty_admin;

CREATE FUNCTION loyalty.balance(member text, program text DEFAULT 'default')
RETURNS bigint LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_balance';
COMMENT ON FUNCTION loyalty.balance IS
    'The points that a member can spend now, less any debt. 0 for a stranger.';
GRANT EXECUTE ON FUNCTION loyalty.balance TO loyalty_app, loyalty_report, loyalty_admin;

CREATE FUNCTION loyalty.member_summary(member text, program text DEFAULT 'default')
RETURNS loyalty.balances LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_member_summary';
COMMENT ON FUNCTION loyalty.member_summary IS
    'One member''s row of loyalty.balances. All zeros for a stranger.';
GRANT EXECUTE ON FUNCTION loyalty.member_summary TO loyalty_app, loyalty_report, loyalty_admin;

CREATE FUNCTION loyalty.member_status(member text, at timestamptz DEFAULT NULL, program text DEFAULT 'default')
RETURNS loyalty.status_standing LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_member_status';
COMMENT ON FUNCTION loyalty.member_status IS
    'A member''s status now or at an instant, when it ends if nothing more is earned, and how far the next one is.';
GRANT EXECUTE ON FUNCTION loyalty.member_status TO loyalty_app, loyalty_report, loyalty_admin;

CREATE FUNCTION loyalty.grant_status(member text, status text, until timestamptz, program text DEFAULT 'default')
RETURNS void LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_grant_status';
COMMENT ON FUNCTION loyalty.grant_status IS
    'Gives a member a status until an instant, in place of any earlier grant. A NULL status removes the grant.';
GRANT EXECUTE ON FUNCTION loyalty.grant_status TO loyalty_admin;

CREATE FUNCTION loyalty.expire_points(max_members int DEFAULT 10000, program text DEFAULT 'default')
RETURNS bigint LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_expire_points';
COMMENT ON FUNCTION loyalty.expire_points IS
    'Writes what has lapsed, and long backlogs of matured points. Skips busy members, and returns how many it did.';
GRANT EXECUTE ON FUNCTION loyalty.expire_points TO loyalty_app, loyalty_admin;

CREATE FUNCTION loyalty.statement(
    member text, since timestamptz, until timestamptz, program text DEFAULT 'default')
RETURNS SETOF loyalty.statement_line LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_statement';
COMMENT ON FUNCTION loyalty.statement IS
    'A member''s entries from since up to but not including until, between an opening and a closing balance.';
GRANT EXECUTE ON FUNCTION loyalty.statement TO loyalty_app, loyalty_report, loyalty_admin;

CREATE FUNCTION loyalty.liability(as_of timestamptz DEFAULT NULL, program text DEFAULT 'default')
RETURNS SETOF loyalty.liability_line LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_liability';
COMMENT ON FUNCTION loyalty.liability IS
    'The points outstanding at an instant and their value, by source, with where the others went.';
GRANT EXECUTE ON FUNCTION loyalty.liability TO loyalty_report, loyalty_admin;
