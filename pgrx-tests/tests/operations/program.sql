-- A program with a row in every table, and something for each call of calls.txt to work on.
SET LOCAL loyalty.now = '2027-01-10 12:00:00Z';
SELECT loyalty.configure_program('{"time_zone": "America/New_York", "expiry": {"months": 24},
    "buy": {"price_per_1000": 1250, "tiers": [[0, 0], [5000, 1000]], "annual_limit": 20000},
    "earn": {"points": 1, "per_cents": 100, "pending_days": 7}, "redeem": {"points": 100, "cents": 100},
    "status": [{"name": "gold", "min_points": 1000, "earn_bonus_bp": 5000}]}', program => ':program');

SELECT loyalty.define_subject('contact', 'shop.contacts',
    '{"collections": {"addresses": {"source": "shop.addresses", "key": "contact_id"}}}', program => ':program');
SELECT loyalty.define_provider('bureau', 'shop.scores(text[])', '{"fields": {"score": "integer"}, "timeout_ms": 600000}',
    program => ':program');
SELECT loyalty.define_purpose('offers', '{"callers": ["system", "console", "portal"], "role": "loyalty_app"}',
    program => ':program');
SELECT loyalty.define_eligibility('adult', 'contact', $$ age(born_on) >= 18 AND tier = 'plus' AND bureau.score > 600
    AND EXISTS (SELECT FROM addresses WHERE country = 'US') $$, program => ':program');
SELECT loyalty.bind_eligibility(name, 'adult', '{"purpose": "offers", "cache_seconds": 60}', program => ':program')
FROM unnest('{club, spare, paused}'::text[]) name;
SELECT loyalty.suspend_binding('paused', program => ':program');
SELECT loyalty.link_login('former', 'contact', 'm2', program => ':program');

SELECT loyalty.create_price_rule(key, value, program => ':program') FROM jsonb_each('{
    "club": {"kind": "percent_off", "percent": 10, "eligibility": "club"},
    "3 für 2": {"kind": "buy_x_get_y", "buy_x": 2, "get_y": 1, "target": {"categories": ["tea"]}},
    "mailing": {"kind": "fixed_off", "amount_cents": 200, "requires_code": true, "budget_cents": 100000},
    "shipping": {"kind": "free_shipping", "usage_limit": 8},
    "spoons": {"kind": "bundle_price", "quantity": 3, "price_cents": 700, "target": {"skus": ["spoon"]}, "pool": "deals",
               "limits": [{"uses": 5, "per": "card"}, {"cents": 9000, "period": "day"}]},
    "more spoons": {"kind": "set_price", "slots": [{"target": {"skus": ["spoon"]}, "quantity": 2}], "percent": 10,
                    "pool": "deals"},
    "thanks": {"kind": "percent_off", "percent": 5, "issue": {"prefix": "GEN-", "valid_days": 30}},
    "voucher": {"kind": "fixed_off", "amount_cents": 500, "keep_balance": true, "issue": {"prefix": "GEN-", "points": 100}},
    "old": {"kind": "fixed_off", "amount_cents": 1, "target": {"skus": ["cup"]}}}');
SELECT loyalty.add_codes('mailing', '{shared}', usage_limit => 6, program => ':program');
SELECT loyalty.add_codes('mailing', '{once, leaked}', program => ':program');
SELECT loyalty.generate_codes('mailing', 2, 'january', 'GEN-', program => ':program');

SELECT loyalty.import_member('m1', 'import', '[{"points": 500, "expires_at": "2027-01-31"}, {"points": 800}]',
    '{"status_points": [{"points": 1500, "earned_at": "2026-12-01"}]}', program => ':program');
SELECT loyalty.require(loyalty.buy_points('m1', 6000, 'bought', program => ':program'));
SELECT loyalty.require(loyalty.earn_points('m2', 900, 'earned', program => ':program'));
SELECT loyalty.configure_program('{"buy_offers": [{"name": "sale", "price_per_1000": 1000, "statuses": ["silver"], "per_member_limit": 3}],
    "status": [{"name": "silver", "min_points": 500}, {"name": "gold", "min_points": 1000, "earn_bonus_bp": 5000}]}',
    program => ':program');
SELECT loyalty.configure_program('{"queues": {"crm": ["order_placed", "points_changed"]}}', program => ':program');
SELECT loyalty.earn_points(member, 100, 'welcome', program => ':program') FROM unnest('{twin, gone}'::text[]) member;
SELECT loyalty.grant_status('m5', 'silver', '2030-01-01 00:00Z', program => ':program');
SELECT loyalty.require(loyalty.buy_points('m5', 1000, 'on sale', program => ':program'));
SELECT loyalty.issue_code('voucher', 'm5', 'unwanted', program => ':program');
-- calls.txt must know the text of a code to return it.
UPDATE loyalty._codes SET code = 'UNWANTED' WHERE program = ':program' AND member = 'm5';
UPDATE loyalty._issued_codes SET code = 'UNWANTED' WHERE program = ':program';
SELECT loyalty.place_order('spoons', '{"identifiers": {"card": "fp_81"}, "attributes": {"channel": "app"},
    "lines": [{"sku": "spoon", "quantity": 3, "unit_price_cents": 300}]}', program => ':program');
SELECT loyalty.reserve_order('abandoned', '{"shipping_cents": 100, "lines": [{"sku": "cup", "quantity": 1, "unit_price_cents": 700}]}',
    program => ':program');

SET LOCAL loyalty.now = ':now';
SELECT loyalty.reserve_order(id, '{"member": "m2", "redeem_points": 100, "lines": [{"sku": "cup", "quantity": 1, "unit_price_cents": 700}]}',
    program => ':program')
FROM unnest('{paid, declined}'::text[]) id;
SELECT loyalty.require(loyalty.hold_points('m2', 50, key, program => ':program')) FROM unnest('{first, second}'::text[]) key;
SELECT loyalty.place_order('kept', shop.cart('m1', 'once') || '{"redeem_points": 250}', program => ':program');
SELECT loyalty.place_order('unwanted', shop.cart('m2'), program => ':program');
SELECT loyalty.refund_order('kept', 'earlier', '[{"line_id": "b", "quantity": 1}]', program => ':program');
SELECT loyalty.place_order('changed', '{"lines": [{"sku": "cup", "quantity": 1, "unit_price_cents": 700}]}', program => ':program');
SELECT loyalty.amend_order('changed', 'dearer', '{"lines": [{"sku": "cup", "quantity": 1, "unit_price_cents": 800}]}', program => ':program');
SELECT count(*) FROM loyalty.take_events('crm', 1, ':program');

CREATE TABLE shop.":program" (id text PRIMARY KEY, cart jsonb, total bigint);
CREATE TRIGGER price BEFORE INSERT ON shop.":program" FOR EACH ROW EXECUTE FUNCTION
loyalty.order_trigger('{"order_id": "id", "cart": "cart", "set": {"total": "total_cents"}, "program": ":program"}');
GRANT SELECT, INSERT ON shop.":program" TO PUBLIC;
