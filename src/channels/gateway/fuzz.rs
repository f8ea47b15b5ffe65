use std::net::IpAddr;

use hyper::{Request, Uri};
use serde_json::Value as Json;

use super::names::Names;
use super::{GatewaySettings, WebRequest, WebResponse, assets, turns};
use crate::base::mutator;
use crate::base::text::json_text;
use crate::config::{Document, Home};
use crate::language::Languages;
use crate::net::address::escape;

/// `None` for what hyper refuses before we see it.
fn request(target: &str, headers: &[(&str, &str)]) -> Option<WebRequest> {
    let request = headers
        .iter()
        .fold(Request::post(target), |request, (name, value)| {
            request.header(*name, *value)
        });
    Some(WebRequest::new(request.body(()).ok()?.into_parts().0))
}

fn posting(body: &[u8]) -> WebRequest {
    let mut request = request("/webhook", &[]).unwrap();
    request.body = body.into();
    request
}

/// A refusal is the client's fault, and a short reason in JSON, however long the request was.
fn passed<T>(result: Result<T, WebResponse>) -> Option<T> {
    let check = |page: &WebResponse| {
        let reason = json_text(&serde_json::from_slice::<Json>(page.bytes()).unwrap()["error"]);
        assert!(
            matches!(page.status, 400 | 403)
                && reason.len() < 300
                && !reason.contains(char::is_control),
            "{reason}"
        );
    };
    result.inspect_err(check).ok()
}

#[test]
fn a_path_has_one_route_and_an_id_cannot_lead_to_another() {
    const ROUTES: [&str; 4] = [
        "/api/rules",
        "/api/rules/{id}",
        "/api/rules/{id}/test",
        "/api/estop",
    ];
    let routes = |request: &WebRequest| {
        ROUTES
            .into_iter()
            .filter_map(|route| Some((route, request.matches(route)?)))
            .collect::<Vec<_>>()
    };
    let samples = [
        "/api/rules/a%2Fb%C3%BC/test?x=/",
        "/api/rules/7",
        "/api/estop",
        "/main.js",
        "/api/rules/../estop",
    ];
    mutator::text(1000, &samples, |text| {
        if let Some(request) = request(&format!("/api/rules/a{}", escape(text)), &[]) {
            assert_eq!(routes(&request), [(ROUTES[1], format!("a{text}"))]);
        }
        let Some(request) = request(text, &[]) else {
            return false;
        };
        // A file needs no token.
        let is_file = assets::find(&request.path).is_some();
        assert!(!is_file || request.path.matches('/').count() == 1 && !request.path.contains('%'));
        let found = routes(&request);
        assert!(found.len() + usize::from(is_file) <= 1, "{found:?}");
        assert!(
            found
                .iter()
                .all(|(route, _)| route.matches('/').count() == request.path.matches('/').count())
        );
        is_file || !found.is_empty()
    });
}

#[test]
fn a_value_in_a_query_arrives_whole_and_is_no_other_parameter() {
    mutator::text(
        1000,
        &[
            "q=50%25+of%20it&limit=5",
            "sublimit=1&limits=2&limit=%C3%BC%",
            "limit=a=b&&q#limit=1",
        ],
        |text| {
            if let Some(request) = request(&format!("/?q={}&limit=5", escape(text)), &[]) {
                assert_eq!(
                    ["q", "limit", "lim"].map(|name| request.query(name)),
                    [Some(text.into()), Some("5".into()), None]
                );
            }
            let Some(request) = request(&format!("/?{text}"), &[]) else {
                return false;
            };
            let is_given = format!("&{}", text.split('#').next().unwrap()).contains("&limit=");
            assert_eq!(request.query("limit").is_some(), is_given);
            is_given
        },
    );
}

#[test]
fn no_field_of_a_change_is_passed_over() {
    const KNOWN: [&str; 2] = ["value", "for"];
    let samples = [
        r#"{"value": "on", "for": "5m"}"#,
        "\u{feff} {\"value\": 40.5, \"for\": null}\r\n",
        r#"{"value":true}"#,
    ];
    mutator::bytes(1000, &samples, |body| {
        let Some(fields) = passed(posting(body).fields(&KNOWN)) else {
            return false;
        };
        let text = str::from_utf8(body)
            .unwrap()
            .trim_start_matches('\u{feff}')
            .trim();
        let sent: Json = serde_json::from_str(if text.is_empty() { "{}" } else { text }).unwrap();
        for (key, value) in sent.as_object().unwrap() {
            assert!(KNOWN.contains(&key.as_str()));
            match passed(fields.word(key)) {
                Some(word) => assert_eq!(word, (!value.is_null()).then(|| json_text(value))),
                None => assert!(value.is_array() || value.is_object()),
            }
        }
        true
    });
}

#[test]
fn a_webhook_gives_its_own_message_and_only_short_names_to_store() {
    let samples = [
        r#"{"message": "pump on", "conversation": "shed", "idempotency_key": 17, "event": {"message": "heater on"}}"#,
        r#"{"message": "/estop", "conversation": "Süd", "idempotency_key": "a1"}"#,
    ];
    let is_urgent = |text: &str| crate::agent::is_urgent(text, &Languages::english());
    mutator::bytes(1000, &samples, |body| {
        let Some((text, conversation, key)) = passed(turns::read(&posting(body), &is_urgent))
        else {
            return false;
        };
        let sent: Json = serde_json::from_str(
            str::from_utf8(body)
                .unwrap()
                .trim_start_matches('\u{feff}')
                .trim(),
        )
        .unwrap();
        assert!(text == json_text(&sent["message"]) && !text.trim().is_empty());
        assert!(
            key.is_none() || !is_urgent(&text),
            "a stop could be taken for a repeat"
        );
        let is_fit =
            |name: &String| (1..=128).contains(&name.len()) && !name.contains(char::is_control);
        assert!(conversation.iter().chain(&key).all(is_fit));
        true
    });
}

/// hyper's parser of URLs stands in for a browser's.
#[test]
fn no_other_name_passes_for_ours_and_no_other_page_for_our_own() {
    const FRONTS: [&str; 2] = ["shed.example.org:8443", "a1.tunnel.example"];
    let config =
        Document::parse("config.toml", &format!("allowed_hosts = ['{}']", FRONTS[0])).unwrap();
    let names = Names::new(
        &GatewaySettings::read(&config.root(), &Home::find(Some("/".into())).unwrap())
            .unwrap()
            .unwrap(),
    );
    names.set_tunnel(Some(&format!("https://{}/", FRONTS[1])));
    let passes = |headers: &[(&str, &str)]| {
        request("/", headers)
            .and_then(|request| passed(names.check(&request)))
            .is_some()
    };
    let machine = rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .to_lowercase();
    let ours = [
        "localhost",
        "shed.example.org",
        FRONTS[1],
        &machine,
        &format!("{machine}.local"),
    ]
    .map(String::from);
    // The Host, and after a line break the Origin.
    let samples = [
        "LocalHost:7469",
        "127.0.0.1:7469\nhttp://127.0.0.1:7469",
        "[::1]:7469\nhttps://shed.example.org:8443",
        "a1.tunnel.example\nhttps://a1.tunnel.example",
        "localhost.evil.example\nhttp://localhost@evil.example",
        "127.0.0.1\nnull",
        "[::1]",
    ];
    mutator::text(3000, &samples, |text| {
        let headers: Vec<_> = ["host", "origin"]
            .into_iter()
            .zip(text.splitn(2, '\n'))
            .collect();
        if !passes(&headers) {
            return false;
        }
        let host = headers[0].1.to_lowercase();
        let url: Uri = format!("http://{host}").parse().unwrap();
        let name = url.host().unwrap();
        let address = name
            .strip_prefix('[')
            .and_then(|name| name.strip_suffix(']'))
            .unwrap_or(name);
        assert!(
            address.parse::<IpAddr>().is_ok() || ours.contains(&name.into()),
            "{name}"
        );
        for (_, origin) in headers.iter().skip(1) {
            let page = origin.split(['/', '?', '#']).nth(2).unwrap();
            assert!(
                origin.starts_with("http") && (page == host || FRONTS.contains(&page)),
                "{page}"
            );
        }
        // A proxy may have acted on the other of two.
        assert!(
            headers
                .iter()
                .all(|again| !passes(&[&headers[..], &[*again]].concat()))
        );
        true
    });
}
