//! Each host's time of day, through libfaketime. Monotonic clocks are left alone.

use std::cell::Cell;
use std::env::consts::ARCH;
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use super::Host;

pub struct Clocks {
    library: String,
    hosts: usize,
    furthest_ahead: Cell<i32>,
}

impl Clocks {
    pub fn new(hosts: usize) -> Result<Self> {
        let library = format!("/usr/lib/{ARCH}-linux-gnu/faketime/libfaketimeMT.so.1");
        ensure!(Path::new(&library).exists(), "needs {library}");
        let clocks = Self { library, hosts, furthest_ahead: Cell::new(0) };
        clocks.set_all(0)?;
        Ok(clocks)
    }

    /// As `env` takes them.
    pub fn variables(&self, host: Host) -> [String; 5] {
        [
            format!("LD_PRELOAD={}", self.library),
            format!("FAKETIME_TIMESTAMP_FILE={}", file(host)),
            "FAKETIME_NO_CACHE=1".into(),
            "FAKETIME_DONT_FAKE_MONOTONIC=1".into(),
            "NO_FAKE_STAT=1".into(),
        ]
    }

    /// To this many seconds after the true time.
    pub fn set(&self, host: Host, seconds: i32) -> Result<()> {
        self.furthest_ahead.set(self.furthest_ahead.get().max(seconds));
        // It is read at every look at the clock, and so must never be half written.
        let draft = file(host) + ".new";
        fs::write(&draft, format!("{seconds:+}\n"))?;
        Ok(fs::rename(draft, file(host))?)
    }

    pub fn set_all(&self, seconds: i32) -> Result<()> {
        (0..self.hosts).try_for_each(|host| self.set(Host(host), seconds))
    }

    /// Sets all to this much later than any has ever shown.
    pub fn skip(&self, seconds: i32) -> Result<()> {
        self.set_all(self.furthest_ahead.get() + seconds)
    }
}

fn file(host: Host) -> String {
    format!("/run/{host}.clock")
}
