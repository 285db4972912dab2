//! Calls on collections of any kind.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use trestle_api::Problem;
use trestle_api::collections::{
    Action, Collection, CollectionList, Count, NewCollection, Notification, Operations, Outcome,
    Results,
};
use trestle_routing::Effect;
use utoipa_axum::routes;

use super::call::{Call, Routes, Timeout};
use super::streams::{self, StreamStart};
use crate::aside::aside;
use crate::headers::transaction;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_collections))
        .routes(routes!(get_collection, create_collection, drop_collection))
        .routes(routes!(clear_collection))
        .routes(routes!(count_collection))
        .routes(routes!(follow_collections))
        .routes(routes!(run_operations))
}

/// List the collections
#[utoipa::path(get, path = "/v1/collections", responses((status = 200, body = CollectionList)))]
async fn list_collections(call: Call) -> Result<Json<CollectionList>, Problem> {
    trestle_collections::list(call.session(None)?).await.map(Json)
}

/// Look a collection up
#[utoipa::path(get, path = "/v1/collections/{name}", responses((status = 200, body = Collection)))]
async fn get_collection(call: Call) -> Result<Json<Collection>, Problem> {
    trestle_collections::describe(call.session(None)?, call.name()?).await.map(Json)
}

/// Create a collection, unless it is there
#[utoipa::path(
    put, path = "/v1/collections/{name}", params(Timeout), request_body = NewCollection,
    responses(
        (status = 201, description = "Created", body = Collection),
        (status = 200, description = "Already there", body = Collection),
    ),
)]
async fn create_collection(call: Call) -> Result<(StatusCode, Json<Collection>), Problem> {
    let (NewCollection { kind }, Timeout { timeout_ms }) = (call.json().await?, call.query()?);
    let (outcome, _) = call.perform(Action::Create { kind }, timeout_ms).await?;
    let status = if outcome == Outcome::Created { StatusCode::CREATED } else { StatusCode::OK };
    Ok((status, Json(Collection { name: call.name()?, kind })))
}

/// Remove a collection, with all that it holds
#[utoipa::path(delete, path = "/v1/collections/{name}", params(Timeout), responses((status = 204)))]
async fn drop_collection(call: Call) -> Result<StatusCode, Problem> {
    call.perform(Action::Drop {}, call.query::<Timeout>()?.timeout_ms).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Empty a collection
#[utoipa::path(post, path = "/v1/collections/{name}/clear", params(Timeout), responses((status = 204)))]
async fn clear_collection(call: Call) -> Result<StatusCode, Problem> {
    call.perform(Action::Clear {}, call.query::<Timeout>()?.timeout_ms).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Count a collection's entries or items
#[utoipa::path(get, path = "/v1/collections/{name}/count", responses((status = 200, body = Count)))]
async fn count_collection(call: Call) -> Result<Json<Count>, Problem> {
    let (outcome, _) = call.perform(Action::Count {}, None).await?;
    Ok(Json(Count { count: if let Outcome::Count(count) = outcome { count } else { 0 } }))
}

/// Follow the list of collections
///
/// It is shown as a dictionary from each name to its kind.
#[utoipa::path(
    get, path = "/v1/changes", params(StreamStart),
    responses((status = 200, body = Notification, content_type = "text/event-stream")),
)]
async fn follow_collections(call: Call) -> Result<Response, Problem> {
    streams::changes(&call, None).await
}

/// Run several operations as one
///
/// They run in order, on any collections. If one fails, none takes effect.
#[utoipa::path(
    post, path = "/v1/operations", params(Timeout), request_body = Operations,
    responses((status = 200, body = Results)),
)]
async fn run_operations(call: Call) -> Result<Response, Problem> {
    let (Operations { operations }, Timeout { timeout_ms }) = (call.json().await?, call.query()?);
    let results = call.execute(operations, timeout_ms).await?;
    let size_bytes = trestle_collections::size_bytes(&results.results);
    let may_have_written = results.version.is_some() || transaction(&call.headers)?.is_some();
    let effect = if may_have_written { Effect::Done } else { Effect::None };
    let _room = call.app.router.admission().room_for_answer(size_bytes, effect)?;
    Ok(aside(size_bytes, || Json(results).into_response()).await)
}
