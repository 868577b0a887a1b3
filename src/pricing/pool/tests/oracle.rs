//! Finds the best deal by trying every sharing of single units. It uses nothing of the solver.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::cases::{CaseLine, CaseRule, Kind, Skus};

/// Savings are in ten-thousandths of a cent.
pub const CENT: i128 = 10_000;

/// One bit for each unit.
type Selection = u32;

/// A saving, and then the sum of each rule's saving times its position, negated.
pub type Worth = (i128, i128);

pub fn single_units(lines: &[CaseLine]) -> Vec<CaseLine> {
    lines.iter().flat_map(|&line| (0..line.quantity).map(move |_| line)).collect()
}

pub fn best_sharing(units: &[CaseLine], rules: &[CaseRule]) -> Worth {
    let mut applications = vec![Vec::new(); units.len()];
    for (position, rule) in rules.iter().enumerate() {
        for (selection, saving) in applications_of(rule, units) {
            applications[selection.trailing_zeros() as usize].push((position, selection, saving));
        }
    }
    let caps = Vec::from_iter(rules.iter().map(|rule| rule.cap));
    Search { applications: &applications, known: HashMap::new() }.best((1 << units.len()) - 1, caps)
}

/// What `rule` saves by making each application from the dearest units that are left.
pub fn saving_of_dearest_sets(units: &[CaseLine], rule: &CaseRule) -> i128 {
    let mut applications = applications_of(rule, units);
    applications.sort_by_key(|&(selection, saving)| (Reverse(total(&selected(units, selection))), saving));
    let (mut used, mut savings) = (0, Vec::new());
    for (selection, saving) in applications {
        if selection & used == 0 {
            used |= selection;
            savings.push(saving);
        }
    }
    savings.iter().take(rule.cap.map_or(usize::MAX, |cap| cap as usize)).sum()
}

struct Search<'a> {
    /// For each unit, the applications in which that unit is the first: the rule's position, the units and the saving.
    applications: &'a [Vec<(usize, Selection, i128)>],
    known: HashMap<(Selection, Vec<Option<i64>>), Worth>,
}

impl Search<'_> {
    /// The first of the `free` units is either left out, or in one of its applications.
    fn best(&mut self, free: Selection, caps: Vec<Option<i64>>) -> Worth {
        if free == 0 {
            return (0, 0);
        }
        if let Some(&worth) = self.known.get(&(free, caps.clone())) {
            return worth;
        }
        let mut best = self.best(free & (free - 1), caps.clone());
        for &(position, selection, saving) in &self.applications[free.trailing_zeros() as usize] {
            if selection & !free == 0 && caps[position] != Some(0) {
                let mut caps = caps.clone();
                caps[position] = caps[position].map(|cap| cap - 1);
                let rest = self.best(free & !selection, caps);
                best = best.max((rest.0 + saving, rest.1 - saving * position as i128));
            }
        }
        self.known.insert((free, caps), best);
        best
    }
}

/// Every selection of units that makes one application of `rule`, with its saving.
pub fn applications_of(rule: &CaseRule, units: &[CaseLine]) -> Vec<(Selection, i128)> {
    let places = places(rule);
    let of_right_size =
        (1..1 << units.len()).filter(|selection: &Selection| selection.count_ones() as usize == places.len());
    let sets = of_right_size.map(|selection| (selection, selected(units, selection)));
    let fitting = sets.filter(|(_, set)| can_fill(&places, set, 0));
    fitting.map(|(selection, set)| (selection, saving(rule, &set))).collect()
}

fn selected(units: &[CaseLine], selection: Selection) -> Vec<CaseLine> {
    (0..units.len()).filter(|unit| selection >> unit & 1 == 1).map(|unit| units[unit]).collect()
}

/// The SKUs that each unit of an application may have.
fn places(rule: &CaseRule) -> Vec<Skus> {
    let slots = match &rule.kind {
        Kind::PercentOff { .. } | Kind::UnitOff { .. } | Kind::UnitPrice { .. } => vec![(rule.target, 1)],
        Kind::BuyXGetY { buy, get, get_target, .. } => {
            vec![(rule.target, *buy), (get_target.unwrap_or(rule.target), *get)]
        }
        Kind::BundlePrice { quantity, .. } => vec![(rule.target, *quantity)],
        Kind::SetPrice { slots, .. } | Kind::SetPercent { slots, .. } => {
            slots.iter().map(|&(skus, quantity)| (skus & rule.target, quantity)).collect()
        }
    };
    slots.into_iter().flat_map(|(skus, quantity)| (0..quantity).map(move |_| skus)).collect()
}

fn is_in(skus: Skus, unit: &CaseLine) -> bool {
    skus >> unit.sku & 1 == 1
}

fn can_fill(places: &[Skus], set: &[CaseLine], used: Selection) -> bool {
    let Some((&skus, rest)) = places.split_first() else { return true };
    (0..set.len())
        .any(|unit| used >> unit & 1 == 0 && is_in(skus, &set[unit]) && can_fill(rest, set, used | 1 << unit))
}

fn total(set: &[CaseLine]) -> i64 {
    set.iter().map(|unit| unit.price).sum()
}

fn room(unit: &CaseLine) -> i64 {
    (unit.price - unit.floor).max(0)
}

/// `percent` of each unit's `cents`, within the unit's floor.
fn within_floors(set: &[CaseLine], cents: Vec<i64>, percent: i64) -> i128 {
    let saving =
        |(unit, cents): (&CaseLine, i64)| i128::from((cents * percent).min(room(unit) * 100)) * CENT / 100;
    set.iter().zip(cents).map(saving).sum()
}

fn saving(rule: &CaseRule, set: &[CaseLine]) -> i128 {
    match rule.kind {
        Kind::PercentOff { percent } | Kind::SetPercent { percent, .. } => {
            within_floors(set, set.iter().map(|unit| unit.price).collect(), percent)
        }
        Kind::UnitOff { cents } => within_floors(set, vec![cents], 100),
        Kind::UnitPrice { price } | Kind::BundlePrice { price, .. } | Kind::SetPrice { price, .. } => {
            within_floors(set, shared((total(set) - price).max(0), set), 100)
        }
        Kind::BuyXGetY { get, percent, get_target, spread, .. } => {
            let sides = (0..1 << set.len()).map(|free| (selected(set, free), selected(set, !free)));
            let allowed = sides.filter(|(free, paid)| {
                free.len() as i64 == get
                    && free.iter().all(|unit| is_in(get_target.unwrap_or(rule.target), unit))
                    && paid.iter().all(|unit| is_in(rule.target, unit))
            });
            let saving_of = |free: &[CaseLine]| match spread {
                true => within_floors(set, shared(total(free), set), percent),
                false => within_floors(free, free.iter().map(|unit| unit.price).collect(), percent),
            };
            allowed.map(|(free, _)| (Reverse(total(&free)), saving_of(&free))).max().unwrap().1
        }
    }
}

fn shared(amount: i64, set: &[CaseLine]) -> Vec<i64> {
    let total = total(set).max(1);
    let mut shares = Vec::from_iter(set.iter().map(|unit| amount * unit.price / total));
    let mut in_turn = Vec::from_iter(0..set.len());
    in_turn
        .sort_by_key(|&unit| Reverse((amount * set[unit].price % total, room(&set[unit]), set[unit].price)));
    for unit in in_turn.into_iter().take((amount - shares.iter().sum::<i64>()) as usize) {
        shares[unit] += 1;
    }
    shares
}
