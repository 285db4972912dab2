//! Bounds the scans under way, each of which takes a thread and builds a page.

use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use trestle_api::limits;

use crate::Error;

static TURNS: Semaphore = Semaphore::const_new(limits::SCANS);

/// Runs a scan where it holds up no other request.
pub async fn off_runtime<T: Send + 'static, E: From<Error> + Send + 'static>(
    scan: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T, E> {
    let turn = timeout(limits::SCAN_WAIT, TURNS.acquire()).await.map_err(|_| Error::Overloaded)?;
    // The turn outlasts a caller that hangs up, and covers the page until its caller has it.
    let scanned = spawn_blocking(move || (scan(), turn)).await;
    scanned.map_err(|error| Error::Internal(error.to_string()))?.0
}
