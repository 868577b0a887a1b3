//! That a checkout costs little more for the orders that are stored already.

use loyalty_tests::TestDb;
use loyalty_tests::history::repeat_orders;

use crate::calls::Application;
use crate::measure::in_turn;
use crate::report::{Report, Target};
use crate::server::settle;
use crate::workload::{CARTS, standard};

const ROUNDS: usize = 11;
const ORDERS_A_DAY: usize = 1_000;
const DAYS: [usize; 2] = [1_000, 10];

pub fn run(report: &mut Report) {
    let [long, short] = DAYS.map(shop_with_history);
    let carts = long.rows("SELECT cart - 'member' FROM workload.carts ORDER BY id");
    // Each call is for another of the stored members, so its look-ups and writes fall all over the indexes.
    let [in_long, in_short] = DAYS.map(|days| {
        let carts = &carts;
        move |n: usize| {
            let member =
                format!("member-{}-{}", 1 + n * 7 % ORDERS_A_DAY, 1 + (n + n / ORDERS_A_DAY) % (days - 1));
            let cart = carts[n % CARTS].replacen('{', &format!(r#"{{"member": "{member}", "#), 1);
            vec![format!("{}-call-{n}", member.replace("member", "order")), cart]
        }
    });
    let call = "(loyalty.place_order($1, $2::text::jsonb)).discount_cents";
    let sides = [
        Application::connect(&long, call, &in_long),
        Application::connect(&short, call, &in_short),
        Application::connect(&short, "$1::text IS NULL OR $2::text::jsonb IS NULL", &in_short),
    ];
    let [many, few, floor] = in_turn(ROUNDS, sides.each_ref(), |side, _| side.time_per_call());
    let work = format!(
        "`place_order`, per call, above a floor of {floor}, over 1,000,000 stored orders, against 10,000"
    );
    report.ratio(&work, many.less(floor), few.less(floor), Target::AtMost(1.3));
}

/// Each stored order has a member of its own. It has one line, which keeps a million quick to copy: a checkout meets
/// the stored orders only in their indexes, where lines take no room.
fn shop_with_history(days: usize) -> TestDb {
    let db = standard(1_000);
    db.set_now(&db.text(&format!("SELECT now() - interval '{days} days'")));
    db.run(&format!(
        "SELECT count(loyalty.place_order('order-' || id, cart || jsonb_build_object('lines', jsonb_build_array(cart #> '{{lines,0}}'))))
         FROM workload.carts WHERE id <= {ORDERS_A_DAY}"
    ));
    db.run("RESET loyalty.now");
    repeat_orders(&db, days - 1);
    settle(&db);
    assert_eq!(db.int("SELECT count(*) FROM loyalty.orders"), (days * ORDERS_A_DAY) as i64);
    db
}
