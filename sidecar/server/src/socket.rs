//! A socket that tells its seat how large the buffers above it can have grown. hyper shows neither
//! that, nor a request whose head is not yet whole.

use std::io::{self, IoSlice};
use std::mem::{self, MaybeUninit};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use crate::seats::Seat;

/// The most that HTTP buffers in one direction. The head of a request must fit.
pub(crate) const BUFFER_BYTES: usize = 128 << 10;
/// A seat has this much of a buffer from the start.
const FIRST_BUFFER_BYTES: usize = 8 << 10;

pub(crate) struct Socket {
    stream: TcpStream,
    seat: Arc<Seat>,
    read_buffer_bytes: usize,
    has_write_buffer: bool,
    must_yield: bool,
}

impl Socket {
    pub fn new(stream: TcpStream, seat: Arc<Seat>) -> Self {
        let read_buffer_bytes = FIRST_BUFFER_BYTES;
        Self { stream, seat, read_buffer_bytes, has_write_buffer: false, must_yield: false }
    }

    fn note_read(&mut self, bytes: usize) {
        let unanswered = self.seat.unanswered_bytes.fetch_add(bytes, Relaxed) + bytes;
        if unanswered > self.read_buffer_bytes && self.read_buffer_bytes < 2 * BUFFER_BYTES {
            // A buffer that grows doubles.
            let grown = 2 * unanswered.next_power_of_two().min(BUFFER_BYTES);
            self.seat.grow(grown - mem::replace(&mut self.read_buffer_bytes, grown));
        }
        if !self.seat.is_known() {
            self.seat.note_stranger_read();
            // HTTP/2 decodes all the heads that it can read before it shows the first of them, and
            // they can take a hundred times what they did on the wire.
            self.must_yield = true;
        }
    }

    fn note_write<T>(&mut self, written: Poll<T>) -> Poll<T> {
        if written.is_pending() && !mem::replace(&mut self.has_write_buffer, true) {
            self.seat.grow(BUFFER_BYTES);
        }
        written
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if mem::take(&mut self.must_yield) {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        let before = buffer.filled().len();
        let read = Pin::new(&mut self.stream).poll_read(context, buffer);
        if read.is_pending() && !self.seat.is_known() {
            // A busy runtime hears late of what has arrived, so ask the kernel.
            let peeked = SockRef::from(&self.stream).peek(&mut [MaybeUninit::uninit()]);
            self.seat.note_unread_bytes(peeked.is_ok());
        }
        ready!(read)?;
        self.note_read(buffer.filled().len() - before);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.note_write(written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        self.note_write(written)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
