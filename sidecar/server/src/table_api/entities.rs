//! Operations on entities.

use http::StatusCode;
use trestle_api::limits::SMALL_BYTES;
use trestle_odata::batch::{ChangeSet, Refusal};
use trestle_odata::json::{self, Presenter};
use trestle_odata::model::{
    Change, Condition, DateTime, Effect, Entity, EntityKey, KeyRange, Period, TableName,
};
use trestle_odata::query::{Filter, Query, TimeClause};
use trestle_odata::request::{Head, Write};
use trestle_odata::{ErrorCode, Result};

use super::call::{Call, off_runtime};
use super::caller::Caller;
use super::reply::{NEXT_PARTITION_KEY, NEXT_ROW_KEY, Reply};
use crate::aside::aside;
use crate::headers;

impl Call<'_> {
    pub async fn get_entity(
        &self,
        head: &Head<'_>,
        table: &TableName,
        key: EntityKey,
    ) -> Result<Reply> {
        let presenter = self.exchange.presenter(head, head.options.select()?)?;
        let filter = head.options.filter()?;
        if !self.caller.reaches(&key) {
            return Err(ErrorCode::ResourceNotFound.into());
        }
        if filter.time_clause().is_some() {
            return Box::pin(self.get_past_entity(&presenter, table, &key, filter)).await;
        }
        let lock = headers::lock(&self.exchange.request.headers)?;
        let stored =
            self.tables.entity(table, key, lock).await?.ok_or(ErrorCode::ResourceNotFound)?;
        let selects_period = presenter.select.as_ref().is_some_and(|select| select.names_period);
        let mut entity = stored.decode()?;
        if !filter.admits(&mut entity, Period::of_current(stored.is_versioned, selects_period)) {
            return Err(ErrorCode::ResourceNotFound.into());
        }
        let mut reply = Reply::json(&presenter, presenter.entity(table, &entity));
        if let Some(time) = stored.expires() {
            reply.set_text(headers::EXPIRES, &time.to_string());
        }
        Ok(reply.with_etag(entity.timestamp))
    }

    async fn get_past_entity(
        &self,
        presenter: &Presenter,
        table: &TableName,
        key: &EntityKey,
        filter: Filter,
    ) -> Result<Reply> {
        if !matches!(filter.time_clause(), Some(TimeClause::AsOf(_))) {
            let advice = "A read by key can take asof(T). For several versions, use a query.";
            return Err(ErrorCode::InvalidInput.because(advice));
        }
        let (query, mut reply) =
            (Query { within: KeyRange::only(key), ..Query::new(filter, 1) }, None);
        self.tables.entity_reader(table, &query).await?.page(&query, |entity| {
            let body = presenter.entity(table, entity);
            reply = Some(Reply::json(presenter, body).with_etag(entity.timestamp));
            0
        })?;
        Ok(reply.ok_or(ErrorCode::ResourceNotFound)?)
    }

    pub async fn query_entities(&self, table: TableName) -> Result<Reply> {
        let head = self.exchange.head;
        let presenter = self.exchange.presenter(head, head.options.select()?)?;
        let visible = self.caller.keys().cloned().unwrap_or(KeyRange::ALL);
        let query = head.options.query(&visible, presenter.select.as_ref())?;
        let reader = self.tables.entity_reader(&table, &query).await?;
        let is_one_row = query.reads_one_row();
        // A page may end anywhere, so it is cut short where it would otherwise be refused.
        let is_crowded = self.tables.0.router.admission().is_full_of_answers();
        let judged =
            move |bytes| if is_crowded && bytes > SMALL_BYTES / 2 { usize::MAX } else { bytes };
        let read = move || {
            let mut list = presenter.entities(&table);
            let next = reader.page(&query, |entity| judged(list.push_entity(&table, entity)))?;
            let mut reply = Reply::json(&presenter, list.finish());
            if let Some([partition_key, row_key]) = next.map(|next| next.tokens()) {
                reply.set_text(NEXT_PARTITION_KEY, &partition_key);
                reply.set_text(NEXT_ROW_KEY, &row_key);
            }
            Ok(reply)
        };
        // The trip to another thread would take longer than that.
        if is_one_row { read() } else { off_runtime(read).await }
    }

    pub async fn write_entity(&self, table: TableName, write: Write, body: &[u8]) -> Result<Reply> {
        let change = aside(body.len(), || self.change(write, body)).await?;
        let set = ChangeSet { table, changes: vec![change] };
        let timestamp = self.write(&set).await?;
        self.written(self.exchange.head, &set.table, &set.changes[0], timestamp)
    }

    pub async fn write(&self, set: &ChangeSet) -> Result<DateTime, Refusal> {
        let refuse = |error| Refusal { index: 0, error };
        let asked = headers::time_to_live(&self.exchange.request.headers);
        let time_to_live = asked.map_err(|error| refuse(error.into()))?;
        // A short one deletes, and a long one overrules the table's.
        if time_to_live.is_some() && !matches!(self.caller, Caller::Owner) {
            let advice = "Setting a time to live needs an account key.";
            return Err(refuse(ErrorCode::AuthorizationFailure.because(advice)));
        }
        self.tables.write(set, time_to_live).await
    }

    /// The change that a write and its body ask for, if its key is the caller's to touch.
    pub fn change(&self, write: Write, body: &[u8]) -> Result<Change> {
        let change = write.with_body(body)?;
        if self.caller.reaches(&change.key) {
            Ok(change)
        } else {
            Err(ErrorCode::AuthorizationFailure.into())
        }
    }

    /// The reply to a change that was committed. It needs no read: the request and the time say it all.
    pub fn written(
        &self,
        head: &Head<'_>,
        table: &TableName,
        change: &Change,
        timestamp: DateTime,
    ) -> Result<Reply> {
        let reply = match (&change.effect, change.condition) {
            (Effect::Delete, _) => return Ok(Reply::new(StatusCode::NO_CONTENT)),
            (Effect::Replace(properties), Condition::Absent) => {
                let key = change.key.as_bytes();
                let (partition_key, row_key) = EntityKey::decode(key)?;
                let location =
                    self.exchange.base() + &json::entity_path(table, &partition_key, &row_key);
                Reply::created(head, &location, || {
                    let presenter = self.exchange.presenter(head, None)?;
                    let entity = Entity::decode(key, timestamp, properties.as_bytes())?;
                    Ok(Reply::json(&presenter, presenter.entity(table, &entity)))
                })?
            }
            _ => Reply::new(StatusCode::NO_CONTENT),
        };
        Ok(reply.with_etag(timestamp))
    }
}
