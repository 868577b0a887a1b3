-- Issuing codes, and returning them.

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

GRANT EXECUTE ON FUNCTION loyalty.issue_code, loyalty.return_code, loyalty.member_codes, loyalty.order_codes
TO loyalty_app, loyalty_admin;
