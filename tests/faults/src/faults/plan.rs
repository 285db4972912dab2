//! All that follows from a seed.

use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use trestle_api::Persistence;

use crate::lab::Cut;

const EPISODES: usize = 6;
/// No step is then as long as the five minutes for which the outcome of a commit is kept.
const MAX_CLOCK_OFFSET_SECONDS: i32 = 100;

#[derive(Debug, PartialEq, Eq)]
pub struct Plan {
    pub persistence: Persistence,
    pub episodes: Vec<Episode>,
}

/// Begins with a whole partition, and ends once all is healed and it is whole again.
#[derive(Debug, PartialEq, Eq)]
pub struct Episode {
    pub first: Fault,
    /// Strikes this long after the first, while that still lasts.
    pub second: Option<(Duration, Fault)>,
    pub hold: Duration,
    /// Which of the secondaries is meant.
    pub pick: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Primary,
    Secondary,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Kill(Target),
    KillAll,
    Wipe(Target),
    Pause(Target),
    /// Parts the largest minority, with the target in it, from the rest.
    Split(Target),
    /// Parts the primary from one secondary. The others reach both.
    Bridge,
    /// From the target to all others.
    Mute(Target, Cut),
    /// From all others to the target.
    Deafen(Target, Cut),
    /// Sets one clock, or all, to this many seconds after the true time. It stays so.
    Clock(Option<Target>, i32),
    HandOver,
    /// The role goes away and comes straight back, while a transaction has only its commit left.
    /// It waits for that commit's outcome, and so never strikes second.
    Bounce,
    Grow,
    Shrink,
    /// Wipes a secondary, and lasts until its snapshot is under way.
    Rebuild,
    /// Cuts a secondary off until the log has left it behind, and then lasts likewise.
    Outrun,
}

impl Fault {
    pub fn name(self) -> &'static str {
        match self {
            Self::Kill(_) => "kill -9",
            Self::KillAll => "kill -9 of all",
            Self::Wipe(_) | Self::Rebuild => "wiped store",
            Self::Pause(_) => "SIGSTOP",
            Self::Split(_) => "partition, whole",
            Self::Bridge => "partition, partial",
            Self::Mute(_, Cut::Answers | Cut::SomeAnswers) => "reset connections",
            Self::Mute(..) | Self::Deafen(..) => "partition, one-way",
            Self::Clock(..) => "clock step",
            Self::HandOver => "hand-over",
            Self::Bounce => "hand-over and back",
            Self::Grow => "3 to 5 replicas",
            Self::Shrink => "5 to 3 replicas",
            Self::Outrun => "left behind by the log",
        }
    }
}

impl Plan {
    pub fn of(seed: u64) -> Self {
        let persistence =
            if seed.is_multiple_of(2) { Persistence::Persisted } else { Persistence::Volatile };
        let mut dice = Dice { rng: StdRng::seed_from_u64(seed), persistence };
        let mut firsts = Vec::new();
        if dice.rng.random_bool(0.4) {
            firsts.extend([Fault::Grow, Fault::Shrink]);
        }
        if dice.rng.random_bool(0.4) {
            firsts.push(Fault::Bounce);
        }
        // A persisted log is kept for a replica that lags by up to 256 MiB, which takes too long.
        match persistence {
            Persistence::Volatile => firsts.push(dice.pick(&[Fault::Rebuild, Fault::Outrun])),
            Persistence::Persisted if dice.rng.random_bool(0.5) => firsts.push(Fault::Rebuild),
            Persistence::Persisted => {}
        }
        firsts.resize_with(EPISODES, || dice.fault());
        firsts.shuffle(&mut dice.rng);
        let place = |fault| firsts.iter().position(|first| *first == fault);
        if let Some((grow, shrink)) = place(Fault::Grow).zip(place(Fault::Shrink))
            && shrink < grow
        {
            firsts.swap(grow, shrink);
        }
        Self { persistence, episodes: firsts.into_iter().map(|it| dice.episode(it)).collect() }
    }
}

struct Dice {
    rng: StdRng,
    persistence: Persistence,
}

impl Dice {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.random_range(..choices.len())]
    }

    fn millis(&mut self, most: u64) -> Duration {
        Duration::from_millis(self.rng.random_range(..most))
    }

    fn episode(&mut self, first: Fault) -> Episode {
        let second = match first {
            Fault::Rebuild | Fault::Outrun => Some((Duration::ZERO, self.interruption())),
            Fault::Grow | Fault::Shrink => Some((self.millis(400), self.interruption())),
            Fault::Clock(..) => Some((self.millis(400), self.fault())),
            _ => self.rng.random_bool(0.4).then(|| (self.millis(1500), self.fault())),
        };
        let hold =
            Duration::from_millis(200) + self.millis(if second.is_some() { 1200 } else { 500 });
        Episode { first, second, hold, pick: self.rng.random_range(..60) }
    }

    fn kill_all_or(&self, fault: Fault) -> Fault {
        if self.persistence == Persistence::Persisted { Fault::KillAll } else { fault }
    }

    /// For the middle of a snapshot, or of a change of the membership.
    fn interruption(&mut self) -> Fault {
        let target = self.pick(&[Target::Primary, Target::Secondary]);
        self.pick(&[
            Fault::Kill(target),
            Fault::Kill(target),
            self.kill_all_or(Fault::Wipe(target)),
            Fault::Pause(target),
            Fault::Split(target),
            Fault::Mute(target, Cut::Answers),
            Fault::HandOver,
        ])
    }

    fn fault(&mut self) -> Fault {
        let target = self.pick(&[Target::Primary, Target::Primary, Target::Secondary]);
        let cut = self.pick(&[Cut::Packets, Cut::Calls]);
        let seconds = self.pick(&[-1, 1]) * self.rng.random_range(10..=MAX_CLOCK_OFFSET_SECONDS);
        self.pick(&[
            Fault::Kill(target),
            self.kill_all_or(Fault::Kill(target)),
            Fault::Wipe(target),
            Fault::Pause(target),
            Fault::Split(target),
            Fault::Split(Target::Primary),
            Fault::Bridge,
            Fault::Mute(target, cut),
            Fault::Deafen(target, cut),
            Fault::Mute(Target::Primary, Cut::SomeAnswers),
            Fault::Clock(Some(target), seconds),
            Fault::Clock(None, seconds),
            Fault::HandOver,
        ])
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_seed_gives_one_plan_and_the_default_seeds_hold_every_fault() {
        assert_eq!(Plan::of(7), Plan::of(7));
        let episodes = (0..24).flat_map(|seed| Plan::of(seed).episodes);
        let names: BTreeSet<_> = episodes.map(|episode| episode.first.name()).collect();
        assert_eq!(names.len(), 14, "{names:?}");
    }
}
