//! What the views and reports should show, row by row.

use std::collections::BTreeMap;

use super::book::{Book, Flow, NEVER, SOURCES, Time};
use super::calls::Model;

/// As psql shows a `timestamptz` in UTC.
pub fn shown(instant: Time) -> String {
    if instant == NEVER { "NULL".to_owned() } else { format!("{instant}+00") }
}

impl Model {
    /// A row of `balances`, from `available` to `next_expiry_points`.
    pub fn summary(&self, member: usize) -> String {
        let book = &self.book;
        let (available, held) = (book.available(member), book.sum(member, |lot| lot.held));
        let pending = book.sum(member, |lot| lot.left) - available;
        let status = if self.is_gold(member) { "gold" } else { "NULL" };
        let (at, points) = book.next_expiry(member);
        let (debt, bought_ytd) = (book.debts[member], self.bought_ytd(member));
        format!("{available}|{pending}|{held}|{debt}|{bought_ytd}|{status}|{}|{points}", shown(at))
    }

    /// source, outstanding, value_cents, issued, redeemed, lapsed, revoked and debt.
    pub fn liability(&self, as_of: Time) -> Vec<String> {
        let (_, terms) = self.history.iter().rfind(|(at, _)| *at <= as_of).unwrap();
        let row = |(source, name)| {
            let total = |flow| {
                let flows = self.book.flows.iter().filter(|f| f.0 <= as_of && f.1 == source && f.2 == flow);
                flows.map(|flow| flow.3).sum::<i64>()
            };
            let [issued, redeemed, lapsed, revoked, debt] =
                [Flow::Issued, Flow::Redeemed, Flow::Lapsed, Flow::Revoked, Flow::Debt].map(total);
            let outstanding = issued - redeemed - lapsed - revoked;
            let value = outstanding * terms.redeem_cents / terms.redeem_points;
            format!("{name}|{outstanding}|{value}|{issued}|{redeemed}|{lapsed}|{revoked}|{debt}")
        };
        SOURCES.into_iter().enumerate().map(row).collect()
    }
}

impl Book {
    /// Found by letting time pass on a copy.
    fn next_expiry(&self, member: usize) -> (Time, i64) {
        let mut future = Book { lines: Vec::new(), flows: Vec::new(), events: Vec::new(), ..self.clone() };
        future.wait_until(self.now + chrono::Months::new(36));
        let mut lapses =
            future.lines.iter().filter(|line| line.member == member && line.points < 0).peekable();
        let at = lapses.peek().map_or(NEVER, |first| first.at);
        (at, -lapses.filter(|line| line.at == at).map(|line| line.points).sum::<i64>())
    }

    /// source, expires_at, points, remaining and held, summed over a member's lots.
    pub fn lot_totals(&self, member: usize) -> Vec<String> {
        let mut totals = BTreeMap::<_, [i64; 3]>::new();
        for lot in self.lots.iter().filter(|lot| lot.member == member && lot.points > 0) {
            let [points, remaining, held] = totals.entry((SOURCES[lot.source], lot.expires_at)).or_default();
            (*points, *remaining, *held) =
                (*points + lot.points, *remaining + lot.left + lot.held, *held + lot.held);
        }
        let row = |((source, at), [points, left, held]): (_, [i64; 3])| {
            format!("{source}|{}|{points}|{left}|{held}", shown(at))
        };
        totals.into_iter().map(row).collect()
    }

    /// effective_at, kind, points and balance.
    pub fn statement(&self, member: usize, since: Time, until: Time) -> Vec<String> {
        let lines = self.lines.iter().filter(|line| line.member == member && line.points != 0);
        let mut balance: i64 = lines.clone().filter(|line| line.at < since).map(|line| line.points).sum();
        let mut rows = vec![format!("{}|opening|0|{balance}", shown(since))];
        for line in lines.filter(|line| (since..until).contains(&line.at)) {
            balance += line.points;
            rows.push(format!("{}|{}|{}|{balance}", shown(line.at), line.kind, line.points));
        }
        rows.push(format!("{}|closing|0|{balance}", shown(until)));
        rows
    }
}
