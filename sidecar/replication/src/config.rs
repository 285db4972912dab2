use std::convert::Infallible;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use trestle_api::{MAX_REPLICAS, Ordinal, Persistence};
use trestle_client::peer::PeerClient;

use crate::Clock;

pub struct Config {
    pub ordinal: Ordinal,
    /// Where a persisted replica keeps its store. A volatile one has none.
    pub data_dir: Option<PathBuf>,
    pub peers: PeerAddresses,
    pub peer_client: PeerClient,
    pub budget: Budget,
    pub clock: Clock,
}

impl Config {
    /// A volatile replica with no peers, which can be founded as a partition of its own.
    pub fn standalone() -> Self {
        Self {
            ordinal: 0,
            data_dir: None,
            peers: PeerAddresses::Listed(Vec::new()),
            peer_client: PeerClient::plain(),
            budget: Budget::new(Persistence::Volatile, Budget::DEFAULT_MEMORY_BYTES),
            clock: Clock::system(),
        }
    }
}

/// The `host:port` of each ordinal's peer port.
#[derive(Clone, Debug)]
pub enum PeerAddresses {
    Listed(Vec<String>),
    /// One address with `{ordinal}` in it, which holds for any number of replicas.
    Pattern(String),
}

const ORDINAL_PLACEHOLDER: &str = "{ordinal}";

impl PeerAddresses {
    pub(crate) fn of(&self, ordinal: Ordinal) -> Option<String> {
        match self {
            Self::Listed(addresses) => addresses.get(usize::from(ordinal)).cloned(),
            Self::Pattern(pattern) => {
                Some(pattern.replace(ORDINAL_PLACEHOLDER, &ordinal.to_string()))
            }
        }
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (Ordinal, String)> {
        (0..MAX_REPLICAS).map_while(|ordinal| Some((ordinal, self.of(ordinal)?)))
    }
}

impl FromStr for PeerAddresses {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(if text.contains(ORDINAL_PLACEHOLDER) {
            Self::Pattern(text.to_owned())
        } else {
            Self::Listed(text.split(',').map(|address| address.trim().to_owned()).collect())
        })
    }
}

/// How a replica divides its memory. Every bound on its size follows from one limit.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub store: trestle_store::Settings,
    /// The log is never purged below this size.
    pub log_retain_bytes: u64,
    /// The log grows up to this size for the sake of a replica that lags.
    pub log_cap_bytes: u64,
    /// How much of the latest commits is kept for those who follow changes.
    pub feed_bytes: usize,
    /// For large events of streams that their readers have yet to take.
    pub event_bytes: u32,
    /// What all transactions together may hold. Replicating it makes several copies.
    pub transaction_bytes: usize,
    /// For the requests under way. Their large answers get as much, and their large bodies half.
    pub request_bytes: usize,
    /// For the connections of clients.
    pub connection_bytes: usize,
    /// A volatile primary refuses growth once its rows add up to this.
    pub max_data_bytes: Option<u64>,
}

const MIB: u64 = 1 << 20;
/// The program itself, its connections and the requests under way.
const BASELINE_BYTES: u64 = 64 * MIB;

/// Half of it must hold the largest value, with the one that it replaces and history keeps.
const MIN_TRANSACTION_BYTES: u64 = 17 * MIB;

impl Budget {
    pub const DEFAULT_MEMORY_BYTES: u64 = 4096 * MIB;

    pub fn new(persistence: Persistence, memory_bytes: u64) -> Self {
        let share = |part: u64, most: u64| (memory_bytes / part).clamp(MIB, most);
        let size = |bytes: u64| usize::try_from(bytes).unwrap_or(usize::MAX);
        let feed = share(64, 32 * MIB);
        let event_bytes = u32::try_from(share(16, 128 * MIB)).unwrap_or(u32::MAX);
        let transaction_bytes = size(share(8, 1024 * MIB).max(MIN_TRANSACTION_BYTES));
        let request_bytes = size(share(16, 256 * MIB));
        let connection_bytes = size(3 * share(16, 512 * MIB));
        let store = |overlay: u64, cache: u64, flush_seconds| trestle_store::Settings {
            overlay_bytes: size(overlay),
            cache_bytes: size(cache),
            lease_bytes: memory_bytes / 4,
            flush_interval: Duration::from_secs(flush_seconds),
        };
        match persistence {
            Persistence::Persisted => Self {
                store: store(share(12, 64 * MIB), share(8, 64 * MIB), 10),
                log_retain_bytes: 32 * MIB,
                log_cap_bytes: 256 * MIB,
                feed_bytes: size(feed),
                event_bytes,
                transaction_bytes,
                request_bytes,
                connection_bytes,
                max_data_bytes: None,
            },
            Persistence::Volatile => {
                let (overlay, cache) = (share(32, 32 * MIB), share(32, 16 * MIB));
                let log_cap_bytes = share(16, 256 * MIB);
                let reserved = BASELINE_BYTES + feed + 2 * (overlay + cache + log_cap_bytes);
                Self {
                    store: store(overlay, cache, 1),
                    log_retain_bytes: log_cap_bytes.min(32 * MIB) / 4,
                    log_cap_bytes,
                    feed_bytes: size(feed),
                    event_bytes,
                    transaction_bytes,
                    request_bytes,
                    connection_bytes,
                    // Pages can be half empty, and a snapshot install holds a second, dense copy.
                    // A primary installs none, and has that room for its transactions.
                    max_data_bytes: Some(memory_bytes.saturating_sub(reserved) / 4),
                }
            }
        }
    }
}
