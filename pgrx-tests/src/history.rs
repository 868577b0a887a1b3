//! Makes a long history out of a short one by copying its rows, which is far quicker than making the calls again.

use crate::Conn;

/// Adds `copies` of each row of a private table. `changes` are new values for columns, where the table has them, in
/// terms of the old row and of the copy's number `n`.
pub fn copy_rows(conn: &Conn, table: &str, copies: usize, changes: &[(&str, &str)]) {
    let columns = conn.rows(&format!(
        "SELECT attname FROM pg_attribute WHERE attrelid = 'loyalty.{table}'::regclass AND attnum > 0 ORDER BY attnum"
    ));
    let value = |column: &String| match changes.iter().find(|(name, _)| name == column) {
        Some((_, value)) => (*value).to_owned(),
        None => column.clone(),
    };
    conn.run(&format!(
        "INSERT INTO loyalty.{table} SELECT {}
         FROM generate_series(1, {copies}) n, LATERAL (SELECT * FROM loyalty.{table} WHERE n > 0 OFFSET 0) original",
        Vec::from_iter(columns.iter().map(value)).join(", ")
    ));
}

/// Repeats the orders and points so far on each of the next `days` days. On day `n`, every id ends in `-n`.
pub fn repeat_orders(conn: &Conn, days: usize) {
    let ids = ["order_id", "member", "parent"].map(|column| (column, format!("{column} || -n")));
    let times =
        ["placed_at", "applied_at", "refunded_at", "occurred_at", "effective_at", "created_at", "clock"]
            .map(|column| (column, format!("{column} + make_interval(days => n)")));
    let mut changes =
        Vec::from_iter(ids.iter().chain(&times).map(|(column, value)| (*column, value.as_str())));
    changes
        .push(("cart", "cart || jsonb_strip_nulls(jsonb_build_object('member', cart ->> 'member' || -n))"));
    for table in [
        "_carts",
        "_orders",
        "_applications",
        "_refunds",
        "_movements",
        "_discount_movements",
        "_members",
        "_entries",
        "_lots",
        "_lot_moves",
        "_status_points",
    ] {
        copy_rows(conn, table, days, &changes);
    }
    conn.run(&format!(
        "UPDATE loyalty._counters SET uses = uses * (1 + {days}), cents = cents * (1 + {days})"
    ));
}

/// Makes every application a row of `_applications`, as 0.1.0 stored them.
pub fn unpack_applications(conn: &Conn) {
    conn.run(
        "INSERT INTO loyalty._applications SELECT * FROM loyalty._packed_applications;
         UPDATE loyalty._orders SET rule_ids = NULL",
    );
}
