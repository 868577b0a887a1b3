//! `price_items`: a page of products, against a quote for each product.

use crate::measure::{in_turn, time};
use crate::report::{Report, Target};
use crate::server::settle;
use crate::workload::{SITE_WIDE_RULE, standard};

const ROUNDS: usize = 11;
const PAGES: usize = 200;
const ITEMS_PER_PAGE: usize = 50;

pub fn run(report: &mut Report) {
    let db = standard(1_000);
    db.run(&format!(
        "CREATE TABLE workload.items AS
         SELECT (row_number() OVER () - 1) / {ITEMS_PER_PAGE} AS page,
                jsonb_build_object('member', 'ann', 'lines', jsonb_build_array(line || '{{\"quantity\": 1}}')) AS cart
         FROM workload.carts, jsonb_array_elements(cart -> 'lines') line LIMIT {PAGES} * {ITEMS_PER_PAGE};
         CREATE TABLE workload.pages AS
         SELECT jsonb_build_object('member', 'ann', 'lines', jsonb_agg(cart #> '{{lines,0}}')) AS cart
         FROM workload.items GROUP BY page"
    ));
    settle(&db);
    let sides = [
        "SELECT sum(price_cents), sum(cardinality(rule_names)), sum(cardinality(offers))
         FROM workload.pages, loyalty.price_items(cart)",
        "SELECT sum((priced).total_cents), sum(cardinality((priced).applications))
         FROM (SELECT loyalty.price_cart(cart) AS priced FROM workload.items OFFSET 0) items",
    ];
    let discounted =
        "SELECT count(*) FROM workload.pages, loyalty.price_items(cart) WHERE price_cents < unit_price_cents";
    let mut compare = |work: &str| {
        assert_eq!(db.int(discounted) as usize, PAGES * ITEMS_PER_PAGE);
        let [page, alone] = in_turn(ROUNDS, sides, |sql, _| time(&db, sql).per(PAGES * ITEMS_PER_PAGE));
        report.ratio(work, page, alone, Target::AtMost(0.5));
    };
    compare("`price_items`, an item of a page of 50 under 1,000 rules, against `price_cart` of it alone");
    db.run(&format!(
        r#"SELECT loyalty.update_price_rule('{SITE_WIDE_RULE}', '{{"per_member_limit": 5, "budget_cents": 1000000000}}')"#
    ));
    compare("the same, when the site-wide rule has a budget and a limit for each member");
}
