-- Adds to the standard workload a code, a status, earning and an eligibility rule: on both sides, with the same answers.
CREATE TABLE workload.member_carts AS
SELECT id, cart || jsonb_build_object('member', 'member-' || id % 2500, 'codes', ARRAY['code-' || id]) AS cart
FROM workload.carts;
ALTER TABLE workload.member_carts ADD PRIMARY KEY (id);

CREATE TABLE workload.contacts AS
SELECT 'member-' || n AS id, date '1960-01-01' + n * 7919 % 22000 AS born_on,
       CASE WHEN n % 5 = 0 THEN 'closed' ELSE 'active' END AS status
FROM generate_series(0, 2499) n;
ALTER TABLE workload.contacts ADD PRIMARY KEY (id);
GRANT USAGE ON SCHEMA workload TO loyalty_reader;
GRANT SELECT ON workload.contacts TO loyalty_reader;

-- The extension

SELECT loyalty.configure_program('{"earn": {"points": 1, "per_cents": 100},
                                   "status": [{"name": "gold", "min_points": 2000, "earn_bonus_bp": 5000}]}');
SELECT loyalty.define_subject('contact', 'workload.contacts');
SELECT loyalty.define_eligibility('adult', 'contact', $$age(born_on) >= 18 AND status = 'active'$$);
SELECT loyalty.bind_eligibility('adult', 'adult');
SELECT loyalty.create_price_rule('gold', '{"kind": "percent_off", "percent": 3, "priority": 210, "statuses": ["gold"]}');
SELECT loyalty.create_price_rule('adult', '{"kind": "percent_off", "percent": 2, "priority": 220, "eligibility": "adult"}');
SELECT loyalty.create_price_rule('mailing', '{"kind": "fixed_off", "amount_cents": 400, "priority": 310, "requires_code": true}');
SELECT loyalty.add_codes('mailing', array_agg('CODE-' || id), 1) FROM workload.carts;

-- By hand: one code to a cart, a balance with no lots, and an eligibility rule that is written into the function.

ALTER TABLE baseline.price_rules ADD needs text; -- 'gold', 'adult' or 'code'; NULL is for everyone
CREATE INDEX ON baseline.price_rules (needs) WHERE needs IS NOT NULL;
INSERT INTO baseline.price_rules (id, kind, priority, percent_bp, amount_cents, needs)
VALUES (100001, 'percent_off', 210, 300, NULL, 'gold'), (100002, 'percent_off', 220, 200, NULL, 'adult'),
       (100003, 'fixed_off', 310, NULL, 400, 'code');

CREATE TABLE baseline.codes (code text COLLATE "C" PRIMARY KEY, rule_id bigint NOT NULL, uses_left bigint NOT NULL)
WITH (fillfactor = 80);
INSERT INTO baseline.codes SELECT 'CODE-' || id, 100003, 1 FROM workload.carts;

CREATE TABLE baseline.earnings (
    member text COLLATE "C", earned_at timestamptz DEFAULT now(), order_id text COLLATE "C", points bigint NOT NULL,
    PRIMARY KEY (member, earned_at, order_id));

-- baseline.price_with(cart, opened) is baseline.price_cart, but it runs a rule that needs something only if `opened`
-- lists it, and it returns the subtotal too. It is made from that function's text, so that the two price alike.
DO $$
DECLARE
    source text := pg_get_functiondef('baseline.price_cart'::regproc);
BEGIN
    source := replace(source, 'price_cart(cart jsonb,', 'price_with(cart jsonb, opened bigint[], OUT subtotal bigint,');
    source := replace(source, 'subtotal bigint := 0;', '');
    source := replace(source, E'\nBEGIN', E'\nBEGIN subtotal := 0;');
    source := replace(source, 'skus IS NULL AND is_active', 'skus IS NULL AND is_active AND needs IS NULL');
    EXECUTE replace(source, 'id = ANY (ARRAY(', 'id = ANY (opened || ARRAY(');
END $$;

CREATE FUNCTION baseline.price_member_cart(
    cart jsonb, OUT discount_cents bigint, OUT applications baseline.application[], OUT points_earned bigint,
    OUT used_code text)
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    buyer text := cart ->> 'member';
    is_gold boolean; is_adult boolean; code_rule bigint; opened bigint[]; priced record;
BEGIN
    SELECT coalesce(sum(points), 0) >= 2000 INTO is_gold
    FROM baseline.earnings WHERE member = buyer AND earned_at > now() - interval '12 months';
    SELECT born_on <= (current_date - interval '18 years')::date AND status = 'active' INTO is_adult
    FROM workload.contacts WHERE id = buyer;
    SELECT code, rule_id INTO used_code, code_rule
    FROM baseline.codes WHERE code = upper(cart -> 'codes' ->> 0) AND uses_left > 0;
    SELECT array_agg(id) || code_rule INTO opened FROM baseline.price_rules
    WHERE needs = ANY (ARRAY[CASE WHEN is_gold THEN 'gold' END, CASE WHEN is_adult THEN 'adult' END]);

    priced := baseline.price_with(cart, opened);
    discount_cents := priced.discount_cents;
    applications := priced.applications;
    points_earned := (priced.subtotal - discount_cents) * CASE WHEN is_gold THEN 15000 ELSE 10000 END / 1000000;
END $$;

CREATE FUNCTION baseline.place_member_order(id_of_order text, cart jsonb) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    buyer text := cart ->> 'member';
    priced record := baseline.price_member_cart(cart);
    used bigint;
BEGIN
    INSERT INTO baseline.orders VALUES (id_of_order, buyer, cart, priced.discount_cents);
    INSERT INTO baseline.rule_applications SELECT id_of_order, * FROM unnest(priced.applications);
    FOR used IN SELECT rule_id FROM unnest(priced.applications) ORDER BY rule_id LOOP
        UPDATE baseline.price_rules SET usage_count = usage_count + 1
        WHERE id = used AND (usage_limit IS NULL OR usage_count < usage_limit);
        IF NOT FOUND THEN RAISE EXCEPTION 'rule % is used up', used; END IF;
    END LOOP;
    IF priced.used_code IS NOT NULL THEN
        UPDATE baseline.codes SET uses_left = uses_left - 1 WHERE code = priced.used_code AND uses_left > 0;
        IF NOT FOUND THEN RAISE EXCEPTION 'code % is used up', priced.used_code; END IF;
    END IF;
    INSERT INTO baseline.members AS m VALUES (buyer, priced.points_earned, 0)
    ON CONFLICT (member) DO UPDATE SET balance = m.balance + priced.points_earned;
    INSERT INTO baseline.earnings (member, order_id, points) VALUES (buyer, id_of_order, priced.points_earned);
    RETURN priced.discount_cents;
END $$;
