//! The gate: middleware that authenticates and authorises every request before its body is read. It
//! refuses any path that is not on its allow list.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{Version, header};
use axum::middleware::Next;
use axum::response::Response;
use tonic::{Code, Status};
use yarnwise_features::Signature;

use super::connection::Connection;
use crate::metrics::Metrics;
use crate::rules::LiveRules;
use crate::security::{Principal, Right, is_loopback_host};
use crate::web;

/// The part of a gate that all connections share.
#[derive(Clone)]
pub(crate) struct GateContext {
    pub rules: Arc<LiveRules>,
    pub metrics: Arc<Metrics>,
    pub allows_insecure: bool,
}

#[derive(Clone)]
pub(super) struct Gate {
    pub gate_context: GateContext,
    pub connection: Arc<Connection>,
    pub certificate_names: Arc<[String]>,
}

enum RequiredRights {
    /// Health probes carry no credentials, and learn only whether the server is up.
    Nothing,
    AnyRight,
    OneOf(&'static [Right]),
}

/// Returns the path's name in the metrics and the rights that it requires, or `None` for an unknown path.
fn required_rights(path: &str) -> Option<(&'static str, RequiredRights)> {
    use Right::*;
    const CALLS: [(&str, &[Right]); 15] = [
        ("/yarnwise.v1.Yarnwise/Advise", &[Advise]),
        ("/yarnwise.v1.Yarnwise/PlaceBlocks", &[Advise, Schedule]),
        ("/yarnwise.v1.Yarnwise/Observe", &[Observe]),
        ("/yarnwise.v1.Yarnwise/Schedule", &[Schedule]),
        ("/yarnwise.v1.Yarnwise/ListQuotas", &[Monitor]),
        ("/yarnwise.v1.Yarnwise/Explain", &[Monitor]),
        ("/yarnwise.v1.Yarnwise/GetSavings", &[Monitor]),
        ("/yarnwise.v1.Yarnwise/GetStatus", &[Monitor]),
        ("/yarnwise.v1.Admin/LoadModel", &[Admin]),
        ("/yarnwise.v1.Admin/RollBack", &[Admin]),
        ("/yarnwise.v1.Admin/SetSizing", &[Admin]),
        ("/yarnwise.v1.Admin/Reload", &[Admin]),
        ("/v1/advise", &[Advise]),
        ("/metrics", &[Monitor]),
        ("/", &[Monitor]),
    ];
    match path {
        _ if path.starts_with("/grpc.health.v1.Health/") => Some(("health", RequiredRights::Nothing)),
        _ if path.starts_with("/grpc.reflection.") => Some(("reflection", RequiredRights::AnyRight)),
        _ if path.strip_prefix("/jobs/").is_some_and(|job| job.parse::<Signature>().is_ok()) => {
            Some(("job_page", RequiredRights::OneOf(&[Monitor])))
        }
        // Only a benchmark's own server has this service.
        _ if path.starts_with("/yarnwise.bench.") => Some(("bench", RequiredRights::OneOf(&[Admin]))),
        _ => {
            let &(path, rights) = CALLS.iter().find(|call| call.0 == path)?;
            let method = path.rsplit('/').next().filter(|name| !name.is_empty()).unwrap_or("page");
            Some((method, RequiredRights::OneOf(rights)))
        }
    }
}

pub(super) async fn admit(State(gate): State<Gate>, mut request: Request, next: Next) -> Response {
    // A web page cannot make a browser send this content type, which rules out cross-site request forgery.
    let is_grpc = request.version() == Version::HTTP_2
        && (request.headers().get(header::CONTENT_TYPE))
            .is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"));
    let path = request.uri().path();
    // Only gRPC paths have a dot, so pages cannot be reached by gRPC, nor methods by plain HTTP.
    let Some((method, needs)) = required_rights(path).filter(|_| is_grpc == path.contains('.')) else {
        return refusal(is_grpc, Status::unimplemented("there is no such page or method"));
    };
    let response = match gate.check(&request, is_grpc, needs) {
        Ok(caller) => {
            if let Some(caller) = caller {
                gate.connection.touch();
                request.extensions_mut().insert(caller);
            }
            request.extensions_mut().insert(gate.connection.clone());
            next.run(request).await
        }
        Err(status) => {
            tracing::warn!(method, peer = %gate.connection.peer, cause = status.message(), "refused a call");
            gate.gate_context.metrics.count_call(method, status.code());
            return refusal(is_grpc, status);
        }
    };
    // An HTTP route leaves the code of its error in the response's extensions.
    let of_grpc = response.headers().get("grpc-status").map(|code| Code::from_bytes(code.as_bytes()));
    let code = of_grpc.or(response.extensions().get().copied()).unwrap_or(Code::Ok);
    gate.gate_context.metrics.count_call(method, code);
    response
}

impl Gate {
    fn check(
        &self,
        request: &Request,
        is_grpc: bool,
        needs: RequiredRights,
    ) -> Result<Option<Principal>, Status> {
        if matches!(needs, RequiredRights::Nothing) {
            return Ok(None);
        }
        let rules = self.gate_context.rules.current();
        // Checking the host stops DNS rebinding, where another site points its own name at loopback.
        let is_unguarded = !rules.config.startup.has_clients && !rules.config.startup.has_tls;
        if is_unguarded && !is_grpc && !self.gate_context.allows_insecure && !names_loopback(request) {
            return Err(Status::permission_denied("open this page as localhost or 127.0.0.1"));
        }
        let authorization = request.headers().get(header::AUTHORIZATION).map(|value| value.as_bytes());
        let caller = (rules.config.access.identify(authorization, &self.certificate_names))
            .ok_or_else(|| Status::unauthenticated("this needs a known token or client certificate"))?;
        match needs {
            RequiredRights::OneOf(rights) if !rights.iter().any(|&right| caller.may(right)) => {
                Err(Status::permission_denied(format!(
                    "client {:?} lacks the {} right",
                    caller.name,
                    rights[0].name()
                )))
            }
            _ => Ok(Some(caller)),
        }
    }
}

fn names_loopback(request: &Request) -> bool {
    let from_header = || Authority::try_from(request.headers().get(header::HOST)?.as_bytes()).ok();
    let authority = request.uri().authority().cloned().or_else(from_header);
    authority.is_some_and(|authority| is_loopback_host(authority.host()))
}

fn refusal(is_grpc: bool, status: Status) -> Response {
    if is_grpc { status.into_http() } else { web::error_response(&status) }
}
