//! As much of PostgreSQL's protocol as prepared statements need, for a server that trusts loopback.
//!
//! `tokio-postgres` would switch on features in crates that the server shares with this program,
//! and puts a channel and a task between a client and its socket, which HTTP/1.1 here does without.

use std::io;

use bytes::{Buf, BufMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::connection;

const VERSION_3: u32 = 3 << 16;
const BINARY_FORMAT: u16 = 1;
const TEXT_TYPE: u32 = 25;

pub struct Wire {
    stream: TcpStream,
    /// A statement's name is its place here.
    prepared: Vec<&'static str>,
    buffer: Vec<u8>,
}

impl Wire {
    pub async fn open(address: &str) -> io::Result<Self> {
        let stream = connection::tcp(address).await?;
        let mut wire = Self { stream, prepared: Vec::new(), buffer: Vec::with_capacity(4096) };
        wire.message(b"", |body| {
            body.put_u32(VERSION_3);
            body.put_slice(b"user\0postgres\0\0");
        });
        wire.exchange().await?;
        Ok(wire)
    }

    /// Runs a statement in one round trip, which also prepares it if it is new.
    pub async fn run(&mut self, sql: &'static str, parameters: &[&[u8]]) -> io::Result<Rows<'_>> {
        self.buffer.clear();
        let known = self.prepared.iter().position(|it| *it == sql);
        let name = format!("{}\0", known.unwrap_or(self.prepared.len()));
        if known.is_none() {
            self.prepared.push(sql);
            self.message(b"P", |body| {
                body.extend([&name, sql, "\0"].concat().bytes());
                body.put_u16(0); // The server infers the types.
            });
        }
        let count = u16::try_from(parameters.len()).map_err(io::Error::other)?;
        self.message(b"B", |body| {
            body.put_u8(0); // The unnamed portal.
            body.put_slice(name.as_bytes());
            body.put_u16(1); // One format for all parameters.
            body.put_u16(BINARY_FORMAT);
            body.put_u16(count);
            for parameter in parameters {
                put_sized(body, parameter);
            }
            body.put_u16(0); // Results as text.
        });
        self.message(b"E", |body| body.put_bytes(0, 5)); // That portal, with no limit on rows.
        self.message(b"S", |_| {});
        self.exchange().await?;
        Ok(Rows(&self.buffer))
    }

    fn message(&mut self, kind: &[u8], write_body: impl FnOnce(&mut Vec<u8>)) {
        self.buffer.put_slice(kind);
        let start = self.buffer.len();
        self.buffer.put_u32(0);
        write_body(&mut self.buffer);
        let length = length(self.buffer.len() - start);
        (&mut self.buffer[start..]).put_u32(length);
    }

    /// Sends the buffer, and fills it with the answer, up to the word that the server is ready.
    async fn exchange(&mut self) -> io::Result<()> {
        self.stream.write_all(&self.buffer).await?;
        self.buffer.clear();
        let mut seen = 0;
        while self.stream.read_buf(&mut self.buffer).await? > 0 {
            let mut rest = &self.buffer[seen..];
            while let Some((kind, body)) = next_message(&mut rest) {
                match kind {
                    b'E' => {
                        return Err(io::Error::other(
                            String::from_utf8_lossy(body).replace('\0', " "),
                        ));
                    }
                    b'Z' => return Ok(()),
                    _ => {}
                }
            }
            seen = self.buffer.len() - rest.len();
        }
        Err(io::ErrorKind::UnexpectedEof.into())
    }
}

/// The messages of an answer, as they came.
pub struct Rows<'a>(pub &'a [u8]);

impl<'a> Rows<'a> {
    /// Of the first row, which must have one column.
    pub fn value(mut self) -> io::Result<&'a [u8]> {
        let mut messages = std::iter::from_fn(|| next_message(&mut self.0));
        let row = messages.find(|(kind, _)| *kind == b'D');
        // After the number of columns and the value's length.
        row.and_then(|(_, row)| row.get(6..)).ok_or_else(|| io::Error::other("no row was found"))
    }
}

/// A parameter of the type `text[]`.
pub fn text_array(items: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let (dimensions, has_nulls, first_index) = (1, 0, 1);
    let head = [dimensions, has_nulls, TEXT_TYPE, length(items.len()), first_index];
    let mut array = head.map(u32::to_be_bytes).concat();
    for item in items {
        put_sized(&mut array, item.as_ref());
    }
    array
}

fn next_message<'a>(bytes: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    let mut rest = *bytes;
    let (kind, length) = (rest.try_get_u8().ok()?, rest.try_get_u32().ok()?);
    let (body, rest) = rest.split_at_checked(length.checked_sub(4)? as usize)?;
    *bytes = rest;
    Some((kind, body))
}

fn put_sized(buffer: &mut Vec<u8>, bytes: &[u8]) {
    buffer.put_u32(length(bytes.len()));
    buffer.put_slice(bytes);
}

/// The server refuses one that does not fit.
fn length(count: usize) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}
