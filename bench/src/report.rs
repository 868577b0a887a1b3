//! Figures, targets, and the Markdown tables that show them.

use std::fmt;
use std::time::Duration;

#[derive(Clone, Copy)]
enum Unit {
    Seconds,
    PerSecond,
    Bytes,
}

/// A measurement, which displays in a fitting unit with three significant digits.
#[derive(Clone, Copy)]
pub struct Figure {
    value: f64,
    unit: Unit,
}

impl Figure {
    pub fn time(elapsed: Duration) -> Self {
        Self { value: elapsed.as_secs_f64(), unit: Unit::Seconds }
    }

    pub fn rate(count: usize, elapsed: Duration) -> Self {
        Self { value: count as f64 / elapsed.as_secs_f64(), unit: Unit::PerSecond }
    }

    pub fn bytes(count: u64) -> Self {
        Self { value: count as f64, unit: Unit::Bytes }
    }

    /// The share of one of `count` calls.
    pub fn per(self, count: usize) -> Self {
        Self { value: self.value / count as f64, ..self }
    }

    pub fn times(self, count: u32) -> Self {
        Self { value: self.value * f64::from(count), ..self }
    }

    pub fn max(self, other: Self) -> Self {
        if other.value > self.value { other } else { self }
    }

    pub fn less(self, other: Self) -> Self {
        Self { value: self.value - other.value, ..self }
    }

    pub fn median(mut figures: Vec<Self>) -> Self {
        figures.sort_by(|a, b| a.value.total_cmp(&b.value));
        figures[figures.len() / 2]
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scales: &[(f64, &str)] = match self.unit {
            Unit::Seconds => &[(1.0, " s"), (1e-3, " ms"), (1e-6, " µs")],
            Unit::PerSecond => &[(1.0, "/s")],
            Unit::Bytes => &[(1e6, " MB"), (1e3, " kB"), (1.0, " bytes")],
        };
        let smallest = &scales[scales.len() - 1];
        let (scale, suffix) = scales.iter().find(|(scale, _)| self.value >= *scale).unwrap_or(smallest);
        write!(f, "{}{suffix}", three_digits(self.value / scale))
    }
}

/// What the ratio of a measurement to its yardstick must be.
#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    /// For times: the yardstick takes at least this many times as long.
    FasterBy(f64),
    /// The row is for information.
    None,
}

/// Prints each row as it comes, and counts the targets.
#[derive(Default)]
pub struct Report {
    targets: usize,
    missed: Vec<String>,
}

impl Report {
    pub fn start_table(&self, title: &str) {
        println!("\n### {title}\n");
        println!("| Work | Measured | Against | Ratio | Target | Holds |");
        println!("|---|---:|---:|---:|---|---|");
    }

    /// `work` names both sides, as in "balance after 100,000 entries, against 100".
    pub fn ratio(&mut self, work: &str, measured: Figure, against: Figure, target: Target) {
        let ratio = measured.value / against.value;
        let times = |ratio| format!("{}×", three_digits(ratio));
        let (shown, verdict) = match target {
            Target::AtMost(most) => (times(ratio), Some((format!("at most {most}×"), ratio <= most))),
            Target::AtLeast(least) => (times(ratio), Some((format!("at least {least}×"), ratio >= least))),
            Target::FasterBy(least) => (
                format!("{} as fast", times(ratio.recip())),
                Some((format!("at least {least}×"), ratio.recip() >= least)),
            ),
            Target::None => (times(ratio), None),
        };
        self.row(work, &format!("{measured} | {against} | {shown}"), verdict);
    }

    /// A figure that stands alone, with the most that it may be if it has a target.
    pub fn figure(&mut self, work: &str, measured: Figure, at_most: Option<Figure>) {
        let verdict = at_most.map(|most| (format!("at most {most}"), measured.value <= most.value));
        self.row(work, &format!("{measured} | |"), verdict);
    }

    pub fn summary(&self) -> String {
        let held = format!("{} of {} targets hold.", self.targets - self.missed.len(), self.targets);
        self.missed.iter().fold(held, |text, work| format!("{text}\n- Missed: {work}"))
    }

    fn row(&mut self, work: &str, figures: &str, verdict: Option<(String, bool)>) {
        let Some((target, holds)) = verdict else {
            return println!("| {work} | {figures} | | |");
        };
        println!("| {work} | {figures} | {target} | {} |", if holds { "yes" } else { "**no**" });
        self.targets += 1;
        if !holds {
            self.missed.push(work.to_owned());
        }
    }
}

fn three_digits(value: f64) -> String {
    let decimals = [100.0, 10.0].iter().filter(|bound| value < **bound).count();
    format!("{value:.decimals$}")
}
