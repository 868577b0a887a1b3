//! Writes a rule's versions. A change adds a row and ends the older versions. No definition is deleted or rewritten.

mod code_keys;
mod limit_counters;

use self::limit_counters::LimitCounters;
use super::codes;
use super::counting::rule_counter;
use super::definition::MAX_RULES;
use super::rule::{Definition, StoredVersion};
use super::store::rules::{self as store, RuleRow};
use crate::audit;
use crate::counters::{Counter, Counters};
use crate::document::{Id, Json, encode, merge, overlay};
use crate::error::{Error, Result};
use crate::program::Program;
use crate::time::Timestamp;

/// Writes the versions of one rule, in a program that was opened for change.
pub struct Author<'a> {
    pub program: &'a Program<'a>,
    pub name: &'a Id<'a>,
    /// Refuses a definition that names something which another area lacks, such as a status or a binding.
    pub check: fn(&Program, &Definition) -> Result<()>,
}

/// What to do when a new version differs only in its dates from a version that has yet to start.
#[derive(Clone, Copy, PartialEq)]
enum NewDates {
    /// Drop the older version.
    MoveVersion,
    /// Keep the older version, until the new version starts.
    AddPeriod,
}

impl Author<'_> {
    pub fn create(&self, document: Json) -> Result<i64> {
        if store::latest(self.program, self.name)?.is_some() {
            return Err(Error::conflict(format!("price rule {} already exists", self.name))
                .hint("Change it with update_price_rule, or use define_price_rule, which can be repeated."));
        }
        self.add("create_price_rule", None, Json::EMPTY_OBJECT, document)
    }

    pub fn update(&self, changes: Json) -> Result<i64> {
        let latest = store::require_latest(self.program, self.name)?;
        let before = latest.document.as_json();
        // Whoever removes a code that has leaked, or stops issuing codes, does not mean to give the discount to everyone.
        if latest.definition()?.requires_code
            && changes.get("requires_code").is_none()
            && !self.requires_code_after(before, changes)?
        {
            return Err(Error::invalid("would apply to every cart once it needs no code")
                .at(self.place())
                .hint("Add \"requires_code\": true to keep it closed, or false to open it."));
        }
        self.add("update_price_rule", Some(&latest), before, changes)
    }

    fn requires_code_after(&self, before: Json, changes: Json) -> Result<bool> {
        let written = encode(&overlay(before, changes, &self.place())?)?;
        Ok(Definition::parse(written.as_json(), &self.place())?.requires_code)
    }

    /// Gives the rule this whole definition, and writes nothing if the rule has it already.
    pub fn define(&self, document: Json) -> Result<i64> {
        let latest = store::latest(self.program, self.name)?;
        if let Some(latest) = &latest
            && let Some(id) = self.find_defined(latest, &Definition::parse(document, &self.place())?)?
        {
            return Ok(id);
        }
        self.add("define_price_rule", latest.as_ref(), Json::EMPTY_OBJECT, document)
    }

    /// Writes a version with this whole definition, even if the rule has had it. So it revives a deactivated rule.
    /// The caller must pass the counters, with those of its other rules, to `deal_ahead`.
    pub fn redefine(&self, document: Json) -> Result<Vec<Counter>> {
        let latest = store::latest(self.program, self.name)?;
        Ok(self
            .write("define_price_rule", latest.as_ref(), Json::EMPTY_OBJECT, document, NewDates::AddPeriod)?
            .1)
    }

    /// Finds a version that has the definition `wanted`. That is the latest version, or a version that was followed
    /// only by changes scheduled for later. The clock plays no part, so a script of changes can be repeated any time.
    fn find_defined(&self, latest: &RuleRow, wanted: &Definition) -> Result<Option<i64>> {
        if latest.definition()? == *wanted {
            return Ok(Some(latest.stored.id));
        }
        if latest.stored.starts_at == Timestamp::MIN {
            return Ok(None);
        }
        let (start, _) = wanted.period(&self.program.zone()).map_err(|error| error.at(self.place()))?;
        let mut found = None;
        store::each_followed_by_later_starts(self.program, self.name, start, |version, next| {
            let definition = version.definition()?;
            if definition == *wanted {
                let next_definition = Definition::parse(next.document.as_json(), "a stored definition")?;
                if !only_moves_dates(&version.stored, definition, &next_definition, next.created_at) {
                    found = Some(version.stored.id);
                }
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// How an error names the rule.
    fn place(&self) -> String {
        format!("rule {}", self.name)
    }

    /// Writes the version after `latest`, whose definition is `base` with `changes` applied, and gives its id.
    /// `function` is the SQL function to which the audit ascribes the change.
    fn add(&self, function: &str, latest: Option<&RuleRow>, base: Json, changes: Json) -> Result<i64> {
        let (id, counters) = self.write(function, latest, base, changes, NewDates::MoveVersion)?;
        deal_ahead(self.program, counters)?;
        Ok(id)
    }

    /// As `add`, but locks no counter. It also gives the counters whose quotas are to be dealt.
    fn write(
        &self,
        function: &str,
        latest: Option<&RuleRow>,
        base: Json,
        changes: Json,
        new_dates: NewDates,
    ) -> Result<(i64, Vec<Counter>)> {
        let (program, place) = (self.program, self.place());
        // The changes are parsed with their nulls, so that removing a misspelt key is an error.
        let written = encode(&overlay(base, changes, &place)?)?;
        let definition = Definition::parse(written.as_json(), &place)?;
        let (starts_at, ends_at) = definition.period(&program.zone()).map_err(|error| error.at(&place))?;
        (self.check)(program, &definition).map_err(|error| error.at(&place))?;
        code_keys::check(program, self.name, &definition, latest.is_some())
            .map_err(|error| error.at(&place))?;
        code_keys::check_start(program, self.name, &definition, starts_at)
            .map_err(|error| error.at(&place))?;
        let document = merge(base, changes, &place)?;

        // The limits draw their ids first, so that the last id taken is always a version's.
        let limits = LimitCounters::assign(program, self.name, &definition, latest.is_some(), starts_at)?;
        let id = store::next_id(program)?;
        let mut stored = StoredVersion {
            id,
            family: id,
            version: 1,
            limits_version: 1,
            always_limits_members: definition.per_member_limit.is_some(),
            starts_at,
            ends_at,
            retires_at: Timestamp::MAX,
        };
        self.check_rule_count(id, latest)?;
        let mut older_version_applies = false;
        if let Some(latest) = latest {
            let (before, old) = (latest.stored, latest.definition()?);
            (stored.family, stored.version) = (before.family, before.version + 1);
            let keeps_limits = (old.overall_limits, &old.scoped_limits)
                == (definition.overall_limits, &definition.scoped_limits);
            stored.limits_version = if keeps_limits { before.limits_version } else { stored.version };
            code_keys::give_balances(program, self.name, before.family, &definition)?;
            stored.always_limits_members &= before.always_limits_members;
            let is_moved = new_dates == NewDates::MoveVersion
                && only_moves_dates(&before, old, &definition, program.now());
            older_version_applies = self.end_older_versions(starts_at, is_moved.then_some(&before))?;
        }
        let code = definition
            .code
            .as_ref()
            .map(|code| codes::stored_spelling(program, stored.family, code))
            .transpose()?;
        let definition = Definition { code, scoped_limits: limits.with_owners.clone(), ..definition };
        store::insert(program, self.name, &stored, &definition, document.as_json())?;

        if let Some(code) = &definition.code {
            codes::add_inline(program, stored.family, code, definition.code_balance())?;
        }
        // While an older version still applies, the counter keeps that version's limits. The new limits' quotas are
        // then dealt by the first order under the new version.
        let mut counters = limits.to_deal(program, &stored, older_version_applies)?;
        let counter = rule_counter(&stored, &definition.overall_limits);
        if !older_version_applies && (counter.is_limited() || stored.limits_version > 1) {
            counters.push(counter);
        }
        let before = latest.map(|latest| latest.document.as_json());
        audit::record_rule(program, function, self.name, before, Some(document.as_json()))?;
        Ok((id, counters))
    }

    /// Ends the older versions, now or when the new version starts. Gives whether any of them applies until then.
    /// `moved` is a scheduled version that the new version replaces outright.
    fn end_older_versions(&self, start: Timestamp, moved: Option<&StoredVersion>) -> Result<bool> {
        if start <= self.program.now() {
            return store::deactivate(self.program, self.name).map(|_| false);
        }
        store::retire_at(self.program, self.name, start, moved)
    }

    /// Refuses the version `id` if it would give the program too many active rules. Each version takes a higher id
    /// than the last, so the rules need counting only after enough ids have gone by.
    fn check_rule_count(&self, id: i64, latest: Option<&RuleRow>) -> Result<()> {
        let (program, max) = (self.program, MAX_RULES as i64);
        if id <= max || store::count_after_id(program)?.is_some_and(|after| id <= after) {
            return Ok(());
        }
        if let Some(latest) = latest
            && store::is_active(program, self.name, latest.stored.version)?
        {
            return Ok(());
        }
        let room_after = max - store::count_active(program)? - 1;
        if room_after < 0 {
            return Err(Error::too_large(format!("a program can have at most {max} active rules"))
                .hint("A rule that has ended stays active until deactivate_price_rule."));
        }
        store::set_count_after_id(program, id.saturating_add(room_after))
    }
}

/// Deals new limits' quotas. Counters are locked in the order of their keys, as orders lock them, so a call that writes
/// several rules must deal them all at once.
pub fn deal_ahead(program: &Program, mut counters: Vec<Counter>) -> Result<()> {
    counters.sort_by(|a, b| a.key.cmp(&b.key));
    counters.into_iter().try_for_each(|counter| Counters::deal_ahead(program, counter))
}

/// Ends a rule, and any change scheduled for it.
pub fn deactivate(program: &Program, name: &str) -> Result<()> {
    let latest = store::require_latest(program, name)?;
    if store::deactivate(program, name)? {
        audit::record_rule(program, "deactivate_price_rule", name, Some(latest.document.as_json()), None)?;
    }
    Ok(())
}

/// Whether `new`, written at `now`, changes only the dates of a version that has yet to start. The old version is then
/// dropped, since whoever moves a sale does not want it on the old dates too.
fn only_moves_dates(before: &StoredVersion, old: Definition, new: &Definition, now: Timestamp) -> bool {
    before.starts_at > now && Definition { starts_at: new.starts_at, ends_at: new.ends_at, ..old } == *new
}
