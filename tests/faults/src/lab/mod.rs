//! The machines of one seed: their network, their clocks, and the replicas on them.

mod clock;
mod network;
mod partition;
mod replica;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{fs, process};

use anyhow::{Context, Result, ensure};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use trestle_api::DEVELOPMENT_KEY;
use trestle_api::peer::TLS_NAME;
use trestle_client::peer::PeerClient;

pub use self::clock::Clocks;
pub use self::network::{Cut, Host, Network};
pub use self::partition::Partition;

const KEY_FILE: &str = "account.key";
const PEER_TLS_FOLDER: &str = "peer-tls";

pub struct Lab {
    pub network: Network,
    pub clocks: Clocks,
    pub folder: PathBuf,
    program: PathBuf,
    peer_client: PeerClient,
}

impl Lab {
    pub async fn build(program: &Path, folder: &Path, hosts: usize) -> Result<Self> {
        ensure!(process::id() == 1, "a lab is only built in namespaces of its own");
        // The names of network namespaces go into one, and libfaketime's semaphores into the other.
        for private in ["/run", "/dev/shm"] {
            run(&["mount", "-t", "tmpfs", "lab", private], "").await?;
        }
        fs::write(folder.join(KEY_FILE), DEVELOPMENT_KEY)?;
        Ok(Self {
            network: Network::build(hosts).await?,
            clocks: Clocks::new(hosts)?,
            folder: folder.to_owned(),
            program: program.to_owned(),
            peer_client: certify_peers(&folder.join(PEER_TLS_FOLDER))?,
        })
    }
}

fn certify_peers(folder: &Path) -> Result<PeerClient> {
    let mut authority = CertificateParams::default();
    authority.distinguished_name.push(DnType::CommonName, "lab");
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    let key = KeyPair::generate()?;
    let chain = CertificateParams::new([TLS_NAME.to_owned()])?.signed_by(&key, &authority)?;
    let (ca, chain, key) = (authority.pem(), chain.pem(), key.serialize_pem());

    fs::create_dir(folder)?;
    for (name, pem) in [("ca.crt", &ca), ("tls.crt", &chain), ("tls.key", &key)] {
        fs::write(folder.join(name), pem)?;
    }
    Ok(PeerClient::with_tls(ca.as_bytes(), chain.as_bytes(), key.as_bytes())?)
}

async fn run(command: &[&str], input: &str) -> Result<()> {
    let child = Command::new(command[0]).args(&command[1..]).stdin(Stdio::piped()).spawn();
    let mut child = child.with_context(|| format!("cannot run {}", command[0]))?;
    child.stdin.take().context("no pipe")?.write_all(input.as_bytes()).await?;
    ensure!(child.wait().await?.success(), "{command:?} failed on {input:?}");
    Ok(())
}
