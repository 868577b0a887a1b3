-- What a copy of sample.sql's database is asked, in this order, after its views are read. One statement a line.

-- What is stored reads the same.
SELECT * FROM loyalty.verify();
SELECT * FROM loyalty.verify(program => 'outlet');
SELECT * FROM loyalty.get_order('full');
SELECT loyalty.balance('m1') AS m1, loyalty.balance('m2') AS m2, loyalty.balance('mü3') AS m3;
SELECT * FROM loyalty.member_summary('m1');
SELECT * FROM loyalty.statement('m2', '2027-01-01', '2027-03-01');
SELECT * FROM loyalty.statement('m4', '2027-01-01', '2027-03-01');
SELECT * FROM loyalty.liability('2027-02-15');
SELECT * FROM loyalty.rule_report('2027-01-01', '2027-03-01');
SELECT * FROM loyalty.backtest('{"all": {"kind": "percent_off", "percent": 5}}', '2027-01-01', '2027-03-01');
SELECT * FROM loyalty.points_revenue('2027-01-01', '2027-03-01');
SELECT * FROM loyalty.health();
SELECT loyalty.export_definitions('campaigns');
SELECT * FROM loyalty.member_status('ann', program => 'campaigns');
SELECT loyalty.export_member('ann', 'campaigns') -> 'ledger' AS ledger;
SELECT * FROM loyalty.member_codes('ann', 'campaigns');
SELECT * FROM loyalty.order_codes('campaigns', 'campaigns');

-- Settings, rules and bindings still work.
SELECT * FROM loyalty.price_cart(crm.cart('full'));
SELECT * FROM loyalty.price_cart(crm.cart('full'), at => '2027-04-02 21:30:00Z');
SELECT * FROM loyalty.price_cart(crm.cart('full'), at => '2027-04-03 21:30:00Z');
SELECT * FROM loyalty.price_cart(crm.cart('guest'), program => 'outlet');
SELECT rule_name, applied, discount_amount, reason FROM loyalty.explain_cart(crm.cart('small'));
SELECT * FROM loyalty.preview_cart(crm.cart('full'), (SELECT jsonb_object_agg(name, definition) FROM loyalty.price_rules WHERE name = 'ladder'));
SELECT * FROM loyalty.quote_refund('paid', '[{"line_id": 1, "quantity": 2}]', '{"reprice": true}');
SELECT * FROM loyalty.quote_amendment('paid', crm.cart('guest'));
SELECT * FROM loyalty.quote_points('m1', 15000);
SELECT loyalty.process_buy_points((settings -> 'buy') || '{"requests": [5000], "bought_ytd": 0}') FROM loyalty.programs WHERE program = 'default';
SELECT * FROM loyalty.explain_cart(crm.cart('campaigns'), program => 'campaigns');
SELECT * FROM loyalty.explain_pools(crm.cart('campaigns'), program => 'campaigns');
SELECT * FROM loyalty.price_items(crm.cart('campaigns'), program => 'campaigns');
SELECT * FROM loyalty.buy_terms('aunt', 'campaigns');
SELECT * FROM loyalty.population('wine');
SELECT loyalty.is_eligible('loan', 'm1', '{"income": {"value": 2000, "trust": "verified"}}');
SELECT state, reasons FROM loyalty.try_eligibility('contact', 'bureau.score > 800', 'm1');

-- Old keys replay.
SELECT * FROM loyalty.place_order('full', crm.cart('full'));
SELECT * FROM loyalty.place_order('campaigns', crm.cart('campaigns'), program => 'campaigns');
SELECT * FROM loyalty.refund_order('full', 'return-2', '[{"line_id": "c", "quantity": 1}]');
SELECT * FROM loyalty.amend_order('paid', 'more cups', jsonb_set(crm.cart('guest'), '{lines, 0, quantity}', '9'));
SELECT * FROM loyalty.import_order('imported', crm.cart('guest'), '2026-11-01 12:00:00Z', '[{"rule": "ladder", "amount_cents": 150}]');
SELECT * FROM loyalty.buy_points('m1', 6000, 'buy-1');
SELECT * FROM loyalty.refund_purchase('m4', 'stolen card', 'chargeback', 2000, force => true);
SELECT * FROM loyalty.transfer_points('m1', 'm2', 100, 'gift');
SELECT * FROM loyalty.generate_codes('mailing', 3, 'batch-1', prefix => 'JAN-');

-- Life goes on: limits from where they were, refunds on the old terms, and new ids that do not collide.
SELECT * FROM loyalty.place_order('last use', crm.cart('small'));
SELECT * FROM loyalty.place_order('too late', crm.cart('small'));
SELECT * FROM loyalty.refund_order('full', 'return-3', '[{"line_id": "d", "quantity": 2}]', '{"reprice": true}');
SELECT * FROM loyalty.cancel_order('full', 'cancel');
SELECT * FROM loyalty.cancel_order('repriced', 'cancel');
SELECT * FROM loyalty.capture_hold('m2', 'timed out', 25);
SELECT * FROM loyalty.capture_hold('m1', 'open', 150);
SELECT * FROM loyalty.refund_purchase('m1', 'buy-1', 'unbuy-2', 1000);
SELECT * FROM loyalty.earn_points('mü3', 55, 'amends');
SELECT loyalty.update_price_rule('club', '{"percent": 20}');
SELECT loyalty.resume_binding('paused');
SELECT state, eligible, message, rule_version FROM loyalty.evaluate('paused', 'm2', explanation => 'portal');
SELECT loyalty.expire_reservations();
SELECT * FROM loyalty.confirm_order('open');
SELECT * FROM loyalty.confirm_order('abandoned', options => '{"late": true}');
SELECT * FROM loyalty.verify();
SELECT * FROM loyalty.reverse_points('twin', 'welcome', 'unwelcome', 10, program => 'campaigns');
SELECT kind, member, order_id FROM loyalty.take_events('crm', program => 'campaigns');
SELECT * FROM loyalty.cancel_order('campaigns', 'cancel', program => 'campaigns');
SELECT * FROM loyalty.verify('campaigns');
