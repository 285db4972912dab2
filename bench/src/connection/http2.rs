//! HTTP/2. Clones share the connection.

use std::error::Error;

use bytes::Bytes;
use h2::client::{Builder, SendRequest};
use http::HeaderMap;

use super::{Answer, Headers, Request, Stream};

/// So wide that flow control never holds a server up.
const WINDOW_BYTES: u32 = 1 << 30;
const FRAME_BYTES: u32 = 1 << 20;

#[derive(Clone)]
pub struct Http2 {
    sender: SendRequest<Bytes>,
    origin: String,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Http2 {
    pub async fn open(stream: Box<dyn Stream>, origin: String) -> Result<Self, h2::Error> {
        let (sender, connection) = Builder::new()
            .initial_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES)
            .handshake(stream)
            .await?;
        // Its failure reaches the calls.
        tokio::spawn(connection);
        Ok(Self { sender, origin, headers: HeaderMap::new(), body: Vec::new() })
    }

    pub async fn call(
        &mut self,
        Request { verb, target, headers, body }: Request<'_>,
    ) -> Result<Answer<'_>, Box<dyn Error + Send + Sync>> {
        let head = http::Request::builder().method(verb).uri([&self.origin, target].concat());
        let head = headers.iter().fold(head, |head, &(name, value)| head.header(name, value));
        std::future::poll_fn(|context| self.sender.poll_ready(context)).await?;
        let (response, mut stream) = self.sender.send_request(head.body(())?, body.is_empty())?;
        if !body.is_empty() {
            stream.send_data(Bytes::copy_from_slice(body), true)?;
        }

        let (head, mut stream) = response.await?.into_parts();
        self.body.clear();
        while let Some(data) = stream.data().await.transpose()? {
            stream.flow_control().release_capacity(data.len())?;
            self.body.extend_from_slice(&data);
        }
        self.headers = head.headers;
        self.headers.extend(stream.trailers().await?.unwrap_or_default());
        let headers = Headers::Parsed(&self.headers);
        Ok(Answer { status: head.status.as_u16(), headers, body: &self.body })
    }
}
