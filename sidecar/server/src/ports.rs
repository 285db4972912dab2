//! What answers on the client port and on the peer port.

use std::io;
use std::sync::Arc;

use axum::body::Body;
use http::header::CONNECTION;
use http::{HeaderValue, Request, Response};
use tokio::net::TcpStream;
use tokio::time::Instant;
use trestle_replication::{Node, PeerIp};

use crate::listener::{Connection, Handler};
use crate::metrics::{CallKind, Metrics};
use crate::probes::Draining;
use crate::table_api::TableApi;
use crate::v1::{self, V1};

pub(crate) struct ClientPort {
    pub tables: TableApi,
    pub v1: V1,
    pub draining: Draining,
    pub node: Node,
    pub metrics: Arc<Metrics>,
}

impl Handler for ClientPort {
    async fn handle(&self, request: Request<Body>, connection: Connection<'_>) -> Response<Body> {
        // No table or account has a name as short as `v1`.
        let is_v1 = request.uri().path().starts_with(v1::PREFIX);
        let (kind, began) = (CallKind::new(is_v1, request.method()), Instant::now());
        let mut response = if is_v1 {
            self.v1.handle(request, connection, began).await
        } else {
            self.tables.handle(request, connection, began).await
        };
        self.metrics.answered(kind, response.status(), began.elapsed());
        let crowded = connection.seat.filter(|seat| seat.is_wanted_back());
        // HTTP/2 has no header for this.
        crowded.inspect(|seat| seat.closing.cancel());
        // Moves busy clients to other replicas between two requests, where it costs them nothing.
        if crowded.is_some() || self.draining.has_begun() || self.node.is_leaving() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }
}

pub(crate) struct PeerPort(pub axum::Router);

impl Handler for PeerPort {
    async fn handle(
        &self,
        mut request: Request<Body>,
        connection: Connection<'_>,
    ) -> Response<Body> {
        // Its handshake has shown the certificate. Without TLS, the port is on loopback.
        connection.seat.inspect(|seat| seat.vouch());
        request.extensions_mut().insert(PeerIp(connection.remote.ip()));
        self.0.handle(request, connection).await
    }

    fn tune(socket: &TcpStream) -> io::Result<()> {
        trestle_client::peer::tune_socket(socket)
    }
}
