//! Random expressions over tables with NULLs: the five ways of asking agree, and so does PostgreSQL.

use std::collections::BTreeSet;

use loyalty_tests::{Rng, Value, json, jsonb, quote};

use crate::shop::{Asking, Shop, batch};

const CONTACTS: u32 = 24;
const EXPRESSIONS: u32 = 200;
const AS_OF: &str = "2026-02-28";

/// An expression in our language, and in SQL over `crm.contacts contact` and one row `facts`.
struct Pair(String, String);

impl Pair {
    fn same(text: impl ToString) -> Self {
        Self(text.to_string(), text.to_string())
    }

    /// Fills each `{}` of the two templates with the next part.
    fn of(ours: &str, theirs: &str, parts: &[Self]) -> Self {
        let fill = |Self(ours, theirs), part: &Self| {
            Self(ours.replacen("{}", &part.0, 1), theirs.replacen("{}", &part.1, 1))
        };
        parts.iter().fold(Self(ours.into(), theirs.into()), fill)
    }
}

struct Author {
    rng: Rng,
    in_subquery: bool,
}

impl Author {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// One of the templates, its `{}` filled by `part`.
    fn fill(&mut self, templates: &[&str], part: impl Fn(&mut Self) -> Pair) -> Pair {
        let template = self.pick(templates);
        let parts: Vec<Pair> = template.matches("{}").map(|_| part(self)).collect();
        Pair::of(template, template, &parts)
    }

    fn condition(&mut self, depth: u32) -> Pair {
        let ordered = [
            "{} = {}",
            "{} <> {}",
            "{} < {}",
            "{} <= {}",
            "{} > {}",
            "{} >= {}",
            "{} IS NULL",
            "{} IS NOT NULL",
            "{} BETWEEN {} AND {}",
            "{} NOT BETWEEN {} AND {}",
            "{} IN ({}, {})",
            "{} NOT IN ({}, {})",
        ];
        let logical = ["({} AND {})", "({} OR {})", "({} AND {} OR {})", "(NOT {})", "coalesce({}, {})"];
        match self.rng.u32(..if depth == 0 { 7 } else { 16 }) {
            0..3 => self.fill(&ordered, |author| author.number(2)),
            3 => self.fill(&ordered, Self::text),
            4 => self.fill(&ordered, Self::date),
            5 => self.fill(
                &["{} LIKE 'g%'", "{} NOT ILIKE '%L_'", "{} = ANY (tags)", "{} = ANY (ARRAY['gold', NULL])"],
                Self::text,
            ),
            6 => self
                .fill(&["verified", "rank >= 'middle'", "rank IN ('low', 'high')", "facts.flag"], Self::text),
            7 | 8 if !self.in_subquery => self.subquery("EXISTS (SELECT {})", "EXISTS (SELECT {})"),
            9 => Pair::of(
                "age(born_on) {}",
                "extract(year FROM age(as_of, born_on)) {}",
                &[Pair::same(self.pick(&[">= 18", "> 17", "< 18", "<= 17", "= 17"]))],
            ),
            _ => self.fill(&logical, |author| author.condition(depth - 1)),
        }
    }

    fn number(&mut self, depth: u32) -> Pair {
        match self.rng.u32(..if depth == 0 { 4 } else { 8 }) {
            0 => Pair::same(self.pick(&["0", "1", "2", "3", "(-1)", "1.5"])),
            1 | 2 if self.in_subquery => Pair::same("cents"),
            1..4 => Pair::same(self.pick(&["visits", "income", "facts.n"])),
            4 => Pair::of(
                "({} / {})",
                "({} / nullif({}, 0))",
                &[self.number(depth - 1), self.number(depth - 1)],
            ),
            5 | 6 if !self.in_subquery => {
                match self.pick(&["count(*)", "count(cents)", "min(cents)", "max(cents)", "sum(cents)"]) {
                    "sum(cents)" => {
                        self.subquery("(SELECT sum(cents) {})", "(SELECT coalesce(sum(cents), 0) {})")
                    }
                    call => self.subquery(&format!("(SELECT {call} {{}})"), &format!("(SELECT {call} {{}})")),
                }
            }
            _ => self.fill(&["({} + {})", "({} - {})", "({} * {})", "coalesce({}, {})"], |author| {
                author.number(depth - 1)
            }),
        }
    }

    fn text(&mut self) -> Pair {
        Pair::same(self.pick(&[
            "tier",
            "tier",
            "lower(tier)",
            "coalesce(tier, facts.word)",
            "facts.word",
            "'gold'",
            "upper('gold')",
        ]))
    }

    fn date(&mut self) -> Pair {
        let own = if self.in_subquery { "made_on" } else { "(born_on + INTERVAL '18 years')" };
        Pair::same(self.pick(&[
            own,
            own,
            "as_of",
            "(as_of - 1)",
            "joined_at",
            "facts.day",
            "DATE '2026-03-01'",
        ]))
    }

    fn subquery(&mut self, ours: &str, theirs: &str) -> Pair {
        self.in_subquery = true;
        let filter = if self.rng.bool() {
            self.condition(1)
        } else {
            Pair::same(self.pick(&["true", "cents > 1", "cents < facts.n"]))
        };
        self.in_subquery = false;
        let rows = Pair::of(
            "FROM purchases WHERE {}",
            "FROM crm.purchases WHERE contact_id = contact.id AND {}",
            &[filter],
        );
        Pair::of(ours, theirs, &[rows])
    }

    /// A value for each fact, now and then a null.
    fn facts(&mut self) -> Value {
        let mut facts = json!({
            "n": self.rng.i32(0..4), "word": self.pick(&["gold", "silver"]), "flag": self.rng.bool(),
            "day": self.pick(&["2026-02-27", "2026-03-01"]),
        });
        facts
            .as_object_mut()
            .unwrap()
            .values_mut()
            .filter(|_| self.rng.u32(..5) == 0)
            .for_each(|value| *value = Value::Null);
        facts
    }
}

fn random_shop(author: &mut Author) -> Shop {
    let shop = Shop::new();
    let mut sql = "TRUNCATE crm.contacts, crm.purchases;".to_owned();
    let mut row = |columns: &[&[&str]]| -> String {
        let value = |choices: &&[&str]| {
            if author.rng.u32(..5) == 0 { "NULL".into() } else { quote(author.pick(choices)) }
        };
        columns.iter().map(value).collect::<Vec<_>>().join(", ")
    };
    let days: &[&str] = &["2026-02-27", "2026-02-28", "2026-03-01"];
    for id in 1..=CONTACTS {
        let contact = row(&[
            &["gold", "GOLD", "silver"],
            &["low", "middle", "high"],
            &["2008-02-28", "2008-02-29", "2008-03-01", "1990-01-01"],
            &["2026-02-28 00:00Z", "2026-02-28 23:00Z"],
            &["0", "1", "3"],
            &["0", "1.5", "2"],
            &["{}", "{gold}", "{silver,NULL}"],
            &["t", "f"],
        ]);
        sql += &format!("INSERT INTO crm.contacts VALUES ({id}, 'north', {contact});");
        for _ in 0..id % 4 {
            sql += &format!(
                "INSERT INTO crm.purchases VALUES ({id}, '', {});",
                row(&[&["0", "1", "2", "3"], days])
            );
        }
    }
    shop.run(&format!("{sql} SET TimeZone = UTC; SET jit = off"));
    shop
}

/// Each contact's state, once all five ways of asking have given the same.
fn agreed_states(shop: &Shop, expression: &str, options: &Value, facts: &Value) -> Vec<String> {
    let (document, context) = (jsonb(facts), format!("{expression} with {facts}"));
    let each = |columns: &str, call: String| {
        shop.rows(&format!(
            "SELECT {columns} FROM generate_series(1, {CONTACTS}) id, loyalty.{call} d ORDER BY id"
        ))
    };
    let singly = each("state, reasons", format!("evaluate('rule', id::text, {document}, '{AS_OF}')"));
    let requests =
        (1..=CONTACTS).map(|id| json!({"binding": "rule", "subject": id, "facts": facts, "as_of": AS_OF}));
    assert_eq!(shop.rows(&batch("state, reasons", requests.collect())), singly, "evaluate_batch: {context}");
    assert_eq!(shop.everyone(&format!("'rule', '{AS_OF}', {document}")), singly, "population: {context}");
    let trial = format!(
        "try_eligibility('contact', {}, id::text, {document}, '{AS_OF}', {})",
        quote(expression),
        jsonb(options)
    );
    assert_eq!(each("state, reasons", trial), singly, "try_eligibility: {context}");

    let states: Vec<String> = singly.iter().map(|row| row.split('|').next().unwrap().to_owned()).collect();
    let eligible: Vec<&str> =
        states.iter().map(|state| if state == "eligible" { "t" } else { "f" }).collect();
    assert_eq!(
        each("d", format!("is_eligible('rule', id::text, {document}, '{AS_OF}')")),
        eligible,
        "is_eligible: {context}"
    );
    states
}

fn postgresqls_states(shop: &Shop, sql: &str, facts: &Value) -> Vec<String> {
    shop.rows(&format!(
        "SELECT CASE ({sql}) WHEN true THEN 'eligible' WHEN false THEN 'ineligible' ELSE 'indeterminate' END
         FROM crm.contacts contact, (VALUES (DATE '{AS_OF}')) today (as_of),
              jsonb_to_record({}) facts (n bigint, word text, flag boolean, day date)
         ORDER BY contact.id",
        jsonb(facts)
    ))
}

#[test]
fn every_way_of_asking_agrees_with_postgresql() {
    let mut author = Author { rng: Rng::with_seed(19), in_subquery: false };
    let shop = random_shop(&mut author);
    let options = json!({"facts": {"n": "integer", "word": "text", "flag": "boolean", "day": "date"}});
    let (mut seen, mut decided_without_facts) = (BTreeSet::new(), 0);
    for _ in 0..EXPRESSIONS {
        let (Pair(ours, theirs), facts) = (author.condition(3), author.facts());
        shop.rule_with("rule", &ours, options.clone(), json!({}));
        let states = agreed_states(&shop, &ours, &options, &facts);
        assert_eq!(states, postgresqls_states(&shop, &theirs, &facts), "{ours} with {facts}");

        // What is decided without the facts must hold whatever they are.
        if ours.contains("facts.") {
            for (without, with) in agreed_states(&shop, &ours, &options, &json!({})).iter().zip(&states) {
                assert!(without == "indeterminate" || without == with, "{ours} with {facts}");
                decided_without_facts += u32::from(without != "indeterminate");
            }
        }
        seen.extend(states);
    }
    assert_eq!(seen.len(), 3);
    assert!(decided_without_facts > 100);
}
