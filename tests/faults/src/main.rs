//! Runs real replicas under faults, and checks what their clients saw.
//!
//! Each seed is a process of its own, in namespaces of its own. It builds a [`lab`], sets
//! [`clients`] to work on every replica while the [`faults`] of its plan strike, and then gives the
//! [`history`] to the [`checks`]. `--help` says how to use it.

mod campaign;
mod checks;
mod clients;
mod faults;
mod history;
mod lab;
mod report;
mod seed;
mod waiting;

use std::num::NonZero;
use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;

/// Runs replicas under faults, and checks what their clients saw.
///
/// A seed decides whether a partition is persisted or volatile, and which faults strike it in what
/// order. Timing is real, so a seed that failed may need several runs to fail again. One takes
/// 15 to 30 s. A failing seed keeps its folder, with the replicas' logs and stores, the faults in
/// faults.log and the calls in history.jsonl.
///
/// It needs root, util-linux, iproute2, nftables and libfaketime. The machine's own network and
/// clock are left alone, and every process ends with this one.
#[derive(Parser)]
struct Options {
    /// The trestle program to test
    #[arg(long, env = "TRESTLE_BIN", value_name = "FILE")]
    program: PathBuf,
    /// One seed, or FIRST..END without the end
    #[arg(long, default_value = "0..24", value_parser = seeds)]
    seeds: Range<u64>,
    /// How many seeds run side by side
    #[arg(long, default_value = "3")]
    jobs: NonZero<usize>,
    /// Start no more seeds once one has failed
    #[arg(long)]
    fail_fast: bool,
    /// Where each seed gets a folder
    #[arg(long, value_name = "DIR", default_value = "target/faults")]
    out: PathBuf,
    /// Run the first seed in the namespaces that this process was started in
    #[arg(long, hide = true)]
    inside: bool,
}

fn seeds(text: &str) -> Result<Range<u64>> {
    let seeds = if let Some((first, end)) = text.split_once("..") {
        first.parse()?..end.parse()?
    } else {
        let seed: u64 = text.parse()?;
        seed..seed.saturating_add(1)
    };
    ensure!(!seeds.is_empty(), "that is no seed at all");
    Ok(seeds)
}

// One thread, since a child is told of its parent's death when the thread that started it ends.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let mut options = Options::parse();
    options.program = options.program.canonicalize().context("cannot find the program")?;
    if options.inside {
        let report = seed::run(options.seeds.start, &options.program, &options.out).await;
        println!("{}", serde_json::to_string(&report)?);
        return Ok(ExitCode::SUCCESS);
    }
    campaign::run(&options).await
}
