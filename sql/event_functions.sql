-- Taking events.

CREATE FUNCTION loyalty.take_events(queue text, max_events int DEFAULT 100, program text DEFAULT 'default')
RETURNS TABLE (event_id bigint, occurred_at timestamptz, kind text, member text, order_id text, data jsonb)
LANGUAGE c VOLATILE ROWS 100 AS 'MODULE_PATHNAME', 'loyalty_take_events';
COMMENT ON FUNCTION loyalty.take_events IS
    'Removes and returns a queue''s oldest events that no other transaction is taking. A rollback puts them back.';
GRANT EXECUTE ON FUNCTION loyalty.take_events TO loyalty_app, loyalty_admin;
