//! Strikes a partition and heals it, and insists on progress wherever that is possible.

use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result, ensure};
use tokio::time::{sleep, timeout};
use trestle_api::Persistence;

use super::Plan;
use super::plan::{Episode, Fault, Target};
use crate::clients::{Office, straddle};
use crate::lab::{Cut, Host, Lab, Partition};
use crate::report::Tally;
use crate::waiting::{DEADLINE, pause, until};

/// Longer than the notice that a replica gets before it is removed.
const NOTICE_SECONDS: i32 = 10;
const BOUNCES: usize = 4;

pub struct Nemesis<'a, 'lab> {
    pub(super) lab: &'a Lab,
    pub(super) office: &'a Office,
    pub(super) partition: &'a mut Partition<'lab>,
    tally: &'a mut Tally,
    log: File,
}

/// Who is who in one episode.
pub(super) struct Scene {
    pub primary: Host,
    pub secondary: Host,
    /// Only one store may be lost, so that the majority never is.
    pub lost: Option<Host>,
    pub is_cut: bool,
    pub throttled: Option<Host>,
    pub has_snapshot_under_way: bool,
}

impl Scene {
    fn host(&self, target: Target) -> Host {
        match target {
            Target::Primary => self.primary,
            Target::Secondary => self.secondary,
        }
    }

    fn may_lose(&mut self, host: Host) -> bool {
        *self.lost.get_or_insert(host) == host
    }
}

impl<'a, 'lab> Nemesis<'a, 'lab> {
    pub fn new(
        lab: &'a Lab,
        office: &'a Office,
        partition: &'a mut Partition<'lab>,
        tally: &'a mut Tally,
    ) -> Result<Self> {
        Ok(Self {
            lab,
            office,
            partition,
            tally,
            log: File::create(lab.folder.join("faults.log"))?,
        })
    }

    pub async fn carry_out(mut self, plan: &Plan) -> Result<()> {
        for episode in &plan.episodes {
            pause(200..400).await;
            self.play(episode).await?;
        }
        Ok(())
    }

    fn note(&mut self, what: &str) -> Result<()> {
        Ok(writeln!(self.log, "{:>9} {what}", self.office.now())?)
    }

    async fn play(&mut self, episode: &Episode) -> Result<()> {
        let primary = until("a primary", async || self.partition.primary().await).await?;
        let secondaries = others(&self.partition.hosts(), primary);
        let mut scene = Scene {
            primary,
            secondary: secondaries[episode.pick % secondaries.len()],
            lost: None,
            is_cut: false,
            throttled: None,
            has_snapshot_under_way: false,
        };
        self.strike(episode.first, &mut scene).await?;
        if let Some((gap, second)) = episode.second {
            if !scene.has_snapshot_under_way {
                sleep(gap).await;
                self.recast(&mut scene).await?;
            }
            if self.strike(second, &mut scene).await? && scene.has_snapshot_under_way {
                self.tally.effects.add("Snapshots hit by a fault", 1);
            }
        } else if episode.first != Fault::KillAll {
            self.partition.await_write_at_any().await?;
            self.note("a write went through")?;
        }
        sleep(episode.hold).await;
        self.heal(&scene).await
    }

    /// A second fault is aimed at whoever is the primary by then.
    async fn recast(&mut self, scene: &mut Scene) -> Result<()> {
        let primary = self.partition.primary().await?.unwrap_or(scene.primary);
        if primary == scene.secondary {
            scene.secondary = scene.primary;
        }
        scene.primary = primary;
        Ok(())
    }

    async fn heal(&mut self, scene: &Scene) -> Result<()> {
        if scene.is_cut {
            self.lab.network.mend().await?;
        }
        if let Some(host) = scene.throttled {
            self.lab.network.unthrottle(host).await?;
        }
        self.partition.run_all()?;
        self.note("healed")?;
        self.partition.settle().await?;
        self.partition.await_write_at_all().await?;
        self.note("whole again")
    }

    /// Whether the fault took effect: a replica that is dead cannot be paused, for example.
    async fn strike(&mut self, fault: Fault, scene: &mut Scene) -> Result<bool> {
        let is_volatile = self.partition.persistence == Persistence::Volatile;
        let fault = match fault {
            Fault::Kill(it) if is_volatile && !scene.may_lose(scene.host(it)) => Fault::Pause(it),
            Fault::Wipe(it) if !scene.may_lose(scene.host(it)) => Fault::Pause(it),
            fault => fault,
        };
        let Scene { primary, secondary, .. } = scene;
        self.note(&format!("{fault:?}, with the primary {primary} and the secondary {secondary}"))?;
        let took_effect = self.inflict(fault, scene).await?;
        self.tally.faults.add(fault.name(), took_effect.into());
        Ok(took_effect)
    }

    async fn inflict(&mut self, fault: Fault, scene: &mut Scene) -> Result<bool> {
        let (everyone, primary, secondary) =
            (self.partition.all_hosts(), scene.primary, scene.secondary);
        match fault {
            Fault::Kill(it) => return self.partition.replica(scene.host(it)).kill().await,
            Fault::Pause(it) => return self.partition.replica(scene.host(it)).set_paused(true),
            Fault::HandOver => return self.partition.hand_over(primary, secondary).await,
            Fault::Bounce => return self.bounce(primary, secondary).await,
            Fault::KillAll => self.kill_all().await?,
            Fault::Wipe(it) => self.wipe(scene.host(it)).await?,
            Fault::Split(it) => {
                let mut rest = others(&everyone, scene.host(it));
                let mut minority = vec![scene.host(it)];
                minority.extend(rest.drain(..(self.partition.hosts().len() - 1) / 2 - 1));
                self.cut(Cut::Packets, &both_ways(&minority, &rest), scene).await?;
            }
            Fault::Bridge => {
                self.cut(Cut::Packets, &both_ways(&[primary], &[secondary]), scene).await?;
            }
            Fault::Mute(it, cut) => {
                self.cut(cut, &ways(&[scene.host(it)], &everyone), scene).await?;
            }
            Fault::Deafen(it, cut) => {
                self.cut(cut, &ways(&everyone, &[scene.host(it)]), scene).await?;
            }
            Fault::Clock(target, seconds) => {
                let host = target.map(|it| scene.host(it));
                self.step_clock(host, seconds).await?;
            }
            Fault::Grow => self.partition.resize(Partition::MOST_REPLICAS).await?,
            Fault::Shrink => {
                self.partition.resize(Partition::FEWEST_REPLICAS).await?;
                self.lab.clocks.skip(NOTICE_SECONDS)?;
            }
            Fault::Rebuild => self.rebuild(scene).await?,
            Fault::Outrun => self.outrun(scene).await?,
        }
        Ok(true)
    }

    pub(super) async fn cut(
        &self,
        cut: Cut,
        ways: &[(Host, Host)],
        scene: &mut Scene,
    ) -> Result<()> {
        scene.is_cut = true;
        self.lab.network.cut(cut, ways).await
    }

    async fn kill_all(&mut self) -> Result<()> {
        // Stopping them first makes it one instant.
        for host in self.partition.all_hosts() {
            self.partition.replica(host).set_paused(true)?;
        }
        for host in self.partition.all_hosts() {
            self.partition.replica(host).kill().await?;
        }
        Ok(())
    }

    pub(super) async fn wipe(&mut self, host: Host) -> Result<()> {
        let replica = self.partition.replica(host);
        replica.wipe().await?;
        replica.run()
    }

    async fn bounce(&mut self, primary: Host, secondary: Host) -> Result<bool> {
        let (client, mut has_moved) = (self.office.client(primary), false);
        for _ in 0..BOUNCES {
            let away_and_back = async {
                has_moved |= self.partition.hand_over(primary, secondary).await?;
                // The new primary hands over only to a replica that it has heard from.
                for _ in 0..BOUNCES {
                    if self.partition.hand_over(secondary, primary).await? {
                        break;
                    }
                    pause(5..20).await;
                }
                anyhow::Ok(())
            };
            let straddled = timeout(DEADLINE, Box::pin(straddle(client, away_and_back))).await;
            straddled.context("progress: a transfer across a hand-over did not end")??;
            pause(50..150).await;
        }
        Ok(has_moved)
    }

    async fn step_clock(&mut self, host: Option<Host>, seconds: i32) -> Result<()> {
        match host {
            Some(host) => self.lab.clocks.set(host, seconds)?,
            None => self.lab.clocks.set_all(seconds)?,
        }
        for host in host.map_or_else(|| self.partition.hosts(), |host| vec![host]) {
            if self.partition.replica(host).is_running() {
                let has_moved = self.office.client(host).has_clock_off_by(seconds).await;
                ensure!(has_moved != Some(false), "the clock of {host} did not move");
            }
        }
        Ok(())
    }
}

fn others(hosts: &[Host], host: Host) -> Vec<Host> {
    hosts.iter().copied().filter(|other| *other != host).collect()
}

fn ways(from: &[Host], to: &[Host]) -> Vec<(Host, Host)> {
    from.iter().flat_map(|&from| others(to, from).into_iter().map(move |to| (from, to))).collect()
}

pub(super) fn both_ways(some: &[Host], rest: &[Host]) -> Vec<(Host, Host)> {
    [ways(some, rest), ways(rest, some)].concat()
}
