//! The command line.

use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, ValueEnum, value_parser};

#[derive(Clone, Copy, ValueEnum)]
pub enum Api {
    /// Azure's Table API, with signed requests
    Table,
    /// Trestle's dictionaries and queues
    Dictionary,
    /// A dictionary, through Trestle's Rust client
    RustClient,
    /// Needs --http2
    Etcd,
    /// As the user postgres, with no password
    Postgresql,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Work {
    /// Create the table or dictionary, and the queue
    Create,
    /// Count the rows
    Count,
    /// Write every key from --first-key on, --passes times
    Fill,
    /// Write random keys
    Upsert,
    /// Read random keys, which must all be there
    Read,
    /// Read or write random keys, by halves
    Mixed,
    /// Write random keys, and delete one for every three
    Churn,
    /// Read random keys as of random times, at which they must have been there
    ReadPast,
    /// Read pages of 1,000 from random keys on
    Scan,
    /// Search all rows for the values that were written with --tag
    Filter,
    /// Lock a random key, read it and write it back with one added, in a transaction
    Increment,
    /// Put an item in the queue, and take one out
    Queue,
}

#[derive(Parser)]
#[command(about)]
pub struct Options {
    pub work: Work,
    #[arg(long, default_value = "table")]
    pub api: Api,
    #[arg(long, value_name = "IP:PORT")]
    pub address: String,
    #[arg(long, default_value = "devstoreaccount1")]
    pub account: String,
    /// The account's key, in base64
    #[arg(long, env = "TRESTLE_BENCH_KEY", hide_env_values = true, default_value = "")]
    pub key: String,
    /// Use TLS, and trust this authority
    #[arg(long, value_name = "FILE")]
    pub ca: Option<PathBuf>,
    /// Use HTTP/2, with all clients on this many connections
    #[arg(long, value_name = "CONNECTIONS", value_parser = value_parser!(u32).range(1..))]
    pub http2: Option<u32>,
    /// Of the table or dictionary
    #[arg(long, default_value = "Bench")]
    pub name: String,

    /// Each has one call under way at a time
    #[arg(long, default_value_t = 64, value_parser = value_parser!(u32).range(1..))]
    pub clients: u32,
    #[arg(long, default_value = "10", value_parser = seconds)]
    pub seconds: Duration,
    /// Seconds of the same load before those, on the same connections
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub warm_up: Option<Duration>,
    /// Make no more than this many calls a second, evenly spaced
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    pub rate: Option<u32>,
    /// Count and repeat a call that fails or takes this long. Otherwise a failure ends the run
    #[arg(long, value_name = "MILLISECONDS")]
    pub retry_after: Option<u64>,

    /// Keys are drawn from this many
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..=900_000_000))]
    pub keys: u32,
    #[arg(long, default_value_t = 0)]
    pub first_key: u32,
    /// Keys in a call: neighbours if it writes, and random ones if it reads
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    pub batch: u32,
    #[arg(long, default_value_t = 1)]
    pub passes: usize,
    #[arg(long, default_value_t = 300)]
    pub value_bytes: usize,
    /// Of an entity: its value, and as many more strings as make up the rest
    #[arg(long, default_value_t = 1)]
    pub properties: u32,
    /// Of each of those strings
    #[arg(long, default_value_t = 8)]
    pub property_bytes: usize,
    /// Tells this run's values from those of others [default: random]
    #[arg(long, value_parser = value_parser!(u32).range(..1_000_000))]
    pub tag: Option<u32>,
    /// Past times are drawn from this one on, in microseconds since 1970
    #[arg(long, default_value_t = 0)]
    pub since: u64,
    #[arg(long, default_value_t = 0)]
    pub until: u64,
}

fn seconds(text: &str) -> Result<Duration, Box<dyn Error + Send + Sync>> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}
