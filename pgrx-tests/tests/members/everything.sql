-- Gives the member zoe-private one of everything. Every text that erasing must remove has the word "private" in it.
CREATE TABLE contacts (id text PRIMARY KEY, town text);
INSERT INTO contacts VALUES ('zoe-private', 'private town'), ('bob', 'Leeds');
GRANT SELECT ON contacts TO loyalty_reader;
SELECT loyalty.configure_program('{"buy_offers": [{"name": "sale", "per_member_limit": 5}],
    "queues": {"crm": ["order_placed", "order_amended", "order_refunded", "order_cancelled", "points_changed",
                       "code_issued", "status_reached"]}}');
SELECT loyalty.define_subject('contact', 'public.contacts');
SELECT loyalty.define_eligibility('local', 'contact', $$town <> 'Paris'$$);
SELECT loyalty.bind_eligibility('local', 'local', '{"keep_explanation": true}');
SELECT loyalty.create_price_rule(key, value) FROM jsonb_each('{
    "weekly": {"kind": "fixed_off", "amount_cents": 100, "eligibility": "local",
               "limits": [{"uses": 50, "per": "member", "period": "week"}, {"uses": 50, "per": "card"}]},
    "mail": {"kind": "fixed_off", "amount_cents": 100, "requires_code": true, "per_member_limit": 5},
    "voucher": {"kind": "fixed_off", "amount_cents": 500, "issue": {"points": 100}},
    "friend": {"kind": "percent_off", "percent": 10, "issue": {"referral_points": 200}},
    "thanks": {"kind": "fixed_off", "amount_cents": 300, "issue": {}}}');
SELECT loyalty.create_price_rule('again', '{"kind": "next_order_code", "rule": "thanks"}');
CREATE FUNCTION cart(member text, more jsonb DEFAULT '{}') RETURNS jsonb LANGUAGE sql AS $$
    SELECT jsonb_build_object('member', member) || '{"identifiers": {"card": "private card"},
        "lines": [{"sku": "tea", "quantity": 3, "unit_price_cents": 5000}]}' || more $$;

-- Two earlier ids.
SELECT loyalty.require(loyalty.earn_points('first-private', 300, 'private 1', 'a private note'));
SELECT loyalty.place_order('first', cart('first-private'));
SELECT loyalty.issue_code('voucher', 'first-private', 'private 2');
SELECT loyalty.require(loyalty.merge_members('first-private', 'second-private', 'private 3'));
SELECT loyalty.require(loyalty.merge_members('second-private', 'zoe-private', 'private 4'));
SELECT loyalty.refund_order('first', 'private 5', '[{"line_id": 1, "quantity": 1}]');

SET loyalty.actor = 'zoe-private';
SELECT loyalty.require(loyalty.import_member('zoe-private', 'private 6', '[{"points": 500}]'));
SELECT loyalty.require(loyalty.adjust_points('bob', 900, 'goodwill', 'for a late parcel'));
SELECT loyalty.require(loyalty.buy_points('zoe-private', 3000, 'private 7'));
SELECT loyalty.require(loyalty.refund_purchase('zoe-private', 'private 7', 'private 8', 1000));
SELECT loyalty.require(loyalty.purchase_points('bob', 1000, 'present', '{"buyer": "zoe-private"}'));
SELECT loyalty.require(loyalty.redeem_points('zoe-private', 900, 'private 9'));
SELECT loyalty.require(loyalty.reverse_points('zoe-private', 'private 9', 'private 10', 200));
SELECT loyalty.require(loyalty.transfer_points('zoe-private', 'bob', 10, 'private 11'));
SELECT loyalty.require(loyalty.transfer_points('bob', 'zoe-private', 20, 'to zoe-private'));
SELECT loyalty.require(loyalty.hold_points('zoe-private', 30, 'private 12'));
SELECT loyalty.require(loyalty.capture_hold('zoe-private', 'private 12', 10));
SELECT loyalty.grant_status('zoe-private', 'gold', NULL);
SELECT loyalty.add_codes('mail', '{MINE, SPARE}', member => 'zoe-private');
SELECT loyalty.return_code((loyalty.issue_code('voucher', 'zoe-private', 'private 13')).code);
SELECT loyalty.place_order('referred', cart('bob', jsonb_build_object(
    'codes', ARRAY[(loyalty.issue_code('friend', 'zoe-private', 'private 14')).code])));
SELECT loyalty.refund_order('referred', 'dent', '[{"line_id": 1, "amount_cents": 100}]');
SELECT loyalty.place_order('packed', cart('zoe-private', '{"redeem_points": 50, "facts": {"pet": "private"}}'));
SELECT loyalty.place_order('rows', cart('zoe-private', '{"codes": ["MINE"]}'));
SELECT loyalty.refund_order('rows', 'private 15', '[{"line_id": 1, "quantity": 1}]');
SELECT loyalty.amend_order('rows', 'private 16', cart('zoe-private', '{"codes": ["MINE"], "shipping_cents": 300}'));
SELECT loyalty.place_order('cancelled', cart('zoe-private'));
SELECT loyalty.cancel_order('cancelled', 'private 17');
SELECT loyalty.import_order('imported', cart('zoe-private'), '2026-12-01Z');
SELECT loyalty.reserve_order('lapsed', cart('zoe-private', '{"redeem_points": 5}'));
SELECT loyalty.link_login('private@example.org', 'contact', 'zoe-private');
SELECT loyalty.link_login('private@example.com', 'contact', 'zoe-private');
SELECT loyalty.link_login('private@example.net', 'contact', 'zoe-private');
SELECT loyalty.unlink_login('private@example.com', 'contact');
SELECT loyalty.evaluate('local', 'zoe-private');
SELECT loyalty.evaluate('local', 'bob', actor => 'zoe-private');
RESET loyalty.actor;

SET loyalty.now = '2027-02-10Z';
SELECT loyalty.place_order('pending', cart('zoe-private'));
SELECT loyalty.reserve_order('live', cart('zoe-private', '{"redeem_points": 7, "codes": ["SPARE"]}'));
SELECT loyalty.require(loyalty.hold_points('zoe-private', 40, 'private 18'));
