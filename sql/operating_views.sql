-- What a DBA reads.

CREATE VIEW loyalty.changes AS
SELECT c.change_id, c.changed_at, c.changed_by, c.actor, c.kind, coalesce(c.name, c.member) AS name, c.before, c.after,
       c.program
FROM loyalty._admin_changes c
WHERE loyalty._is_visible(c.program);
COMMENT ON VIEW loyalty.changes IS 'What admins changed, and who they were. Codes appear as counts.';
GRANT SELECT ON loyalty.changes TO loyalty_report, loyalty_admin;
