//! Transactions, and finding out how they ended.

use anyhow::Result;
use serde_json::json;
use trestle_api::transactions::{Begun, Committed, Mode, TransactionId, TransactionOptions};

use super::Office;
use super::http::{Client, Miss, Request};
use crate::history::Outcome;
use crate::waiting::{pause, until};

/// Frees the locks of a client that could not reach its transaction to abort it.
const IDLE_TIMEOUT_MS: u32 = 700;
const ASKED_AGAIN: usize = 60;

#[derive(Clone, Copy)]
pub struct Transaction<'a> {
    client: Client<'a>,
    id: TransactionId,
}

impl<'a> Transaction<'a> {
    pub async fn begin(client: Client<'a>, mode: Mode) -> Result<Self, Miss> {
        let idle_timeout_ms = Some(IDLE_TIMEOUT_MS);
        let options = TransactionOptions { mode, idle_timeout_ms, lifetime_ms: None };
        let Begun { id } =
            client.fetch(Request::v1("POST", "transactions").json(&json!(options))).await?;
        Ok(Self { client, id })
    }

    /// For its next call, which any replica may get.
    pub fn client(self) -> Client<'a> {
        let mut client = self.client;
        if rand::random_bool(0.1) {
            client = client.office.any_client().impatient();
        }
        client.transaction = Some(self.id);
        client
    }

    /// Commits what it has written, and goes on asking until it knows the outcome.
    pub async fn commit(self) -> Outcome {
        let office = self.client.office;
        let mut told = commit(self.client.fickle(), self.id).await;
        let outcome = loop {
            if let Some(outcome) = told {
                break outcome;
            }
            pause(0..40).await;
            let client = office.any_client().impatient();
            // An abort must not succeed if the commit does.
            told = if rand::random_bool(0.3) && abort(client, self.id).await {
                Some(Outcome::Refused)
            } else {
                commit(client, self.id).await
            };
        };
        office.endings.borrow_mut().push((self.id, outcome));
        outcome
    }

    pub async fn abort(self) {
        abort(self.client.impatient(), self.id).await;
    }
}

async fn commit(client: Client<'_>, id: TransactionId) -> Option<Outcome> {
    match client.fetch(Request::v1("POST", format!("transactions/{id}/commit"))).await {
        Ok(Committed { version }) => Some(Outcome::Done(version.map(|it| it.0))),
        Err(Miss::Aborted) => Some(Outcome::Refused),
        Err(_) => None,
    }
}

async fn abort(client: Client<'_>, id: TransactionId) -> bool {
    client.send(Request::v1("POST", format!("transactions/{id}/abort"))).await.is_ok()
}

/// Repeats commits from all through the run. Each must give its first outcome.
pub async fn ask_again(office: &Office) -> Result<()> {
    let endings = office.endings.take();
    for &(id, first) in endings.iter().step_by(endings.len() / ASKED_AGAIN + 1) {
        let repeat = async || Ok(commit(office.any_client(), id).await);
        let again = until("the outcome of a commit", repeat).await?;
        if again != first {
            office.surprise(format!("outcomes: transaction {id} was {first:?}, and now {again:?}"));
        }
    }
    Ok(())
}
