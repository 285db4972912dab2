//! Bounds how many followers hold rows from the store, which unlike commits are each one's own copy.

use tokio::sync::{Semaphore, SemaphorePermit};
use trestle_api::limits;

static TURNS: Semaphore = Semaphore::const_new(limits::CATCHING_UP);

#[derive(Default)]
pub(super) struct Turn(Option<SemaphorePermit<'static>>);

impl Turn {
    pub async fn take(&mut self) {
        if self.0.is_none() {
            self.0 = TURNS.acquire().await.ok();
        }
    }

    pub fn give_back(&mut self) {
        self.0 = None;
    }
}
