//! What must hold of any input. A check fails by panicking.

use std::sync::LazyLock;

use serde_json::Value;

use crate::document::{Json, JsonBuf, View, decode, encode};
use crate::error::Result;
use crate::points::buying::PurchaseBatch;
use crate::points::settings::PointsSettings;
use crate::pricing::cart::Cart;
use crate::pricing::definition::parse_drafts;
use crate::pricing::draft::price_draft;
use crate::pricing::packed_cart::PackedCart;
use crate::pricing::rule::Definition;
use crate::time::Utc;

/// Valid documents, for `binary` to damage.
static VALID_DOCUMENTS: LazyLock<[JsonBuf; 4]> = LazyLock::new(|| {
    let seeds = [
        include_str!("../seeds/cart.json"),
        include_str!("../seeds/rule.json"),
        include_str!("../seeds/rules.json"),
        include_str!("../seeds/settings.json"),
    ];
    seeds.map(|text| to_jsonb(&parse(text.as_bytes()).expect("a seed is JSON")))
});

/// Checks that no bytes can crash the `jsonb` reader, since a damaged page could hold anything. The bytes are read
/// first as a value, and then as edits to a valid document: two bytes give a position, and the third its new content.
pub fn binary(bytes: &[u8]) {
    read(bytes);
    let mut damaged = VALID_DOCUMENTS[bytes.len() % VALID_DOCUMENTS.len()].as_json().bytes().to_vec();
    for &[high, low, byte] in bytes.as_chunks().0 {
        let at = usize::from(u16::from_be_bytes([high, low])) % damaged.len();
        damaged[at] = byte;
    }
    read(&damaged);
}

fn read(bytes: &[u8]) {
    let json = Json::from_datum_bytes(bytes);
    if json.check_depth().is_ok() {
        std::hint::black_box((json.is_utf8(), json.to_string(), json.scaled(2).ok(), encode(&json).ok()));
        decode_as_each(json);
    }
}

/// Checks that JSON text survives a round trip through binary `jsonb`, and that a cart survives being stored.
pub fn text(bytes: &[u8]) {
    let Some(value) = parse(bytes) else { return };
    let written = to_jsonb(&value);
    let datum = written.as_json().to_datum_bytes().expect("the document is small").into_owned();
    let json = Json::from_datum_bytes(&datum);
    assert_eq!(to_value(json), value);
    if json.check_depth().is_ok() {
        decode_as_each(json);
        if let Some(cart) = allow_input_error(Cart::parse(json)) {
            let stored = PackedCart::pack(&cart, &Default::default())
                .and_then(PackedCart::unpack)
                .expect("a cart can be stored");
            let read_back = Cart::parse_stored(stored.as_json()).expect("a stored cart can be read");
            let currency = cart.currency.unwrap_or_default();
            let places = cart.repeats(&read_back, currency, currency);
            assert_eq!(places, Ok(Some(Vec::from_iter(0..cart.lines.len()))));
        }
    }
}

/// Checks that shares sum to their discounts, that no line goes below its floor, and that every rule has an outcome.
pub fn pricing(cart: &Value, rules: &Value) {
    let (cart, rules) = (to_jsonb(cart), to_jsonb(rules));
    let Some(cart) = allow_input_error(Cart::parse(cart.as_json())) else { return };
    let Some(rules) = allow_input_error(parse_drafts(rules.as_json(), || ())) else { return };
    let priced = price_draft(&cart, &rules, || ()).expect("a valid cart has a price under valid rules");

    let (mut by_line, mut off_shipping) = (vec![0; cart.lines.len()], 0);
    for applied in &priced.applied {
        assert!(applied.amount > 0);
        off_shipping += applied.amount;
        for (line, cents) in applied.shares.iter() {
            assert!(cents >= 0);
            by_line[line] += cents;
            off_shipping -= cents;
        }
    }
    assert_eq!((&by_line, off_shipping), (&priced.line_discounts, priced.shipping_discount));
    assert!((0..=cart.shipping_cents.0).contains(&off_shipping));
    for (line, discount) in cart.lines.iter().zip(by_line) {
        let floor = line.quantity.0.saturating_mul(line.options.floor_cents.0);
        let room = (line.subtotal_cents() - floor).max(0);
        assert!(discount <= if line.options.discountable { room } else { 0 });
    }
    assert_eq!(priced.applied.len() + priced.missed.len(), rules.len());
}

/// Reads `json` as each kind of document that the extension takes.
fn decode_as_each(json: Json) {
    allow_input_error(Cart::parse(json));
    allow_input_error(Cart::parse_stored(json));
    allow_input_error(Definition::parse(json, "rule").and_then(|definition| definition.period(&Utc)));
    allow_input_error(parse_drafts(json, || ()));
    allow_input_error(decode::<PurchaseBatch>(json, "input").and_then(|batch| batch.process(|| ())));
    if let Some(settings) = allow_input_error(decode::<PointsSettings>(json, "settings")) {
        for amount in [0, 5000, i64::MAX] {
            allow_input_error(settings.earning_rate(settings.status.reached_by(amount)).earning(amount));
            allow_input_error(settings.buy_settings().and_then(|buying| buying.quote(amount, amount / 2)));
            allow_input_error(settings.redeem_rate().and_then(|rate| rate.redemption(amount, amount / 2)));
        }
    }
}

/// Returns the value, or `None` for an error. An error with a SQLSTATE that bad input must not cause fails the check.
fn allow_input_error<T>(result: Result<T>) -> Option<T> {
    if let Err(error) = &result {
        assert!(["22023", "22003", "54000", "55000"].contains(&error.report().sqlstate), "{error:?}");
    }
    result.ok()
}

fn parse(text: &[u8]) -> Option<Value> {
    let mut value = serde_json::from_slice(text).ok()?;
    quote_decimals(&mut value);
    Some(value)
}

/// Turns decimals into strings, because the encoder writes only integers. The decoders read a number in a string as
/// they read the number.
fn quote_decimals(value: &mut Value) {
    match value {
        Value::Number(number) if !number.is_i64() => *value = number.to_string().into(),
        Value::Array(elements) => elements.iter_mut().for_each(quote_decimals),
        Value::Object(entries) => entries.values_mut().for_each(quote_decimals),
        _ => {}
    }
}

fn to_jsonb(value: &Value) -> JsonBuf {
    encode(value).expect("the value has no decimals")
}

fn to_value(json: Json) -> Value {
    match json.view() {
        View::Null => Value::Null,
        View::Bool(value) => Value::Bool(value),
        View::Number(number) => serde_json::from_str(&number.to_string()).expect("a number displays as JSON"),
        View::String(text) => Value::String(text.to_owned()),
        View::Array(elements) => Value::Array(elements.map(to_value).collect()),
        View::Object(entries) => Value::from_iter(entries.map(|(key, value)| (key, to_value(value)))),
    }
}
