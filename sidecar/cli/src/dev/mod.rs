//! `trestle dev`: real replicas as child processes, with this process as their operator.

mod layout;
mod process;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, value_parser};
use futures_util::future::try_join_all;
use tokio::time::sleep;
use trestle_api::peer::{Founding, Recovery};
use trestle_api::{
    DEVELOPMENT_ACCOUNT, DEVELOPMENT_KEY, MAX_REPLICAS, Ordinal, ReplicaStatus, Role,
};
use trestle_client::peer::PeerClient;

use self::layout::Layout;
use self::process::Replica;
use crate::{Error, found, recover, signals};

const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 10002);
const STARTING_POLL: Duration = Duration::from_millis(10);
const RUNNING_POLL: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct Options {
    /// The address to listen on. The development key is public: keep this off open networks
    #[arg(long, value_name = "IP", default_value_t = DEFAULT_ADDRESS.ip(), value_parser = host)]
    host: IpAddr,
    /// The first replica's port; replica i listens on PORT + i
    #[arg(long, default_value_t = DEFAULT_ADDRESS.port(), value_parser = value_parser!(u16).range(1..=i64::from(u16::MAX - MAX_REPLICAS)))]
    port: u16,
    /// How many replicas to run, each as a process of its own
    #[arg(long, default_value_t = 1, value_parser = value_parser!(Ordinal).range(1..=i64::from(MAX_REPLICAS)))]
    replicas: Ordinal,
    /// Where the replicas keep their data
    #[arg(long, value_name = "DIR", default_value = ".trestle")]
    data_dir: PathBuf,
    /// Keep the data in memory only
    #[arg(long)]
    volatile: bool,
}

fn host(text: &str) -> Result<IpAddr, std::net::AddrParseError> {
    if text == "localhost" { Ok(DEFAULT_ADDRESS.ip()) } else { text.parse() }
}

pub async fn run(options: Options) -> Result<(), Error> {
    let stop = signals::told_to_stop()?;
    let layout = Layout::claim(&options)?;
    let replicas = (0..options.replicas).map(|ordinal| Replica::start(&layout, ordinal));
    let mut replicas = replicas.collect::<Result<Vec<_>, _>>()?;

    let work = async {
        let mut last_epoch = 0;
        let any_exit = try_join_all(replicas.iter_mut().map(Replica::fail_on_exit));
        tokio::select! {
            () = until_ready(&layout, &mut last_epoch) => greet(&options),
            failure = any_exit => return failure.map(drop),
        }
        let kept_running =
            try_join_all(replicas.iter_mut().map(|replica| replica.keep_running(&layout)));
        tokio::select! {
            failure = kept_running => failure.map(drop),
            never = watch_for_loss(&layout, &mut last_epoch) => never,
        }
    };
    let outcome = tokio::select! {
        outcome = work => outcome,
        () = stop => Ok(()),
    };
    try_join_all(replicas.into_iter().map(Replica::stop)).await?;
    outcome
}

/// Every replica's status, once all answer. Founds the partition if they are all blank, in an epoch
/// after the last that was seen, so that nothing from before a loss is taken for current.
async fn found_if_blank(layout: &Layout, last_epoch: &mut u32) -> Option<Vec<ReplicaStatus>> {
    let client = PeerClient::plain();
    let replicas = found::statuses(&client, &layout.peers).await.ok()?;
    *last_epoch = replicas.iter().map(|replica| replica.epoch).fold(*last_epoch, u32::max);
    let anew = Founding::of_blank(&replicas).map(|it| Founding { epoch: *last_epoch + 1, ..it });
    if let Some(founding) = anew.or_else(|| Founding::unfinished(&replicas)) {
        found::found(&client, &layout.peers, &founding).await.ok()?;
    }
    Some(replicas)
}

async fn until_ready(layout: &Layout, last_epoch: &mut u32) {
    let mut loss = LossWatch::default();
    loop {
        if let Some(replicas) = found_if_blank(layout, last_epoch).await {
            if replicas.iter().all(|replica| replica.ready) {
                return;
            }
            loss.update(layout, &replicas).await;
        }
        sleep(STARTING_POLL).await;
    }
}

async fn watch_for_loss<Never>(layout: &Layout, last_epoch: &mut u32) -> Never {
    let mut loss = LossWatch::default();
    loop {
        sleep(RUNNING_POLL).await;
        let Some(replicas) = found_if_blank(layout, last_epoch).await else { continue };
        if replicas.iter().all(|replica| replica.role == Role::Blank) {
            tracing::error!("every replica lost its data, so the account starts again, empty");
        }
        loss.update(layout, &replicas).await;
    }
}

/// Deals with a partition that has lost so many stores that the rest can never be a majority again.
#[derive(Default)]
struct LossWatch {
    was_lost: bool,
}

impl LossWatch {
    async fn update(&mut self, layout: &Layout, replicas: &[ReplicaStatus]) {
        let recovery = Recovery::proven_by(replicas);
        let is_news = !std::mem::replace(&mut self.was_lost, recovery.is_some());
        let Some(recovery) = recovery else { return };
        if layout.data_dir(0).is_none() {
            tracing::error!("a majority of the replicas lost their data; going on from a survivor");
            // What fails now is still due at the next look.
            let _ =
                recover::recover(&PeerClient::plain(), &layout.peers, replicas, &recovery).await;
        } else if is_news {
            tracing::error!(
                "a majority of the replicas lost their data, so nothing more can be written; to go \
                 on from what is left, run: trestle recover --peers {}",
                layout.peers.join(",")
            );
        }
    }
}

fn greet(options: &Options) {
    let host = if options.host.is_unspecified() { DEFAULT_ADDRESS.ip() } else { options.host };
    let address = SocketAddr::new(host, options.port);
    let connection_string = format!(
        "DefaultEndpointsProtocol=http;AccountName={DEVELOPMENT_ACCOUNT};\
         AccountKey={DEVELOPMENT_KEY};TableEndpoint=http://{address}/{DEVELOPMENT_ACCOUNT};"
    );
    let replicas = match options.replicas {
        1 => format!("1 replica on {address}"),
        count => format!("{count} replicas on {address} to {}", options.port + count - 1),
    };
    let data =
        if options.volatile { "memory".into() } else { options.data_dir.display().to_string() };
    let shorthand =
        if address == DEFAULT_ADDRESS { ", or just UseDevelopmentStorage=true" } else { "" };
    println!(
        r#"Trestle is ready: {replicas}, with the data in {data}.

Give any Azure Tables SDK this connection string{shorthand}:

  export TRESTLE_CONNECTION_STRING='{connection_string}'

Then try it, after `pip install azure-data-tables`:

python3 -c '
import os
from azure.data.tables import TableServiceClient
service = TableServiceClient.from_connection_string(os.environ["TRESTLE_CONNECTION_STRING"])
table = service.create_table_if_not_exists("Greetings")
table.upsert_entity({{"PartitionKey": "en", "RowKey": "1", "Text": "Hello"}})
print(table.get_entity("en", "1"))'

Press Ctrl-C to stop."#
    );
}
