//! Finds peers and connects to them.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use arc_swap::ArcSwap;
use http::header::UPGRADE;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::net::TcpStream;
use tokio::sync::Notify;
use trestle_api::{NodeId, Ordinal};
use trestle_client::peer::{self, PeerClient};

use super::link::Link;
use super::wire::{self, CONNECT_PATH, Channel, HELLO_HEADER, Hello, PROTOCOL, Purpose, Vitals};
use super::{CallError, Request, Response};
use crate::identity::Identity;
use crate::space::Headroom;
use crate::{Clock, PeerAddresses};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Peer {
    pub id: NodeId,
    pub ordinal: Ordinal,
}

/// Held while its link is being dialled, so that callers share one attempt.
type LinkSlot = Arc<tokio::sync::Mutex<Option<Link>>>;

pub(crate) struct Peers {
    pub addresses: PeerAddresses,
    pub client: ArcSwap<PeerClient>,
    /// Woken when a link that a peer had dialled ends.
    pub caller_hung_up: Notify,
    identity: Arc<Identity>,
    clock: Clock,
    headroom: Arc<Headroom>,
    /// Where each ordinal last called from. DNS can lag half a minute behind a restarted pod.
    announced: Mutex<BTreeMap<Ordinal, SocketAddr>>,
    links: Mutex<BTreeMap<Peer, LinkSlot>>,
}

impl Peers {
    pub fn new(
        identity: Arc<Identity>,
        addresses: PeerAddresses,
        client: PeerClient,
        clock: Clock,
        headroom: Arc<Headroom>,
    ) -> Self {
        let (announced, links, caller_hung_up) = Default::default();
        Self {
            addresses,
            client: ArcSwap::from_pointee(client),
            caller_hung_up,
            identity,
            clock,
            headroom,
            announced,
            links,
        }
    }

    pub fn announce(&self, ordinal: Ordinal, ip: IpAddr) {
        let port = |address: String| address.rsplit_once(':')?.1.parse().ok();
        if let Some(port) = self.addresses.of(ordinal).and_then(port) {
            self.announced.lock().insert(ordinal, SocketAddr::new(ip, port));
        }
    }

    /// Forgets every link, so that each peer is greeted anew.
    pub fn hang_up(&self) {
        self.links.lock().clear();
    }

    /// Calls whichever store is at `ordinal`, in JSON.
    pub async fn post<T: DeserializeOwned>(
        &self,
        ordinal: Ordinal,
        path: &str,
        body: &impl Serialize,
    ) -> io::Result<T> {
        let client = self.client.load_full();
        self.dial(ordinal, async |address| client.post(&address, path, body).await).await
    }

    /// Whether the machine that `ordinal` last called from answers that nothing listens on its port.
    pub async fn refuses_connections(&self, ordinal: Ordinal) -> bool {
        let announced = self.announced.lock().get(&ordinal).map(ToString::to_string);
        let Some(address) = announced.or_else(|| self.addresses.of(ordinal)) else { return false };
        TcpStream::connect(address)
            .await
            .is_err_and(|it| it.kind() == io::ErrorKind::ConnectionRefused)
    }

    pub async fn call(&self, peer: Peer, request: Request) -> Result<Response, CallError> {
        self.link(peer).await.map_err(|_| CallError::NotSent)?.call(request).await
    }

    async fn link(&self, peer: Peer) -> io::Result<Link> {
        let slot = self.links.lock().entry(peer).or_default().clone();
        let mut slot = slot.lock().await;
        if let Some(link) = slot.as_ref().filter(|link| link.is_open()) {
            return Ok(link.clone());
        }
        let channel = self.connect(peer, Purpose::Link).await?;
        // Whoever had this ordinal before is gone, or will be dialled anew.
        self.links.lock().retain(|other, _| other.ordinal != peer.ordinal || *other == peer);
        let (clock, headroom) = (self.clock.clone(), self.headroom.clone());
        let heard = move |vitals: Vitals| {
            clock.heard(peer.ordinal, vitals.clock);
            headroom.heard(peer.id, vitals.headroom);
        };
        Ok(slot.insert(Link::spawn(channel, peer.ordinal, heard)).clone())
    }

    pub(super) async fn connect<Out, In>(
        &self,
        peer: Peer,
        purpose: Purpose,
    ) -> io::Result<Channel<Out, In>> {
        let hello = serde_json::to_string(&Hello {
            partition: self.identity.allegiance().ok_or(io::ErrorKind::NotConnected)?,
            persistence: self.identity.persistence(),
            from: self.identity.ordinal,
            to: peer.id,
            purpose,
        })?;
        let client = self.client.load_full();
        let dial = async |address: String| {
            let request = http::Request::get(CONNECT_PATH).header(UPGRADE, PROTOCOL);
            let response = client.upgrade(&address, request.header(HELLO_HEADER, &hello)).await;
            response.map(|response| wire::channel(response.into_body()))
        };
        self.dial(peer.ordinal, dial).await
    }

    async fn dial<T, F: Future<Output = Result<T, peer::Error>>>(
        &self,
        ordinal: Ordinal,
        attempt: impl Fn(String) -> F,
    ) -> io::Result<T> {
        let announced = self.announced.lock().get(&ordinal).copied();
        if let Some(address) = announced {
            match attempt(address.to_string()).await {
                Ok(answer) => return Ok(answer),
                Err(_) => self.announced.lock().retain(|_, other| *other != address),
            }
        }
        let address = self.addresses.of(ordinal).ok_or(io::ErrorKind::AddrNotAvailable)?;
        attempt(address).await.map_err(io::Error::other)
    }
}
