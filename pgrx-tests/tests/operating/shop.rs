//! A shop's own tables, and a program with one of each kind of definition.

use loyalty_tests::{TestDb, replicate_new_tables};

pub const NOW: &str = "2027-03-10 12:00Z";
pub const NO_ROWS: [&str; 0] = [];

const TABLES: &str = "
    CREATE TABLE public.contacts (id text PRIMARY KEY, years int, tier text);
    CREATE TABLE public.visits (contact_id text);
    INSERT INTO public.contacts VALUES ('ann', 30, 'gold'), ('bob', 19, 'gold');
    GRANT SELECT ON public.contacts, public.visits TO PUBLIC;
    CREATE FUNCTION public.credit(ids text[]) RETURNS TABLE (id text, facts jsonb)
    LANGUAGE sql AS $$ SELECT unnest(ids), '{\"score\": 700}'::jsonb $$";

/// The names sort against the order in which the definitions need each other.
pub const DEFINITIONS: &str = r#"
    SELECT loyalty.define_subject('contact', 'public.contacts',
        '{"collections": {"visits": {"source": "public.visits", "key": "contact_id"}},
          "fields": {"years": {"label": "Age"}}}');
    SELECT loyalty.define_provider('credit', 'public.credit(text[])', '{"fields": {"score": "integer"}}');
    SELECT loyalty.define_eligibility('grown', 'contact', 'years >= 18');
    SELECT loyalty.define_eligibility('club', 'contact', $$eligible('grown') AND credit.score > 600$$,
        '{"message": "Members only.", "facts": {"day": "date"}}');
    SELECT loyalty.define_purpose('shop', '{"callers": ["system"]}');
    SELECT loyalty.bind_eligibility('club', 'club', '{"purpose": "shop", "keep_explanation": true, "sample_rate": 0.5}');
    SELECT loyalty.configure_program('{
        "time_zone": "Europe/Paris", "earn": {"points": 1, "per_cents": 100}, "buy": {"price_per_1000": 1250},
        "status": [{"name": "gold", "min_points": 1000}],
        "buy_offers": [{"name": "club", "price_per_1000": 1000, "eligibility": "club", "statuses": ["gold"]}]}');
    SELECT loyalty.create_price_rule('welcome', '{"kind": "percent_off", "percent": 10, "code": "SECRET10"}');
    SELECT loyalty.create_price_rule('also', '{"kind": "free_shipping", "codes_of": "welcome"}');
    SELECT loyalty.create_price_rule('club', '{"kind": "fixed_off", "amount_cents": 100, "eligibility": "club"}');
    SELECT loyalty.create_price_rule('gold', '{"kind": "fixed_off", "amount_cents": 50, "statuses": ["gold"]}');
    SELECT loyalty.update_price_rule('gold', '{"amount_cents": 70, "starts_at": "2027-04-01"}')"#;

pub fn empty() -> TestDb {
    let db = TestDb::new();
    db.set_now(NOW);
    replicate_new_tables(&db, "");
    db.run(TABLES);
    db
}

pub fn defined() -> TestDb {
    let db = empty();
    db.run(DEFINITIONS);
    db
}
