-- Events that wait to be taken.

CREATE SEQUENCE loyalty._event_ids;
SELECT pg_catalog.pg_extension_config_dump('loyalty._event_ids', '');

-- An event has a row, with the same id, in each queue that wants it. Taking the event deletes the row.
--
-- Every row dies, so a vacuum is due after a fixed number of them, however long the backlog is. A vacuum that
-- shortened the file would hold off orders while it did so.
CREATE TABLE loyalty._events (
    event_id bigint NOT NULL,
    occurred_at timestamptz NOT NULL,
    entry bigint,                       -- for points_changed, the `sequence` of the member's entry in the ledger
    program text COLLATE "C" NOT NULL,
    queue text COLLATE "C" NOT NULL,
    kind text COLLATE "C" NOT NULL,
    member text COLLATE "C",
    order_id text COLLATE "C",
    data jsonb,                         -- NULL beside `entry`: an entry never changes, so it is read when it is taken
    PRIMARY KEY (program, queue, event_id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = false);
SELECT pg_catalog.pg_extension_config_dump('loyalty._events', '');

-- The highest id that has been taken, so that a sequence which replication has left behind gives no id a second time.
-- A worker writes the row of its lane, which no other running transaction has.
CREATE TABLE loyalty._taken_event_ids (
    program text COLLATE "C",
    lane smallint,
    event_id bigint NOT NULL,
    PRIMARY KEY (program, lane)
);
SELECT pg_catalog.pg_extension_config_dump('loyalty._taken_event_ids', '');

-- This view is a security barrier because its `program` is not a column of a table, which _is_visible needs.
CREATE VIEW loyalty.queues WITH (security_barrier) AS
SELECT q.queue, count(q.occurred_at) AS waiting, min(q.occurred_at) AS oldest_at, q.program
FROM (SELECT program, queue, occurred_at FROM loyalty._events
      UNION ALL
      SELECT p.program, named.queue COLLATE "C", NULL
      FROM loyalty._programs p, jsonb_object_keys(p.settings -> 'queues') named (queue)) q
WHERE loyalty._is_visible(q.program)
GROUP BY q.program, q.queue;
COMMENT ON VIEW loyalty.queues IS 'Each queue that the settings name or that still has events, and how many wait in it.';
GRANT SELECT ON loyalty.queues TO loyalty_report, loyalty_admin;
