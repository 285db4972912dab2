//! How each system is asked for each kind of call.

mod dictionary;
mod etcd;
mod postgresql;
mod rust_client;
mod table;

use std::io;

pub use self::dictionary::Dictionary;
pub use self::etcd::Etcd;
pub use self::postgresql::PostgreSql;
pub use self::rust_client::RustClient;
pub use self::table::Table;
use crate::data::{Key, Prefix};
use crate::options::Options;

/// One client of a system. Reads are linearizable, and give the number of values with the prefix.
#[expect(unused_variables, reason = "the defaults are for calls that a system lacks")]
pub trait Session<'o>: Sized {
    async fn connect(options: &'o Options) -> io::Result<Self>;

    /// Another client on the same connection, if the protocol allows it.
    fn share(&self) -> Option<Self> {
        None
    }

    async fn create(&mut self) -> io::Result<()>;

    async fn count(&mut self) -> io::Result<usize>;

    async fn write(&mut self, key: Key, value: &str) -> io::Result<()>;

    async fn read(&mut self, key: Key, prefix: &Prefix) -> io::Result<usize>;

    /// All or none.
    async fn write_many(&mut self, keys: impl Keys, value: &str) -> io::Result<()> {
        unsupported()
    }

    async fn read_many(&mut self, keys: impl Keys, prefix: &Prefix) -> io::Result<usize> {
        unsupported()
    }

    async fn read_past(&mut self, key: Key, micros: u64, prefix: &Prefix) -> io::Result<usize> {
        unsupported()
    }

    async fn page(&mut self, first: Key, prefix: &Prefix) -> io::Result<usize> {
        unsupported()
    }

    /// Has the server look through all rows.
    async fn search(&mut self, prefix: &Prefix) -> io::Result<usize> {
        unsupported()
    }

    /// The key need not be there.
    async fn delete(&mut self, key: Key) -> io::Result<()> {
        unsupported()
    }

    /// In four round trips: begin, read with a lock, write, commit.
    async fn update(&mut self, key: Key, change: impl Fn(&[u8]) -> String) -> io::Result<()> {
        unsupported()
    }

    async fn enqueue(&mut self, value: &str) -> io::Result<()> {
        unsupported()
    }

    async fn dequeue(&mut self, prefix: &Prefix) -> io::Result<usize> {
        unsupported()
    }
}

pub trait Keys: Iterator<Item = Key> {}

impl<I: Iterator<Item = Key>> Keys for I {}

fn unsupported<T>() -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "this work is not written for this API"))
}
