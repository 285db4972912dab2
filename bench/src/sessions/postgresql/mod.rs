//! PostgreSQL, with prepared statements.

mod wire;

use std::io;

use self::wire::{Wire, text_array};
use super::{Keys, Session};
use crate::data::{Key, Prefix};
use crate::options::Options;

const TABLE: &str = r#"CREATE TABLE bench (key text COLLATE "C" PRIMARY KEY, value text)"#;
const QUEUE: &str = "CREATE TABLE queue (id bigserial PRIMARY KEY, value text)";
const WRITE: &str = "INSERT INTO bench VALUES ($1, $2) \
    ON CONFLICT (key) DO UPDATE SET value = excluded.value";
const WRITE_MANY: &str = "INSERT INTO bench SELECT unnest($1::text[]), unnest($2::text[]) \
    ON CONFLICT (key) DO UPDATE SET value = excluded.value";
const READ: &str = "SELECT value FROM bench WHERE key = $1";
const READ_MANY: &str = "SELECT key, value FROM bench WHERE key = ANY ($1)";
const READ_LOCKED: &str = "SELECT value FROM bench WHERE key = $1 FOR UPDATE";
const UPDATE: &str = "UPDATE bench SET value = $2 WHERE key = $1";
const PAGE: &str = "SELECT json_agg(page) \
    FROM (SELECT key, value FROM bench WHERE key >= $1 ORDER BY key LIMIT 1000) page";
const ENQUEUE: &str = "INSERT INTO queue (value) VALUES ($1)";
const DEQUEUE: &str = "DELETE FROM queue \
    WHERE id = (SELECT id FROM queue ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING value";

pub struct PostgreSql(Wire);

impl Session<'_> for PostgreSql {
    async fn connect(options: &Options) -> io::Result<Self> {
        Wire::open(&options.address).await.map(Self)
    }

    async fn create(&mut self) -> io::Result<()> {
        self.0.run(TABLE, &[]).await?;
        self.0.run(QUEUE, &[]).await.map(drop)
    }

    async fn count(&mut self) -> io::Result<usize> {
        Ok(serde_json::from_slice(self.0.run("SELECT count(*) FROM bench", &[]).await?.value()?)?)
    }

    async fn write(&mut self, key: Key, value: &str) -> io::Result<()> {
        self.0.run(WRITE, &[&key.bytes(), value.as_bytes()]).await.map(drop)
    }

    async fn read(&mut self, key: Key, prefix: &Prefix) -> io::Result<usize> {
        Ok(prefix.count(self.0.run(READ, &[&key.bytes()]).await?.0))
    }

    async fn write_many(&mut self, keys: impl Keys, value: &str) -> io::Result<()> {
        let keys: Vec<_> = keys.map(Key::bytes).collect();
        let values = text_array(&vec![value; keys.len()]);
        self.0.run(WRITE_MANY, &[&text_array(&keys), &values]).await.map(drop)
    }

    async fn read_many(&mut self, keys: impl Keys, prefix: &Prefix) -> io::Result<usize> {
        let keys: Vec<_> = keys.map(Key::bytes).collect();
        Ok(prefix.count(self.0.run(READ_MANY, &[&text_array(&keys)]).await?.0))
    }

    async fn page(&mut self, first: Key, prefix: &Prefix) -> io::Result<usize> {
        Ok(prefix.count(self.0.run(PAGE, &[&first.bytes()]).await?.0))
    }

    async fn update(&mut self, key: Key, change: impl Fn(&[u8]) -> String) -> io::Result<()> {
        let key = key.bytes();
        self.0.run("BEGIN", &[]).await?;
        let value = change(self.0.run(READ_LOCKED, &[&key]).await?.value()?);
        self.0.run(UPDATE, &[&key, value.as_bytes()]).await?;
        self.0.run("COMMIT", &[]).await.map(drop)
    }

    async fn enqueue(&mut self, value: &str) -> io::Result<()> {
        self.0.run(ENQUEUE, &[value.as_bytes()]).await.map(drop)
    }

    async fn dequeue(&mut self, prefix: &Prefix) -> io::Result<usize> {
        Ok(prefix.count(self.0.run(DEQUEUE, &[]).await?.0))
    }
}
