//! The fill: offers take turns, and each fills its sets with the dearest units that are left.

use std::cmp::Reverse;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::plan::{Applications, Plan};
use super::problem::{Member, Part, Problem, Set, Units};
use super::saving::Score;
use super::seating::{Seating, slots_in};

/// The best of three orders of turns. The plan gains at least as much as any one offer's fill.
pub fn fill(problem: &Problem, part: &Part) -> Plan {
    let in_order_of_rules = fill_in_turn(problem, part.offers.iter().copied());
    if part.offers.len() == 1 {
        return in_order_of_rules;
    }
    let mut alone = Vec::from_iter(part.offers.iter().map(|&offer| FilledAlone::new(problem, offer)));
    alone.sort_by_key(|filled| Reverse(filled.gain));
    let by_gain = fill_in_turn(problem, alone.iter().map(|filled| filled.offer));
    alone.sort_by_key(|filled| Reverse(filled.gain_per_unit));
    let by_gain_per_unit = fill_in_turn(problem, alone.iter().map(|filled| filled.offer));
    in_order_of_rules.or_better(by_gain).or_better(by_gain_per_unit)
}

/// Whether the part is so simple that the fill is its best plan: one offer, for which a dearer unit is never worse.
pub fn is_fill_best(problem: &Problem, part: &Part) -> bool {
    let &[offer] = part.offers.as_slice() else { return false };
    let offer = &problem.offers[offer];
    let mut classes = part.classes.iter().map(|&class| &problem.classes[class]);
    offer.size() == 1
        || (!offer.has_overlapping_slots()
            && classes.all(|class| class.room == class.price && class.fallback.is_none()))
}

/// Whether some set of the offer's fill would save something, if the offer had every unit.
pub fn saves_alone(problem: &Problem, offer: usize) -> bool {
    DearestSets::new(problem, offer, |class| problem.classes[class].count)
        .any(|next| problem.score(offer, &next.set) > Score::ZERO)
}

struct FilledAlone {
    offer: usize,
    gain: Score,
    gain_per_unit: Score,
}

impl FilledAlone {
    fn new(problem: &Problem, offer: usize) -> Self {
        let Plan { applications, gain } = fill_in_turn(problem, std::iter::once(offer));
        let units = applications.iter().map(|alike| alike.times).sum::<i64>() * problem.offers[offer].size();
        Self { offer, gain, gain_per_unit: gain.per(units.max(1)) }
    }
}

fn fill_in_turn(problem: &Problem, offers: impl Iterator<Item = usize>) -> Plan {
    let mut plan = Plan::new();
    let mut taken: HashMap<usize, i64> = HashMap::default();
    for offer in offers {
        let left = |class: usize| problem.classes[class].count - taken.get(&class).unwrap_or(&0);
        let mut sets = DearestSets::new(problem, offer, left);
        let mut allowed = problem.offers[offer].most_applications;
        while allowed > 0
            && let Some(Applications { set, times, .. }) = sets.next()
        {
            let times = times.min(allowed);
            if plan.add_if_gaining(problem, Applications { offer, set: set.clone(), times }) {
                allowed -= times;
                for units in set {
                    *taken.entry(units.class).or_default() += units.count * times;
                }
            }
        }
    }
    plan
}

/// Forms one offer's sets, each from the dearest units that the earlier sets left.
struct DearestSets {
    offer: usize,
    size: i64,
    empty_set: Seating,
    /// The offer's classes, the first choice first, each with how many of its units are left.
    stock: Vec<(Member, i64)>,
    /// For each slot, the indexes in `stock` that fit the slot. The first choice is last, to be popped.
    queues: SmallVec<[Vec<usize>; 4]>,
}

impl DearestSets {
    fn new(problem: &Problem, index: usize, left: impl Fn(usize) -> i64) -> Self {
        let offer = &problem.offers[index];
        let mut stock = Vec::from_iter(offer.members.iter().map(|&member| (member, left(member.class))));
        if offer.size() == 1 {
            // What a single unit gains is known at once, and a floor or a fallback may make a dear unit a poor choice.
            stock.sort_by_cached_key(|&(Member { class, .. }, _)| {
                Reverse(problem.gain(index, &[Units { class, count: 1 }]))
            });
        }
        let mut queues: SmallVec<[Vec<usize>; 4]> = offer.quantities.iter().map(|_| Vec::new()).collect();
        for (place, (member, _)) in stock.iter().enumerate().rev() {
            slots_in(member.slots).for_each(|slot| queues[slot].push(place));
        }
        Self { offer: index, size: offer.size(), empty_set: offer.empty_set(), stock, queues }
    }

    /// The first place in `stock` that has units left for a slot that is not full.
    fn first_choice(&mut self, seating: &Seating) -> Option<usize> {
        let open_queues = self.queues.iter_mut().enumerate().filter(|&(slot, _)| !seating.is_full(slot));
        let heads = open_queues.filter_map(|(_, queue)| {
            while queue.pop_if(|place| self.stock[*place].1 == 0).is_some() {}
            queue.last().copied()
        });
        heads.min()
    }
}

impl Iterator for DearestSets {
    type Item = Applications;

    /// The next set, as many times as its classes last. The set after that uses a class up, so
    /// there are at most two calls for each class, whatever the quantities.
    fn next(&mut self) -> Option<Applications> {
        let mut seating = self.empty_set.clone();
        let mut picked: SmallVec<[(usize, i64); 4]> = SmallVec::new();
        let mut wanted = self.size;
        while wanted > 0 {
            let place = self.first_choice(&seating)?;
            let (member, left) = &mut self.stock[place];
            let count = seating.seat(member.slots, *left);
            *left -= count;
            wanted -= count;
            picked.push((place, count));
        }
        let repeats = picked.iter().map(|&(place, count)| self.stock[place].1 / count).min()?;
        let mut set = Set::new();
        for (place, count) in picked {
            let (member, left) = &mut self.stock[place];
            *left -= count * repeats;
            set.push(Units { class: member.class, count });
        }
        Some(Applications { offer: self.offer, set, times: 1 + repeats })
    }
}
