//! The peer port: administration in JSON, and the receiving end of every peer connection.

use std::io;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;

use axum::extract::State;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use bytes::Bytes;
use foldhash::HashMap;
use futures_util::future::{self, AbortHandle, BoxFuture};
use futures_util::stream::poll_fn;
use futures_util::{StreamExt, TryStreamExt};
use http::{HeaderMap, StatusCode, header};
use hyper::upgrade::{OnUpgrade, Upgraded};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use trestle_api::peer::{
    FOUND_PATH, Founding, HAND_OVER_PATH, HandOver, RECOVER_PATH, Recovery, STATUS_PATH,
};
use trestle_api::{ErrorCode, Problem, ReplicaStatus};

use super::link::MAX_QUEUED_MESSAGES;
use super::wire::{
    self, Answer, Append, Appended, Call, Channel, Hello, PROTOCOL, Purpose, Vitals,
};
use super::{Request, Response, snapshot};
use crate::membership::{self, Admission, CONCEDE_PATH, JOIN_PATH, JoinRequest};
use crate::repair::VOUCH_PATH;
use crate::{Node, Stopped, barrier, scrub};

/// Runs a forwarded message on this replica, and gives the reply to send back.
pub type ForwardHandler = Arc<dyn Fn(Bytes) -> BoxFuture<'static, Bytes> + Send + Sync>;

/// Where a request came from. The listener puts it into the request's extensions.
#[derive(Clone, Copy)]
pub struct PeerIp(pub IpAddr);

#[derive(Clone)]
struct Server {
    node: Node,
    forwarded: ForwardHandler,
}

pub(crate) fn routes(node: Node, forwarded: ForwardHandler) -> Router {
    Router::new()
        .route(STATUS_PATH, get(status))
        .route(FOUND_PATH, post(found))
        .route(HAND_OVER_PATH, post(hand_over))
        .route(RECOVER_PATH, post(recover))
        .route(CONCEDE_PATH, post(concede))
        .route(JOIN_PATH, post(join))
        .route(VOUCH_PATH, post(vouch))
        .route(wire::CONNECT_PATH, get(connect))
        .with_state(Server { node, forwarded })
}

async fn status(State(server): State<Server>) -> Json<ReplicaStatus> {
    Json(server.node.status())
}

async fn found(
    State(server): State<Server>,
    Json(founding): Json<Founding>,
) -> Result<Json<ReplicaStatus>, Problem> {
    server.node.found(&founding).await?;
    Ok(Json(server.node.status()))
}

async fn hand_over(
    State(server): State<Server>,
    Json(HandOver { to }): Json<HandOver>,
) -> Json<ReplicaStatus> {
    server.node.hand_over(to).await;
    Json(server.node.status())
}

async fn recover(
    State(Server { node, .. }): State<Server>,
    Json(recovery): Json<Recovery>,
) -> Result<Json<ReplicaStatus>, Problem> {
    // A caller that hangs up must not stop it halfway.
    let recovered =
        tokio::spawn(async move { node.recover(&recovery).await.map(|()| node.status()) });
    recovered.await.map_err(|error| Problem::new(ErrorCode::Internal, error.to_string()))?.map(Json)
}

async fn concede(
    State(server): State<Server>,
    Json(recovery): Json<Recovery>,
) -> Result<Json<()>, Problem> {
    membership::concede(&server.node, &recovery).await.map(Json)
}

async fn join(
    State(server): State<Server>,
    Extension(PeerIp(ip)): Extension<PeerIp>,
    Json(request): Json<JoinRequest>,
) -> Result<Json<Admission>, Problem> {
    server.node.inner.peers.announce(request.ordinal, ip);
    membership::admit(&server.node, &request).await.map(Json)
}

async fn vouch(State(server): State<Server>) -> Result<Json<()>, Problem> {
    membership::confirm_primary(&server.node).await.map(Json)
}

async fn connect(
    State(server): State<Server>,
    Extension(PeerIp(ip)): Extension<PeerIp>,
    Extension(upgrade): Extension<OnUpgrade>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Problem> {
    let hello = accept(&server.node, &headers).await?;
    server.node.inner.peers.announce(hello.from, ip);
    server.node.clone().spawn(async move {
        let Ok(connection) = upgrade.await else { return };
        let identity = server.node.inner.identity.clone();
        tokio::select! {
            biased;
            // After a recovery, no peer of the old epoch may be heard.
            () = identity.left(hello.partition) => {}
            outcome = server.serve(hello.purpose, connection) => if let Err(error) = outcome {
                tracing::debug!("a connection from replica {} broke: {error}", hello.from);
            },
        }
    });
    let headers = [(header::CONNECTION, "upgrade"), (header::UPGRADE, PROTOCOL)];
    Ok((StatusCode::SWITCHING_PROTOCOLS, headers))
}

/// Refuses a connection that is not meant for this very store, before Raft sees any of it.
async fn accept(node: &Node, headers: &HeaderMap) -> Result<Hello, Problem> {
    let refuse = |detail: String| Err(Problem::new(ErrorCode::WrongRecipient, detail));
    let text = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or("");
    if !text(header::UPGRADE.as_str()).split(',').any(|offer| offer.trim() == PROTOCOL) {
        return refuse(format!("this replica speaks only {PROTOCOL}"));
    }
    let hello: Hello = serde_json::from_str(text(wire::HELLO_HEADER))
        .map_err(|error| Problem::new(ErrorCode::InvalidRequest, error.to_string()))?;
    let identity = &node.inner.identity;
    if hello.to != identity.id || hello.persistence != identity.persistence() {
        return refuse(format!("this is the {} store {}", identity.persistence(), identity.id));
    }
    // Only a partition that founded or admitted this store can know its id.
    membership::swear(node, hello.partition).await?;
    Ok(hello)
}

impl Server {
    async fn serve(self, purpose: Purpose, connection: Upgraded) -> io::Result<()> {
        match purpose {
            Purpose::Link => {
                let peers = self.node.inner.peers.clone();
                let outcome = self.serve_link(wire::channel(connection)).await;
                peers.caller_hung_up.notify_one();
                outcome
            }
            Purpose::Appends => self.serve_appends(wire::channel(connection)).await,
            Purpose::Snapshot => snapshot::receive(wire::channel(connection), &self.node)
                .await
                .inspect_err(|error| tracing::warn!("a snapshot did not arrive whole: {error}")),
        }
    }

    async fn serve_appends(self, channel: Channel<Appended, Append>) -> io::Result<()> {
        let (answers, appends) = channel.split();
        let store = self.node.inner.machine.store.clone();
        // While the store cannot take more, neither does the log: openraft would read the whole
        // backlog into memory to apply it.
        let appends =
            appends.take_while(|append| future::ready(append.is_ok())).filter_map(move |append| {
                let store = store.clone();
                async move { store.room().await.ok().and(append.ok()) }
            });
        let results = self.node.inner.raft.stream_append(appends);
        results.map_ok(Appended::from).map_err(io::Error::other).forward(answers).await
    }

    async fn serve_link(self, channel: Channel<Answer, Call>) -> io::Result<()> {
        let (outgoing, incoming) = channel.split();
        let (sender, mut ready) = mpsc::channel(MAX_QUEUED_MESSAGES);
        let under_way = Mutex::new(HashMap::<u64, AbortHandle>::default());
        let calls = incoming.try_for_each(|Call { serial, request }| {
            if matches!(request, Request::Cancel) {
                under_way.lock().remove(&serial).inspect(AbortHandle::abort);
                return future::ok(());
            }
            let (server, sender) = (self.clone(), sender.clone());
            let (answer, handle) = future::abortable(async move {
                if let Some(response) = server.respond(request).await {
                    let (clock, headroom) = (server.node.clock(), &server.node.inner.headroom);
                    let vitals = Vitals { clock: clock.reading(), headroom: headroom.own() };
                    let _ = sender.send(Answer { serial, vitals, response }).await;
                }
            });
            under_way.lock().insert(serial, handle);
            tokio::spawn(answer);
            future::ok(())
        });
        let answers = poll_fn(|context| ready.poll_recv(context))
            .inspect(|answer| drop(under_way.lock().remove(&answer.serial)));
        future::select(pin!(calls), pin!(answers.map(Ok).forward(outgoing))).await.factor_first().0
    }

    /// Nothing once Raft has stopped.
    async fn respond(&self, request: Request) -> Option<Response> {
        let raft = &self.node.inner.raft;
        Some(match request {
            Request::PreVote(vote) => Response::Vote(raft.pre_vote(vote).await.ok()?),
            Request::Vote(vote) => Response::Vote(raft.vote(vote).await.ok()?),
            Request::Heartbeat(append) => {
                Response::Heartbeat(raft.append_entries(append).await.ok()?.into())
            }
            Request::TransferLeader(transfer) => {
                Response::TransferLeader(raft.handle_transfer_leader(transfer).await.ok()?)
            }
            Request::ReadIndex => Response::ReadIndex(barrier::read_index(raft).await),
            Request::Forward(message) => Response::Forward((self.forwarded)(message).await),
            Request::Cancel => return None,
            Request::Digest { at, start } => {
                Response::Digest(scrub::digest(&self.node, at, start).await)
            }
            Request::Outvoted => {
                self.node.stop(Stopped::Outvoted);
                Response::Noted
            }
        })
    }
}
