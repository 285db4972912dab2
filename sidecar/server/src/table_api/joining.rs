//! A Table call on Trestle's own terms: in an open transaction, or fenced by an epoch.

use trestle_odata::{Error, ErrorCode, Result};
use trestle_routing::Session;
use trestle_tables::{Tables, engine_error};

use super::call::{Call, whole};
use super::caller::Caller;
use super::exchange::Exchange;
use super::reply::Reply;
use crate::body::RequestBody;
use crate::headers::{self, InvalidHeader};
use crate::relay;

impl From<InvalidHeader> for Error {
    fn from(error: InvalidHeader) -> Self {
        ErrorCode::InvalidHeaderValue.because(error)
    }
}

/// The tables as the request's headers ask to see them.
pub fn tables<'a>(exchange: &Exchange<'a>, caller: &Caller) -> Result<Tables<'a>> {
    let headers = &exchange.request.headers;
    let (transaction, fence) = (headers::transaction(headers)?, headers::fence(headers)?);
    // An id is no secret, and a transaction can hold anything.
    if transaction.is_some() && !matches!(caller, Caller::Owner) {
        return Err(
            ErrorCode::AuthorizationFailure.because("Joining a transaction needs an account key.")
        );
    }
    Ok(Tables(Session { transaction, fence, ..exchange.tables.0 }))
}

impl Call<'_> {
    /// The reply from the transaction's home, if that is another replica.
    pub async fn relayed(&self, body: &mut RequestBody<'_>) -> Result<Option<Reply>> {
        let session @ Session { router, transaction, deadline, .. } = self.tables.0;
        let Some(id) = transaction.filter(|id| router.is_elsewhere(*id)) else { return Ok(None) };
        let request = (self.exchange.request, &whole(body).await?[..], self.exchange.connection);
        match Box::pin(relay::send(router, id, request, deadline)).await.map_err(engine_error)? {
            Some(response) => Ok(Some(response.into())),
            None => Err(engine_error(session.why_ended(id).await)),
        }
    }
}
