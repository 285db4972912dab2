//! Streams a whole store to a peer. Each end holds only a few chunks at a time.

use std::time::Duration;
use std::{io, iter};

use futures_util::{SinkExt, StreamExt};
use openraft::async_runtime::WatchReceiver;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::wire::{Channel, SnapshotPart};
use crate::raft::{Snapshot, Vote};
use crate::state_machine::{SnapshotData, decode_bookmark, encode_bookmark};
use crate::{Node, space};

const CHUNKS_AHEAD: usize = 4;
/// A transfer that stands still pins old pages at one end and blocks its successor at the other.
const STALL_TIMEOUT: Duration = Duration::from_secs(30);
/// The primary tries again as soon as it is refused.
const NO_ROOM_PAUSE: Duration = Duration::from_secs(2);

/// Returns the receiver's vote, once it has installed the snapshot or refused it for that vote.
pub(super) async fn send(
    mut channel: Channel<SnapshotPart, Vote>,
    vote: Vote,
    snapshot: Snapshot,
) -> io::Result<Vote> {
    let SnapshotData::Local(view) = snapshot.snapshot else {
        return Err(io::Error::other("only this replica's own store can be sent"));
    };
    let bookmark = encode_bookmark(&snapshot.meta)?;
    let (stamp, size_bytes) = (view.stamp(), view.size_bytes());
    channel.send(SnapshotPart::Start { vote, stamp, bookmark, size_bytes }).await?;

    let (sender, mut chunks) = mpsc::channel(CHUNKS_AHEAD);
    let reader = spawn_blocking(move || {
        for chunk in view.chunks().map_err(io::Error::other)? {
            let chunk = chunk.map_err(io::Error::other)?;
            sender.blocking_send(chunk).map_err(|_| io::ErrorKind::Interrupted)?;
        }
        io::Result::Ok(())
    });
    while let Some(chunk) = chunks.recv().await {
        timeout(STALL_TIMEOUT, channel.send(SnapshotPart::Rows(chunk))).await??;
    }
    reader.await??;
    channel.send(SnapshotPart::End).await?;
    channel.next().await.ok_or(io::ErrorKind::UnexpectedEof)?
}

pub(super) async fn receive(
    mut channel: Channel<Vote, SnapshotPart>,
    node: &Node,
) -> io::Result<()> {
    let _one_at_a_time = node.inner.staging.lock().await;
    let Some(SnapshotPart::Start { vote, stamp, bookmark, size_bytes }) =
        timeout(STALL_TIMEOUT, channel.next()).await?.transpose()?
    else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let meta = decode_bookmark(&bookmark)?;
    // Making room can cost this store, which must not be at the word of a deposed primary.
    if vote < node.inner.raft.server_metrics().borrow_watched().vote {
        return Err(io::Error::other("its sender is no longer the primary"));
    }
    let receiver = node.clone();
    if let Err(lack) =
        spawn_blocking(move || space::make_room_for_snapshot(&receiver, size_bytes)).await?
    {
        sleep(NO_ROOM_PAUSE).await;
        return Err(lack);
    }

    let (sender, mut parts) = mpsc::channel(CHUNKS_AHEAD);
    let store = node.inner.machine.store.clone();
    let loader = spawn_blocking(move || {
        let chunks = iter::from_fn(|| match parts.blocking_recv() {
            Some(SnapshotPart::Rows(chunk)) => Some(Ok(chunk)),
            Some(SnapshotPart::End) => None,
            _ => Some(Err(io::Error::other("the transfer broke off").into())),
        });
        store.stage()?.load(stamp, bookmark, chunks)
    });
    while let Ok(Some(Ok(part))) = timeout(STALL_TIMEOUT, channel.next()).await {
        let is_last = matches!(part, SnapshotPart::End);
        if sender.send(part).await.is_err() || is_last {
            break;
        }
    }
    drop(sender);
    let staged = loader.await?.map_err(io::Error::other)?;

    let snapshot = Snapshot { meta, snapshot: SnapshotData::Received(staged.into()) };
    let installed = node.inner.raft.install_full_snapshot(vote, snapshot).await;
    // Raft passes over one that has become too old meanwhile.
    let store = node.inner.machine.store.clone();
    spawn_blocking(move || store.discard_staged()).await?.map_err(io::Error::other)?;
    channel.send(installed.map_err(io::Error::other)?.vote).await
}
