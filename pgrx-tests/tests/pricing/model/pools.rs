//! Finds the best sharings of a pool by trying every application on every set of units.

use std::cmp::Reverse;
use std::collections::HashMap;

use loyalty_tests::Value;

use super::basket::Basket;
use super::fields::{basis_points, int, items, limit, quantity};
use super::kinds::{get_target, off_one_unit};

/// Savings are exact in this part of a cent.
const CENT: i64 = 10_000;

/// Units, each with what it saves.
pub type Savings = Vec<(usize, i64)>;

/// The savings under each rule of the pool.
type Sharing = Vec<Savings>;

fn total(savings: &Savings) -> i64 {
    savings.iter().map(|(_, saving)| saving).sum()
}

fn subsets(units: &[usize], size: usize) -> Vec<Vec<usize>> {
    let masks = (0..1u32 << units.len()).filter(|mask| mask.count_ones() as usize == size);
    let pick =
        |mask: u32| (0..units.len()).filter(|bit| mask >> bit & 1 == 1).map(|bit| units[bit]).collect();
    masks.map(pick).collect()
}

/// The sets whose units have the lowest keys.
fn lowest<Key: Ord>(mut sets: Vec<Vec<usize>>, key: impl Fn(usize) -> Key) -> Vec<Vec<usize>> {
    let keys = |set: &Vec<usize>| {
        let mut keys = Vec::from_iter(set.iter().map(|&unit| key(unit)));
        keys.sort();
        keys
    };
    let least = sets.iter().map(keys).min();
    sets.retain(|set| Some(keys(set)) == least);
    sets
}

/// `places` has, for each place in a set, the units that can fill it.
fn fills(units: &[usize], places: &[Vec<usize>]) -> bool {
    let Some((place, rest)) = places.split_first() else { return true };
    let others = |taken: usize| Vec::from_iter(units.iter().copied().filter(|&unit| unit != taken));
    units.iter().any(|unit| place.contains(unit) && fills(&others(*unit), rest))
}

fn takes_sets(rule: &Value) -> bool {
    ["buy_x_get_y", "bundle_price", "set_price"].contains(&rule["kind"].as_str().unwrap())
}

impl Basket<'_> {
    /// Every application that the rule could make, even those that save nothing.
    pub fn possible_applications(&self, rule: &Value) -> Vec<Savings> {
        let targeted = self.targeted(&rule["target"]);
        let places = match rule["kind"].as_str().unwrap() {
            "buy_x_get_y" => {
                let get = vec![self.targeted(get_target(rule)); int(&rule["get_y"]) as usize];
                [vec![targeted; int(&rule["buy_x"]) as usize], get].concat()
            }
            "set_price" => {
                let places_of = |slot: &Value| {
                    let mut units = self.targeted(&slot["target"]);
                    units.retain(|unit| targeted.contains(unit));
                    vec![units; quantity(slot)]
                };
                items(&rule["slots"]).iter().flat_map(places_of).collect()
            }
            _ => vec![targeted; quantity(rule)],
        };
        let units = if takes_sets(rule) { self.in_no_deal(&self.all()) } else { self.all() };
        let sets = subsets(&units, places.len()).into_iter().filter(|set| fills(set, &places));
        let within_floors = |parts: Savings| {
            parts.into_iter().map(|(unit, part)| (unit, part.min(self.units[unit].room() * CENT))).collect()
        };
        sets.flat_map(|set| self.parts(&set, rule, &places)).map(within_floors).collect()
    }

    /// Each way in which the rule can discount this set, floors aside.
    fn parts(&self, set: &[usize], rule: &Value, places: &[Vec<usize>]) -> Vec<Savings> {
        let each =
            |cents: &dyn Fn(usize) -> i64| vec![Vec::from_iter(set.iter().map(|&unit| (unit, cents(unit))))];
        let left = |unit: usize| self.units[unit].left;
        let ways = match rule["kind"].as_str().unwrap() {
            "unit_off" | "unit_price" => each(&|unit| off_one_unit(&self.units[unit], rule)),
            "buy_x_get_y" => {
                let (can_pay, can_be_free) = (&places[0], places.last().unwrap());
                let mut choices = subsets(set, int(&rule["get_y"]) as usize);
                choices.retain(|free| {
                    set.iter().all(|u| if free.contains(u) { can_be_free } else { can_pay }.contains(u))
                });
                let ways_for = |free: Vec<usize>| {
                    if rule["spread"] == true {
                        self.shared(self.sum(&free), set)
                    } else {
                        each(&|unit| if free.contains(&unit) { left(unit) } else { 0 })
                    }
                };
                let cheapest = lowest(choices, |unit| (left(unit), Reverse(self.units[unit].room())));
                cheapest.into_iter().flat_map(ways_for).collect()
            }
            _ if rule["percent"].is_null() => {
                self.shared((self.sum(set) - int(&rule["price_cents"])).max(0), set)
            }
            _ => each(&left),
        };
        let rate = basis_points(&rule["percent"]);
        ways.into_iter()
            .map(|way| way.into_iter().map(|(unit, cents)| (unit, cents * rate)).collect())
            .collect()
    }

    /// Each way to share whole cents over a set. Spare ones go by remainder, then by room, and then by price.
    fn shared(&self, cents: i64, set: &[usize]) -> Vec<Savings> {
        let whole = self.sum(set).max(1);
        let share = |unit: usize| cents * self.units[unit].left / whole;
        let spare = cents - set.iter().map(|&unit| share(unit)).sum::<i64>();
        let claim = |unit: usize| {
            let unit = &self.units[unit];
            Reverse((cents * unit.left % whole, unit.room(), unit.left))
        };
        let way =
            |lucky: Vec<usize>| set.iter().map(|&u| (u, share(u) + i64::from(lucky.contains(&u)))).collect();
        lowest(subsets(set, spare as usize), claim).into_iter().map(way).collect()
    }

    /// Rounds a rule's savings once, over the lines by remainder and then over each line's first units.
    pub fn take_savings(&mut self, savings: &Savings, rule: &Value) {
        let mut exact = vec![0; items(&self.cart["lines"]).len()];
        savings.iter().for_each(|&(unit, saving)| exact[self.units[unit].line] += saving);
        let mut shares = Vec::from_iter(exact.iter().map(|saving| saving / CENT));
        let mut lines = Vec::from_iter(0..exact.len());
        lines.sort_by_key(|&line| Reverse(exact[line] % CENT));
        let spare = (total(savings) + CENT / 2) / CENT - shares.iter().sum::<i64>();
        lines[..spare as usize].iter().for_each(|&line| shares[line] += 1);

        for &(unit, saving) in savings {
            let unit = &mut self.units[unit];
            unit.left -= saving / CENT;
            shares[unit.line] -= saving / CENT;
            unit.is_in_a_deal |= takes_sets(rule);
        }
        let with_fractions = savings.iter().filter(|(_, saving)| saving % CENT > 0).map(|&(unit, _)| unit);
        self.take(shares, &Vec::from_iter(with_fractions));
    }
}

/// The total, and then how much of it the earlier rules give.
type Score = (i64, i64);

/// The best score, and every sharing that reaches it.
type Best = (Score, Vec<Sharing>);

struct Search {
    /// Each with the place of its rule.
    applications: Vec<(usize, Savings)>,
    known: HashMap<(Vec<usize>, Vec<i64>), Best>,
}

pub fn best_sharings(basket: &Basket, rules: &[&Value]) -> Vec<Sharing> {
    let mut applications = Vec::new();
    for (place, rule) in rules.iter().enumerate() {
        let saving = basket.possible_applications(rule).into_iter().filter(|savings| total(savings) > 0);
        applications.extend(saving.map(|savings| (place, savings)));
    }
    let caps = rules.iter().map(|rule| limit(&rule["max_units"]).min(limit(&rule["max_applications"])));
    Search { applications, known: HashMap::new() }.best(basket.all(), caps.collect()).1
}

impl Search {
    /// The first of the units is in no application, or in one of those that it starts.
    fn best(&mut self, units: Vec<usize>, mut caps: Vec<i64>) -> (Score, Vec<Sharing>) {
        let Some(&first) = units.first() else { return ((0, 0), vec![vec![Vec::new(); caps.len()]]) };
        caps.iter_mut().for_each(|cap| *cap = (*cap).min(units.len() as i64));
        if let Some(known) = self.known.get(&(units.clone(), caps.clone())) {
            return known.clone();
        }
        let mut best = self.best(units[1..].to_vec(), caps.clone());
        let fits = |(place, savings): &&(usize, Savings)| {
            caps[*place] > 0 && savings[0].0 == first && savings.iter().all(|(unit, _)| units.contains(unit))
        };
        for (place, savings) in Vec::from_iter(self.applications.iter().filter(fits).cloned()) {
            let rest = units.iter().copied().filter(|&unit| savings.iter().all(|&(taken, _)| taken != unit));
            let mut caps = caps.clone();
            caps[place] -= 1;
            let (score, mut sharings) = self.best(rest.collect(), caps);
            let score = (score.0 + total(&savings), score.1 - total(&savings) * place as i64);
            sharings.iter_mut().for_each(|sharing| sharing[place].extend(&savings));
            if score > best.0 {
                best = (score, sharings);
            } else if score == best.0 {
                best.1.extend(sharings);
            }
        }
        self.known.insert((units, caps), best.clone());
        best
    }
}
