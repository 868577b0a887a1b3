-- A small shop that uses every feature. `make freeze` keeps its dump, so add to it whatever a version adds.
SET loyalty.now = '2027-01-10 12:00:00Z';
CREATE EXTENSION loyalty;
CREATE ROLE outlet_staff;
CREATE ROLE outlet_reader;
CREATE ROLE gateway;

-- The shop's own tables.
CREATE SCHEMA crm;
CREATE TABLE crm.contacts (id text PRIMARY KEY, shop text, born_on date, tier text);
CREATE TABLE crm.addresses (contact_id text, country text);
INSERT INTO crm.contacts VALUES
    ('m1', 'main', '1990-04-01', 'g'), ('m2', 'main', '2015-02-03', 's'), ('mü3', 'main', NULL, NULL);
INSERT INTO crm.addresses VALUES ('m1', 'US'), ('m2', 'US'), ('mü3', 'US');
CREATE FUNCTION crm.scores(ids text[]) RETURNS TABLE (id text, facts jsonb) LANGUAGE sql
AS $$ SELECT id, '{"score": 700}'::jsonb FROM unnest(ids) id $$;
GRANT USAGE ON SCHEMA crm TO loyalty_reader;
GRANT SELECT ON crm.contacts, crm.addresses TO loyalty_reader;

-- Two programs, and two versions of one's settings.
SELECT loyalty.configure_program('{"time_zone": "America/New_York", "gateways": ["gateway"],
    "buy": {"price_per_1000": 1250, "tiers": [[0, 0], [5000, 1000]], "annual_limit": 20000},
    "earn": {"points": 1, "per_cents": 100, "pending_days": 7}, "redeem": {"points": 100, "cents": 100},
    "status": [{"name": "gold", "min_points": 1000, "earn_bonus_bp": 5000}]}');
SELECT loyalty.configure_program('{"expiry": {"months": 24}}');
SELECT loyalty.configure_program('{"currency": "EUR", "roles": ["outlet_staff"], "reader": "outlet_reader"}',
    program => 'outlet');

-- Eligibility.
SELECT loyalty.define_subject('contact', 'crm.contacts', '{"tenant": {"column": "shop", "value": "main"},
    "collections": {"addresses": {"source": "crm.addresses", "key": "contact_id"}},
    "fields": {"tier": {"label": "Tier", "values": {"g": "Gold", "s": "Silver"}}, "born_on": {"sensitive": true}}}');
SELECT loyalty.define_provider('bureau', 'crm.scores(text[])', '{"fields": {"score": "integer"}, "timeout_ms": 60000}');
SELECT loyalty.define_purpose('marketing', '{"callers": ["system", "console", "portal"]}');
SELECT loyalty.define_eligibility('adult', 'contact', 'age(born_on) >= 21');
SELECT loyalty.define_eligibility('adult', 'contact',
    $$ age(born_on) >= 18 AND tier IN ('g', 's') AND EXISTS (SELECT FROM addresses WHERE country = 'US') $$,
    '{"message": "For adults only.", "uncertain_message": "We need your date of birth."}');
SELECT loyalty.define_eligibility('credit', 'contact', 'bureau.score > 600 AND facts.income >= 1000',
    '{"facts": {"income": {"type": "integer", "trust": "verified"}}}');
SELECT loyalty.bind_eligibility('club', 'adult', '{"purpose": "marketing", "cache_seconds": 60, "sample_rate": 1}');
SELECT loyalty.bind_eligibility('wine', 'adult', '{"version": 1, "on_uncertain": "open_with_review"}');
SELECT loyalty.bind_eligibility('loan', 'credit', '{"on_uncertain": "defer"}');
SELECT loyalty.bind_eligibility('paused', 'adult');
SELECT loyalty.suspend_binding('paused');
SELECT loyalty.link_login('first@shop.example', 'contact', 'm1');
SELECT loyalty.link_login('gone@shop.example', 'contact', 'm2');
SELECT loyalty.unlink_login('gone@shop.example', 'contact');
SELECT * FROM loyalty.evaluate('club', 'm1');
SELECT * FROM loyalty.evaluate('club', 'm2', consistency => 'display', actor => 'm1');
SELECT * FROM loyalty.evaluate_batch('[{"binding": "wine", "subject": "mü3"}, {"binding": "loan", "subject": "m1"}]');

-- Rules of every kind, with every key.
SELECT loyalty.create_price_rule(key, value) FROM jsonb_each('{
    "club": {"kind": "percent_off", "percent": 10, "max_discount_cents": 5000, "eligibility": "club",
             "group": "main", "description": "Zehn Prozent für Mitglieder"},
    "ladder": {"kind": "tiered", "group": "main",
               "tiers": [{"min_cents": 5000, "amount_cents": 300}, {"min_cents": 20000, "percent": 12.5}]},
    "3 for 2": {"kind": "buy_x_get_y", "buy_x": 2, "get_y": 1, "max_applications": 2,
                "target": {"categories": ["tea"], "exclude_skus": ["rare"]}},
    "cup with pot": {"kind": "buy_x_get_y", "buy_x": 1, "get_y": 1, "percent": 50,
                     "target": {"skus": ["pot"]}, "get_target": {"skus": ["cup"]}},
    "brand": {"kind": "unit_off", "amount_cents": 50, "max_units": 3, "min_quantity": 2, "budget_cents": 400,
              "target": {"attributes": {"brand": ["x"]}, "exclude_categories": ["sale"]}},
    "spoons": {"kind": "bundle_price", "quantity": 3, "price_cents": 500, "target": {"skus": ["spoon"]}},
    "shipping": {"kind": "free_shipping", "min_subtotal_cents": 5000, "statuses": ["gold"]},
    "welcome": {"kind": "fixed_off", "amount_cents": 500, "code": "WELCOME", "first_order": true, "per_member_limit": 1},
    "mailing": {"kind": "fixed_off", "amount_cents": 200, "requires_code": true, "usage_limit": 3},
    "happy hour": {"kind": "percent_off", "percent": 50, "priority": 1, "stop": true, "currency": "USD",
                   "starts_at": "2027-01-01", "ends_at": "2027-06-30",
                   "schedule": {"days": ["fri"], "from": "17:00", "to": "19:00"}},
    "old": {"kind": "percent_off", "percent": 1}}');
SELECT loyalty.define_price_rule('clearance', '{"kind": "percent_off", "percent": 30}', program => 'outlet');
SELECT loyalty.add_codes('mailing', ARRAY['ONCE', 'SPARE', 'LEAKED']);
SELECT loyalty.add_codes('mailing', ARRAY['SHARED'], usage_limit => 10);
SELECT loyalty.add_codes('mailing', ARRAY['PERSONAL'], member => 'm2');
SELECT loyalty.generate_codes('mailing', 3, 'batch-1', prefix => 'JAN-');
SELECT loyalty.disable_codes(ARRAY['LEAKED']);

-- Points.
SELECT * FROM loyalty.import_member('m1', 'import', '[{"points": 500, "expires_at": "2027-01-31"}, {"points": 800}]',
    '{"bought_ytd": 2000, "status_points": [{"points": 1500, "earned_at": "2026-12-01"}]}');
SELECT * FROM loyalty.require(loyalty.buy_points('m1', 6000, 'buy-1'));
SELECT * FROM loyalty.require(loyalty.refund_purchase('m1', 'buy-1', 'unbuy-1', 2000));
SELECT * FROM loyalty.require(loyalty.earn_points('m2', 300, 'survey', 'a survey', '2027-02-01 00:00:00Z'));
SELECT * FROM loyalty.require(loyalty.earn_points('m2', 900, 'birthday'));
SELECT * FROM loyalty.require(loyalty.redeem_points('m2', 200, 'voucher'));
SELECT * FROM loyalty.require(loyalty.reverse_points('m2', 'voucher', 'unvoucher', 50));
SELECT * FROM loyalty.require(loyalty.transfer_points('m1', 'm2', 100, 'gift'));
SELECT * FROM loyalty.require(loyalty.hold_points('m1', 120, 'captured'));
SELECT * FROM loyalty.require(loyalty.capture_hold('m1', 'captured', 70));
SELECT * FROM loyalty.require(loyalty.hold_points('m1', 30, 'released'));
SELECT * FROM loyalty.require(loyalty.release_hold('m1', 'released'));
SELECT * FROM loyalty.require(loyalty.hold_points('m2', 25, 'timed out'));
SELECT * FROM loyalty.require(loyalty.reverse_points('m1', 'captured', 'uncaptured', 20));
SELECT * FROM loyalty.require(loyalty.earn_points('m4', 60, 'review', expires_at => 'infinity'));
SELECT * FROM loyalty.require(loyalty.reverse_points('m4', 'review', 'unreview', 10));
SELECT * FROM loyalty.require(loyalty.buy_points('m4', 2000, 'stolen card'));
SELECT * FROM loyalty.require(loyalty.redeem_points('m4', 1500, 'flight', 'an upgrade'));
SELECT * FROM loyalty.require(loyalty.refund_purchase('m4', 'stolen card', 'chargeback', 2000, force => true));
SELECT * FROM loyalty.require(loyalty.adjust_points('m4', 1600, 'pardon', 'repays the debt'));
SELECT * FROM loyalty.require(loyalty.adjust_points('mü3', -40, 'fraud', 'leaves a debt'));

-- Orders, two of them through triggers.
CREATE TABLE crm.carts (name text PRIMARY KEY, cart jsonb);
INSERT INTO crm.carts VALUES
    ('full', '{"member": "m1", "codes": ["welcome", "once"], "shipping_cents": 500, "redeem_points": 250, "lines": [
        {"line_id": "a", "sku": "sencha", "category": "tea", "quantity": 3, "unit_price_cents": 1200,
         "attributes": {"brand": "x"}},
        {"line_id": "b", "sku": "pot", "quantity": 1, "unit_price_cents": 4500},
        {"line_id": "c", "sku": "cup", "quantity": 2, "unit_price_cents": 700},
        {"line_id": "d", "sku": "spoon", "quantity": 4, "unit_price_cents": 250},
        {"line_id": "e", "sku": "gift card", "quantity": 1, "unit_price_cents": 2000,
         "options": {"discountable": false, "earns": false}}]}'),
    ('small', '{"member": "m2", "codes": ["shared"], "lines": [{"sku": "pot", "quantity": 2, "unit_price_cents": 4500}]}'),
    ('pots', '{"member": "m4", "currency": "USD", "facts": {"income": 900}, "redeem_points": 100, "lines": [
        {"sku": "pot", "categories": ["kitchen", "sale"], "quantity": 2, "unit_price_cents": 4500}]}'),
    ('guest', '{"lines": [{"sku": "cup", "quantity": 2, "unit_price_cents": 700}]}');
CREATE FUNCTION crm.cart(text) RETURNS jsonb LANGUAGE sql AS 'SELECT cart FROM crm.carts WHERE name = $1';
CREATE TABLE crm.sales (id int PRIMARY KEY, cart jsonb, total bigint);
CREATE TRIGGER price BEFORE INSERT ON crm.sales FOR EACH ROW
EXECUTE FUNCTION loyalty.order_trigger('{"order_id": "id", "cart": "cart", "set": {"total": "total_cents"}}');
CREATE TABLE crm.outlet_sales (id text PRIMARY KEY, cart_name text, quoted bigint, discount bigint);
CREATE FUNCTION crm.cart_of(crm.outlet_sales) RETURNS jsonb LANGUAGE sql AS 'SELECT crm.cart($1.cart_name)';
CREATE CONSTRAINT TRIGGER price AFTER INSERT ON crm.outlet_sales DEFERRABLE INITIALLY DEFERRED FOR EACH ROW
EXECUTE FUNCTION loyalty.order_trigger('{"order_id": "id", "cart_function": "crm.cart_of", "expected_total": "quoted",
                                         "set": {"discount": "discount_cents"}, "program": "outlet"}');

SELECT * FROM loyalty.place_order('full', crm.cart('full'));
SELECT * FROM loyalty.place_order('cancelled', crm.cart('small'));
SELECT * FROM loyalty.place_order('outlet', crm.cart('guest'), program => 'outlet');
SELECT * FROM loyalty.place_order('repriced', crm.cart('pots'));
INSERT INTO crm.sales VALUES (1, crm.cart('guest'));
INSERT INTO crm.outlet_sales VALUES ('deferred', 'guest', 980);

SET loyalty.now = '2027-02-27 12:00:00Z';
SELECT loyalty.expire_points();
SELECT loyalty.reserve_order(id, crm.cart('guest'), ttl => ttl)
FROM (VALUES ('paid', interval '1 hour'), ('declined', '1 hour'), ('abandoned', '1 hour'), ('open', '30 days')) r (id, ttl);
SELECT * FROM loyalty.confirm_order('paid');
SELECT loyalty.release_order('declined');
SELECT loyalty.deactivate_price_rule('old');
SELECT loyalty.update_price_rule('club', '{"percent": 15}');
SELECT loyalty.update_price_rule('spoons', '{"price_cents": 600, "starts_at": "2027-04-01"}');
SELECT * FROM loyalty.refund_order('full', 'return-1', '[{"line_id": "a", "quantity": 1}]', '{"reprice": true}');
SELECT * FROM loyalty.refund_order('full', 'return-2', '[{"line_id": "c", "quantity": 1}]');
SELECT * FROM loyalty.refund_order('repriced', 'return', '[{"line_id": 1, "quantity": 1}]', '{"reprice": true}');
SELECT * FROM loyalty.cancel_order('cancelled', 'cancel');
SELECT * FROM loyalty.refund_order('paid', 'chipped', '[{"line_id": 1, "amount_cents": 100}]');
SELECT * FROM loyalty.amend_order('paid', 'more cups', jsonb_set(crm.cart('guest'), '{lines, 0, quantity}', '9'));
SELECT * FROM loyalty.import_order('imported', crm.cart('guest'), '2026-11-01 12:00:00Z',
    '[{"rule": "ladder", "amount_cents": 150}]');
SELECT * FROM loyalty.place_order('pending', crm.cart('small'));
SELECT * FROM loyalty.require(loyalty.hold_points('m1', 200, 'open', '7 days'));

-- A program of campaigns: pools, limits, codes that are kept and issued, offers and lasting status.
SET loyalty.actor = 'marketing';
SELECT loyalty.configure_program('{}', 'campaigns');
SELECT * FROM loyalty.apply_definitions('{
    "settings": {"queues": {"crm": ["order_placed", "points_changed", "code_issued"]},
        "max_discount_percent": 90, "earn": {"points": 1, "per_cents": 100}, "redeem": {"points": 1, "cents": 1},
        "status": [{"name": "gold", "min_points": 500}], "status_terms": {"period": "calendar_year", "keep_months": 12},
        "buy": {"price_per_1000": 1250, "min_points": 1000, "max_points": 50000},
        "buy_offers": [{"name": "sale", "price_per_1000": 1000, "tiers": [[2000, 5000]], "starts_at": "2027-01-01",
                        "ends_at": "2030-01-01", "statuses": ["gold"], "per_member_limit": 2}]},
    "rules": {
        "sale": {"kind": "unit_price", "price_cents": 700, "max_units": 2, "pick": "cheapest",
                 "when": {"channel": ["app"]}, "unless": {"pays": ["cash"]},
                 "target": {"reduced": false, "discounted": false, "min_unit_price_cents": 100,
                            "max_unit_price_cents": 1100, "exclude_attributes": {"brand": ["x"]}}},
        "mug": {"kind": "gift", "get_target": {"skus": ["mug"]}, "minimums": "after_discounts",
                "requires": [{"target": {"skus": ["tea"]}, "min_quantity": 2, "min_cents": 1000}]},
        "three": {"kind": "buy_x_get_y", "buy_x": 2, "get_y": 1, "spread": true, "target": {"skus": ["tea"]}, "pool": "deals"},
        "meal": {"kind": "set_price", "slots": [{"target": {"skus": ["tea"]}}, {"target": {"skus": ["cake"]}}],
                 "price_cents": 1500, "max_applications": 2, "pool": "deals"},
        "daily": {"kind": "fixed_off", "amount_cents": 100,
                  "limits": [{"uses": 1, "per": "card"}, {"cents": 50000, "period": "day"},
                             {"uses": 2, "per": "member", "period": "week"}]},
        "gift card": {"kind": "fixed_off", "amount_cents": 1500, "keep_balance": true, "per_code": true},
        "hello": {"kind": "percent_off", "percent": 10, "code": "HELLO"},
        "hello shipping": {"kind": "free_shipping", "percent": 50, "codes_of": "hello"},
        "voucher": {"kind": "fixed_off", "amount_cents": 500,
                    "issue": {"prefix": "V-", "usage_limit": 2, "valid_days": 30, "points": 100}},
        "triple tea": {"kind": "bonus_points", "multiplier": 3, "target": {"skus": ["tea"]}},
        "per pot": {"kind": "bonus_points", "points_per_unit": 5, "target": {"skus": ["pot"]}},
        "large": {"kind": "bonus_points", "points": 50, "min_subtotal_cents": 5000},
        "come back": {"kind": "percent_off", "percent": 10, "earns": false, "issue": {"valid_days": 30}},
        "thanks": {"kind": "next_order_code", "rule": "come back", "min_subtotal_cents": 5000},
        "friend": {"kind": "percent_off", "percent": 10, "issue": {"referral_points": 200}}}}', program => 'campaigns');
SELECT loyalty.add_codes('gift card', '{GIFT1, GIFT2}', program => 'campaigns');
SELECT loyalty.set_code_expiry('{GIFT2}', '2030-01-01 00:00Z', 'campaigns');
SELECT loyalty.grant_status('aunt', 'gold', '2030-01-01 00:00Z', 'campaigns');
SELECT * FROM loyalty.require(loyalty.purchase_points('ann', 2000, 'gift', '{"buyer": "aunt"}', 'campaigns'));
SELECT * FROM loyalty.issue_code('voucher', 'ann', 'kept', program => 'campaigns');
SELECT * FROM loyalty.return_code((loyalty.issue_code('voucher', 'ann', 'returned', program => 'campaigns')).code, 'campaigns');
INSERT INTO crm.carts VALUES ('campaigns', '{"member": "ann", "codes": ["gift1", "hello"], "shipping_cents": 300,
    "redeem_points": 50, "attributes": {"channel": "app"}, "identifiers": {"card": "fp_81"}, "facts": {"income": 900},
    "lines": [
        {"sku": "tea", "quantity": 4, "unit_price_cents": 1200}, {"sku": "cake", "quantity": 1, "unit_price_cents": 900},
        {"sku": "mug", "quantity": 1, "unit_price_cents": 1500, "options": {"redeemable": false}},
        {"sku": "screw", "quantity": 1000, "options": {"total_cents": 89404, "list_price_cents": 95, "floor_cents": 80}}]}');
SELECT * FROM loyalty.place_order('campaigns', crm.cart('campaigns'), program => 'campaigns');
SELECT loyalty.place_order(friend, jsonb_build_object('member', friend, 'codes', ARRAY[code], 'lines',
    '[{"sku": "tea", "quantity": 2, "unit_price_cents": 2000}, {"sku": "pot", "quantity": 1, "unit_price_cents": 3000}]'::jsonb),
    program => 'campaigns')
FROM unnest('{bob, cy}'::text[]) friend, loyalty.issue_code('friend', 'ann', 'k', program => 'campaigns');
SELECT * FROM loyalty.refund_order('bob', 'tea', '[{"line_id": 1, "quantity": 1}]', program => 'campaigns');
SELECT * FROM loyalty.cancel_order('cy', 'cancel', program => 'campaigns');
SELECT loyalty.define_eligibility('adult too', 'contact', $$ eligible('adult') $$);
SELECT loyalty.bind_eligibility('disputed', 'adult too', '{"keep_explanation": true}');
SELECT * FROM loyalty.evaluate('disputed', 'm1');
SELECT count(*) FROM loyalty.take_events('crm', 1, 'campaigns');

-- A member's rights.
SELECT loyalty.earn_points(member, 100, 'welcome', program => 'campaigns') FROM unnest('{twin, gone}'::text[]) member;
SELECT * FROM loyalty.merge_members('twin', 'ann', 'merge', program => 'campaigns');
SELECT loyalty.erase_member('gone', program => 'campaigns');
SELECT loyalty.purge('decisions', '2020-01-01 00:00Z');
