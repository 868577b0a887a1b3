//! The sales through Django and SQLAlchemy, which must behave alike.

use loyalty_tests::shop::{Shop, percent_off};
use loyalty_tests::{TestDb, json};

use crate::{as_application, example, transcript};

#[test]
fn a_sale_is_quoted_placed_and_refunded_and_a_later_save_keeps_its_total() {
    for script in ["python/django_shop.py", "python/sqlalchemy_shop.py"] {
        let db = TestDb::new();
        db.psql(&["--file", &example("python/orm_tables.sql")]);
        db.configure(json!({"earn": {"points": 1, "per_cents": 100}}));
        db.create_rule("sale", &percent_off(10));

        // The teapot costs 4500 of the 6900, and the 2160 that stay paid earn 21 points.
        assert_eq!(
            transcript(as_application(&db, "python3", script).output().unwrap()),
            "quoted 6210 ['sale']\nplaced 6210 gift wrap\nrefunded 4050\npoints 21\nrefused total_changed\nexit 0"
        );
        assert_eq!(db.rows("SELECT id, note, total_cents FROM sales"), ["1|gift wrap|6210"], "{script}");
        assert_eq!(db.rows("SELECT order_id, member, refunded_cents FROM loyalty.orders"), ["1|7|4050"]);
    }
}
