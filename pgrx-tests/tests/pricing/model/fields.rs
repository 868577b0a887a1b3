//! Reads the fields of carts and rules, with the meaning that an absent one has.

use loyalty_tests::Value;

pub fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

pub fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

pub fn int(number: &Value) -> i64 {
    number.as_i64().unwrap_or(0)
}

pub fn limit(number: &Value) -> i64 {
    number.as_i64().unwrap_or(i64::MAX)
}

pub fn quantity(object: &Value) -> usize {
    object["quantity"].as_u64().unwrap_or(1) as usize
}

pub fn basis_points(percent: &Value) -> i64 {
    (percent.as_f64().unwrap_or(100.0) * 100.0).round() as i64
}

pub fn percent_of(cents: i64, percent: &Value) -> i64 {
    (cents * basis_points(percent) + 5000) / 10_000
}

/// What each of the line's units costs before discounts.
pub fn unit_prices(line: &Value) -> Vec<i64> {
    let (total, count) = (line_subtotal(line), int(&line["quantity"]));
    (0..count).map(|unit| total / count + i64::from(unit < total % count)).collect()
}

pub fn line_subtotal(line: &Value) -> i64 {
    line["options"]["total_cents"].as_i64().unwrap_or(int(&line["quantity"]) * int(&line["unit_price_cents"]))
}

pub fn subtotal(cart: &Value) -> i64 {
    items(&cart["lines"]).iter().map(line_subtotal).sum()
}
