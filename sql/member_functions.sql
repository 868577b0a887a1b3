-- A member's rights, and deleting what is no longer needed.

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

GRANT EXECUTE ON FUNCTION loyalty.export_member, loyalty.erase_member, loyalty.merge_members, loyalty.purge
TO loyalty_admin;
