//! Opens all that a replica stores.

use std::path::Path;
use std::{fs, io};

use tokio::task::spawn_blocking;
use trestle_api::{NodeId, Ordinal};
use trestle_store::{Medium, Settings, Store};

use crate::identity::Identity;
use crate::log::Log;
use crate::space::Headroom;
use crate::state_machine::decode_bookmark;
use crate::{Config, DataFolder, Error, repair};

pub(crate) struct Storage {
    pub identity: Identity,
    pub log: Log,
    pub store: Store,
    pub headroom: Headroom,
}

/// In place of a damaged store that the others can do without, a blank one.
pub(crate) async fn open(config: &Config) -> Result<Storage, Error> {
    let (ordinal, settings) = (config.ordinal, config.budget.store);
    let data_dir = config.data_dir.clone();
    let opened = spawn_blocking(move || open_as_it_is(data_dir.as_deref(), ordinal, settings));
    let opened = opened.await.map_err(Error::raft)?;
    let Err(Error::Damaged { folder: path, what }) = &opened else { return opened };
    if !repair::others_go_on_without(ordinal, &config.peers, &config.peer_client).await {
        return opened;
    }
    tracing::error!("the store is damaged: {what}");
    let path = path.clone();
    let start_blank = move || {
        let folder = DataFolder::lock(&path)?;
        folder.set_aside_as_damaged(ordinal).map_err(|error| folder.failed(error))?;
        drop(folder);
        open_as_it_is(Some(&path), ordinal, settings)
    };
    spawn_blocking(start_blank).await.map_err(Error::raft)?
}

/// Without a data folder, a new volatile store. Blocks.
pub(crate) fn open_as_it_is(
    data_dir: Option<&Path>,
    ordinal: Ordinal,
    settings: Settings,
) -> Result<Storage, Error> {
    let headroom = Headroom::unlimited();
    let Some(data_dir) = data_dir else {
        let identity = Identity::new(NodeId::random(), ordinal, None, None);
        let store = Store::open(Medium::Memory, settings)?;
        return Ok(Storage { identity, log: Log::volatile(), store, headroom });
    };
    let folder = DataFolder::lock(data_dir)?;
    let (id, partition) = folder.identify(ordinal)?;
    let log = if partition.is_some() { Log::open(&folder.log()) } else { start_over(&folder) };
    let log = log.map_err(|error| folder.failed(error))?;
    let store =
        Store::open(Medium::Disk(folder.store()), settings).map_err(|error| match error {
            trestle_store::Error::Damaged(what) => folder.damaged(what),
            other => folder.failed(io::Error::other(other)),
        })?;
    let flushed =
        decode_bookmark(&store.flushed_bookmark()).map_err(|error| folder.failed(error))?;
    if flushed.last_log_id < log.purged() {
        return Err(folder.damaged("its rows end before its log begins".into()));
    }
    headroom.measure(&folder, &store)?;
    Ok(Storage {
        identity: Identity::new(id, ordinal, partition, Some(folder)),
        log,
        store,
        headroom,
    })
}

/// A store that never joined holds nothing, but a crash may have left its files half made.
fn start_over(folder: &DataFolder) -> io::Result<Log> {
    let state = folder.store().join(Medium::STATE_FILE);
    if state.exists() {
        fs::remove_file(state)?;
    }
    Log::create(&folder.log())
}
