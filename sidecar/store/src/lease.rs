//! Views that outlive a request.
//!
//! A view keeps the overlays and redb pages of its moment from being freed. The store therefore
//! lends it, and takes it back once too much has been rewritten since.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::View;

#[derive(Default)]
pub(crate) struct Leases(Mutex<Lent>);

#[derive(Default)]
struct Lent {
    last_serial: u64,
    /// Rises with each flush, by what an older view can keep that flush from freeing.
    churn_bytes: u64,
    /// Oldest first, each with the churn at its lending.
    views: BTreeMap<u64, (u64, View)>,
}

pub struct Lease {
    leases: Arc<Leases>,
    serial: u64,
}

impl Leases {
    pub fn lend(self: &Arc<Self>, view: View) -> Lease {
        let mut lent = self.0.lock();
        lent.last_serial += 1;
        let (serial, churn_bytes) = (lent.last_serial, lent.churn_bytes);
        lent.views.insert(serial, (churn_bytes, view));
        Lease { leases: self.clone(), serial }
    }

    pub fn len(&self) -> usize {
        self.0.lock().views.len()
    }

    pub fn recall_all(&self) {
        self.churned(1, 0);
    }

    /// Records a flush, and takes back the views that now hold more than `limit_bytes`.
    pub fn churned(&self, bytes: u64, limit_bytes: u64) {
        let mut lent = self.0.lock();
        lent.churn_bytes += bytes;
        let oldest_kept = lent.churn_bytes.saturating_sub(limit_bytes);
        let taken: Vec<_> = lent.views.extract_if(.., |_, (at, _)| *at < oldest_kept).collect();
        // Freeing an overlay takes time, so it happens outside the lock.
        drop(lent);
        drop(taken);
    }
}

impl Lease {
    /// Nothing once the store has taken the view back.
    pub fn view(&self) -> Option<View> {
        self.leases.0.lock().views.get(&self.serial).map(|(_, view)| view.clone())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let returned = self.leases.0.lock().views.remove(&self.serial);
        drop(returned);
    }
}
