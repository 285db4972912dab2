//! Decides whether a damaged store may be given up, to be rebuilt from the others.
//!
//! It may be the last copy of most of its rows. So it goes only once a primary has shown that it has a
//! majority without it, and with that every acknowledged write.

use std::time::Duration;

use futures_util::future::select_ok;
use tokio::time::{sleep, timeout};
use trestle_api::Ordinal;
use trestle_client::peer::PeerClient;

use crate::PeerAddresses;

/// `POST` nothing. Only a primary that a majority has just confirmed answers with success.
pub(crate) const VOUCH_PATH: &str = "/v1/vouch";

/// Many elections long.
const PATIENCE: Duration = Duration::from_secs(10);
const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// The replica at `ordinal` must not be running Raft.
pub(crate) async fn others_go_on_without(
    ordinal: Ordinal,
    addresses: &PeerAddresses,
    client: &PeerClient,
) -> bool {
    let until_vouched = async |address: String| {
        while client.post::<()>(&address, VOUCH_PATH, &()).await.is_err() {
            sleep(RETRY_PAUSE).await;
        }
        Ok::<(), ()>(())
    };
    let others = addresses.all().filter(|(other, _)| *other != ordinal);
    let questions: Vec<_> = others.map(|(_, address)| Box::pin(until_vouched(address))).collect();
    !questions.is_empty() && timeout(PATIENCE, select_ok(questions)).await.is_ok()
}
