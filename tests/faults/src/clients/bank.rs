//! Transfers between accounts, of which half are entities and half are keys of a dictionary.

use serde::Deserialize;
use serde_json::json;
use trestle_api::transactions::Mode;

use super::http::{Client, Miss};
use super::rows::Rows;
use super::transaction::Transaction;
use crate::history::{Api, Call, Change, Condition, Effect, Group, Outcome, Slot, Versioned};
use crate::waiting::pause;

pub const NAME: &str = "accounts";
pub const ACCOUNTS: usize = 6;
pub const OPENING_BALANCE: i64 = 1_000_000;

#[derive(Debug, PartialEq, Eq, Deserialize)]
pub struct Account {
    pub balance: i64,
}

fn place(account: usize) -> (Group, Slot) {
    let api = if account < ACCOUNTS / 2 { Api::Table } else { Api::Dictionary };
    (Group { api, number: 0 }, account)
}

pub async fn set_balance(client: Client<'_>, account: usize, balance: i64) -> Result<(), Miss> {
    let (group, slot) = place(account);
    let change = Change { slot, effect: Effect::Replace, condition: Condition::Always };
    Rows { client, name: NAME }
        .write(group, &[(change, json!({"balance": balance}))])
        .await
        .map(drop)
}

/// In the order of the accounts.
pub async fn accounts<'a>(
    client: impl Fn() -> Client<'a>,
) -> Result<Vec<Versioned<Account>>, Miss> {
    let mut accounts = Vec::new();
    for api in [Api::Table, Api::Dictionary] {
        accounts.extend(Rows { client: client(), name: NAME }.list(api, None).await?.into_values());
    }
    Ok(accounts)
}

pub async fn transfer(client: Client<'_>) {
    // So that faults find transactions that have only their commit left.
    let think = async {
        if rand::random_bool(0.25) {
            pause(0..150).await;
        }
    };
    transfer_around(client, rand::random_range(..ACCOUNTS), think).await;
}

/// Commits a transfer only after `interlude`, and after a rival from the same account. If the
/// interlude ends the primary's term, the locks are gone, and the first must fail.
pub async fn straddle<T>(client: Client<'_>, interlude: impl Future<Output = T>) -> T {
    let from = rand::random_range(..ACCOUNTS);
    let interlude_and_rival = async {
        let output = interlude.await;
        transfer_around(client.impatient(), from, async {}).await;
        output
    };
    transfer_around(client, from, interlude_and_rival).await
}

/// Runs `interlude` between the last write and the commit.
async fn transfer_around<T>(
    client: Client<'_>,
    from: usize,
    interlude: impl Future<Output = T>,
) -> T {
    let to = (from + rand::random_range(1..ACCOUNTS)) % ACCOUNTS;
    let (amount, start) = (rand::random_range(1..1000), client.office.now());
    let mut booked = Transaction::begin(client, Mode::ReadWrite).await.ok();
    if let Some(transaction) = booked
        && book(transaction, [(from, -amount), (to, amount)]).await.is_err()
    {
        transaction.abort().await;
        booked = None;
    }
    let output = interlude.await;
    let outcome = match booked {
        Some(transaction) => transaction.commit().await,
        None => Outcome::Refused,
    };
    client.record(
        "transfer, in a transaction",
        start,
        Call::Transfer { from, to, amount },
        outcome,
    );
    output
}

/// Locks in no set order and with either kind of lock, so there are waits and deadlocks.
async fn book(transaction: Transaction<'_>, entries: [(usize, i64); 2]) -> Result<(), Miss> {
    for (account, amount) in entries {
        let ((group, slot), client) = (place(account), transaction.client());
        let found = Rows { client, name: NAME }.get(group, slot, rand::random_bool(0.8)).await?;
        let Account { balance } = found.ok_or_else(|| client.surprised_by("no account"))?.value;
        set_balance(transaction.client(), account, balance + amount).await?;
    }
    Ok(())
}

pub async fn audit(client: Client<'_>) {
    let start = client.office.now();
    let (mut balances, mut outcome) = (Vec::new(), Outcome::Refused);
    if let Ok(snapshot) = Transaction::begin(client, Mode::Snapshot).await {
        if let Ok(accounts) = accounts(|| snapshot.client()).await {
            balances.extend(accounts.iter().map(|account| account.value.balance));
            outcome = Outcome::Done(None);
        }
        snapshot.abort().await;
    }
    client.record("audit, in a snapshot", start, Call::Audit { balances }, outcome);
}
