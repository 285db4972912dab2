//! Parsing and writing large bodies where that holds up no other request.

use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::Semaphore;
use tokio::task::block_in_place;

/// Less than this takes about a millisecond.
const LARGE_BYTES: usize = 256 << 10;

/// More threads would take the processor from the runtime's own.
static THREADS: Semaphore = Semaphore::const_new(2);

/// Does `work`, whose time is in proportion to `size_bytes`.
pub(crate) async fn aside<T>(size_bytes: usize, work: impl FnOnce() -> T) -> T {
    if size_bytes < LARGE_BYTES || Handle::current().runtime_flavor() != RuntimeFlavor::MultiThread
    {
        return work();
    }
    let _thread = Box::pin(THREADS.acquire()).await;
    block_in_place(work)
}
