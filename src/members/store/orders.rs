//! Giving a member's orders and reservations to another id, with all that they have counted toward limits.

use crate::counters::{CounterKey, forget_held_rows};
use crate::error::Result;
use crate::pg::sql;
use crate::pricing::counting::member_holder;
use crate::program::Program;

/// Gives how many rows of orders and reservations it changed. The caller has locked the member and their
/// orders.
pub fn give_to(program: &Program, member: &str, new_id: &str) -> Result<u64> {
    let carts = sql!(
        "UPDATE loyalty._carts SET cart = cart || jsonb_build_object('member', $3)
         WHERE program = $1 AND cart ->> 'member' = $2
           AND order_id = ANY (ARRAY(SELECT order_id FROM loyalty._orders WHERE program = $1 AND member = $2
                                     UNION
                                     SELECT order_id FROM loyalty._reservations WHERE program = $1 AND member = $2))"
    );
    let orders = sql!(
        "UPDATE loyalty._orders SET member = $3, counter_holders = array_replace(counter_holders, $4, $5)
         WHERE program = $1 AND member = $2"
    );
    let applications = sql!(
        "UPDATE loyalty._applications SET member = $3, counter_holders = array_replace(counter_holders, $4, $5)
         WHERE program = $1 AND member = $2"
    );
    let claims = sql!(
        "UPDATE loyalty._reserved_claims SET holder = $5
         WHERE program = $1 AND holder = $4
           AND order_id = ANY (ARRAY(SELECT order_id FROM loyalty._reservations WHERE program = $1 AND member = $2))"
    );
    // A quote inside a JSON string is escaped, so the text can match nothing but that key with that whole value.
    let reservations = sql!(
        r#"UPDATE loyalty._reservations
           SET member = $3,
               bill = replace(bill::text, '"holder": ' || to_jsonb($4)::text, '"holder": ' || to_jsonb($5)::text)::jsonb
           WHERE program = $1 AND member = $2"#
    );
    // A holder's counter is one row. The sum of two may be past the limit, as a count is when a limit is lowered.
    let counters = sql!(
        "WITH taken AS (
             DELETE FROM loyalty._counters
             WHERE program = $1 AND holder IN ($4, $5)
               AND counter = ANY (ARRAY(SELECT unnest(limit_counters) FROM loyalty._rules WHERE program = $1))
             RETURNING *
         ), summed AS (
             SELECT DISTINCT ON (counter, period)
                    counter, period, uses_limit, cents_limit, limits_version,
                    sum(uses) OVER both_holders AS uses, sum(cents) OVER both_holders AS cents
             FROM taken WINDOW both_holders AS (PARTITION BY counter, period)
             ORDER BY counter, period, limits_version DESC
         )
         INSERT INTO loyalty._counters (program, counter, holder, period, slot, uses, cents, uses_left, cents_left,
                                        uses_limit, cents_limit, limits_version, is_overdrawn)
         SELECT $1, counter, $5, period, 0, uses, cents, uses_limit - least(uses, uses_limit),
                cents_limit - least(cents, cents_limit), uses_limit, cents_limit, limits_version,
                (uses > uses_limit OR cents > cents_limit) IS TRUE
         FROM summed RETURNING counter, holder, nullif(period, '-infinity')"
    );
    let parameters = (program.name(), member, new_id, member_holder(member), member_holder(new_id));
    let queries = [carts, orders, applications, claims, reservations];
    let rows = queries.into_iter().map(|query| program.db.write(query, &parameters)).sum::<Result<u64>>()?;
    for key in program.db.write_returning::<CounterKey>(counters, &parameters)? {
        forget_held_rows(program, &key);
        forget_held_rows(program, &CounterKey { holder: Some(member_holder(member).into()), ..key });
    }
    Ok(rows)
}
