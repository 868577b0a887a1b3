-- The best deal.

CREATE FUNCTION loyalty.explain_pools(cart jsonb, at timestamptz DEFAULT NULL, program text DEFAULT 'default')
RETURNS TABLE (pool text, discount_cents bigint, is_best boolean)
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_explain_pools';
COMMENT ON FUNCTION loyalty.explain_pools IS 'What each pool takes off this cart, and whether that is proved to be the best deal.';

GRANT EXECUTE ON FUNCTION loyalty.explain_pools TO loyalty_app, loyalty_report, loyalty_admin;
