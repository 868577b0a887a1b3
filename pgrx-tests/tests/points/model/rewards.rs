//! Rewards on the naive ledger. Whatever is done with a code, its member ends with the discount or the points, and
//! never with both.

use chrono::{Days, NaiveTime, TimeDelta};
use loyalty_tests::shop::{With, fixed_off};
use loyalty_tests::{Value, json, jsonb};

use super::Run;
use super::book::{Share, Time};

const REWARD_POINTS: i64 = 900;
const REWARD_CENTS: i64 = 40;
const VALID_DAYS: u64 = 60;
const RESERVED_HOURS: i64 = 48;

pub fn rule() -> Value {
    fixed_off(REWARD_CENTS).with("issue", json!({"points": REWARD_POINTS, "valid_days": VALID_DAYS}))
}

pub struct Reward {
    member: usize,
    key: usize,
    spent: Vec<Share>,
    expires_at: Time,
    state: CodeState,
}

#[derive(Clone, Copy, PartialEq)]
enum CodeState {
    Free,
    Reserved { until: Time },
    Ordered { order_id: usize },
    Returned,
}

impl Run {
    /// Each program makes a code of its own, which the table `issued` keeps.
    pub fn issue_reward(&mut self, member: usize) {
        let (key, book) = (self.model.book.call, &mut self.model.book);
        let answer = if book.balance(member) < REWARD_POINTS {
            self.model.no(member, "insufficient")
        } else {
            let spent = book.entry(member, "reward", |book| book.spend(member, REWARD_POINTS));
            let expires_at = (book.now.date() + Days::new(VALID_DAYS + 1)).and_time(NaiveTime::MIN);
            self.rewards.push(Reward { member, key, spent, expires_at, state: CodeState::Free });
            self.model.yes(member, REWARD_POINTS)
        };
        let sql = format!(
            "WITH made AS (
                 SELECT * FROM (SELECT program FROM loyalty.programs WHERE {{}} OFFSET 0) p,
                               loyalty.issue_code('reward', '{member}', '{key}', program => p.program)),
             kept AS (INSERT INTO issued SELECT program, {key}, code FROM made WHERE accepted AND NOT replayed)
             SELECT accepted, reason, points, balance, replayed FROM made"
        );
        self.check("issue_code", sql, answer);
    }

    /// Returns a recent code, uses it, or cancels the order that has it.
    pub fn follow_up_reward(&mut self) {
        let Some(index) = self.recent(self.rewards.len()) else { return };
        let (reward, now) = (&mut self.rewards[index], self.model.book.now);
        if matches!(reward.state, CodeState::Reserved { until } if until <= now) {
            reward.state = CodeState::Free;
        }
        match (self.rng.u8(..4), reward.state) {
            (0, CodeState::Ordered { order_id }) => {
                reward.state = CodeState::Free;
                let sql =
                    format!("SELECT points_returned FROM loyalty.cancel_order('{order_id}', 'k', {{}})");
                self.expect(&sql, &["0".to_owned()]);
            }
            (0, _) | (_, CodeState::Returned) => self.use_code(index),
            (1, _) => {
                self.use_code(index);
                self.return_code(index);
            }
            _ => self.return_code(index),
        }
    }

    /// Orders or reserves a line that earns nothing, so that only the code is at stake.
    fn use_code(&mut self, index: usize) {
        let (reward, now, order_id) = (&mut self.rewards[index], self.model.book.now, self.model.book.call);
        let (function, ttl, state) = if self.rng.bool() {
            ("place_order", String::new(), CodeState::Ordered { order_id })
        } else {
            let until = now + TimeDelta::hours(RESERVED_HOURS);
            ("reserve_order", format!("ttl => '{RESERVED_HOURS} hours',"), CodeState::Reserved { until })
        };
        let is_usable = reward.state == CodeState::Free && now < reward.expires_at;
        if is_usable {
            reward.state = state;
        } else if reward.state == CodeState::Returned {
            self.model.book.events.push("a returned code gave nothing");
        }
        let line = json!({"sku": "b", "quantity": 1, "unit_price_cents": 100, "options": {"earns": false}});
        let cart = jsonb(json!({"member": reward.member, "lines": [line]}));
        let sql = format!(
            "SELECT discount_cents FROM {}, loyalty.{function}(
                 '{order_id}', {cart} || jsonb_build_object('codes', ARRAY[i.code]), {ttl} program => i.program)",
            issued_row(reward)
        );
        self.expect(&sql, &[if is_usable { REWARD_CENTS } else { 0 }.to_string()]);
    }

    fn return_code(&mut self, index: usize) {
        let (reward, book) = (&mut self.rewards[index], &mut self.model.book);
        let answer = if reward.expires_at <= book.now {
            self.model.no(reward.member, "expired")
        } else if reward.state == CodeState::Free {
            reward.state = CodeState::Returned;
            book.entry(reward.member, "reward_return", |book| book.unspend(&mut reward.spent, REWARD_POINTS));
            self.model.yes(reward.member, REWARD_POINTS)
        } else {
            self.model.no(reward.member, "used")
        };
        let sql = format!("SELECT r.* FROM {}, loyalty.return_code(i.code, i.program) r", issued_row(reward));
        self.check("return_code", sql, answer);
    }
}

fn issued_row(reward: &Reward) -> String {
    format!("(SELECT * FROM issued WHERE key = {} AND {{}} OFFSET 0) i", reward.key)
}
