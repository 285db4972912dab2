//! Beginning and ending transactions.

use axum::Json;
use http::StatusCode;
use trestle_api::collections::Version;
use trestle_api::transactions::{Activity, Begun, Committed, TransactionId, TransactionOptions};
use trestle_api::{Problem, limits};
use trestle_store::Stamp;
use utoipa_axum::routes;

use super::call::{Call, Routes, at_most, invalid};

pub const PREFIX: &str = "/v1/transactions";

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(begin, list_transactions))
        .routes(routes!(commit))
        .routes(routes!(abort))
}

fn id(call: &Call) -> Result<TransactionId, Problem> {
    call.name()?.parse::<TransactionId>().map_err(|error| invalid(error.to_string()))
}

/// Begin a transaction
///
/// A call at any replica joins it with the header `Trestle-Transaction`.
#[utoipa::path(
    post, path = "/v1/transactions", request_body = Option<TransactionOptions>,
    responses((status = 201, body = Begun)),
)]
async fn begin(call: Call) -> Result<(StatusCode, Json<Begun>), Problem> {
    if crate::headers::time_to_live(&call.headers)?.is_some() {
        return Err(invalid(
            "send Trestle-Time-To-Live with each write of a transaction, not to begin it",
        ));
    }
    let options = if call.has_body() { call.json().await? } else { TransactionOptions::default() };
    for (name, millis) in
        [("idleTimeoutMs", options.idle_timeout_ms), ("lifetimeMs", options.lifetime_ms)]
    {
        at_most(limits::TRANSACTION_LIFETIME, name, millis.unwrap_or(0).into())?;
    }
    let id = call.session(None)?.begin(options).await?;
    Ok((StatusCode::CREATED, Json(Begun { id })))
}

/// Commit a transaction
///
/// Safe to repeat, also after a failover: it gives the first outcome.
#[utoipa::path(post, path = "/v1/transactions/{id}/commit", responses((status = 200, body = Committed)))]
async fn commit(call: Call) -> Result<Json<Committed>, Problem> {
    let stamp = call.session(None)?.commit(id(&call)?).await?;
    Ok(Json(Committed { version: (stamp != Stamp::PENDING).then_some(Version(stamp.micros())) }))
}

/// Abort a transaction
///
/// Safe to repeat. It cannot stop a commit that has begun.
#[utoipa::path(post, path = "/v1/transactions/{id}/abort", responses((status = 204)))]
async fn abort(call: Call) -> Result<StatusCode, Problem> {
    call.session(None)?.abort(id(&call)?).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List the transactions that live on this replica
#[utoipa::path(get, path = "/v1/transactions", responses((status = 200, body = Activity)))]
async fn list_transactions(call: Call) -> Json<Activity> {
    Json(call.app.router.activity())
}
