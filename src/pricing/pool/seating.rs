//! Decides whether units fit the slots of one set, when a unit may fit several slots.
//!
//! By Hall's theorem, units can be seated unless some group of slots is the only place for more units than the group
//! holds. So it is enough to count each group's vacancies, and no unit is ever given a slot of its own.

use smallvec::SmallVec;

pub const MAX_SLOTS: usize = 10;

/// Some of a deal's slots, with one bit for each.
pub type SlotMask = u16;

#[derive(Clone, Copy)]
struct Group {
    slots: SlotMask,
    vacancies: i64,
}

/// One set, while it is being filled.
pub struct Seating {
    groups: SmallVec<[Group; 4]>,
    full_slots: SlotMask,
}

impl Clone for Seating {
    fn clone(&self) -> Self {
        Self { groups: SmallVec::from_slice(&self.groups), full_slots: self.full_slots }
    }
}

impl Seating {
    /// An empty set, whose slots hold `quantities`. `fits` has the slots that each available unit fits.
    pub fn new(quantities: &[i64], fits: impl Iterator<Item = SlotMask>) -> Self {
        let mut is_listed = [false; 1 << MAX_SLOTS];
        let mut is_new = |slots: SlotMask| !std::mem::replace(&mut is_listed[usize::from(slots)], true);
        let fits: SmallVec<[SlotMask; 8]> = fits.filter(|&slots| is_new(slots)).collect();

        // Only slots that units link together can run short as a group.
        let mut groups = fits.clone();
        let mut next = 0;
        while let Some(&group) = groups.get(next) {
            let linked = fits.iter().filter(|&&slots| slots & group != 0).map(|slots| slots | group);
            groups.extend(linked.filter(|&slots| is_new(slots)));
            next += 1;
        }
        let with_vacancies =
            |slots| Group { slots, vacancies: slots_in(slots).map(|slot| quantities[slot]).sum() };
        Self { groups: groups.into_iter().map(with_vacancies).collect(), full_slots: 0 }
    }

    /// Seats up to `count` units that fit the slots `fits`, and returns how many found a place.
    pub fn seat(&mut self, fits: SlotMask, count: i64) -> i64 {
        let is_only_place = |group: &Group| fits & !group.slots == 0;
        let seated = self
            .groups
            .iter()
            .filter(|group| is_only_place(group))
            .fold(count, |count, group| count.min(group.vacancies));
        for group in self.groups.iter_mut().filter(|group| is_only_place(group)) {
            group.vacancies -= seated;
            if group.vacancies == 0 {
                self.full_slots |= group.slots;
            }
        }
        seated
    }

    /// Whether `slot` can take no more, however the seated units are moved.
    pub fn is_full(&self, slot: usize) -> bool {
        self.full_slots & (1 << slot) != 0
    }

    /// What one call of `seat` costs.
    pub fn steps_to_seat(&self) -> usize {
        self.groups.len()
    }
}

pub fn slots_in(mask: SlotMask) -> impl Iterator<Item = usize> {
    (0..MAX_SLOTS).take_while(move |slot| mask >> slot != 0).filter(move |slot| mask & (1 << slot) != 0)
}
