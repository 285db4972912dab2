//! All that the clients have left on one replica.

use std::collections::BTreeMap;

use super::bank::{self, Account};
use super::http::{Client, Miss};
use super::queues::{self, QUEUES};
use super::registers;
use super::rows::{Listing, Rows};
use crate::history::{Api, Id, Queue, Row, Versioned};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Contents {
    pub registers: BTreeMap<Api, Listing<Row>>,
    pub accounts: Vec<Versioned<Account>>,
    pub queues: BTreeMap<Queue, Vec<Id>>,
    /// A checksum of each value.
    pub ballast: Vec<Versioned<u32>>,
}

impl Contents {
    pub async fn of(mut client: Client<'_>) -> Result<Self, Miss> {
        client.is_stale = true;
        let (accounts, ballast) = (bank::accounts(|| client).await?, client.ballast().await?);
        let mut contents = Self { accounts, ballast, ..Self::default() };
        for api in [Api::Table, Api::Dictionary] {
            let rows = Rows { client, name: registers::NAME };
            contents.registers.insert(api, rows.list(api, None).await?);
        }
        for queue in QUEUES {
            contents.queues.insert(queue, queues::items(client, queue).await?);
        }
        Ok(contents)
    }
}
