//! The life of one replica: start, serve, drain, stop.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use trestle_replication::{Clock, Config, Node};
use trestle_routing::{Commands, Pacer, Router};
use trestle_transactions::Engine;

use crate::account::Account;
use crate::credentials::Credentials;
use crate::listener::{Allowance, Listener, bind};
use crate::metrics::Metrics;
use crate::ports::{ClientPort, PeerPort};
use crate::probes::Draining;
use crate::seats::Seats;
use crate::table_api::TableApi;
use crate::v1::V1;
use crate::{AccountSource, Error, Settings, admin, files, probes, relay};

const RELOAD_INTERVAL: Duration = Duration::from_secs(5);
/// How long the requests under way at the end of the drain may still take.
const REQUEST_GRACE: Duration = Duration::from_secs(5);

/// Runs a replica until `stop` ends, or until it cannot go on.
pub async fn run(settings: Settings, stop: impl Future<Output = ()>) -> Result<(), Error> {
    let replica = Replica::start(&settings).await?;
    let node = &replica.node;
    let outcome = tokio::select! {
        () = stop => {
            replica.drain(settings.drain).await;
            Ok(())
        }
        reason = node.stopped() => Err(reason),
        never = replica.reload_credentials(&settings) => never,
    };
    // A replica that has failed must not go on with stale reads while it shuts down.
    replica.close_client_ports(Duration::ZERO).await;
    replica.peers.close(Duration::ZERO).await;
    Ok(outcome.and(node.shutdown().await)?)
}

struct Replica {
    node: Node,
    account: Arc<Account>,
    clients: Listener,
    local_clients: Option<Listener>,
    peers: Listener,
    draining: Draining,
    closing_streams: CancellationToken,
}

impl Replica {
    async fn start(settings: &Settings) -> Result<Self, Error> {
        let Credentials { keys, client_tls, peer_tls, peer_client } =
            Credentials::load(settings).await?;
        let node = Node::start(Config {
            ordinal: settings.ordinal,
            data_dir: settings.data_dir.clone(),
            peers: settings.peers.clone(),
            peer_client,
            budget: settings.budget,
            clock: Clock::system(),
        })
        .await?;
        let router = Router::new(Engine::new(node.clone()));
        let name = match &settings.account {
            AccountSource::Development => trestle_api::DEVELOPMENT_ACCOUNT,
            AccountSource::KeyFiles { name, .. } => name,
        };
        let account = Arc::new(Account::new(name.to_owned(), keys));
        let (draining, metrics) = (Draining::default(), Arc::new(Metrics::new(router.clone())));

        let closing_streams = CancellationToken::new();
        let client_port = Arc::new(ClientPort {
            tables: TableApi::new(router.clone(), account.clone()),
            v1: V1::new(router.clone(), account.clone(), closing_streams.clone()),
            draining: draining.clone(),
            node: node.clone(),
            metrics: metrics.clone(),
        });
        let commands = trestle_tables::with_commands(Commands::default());
        let commands = trestle_collections::with_commands(commands);
        let commands = trestle_temporal::with_commands(commands);
        let forwarded = router.forward_handler(commands, relay::receiver(client_port.clone()));
        let peer_port = PeerPort(node.peer_routes(forwarded).merge(admin::routes(router.clone())));

        let [for_clients, for_peers, for_probes] = allowances(&router, &client_port);
        let local_clients = (settings.local_listen.map(bind).transpose()?)
            .map(|socket| Listener::start(socket, None, for_clients.clone(), client_port.clone()));
        let clients = Listener::start(bind(settings.listen)?, client_tls, for_clients, client_port);
        let peers =
            Listener::start(bind(settings.peer_listen)?, peer_tls, for_peers, peer_port.into());
        if let Some(address) = settings.probe_listen {
            let probes = probes::routes(node.clone(), draining.clone(), metrics);
            Listener::start(bind(address)?, None, for_probes, probes.into());
        }

        let status = node.status();
        tracing::info!(
            "replica {} serves the {} store {} on {}",
            status.ordinal,
            status.persistence,
            status.id,
            settings.listen
        );
        Ok(Self { node, account, clients, local_clients, peers, draining, closing_streams })
    }

    async fn reload_credentials<Never>(&self, settings: &Settings) -> Never {
        loop {
            sleep(RELOAD_INTERVAL).await;
            match Credentials::load(settings).await {
                Ok(Credentials { keys, client_tls, peer_tls, peer_client }) => {
                    self.account.set_keys(keys);
                    self.clients.set_tls(client_tls);
                    self.peers.set_tls(peer_tls);
                    self.node.set_peer_client(peer_client);
                }
                Err(error) => tracing::warn!("keeping the keys and certificates in use: {error}"),
            }
        }
    }

    /// Leaves without failing a request: first the primary role, then the load balancer, and
    /// only then the connections.
    async fn drain(&self, period: Duration) {
        tracing::info!("stopping");
        self.draining.begin();
        self.node.hand_over(None).await;
        sleep(period).await;
        self.close_client_ports(REQUEST_GRACE).await;
        // Another replica that is stopping may have handed the role to this one meanwhile.
        self.node.hand_over(None).await;
    }

    async fn close_client_ports(&self, grace: Duration) {
        self.closing_streams.cancel();
        join_all(self.local_clients.iter().chain([&self.clients]).map(|it| it.close(grace))).await;
    }
}

/// For the client, peer and probe ports. Each has its own, so a flood of one leaves the others open.
fn allowances(router: &Router, client_port: &Arc<ClientPort>) -> [Allowance; 3] {
    let (bytes, files) = (router.node().budget().connection_bytes, files::for_connections());
    let port = Arc::downgrade(client_port);
    let are_answers_stuck = move || port.upgrade().is_some_and(|port| port.v1.are_answers_stuck());
    let seats = Seats::new(bytes, files / 4 * 3, are_answers_stuck);
    let small =
        || Allowance { seats: Seats::new(bytes / 8, files / 8, || false), pacer: Pacer::start() };
    [Allowance { seats, pacer: router.pacer().clone() }, small(), small()]
}
