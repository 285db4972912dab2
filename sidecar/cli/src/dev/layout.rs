//! The ports and folders of a local partition, all checked before any replica starts.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};

use trestle_api::{MAX_REPLICAS, Ordinal};
use trestle_replication::DataFolder;
use trestle_replication::Error::Damaged;

use super::Options;
use crate::Error;

pub struct Layout {
    /// Asked for once: after a new build has replaced the file, the answer would be a deleted one.
    pub program: PathBuf,
    /// Each replica's peer port. They are on loopback, and new at every start.
    pub peers: Vec<String>,
    first_client: SocketAddr,
    /// The folder of a persisted partition, with the lock that keeps others out of it.
    data: Option<(PathBuf, DataFolder)>,
}

impl Layout {
    pub fn claim(options: &Options) -> Result<Self, Error> {
        // An existing folder speaks first: the port of a second `trestle dev` is taken too, but
        // another port would not help it.
        let existing = options.data_dir.exists().then(|| claim_folder(options)).transpose()?;
        let mut layout = Self {
            program: std::env::current_exe()?,
            peers: Vec::new(),
            first_client: SocketAddr::new(options.host, options.port),
            data: None,
        };
        let bind = |address| {
            TcpListener::bind(address)
                .map_err(|source| trestle_server::Error::Listen { address, source })
        };
        // All are held to the end, so that no port is drawn twice.
        let clients = (0..options.replicas).map(|ordinal| bind(layout.client(ordinal)));
        let mut held = clients.collect::<Result<Vec<_>, _>>()?;
        for _ in 0..options.replicas {
            let peer = bind((Ipv4Addr::LOCALHOST, 0).into())?;
            layout.peers.push(peer.local_addr()?.to_string());
            held.push(peer);
        }
        if !options.volatile {
            let lock = existing.map_or_else(|| claim_folder(options), Ok)?;
            layout.data = Some((options.data_dir.clone(), lock));
        }
        Ok(layout)
    }

    pub fn client(&self, ordinal: Ordinal) -> SocketAddr {
        SocketAddr::new(self.first_client.ip(), self.first_client.port() + ordinal)
    }

    pub fn data_dir(&self, ordinal: Ordinal) -> Option<PathBuf> {
        self.data.as_ref().map(|(root, _)| replica_folder(root, ordinal))
    }
}

fn replica_folder(root: &Path, ordinal: Ordinal) -> PathBuf {
    root.join(format!("replica-{ordinal}"))
}

fn claim_folder(options: &Options) -> Result<DataFolder, Error> {
    let root = &options.data_dir;
    let lock = DataFolder::lock(root)?;
    for ordinal in (0..MAX_REPLICAS).rev() {
        let folder = replica_folder(root, ordinal);
        if options.volatile {
            DataFolder::refuse_if_persisted(&folder)?;
        } else if folder.exists() && ordinal >= options.replicas {
            return Err(Error::TooFewReplicas { folder: root.clone(), found: ordinal + 1 });
        } else if folder.exists() {
            match DataFolder::lock(&folder)?.check(ordinal) {
                // The others can rebuild it.
                Err(Damaged { .. }) if options.replicas > 1 => {}
                checked => checked?,
            }
        }
    }
    Ok(lock)
}
