-- Writing price rules and codes.

CREATE FUNCTION loyalty.create_price_rule(name text, definition jsonb, program text DEFAULT 'default') RETURNS bigint
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_create_price_rule';
COMMENT ON FUNCTION loyalty.create_price_rule IS 'Creates version 1 of a price rule, and returns its id.';

CREATE FUNCTION loyalty.update_price_rule(name text, changes jsonb, program text DEFAULT 'default') RETURNS bigint
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_update_price_rule';
COMMENT ON FUNCTION loyalty.update_price_rule IS
    'Replaces a rule with a new version that has these keys changed (null removes one), and returns its id.';

CREATE FUNCTION loyalty.define_price_rule(name text, definition jsonb, program text DEFAULT 'default') RETURNS bigint
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_define_price_rule';
COMMENT ON FUNCTION loyalty.define_price_rule IS
    'Creates a rule or gives it this whole definition, and returns its id. Repeating it changes nothing.';

CREATE FUNCTION loyalty.deactivate_price_rule(name text, program text DEFAULT 'default') RETURNS void
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_deactivate_price_rule';
COMMENT ON FUNCTION loyalty.deactivate_price_rule IS 'Ends a rule, and any change scheduled for it.';

CREATE FUNCTION loyalty.add_codes(
    rule text, codes text[], usage_limit bigint DEFAULT 1, member text DEFAULT NULL, program text DEFAULT 'default')
RETURNS bigint
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_add_codes';
COMMENT ON FUNCTION loyalty.add_codes IS
    'Gives codes to a rule that requires one, and returns how many are new or changed. A NULL limit is none.';

CREATE FUNCTION loyalty.generate_codes(
    rule text, count int, key text, prefix text DEFAULT '', usage_limit bigint DEFAULT 1,
    program text DEFAULT 'default')
RETURNS SETOF text
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_generate_codes';
COMMENT ON FUNCTION loyalty.generate_codes IS
    'Makes unguessable codes for a rule. The same key again returns the same codes.';

CREATE FUNCTION loyalty.disable_codes(codes text[], program text DEFAULT 'default') RETURNS bigint
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_disable_codes';
COMMENT ON FUNCTION loyalty.disable_codes IS 'Disables codes for good, and returns how many were still active.';

CREATE FUNCTION loyalty.set_code_expiry(codes text[], at timestamptz, program text DEFAULT 'default') RETURNS bigint
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_set_code_expiry';
COMMENT ON FUNCTION loyalty.set_code_expiry IS
    'Gives codes an end of their own, or removes it with infinity, and returns how many are changed.';

GRANT EXECUTE ON FUNCTION
    loyalty.create_price_rule, loyalty.update_price_rule, loyalty.define_price_rule, loyalty.deactivate_price_rule,
    loyalty.add_codes, loyalty.generate_codes, loyalty.disable_codes, loyalty.set_code_expiry
TO loyalty_admin;
