//! The replicas of one partition, as their operator sees them.

use anyhow::{Context, Result};
use futures_util::future::{join_all, select_ok};
use trestle_api::peer::Founding;
use trestle_api::{Member, Ordinal, Persistence, ReplicaStatus, Role};

use super::replica::Replica;
use super::{Host, Lab};
use crate::clients::Office;
use crate::report::Tally;
use crate::waiting::until;

pub struct Partition<'a> {
    lab: &'a Lab,
    office: &'a Office,
    pub persistence: Persistence,
    replicas: Vec<Replica<'a>>,
    /// How many it is to have. Any further ones run until it has removed them.
    size: usize,
    last_term: u64,
}

impl<'a> Partition<'a> {
    pub const FEWEST_REPLICAS: usize = 3;
    pub const MOST_REPLICAS: usize = 5;

    /// Takes [`Self::MOST_REPLICAS`] hosts for itself, from `first_host` on.
    pub async fn found(
        lab: &'a Lab,
        office: &'a Office,
        persistence: Persistence,
        first_host: usize,
    ) -> Result<Self> {
        let hosts: Vec<_> = (first_host..).take(Self::MOST_REPLICAS).map(Host).collect();
        let replicas = (0..).take(hosts.len()).map(|at| Replica::new(lab, at, &hosts, persistence));
        let (replicas, size) = (replicas.collect(), Self::FEWEST_REPLICAS);
        let mut partition = Self { lab, office, persistence, replicas, size, last_term: 0 };
        partition.run_all()?;
        let blank = until("the replicas to start", async || partition.all_statuses().await).await?;
        let founding = Founding::of_blank(&blank).context("a new replica is not blank")?;
        for host in partition.hosts() {
            let address = host.peer_address();
            let found = async || Ok(lab.peer_client.found(&address, &founding).await.ok());
            until("a founder to answer", found).await?;
        }
        partition.settle().await?;
        Ok(partition)
    }

    pub fn hosts(&self) -> Vec<Host> {
        self.replicas[..self.size].iter().map(|replica| replica.host).collect()
    }

    /// With those that are on their way out.
    pub fn all_hosts(&self) -> Vec<Host> {
        self.replicas.iter().map(|replica| replica.host).collect()
    }

    pub fn replica(&mut self, host: Host) -> &mut Replica<'a> {
        let ordinal = self.ordinal(host);
        &mut self.replicas[ordinal]
    }

    fn ordinal(&self, host: Host) -> usize {
        host.0 - self.replicas[0].host.0
    }

    pub fn run_all(&mut self) -> Result<()> {
        for (ordinal, replica) in self.replicas.iter_mut().enumerate() {
            if ordinal < self.size {
                replica.run()?;
                self.office.serve_at(replica.host, true);
            } else {
                replica.set_paused(false)?;
            }
        }
        Ok(())
    }

    pub async fn status(&mut self, host: Host) -> Result<Option<ReplicaStatus>> {
        let (client, replica) = (self.office.client(host), self.replica(host));
        replica.check_alive()?;
        let status = if replica.is_running() { client.status().await.ok() } else { None };
        if let Some(status) = &status {
            replica.note(status);
            self.last_term = self.last_term.max(status.term);
        }
        Ok(status)
    }

    async fn statuses(&mut self) -> Result<Vec<(Host, ReplicaStatus)>> {
        let mut statuses = Vec::new();
        for host in self.hosts() {
            statuses.extend(self.status(host).await?.map(|status| (host, status)));
        }
        Ok(statuses)
    }

    async fn all_statuses(&mut self) -> Result<Option<Vec<ReplicaStatus>>> {
        let statuses: Vec<_> = self.statuses().await?.into_iter().map(|(_, it)| it).collect();
        Ok((statuses.len() == self.size).then_some(statuses))
    }

    /// Of those that call themselves so, the latest.
    pub async fn primary(&mut self) -> Result<Option<Host>> {
        let primaries = self.statuses().await?.into_iter().filter(|it| it.1.role == Role::Primary);
        Ok(primaries.max_by_key(|(_, status)| status.term).map(|(host, _)| host))
    }

    /// The index that all have applied, if it is the last in every log.
    pub async fn common_position(&mut self) -> Result<Option<u64>> {
        let Some(statuses) = self.all_statuses().await? else { return Ok(None) };
        let index = statuses[0].applied_index;
        let is_there = |it: &ReplicaStatus| it.applied_index == index && it.last_index == index;
        Ok(index.filter(|_| statuses.iter().all(is_there)))
    }

    /// Waits until all know that they, and no others, are the voters. It can then lose a store.
    pub async fn settle(&mut self) -> Result<()> {
        until("every replica to be a voter", async || {
            let Some(statuses) = self.all_statuses().await? else { return Ok(None) };
            let voter = |it: &ReplicaStatus| Member { id: it.id, ordinal: it.ordinal, voter: true };
            let voters: Vec<_> = statuses.iter().map(voter).collect();
            let knows = |it: &ReplicaStatus| {
                it.members == voters && it.quorums.len() == 1 && it.primary.is_some()
            };
            Ok(statuses.iter().all(knows).then_some(()))
        })
        .await?;
        for surplus in &mut self.replicas[self.size..] {
            self.office.serve_at(surplus.host, false);
            surplus.wipe().await?;
        }
        Ok(())
    }

    pub async fn await_write_at_any(&mut self) -> Result<()> {
        until("a write at any replica, with a majority in touch", async || {
            self.replicas.iter_mut().try_for_each(Replica::check_alive)?;
            let writes =
                self.hosts().into_iter().map(|it| Box::pin(self.office.client(it).probe()));
            Ok(select_ok(writes).await.ok().map(drop))
        })
        .await
    }

    pub async fn await_write_at_all(&mut self) -> Result<()> {
        until("a write at every replica", async || {
            self.replicas.iter_mut().try_for_each(Replica::check_alive)?;
            let writes = self.hosts().into_iter().map(|host| self.office.client(host).probe());
            Ok(join_all(writes).await.iter().all(Result::is_ok).then_some(()))
        })
        .await
    }

    /// Returns once the change has begun.
    pub async fn resize(&mut self, size: usize) -> Result<()> {
        let (address, replicas) = (self.replicas[0].host.peer_address(), Ordinal::try_from(size)?);
        let resize = async || Ok(self.lab.peer_client.resize(&address, replicas).await.ok());
        until("a new size to be taken", resize).await?;
        self.size = size;
        self.run_all()
    }

    /// Whether the role moved.
    pub async fn hand_over(&mut self, from: Host, to: Host) -> Result<bool> {
        if self.status(from).await?.is_none_or(|status| status.role != Role::Primary) {
            return Ok(false);
        }
        let to = Some(Ordinal::try_from(self.ordinal(to))?);
        let status = self.lab.peer_client.hand_over(&from.peer_address(), to).await;
        Ok(status.is_ok_and(|status| status.role != Role::Primary))
    }

    /// Gives any exit or panic that has not been noticed yet.
    pub async fn close(self, tally: &mut Tally) -> Vec<String> {
        tally.effects.add("Raft terms", self.last_term);
        let mut violations = Vec::new();
        for mut replica in self.replicas {
            violations.extend(replica.kill().await.err().map(|error| error.to_string()));
            violations.extend(replica.first_panic());
            tally.effects.add("Snapshots installed", replica.snapshots_installed);
        }
        violations
    }
}
