//! Runs many seeds side by side, and adds up their reports.

use std::cell::Cell;
use std::path::Path;
use std::pin::pin;
use std::process::{ExitCode, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, future, process};

use anyhow::{Context, Result};
use futures_util::{StreamExt, stream};
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::Options;
use crate::report::{Report, Tally};

/// Every wait within a seed has a deadline of its own. This is for one that was overlooked.
const SEED_TIMEOUT: Duration = Duration::from_mins(10);
const VIOLATIONS_SHOWN: usize = 6;

pub async fn run(options: &Options) -> Result<ExitCode> {
    let (interrupted, has_failed) = (on_signal()?, Cell::new(false));
    let folder = std::path::absolute(options.out.join(format!("run-{}", process::id())))?;
    let is_over = || interrupted.is_cancelled() || (options.fail_fast && has_failed.get());
    let seeds = stream::iter(options.seeds.clone()).take_while(|_| future::ready(!is_over()));
    let runs = seeds.map(async |seed| {
        let (folder, started) = (folder.join(format!("seed-{seed}")), Instant::now());
        let report = interrupted.run_until_cancelled(isolated(seed, options, &folder)).await;
        (seed, folder, report.filter(|_| !interrupted.is_cancelled()), started.elapsed())
    });

    let (mut total, mut passed, mut failed) = (Tally::default(), 0, 0);
    let mut runs = pin!(runs.buffer_unordered(options.jobs.get()));
    while let Some((seed, folder, report, time)) = runs.next().await {
        let Some(report) = report else {
            remove(&folder).await;
            continue;
        };
        let Report { tally, violations } = report.unwrap_or_else(Report::from);
        let verdict = if violations.is_empty() { "ok" } else { "FAILED" };
        println!("seed {seed:<5} {verdict:<6} {:3} s  {}", time.as_secs(), tally.summary());
        total.add(tally);
        if violations.is_empty() {
            passed += 1;
            remove(&folder).await;
        } else {
            failed += 1;
            has_failed.set(true);
            violations.iter().take(VIOLATIONS_SHOWN).for_each(|it| println!("    {it}"));
            println!("    {} in all; see {}", violations.len(), folder.display());
        }
    }
    // It stays if it holds a failure.
    let _ = fs::remove_dir(&folder);
    println!("\n{total}\n{passed} passed, {failed} failed");
    Ok(ExitCode::from(u8::from(failed > 0 || interrupted.is_cancelled())))
}

/// Runs a seed as the first process of new namespaces. However it ends, the kernel then ends its
/// replicas, and removes its networks and mounts.
async fn isolated(seed: u64, options: &Options, folder: &Path) -> Result<Report> {
    fs::create_dir_all(folder)?;
    let mut command = Command::new("setpriv");
    command.args(["--pdeathsig=KILL", "unshare", "--net", "--pid", "--mount-proc", "--kill-child"]);
    command.arg(env::current_exe()?).args(["--inside", "--seeds", &seed.to_string()]);
    command.arg("--program").arg(&options.program).arg("--out").arg(folder);
    let child = command.process_group(0).kill_on_drop(true).stdout(Stdio::piped()).spawn();
    let ended = child.context("cannot run setpriv")?.wait_with_output();
    let output = timeout(SEED_TIMEOUT, ended).await.context("the seed did not end")??;
    serde_json::from_slice(&output.stdout).context(format!("no report, and {}", output.status))
}

/// Replicas that are being killed may still add a file, so this tries more than once.
async fn remove(folder: &Path) {
    let removed = crate::waiting::until("a folder to go", async || {
        let _ = fs::remove_dir_all(folder);
        Ok((!folder.exists()).then_some(()))
    });
    if removed.await.is_err() {
        eprintln!("cannot remove {}", folder.display());
    }
}

fn on_signal() -> Result<CancellationToken> {
    let token = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let (mut signal, token) = (signal(kind)?, token.clone());
        tokio::spawn(async move {
            signal.recv().await;
            token.cancel();
        });
    }
    Ok(token)
}
