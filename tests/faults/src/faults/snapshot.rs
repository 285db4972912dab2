//! Brings about a snapshot, over a link so slow that a fault can hit it on its way.

use anyhow::{Result, bail};

use super::Nemesis;
use super::nemesis::{Scene, both_ways};
use crate::clients::BALLAST_BYTES;
use crate::lab::{Cut, Network};
use crate::waiting::{pause, until};

const LOG_BYTES_AT_MOST: u64 = 300 << 20;

impl Nemesis<'_, '_> {
    pub(super) async fn rebuild(&mut self, scene: &mut Scene) -> Result<()> {
        self.purge_past(0, scene).await?;
        self.throttle(scene).await?;
        scene.lost = Some(scene.secondary);
        self.wipe(scene.secondary).await?;
        self.await_snapshot(0, scene).await
    }

    pub(super) async fn outrun(&mut self, scene: &mut Scene) -> Result<()> {
        // Broken connections, unlike silent ones, keep no entries to deliver afterwards.
        let ways = both_ways(&[scene.secondary], &self.partition.all_hosts());
        self.cut(Cut::Answers, &ways, scene).await?;
        // By the end of this, whatever was on its way has arrived.
        self.office.client(scene.primary).write_ballast().await.ok();
        let laggard = until("a status", async || self.partition.status(scene.secondary).await);
        let laggard = laggard.await?;
        self.purge_past(laggard.last_index.unwrap_or(0), scene).await?;
        self.throttle(scene).await?;
        self.lab.network.mend().await?;
        self.await_snapshot(laggard.snapshots_installed, scene).await
    }

    /// Writes until the primary's log no longer holds the entry at `index`.
    async fn purge_past(&mut self, index: u64, scene: &mut Scene) -> Result<()> {
        let client = self.office.client(scene.primary);
        for _ in 0..LOG_BYTES_AT_MOST / BALLAST_BYTES {
            until("large writes", async || Ok(client.write_ballast().await.ok())).await?;
            let status = self.partition.status(scene.primary).await?;
            if status.is_some_and(|status| status.purged_index > Some(index)) {
                return Ok(());
            }
            // The log is looked at only a few times a second.
            pause(20..60).await;
        }
        bail!("progress: the log was never purged")
    }

    async fn throttle(&self, scene: &mut Scene) -> Result<()> {
        scene.throttled = Some(scene.secondary);
        self.lab.network.throttle(scene.secondary).await
    }

    /// The log cannot serve the secondary, so whatever reaches it in bulk is a snapshot. That counts
    /// as under way if a good part has arrived, and a good part has not.
    async fn await_snapshot(&mut self, installed: u64, scene: &mut Scene) -> Result<()> {
        let (host, before) = (scene.secondary, Network::bytes_sent_to(scene.secondary)?);
        let arrived = || Ok::<_, anyhow::Error>(Network::bytes_sent_to(host)? - before);
        until("a snapshot to begin", async || Ok((arrived()? > BALLAST_BYTES / 4).then_some(())))
            .await?;
        let status = self.partition.status(host).await?;
        scene.has_snapshot_under_way = arrived()? < BALLAST_BYTES * 3 / 4
            && status.is_some_and(|status| status.snapshots_installed == installed);
        Ok(())
    }
}
