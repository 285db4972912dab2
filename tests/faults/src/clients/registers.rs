//! Reads and writes of a few rows that all clients fight over.

use serde_json::json;

use super::http::Client;
use super::rows::Rows;
use super::{outcome, pick};
use crate::history::{
    Api, Call, Change, Condition, Effect, Group, Outcome, Row, SLOTS, Slot, Time, Versioned,
};

pub const NAME: &str = "registers";
/// All then move on to new rows. That keeps each history short enough to check, and leaves rows
/// behind in which no later write can hide a lost one.
const GROUP_LIFETIME: Time = 1_000_000;

fn current_group(client: Client, api: Api) -> Group {
    Group { api, number: client.office.now() / GROUP_LIFETIME }
}

fn noun(api: Api) -> &'static str {
    match api {
        Api::Table => "entity",
        Api::Dictionary => "key",
    }
}

pub async fn read(client: Client<'_>) {
    let mut group = current_group(client, pick(&[Api::Table, Api::Dictionary]));
    group.number = (group.number - pick(&[0, 0, 0, 0, 1, 2])).max(0);
    if rand::random_bool(0.5) {
        read_one(client, group, rand::random_range(..SLOTS)).await;
        return;
    }
    let start = client.office.now();
    let listing = Rows { client, name: NAME }.list(group.api, Some(group.number)).await.ok();
    let rows =
        listing.map(|it| (0..SLOTS).map(|at| (at, it.get(&(group.number, at)).copied())).collect());
    record_read(client, "query", start, group, rows);
}

/// The primary answers this from what it has decided, and so must make sure that it still is one.
pub async fn read_under_lock(client: Client<'_>) {
    let (group, slot) = (current_group(client, Api::Dictionary), rand::random_range(..SLOTS));
    let start = client.office.now();
    let row = Rows { client: client.impatient(), name: NAME }.get(group, slot, true).await.ok();
    record_read(client, "read under a lock", start, group, row.map(|row| vec![(slot, row)]));
}

async fn read_one(client: Client<'_>, group: Group, slot: Slot) -> Option<Versioned<Row>> {
    let start = client.office.now();
    let row = Rows { client, name: NAME }.get(group, slot, false).await.ok();
    record_read(client, "read", start, group, row.map(|row| vec![(slot, row)]));
    row.flatten()
}

type Seen = Vec<(Slot, Option<Versioned<Row>>)>;

fn record_read(client: Client, verb: &str, start: Time, group: Group, rows: Option<Seen>) {
    let outcome = if rows.is_some() { Outcome::Done(None) } else { Outcome::Refused };
    let call = Call::Read { group, rows: rows.unwrap_or_default() };
    client.record(format!("{} {verb}", noun(group.api)), start, call, outcome);
}

pub async fn write(client: Client<'_>, api: Api) {
    let (group, id) = (current_group(client, api), client.office.new_id());
    let mut changes = Vec::new();
    for &slot in pick::<&[Slot]>(&[&[0], &[0], &[1], &[1], &[0, 1], &[1, 0]]) {
        changes.push(any_change(client, group, slot).await);
    }
    let with_value = |change: &Change| match change.effect {
        Effect::Merge => (*change, json!({"by": id})),
        Effect::Replace | Effect::Delete => (*change, json!({"by": id, "base": id})),
    };
    let sent: Vec<_> = changes.iter().map(with_value).collect();
    let (name, start) = (format!("{} {}", noun(api), verb(&changes)), client.office.now());
    let result = Rows { client: client.fickle(), name: NAME }.write(group, &sent).await;
    client.record(name, start, Call::Write { group, id, changes }, outcome(result));
}

async fn any_change(client: Client<'_>, group: Group, slot: Slot) -> Change {
    let merge = if group.api == Api::Table { Effect::Merge } else { Effect::Replace };
    let (effect, mut condition) = pick(&[
        (Effect::Replace, Condition::Always),
        (Effect::Replace, Condition::Absent),
        (Effect::Replace, Condition::Present),
        (merge, Condition::Always),
        (merge, Condition::Present),
        (Effect::Delete, Condition::Present),
    ]);
    if condition == Condition::Present
        && rand::random_bool(0.6)
        && let Some(seen) = read_one(client, group, slot).await
    {
        condition = Condition::Unchanged(seen.value.by, seen.stamp);
        // Gives others a chance to get in between.
        crate::waiting::pause(0..20).await;
    }
    Change { slot, effect, condition }
}

fn verb(changes: &[Change]) -> &'static str {
    let [change] = changes else { return "batch" };
    match (change.effect, change.condition) {
        (_, Condition::Unchanged(..)) => "write if unchanged",
        (_, Condition::Absent) => "insert",
        (Effect::Replace, _) => "replace or upsert",
        (Effect::Merge, _) => "merge",
        (Effect::Delete, _) => "delete",
    }
}
