//! Amounts by line and by rule: an order's position, or a movement between two positions.

use std::rc::Rc;

use foldhash::HashMap;

use crate::checkout::priced_cart::PricedCart;
use crate::money::Cents;
use crate::pricing::cart::{Cart, Line};

/// A line, as it is known across an order's revisions. The shipping has neither part.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct LineKey {
    pub line_id: Option<String>,
    pub sku: Option<String>,
}

impl LineKey {
    /// `index` is the line's index in its cart.
    pub fn of(index: usize, line: &Line) -> Self {
        Self { line_id: Some(line.id(index).into()), sku: Some(line.sku.as_ref().into()) }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LineAmounts {
    pub quantity: i64,
    pub gross: Cents,
    /// The sum of the rules' discounts on the line.
    pub discount: Cents,
    pub allowance: Cents,
    /// What points paid.
    pub points: Cents,
    /// The odd cents that come of rounding each of the other amounts by itself in a part return.
    pub rounding: Cents,
}

impl LineAmounts {
    pub fn money(&self) -> Cents {
        self.gross - self.discount - self.allowance - self.points + self.rounding
    }

    /// What money and points pay together.
    pub fn price(&self) -> Cents {
        self.money() + self.points
    }

    fn add(&mut self, other: &Self, sign: i64) {
        self.quantity += sign * other.quantity;
        self.gross += sign * other.gross;
        self.discount += sign * other.discount;
        self.allowance += sign * other.allowance;
        self.points += sign * other.points;
        self.rounding += sign * other.rounding;
    }
}

/// A version of a rule, with the code that opened it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RuleKey {
    pub rule_id: i64,
    pub rule_name: Rc<str>,
    pub code: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleDiscounts {
    pub rule: RuleKey,
    /// An element for each row of the breakdown.
    pub cents: Vec<Cents>,
}

/// `keys`, `rows` and each rule's `cents` are equally long. In a position, the last row is the shipping.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Breakdown {
    pub keys: Vec<LineKey>,
    pub rows: Vec<LineAmounts>,
    pub rules: Vec<RuleDiscounts>,
}

impl Breakdown {
    /// The position of an order that has just been placed as `priced`.
    pub fn of_priced(cart: &Cart, priced: &PricedCart) -> Self {
        let mut position = Self::default();
        let deductions = priced.line_discounts.iter().zip(&priced.line_points_cents);
        for (index, (line, (&discount, &points))) in cart.lines.iter().zip(deductions).enumerate() {
            position.keys.push(LineKey::of(index, line));
            let (quantity, gross) = (line.quantity.0, line.subtotal_cents());
            position.rows.push(LineAmounts { quantity, gross, discount, points, ..LineAmounts::default() });
        }
        position.keys.push(LineKey::default());
        position.rows.push(LineAmounts {
            gross: priced.shipping_cents,
            discount: priced.shipping_discount_cents,
            points: priced.points_cents - priced.line_points_cents.iter().sum::<Cents>(),
            ..LineAmounts::default()
        });
        for application in &priced.applications {
            let mut cents = application.line_discounts.by_line().into_owned();
            cents.push(application.discount_amount - cents.iter().sum::<Cents>());
            let rule_id = application.rule_id.unwrap_or_default();
            let rule = RuleKey {
                rule_id,
                rule_name: Rc::clone(&application.rule_name),
                code: application.code.clone(),
            };
            position.rules.push(RuleDiscounts { rule, cents });
        }
        position
    }

    /// The same lines, with nothing on them.
    pub fn emptied(&self) -> Self {
        Self {
            keys: self.keys.clone(),
            rows: vec![LineAmounts::default(); self.rows.len()],
            rules: Vec::new(),
        }
    }

    /// The rows of a position but for its shipping.
    pub fn lines(&self) -> &[LineAmounts] {
        self.rows.split_last().map_or(&[], |(_, lines)| lines)
    }

    pub fn shipping(&self) -> LineAmounts {
        self.rows.last().copied().unwrap_or_default()
    }

    pub fn money(&self) -> Cents {
        self.rows.iter().map(LineAmounts::money).sum()
    }

    pub fn points(&self) -> Cents {
        self.rows.iter().map(|row| row.points).sum()
    }

    /// The movement that leads from `before` to this position. It leaves out the lines and rules that did not move.
    pub fn movement_from(&self, before: &Self) -> Self {
        let mut sum = BreakdownSum::new(self.clone());
        sum.add_signed(before, -1);
        let Self { keys, rows, rules } = sum.into_all_lines();

        let mut has_moved = Vec::from_iter(rows.iter().map(|row| *row != LineAmounts::default()));
        for rule in &rules {
            has_moved.iter_mut().zip(&rule.cents).for_each(|(has_moved, &cents)| *has_moved |= cents != 0);
        }
        let rules = rules.into_iter().filter(|rule| rule.cents.iter().any(|&cents| cents != 0));
        Self {
            keys: only_where(&has_moved, keys),
            rows: only_where(&has_moved, rows),
            rules: rules
                .map(|rule| RuleDiscounts { cents: only_where(&has_moved, rule.cents), ..rule })
                .collect(),
        }
    }
}

fn only_where<T>(is_wanted: &[bool], elements: Vec<T>) -> Vec<T> {
    elements
        .into_iter()
        .zip(is_wanted)
        .filter_map(|(element, &is_wanted)| is_wanted.then_some(element))
        .collect()
}

/// Adds up breakdowns that may each have other lines and other rules.
pub struct BreakdownSum {
    total: Breakdown,
    /// How many rows the first breakdown had. The rows of other lines come after those.
    own_rows: usize,
    row_indexes: HashMap<LineKey, usize>,
    rule_indexes: HashMap<RuleKey, usize>,
}

impl BreakdownSum {
    pub fn new(first: Breakdown) -> Self {
        Self {
            own_rows: first.rows.len(),
            row_indexes: first.keys.iter().cloned().zip(0..).collect(),
            rule_indexes: first.rules.iter().map(|rule| rule.rule.clone()).zip(0..).collect(),
            total: first,
        }
    }

    pub fn add(&mut self, other: &Breakdown) {
        self.add_signed(other, 1);
    }

    /// Adds the rows of `other`, and not its rules. Gives the index in the sum of each of those rows.
    pub fn add_rows(&mut self, other: &Breakdown) -> Vec<usize> {
        self.add_signed_rows(other, 1)
    }

    /// Adds one rule of the breakdown for which `add_rows` gave `row_indexes`.
    pub fn add_rule(&mut self, row_indexes: &[usize], discounts: &RuleDiscounts) {
        self.add_signed_rule(row_indexes, discounts, 1);
    }

    /// The sum, with only the first breakdown's lines. The lines of an order's earlier revisions sum to nothing.
    pub fn into_own_lines(mut self) -> Breakdown {
        self.total.keys.truncate(self.own_rows);
        self.total.rows.truncate(self.own_rows);
        self.into_all_lines()
    }

    fn into_all_lines(mut self) -> Breakdown {
        let row_count = self.total.rows.len();
        self.total.rules.iter_mut().for_each(|rule| rule.cents.resize(row_count, 0));
        self.total
    }

    fn add_signed(&mut self, other: &Breakdown, sign: i64) {
        let row_indexes = self.add_signed_rows(other, sign);
        for discounts in &other.rules {
            self.add_signed_rule(&row_indexes, discounts, sign);
        }
    }

    fn add_signed_rows(&mut self, other: &Breakdown, sign: i64) -> Vec<usize> {
        let indexes = Vec::from_iter(other.keys.iter().map(|key| self.row_index(key)));
        for (&index, amounts) in indexes.iter().zip(&other.rows) {
            if let Some(row) = self.total.rows.get_mut(index) {
                row.add(amounts, sign);
            }
        }
        indexes
    }

    fn add_signed_rule(&mut self, row_indexes: &[usize], discounts: &RuleDiscounts, sign: i64) {
        let (rule_index, row_count) = (self.rule_index(&discounts.rule), self.total.rows.len());
        let Some(rule) = self.total.rules.get_mut(rule_index) else { return };
        rule.cents.resize(row_count, 0);
        for (&index, cents) in row_indexes.iter().zip(&discounts.cents) {
            if let Some(total) = rule.cents.get_mut(index) {
                *total += sign * cents;
            }
        }
    }

    /// The index of the line's row. A new line gets an empty row.
    fn row_index(&mut self, key: &LineKey) -> usize {
        *self.row_indexes.entry(key.clone()).or_insert_with(|| {
            self.total.keys.push(key.clone());
            self.total.rows.push(LineAmounts::default());
            self.total.rows.len() - 1
        })
    }

    /// The index of the rule's discounts. A new rule starts with none.
    fn rule_index(&mut self, rule: &RuleKey) -> usize {
        *self.rule_indexes.entry(rule.clone()).or_insert_with(|| {
            self.total.rules.push(RuleDiscounts { rule: rule.clone(), cents: Vec::new() });
            self.total.rules.len() - 1
        })
    }
}
