//! Calls on the past, the changes and the expiry of a table or a dictionary.

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use trestle_api::Problem;
use trestle_api::collections::Notification;
use trestle_api::history::{
    DiffPage, Expiry, HistoryPage, Purged, SetVersioning, Undone, Versioning,
};
use trestle_odata::model::DateTime;
use trestle_odata::query::TimeClause;
use trestle_routing::refusal::problem;
use trestle_store::Keys;
use trestle_temporal::{self as temporal, Family, Paging};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::UtoipaMethodRouter;
use utoipa_axum::routes;

use super::call::{App, Call, QueryKey, Routes, Timeout, invalid};
use super::streams::{self, StreamStart};
use super::subject::{Scope, times};
use super::{entities, openapi};

pub fn routes() -> Routes {
    let routes: [UtoipaMethodRouter<std::sync::Arc<App>>; 7] = [
        routes!(get_versioning, set_versioning),
        routes!(get_expiry, set_expiry),
        routes!(list_versions),
        routes!(list_differences),
        routes!(undo),
        routes!(purge),
        routes!(follow),
    ];
    routes.iter().flat_map(openapi::for_each_family).fold(Routes::new(), Routes::routes)
}

/// Say whether versioning is on, and which times are kept
#[utoipa::path(get, path = "/v1/FAMILY/{name}/versioning", responses((status = 200, body = Versioning)))]
async fn get_versioning(call: Call) -> Result<Json<Versioning>, Problem> {
    temporal::versioning(call.session(None)?, &call.subject()?).await.map(Json).map_err(problem)
}

/// Switch versioning on or off
#[utoipa::path(
    put, path = "/v1/FAMILY/{name}/versioning", params(Timeout), request_body = SetVersioning,
    responses((status = 200, body = Versioning)),
)]
async fn set_versioning(call: Call) -> Result<Json<Versioning>, Problem> {
    let session = call.session(call.query::<Timeout>()?.timeout_ms)?;
    temporal::set_versioning(session, &call.subject()?, call.json().await?)
        .await
        .map(Json)
        .map_err(problem)
}

/// Read the time to live
#[utoipa::path(get, path = "/v1/FAMILY/{name}/expiry", responses((status = 200, body = Expiry)))]
async fn get_expiry(call: Call) -> Result<Json<Expiry>, Problem> {
    temporal::expiry(call.session(None)?, &call.subject()?).await.map(Json).map_err(problem)
}

/// Set the time to live of later writes
#[utoipa::path(
    put, path = "/v1/FAMILY/{name}/expiry", params(Timeout), request_body = Expiry,
    responses((status = 200, body = Expiry)),
)]
async fn set_expiry(call: Call) -> Result<Json<Expiry>, Problem> {
    let session = call.session(call.query::<Timeout>()?.timeout_ms)?;
    temporal::set_expiry(session, &call.subject()?, call.json().await?)
        .await
        .map(Json)
        .map_err(problem)
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct VersionsQuery {
    /// The version that was current at this time. A time is ISO 8601, a version, or `now`.
    #[param(value_type = Option<String>)]
    as_of: Option<QueryKey>,
    /// `A,B`: those that started before B and ended after A.
    #[param(value_type = Option<String>)]
    from_to: Option<QueryKey>,
    /// `A,B`: those that started by B and ended after A.
    #[param(value_type = Option<String>)]
    between: Option<QueryKey>,
    /// `A,B`: those that started at or after A and ended by B.
    #[param(value_type = Option<String>)]
    contained_in: Option<QueryKey>,
    /// Those that are no longer current.
    superseded: Option<bool>,
    /// Versions in the page: by default and at most 1,000.
    limit: Option<usize>,
    /// From the page before.
    cursor: Option<String>,
}

impl VersionsQuery {
    fn names_now(&self) -> bool {
        let times =
            [&self.as_of, &self.from_to, &self.between, &self.contained_in].into_iter().flatten();
        times.flat_map(|text| text.0.windows(3)).any(|word| word == b"now")
    }

    fn clause(&self, now: DateTime) -> Result<TimeClause, Problem> {
        let range = |text: &Option<QueryKey>, clause: fn(_, _) -> TimeClause| {
            text.as_ref().map(|text| times(text, now).map(|[from, to]| clause(from, to)))
        };
        let mut clauses = [
            self.as_of.as_ref().map(|text| times(text, now).map(|[time]| TimeClause::AsOf(time))),
            range(&self.from_to, TimeClause::FromTo),
            range(&self.between, TimeClause::Between),
            range(&self.contained_in, TimeClause::ContainedIn),
            (self.superseded == Some(true)).then_some(Ok(TimeClause::History)),
        ]
        .into_iter()
        .flatten();
        match (clauses.next(), clauses.next()) {
            (clause, None) => clause.unwrap_or(Ok(TimeClause::AllVersions)),
            _ => Err(invalid(
                "give at most one of asOf, fromTo, between, containedIn and superseded",
            )),
        }
    }
}

fn paging(limit: Option<usize>, cursor: Option<String>) -> Result<Paging, Problem> {
    Ok(Paging { limit: trestle_collections::page_limit(limit).map_err(problem)?, cursor })
}

/// List versions, by key and then oldest first
///
/// With no time clause, it lists all that are kept.
#[utoipa::path(
    get, path = "/v1/FAMILY/{name}/history", params(Scope, VersionsQuery),
    responses((status = 200, body = HistoryPage)),
)]
async fn list_versions(call: Call) -> Result<Response, Problem> {
    let (subject, (keys, query)) = (call.subject()?, call.scoped_query::<VersionsQuery>()?);
    // A cursor starts with the first page's `now`, so that all pages ask the same question.
    let (now, cursor) = match query.cursor.as_deref() {
        Some(cursor) => {
            let parts =
                cursor.split_once('.').and_then(|(now, rest)| Some((now.parse().ok()?, rest)));
            let (now, rest) = parts.ok_or_else(|| invalid("that is not a cursor"))?;
            (DateTime::from_unix_micros(now), Some(rest.to_owned()))
        }
        None if query.names_now() => (call.now().await?, None),
        None => (DateTime::MIN, None),
    };
    let (clause, paging) = (query.clause(now)?, paging(query.limit, cursor)?);
    let keys = keys.unwrap_or_default();
    let page = temporal::versions(call.session(None)?, &subject, keys, clause, paging);
    let mut page = page.await.map_err(problem)?;
    page.cursor = page.cursor.map(|rest| format!("{}.{rest}", now.unix_micros()));
    Ok(match subject.family {
        Family::Dictionary => Json(page).into_response(),
        Family::Table => Json(entities::history_page(page)?).into_response(),
    })
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct DiffQuery {
    /// The time of the old values: ISO 8601, a version, or `now`.
    #[param(value_type = String)]
    from: QueryKey,
    /// The time of the new values: `now` by default.
    #[param(value_type = Option<String>)]
    to: Option<QueryKey>,
    /// Differences in the page: by default and at most 1,000.
    limit: Option<usize>,
    /// From the page before.
    cursor: Option<String>,
}

/// List the keys that held different values at two times
#[utoipa::path(
    get, path = "/v1/FAMILY/{name}/diff", params(Scope, DiffQuery),
    responses((status = 200, body = DiffPage)),
)]
async fn list_differences(call: Call) -> Result<Response, Problem> {
    let (subject, (keys, DiffQuery { from, to, limit, cursor })) =
        (call.subject()?, call.scoped_query()?);
    let now = call.now().await?;
    let ([from], [to]) = (times(&from, now)?, to.map_or(Ok([now]), |to| times(&to, now))?);
    let (keys, paging) = (keys.unwrap_or_default(), paging(limit, cursor)?);
    let page = temporal::diff(call.session(None)?, &subject, keys, [from, to], paging);
    let page = page.await.map_err(problem)?;
    Ok(match subject.family {
        Family::Dictionary => Json(page).into_response(),
        Family::Table => Json(entities::diff_page(page)?).into_response(),
    })
}

/// A scope that was meant to be in the body would be ignored, and the call apply to every key.
fn refuse_body(call: &Call) -> Result<(), Problem> {
    if call.has_body() {
        Err(invalid("this call takes no body: give everything in the query"))
    } else {
        Ok(())
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct UndoQuery {
    /// The time to go back to: ISO 8601, or a version.
    #[param(value_type = String)]
    as_of: QueryKey,
    /// How long to wait for locks: 4,000 by default, and at most 60,000.
    timeout_ms: Option<u64>,
}

/// Put keys back as they were, as new versions
///
/// With no key it applies to all. It commits up to 1,000 keys at a time. A repeat does what is left,
/// and also undoes what has been written since.
#[utoipa::path(
    post, path = "/v1/FAMILY/{name}/undo", params(Scope, UndoQuery),
    responses((status = 200, body = Undone)),
)]
async fn undo(call: Call) -> Result<Json<Undone>, Problem> {
    refuse_body(&call)?;
    let (keys, UndoQuery { as_of, timeout_ms }) = call.scoped_query()?;
    let (session, [time]) = (call.session(timeout_ms)?, times(&as_of, call.now().await?)?);
    let undone = temporal::undo(session, &call.subject()?, keys.unwrap_or_default(), time).await;
    undone.map(Json).map_err(problem)
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct PurgeQuery {
    /// Every version that had ended by this time: ISO 8601, a version, or `now`.
    #[param(value_type = Option<String>)]
    before: Option<QueryKey>,
    /// How long to wait for locks: 4,000 by default, and at most 60,000.
    timeout_ms: Option<u64>,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum PurgeAnswer {
    OfKeys(Purged),
    Before(Versioning),
}

/// Remove superseded versions for good: those of some keys, or all before a time
#[utoipa::path(
    post, path = "/v1/FAMILY/{name}/purge", params(Scope, PurgeQuery),
    responses((status = 200, body = PurgeAnswer)),
)]
async fn purge(call: Call) -> Result<Json<PurgeAnswer>, Problem> {
    refuse_body(&call)?;
    let (subject, (keys, PurgeQuery { before, timeout_ms })) =
        (call.subject()?, call.scoped_query()?);
    let session = call.session(timeout_ms)?;
    let purged = match (keys, before) {
        // An empty prefix is more likely an unset variable than a wish to purge everything.
        (Some(keys), None) if keys != Keys::ALL => {
            temporal::purge_keys(session, &subject, keys).await.map(PurgeAnswer::OfKeys)
        }
        (None, Some(before)) => {
            let [time] = times(&before, call.now().await?)?;
            temporal::purge_before(session, &subject, time).await.map(PurgeAnswer::Before)
        }
        _ => return Err(invalid("give either the keys whose history to purge, or `before`")),
    };
    purged.map(Json).map_err(problem)
}

/// Follow the committed changes
#[utoipa::path(
    get, path = "/v1/FAMILY/{name}/changes", params(StreamStart),
    responses((status = 200, body = Notification, content_type = "text/event-stream")),
)]
async fn follow(call: Call) -> Result<Response, Problem> {
    streams::changes(&call, Some(call.subject()?)).await
}
