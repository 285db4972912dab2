//! Azure's Table API. A hundred neighbouring keys share a PartitionKey, so they can be one batch.

use std::io::{self, Write};
use std::time::{Duration, Instant, SystemTime};
use std::{fmt, mem};

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine};
use memchr::memmem;
use trestle_odata::auth::sign;
use trestle_odata::model::DateTime;

use super::{Keys, Session};
use crate::connection::{Answer, Connection, Request};
use crate::data::{Key, Prefix};
use crate::options::Options;

const JSON: (&str, &str) = ("content-type", "application/json");
const BATCH: (&str, &str) = ("content-type", "multipart/mixed; boundary=batch_1");
const ACCEPT: &str = "application/json;odata=minimalmetadata";
/// A signature is good for fifteen minutes from its date.
const DATE_LIFETIME: Duration = Duration::from_mins(1);

pub struct Table<'o> {
    options: &'o Options,
    connection: Connection,
    key: hmac::Key,
    date: (Instant, String),
    more_properties: String,
    body: Vec<u8>,
}

impl<'o> Session<'o> for Table<'o> {
    async fn connect(options: &'o Options) -> io::Result<Self> {
        let secret = BASE64_STANDARD.decode(&options.key).map_err(io::Error::other)?;
        let key = hmac::Key::new(hmac::HMAC_SHA256, &secret);
        Ok(Self::new(options, Connection::open(options).await?, key))
    }

    fn share(&self) -> Option<Self> {
        Some(Self::new(self.options, self.connection.share()?, self.key.clone()))
    }

    async fn create(&mut self) -> io::Result<()> {
        write!(self.body, r#"{{"TableName":"{}"}}"#, self.options.name)?;
        self.call("POST", "Tables", JSON).await?.success().map(drop)
    }

    async fn count(&mut self) -> io::Result<usize> {
        self.query("$select=RowKey", |page| memmem::find_iter(page, r#""RowKey":"#).count()).await
    }

    async fn write(&mut self, key: Key, value: &str) -> io::Result<()> {
        write!(self.body, r#"{{"Value":"{value}"{}}}"#, self.more_properties)?;
        self.call("PUT", self.entity(key), JSON).await?.success().map(drop)
    }

    async fn read(&mut self, key: Key, prefix: &Prefix) -> io::Result<usize> {
        Ok(prefix.count(self.call("GET", self.entity(key), JSON).await?.success()?))
    }

    async fn write_many(&mut self, keys: impl Keys, value: &str) -> io::Result<()> {
        let Options { address, account, .. } = self.options;
        let mut count = 0;
        write!(
            self.body,
            "--batch_1\r\nContent-Type: multipart/mixed; boundary=changeset_1\r\n\r\n"
        )?;
        for key in keys {
            let entity = self.entity(key);
            write!(
                self.body,
                "--changeset_1\r\nContent-Type: application/http\r\n\
                 Content-Transfer-Encoding: binary\r\n\r\n\
                 PUT http://{address}/{account}/{entity} HTTP/1.1\r\n\
                 Content-Type: application/json\r\nAccept: {ACCEPT}\r\n\r\n\
                 {{\"Value\":\"{value}\"{}}}\r\n",
                self.more_properties
            )?;
            count += 1;
        }
        write!(self.body, "--changeset_1--\r\n--batch_1--\r\n")?;
        // A batch that was refused is answered with 202 too.
        let answer = self.call("POST", "$batch", BATCH).await?.success()?;
        if memmem::find_iter(answer, "HTTP/1.1 204").count() != count {
            return Err(io::Error::other(String::from_utf8_lossy(answer)));
        }
        Ok(())
    }

    async fn read_past(&mut self, key: Key, micros: u64, prefix: &Prefix) -> io::Result<usize> {
        let ((partition, row), time) = (split(key), DateTime::from_unix_micros(micros));
        let filter = format!(
            "$filter=PartitionKey+eq+'{partition}'+and+RowKey+eq+'{row:02}'+and+asof('{time}')"
        );
        self.query(&filter, |page| prefix.count(page)).await
    }

    async fn page(&mut self, first: Key, prefix: &Prefix) -> io::Result<usize> {
        let (name, (partition, _)) = (&self.options.name, split(first));
        let target = format!("{name}()?$filter=PartitionKey%20ge%20'{partition}'");
        Ok(prefix.count(self.call("GET", target, JSON).await?.success()?))
    }

    async fn search(&mut self, prefix: &Prefix) -> io::Result<usize> {
        let filter = format!("$filter=Value%20ge%20'{0}'%20and%20Value%20lt%20'{0}~'", prefix.text);
        self.query(&filter, |page| prefix.count(page)).await
    }

    async fn delete(&mut self, key: Key) -> io::Result<()> {
        self.call("DELETE", self.entity(key), ("if-match", "*")).await?.success_or_absence()
    }
}

impl<'o> Table<'o> {
    fn new(options: &'o Options, connection: Connection, key: hmac::Key) -> Self {
        let text = "x".repeat(options.property_bytes);
        let more_properties: Vec<_> =
            (1..options.properties).map(|i| format!(r#","P{i}":"{text}""#)).collect();
        let more_properties = more_properties.concat();
        Self { options, connection, key, date: now(), more_properties, body: Vec::new() }
    }

    fn entity(&self, key: Key) -> impl fmt::Display + use<'o> {
        let (name, (partition, row)) = (&self.options.name, split(key));
        fmt::from_fn(move |f| write!(f, "{name}(PartitionKey='{partition}',RowKey='{row:02}')"))
    }

    /// Adds up what `count` finds in each page.
    async fn query(&mut self, query: &str, count: impl Fn(&[u8]) -> usize) -> io::Result<usize> {
        let (mut total, mut continuation) = (0, String::new());
        loop {
            let target = format!("{}()?{query}{continuation}", self.options.name);
            let answer = self.call("GET", target, JSON).await?;
            total += count(answer.success()?);
            let Some(partition) = answer.header("x-ms-continuation-nextpartitionkey") else {
                return Ok(total);
            };
            let row = answer.header("x-ms-continuation-nextrowkey").unwrap_or_default();
            continuation = format!("&NextPartitionKey={partition}&NextRowKey={row}");
        }
    }

    /// Sends what has been written to `self.body`.
    async fn call(
        &mut self,
        verb: &'static str,
        target: impl fmt::Display,
        header: (&'static str, &str),
    ) -> io::Result<Answer<'_>> {
        if self.date.0.elapsed() > DATE_LIFETIME {
            self.date = now();
        }
        let (account, date) = (&self.options.account, &self.date.1);
        let target = format!("/{account}/{target}");
        let path = target.split('?').next().unwrap_or_default();
        let signature = sign(&self.key, &format!("{date}\n/{account}{path}"));
        let headers = [
            ("authorization", &*format!("SharedKeyLite {account}:{signature}")),
            ("x-ms-date", date),
            ("x-ms-version", "2019-02-02"),
            ("accept", ACCEPT),
            header,
        ];
        let body = mem::take(&mut self.body);
        self.connection
            .call(Request { verb, target: &target, headers: &headers, body: &body })
            .await
    }
}

fn split(key: Key) -> (u32, u32) {
    (key.number() / 100, key.number() % 100)
}

fn now() -> (Instant, String) {
    (Instant::now(), httpdate::fmt_http_date(SystemTime::now()))
}
