//! Producers and consumers, on a queue of each kind.

use trestle_api::collections::{self, Action, Operation, Page, Results};
use trestle_api::transactions::{IDEMPOTENCY_HEADER, Mode};

use super::http::{Client, Miss, Request};
use super::rows::operations;
use super::transaction::Transaction;
use super::{outcome, pick};
use crate::history::{Call, Id, Outcome, Queue, Stamp};
use crate::waiting::pause;

pub const QUEUES: [Queue; 2] = [Queue::Strict, Queue::Concurrent];

pub fn name(queue: Queue) -> &'static str {
    match queue {
        Queue::Strict => "strict",
        Queue::Concurrent => "concurrent",
    }
}

fn request(queue: Queue, action: Action) -> Request {
    operations(vec![Operation { collection: name(queue).to_owned(), action }])
}

pub async fn produce(client: Client<'_>) {
    let (queue, item, start) = (pick(&QUEUES), client.office.new_id(), client.office.now());
    let enqueue = || request(queue, Action::Enqueue { values: vec![item.to_string().into()] });
    let call = Call::Enqueue { queue, item };
    if rand::random_bool(0.6) {
        let result = send(client.fickle(), enqueue()).await;
        return client.record("enqueue", start, call, outcome(result));
    }
    let enqueue = || enqueue().header(IDEMPOTENCY_HEADER, item);
    let mut result = send(client.fickle(), enqueue()).await;
    while result.is_err() {
        pause(0..40).await;
        result = send(client.office.any_client().impatient(), enqueue()).await;
    }
    client.record("enqueue, repeated under a key", start, call, outcome(result));
}

async fn send(client: Client<'_>, request: Request) -> Result<Option<Stamp>, Miss> {
    Ok(client.fetch::<Results>(request).await?.version.map(|it| it.0))
}

pub async fn consume(client: Client<'_>) {
    let (queue, start) = (pick(&QUEUES), client.office.now());
    let (mut items, mut outcome) = (Vec::new(), Outcome::Refused);
    if let Ok(transaction) = Transaction::begin(client, Mode::ReadWrite).await {
        if let Ok(taken) = dequeue(transaction.client(), queue).await {
            outcome = if taken.is_empty() { Outcome::Done(None) } else { Outcome::Refused };
            items = taken;
        }
        // Some work fails, and its items must come back.
        if items.is_empty() || rand::random_bool(0.1) {
            transaction.abort().await;
        } else {
            outcome = transaction.commit().await;
        }
    }
    client.record("dequeue, in a transaction", start, Call::Dequeue { queue, items }, outcome);
}

async fn dequeue(client: Client<'_>, queue: Queue) -> Result<Vec<Id>, Miss> {
    let action = Action::Dequeue { max: Some(rand::random_range(1..8)), wait_ms: None };
    match &client.fetch::<Results>(request(queue, action)).await?.results[..] {
        [collections::Outcome::Items(items)] => items.iter().map(|it| client.parse(it)).collect(),
        other => Err(client.surprised_by(format!("{other:?} from a dequeue"))),
    }
}

/// Head first.
pub async fn items(client: Client<'_>, queue: Queue) -> Result<Vec<Id>, Miss> {
    let (mut items, mut query) = (Vec::new(), String::new());
    loop {
        let request = Request::v1("GET", format!("queues/{}/items{query}", name(queue)));
        let Page { entries, cursor } = client.fetch(request).await?;
        for entry in entries {
            items.push(client.parse(&entry.value.unwrap_or_default())?);
        }
        let Some(cursor) = cursor else { return Ok(items) };
        query = format!("?cursor={cursor}");
    }
}
