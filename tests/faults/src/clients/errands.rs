//! Calls that serve the run itself, and are no part of its history.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use http::StatusCode;
use serde_json::json;
use trestle_api::ReplicaStatus;
use trestle_api::collections::{Entry, Kind, Page};
use trestle_odata::limits::CLOCK_SKEW;

use super::http::{Client, Miss, Request};
use super::{Office, bank, queues, registers};
use crate::history::{Queue, Versioned};
use crate::waiting::until;

/// Gives a snapshot some size, and is written over and over to fill the log.
pub const BALLAST_BYTES: u64 = BALLAST_VALUES * BALLAST_VALUE_BYTES as u64;
const BALLAST_VALUES: u64 = 8;
const BALLAST_VALUE_BYTES: usize = 250_000;

/// Makes the tables and collections, and opens the accounts.
pub async fn prepare(office: &Office) -> Result<()> {
    let attempt = async || {
        let client = office.any_client();
        let dictionaries = [registers::NAME, bank::NAME, "ballast", "probes"];
        let queues = [(Queue::Strict, Kind::Queue), (Queue::Concurrent, Kind::ConcurrentQueue)];
        let queues = queues.map(|(queue, kind)| (queues::name(queue), kind));
        for (name, kind) in dictionaries.map(|it| (it, Kind::Dictionary)).into_iter().chain(queues)
        {
            let request = Request::v1("PUT", format!("collections/{name}"));
            client.send(request.json(&json!({"kind": kind}))).await?;
        }
        for name in [registers::NAME, bank::NAME] {
            let request = Request::table("POST", "Tables").json(&json!({"TableName": name}));
            let status = client.exchange(request).await?.status();
            if ![StatusCode::CREATED, StatusCode::CONFLICT].contains(&status) {
                return Err(Miss::Refused);
            }
        }
        for account in 0..bank::ACCOUNTS {
            bank::set_balance(client, account, bank::OPENING_BALANCE).await?;
        }
        Ok(())
    };
    until("the first writes", async || Ok(attempt().await.ok())).await
}

impl Client<'_> {
    pub async fn status(self) -> Result<ReplicaStatus, Miss> {
        self.fetch(Request::v1("GET", "replica")).await
    }

    /// A write that waits for no other client's lock.
    pub async fn probe(self) -> Result<(), Miss> {
        let key = self.office.new_id();
        self.send(Request::v1("PUT", format!("dictionaries/probes/keys/{key}"))).await.map(drop)
    }

    pub async fn write_ballast(self) -> Result<(), Miss> {
        for key in 0..BALLAST_VALUES {
            let request = Request::v1("PUT", format!("dictionaries/ballast/keys/{key}"));
            let pattern = self.office.new_id().to_be_bytes();
            self.send(request.body(pattern.repeat(BALLAST_VALUE_BYTES / pattern.len()))).await?;
        }
        Ok(())
    }

    pub(super) async fn ballast(self) -> Result<Vec<Versioned<u32>>, Miss> {
        let page: Page = self.fetch(Request::v1("GET", "dictionaries/ballast/entries")).await?;
        let checksum = |entry: Entry| Versioned {
            value: crc32fast::hash(&entry.value.unwrap_or_default()),
            stamp: entry.version.map_or(0, |it| it.0),
        };
        Ok(page.entries.into_iter().map(checksum).collect())
    }

    /// Asks with a signature whose date is too far off for a true clock, but not for one that has
    /// moved by `seconds`. Gives nothing if there is no answer.
    pub async fn has_clock_off_by(mut self, seconds: i32) -> Option<bool> {
        let distance = CLOCK_SKEW + Duration::from_secs(seconds.unsigned_abs().into()) / 2;
        let now = SystemTime::now();
        let date = Some(if seconds < 0 { now - distance } else { now + distance });
        self.is_stale = true;
        let response = self.exchange(Request { date, ..Request::table("GET", "Tables") }).await;
        Some(response.ok()?.status() != StatusCode::FORBIDDEN)
    }
}
