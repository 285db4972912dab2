//! One replica as a server: its three ports, its keys and its certificates.
//!
//! | Port   | Who calls it            | What it serves                       |
//! |--------|-------------------------|--------------------------------------|
//! | client | applications            | the Table API, and `/v1`             |
//! | peer   | replicas, the operator  | Raft, forwarded writes and founding  |
//! | probe  | the kubelet             | `/livez` and `/readyz`               |

mod account;
mod admin;
mod answer;
mod aside;
mod body;
mod credentials;
mod error;
mod files;
mod headers;
mod listener;
mod metrics;
mod ports;
mod probes;
mod relay;
mod replica;
mod seats;
mod settings;
mod socket;
mod table_api;
mod v1;

pub use credentials::peer_client;
pub use error::Error;
pub use replica::run;
pub use settings::{AccountSource, Settings};
