//! What a run has done so far.

use std::collections::HashMap;
use std::mem::take;
use std::ops::Range;
use std::time::{Duration, Instant};

use rand::seq::IteratorRandom;
use serde_json::{Value, json};

use crate::data::Key;

/// How many of the written keys are read back.
const SAMPLE: usize = 200;

pub struct Tally {
    started: Instant,
    last_answer: Instant,
    longest_gap: Duration,
    latencies: Vec<Duration>,
    rows: usize,
    failures: usize,
    written: Vec<bool>,
    counters: HashMap<u32, u32>,
}

impl Tally {
    pub fn new(keys: u32) -> Self {
        let started = Instant::now();
        Self {
            started,
            last_answer: started,
            longest_gap: Duration::ZERO,
            latencies: Vec::new(),
            rows: 0,
            failures: 0,
            written: vec![false; keys as usize],
            counters: HashMap::new(),
        }
    }

    /// Forgets the calls so far, but not what they wrote.
    pub fn start_again(&mut self) {
        let (written, counters) = (take(&mut self.written), take(&mut self.counters));
        *self = Self { written, counters, ..Self::new(0) };
    }

    pub fn answered(&mut self, sent: Instant, rows: usize) {
        let now = Instant::now();
        self.latencies.push(now - sent);
        self.longest_gap = self.longest_gap.max(now - self.last_answer);
        self.last_answer = now;
        self.rows += rows;
    }

    pub fn failed(&mut self) {
        self.failures += 1;
    }

    pub fn wrote(&mut self, keys: Range<u32>) {
        self.written[keys.start as usize..keys.end as usize].fill(true);
    }

    pub fn incremented(&mut self, Key(key): Key) {
        self.wrote(key..key + 1);
        *self.counters.entry(key).or_default() += 1;
    }

    fn written_keys(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.written).filter_map(|(key, written)| written.then_some(key))
    }

    /// Some of the written keys, each with the counter that it must have.
    pub fn sample(&self) -> Vec<(Key, u32)> {
        let keys = self.written_keys().sample(&mut rand::rng(), SAMPLE).into_iter();
        keys.map(|key| (Key(key), self.counters.get(&key).copied().unwrap_or(0))).collect()
    }

    pub fn report(&mut self) -> Value {
        let seconds = self.started.elapsed().as_secs_f64();
        self.latencies.sort_unstable();
        let millis = |duration: &Duration| duration.as_secs_f64() * 1e3;
        let rank = |per_mille: usize| self.latencies.len().saturating_sub(1) * per_mille / 1000;
        let latency = |per_mille| self.latencies.get(rank(per_mille)).map_or(0.0, millis);
        json!({
            "seconds": seconds,
            "calls": self.latencies.len(),
            "rows": self.rows,
            "failures": self.failures,
            "keys_written": self.written_keys().count(),
            "p50_ms": latency(500),
            "p99_ms": latency(990),
            "p999_ms": latency(999),
            "max_ms": latency(1000),
            "longest_gap_ms": millis(&self.longest_gap),
        })
    }
}
