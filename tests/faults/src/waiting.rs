//! Waits for conditions, never for a guess at how long they take.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::{sleep, timeout};

/// Many elections, even on a starved machine.
pub const DEADLINE: Duration = Duration::from_secs(45);
const INTERVAL: Duration = Duration::from_millis(40);

/// Repeats `attempt` until it gives something, or fails.
pub async fn until<T>(
    what: &str,
    mut attempt: impl AsyncFnMut() -> Result<Option<T>>,
) -> Result<T> {
    let attempts = async {
        loop {
            match attempt().await? {
                Some(found) => return Ok(found),
                None => sleep(INTERVAL).await,
            }
        }
    };
    let outcome = timeout(DEADLINE, attempts).await.ok();
    outcome.with_context(|| format!("progress: waited {DEADLINE:?} in vain for {what}"))?
}

pub async fn pause(millis: Range<u64>) {
    sleep(Duration::from_millis(rand::random_range(millis))).await;
}
