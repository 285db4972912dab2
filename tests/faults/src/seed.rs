//! One seed, from the founding to the verdict.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::clients::{self, Contents, Office};
use crate::faults::{Nemesis, Plan};
use crate::lab::{Lab, Partition};
use crate::report::Report;
use crate::waiting::{DEADLINE, until};
use crate::{checks, history};

pub async fn run(seed: u64, program: &Path, folder: &Path) -> Report {
    let (plan, office, mut report) = (Plan::of(seed), Office::new(), Report::default());
    report.tally.seeds.add(&plan.persistence.to_string(), 1);
    let contents = exercise(&plan, program, folder, &office, &mut report).await;

    let (history, surprises) = office.close(&mut report.tally);
    let Report { tally, violations } = &mut report;
    for event in &history {
        tally.count(event);
    }
    violations.extend(contents.as_ref().err().map(|error| format!("{error:#}")));
    violations.extend(checks::run(&history, contents.ok().as_ref(), folder));
    violations.extend(surprises);
    if !violations.is_empty() {
        let saved = history::save(&history, &folder.join("history.jsonl"))
            .and_then(|()| Ok(fs::write(folder.join("violations.txt"), violations.join("\n"))?));
        violations.extend(saved.err().map(|error| format!("cannot save the history: {error}")));
    }
    report
}

/// Gives what all replicas hold in the end.
async fn exercise(
    plan: &Plan,
    program: &Path,
    folder: &Path,
    office: &Office,
    report: &mut Report,
) -> Result<Contents> {
    let lab = Lab::build(program, folder, Partition::MOST_REPLICAS).await?;
    let mut partition = Partition::found(&lab, office, plan.persistence, 0).await?;
    let outcome = async {
        clients::prepare(office).await?;
        let nemesis = Nemesis::new(&lab, office, &mut partition, &mut report.tally)?;
        under_load(office, nemesis.carry_out(plan)).await?;
        clients::ask_again(office).await?;
        agreed_contents(office, &mut partition).await
    };
    let outcome = outcome.await;
    report.violations.extend(partition.close(&mut report.tally).await);
    outcome
}

async fn under_load(office: &Office, faults: impl Future<Output = Result<()>>) -> Result<()> {
    let stop = CancellationToken::new();
    let mut work = Box::pin(clients::work(office, &stop));
    tokio::select! {
        outcome = faults => outcome?,
        () = &mut work => {}
    }
    stop.cancel();
    timeout(DEADLINE, work).await.context("progress: a client never learned how its write ended")
}

/// Reads each replica's own copy. A write whose client has left may still be on its way, so the
/// copies count only if all are of one position in the log.
async fn agreed_contents(office: &Office, partition: &mut Partition<'_>) -> Result<Contents> {
    let copies = until("the replicas to come to rest", async || {
        let Some(before) = partition.common_position().await? else { return Ok(None) };
        let mut copies = Vec::new();
        for host in partition.hosts() {
            copies.push(Contents::of(office.client(host)).await.ok());
        }
        let is_at_rest = partition.common_position().await? == Some(before);
        Ok(copies.into_iter().collect::<Option<Vec<_>>>().filter(|_| is_at_rest))
    });
    checks::agreement(copies.await?)
}
