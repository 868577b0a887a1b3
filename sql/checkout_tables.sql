-- Orders and their refunds.

-- What was ordered, with a row for each revision of an order. Inserting the first takes the order's id, which must
-- happen before the cart is priced. The amounts then go into _orders, so that no row is written twice.
CREATE TABLE loyalty._carts (
    program text COLLATE "C",
    order_id text COLLATE "C",
    -- As it was parsed, without unknown keys, defaults, or what the arrays hold. Its identifiers are hashes, and its
    -- facts are a digest. Only in a row of 0.1.0 are the facts an object.
    cart jsonb NOT NULL,
    revision int DEFAULT 1,
    -- An element for each line. They are NULL in a row of 0.1.0, whose `cart` is whole.
    skus text[] COLLATE "C",
    quantities int[],
    unit_prices bigint[],
    PRIMARY KEY (program, order_id, revision)
);
SELECT pg_catalog.pg_extension_config_dump('loyalty._carts', '');

-- An order as it stands: the amounts of its latest revision, and what has been refunded of them.
CREATE TABLE loyalty._orders (
    program text COLLATE "C",
    order_id text COLLATE "C",
    member text COLLATE "C",
    currency text NOT NULL,
    placed_at timestamptz NOT NULL,
    subtotal_cents bigint NOT NULL,
    shipping_cents bigint NOT NULL,
    discount_cents bigint NOT NULL,
    shipping_discount_cents bigint NOT NULL,
    total_cents bigint NOT NULL,
    points_redeemed bigint NOT NULL,
    points_cents bigint NOT NULL,
    points_earned bigint NOT NULL,
    line_discounts bigint[] NOT NULL,
    line_points_cents bigint[],         -- NULL when points paid nothing
    code_reasons text[],                -- why each of the cart's codes did not apply, or NULL for one that did
    earn_terms jsonb,                   -- the rate at which it earned points, or NULL if it earned none
    -- A refund changes only these five, `allowances` and `bonus_points`, unless it reverses the packed applications.
    refunded_cents bigint NOT NULL DEFAULT 0,
    refunded_points_cents bigint NOT NULL DEFAULT 0,
    refunded_earning_cents bigint NOT NULL DEFAULT 0, -- money that earned points, and no longer does
    refunded_quantities bigint[],
    is_cancelled boolean NOT NULL DEFAULT false,
    revision int NOT NULL DEFAULT 1,
    -- The money that earned points on each line, or NULL for a line that earns none. 0.1.0 did not store it.
    line_earning_cents bigint[],
    -- What held when it was first priced, for its amendments. 0.1.0 stored none of the four; a merge fills them in.
    priced_at timestamptz,              -- NULL if that was at placed_at
    last_rule_id bigint,
    settings_version int,
    member_status text COLLATE "C",
    allowances bigint[],                -- the standing allowance of each line, then of the shipping; NULL before the first
    is_imported boolean NOT NULL DEFAULT false,
    -- Its packed applications, an element for each, or NULL if they are rows of _applications.
    rule_ids bigint[],
    rule_versions int[],
    rule_names text[] COLLATE "C",
    rule_codes text[] COLLATE "C",      -- also NULL if none has a code
    rule_cents bigint[],
    -- Their shares, end to end. Application n has those after share_ends[n], up to the next end.
    share_ends int[],
    share_lines smallint[],
    share_cents bigint[],
    -- Their counters, in the same way. limited_counters has an element for each application.
    counter_ends int[],
    limited_counters smallint[],
    counters bigint[],
    counter_holders text[] COLLATE "C",
    counter_periods date[],
    attributes jsonb,                   -- its cart's, for the view; NULL if there are none
    rule_points bigint[],               -- of its packed applications; also NULL if none gave points
    -- The points from its rules that refunds have left. NULL unless it has, or has had, a perk or a referral.
    bonus_points bigint,
    PRIMARY KEY (program, order_id)
);
CREATE INDEX _orders_by_id ON loyalty._orders (order_id);
CREATE INDEX _orders_by_member ON loyalty._orders (member, program) WHERE member IS NOT NULL;
CREATE INDEX _orders_by_time ON loyalty._orders (placed_at);
SELECT pg_catalog.pg_extension_config_dump('loyalty._orders', '');

-- A row for each refund or cancellation. Only erasing changes a row.
CREATE TABLE loyalty._refunds (
    program text COLLATE "C",
    order_id text COLLATE "C",
    key text COLLATE "C",
    -- The request, which a repeat is compared with. A cancellation names no quantities.
    quantities bigint[],
    is_repriced boolean NOT NULL,
    refund_cents bigint NOT NULL,
    line_refunds bigint[] NOT NULL,
    shipping_cents bigint NOT NULL,
    points_returned bigint NOT NULL,
    points_revoked bigint NOT NULL,
    is_empty boolean NOT NULL,          -- it cancelled an order that was cancelled already
    refunded_at timestamptz NOT NULL,
    revision int NOT NULL DEFAULT 1,    -- the revision whose lines the arrays follow
    -- The rest of the request.
    keeps_shipping boolean NOT NULL DEFAULT false,
    line_allowances bigint[],
    shared_allowance bigint NOT NULL DEFAULT 0,
    shipping_allowance bigint NOT NULL DEFAULT 0,
    has_movement boolean NOT NULL DEFAULT false, -- false for an empty refund, and for one that 0.1.0 made
    actor text COLLATE "C",             -- the setting loyalty.actor, if it was set
    PRIMARY KEY (program, order_id, key)
);
CREATE INDEX _refunds_by_order ON loyalty._refunds (order_id);
CREATE INDEX _refunds_by_time ON loyalty._refunds (refunded_at);
SELECT pg_catalog.pg_extension_config_dump('loyalty._refunds', '');

-- The amounts of each revision that an amendment has replaced, for a repeat of the call that made the revision.
CREATE TABLE loyalty._past_revisions (
    program text COLLATE "C",
    order_id text COLLATE "C",
    revision int,
    currency text NOT NULL,
    discount_cents bigint NOT NULL,
    shipping_discount_cents bigint NOT NULL,
    total_cents bigint NOT NULL,
    points_redeemed bigint NOT NULL,
    points_cents bigint NOT NULL,
    points_earned bigint NOT NULL,
    line_discounts bigint[] NOT NULL,
    line_points_cents bigint[],
    code_reasons text[],
    PRIMARY KEY (order_id, program, revision)
);
SELECT pg_catalog.pg_extension_config_dump('loyalty._past_revisions', '');

-- What each change did to an order. Only erasing changes a row. Until an order is amended, its placing and the
-- refunds that 0.1.0 made have no row here: the views derive them from the order.
CREATE TABLE loyalty._movements (
    program text COLLATE "C",
    order_id text COLLATE "C",
    sequence int,
    revision int NOT NULL,              -- the order's, after the change
    occurred_at timestamptz NOT NULL,
    money_cents bigint NOT NULL,        -- collected or, when negative, paid out
    kind text NOT NULL,
    key text COLLATE "C",
    -- An element for each line that moved. The shipping has no line_id and no SKU.
    line_ids text[] COLLATE "C" NOT NULL,
    skus text[] COLLATE "C" NOT NULL,
    quantities bigint[] NOT NULL,
    gross_cents bigint[] NOT NULL,
    discount_cents bigint[] NOT NULL,
    allowance_cents bigint[] NOT NULL,
    points_cents bigint[] NOT NULL,
    rounding_cents bigint[] NOT NULL,
    PRIMARY KEY (order_id, program, sequence)
);
CREATE INDEX _movements_by_time ON loyalty._movements (occurred_at);
SELECT pg_catalog.pg_extension_config_dump('loyalty._movements', '');

-- Each rule's part of a movement's discount_cents.
CREATE TABLE loyalty._discount_movements (
    program text COLLATE "C",
    order_id text COLLATE "C",
    sequence int,
    position int,
    rule_id bigint NOT NULL,
    rule_name text COLLATE "C" NOT NULL,
    code text COLLATE "C",
    cents bigint[] NOT NULL,            -- an element for each of the movement's lines
    PRIMARY KEY (order_id, program, sequence, position)
);
SELECT pg_catalog.pg_extension_config_dump('loyalty._discount_movements', '');
