//! What a seed did, and what it found.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::history::{Event, Outcome};

#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    pub tally: Tally,
    /// Each starts with the name of its check.
    pub violations: Vec<String>,
}

impl From<anyhow::Error> for Report {
    fn from(error: anyhow::Error) -> Self {
        Self { tally: Tally::default(), violations: vec![format!("{error:#}")] }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Tally {
    pub seeds: Counts,
    /// Only those that took effect.
    pub faults: Counts,
    /// What shows that the faults reached their mark.
    pub effects: Counts,
    /// By outcome, in the order of [`OUTCOMES`].
    operations: BTreeMap<String, [u64; 4]>,
}

const OUTCOMES: [&str; 4] = ["done", "rejected", "refused", "in doubt"];

#[derive(Default, Serialize, Deserialize)]
pub struct Counts(BTreeMap<String, u64>);

impl Counts {
    pub fn add(&mut self, name: &str, count: u64) {
        *self.0.entry(name.to_owned()).or_default() += count;
    }

    fn add_all(&mut self, other: &Self) {
        other.0.iter().for_each(|(name, count)| self.add(name, *count));
    }

    fn total(&self) -> u64 {
        self.0.values().sum()
    }
}

impl Tally {
    pub fn count(&mut self, event: &Event) {
        let column = match event.outcome {
            Outcome::Done(_) => 0,
            Outcome::Rejected => 1,
            Outcome::Refused => 2,
            Outcome::InDoubt => 3,
        };
        self.operations.entry(event.name.clone()).or_default()[column] += 1;
    }

    pub fn add(&mut self, other: Self) {
        self.seeds.add_all(&other.seeds);
        self.faults.add_all(&other.faults);
        self.effects.add_all(&other.effects);
        for (name, counts) in other.operations {
            let sums = self.operations.entry(name).or_default();
            sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
        }
    }

    fn by_outcome(&self) -> [u64; 4] {
        std::array::from_fn(|column| self.operations.values().map(|counts| counts[column]).sum())
    }

    pub fn summary(&self) -> String {
        let (mode, [done, ..]) = (self.seeds.0.keys().next(), self.by_outcome());
        let (mode, faults) = (mode.map_or("", String::as_str), self.faults.total());
        format!("{mode:<9} {faults:2} faults, {done:5} operations done")
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn row<T: fmt::Display>(f: &mut fmt::Formatter, name: &str, cells: &[T]) -> fmt::Result {
            write!(f, "{name:<36}")?;
            cells.iter().try_for_each(|cell| write!(f, "{cell:>10}"))?;
            writeln!(f)
        }
        for (title, counts) in [("Seeds", &self.seeds), ("Faults", &self.faults)] {
            row(f, title, &[counts.total()])?;
            counts.0.iter().try_for_each(|(name, count)| row(f, &format!("  {name}"), &[count]))?;
        }
        self.effects.0.iter().try_for_each(|(name, count)| row(f, name, &[count]))?;
        row(f, "", &OUTCOMES)?;
        row(f, "Operations", &self.by_outcome())?;
        self.operations.iter().try_for_each(|(name, counts)| row(f, &format!("  {name}"), counts))
    }
}
