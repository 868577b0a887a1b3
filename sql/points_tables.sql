-- The ledger (_entries and _lot_moves) is the record, and only erasing changes a row of it. The other tables hold what
-- the ledger comes to as of each member's `clock`, so that no call has to read a history. src/points/account/README.md
-- explains lots, waits, debt and the clock.
--
-- A lot is named by (expires_at, lot): when the lot lapses ('infinity' for never), and the sequence number of the
-- entry that made the lot. Lots are spent in that order. An amount of points is kept by source, in the columns
-- bought, bonus, earned and other, where NULL is a zero that takes no space.

-- Every change to a member's points updates this row before any other, so the row is the member's lock.
-- Its pages are filled whole: the first update on a page moves a row away, which leaves room for the later ones.
CREATE TABLE loyalty._members (
    sequence bigint NOT NULL DEFAULT 0,                       -- the number of the member's last entry
    balance bigint NOT NULL DEFAULT 0,                        -- the points in live lots or, when negative, the debt
    reserved bigint NOT NULL DEFAULT 0,                       -- the pending and held points, in _waiting_lots
    clock timestamptz NOT NULL DEFAULT '-infinity',           -- lapses and ends of waits are written up to here
    wakes_at timestamptz NOT NULL DEFAULT 'infinity',         -- no wait ends before this instant
    -- The head lot, before which there is no live lot. If the head's points are here, the lot has no row in _lots. So
    -- most redemptions, and a member's first credit, need not touch that table.
    head_expires_at timestamptz NOT NULL DEFAULT 'infinity',
    head_lot bigint NOT NULL DEFAULT 9223372036854775807,
    head_bought bigint,
    head_bonus bigint,
    head_earned bigint,
    head_other bigint,
    bought_in_year bigint NOT NULL DEFAULT 0,
    year int NOT NULL DEFAULT 0,                              -- the latest year in which the member bought points
    program text COLLATE "C" NOT NULL,
    member text COLLATE "C" NOT NULL,
    reservations bigint,                                      -- how many were made or extended, or NULL for none
    -- A status that an admin has granted. All three are NULL for none, and granted_until is 'infinity' for ever.
    granted_status text COLLATE "C",
    granted_until timestamptz,
    granted_at timestamptz,
    -- These are NULL unless the member has had a part in a merge, or has been erased.
    merged_into text COLLATE "C",
    has_merged_ids boolean,                                   -- some member's merged_into is this member
    is_erased boolean,                                        -- `member` is a pseudonym
    PRIMARY KEY (program, member)
);
CREATE INDEX _members_with_grants ON loyalty._members (member) WHERE granted_status IS NOT NULL;
CREATE INDEX _members_by_heir ON loyalty._members (merged_into, program) WHERE merged_into IS NOT NULL;
SELECT pg_catalog.pg_extension_config_dump('loyalty._members', '');

-- Each member's ledger. src/points/kind.rs lists the kinds of entry.
CREATE TABLE loyalty._entries (
    program text COLLATE "C" NOT NULL,
    member text COLLATE "C" NOT NULL,
    kind text COLLATE "C" NOT NULL,
    -- The request, which a repeat is compared with.
    key text COLLATE "C",           -- the caller's key, unique within the member
    other_key text COLLATE "C",     -- a key that belongs to a hold, a sender or an order's refund
    parent text COLLATE "C",        -- the order's id, the key of the entry that is ended or undone, or a merge's other member
    counterparty text COLLATE "C",  -- the other member of a transfer or a merge, or the buyer of a gift
    note text,
    arguments text,                 -- the arguments that have no column of their own
    asked bigint,                   -- the number of points that the caller named
    -- What came of the request.
    sequence bigint NOT NULL,
    points bigint NOT NULL,         -- the four sources, less any debt run up, plus any debt paid
    bought bigint,
    bonus bigint,
    earned bigint,
    other bigint,
    balance bigint NOT NULL,        -- the balance that the call answered with
    effective_at timestamptz NOT NULL,
    created_at timestamptz NOT NULL,
    expires_at timestamptz,         -- set when the entry is one whole new lot, and so needs no _lot_moves
    available_at timestamptz,       -- the end of a pending period, or a hold's deadline
    -- Purchases and their refunds.
    allowance bigint,               -- the change in what the member has bought in `year`
    price_cents bigint,
    refunded_bonus bigint,
    bought_ytd bigint,              -- the year's total that the call answered with
    year int,
    settings_version int,
    offer text COLLATE "C",
    -- An order's earning and its undoing.
    rule_points bigint,             -- the change in the order's points from rules, which do not count toward status
    actor text COLLATE "C",         -- the setting loyalty.actor of the call that asked for the entry
    -- The primary key finds a member in any program, and _entries_by_key finds all of one program.
    PRIMARY KEY (member, sequence, program)
);
CREATE UNIQUE INDEX _entries_by_key ON loyalty._entries (program, member, key);
CREATE INDEX _entries_by_parent ON loyalty._entries (program, member, parent) WHERE parent IS NOT NULL;
CREATE INDEX _entries_by_time ON loyalty._entries (effective_at);
-- These two indexes repeat expressions of the views `ledger` and `purchases`, so that the planner can match them.
-- IS NOT NULL keeps the planner from using the second index for a query that has no condition on the time.
CREATE INDEX _entries_by_order ON loyalty._entries ((CASE WHEN starts_with(kind, 'order_') THEN parent END));
CREATE INDEX _purchases_by_time ON loyalty._entries (created_at) WHERE kind = 'buy' AND created_at IS NOT NULL;
SELECT pg_catalog.pg_extension_config_dump('loyalty._entries', '');

-- What an entry put into a lot or, when negative, took from it. A lapse is not a move.
CREATE TABLE loyalty._lot_moves (
    program text COLLATE "C" NOT NULL,
    member text COLLATE "C" NOT NULL,
    sequence bigint NOT NULL,
    expires_at timestamptz NOT NULL,
    lot bigint NOT NULL,
    bought bigint,
    bonus bigint,
    earned bigint,
    other bigint,
    PRIMARY KEY (program, member, sequence, expires_at, lot)
);
SELECT pg_catalog.pg_extension_config_dump('loyalty._lot_moves', '');

-- What is unspent in each lot, but for a head lot that is kept in _members. An empty lot has no row. A lapsed lot
-- keeps its row, because taking back the lot's credit must not charge the member for points that lapsed.
CREATE TABLE loyalty._lots (
    program text COLLATE "C" NOT NULL,
    member text COLLATE "C" NOT NULL,
    expires_at timestamptz NOT NULL,
    lot bigint NOT NULL,
    bought bigint,
    bonus bigint,
    earned bigint,
    other bigint,
    PRIMARY KEY (program, member, expires_at, lot)
);
SELECT pg_catalog.pg_extension_config_dump('loyalty._lots', '');

-- Points that wait, and join their lot at available_at. They are pending where sequence = lot, and otherwise held.
CREATE TABLE loyalty._waiting_lots (
    program text COLLATE "C" NOT NULL,
    member text COLLATE "C" NOT NULL,
    available_at timestamptz NOT NULL,
    sequence bigint NOT NULL,       -- the number of the entry that started the wait, or negative for a reservation
    expires_at timestamptz NOT NULL,
    lot bigint NOT NULL,
    bought bigint,
    bonus bigint,
    earned bigint,
    other bigint,
    PRIMARY KEY (program, member, available_at, sequence, expires_at, lot)
);
SELECT pg_catalog.pg_extension_config_dump('loyalty._waiting_lots', '');

-- The points that count toward status. A refund's row has its order's date, so that both stop counting together.
CREATE TABLE loyalty._status_points (
    program text COLLATE "C" NOT NULL,
    member text COLLATE "C" NOT NULL,
    earned_at timestamptz NOT NULL,
    sequence bigint NOT NULL,
    points bigint NOT NULL,
    PRIMARY KEY (program, member, earned_at, sequence)
);
SELECT pg_catalog.pg_extension_config_dump('loyalty._status_points', '');

-- How many purchases count toward a buyer's per_member_limit of an offer. A gift is in its recipient's ledger, so the
-- buyer's own entries cannot tell.
CREATE TABLE loyalty._offer_uses (
    program text COLLATE "C" NOT NULL,
    member text COLLATE "C" NOT NULL,
    offer text COLLATE "C" NOT NULL,
    uses bigint NOT NULL,
    PRIMARY KEY (program, member, offer)
);
SELECT pg_catalog.pg_extension_config_dump('loyalty._offer_uses', '');
