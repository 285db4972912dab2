//! Reading: the overlays up to one stamp, laid over one commit of redb.

use std::cmp::Ordering;
use std::iter::Peekable;
use std::ops::RangeBounds;
use std::sync::Arc;

use bytes::Bytes;
use redb::ReadableTable;

use crate::alarm::Alarm;
use crate::base::Base;
use crate::keyspace::Span;
use crate::order::Directed;
use crate::overlay::{Overlay, OverlayScan, Version};
use crate::{Error, Keyspace, KeyspaceId, Order, Row, RowKey, Stamp};

/// Where rows are, newest first.
pub(crate) struct Layers {
    /// Takes what is applied.
    pub active: Arc<Overlay>,
    /// Is being flushed.
    pub frozen: Option<Arc<Overlay>>,
    pub base: Arc<Base>,
    pub alarm: Alarm,
}

impl Layers {
    pub fn over(base: Arc<Base>, alarm: Alarm) -> Arc<Self> {
        Arc::new(Self { active: Arc::default(), frozen: None, base, alarm })
    }
}

/// The whole store as of one commit. It never changes, and it holds on to memory and disk space
/// that later commits would free: to keep one, take a [`Lease`](crate::Lease).
#[derive(Clone)]
pub struct View {
    pub(crate) layers: Arc<Layers>,
    pub(crate) stamp: Stamp,
    /// The reader's own changes, from its [`Draft`](crate::Draft).
    pub(crate) pending: Option<Arc<Overlay>>,
}

impl View {
    /// The stamp of the last commit that this view shows.
    pub fn stamp(&self) -> Stamp {
        self.stamp
    }

    /// May be called on the async runtime.
    pub fn get(&self, keyspace: KeyspaceId, key: &[u8]) -> Result<Option<Row>, Error> {
        self.row(&RowKey::new(keyspace, key))
    }

    pub fn row(&self, key: &RowKey) -> Result<Option<Row>, Error> {
        Ok(self.stored_row(key)?.filter(|row| !row.is_expired_at(self.stamp)))
    }

    /// Whether the reader itself has put or deleted the row.
    pub fn is_pending(&self, key: &RowKey) -> bool {
        self.pending.as_ref().is_some_and(|pending| pending.get(key, self.stamp).is_some())
    }

    /// The row, even if it has expired.
    pub fn stored_row(&self, key: &RowKey) -> Result<Option<Row>, Error> {
        match self.overlays().find_map(|overlay| overlay.get(key, self.stamp)) {
            Some(version) => Ok(version.into_row()),
            None => self.layers.alarm.watch(|| self.layers.base.get(key)),
        }
    }

    /// The rows of `keys`, in key order. A long scan belongs on a blocking thread.
    pub fn scan<'k>(
        &self,
        keyspace: KeyspaceId,
        keys: impl RangeBounds<&'k [u8]>,
    ) -> Result<Scan<'_>, Error> {
        self.scan_in(Order::Ascending, keyspace, keys)
    }

    pub fn scan_in<'k>(
        &self,
        order: Order,
        keyspace: KeyspaceId,
        keys: impl RangeBounds<&'k [u8]>,
    ) -> Result<Scan<'_>, Error> {
        Ok(Scan { rows: self.merge(&Span::within(keyspace, &keys), order)?, now: self.stamp })
    }

    pub fn keyspace(&self, name: &[u8]) -> Result<Option<Keyspace>, Error> {
        self.get(KeyspaceId::CATALOG, name)?.map(|row| Keyspace::decode(row.value())).transpose()
    }

    /// The keyspaces of `names`, in the order of their names.
    pub fn keyspaces<'k, R: RangeBounds<&'k [u8]>>(
        &self,
        names: R,
    ) -> Result<impl Iterator<Item = Result<(Bytes, Keyspace), Error>> + use<'_, R>, Error> {
        let decode = |(name, row): (_, Row)| Ok((name, Keyspace::decode(row.value())?));
        Ok(self.scan(KeyspaceId::CATALOG, names)?.map(move |entry| entry.and_then(decode)))
    }

    fn overlays(&self) -> impl Iterator<Item = &Arc<Overlay>> {
        self.pending.iter().chain([&self.layers.active]).chain(&self.layers.frozen)
    }

    pub(crate) fn merge(&self, span: &Span, order: Order) -> Result<Merge<'_>, Error> {
        let walk = |overlay: &Arc<Overlay>| overlay.scan(span.clone(), self.stamp, order);
        let Layers { base, alarm, .. } = &*self.layers;
        Ok(Merge {
            order,
            alarm,
            overlays: self.overlays().map(walk).map(Iterator::peekable).collect(),
            base: order.walk(alarm.watch(|| Ok(base.rows.range(span.as_range())?))?).peekable(),
        })
    }
}

/// Keys of one keyspace, with their rows, less those that have expired.
pub struct Scan<'v> {
    rows: Merge<'v>,
    now: Stamp,
}

impl Iterator for Scan<'_> {
    type Item = Result<(Bytes, Row), Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let is_expired = |(_, row): &(_, Row)| row.is_expired_at(self.now);
        let found = self.rows.find(|found| !found.as_ref().is_ok_and(is_expired))?;
        Some(found.map(|(key, row)| (key.into_key(), row)))
    }
}

/// Walks all layers in step. Where several hold a key, the newest speaks for it.
pub(crate) struct Merge<'v> {
    alarm: &'v Alarm,
    order: Order,
    overlays: Vec<Peekable<OverlayScan>>,
    base: Peekable<Directed<redb::Range<'v, &'static [u8], &'static [u8]>>>,
}

impl Merge<'_> {
    /// Takes the first key of all layers. Gives nothing if that key is in redb alone.
    fn next_from_overlays(&mut self) -> Option<(RowKey, Version)> {
        let order = self.order;
        let heads = self.overlays.iter_mut().filter_map(Peekable::peek).map(|(key, _)| key);
        let first = heads.min_by(|a, b| order.compare(a.as_bytes(), b.as_bytes()))?;
        if let Some(in_base) = self.base.peek() {
            match order.compare(in_base.as_ref().ok()?.0.value(), first.as_bytes()) {
                Ordering::Less => return None,
                Ordering::Equal => drop(self.base.next()),
                Ordering::Greater => {}
            }
        }
        let first = first.clone();
        let versions = self.overlays.iter_mut().filter_map(|o| o.next_if(|(k, _)| *k == first));
        versions.reduce(|newest, _| newest)
    }

    fn try_next(&mut self) -> Result<Option<(RowKey, Row)>, Error> {
        while let Some((key, version)) = self.next_from_overlays() {
            if let Some(row) = version.into_row() {
                return Ok(Some((key, row)));
            }
        }
        let Some((key, stored)) = self.base.next().transpose()? else { return Ok(None) };
        Ok(Some((RowKey::from_stored(key.value()), Row::decode(key.value(), stored.value())?)))
    }
}

impl Iterator for Merge<'_> {
    type Item = Result<(RowKey, Row), Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.alarm.watch(|| self.try_next()).transpose()
    }
}
