-- Codes that are issued one at a time. Carts read only _codes. This table has why each code was made, what was paid
-- for it, and the answers that a repeat gives again.
CREATE TABLE loyalty._issued_codes (
    points bigint NOT NULL,             -- paid for a reward, and otherwise 0
    entry bigint,                       -- the number of the member's ledger entry that paid
    balance bigint,                     -- the balance that issue_code answered with
    expires_at timestamptz,             -- the end that issue_code answered with
    returned_at timestamptz,
    returned_balance bigint,            -- the balance that return_code answered with
    program text COLLATE "C",
    code text COLLATE "C",
    rule_name text COLLATE "C" NOT NULL,
    member text COLLATE "C" NOT NULL,   -- whom it was issued to, or '' for a code that anybody may use
    -- A code has either the key of an issue_code call, or the order and the rule that gave the code.
    key text COLLATE "C",
    order_id text COLLATE "C",
    given_by text COLLATE "C",
    PRIMARY KEY (code, program)
);
CREATE UNIQUE INDEX _issued_codes_by_key ON loyalty._issued_codes (member, key, rule_name, program)
WHERE key IS NOT NULL;
CREATE UNIQUE INDEX _issued_codes_by_order ON loyalty._issued_codes (order_id, program, given_by)
WHERE order_id IS NOT NULL;
SELECT pg_catalog.pg_extension_config_dump('loyalty._issued_codes', '');

CREATE INDEX _codes_by_referrer ON loyalty._codes (referrer) WHERE referrer IS NOT NULL;
