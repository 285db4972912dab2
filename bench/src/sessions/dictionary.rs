//! Trestle's dictionaries, concurrent queues and transactions, under `/v1`.

use std::io::{self, Write};

use base64::display::Base64Display;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::{Keys, Session};
use crate::connection::{Answer, Connection, Request};
use crate::data::{Key, Prefix};
use crate::options::Options;

pub struct Dictionary<'o> {
    name: &'o str,
    connection: Connection,
    authorization: String,
    transaction: Option<String>,
}

impl<'o> Session<'o> for Dictionary<'o> {
    async fn connect(options: &'o Options) -> io::Result<Self> {
        let (connection, authorization) =
            (Connection::open(options).await?, format!("Bearer {}", options.key));
        Ok(Self { name: &options.name, connection, authorization, transaction: None })
    }

    fn share(&self) -> Option<Self> {
        let (connection, authorization) = (self.connection.share()?, self.authorization.clone());
        Some(Self { name: self.name, connection, authorization, transaction: None })
    }

    async fn create(&mut self) -> io::Result<()> {
        let target = format!("/v1/collections/{}", self.name);
        self.call("PUT", &target, br#"{"kind":"dictionary"}"#).await?;
        self.call("PUT", &(target + "Queue"), br#"{"kind":"concurrentQueue"}"#).await.map(drop)
    }

    async fn count(&mut self) -> io::Result<usize> {
        let answer = self.call("GET", &format!("/v1/collections/{}/count", self.name), b"").await?;
        Ok(serde_json::from_value(field(answer, "count")?)?)
    }

    async fn write(&mut self, key: Key, value: &str) -> io::Result<()> {
        self.call("PUT", &self.target(key), value.as_bytes()).await.map(drop)
    }

    async fn read(&mut self, key: Key, prefix: &Prefix) -> io::Result<usize> {
        Ok(prefix.count(self.call("GET", &self.target(key), b"").await?))
    }

    async fn write_many(&mut self, keys: impl Keys, value: &str) -> io::Result<()> {
        let value = format!(r#","value":"{}""#, BASE64_STANDARD.encode(value));
        self.operations("set", keys, &value).await.map(drop)
    }

    async fn read_many(&mut self, keys: impl Keys, prefix: &Prefix) -> io::Result<usize> {
        Ok(prefix.count_in_base64(self.operations("get", keys, "").await?))
    }

    async fn read_past(&mut self, key: Key, micros: u64, prefix: &Prefix) -> io::Result<usize> {
        let target = format!("/v1/dictionaries/{}/history?key={key}&asOf={micros}", self.name);
        Ok(prefix.count_in_base64(self.call("GET", &target, b"").await?))
    }

    async fn page(&mut self, first: Key, prefix: &Prefix) -> io::Result<usize> {
        let target = format!("/v1/dictionaries/{}/entries?from={first}", self.name);
        Ok(prefix.count_in_base64(self.call("GET", &target, b"").await?))
    }

    async fn delete(&mut self, key: Key) -> io::Result<()> {
        self.send("DELETE", &self.target(key), b"").await?.success_or_absence()
    }

    async fn update(&mut self, key: Key, change: impl Fn(&[u8]) -> String) -> io::Result<()> {
        let id = field(self.call("POST", "/v1/transactions", b"").await?, "id")?;
        let id: String = serde_json::from_value(id)?;
        let commit = format!("/v1/transactions/{id}/commit");
        self.transaction = Some(id);
        let value = change(self.call("GET", &(self.target(key) + "?lock=update"), b"").await?);
        self.write(key, &value).await?;
        self.transaction = None;
        self.call("POST", &commit, b"").await.map(drop)
    }

    async fn enqueue(&mut self, value: &str) -> io::Result<()> {
        let target = format!("/v1/queues/{}Queue/enqueue", self.name);
        self.call("POST", &target, value.as_bytes()).await.map(drop)
    }

    async fn dequeue(&mut self, prefix: &Prefix) -> io::Result<usize> {
        let target = format!("/v1/queues/{}Queue/dequeue", self.name);
        Ok(prefix.count(self.call("POST", &target, b"").await?))
    }
}

impl Dictionary<'_> {
    fn target(&self, key: Key) -> String {
        format!("/v1/dictionaries/{}/keys/{key}", self.name)
    }

    /// The same operation on each key, in one request.
    async fn operations(
        &mut self,
        operation: &str,
        keys: impl Keys,
        more: &str,
    ) -> io::Result<&[u8]> {
        let (name, mut body) = (self.name, br#"{"operations":["#.to_vec());
        for key in keys.map(Key::bytes) {
            let key = Base64Display::new(&key, &BASE64_STANDARD);
            write!(body, r#"{{"collection":"{name}","{operation}":{{"key":"{key}"{more}}}}},"#)?;
        }
        body.pop();
        body.extend(b"]}");
        self.call("POST", "/v1/operations", &body).await
    }

    async fn call(&mut self, verb: &'static str, target: &str, body: &[u8]) -> io::Result<&[u8]> {
        self.send(verb, target, body).await?.success()
    }

    async fn send(
        &mut self,
        verb: &'static str,
        target: &str,
        body: &[u8],
    ) -> io::Result<Answer<'_>> {
        let authorization = ("authorization", self.authorization.as_str());
        let headers: &[_] = match &self.transaction {
            Some(id) => &[authorization, ("trestle-transaction", id)],
            None => &[authorization],
        };
        self.connection.call(Request { verb, target, headers, body }).await
    }
}

fn field(answer: &[u8], name: &str) -> io::Result<Value> {
    Ok(serde_json::from_slice::<Value>(answer)?.get_mut(name).map(Value::take).unwrap_or_default())
}
