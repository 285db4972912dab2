//! `$batch`. Each part is admitted, read and answered by the same code as a request of its own.

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{Response, StatusCode};
use trestle_odata::batch::{Batch, BatchResponse, ChangeSet, Part, Refusal};
use trestle_odata::model::{Change, TableName};
use trestle_odata::request::{Head, Operation};
use trestle_odata::{Error, ErrorCode, Result};

use super::call::Call;
use super::reply::{CONTENT_ID, DATA_SERVICE_VERSION, Reply};
use crate::aside::aside;

impl Call<'_> {
    pub async fn batch(&self, body: &[u8]) -> Result<Reply> {
        let exchange = self.exchange;
        let mut response = BatchResponse::new(exchange.id);
        match Batch::parse(&exchange.account.name, exchange.head.headers.content_type, body)? {
            Batch::Single(part) => response.push_single(&self.lone_read(&part.head).await?),
            Batch::Changes { parts, further_sets } => {
                response.push_change_set(self.change_set(&parts).await?);
                for _ in 0..further_sets {
                    let error =
                        ErrorCode::InvalidInput.because("A batch may hold only one change set.");
                    response.push_change_set([self.part_reply(exchange.head, Err(error))]);
                }
            }
        }
        let mut reply = Reply::new(StatusCode::ACCEPTED);
        reply.set_text(CONTENT_TYPE, &response.content_type());
        Ok(reply.with_untyped_body(response.finish()))
    }

    async fn lone_read(&self, head: &Head<'_>) -> Result<Response<Bytes>> {
        let answer = match self.admit(head) {
            Ok(Operation::GetEntity(table, key)) => self.get_entity(head, &table, key).await,
            Ok(_) => Err(ErrorCode::InvalidInput
                .because("Outside a change set, a batch can only read one entity.")),
            Err(error) => Err(error),
        };
        match answer {
            Err(error) if fails_whole_batch(&error) => Err(error),
            answer => Ok(self.part_reply(head, answer)),
        }
    }

    /// One reply for each part, or just one for the part that is to blame.
    async fn change_set(&self, parts: &[Part<'_>]) -> Result<Vec<Response<Bytes>>> {
        if parts.is_empty() {
            return Ok(Vec::new());
        }
        match self.commit(parts).await {
            Ok(replies) => Ok(replies),
            Err(refusal) if fails_whole_batch(&refusal.error) => Err(refusal.error),
            Err(refusal) => {
                let head = parts.get(refusal.index).map_or(self.exchange.head, |part| &part.head);
                Ok(vec![self.part_reply(head, Err(refusal.into_indexed(parts.len())))])
            }
        }
    }

    async fn commit(&self, parts: &[Part<'_>]) -> Result<Vec<Response<Bytes>>, Refusal> {
        let size_bytes = parts.iter().map(|part| part.body.len()).sum();
        let set = aside(size_bytes, || ChangeSet::gather(parts, |it| self.part_change(it))).await?;
        let timestamp = self.write(&set).await?;
        let replies = parts.iter().zip(&set.changes).map(|(Part { head, .. }, change)| {
            self.part_reply(head, self.written(head, &set.table, change, timestamp))
        });
        Ok(replies.collect())
    }

    fn part_change(&self, part: &Part<'_>) -> Result<(TableName, Change)> {
        match self.admit(&part.head)? {
            Operation::WriteEntity(table, write) => Ok((table, self.change(write, part.body)?)),
            _ => Err(ErrorCode::InvalidInput.because("A change set can only write entities.")),
        }
    }

    fn part_reply(&self, head: &Head<'_>, answer: Result<Reply>) -> Response<Bytes> {
        let mut reply = self.exchange.finish_part(head, answer);
        reply.set_static(DATA_SERVICE_VERSION, "3.0;");
        if let Some(id) = head.headers.content_id {
            reply.set_text(CONTENT_ID, id);
        }
        reply.into_response()
    }
}

/// What is no part's fault is the outer status. SDKs retry a 503 there, but not inside a 202.
fn fails_whole_batch(error: &Error) -> bool {
    let is_ours = error.code.status().is_server_error() && error.code != ErrorCode::NotImplemented;
    is_ours || error.code == ErrorCode::InsufficientAccountPermissions
}
