//! A worker that is down.

use loyalty_tests::jsonb;

use crate::platform::{Platform, REDUCED, SHOPS, members_cart, placing, till};

#[test]
fn a_worker_that_is_down_fails_its_own_shops_loudly_and_loses_nothing() {
    let platform = Platform::open();
    let (shop, far_shop) = (SHOPS[0], platform.shop_away_from(SHOPS[0]));
    let [home, other] = platform.home_and_other(shop);
    let coordinator = &platform.citus.coordinator;
    let (warm, interrupted) = (till(coordinator), till(coordinator));
    assert_eq!(warm.int(&placing(shop, "before")), REDUCED);
    interrupted.run(&format!("BEGIN; {}", placing(shop, "interrupted")));

    home.crash();
    interrupted.error("COMMIT");
    for (number, conn) in [&warm, &till(coordinator), &till(other)].into_iter().enumerate() {
        for statement in [
            placing(shop, "during"),
            format!("SELECT loyalty.price_cart({}, program => '{shop}')", jsonb(members_cart())),
            format!("SELECT loyalty.balance('ada', program => '{shop}')"),
        ] {
            conn.error(&statement).assert("08006", "connection");
        }
        assert_eq!(conn.int(&placing(far_shop, &format!("during-{number}"))), REDUCED);
    }
    let orders =
        |condition: &str| format!("SELECT order_id FROM loyalty.orders WHERE {condition} ORDER BY 1");
    platform.error(&orders("true")).assert("08006", "connection");
    assert_eq!(platform.rows(&orders(&format!("program = '{far_shop}'"))).len(), 3);

    home.start();
    for id in ["before", "after"] {
        assert_eq!(warm.int(&placing(shop, id)), REDUCED);
    }
    assert_eq!(platform.rows(&orders(&format!("program = '{shop}'"))), ["after", "before"]);
    platform.assert_all_sound();
}
