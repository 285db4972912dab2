//! `trestle found`: what the operator does once for each partition, for replicas run by hand.

use std::path::{Path, PathBuf};

use clap::Args;
use futures_util::future::try_join_all;
use trestle_api::ReplicaStatus;
use trestle_api::peer::Founding;
use trestle_client::peer::PeerClient;

use crate::Error;

#[derive(Args)]
pub struct Peers {
    /// Every replica's peer port, as HOST:PORT in order of ordinal and separated by commas
    #[arg(long, value_name = "ADDRESSES", required = true, value_delimiter = ',')]
    pub peers: Vec<String>,
    /// A folder with tls.crt, tls.key and ca.crt, as the replicas have
    #[arg(long, value_name = "DIR")]
    pub peer_tls_dir: Option<PathBuf>,
}

impl Peers {
    /// Every replica's status, in order.
    pub async fn ask(&self) -> Result<(PeerClient, Vec<ReplicaStatus>), Error> {
        let client = peer_client(self.peer_tls_dir.as_deref()).await?;
        let replicas = statuses(&client, &self.peers).await?;
        let in_order = (0..).zip(&replicas).all(|(ordinal, replica)| replica.ordinal == ordinal);
        if !in_order || replicas.windows(2).any(|pair| pair[0].persistence != pair[1].persistence) {
            let advice = "--peers must list replicas of one mode, with ordinals 0, 1, 2 and so on";
            return Err(Error::Usage(advice.into()));
        }
        Ok((client, replicas))
    }
}

pub async fn run(peers: Peers) -> Result<(), Error> {
    let (client, replicas) = peers.ask().await?;
    let founding = Founding::of_blank(&replicas).or_else(|| Founding::unfinished(&replicas));
    let founding = founding.ok_or(Error::AlreadyFounded)?;
    found(&client, &peers.peers, &founding).await?;
    println!("Founded partition {} with {} replicas.", founding.cluster, replicas.len());
    Ok(())
}

pub async fn peer_client(tls_dir: Option<&Path>) -> Result<PeerClient, Error> {
    Ok(match tls_dir {
        Some(folder) => trestle_server::peer_client(folder).await?,
        None => PeerClient::plain(),
    })
}

pub async fn statuses(client: &PeerClient, peers: &[String]) -> Result<Vec<ReplicaStatus>, Error> {
    ask_each(peers, |address| client.status(address)).await
}

pub async fn found(
    client: &PeerClient,
    peers: &[String],
    founding: &Founding,
) -> Result<(), Error> {
    ask_each(peers, |address| client.found(address, founding)).await.map(drop)
}

async fn ask_each<'a, F>(
    peers: &'a [String],
    ask: impl Fn(&'a str) -> F,
) -> Result<Vec<ReplicaStatus>, Error>
where
    F: Future<Output = Result<ReplicaStatus, trestle_client::peer::Error>>,
{
    try_join_all(peers.iter().map(async |address| ask(address).await.map_err(failed(address))))
        .await
}

pub fn failed(address: &str) -> impl FnOnce(trestle_client::peer::Error) -> Error {
    move |source| Error::Peer { address: address.into(), source }
}
