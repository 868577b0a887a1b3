-- A shop's own order tables, with a trigger that places each new order and writes its amounts back.
-- The application goes on inserting a header and then its lines, and needs only the role loyalty_app.
CREATE SCHEMA shop;

CREATE TABLE shop.orders (
    id text PRIMARY KEY,
    customer text,  -- NULL for a guest
    discount_cents bigint,
    total_cents bigint
);

CREATE TABLE shop.order_lines (
    order_id text REFERENCES shop.orders,
    line_id int,
    sku text NOT NULL,
    quantity bigint NOT NULL,
    unit_price_cents bigint NOT NULL,
    PRIMARY KEY (order_id, line_id)
);

-- A cart's line may carry extra keys, so a whole row will do.
CREATE FUNCTION shop.cart_of(header shop.orders) RETURNS jsonb LANGUAGE sql STABLE
RETURN jsonb_build_object(
    'member', header.customer,
    'lines', (SELECT jsonb_agg(to_jsonb(line) ORDER BY line.line_id)
              FROM shop.order_lines line
              WHERE line.order_id = header.id));

-- Deferred, it fires at COMMIT, when the lines are there. To read the amounts sooner, for instance to take
-- the payment, run SET CONSTRAINTS shop.price IMMEDIATE after the last line.
CREATE CONSTRAINT TRIGGER price AFTER INSERT ON shop.orders DEFERRABLE INITIALLY DEFERRED FOR EACH ROW
EXECUTE FUNCTION loyalty.order_trigger('{
    "order_id": "id",
    "cart_function": "shop.cart_of",
    "set": {"discount_cents": "discount_cents", "total_cents": "total_cents"}}');

GRANT USAGE ON SCHEMA shop TO loyalty_app;
GRANT SELECT, INSERT, UPDATE (discount_cents, total_cents) ON shop.orders TO loyalty_app;
GRANT SELECT, INSERT ON shop.order_lines TO loyalty_app;
