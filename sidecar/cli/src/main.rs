//! The `trestle` program.

mod dev;
mod error;
mod found;
mod hand_over;
mod history;
mod recover;
mod resize;
mod serve;
mod server;
mod signals;

use std::io::IsTerminal;
use std::num::NonZero;
use std::process::ExitCode;
use std::thread::available_parallelism;

use clap::Parser;
use rustix::fs::Mode;
use tracing_subscriber::EnvFilter;

use crate::error::Error;

/// glibc's allocator spends a sixth of a replica's time on the rows that one thread makes and another frees.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Holds a `tracing` filter, such as `trestle=debug,openraft=info`.
const LOG_VARIABLE: &str = "TRESTLE_LOG";
/// With `json`, each line of the log is an object.
const LOG_FORMAT_VARIABLE: &str = "TRESTLE_LOG_FORMAT";

/// Replicated application storage with the Azure Table API.
#[derive(Parser)]
#[command(name = "trestle", version)]
enum Command {
    /// Run Trestle on this machine, for the Azure SDKs' development account
    Dev(dev::Options),
    /// Run one replica
    Serve(Box<serve::Options>),
    /// Start a new partition from replicas that are all blank
    Found(found::Peers),
    /// Set how many replicas a partition has
    Resize(resize::Options),
    /// Go on from the best survivor, after a partition has lost the data of most replicas
    Recover(found::Peers),
    /// Have a replica give the primary's role to another, if it has it
    HandOver(hand_over::Options),
    /// Show, or switch on or off, the keeping of a table's or dictionary's history
    Versioning(history::VersioningOptions),
    /// Show or set how long the rows of a table or dictionary live
    Expiry(history::ExpiryOptions),
}

fn main() -> ExitCode {
    let command = Command::parse();
    // Whatever this program writes holds users' data, and is for its owner alone.
    rustix::process::umask(Mode::RWXG | Mode::RWXO);
    // The libraries log every retry to a peer that is down. What is fatal reaches us as an error.
    let default_filter = || EnvFilter::new("trestle=info");
    let log = tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_from_env(LOG_VARIABLE).unwrap_or_else(|_| default_filter()))
        .with_writer(std::io::stderr)
        .with_target(false);
    let is_json = std::env::var_os(LOG_FORMAT_VARIABLE).is_some_and(|format| format == "json");
    if is_json {
        log.json().flatten_event(true).init();
    } else {
        log.with_ansi(std::io::stderr().is_terminal()).init();
    }
    match run(command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if is_json => {
            tracing::error!("{error}");
            ExitCode::FAILURE
        }
        Err(error) => {
            eprintln!("trestle: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<(), Error> {
    // The log and the flusher have threads of their own, and on two cores a second worker costs
    // more in wake-ups than it gives.
    let workers = (available_parallelism().map_or(1, NonZero::get) / 2).clamp(1, 8);
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.worker_threads(workers).enable_all().build()?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Dev(options) => dev::run(options).await,
            Command::Serve(options) => serve::run(*options).await,
            Command::Found(options) => found::run(options).await,
            Command::Resize(options) => resize::run(options).await,
            Command::Recover(peers) => recover::run(peers).await,
            Command::HandOver(options) => hand_over::run(options).await,
            Command::Versioning(options) => history::versioning(options).await,
            Command::Expiry(options) => history::expiry(options).await,
        }
    });
    // A thread may be waiting on standard input, and would keep the runtime from ending.
    runtime.shutdown_background();
    outcome
}
