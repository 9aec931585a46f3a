//! The HTTP routes: the status page at `/`, a page for each job, advice as JSON, and Prometheus metrics.

mod advice;
mod job;
mod overview;
mod scrape;
mod search;
mod template;

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Path, RawQuery, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use tonic::{Code, Status};

use crate::MAX_REQUEST_BYTES;
use crate::hub::Hub;

const HTML: &str = "text/html; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type SharedHub = State<Arc<Hub>>;

pub(crate) fn router(hub: &Arc<Hub>) -> Router {
    let overview =
        async |State(hub): SharedHub, RawQuery(query)| respond(HTML, overview::render(hub, query).await);
    let job = async |State(hub): SharedHub, Path(signature): Path<String>| {
        respond(HTML, hub.work(move |hub| job::render(hub, &signature)).await)
    };
    let metrics = async |State(hub): SharedHub| respond(OPEN_METRICS, hub.work(scrape::render).await);
    let advise = async |State(hub): SharedHub, body| respond("application/json", advise(hub, body).await);
    Router::new()
        .route("/", get(overview))
        .route("/jobs/{signature}", get(job))
        .route("/metrics", get(metrics))
        .route("/v1/advise", post(advise))
        .with_state(hub.clone())
}

/// It takes any content type. Advice changes nothing, and a browser shows another site no answer.
async fn advise(hub: Arc<Hub>, body: Body) -> Result<String, Status> {
    let too_large = |_| Status::out_of_range(format!("a request may have {} MiB", MAX_REQUEST_BYTES >> 20));
    let request = to_bytes(body, MAX_REQUEST_BYTES).await.map_err(too_large)?;
    hub.work(move |hub| advice::answer(hub, &request)).await
}

fn respond(content_type: &'static str, body: Result<String, Status>) -> Response {
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (
            header::CONTENT_SECURITY_POLICY,
            "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; frame-ancestors 'none'",
        ),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    match body {
        Ok(body) => (headers, body).into_response(),
        Err(status) => error_response(&status),
    }
}

/// Gives an error as plain text, with the HTTP status that matches its gRPC code.
pub(crate) fn error_response(status: &Status) -> Response {
    let http_status = match status.code() {
        Code::InvalidArgument => StatusCode::BAD_REQUEST,
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::PermissionDenied => StatusCode::FORBIDDEN,
        Code::NotFound | Code::Unimplemented => StatusCode::NOT_FOUND,
        Code::OutOfRange => StatusCode::PAYLOAD_TOO_LARGE,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    };
    let text = format!("{}\n", status.message());
    let mut response = (http_status, [(header::X_CONTENT_TYPE_OPTIONS, "nosniff")], text).into_response();
    if http_status == StatusCode::UNAUTHORIZED {
        response
            .headers_mut()
            .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"yarnwise\""));
    }
    response.extensions_mut().insert(status.code());
    response
}
