-- The shop's own tables, which its programs share.
CREATE SCHEMA shop;
CREATE TYPE shop.tier AS ENUM ('basic', 'plus');
CREATE TABLE shop.contacts (id text PRIMARY KEY, born_on date, tier shop.tier);
CREATE TABLE shop.addresses (contact_id text, country text);
INSERT INTO shop.contacts VALUES ('m1', '1990-04-01', 'plus'), ('m2', '2015-02-03', 'basic'), ('zoë', NULL, NULL);
INSERT INTO shop.addresses VALUES ('m1', 'US'), ('m2', 'US'), ('zoë', 'FR');

CREATE FUNCTION shop.scores(ids text[]) RETURNS TABLE (id text, facts jsonb) LANGUAGE sql
AS $$ SELECT id, '{"score": 700}'::jsonb FROM unnest(ids) id $$;

CREATE FUNCTION shop.cart(member text DEFAULT 'm1', code text DEFAULT 'shared') RETURNS jsonb
RETURN '{"shipping_cents": 500, "lines": [
           {"line_id": "a", "sku": "thé", "category": "tea", "quantity": 3, "unit_price_cents": 1200},
           {"line_id": "b", "sku": "pot", "quantity": 2, "unit_price_cents": 4500}]}'::jsonb
       || jsonb_build_object('member', member, 'codes', ARRAY[code]);

GRANT USAGE ON SCHEMA shop TO PUBLIC;
GRANT SELECT ON shop.contacts, shop.addresses TO loyalty_reader, loyalty_admin;
