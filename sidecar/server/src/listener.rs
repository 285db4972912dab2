//! One port: accepts connections, speaks TLS and HTTP on them, and closes them with care.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use axum::body::Body;
use http::header::HOST;
use http::{HeaderValue, Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::rt::Executor;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use rustls::ServerConfig;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use trestle_routing::Pacer;

use crate::Error;
use crate::seats::{Seat, Seats, Weight};
use crate::socket::{BUFFER_BYTES, Socket};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than clients keep an idle connection: if the server closes first, a request can meet
/// the closing, and the Python SDK does not retry an insert that does.
const IDLE_TIMEOUT: Duration = Duration::from_mins(5);
/// A client that takes none of its answer for this long is dropped, and the answer's memory freed.
#[cfg(target_os = "linux")]
const STALL_TIMEOUT: Duration = Duration::from_mins(1);
/// The kernel's buffers count towards a container's memory, and would take megabytes of an answer.
#[cfg(target_os = "linux")]
const UNSENT_KERNEL_BYTES: u32 = 64 << 10;
/// Connections that wait in the kernel to be accepted.
const BACKLOG: u32 = 4096;
/// After a failure to accept, such as running out of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

const HTTP2_STREAMS: u32 = 1024;
/// The task of one of them, with a small answer.
const HTTP2_STREAM_BYTES: usize = 16 << 10;
/// Far less than a connection's, so that bodies which wait for room hold up no others.
const HTTP2_STREAM_WINDOW_BYTES: u32 = 64 << 10;
/// As for HTTP/1.
const HTTP2_HEADERS: usize = 100;
const HTTP2_HEADER_BYTES: u32 = 128 << 10;
const HTTP2_PING_INTERVAL: Duration = Duration::from_secs(30);

/// How a request reached this replica.
#[derive(Clone, Copy)]
pub struct Connection<'a> {
    pub remote: SocketAddr,
    pub tls: bool,
    /// A request that another replica has relayed has none here.
    pub seat: Option<&'a Arc<Seat>>,
}

pub(crate) trait Handler: Send + Sync + 'static {
    fn handle(
        &self,
        request: Request<Body>,
        connection: Connection<'_>,
    ) -> impl Future<Output = Response<Body>> + Send;

    fn tune(socket: &TcpStream) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        {
            let socket = socket2::SockRef::from(socket);
            socket.set_tcp_user_timeout(Some(STALL_TIMEOUT))?;
            socket.set_tcp_notsent_lowat(UNSENT_KERNEL_BYTES)?;
        }
        socket.set_nodelay(true)
    }
}

impl Handler for axum::Router {
    async fn handle(&self, request: Request<Body>, _: Connection<'_>) -> Response<Body> {
        let Ok(response) = TowerToHyperService::new(self.clone()).call(request).await;
        response
    }
}

pub(crate) fn bind(address: SocketAddr) -> Result<TcpListener, Error> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    listen().map_err(|source| Error::Listen { address, source })
}

/// What the connections of a port may take, of memory and files and of the runtime's time.
#[derive(Clone)]
pub(crate) struct Allowance {
    pub seats: Arc<Seats>,
    pub pacer: Pacer,
}

#[derive(Clone)]
pub(crate) struct Listener {
    tls: Arc<ArcSwapOption<ServerConfig>>,
    allowance: Allowance,
    closing: CancellationToken,
    tasks: TaskTracker,
}

impl Listener {
    pub fn start(
        socket: TcpListener,
        tls: Option<Arc<ServerConfig>>,
        allowance: Allowance,
        handler: Arc<impl Handler>,
    ) -> Self {
        let (closing, tasks) = Default::default();
        let listener = Self { tls: Arc::default(), allowance, closing, tasks };
        listener.set_tls(tls);
        let accept = listener.clone().accept(socket, handler);
        listener.tasks.spawn(listener.closing.clone().run_until_cancelled_owned(accept));
        listener
    }

    /// Takes effect for connections made from now on.
    pub fn set_tls(&self, tls: Option<Arc<ServerConfig>>) {
        self.tls.store(tls);
    }

    /// Stops accepting, and waits up to `grace` for the requests under way.
    pub async fn close(&self, grace: Duration) {
        self.closing.cancel();
        self.tasks.close();
        let _ = timeout(grace, self.tasks.wait()).await;
    }

    async fn accept<H: Handler>(self, socket: TcpListener, handler: Arc<H>) {
        loop {
            match socket.accept().await {
                Ok((stream, remote)) => {
                    // A token of its own, so that busy connections do not meet on one lock.
                    let seat = self.allowance.seats.take(self.closing.child_token()).await;
                    self.tasks.spawn(self.clone().attend(stream, remote, seat, handler.clone()));
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    async fn attend(
        self,
        stream: TcpStream,
        remote: SocketAddr,
        seat: Arc<Seat>,
        handler: Arc<impl Handler>,
    ) {
        let served = pin!(async {
            tokio::select! {
                biased;
                ended = self.secure(stream, remote, &seat, handler) => ended,
                () = seat.dawdled() => Ok(()),
            }
        });
        let ended = seat.cut.run_until_cancelled(self.allowance.pacer.run(served)).await;
        if let Some(Err(error)) = ended {
            tracing::debug!("a connection from {remote} failed: {error}");
        }
    }

    async fn secure<H: Handler>(
        &self,
        stream: TcpStream,
        remote: SocketAddr,
        seat: &Arc<Seat>,
        handler: Arc<H>,
    ) -> io::Result<()> {
        H::tune(&stream)?;
        let remote = SocketAddr::new(remote.ip().to_canonical(), remote.port());
        let (socket, seat) = (Socket::new(stream, seat.clone()), seat.clone());
        let Some(config) = self.tls.load_full() else {
            return self.serve(socket, Served { handler, remote, tls: false, seat }).await;
        };
        let handshake = Box::pin(TlsAcceptor::from(config).accept(socket));
        let stream = Box::new(timeout(HANDSHAKE_TIMEOUT, handshake).await??);
        self.serve(stream, Served { handler, remote, tls: true, seat }).await
    }

    async fn serve(
        &self,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        served: Served<impl Handler>,
    ) -> io::Result<()> {
        let (seat, served) = (served.seat.clone(), Arc::new(served));
        let service = service_fn(move |request| served.clone().answer(request));
        let pacer = self.allowance.pacer.clone();
        let mut http = auto::Builder::new(Streams { pacer, seat: seat.clone() });
        (http.http1().timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT))
            .max_buf_size(BUFFER_BYTES);
        (http.http2().timer(TokioTimer::new()).keep_alive_interval(HTTP2_PING_INTERVAL))
            .max_concurrent_streams(HTTP2_STREAMS)
            .initial_stream_window_size(HTTP2_STREAM_WINDOW_BYTES)
            .max_header_list_size(HTTP2_HEADER_BYTES);
        let mut http = pin!(http.serve_connection_with_upgrades(TokioIo::new(stream), service));
        if let Some(ended) = seat.closing.run_until_cancelled(&mut http).await {
            return ended.map_err(io::Error::other);
        }
        http.as_mut().graceful_shutdown();
        http.await.map_err(io::Error::other)
    }
}

/// What all the requests of one connection share.
struct Served<H> {
    handler: Arc<H>,
    remote: SocketAddr,
    tls: bool,
    seat: Arc<Seat>,
}

impl<H: Handler> Served<H> {
    fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> impl Future<Output = Result<Response<Body>, Infallible>> + Send {
        self.seat.unanswered_bytes.store(0, Ordering::Relaxed);
        // Before the future is first polled, since a thousand streams can be waiting for that.
        let request = Some(request).filter(|it| it.headers().len() <= HTTP2_HEADERS);
        let head = (request.as_ref().filter(|it| it.version() == http::Version::HTTP_2))
            .map(|request| Weight::new(&self.seat, head_bytes(request)));
        async move {
            let (_head, Self { handler, remote, tls, seat }) = (head, &*self);
            let Some(request) = request else {
                let mut refusal = Response::default();
                *refusal.status_mut() = StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE;
                return Ok(refusal);
            };
            let connection = Connection { remote: *remote, tls: *tls, seat: Some(seat) };
            Ok(handler.handle(with_host(request), connection).await)
        }
    }
}

fn head_bytes(request: &Request<Incoming>) -> usize {
    let headers = request.headers().iter().map(|(name, value)| name.as_str().len() + value.len());
    request.uri().path_and_query().map_or(0, |it| it.as_str().len()) + headers.sum::<usize>()
}

/// Runs the streams of an HTTP/2 connection, each in a task of its own.
#[derive(Clone)]
struct Streams {
    pacer: Pacer,
    seat: Arc<Seat>,
}

impl<F: Future<Output: Send> + Send + 'static> Executor<F> for Streams {
    fn execute(&self, stream: F) {
        let (pacer, weight) = (self.pacer.clone(), Weight::new(&self.seat, HTTP2_STREAM_BYTES));
        let mut stream = Box::pin(stream);
        tokio::spawn(async move {
            pacer.run(stream.as_mut()).await;
            drop(weight);
        });
    }
}

/// HTTP/2 names the host in the URI alone.
fn with_host(mut request: Request<Incoming>) -> Request<Body> {
    if let Some(host) =
        request.uri().authority().and_then(|it| HeaderValue::from_str(it.as_str()).ok())
    {
        request.headers_mut().entry(HOST).or_insert(host);
    }
    request.map(Body::new)
}
