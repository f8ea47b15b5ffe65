//! A request's way through the checks to whatever answers it.

use std::sync::Arc;

use hyper::body::Incoming;
use serde_json::json;

use super::caller::Caller;
use super::request::WebRequest;
use super::response::{Answer, Content, WebResponse};
use super::seats::Seat;
use super::{GatewayState, api, assets, events, pairing, turns};
use crate::base::clock::Moment;
use crate::base::text::quoted;

/// The routes with a token that stream, or wait for a turn. `api` has the rest.
const STREAMING: [&str; 4] = [
    "POST /webhook",
    "POST /api/chat",
    "GET /api/events",
    "POST /api/events",
];

pub async fn answer(
    state: Arc<GatewayState>,
    seat: Arc<Seat>,
    request: hyper::Request<Incoming>,
) -> hyper::Response<Content> {
    let timeout = state.settings.timeout;
    let (head, body) = request.into_parts();
    seat.extend(timeout);
    let response = route(&state, &seat, WebRequest::new(head), body)
        .await
        .unwrap_or_else(|refusal| refusal);
    if !response.is_stream() {
        seat.rest(timeout);
    }
    state.count(format!(
        "pinward_http_responses_total{{code=\"{}\"}}",
        response.status
    ));
    response.into_response()
}

async fn route(
    state: &Arc<GatewayState>,
    seat: &Arc<Seat>,
    mut request: WebRequest,
    body: Incoming,
) -> Answer {
    let (settings, asked_at) = (&state.settings, Moment::now());
    state.names.check(&request)?;
    // No rate applies to these, or a stranger could keep the page with the stop button from loading.
    if let Some(page) = assets::find(&request.path).or_else(|| health(&request)) {
        return if request.method == "GET" {
            Ok(page)
        } else {
            Err(takes_only("GET".into()))
        };
    }
    if let Some(hook) = state.services.lasting.gateway.hooks.find(&request.path) {
        request.receive(body, settings.max_body).await?;
        return Ok(hook(&request));
    }
    let count_as_stranger = || {
        state
            .rates
            .spend("strangers", settings.rate_limit, asked_at)
    };
    if request.path == "/pair" {
        check_method(&request, &mut ["POST /pair"].into_iter())?;
        count_as_stranger()?;
        request.receive(body, settings.max_body).await?;
        return pairing::pair(state, &request).await;
    }
    check_method(
        &request,
        &mut api::routes().map(|(route, _)| route).chain(STREAMING),
    )?;
    let Some(token) = bearer(&request).and_then(|secret| state.keys.find(secret)) else {
        count_as_stranger()?;
        let text = "this needs a valid token, as `Authorization: Bearer TOKEN`; POST /pair gives one for a pairing code";
        return Err(WebResponse::error(401, text).with("www-authenticate", "Bearer"));
    };
    let caller = Caller {
        state: state.clone(),
        seat: seat.clone(),
        token,
    };
    let endpoint = api::find(&request);
    if endpoint
        .as_ref()
        .is_some_and(|(endpoint, _)| endpoint.is_emergency_stop())
    {
        // It does not wait for a body.
        return api::stop(caller).await;
    }
    request.receive(body, settings.max_body).await?;
    match endpoint {
        Some((endpoint, id)) => api::answer(caller, request, endpoint, id, asked_at).await,
        None if request.path == "/api/events" => {
            caller.admit(true, false).map(|()| events::watch(&caller))
        }
        None => turns::ask(&caller, &request, asked_at).await,
    }
}

fn health(request: &WebRequest) -> Option<WebResponse> {
    (request.path == "/health").then(|| WebResponse::json(200, &json!({"status": "ok"})))
}

/// Each of `routes` is a method, a space and a path.
fn check_method(
    request: &WebRequest,
    routes: &mut dyn Iterator<Item = &'static str>,
) -> Result<(), WebResponse> {
    let routes = routes.filter_map(|route| route.split_once(' '));
    let methods: Vec<&str> = routes
        .filter_map(|(method, path)| request.matches(path).map(|_| method))
        .collect();
    if methods.contains(&request.method.as_str()) {
        Ok(())
    } else if methods.is_empty() {
        Err(WebResponse::error(
            404,
            format!("there is no {}; see /openapi.json", quoted(&request.path)),
        ))
    } else {
        Err(takes_only(methods.join(", ")))
    }
}

fn takes_only(methods: String) -> WebResponse {
    WebResponse::error(405, format!("this path takes only {methods}")).with("allow", methods)
}

fn bearer(request: &WebRequest) -> Option<&str> {
    let (scheme, secret) = request.header("authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim())
}
