//! An authenticated request, and which operation answers it.

use bytes::Bytes;
use trestle_odata::request::{Head, Operation};
use trestle_odata::{ErrorCode, Result, limits};
use trestle_routing::{Error, Priority};
use trestle_tables::{Tables, engine_error};

use super::caller::Caller;
use super::exchange::Exchange;
use super::joining;
use super::reply::Reply;
use crate::body::{BodyError, RequestBody};

pub struct Call<'a> {
    pub exchange: &'a Exchange<'a>,
    pub caller: Caller,
    pub tables: Tables<'a>,
}

impl<'a> Call<'a> {
    pub async fn answer(exchange: &'a Exchange<'a>, body: &mut RequestBody<'a>) -> Result<Reply> {
        let caller = Caller::authenticate(exchange).await?;
        let admission = exchange.tables.0.router.admission();
        body.admit(admission, exchange.connection, Priority::Ordinary).map_err(engine_error)?;
        let call = Self { exchange, tables: joining::tables(exchange, &caller)?, caller };
        if let Some(reply) = call.relayed(body).await? {
            return Ok(reply);
        }
        let head = exchange.head;
        head.headers.check()?;
        head.options.timeout()?;
        match call.admit(head)? {
            Operation::CreateTable => call.create_table(&whole(body).await?).await,
            Operation::ListTables => call.list_tables().await,
            Operation::GetTable(table) => call.get_table(&table).await,
            Operation::DeleteTable(table) => call.delete_table(table).await,
            Operation::GetPolicies(table) => call.get_policies(&table).await,
            Operation::SetPolicies(table) => call.set_policies(table, &whole(body).await?).await,
            Operation::GetEntity(table, key) => call.get_entity(head, &table, key).await,
            Operation::QueryEntities(table) => call.query_entities(table).await,
            Operation::WriteEntity(table, write) => {
                call.write_entity(table, write, &whole(body).await?).await
            }
            Operation::Batch => call.batch(&call.batch_body(body).await?).await,
            Operation::GetServiceProperties => call.get_service_properties().await,
            Operation::SetServiceProperties => {
                call.set_service_properties(&whole(body).await?).await
            }
            Operation::GetServiceStats => call.get_service_stats().await,
        }
    }

    /// A caller that can write nothing is not allowed to send more than one read takes.
    async fn batch_body(&self, body: &mut RequestBody<'_>) -> Result<Bytes> {
        if self.caller.may_write_entities() {
            return whole(body).await;
        }
        body.read(2 * limits::BATCH_PART_URL_BYTES).await.map_err(|error| match error {
            BodyError::TooLarge => ErrorCode::AuthorizationPermissionMismatch.into(),
            error => unreadable(error),
        })
    }

    /// The operation that `head` asks for, if it may go ahead. Each part of a batch comes here too.
    pub fn admit(&self, head: &Head<'_>) -> Result<Operation> {
        let operation = Operation::of(head)?;
        if operation.is_write() && self.exchange.head.is_for_secondary() {
            return Err(ErrorCode::InsufficientAccountPermissions.into());
        }
        self.caller.authorize(&operation)?;
        // Once a write is made, it is too late to find that its answer has no acceptable form.
        if operation.is_write() && !head.speaks_xml() {
            head.metadata()?;
        }
        Ok(operation)
    }
}

pub async fn whole(body: &mut RequestBody<'_>) -> Result<Bytes> {
    body.read(limits::REQUEST_BODY_BYTES).await.map_err(unreadable)
}

fn unreadable(error: BodyError) -> trestle_odata::Error {
    match error {
        BodyError::TooLarge => ErrorCode::RequestBodyTooLarge.into(),
        BodyError::NoRoom => engine_error(Error::Overloaded),
        BodyError::TimedOut => ErrorCode::OperationTimedOut.into(),
        BodyError::CutOff => ErrorCode::InvalidInput.because("The request's body was cut off."),
    }
}

/// Runs a scan where it holds up no other request.
pub async fn off_runtime(scan: impl FnOnce() -> Result<Reply> + Send + 'static) -> Result<Reply> {
    trestle_routing::off_runtime(move || Ok::<_, Error>(scan())).await.map_err(engine_error)?
}
