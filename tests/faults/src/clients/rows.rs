//! Entities and dictionary keys as one kind of thing: JSON in a slot of a group.

use std::collections::BTreeMap;
use std::fmt::Write;

use bytes::Bytes;
use http::Response;
use http::header::ETAG;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use trestle_api::collections::{self, Action, Operation, Operations, Page, Results, Version};
use trestle_api::transactions::LOCK_HEADER;
use trestle_odata::model::{DateTime, etag};

use super::http::{Client, Miss, Request};
use crate::history::{Api, Change, Condition, Effect, Group, Slot, Stamp, Versioned};

/// A table and a dictionary of one name.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub client: Client<'a>,
    pub name: &'static str,
}

/// By the number of the group, and the slot.
pub type Listing<T> = BTreeMap<(i64, Slot), Versioned<T>>;

impl Rows<'_> {
    fn at(self, verb: &'static str, Group { api, number }: Group, slot: Slot) -> Request {
        let name = self.name;
        match api {
            Api::Table => {
                Request::table(verb, format!("{name}(PartitionKey='{number}',RowKey='{slot}')"))
            }
            Api::Dictionary => {
                Request::v1(verb, format!("dictionaries/{name}/keys/{number}-{slot}"))
            }
        }
    }

    /// In a transaction it takes a shared lock, unless it is `for_update`.
    pub async fn get<T: DeserializeOwned>(
        self,
        group: Group,
        slot: Slot,
        for_update: bool,
    ) -> Result<Option<Versioned<T>>, Miss> {
        let mut request = self.at("GET", group, slot);
        match group.api {
            Api::Table if for_update => request = request.header(LOCK_HEADER, "update"),
            Api::Dictionary if for_update => request.target += "?lock=update",
            _ => {}
        }
        let response = match self.client.send(request).await {
            Err(Miss::Rejected) => return Ok(None),
            response => response?,
        };
        let stamp = stamp_of(&response).ok_or_else(|| self.client.surprised_by("no ETag"))?;
        Ok(Some(Versioned { value: self.client.parse(response.body())?, stamp }))
    }

    /// One group or all, which must fit a page.
    pub async fn list<T: DeserializeOwned>(
        self,
        api: Api,
        group: Option<i64>,
    ) -> Result<Listing<T>, Miss> {
        #[derive(Deserialize)]
        struct Entities {
            value: Vec<Value>,
        }
        let Self { client, name } = self;
        let rows: Option<_> = if api == Api::Table {
            let filter = group.map(|it| format!("?$filter=PartitionKey%20eq%20'{it}'"));
            let request = Request::table("GET", format!("{name}(){}", filter.unwrap_or_default()));
            client.fetch::<Entities>(request).await?.value.iter().map(from_entity).collect()
        } else {
            let prefix = group.map(|it| format!("?prefix={it}-")).unwrap_or_default();
            let request = Request::v1("GET", format!("dictionaries/{name}/entries{prefix}"));
            client.fetch::<Page>(request).await?.entries.iter().map(from_entry).collect()
        };
        rows.ok_or_else(|| client.surprised_by(format!("a row of {name} that nobody wrote")))
    }

    /// Makes all the changes or none. Several are a batch.
    pub async fn write(
        self,
        group: Group,
        changes: &[(Change, Value)],
    ) -> Result<Option<Stamp>, Miss> {
        match (changes, group.api) {
            ([(change, value)], _) => {
                Ok(stamp_of(&self.client.send(self.single(group, *change, value)).await?))
            }
            (_, Api::Table) => self.change_set(group, changes).await,
            (_, Api::Dictionary) => self.operations(group, changes).await,
        }
    }

    fn single(self, group: Group, change: Change, value: &Value) -> Request {
        let verb = match change.effect {
            Effect::Replace => "PUT",
            Effect::Merge => "PATCH",
            Effect::Delete => "DELETE",
        };
        let request = self.at(verb, group, change.slot);
        let request = match (change.condition, group.api) {
            (Condition::Always, _) => request,
            (Condition::Present, _) => request.header("if-match", "*"),
            (Condition::Absent, Api::Dictionary) => request.header("if-none-match", "*"),
            (Condition::Absent, Api::Table) => {
                let mut entity = value.clone();
                entity["PartitionKey"] = json!(group.number.to_string());
                entity["RowKey"] = json!(change.slot.to_string());
                return Request::table("POST", self.name).json(&entity);
            }
            (Condition::Unchanged(_, stamp), Api::Dictionary) => {
                request.header("if-match", format!("\"{stamp}\""))
            }
            (Condition::Unchanged(_, stamp), Api::Table) => {
                let etag = etag::format(DateTime::from_unix_micros(stamp));
                request.header("if-match", String::from_utf8_lossy(&etag))
            }
        };
        if change.effect == Effect::Delete { request } else { request.json(value) }
    }

    async fn change_set(
        self,
        group: Group,
        changes: &[(Change, Value)],
    ) -> Result<Option<Stamp>, Miss> {
        let mut text = "--batch\nContent-Type: multipart/mixed; boundary=set\n\n".to_owned();
        for (change, value) in changes {
            let Request { verb, target, headers, body, .. } = self.single(group, *change, value);
            let headers = headers.iter().map(|(name, value)| format!("{name}: {value}"));
            let (headers, body) =
                (headers.collect::<Vec<_>>().join("\n"), String::from_utf8_lossy(&body));
            text += "--set\nContent-Type: application/http\n\n";
            let _ = writeln!(text, "{verb} http://lab{target} HTTP/1.1\n{headers}\n\n{body}");
        }
        let request = Request::table("POST", "$batch")
            .header("content-type", "multipart/mixed; boundary=batch")
            .body((text + "--set--\n--batch--\n").replace('\n', "\r\n"));

        let response = self.client.send(request).await?;
        let text = String::from_utf8_lossy(response.body());
        if let Some(error) = text.lines().find(|line| line.contains("odata.error")) {
            return Err(self.client.miss_in("a batch", error.as_bytes()));
        }
        if text.matches("HTTP/1.1 20").count() != changes.len() {
            return Err(self.client.surprised_by(text));
        }
        Ok(text.lines().find_map(|line| stamp_in(line.strip_prefix("ETag: ")?)))
    }

    async fn operations(
        self,
        group: Group,
        changes: &[(Change, Value)],
    ) -> Result<Option<Stamp>, Miss> {
        let operation = |(change, value): &(Change, Value)| {
            let key = format!("{}-{}", group.number, change.slot).into();
            let condition = match change.condition {
                Condition::Always => None,
                Condition::Absent => Some(collections::Condition::Absent),
                Condition::Present => Some(collections::Condition::Present),
                Condition::Unchanged(_, it) => Some(collections::Condition::Version(Version(it))),
            };
            let action = match change.effect {
                Effect::Delete => Action::Remove { key, condition },
                _ => Action::Set { key, value: value.to_string().into(), condition },
            };
            Operation { collection: self.name.to_owned(), action }
        };
        let results = self.client.fetch(operations(changes.iter().map(operation).collect()));
        results.await.map(|Results { version, .. }| version.map(|it| it.0))
    }
}

pub fn operations(operations: Vec<Operation>) -> Request {
    Request::v1("POST", "operations").json(&json!(Operations { operations }))
}

fn stamp_of(response: &Response<Bytes>) -> Option<Stamp> {
    stamp_in(response.headers().get(ETAG)?.to_str().ok()?)
}

fn stamp_in(tag: &str) -> Option<Stamp> {
    etag::parse(tag).map(DateTime::unix_micros).or_else(|| tag.trim_matches('"').parse().ok())
}

fn from_entity<T: DeserializeOwned>(entity: &Value) -> Option<((i64, Slot), Versioned<T>)> {
    let text = |name: &str| entity[name].as_str();
    let place = (text("PartitionKey")?.parse().ok()?, text("RowKey")?.parse().ok()?);
    let stamp = DateTime::parse(text("Timestamp")?)?.unix_micros();
    Some((place, Versioned { value: T::deserialize(entity).ok()?, stamp }))
}

fn from_entry<T: DeserializeOwned>(
    entry: &collections::Entry,
) -> Option<((i64, Slot), Versioned<T>)> {
    let (number, slot) = str::from_utf8(&entry.key).ok()?.split_once('-')?;
    let value = serde_json::from_slice(entry.value.as_ref()?).ok()?;
    Some(((number.parse().ok()?, slot.parse().ok()?), Versioned { value, stamp: entry.version?.0 }))
}
