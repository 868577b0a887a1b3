//! The steps of one order's life. Each gives the names of what it did, which are none if the call was refused.

use loyalty_tests::shop::With;
use loyalty_tests::{SqlError, Value, json, jsonb};

use super::books::{Books, int};
use super::request::Request;
use super::shop::RandomShop;

const TTL_MINUTES: i64 = 30;

type Done = Vec<&'static str>;

enum State {
    New,
    Reserved { deadline: i64, priced: Value },
    Released,
    Placed,
    Cancelled,
}

struct Call {
    sql: String,
    first_result: Value,
    /// Repeating a call that placed the order is refused once the order is cancelled.
    places: bool,
}

pub struct Life {
    id: String,
    state: State,
    /// The latest that was reserved, placed or amended to.
    pub cart: Value,
    /// The result for that cart.
    priced: Value,
    /// The day on which the order was first priced.
    pub day: i64,
    pub books: Books,
    calls: Vec<Call>,
    has_had_allowance: bool,
}

impl Life {
    pub fn new(id: String) -> Self {
        let (books, calls) = (Books::default(), Vec::new());
        Self {
            id,
            state: State::New,
            cart: Value::Null,
            priced: Value::Null,
            day: 0,
            books,
            calls,
            has_had_allowance: false,
        }
    }

    pub fn is_placed(&self) -> bool {
        matches!(self.state, State::Placed)
    }

    pub fn is_cancelled(&self) -> bool {
        matches!(self.state, State::Cancelled)
    }

    /// The applications that count toward limits: those of an order that stands, or of a live reservation.
    pub fn applications(&self, shop: &RandomShop) -> &[Value] {
        let counts = self.is_placed() || self.is_live(shop);
        if counts { self.priced["applications"].as_array().unwrap() } else { &[] }
    }

    pub fn check(&mut self, shop: &RandomShop) {
        let is_cancelled = self.is_cancelled();
        self.books.check(&shop.db, &self.id, is_cancelled);
    }

    pub fn step(&mut self, shop: &mut RandomShop) -> Done {
        match (&self.state, shop.rng.u32(..20)) {
            (State::Released, 0..4) => self.confirm(shop),
            (State::New | State::Released, ..15) | (State::Reserved { .. }, 0..4) => self.reserve(shop),
            (State::New | State::Released, _) | (State::Reserved { .. }, 4..6) => self.place(shop),
            (State::Reserved { .. }, 6..9) => self.release(shop),
            (State::Reserved { .. }, 9..11) if self.is_live(shop) => self.extend(shop),
            (State::Reserved { .. }, 11..15) if self.is_live(shop) => {
                shop.wait(TTL_MINUTES);
                if shop.rng.bool() {
                    shop.try_call("expire_reservations()").unwrap();
                }
                vec!["lapse"]
            }
            (State::Reserved { .. }, _) => self.confirm(shop),
            (State::Placed, 0..5) => self.amend(shop),
            (State::Placed, 5..17) => self.refund(shop),
            (State::Placed, 17) | (State::Cancelled, 0..4) => self.cancel(shop),
            (State::Placed | State::Cancelled, _) => self.repeat(shop),
        }
    }

    /// Gives back all that the order or its reservation holds.
    pub fn end(&mut self, shop: &RandomShop) {
        match self.state {
            State::Reserved { .. } => drop(self.release(shop)),
            State::Placed => drop(self.cancel(shop)),
            _ => {}
        }
    }

    fn is_live(&self, shop: &RandomShop) -> bool {
        matches!(self.state, State::Reserved { deadline, .. } if shop.now < deadline)
    }

    /// Each call that changes the order is remembered, so their number makes a new key.
    fn id_and_key(&self) -> String {
        format!("'{}', 'k{}'", self.id, self.calls.len())
    }

    fn remember(&mut self, sql: String, result: &Value, places: bool) {
        self.calls.push(Call { sql, first_result: result.clone(), places });
    }

    /// Gives a new cart to `function`. A refusal leaves any reservation as it was.
    fn check_out(&mut self, shop: &mut RandomShop, function: &str) -> Option<Value> {
        let cart = shop.cart();
        let quoted =
            if self.is_live(shop) { cart.with("reservation", self.id.as_str()) } else { cart.clone() };
        let call = format!("{function}('{}', {})", self.id, jsonb(&cart));
        let priced = as_quoted(shop, &format!("price_cart({})", jsonb(quoted)), &call, "insufficient")?;
        (self.cart, self.priced, self.day) = (cart, priced.clone(), shop.day());
        Some(priced)
    }

    fn reserve(&mut self, shop: &mut RandomShop) -> Done {
        let name = if self.is_live(shop) { "replace" } else { "reserve" };
        let Some(priced) = self.check_out(shop, "reserve_order") else { return vec![] };
        self.state = State::Reserved { deadline: shop.now + TTL_MINUTES, priced };
        vec![name]
    }

    fn extend(&mut self, shop: &RandomShop) -> Done {
        let State::Reserved { deadline, priced } = &mut self.state else { unreachable!() };
        let again = shop.try_call(&format!("reserve_order('{}', {})", self.id, jsonb(&self.cart)));
        assert_eq!(again, Ok(priced.with("replayed", true)));
        *deadline = shop.now + TTL_MINUTES;
        vec!["extend"]
    }

    fn release(&mut self, shop: &RandomShop) -> Done {
        let was_live = self.is_live(shop);
        assert_eq!(shop.try_call(&format!("release_order('{}')", self.id)), Ok(json!(was_live)));
        if !was_live {
            return vec![];
        }
        self.state = State::Released;
        vec!["release"]
    }

    fn confirm(&mut self, shop: &mut RandomShop) -> Done {
        let (is_live, late) = (self.is_live(shop), !shop.one_in(4));
        let result =
            shop.try_call(&format!("confirm_order('{}', NULL, {})", self.id, jsonb(json!({"late": late}))));
        match (&self.state, result) {
            (State::Reserved { priced, .. }, Ok(confirmed)) if is_live || late => {
                assert_eq!(&confirmed, priced);
                self.record_placing(&confirmed);
                return vec![if is_live { "confirm" } else { "late confirm" }];
            }
            (State::Reserved { .. }, Err(error)) if !is_live => assert_reason(&error, "expired"),
            (State::Released, Err(error)) => assert_reason(&error, "released"),
            (_, result) => panic!("confirming gave {result:?}"),
        }
        vec![]
    }

    fn place(&mut self, shop: &mut RandomShop) -> Done {
        let Some(priced) = self.check_out(shop, "place_order") else { return vec![] };
        self.record_placing(&priced);
        vec!["place"]
    }

    fn record_placing(&mut self, priced: &Value) {
        self.state = State::Placed;
        self.books.record_cart("placed", int(priced, "total_cents"), &self.cart, priced);
        for function in ["place_order", "reserve_order"] {
            self.remember(format!("{function}('{}', {})", self.id, jsonb(&self.cart)), priced, true);
        }
        self.remember(format!("confirm_order('{}')", self.id), priced, true);
    }

    fn amend(&mut self, shop: &mut RandomShop) -> Done {
        let cart = shop.amended(&self.cart);
        let quote = format!("quote_amendment('{}', {})", self.id, jsonb(&cart));
        let call = format!("amend_order({}, {})", self.id_and_key(), jsonb(&cart));
        let Some(amendment) = as_quoted(shop, &quote, &call, "insufficient") else { return vec![] };
        self.books.record_cart("amended", int(&amendment, "difference_cents"), &cart, &amendment);
        let allowances = int(&amendment, "total_cents") - self.books.stays_paid();
        assert!(allowances == 0 || allowances > 0 && self.has_had_allowance, "{allowances} is not collected");
        self.remember(call, &amendment, false);
        (self.cart, self.priced) = (cart, amendment);
        if allowances > 0 { vec!["amend", "amend with an allowance"] } else { vec!["amend"] }
    }

    fn refund(&mut self, shop: &mut RandomShop) -> Done {
        let request = Request::random(shop, &self.books);
        let arguments = format!("{}, {}", jsonb(request.lines()), jsonb(&request.options));
        let quote = format!("quote_refund('{}', {arguments})", self.id);
        let call = format!("refund_order({}, {arguments})", self.id_and_key());
        let result = as_quoted(shop, &quote, &call, "over_refund");
        if let Some(fits) = request.fits(&self.books) {
            assert_eq!(result.is_some(), fits, "whether the refund fits in what is left");
        }
        let Some(refund) = result else { return vec![] };
        if request.moves_only_money() {
            assert_eq!(
                (int(&refund, "refund_cents"), int(&refund, "points_returned")),
                (request.amount(), 0)
            );
        }
        if self.has_had_allowance && !request.is_repriced() && request.amount() == 0 {
            let share = |(id, units): &(String, i64)| {
                self.books.stays_paid_for(&json!(id)) * units / self.books.kept[id]
            };
            let for_lines = int(&refund, "refund_cents") - int(&refund, "shipping_cents");
            assert_eq!(
                for_lines,
                request.units.iter().map(share).sum::<i64>(),
                "the units share what stays paid"
            );
        }
        self.books.record_refund("refunded", &refund);
        self.remember(call, &refund, false);

        let mut done = request.names();
        if self.has_had_allowance && !request.units.is_empty() {
            done.push(if request.is_repriced() {
                "reprice with an allowance"
            } else {
                "return with an allowance"
            });
        }
        self.has_had_allowance |= request.amount() > 0;
        for (line_id, units) in &request.units {
            *self.books.kept.get_mut(line_id).unwrap() -= units;
        }
        if !request.units.is_empty() && self.books.kept.values().all(|&units| units == 0) {
            if request.options["keep_shipping"] == true {
                done.push("keep_shipping");
            } else {
                self.state = State::Cancelled;
            }
        }
        done
    }

    fn cancel(&mut self, shop: &RandomShop) -> Done {
        let call = format!("cancel_order({})", self.id_and_key());
        let refund = shop.try_call(&call).unwrap();
        self.books.record_refund("cancelled", &refund);
        self.books.kept.clear();
        self.remember(call, &refund, false);
        let done = if self.is_cancelled() { vec![] } else { vec!["cancel"] };
        self.state = State::Cancelled;
        done
    }

    fn repeat(&self, shop: &mut RandomShop) -> Done {
        for call in shop.rng.choose_multiple(&self.calls, 3) {
            let result = shop.try_call(&call.sql);
            if call.places && self.is_cancelled() {
                assert_reason(&result.unwrap_err(), "cancelled");
            } else {
                assert_eq!(result, Ok(call.first_result.with("replayed", true)));
            }
        }
        vec!["repeat"]
    }
}

/// Makes the call, which must answer as its quote did. Gives `None` if both were refused for `reason`.
fn as_quoted(shop: &RandomShop, quote: &str, call: &str, reason: &str) -> Option<Value> {
    let (quoted, result) = (shop.try_call(quote), shop.try_call(call));
    assert_eq!(quoted, result, "the quote and the call differ");
    result.inspect_err(|error| assert_reason(error, reason)).ok()
}

#[track_caller]
fn assert_reason(error: &SqlError, reason: &str) {
    assert!(error.code == "23514" && error.detail.starts_with(reason), "expected {reason}, found {error}");
}
