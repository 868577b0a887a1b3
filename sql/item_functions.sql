-- Prices on a product page.

CREATE FUNCTION loyalty.price_items(cart jsonb, at timestamptz DEFAULT NULL, program text DEFAULT 'default')
RETURNS TABLE (line_id text, sku text, unit_price_cents bigint, price_cents bigint, rule_names text[], offers text[])
LANGUAGE c VOLATILE ROWS 50 AS 'MODULE_PATHNAME', 'loyalty_price_items';
COMMENT ON FUNCTION loyalty.price_items IS
    'What one unit of each line costs alone, and the offers that it could be part of. Writes nothing.';
GRANT EXECUTE ON FUNCTION loyalty.price_items TO loyalty_app, loyalty_report, loyalty_admin;
