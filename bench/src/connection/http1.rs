//! HTTP/1.1 on one buffer.

use std::io::{self, Write};
use std::ops::Range;

use httparse::{EMPTY_HEADER, Header, Response, Status};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Answer, Headers, Request, Stream};

const MAX_HEADERS: usize = 24;

pub struct Http1 {
    stream: Box<dyn Stream>,
    host: String,
    buffer: Vec<u8>,
}

struct Head {
    status: u16,
    length: usize,
    /// None if the body comes in chunks.
    body_length: Option<usize>,
}

impl Http1 {
    pub fn new(stream: Box<dyn Stream>, host: String) -> Self {
        Self { stream, host, buffer: Vec::with_capacity(4096) }
    }

    pub async fn call(&mut self, request: Request<'_>) -> io::Result<Answer<'_>> {
        self.send(request).await?;
        self.buffer.clear();
        let Head { status, length, body_length } = loop {
            self.receive(self.buffer.len() + 1).await?;
            if let Some(head) = parse_head(&self.buffer)? {
                break head;
            }
        };
        let body = match body_length {
            Some(body_length) => length..length + body_length,
            None => self.receive_chunks(length).await?,
        };
        self.receive(body.end).await?;
        let headers = Headers::Unparsed(&self.buffer[..length]);
        Ok(Answer { status, headers, body: &self.buffer[body] })
    }

    async fn send(
        &mut self,
        Request { verb, target, headers, body }: Request<'_>,
    ) -> io::Result<()> {
        let Self { stream, host, buffer } = self;
        buffer.clear();
        write!(buffer, "{verb} {target} HTTP/1.1\r\nhost: {host}\r\n")?;
        for (name, value) in headers {
            write!(buffer, "{name}: {value}\r\n")?;
        }
        write!(buffer, "content-length: {}\r\n\r\n", body.len())?;
        buffer.extend_from_slice(body);
        stream.write_all(buffer).await?;
        stream.flush().await
    }

    /// Reads until the buffer has this length.
    async fn receive(&mut self, length: usize) -> io::Result<()> {
        while self.buffer.len() < length {
            if self.stream.read_buf(&mut self.buffer).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(())
    }

    /// Joins the chunks in place, and says where they are.
    async fn receive_chunks(&mut self, start: usize) -> io::Result<Range<usize>> {
        let (mut end, mut next) = (start, start);
        loop {
            let size = httparse::parse_chunk_size(&self.buffer[next..]);
            let Status::Complete((skip, size)) =
                size.map_err(|e| io::Error::other(e.to_string()))?
            else {
                self.receive(self.buffer.len() + 1).await?;
                continue;
            };
            let size = usize::try_from(size).map_err(io::Error::other)?;
            let chunk = next + skip..next + skip + size;
            next = chunk.end + "\r\n".len();
            self.receive(next).await?;
            if size == 0 {
                return Ok(start..end);
            }
            self.buffer.copy_within(chunk, end);
            end += size;
        }
    }
}

fn parse_head(bytes: &[u8]) -> io::Result<Option<Head>> {
    let mut headers = [EMPTY_HEADER; MAX_HEADERS];
    let mut response = Response::new(&mut headers);
    let Status::Complete(length) = response.parse(bytes).map_err(io::Error::other)? else {
        return Ok(None);
    };
    let body_length = match find(response.headers, "content-length") {
        Some(text) => Some(text.parse().map_err(io::Error::other)?),
        None => find(response.headers, "transfer-encoding").is_none().then_some(0),
    };
    Ok(response.code.map(|status| Head { status, length, body_length }))
}

pub fn header<'a>(head: &'a [u8], name: &str) -> Option<&'a str> {
    let mut headers = [EMPTY_HEADER; MAX_HEADERS];
    let mut response = Response::new(&mut headers);
    response.parse(head).ok()?;
    find(response.headers, name)
}

fn find<'a>(headers: &[Header<'a>], name: &str) -> Option<&'a str> {
    str::from_utf8(headers.iter().find(|header| header.name.eq_ignore_ascii_case(name))?.value).ok()
}
