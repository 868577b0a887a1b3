-- Price rules, their codes, and what has been used of them.

CREATE SEQUENCE loyalty._rule_ids;
SELECT pg_catalog.pg_extension_config_dump('loyalty._rule_ids', '');

-- One row for each version of a rule. Only is_active, retires_at, withdrawn_at and the last two columns ever change.
CREATE TABLE loyalty._rules (
    program text COLLATE "C",
    name text COLLATE "C",
    version int,
    id bigint NOT NULL,
    family bigint NOT NULL,             -- the id of version 1
    limits_version int NOT NULL,        -- the version in which usage_limit, budget_cents or limits last changed
    always_limits_members boolean NOT NULL DEFAULT false, -- it and every earlier version have a per_member_limit
    kind text NOT NULL,
    definition jsonb NOT NULL,
    code text COLLATE "C",              -- the definition's, as codes are stored
    starts_at timestamptz NOT NULL,     -- the definition's dates, fixed when it was written; infinite when absent
    ends_at timestamptz NOT NULL,
    retires_at timestamptz NOT NULL DEFAULT 'infinity', -- when a scheduled version takes over
    is_active boolean NOT NULL DEFAULT true,
    created_at timestamptz NOT NULL,
    created_by text NOT NULL,
    withdrawn_at timestamptz,           -- when the rule was deactivated, or this scheduled version was moved
    -- The owner of the counters of each `per` and `period` in the definition's `limits`, drawn from _rule_ids.
    limit_counters bigint[],
    -- These let a backend read only the rows that have changed: src/pricing/book/README.md. 0.1.0 wrote neither.
    last_change bigint,                 -- the number, within the program, of the last write to this row
    change_marks bigint[],              -- a random number from its insertion, and one from its deactivation
    PRIMARY KEY (program, name, version)
);
CREATE INDEX _rules_by_id ON loyalty._rules (id);
CREATE INDEX _rules_by_change ON loyalty._rules (program, last_change) WHERE last_change IS NOT NULL;
SELECT pg_catalog.pg_extension_config_dump('loyalty._rules', '');

-- Codes count down from -1, so that a code's counter is never a rule's.
CREATE SEQUENCE loyalty._code_counters INCREMENT -1;
SELECT pg_catalog.pg_extension_config_dump('loyalty._code_counters', '');

CREATE TABLE loyalty._codes (
    program text COLLATE "C",
    code text COLLATE "C",
    counter bigint NOT NULL,
    family bigint NOT NULL,
    usage_limit bigint,
    batch bigint,                       -- of the generate_codes call that made it
    created_at timestamptz NOT NULL,
    limits_version int NOT NULL DEFAULT 1,
    is_active boolean NOT NULL DEFAULT true,
    is_inline boolean NOT NULL DEFAULT false, -- from a definition's "code": it opens only versions that name it
    member text COLLATE "C",
    expires_at timestamptz,             -- the code's own end, or NULL for none
    balance_cents bigint,               -- under keep_balance, what the code was worth when it was made
    referrer text COLLATE "C",          -- the owner of a referral code, which is for everyone else
    PRIMARY KEY (program, code)
);
CREATE INDEX _codes_by_counter ON loyalty._codes (counter);
CREATE INDEX _codes_by_member ON loyalty._codes (member) WHERE member IS NOT NULL;
SELECT pg_catalog.pg_extension_config_dump('loyalty._codes', '');

-- Finds a code by another of its spellings. An ASCII code is its own folded form, so the primary key finds it.
CREATE FUNCTION loyalty._fold_code(code text) RETURNS text
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'loyalty_fold_code';
GRANT EXECUTE ON FUNCTION loyalty._fold_code TO loyalty_admin;
CREATE INDEX _codes_by_folded ON loyalty._codes (program, loyalty._fold_code(code)) WHERE code ~ '[^[:ascii:]]';

-- What each generate_codes call asked for, which a repeat is compared with.
CREATE TABLE loyalty._code_batches (
    program text COLLATE "C",
    key text COLLATE "C",
    batch bigint NOT NULL,
    family bigint NOT NULL,
    count bigint NOT NULL,
    prefix text NOT NULL,
    usage_limit bigint,
    PRIMARY KEY (program, key)
);
SELECT pg_catalog.pg_extension_config_dump('loyalty._code_batches', '');

-- A counter is the sum of up to 64 rows, its slots, so that orders do not queue for one row. src/counters/README.md
-- has the protocol. `counter` is the owner's id: a rule's family (all of its versions together), the id of a later
-- version, one of a rule's limit_counters, or a code's counter.
CREATE TABLE loyalty._counters (
    program text COLLATE "C",
    counter bigint,
    uses bigint NOT NULL DEFAULT 0,
    cents bigint NOT NULL DEFAULT 0,
    -- This slot's quota: its part of what the limits leave. NULL is no limit.
    uses_left bigint,
    cents_left bigint,
    -- The limits that the quotas were dealt from.
    uses_limit bigint,
    cents_limit bigint,
    limits_version int NOT NULL,
    slot smallint,
    -- The count is past a limit, so what is given back frees nothing yet.
    is_overdrawn boolean NOT NULL DEFAULT false,
    -- Whose uses are counted: 'member:' and a member's id, or an identifier's hash. '' is everyone.
    holder text COLLATE "C" NOT NULL DEFAULT '',
    -- The first day of the period that is counted. -infinity is all time.
    period date NOT NULL DEFAULT '-infinity',
    PRIMARY KEY (program, counter, holder, period, slot)
) WITH (fillfactor = 50);
SELECT pg_catalog.pg_extension_config_dump('loyalty._counters', '');

-- The part of each count that reservations hold. src/counters/README.md says who deletes these rows, and when.
CREATE TABLE loyalty._reserved_claims (
    counter bigint,
    uses bigint NOT NULL,
    cents bigint NOT NULL,
    expires_at timestamptz NOT NULL,
    period date,
    is_limited boolean NOT NULL,        -- the counter had a limit when the claim was taken
    holder text COLLATE "C",
    program text COLLATE "C",
    order_id text COLLATE "C",
    PRIMARY KEY (order_id, program, counter, holder, period)
);
-- Every row meets the condition, which keeps the planner from using this index to find one reservation's claims.
CREATE INDEX _reserved_claims_by_deadline
ON loyalty._reserved_claims (counter, program, holder, period, expires_at, order_id) WHERE expires_at IS NOT NULL;
SELECT pg_catalog.pg_extension_config_dump('loyalty._reserved_claims', '');

-- What each rule gave each revision of each order, but for the applications that are packed into _orders.
CREATE TABLE loyalty._applications (
    program text COLLATE "C",
    order_id text COLLATE "C",
    member text COLLATE "C",
    rule_name text COLLATE "C" NOT NULL,
    code text COLLATE "C",
    position int,                       -- from 1, in the order in which the rules ran
    rule_version int NOT NULL,
    rule_id bigint NOT NULL,
    discount_amount bigint NOT NULL,
    applied_at timestamptz NOT NULL,
    reversed_at timestamptz,
    limits_member boolean NOT NULL,     -- its version has a per_member_limit
    -- Only the lines that got a share, counted from 1. What these leave of the discount is off shipping.
    lines smallint[] NOT NULL,
    line_cents bigint[] NOT NULL,
    revision int NOT NULL DEFAULT 1,    -- of the order
    -- The counters that got one use and discount_amount, to give back to. Rows from 0.1.0 have NULL in all four.
    limited_counters smallint,          -- how many of them had a limit; those come first
    counters bigint[],                  -- their owners
    counter_holders text[] COLLATE "C", -- a NULL array or element is everyone
    counter_periods date[],             -- a NULL array or element is all time
    points bigint,                      -- what a bonus_points gave; NULL for other kinds
    -- An order has several of these rows, so one index serves both the library and the views.
    PRIMARY KEY (order_id, program, revision, position)
);
CREATE INDEX _applications_by_member ON loyalty._applications (member) WHERE member IS NOT NULL;
CREATE INDEX _applications_by_time ON loyalty._applications (applied_at);
-- Only rules with a per_member_limit pay for this index. A rule that gets its limit later is counted through the
-- member's orders.
CREATE INDEX _applications_toward_member_limits ON loyalty._applications (program, member, rule_name)
WHERE limits_member AND reversed_at IS NULL;
SELECT pg_catalog.pg_extension_config_dump('loyalty._applications', '');
