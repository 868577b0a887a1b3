//! The tests that only a Citus cluster can run. `make test-cluster` also runs the other folders' tests through a
//! coordinator, but for those in `left_out.txt`.

mod checkouts;
mod distributing;
mod failures;
mod moves;
mod platform;
mod routing;
mod updating;

// A shop with a row in every table, and a call of every function.
#[expect(dead_code, reason = "only a part is needed here")]
#[path = "../tests/operations/calls.rs"]
mod calls;
#[expect(dead_code, reason = "only a part is needed here")]
#[path = "../tests/operations/shop.rs"]
mod shop;
