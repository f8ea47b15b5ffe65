//! docs/openapi.json, held against the server: its routes, their roles and their answers.

use std::collections::BTreeSet;

use super::{Client, Site};
use crate::support::*;

const ROLES: [&str; 3] = ["guest", "member", "owner"];

fn entries(object: &Json) -> impl Iterator<Item = (&String, &Json)> {
    object.as_object().into_iter().flatten()
}

fn items(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}

/// As much of JSON Schema as the file uses.
fn conforms(file: &Json, schema: &Json, value: &Json) {
    if let Some(place) = schema["$ref"].as_str() {
        return conforms(
            file,
            file.pointer(place.trim_start_matches('#')).unwrap(),
            value,
        );
    }
    let is = |kind: &Json| match kind.as_str() {
        Some("object") => value.is_object(),
        Some("array") => value.is_array(),
        Some("string") => value.is_string(),
        Some("number") => value.is_number(),
        Some("integer") => value.is_i64(),
        Some("boolean") => value.is_boolean(),
        Some("null") => value.is_null(),
        _ => false,
    };
    assert!(
        is(&schema["type"]) || items(&schema["type"]).any(is),
        "{value} is not {schema}"
    );
    assert!(
        schema["enum"]
            .as_array()
            .is_none_or(|options| options.contains(value)),
        "{value} is not {schema}"
    );
    items(&schema["required"])
        .for_each(|key| assert!(value.get(key.text()).is_some(), "{value} lacks {key}"));
    for (key, property) in entries(&schema["properties"]) {
        value
            .get(key)
            .inspect(|field| conforms(file, property, field));
    }
    items(value).for_each(|item| conforms(file, &schema["items"], item));
}

/// The path with its parameters' examples.
fn example_path(path: &str, operation: &Json) -> String {
    items(&operation["parameters"]).fold(path.into(), |path, parameter| {
        match parameter["in"].as_str() {
            Some("path") => path.replace("{id}", &parameter["example"].text()),
            Some("query") => {
                let joint = if path.contains('?') { '&' } else { '?' };
                format!(
                    "{path}{joint}{}={}",
                    parameter["name"].text(),
                    parameter["example"].text()
                )
            }
            _ => path,
        }
    })
}

#[test]
fn the_file_names_every_route_in_the_code() {
    let file: Json = serde_json::from_str(include_str!("../../../../docs/openapi.json")).unwrap();
    let code = [
        include_str!("../../../../src/commands/mod.rs"),
        include_str!("../../../../src/channels/gateway/api/mod.rs"),
        include_str!("../../../../src/channels/gateway/router.rs"),
    ];
    let texts = code.iter().flat_map(|code| code.split('"'));
    let routes = texts.filter_map(|text| text.split_once(' '));
    let is_route = |(method, path): &(&str, &str)| {
        ["GET", "POST", "DELETE"].contains(method) && path.starts_with('/') && !path.contains(' ')
    };
    let served: BTreeSet<&str> = routes
        .filter(is_route)
        .map(|(_, path)| path)
        .chain(["/health"])
        .collect();
    assert_eq!(
        served,
        entries(&file["paths"])
            .map(|(path, _)| path.as_str())
            .collect()
    );
}

#[test]
fn every_operation_has_its_role_and_answers_as_described() {
    let site =
        Site::new("rate_limit = 1000\n[routines]\nmorning = \"wait 1h; confirm 'Ready?'\"\n");
    let (stranger, clients) = (site.stranger(), ROLES.map(|role| site.paired(role)));
    let file = stranger.get("/openapi.json").is(200);
    let mut operations = Vec::new();
    for (path, methods) in entries(&file["paths"]) {
        operations.extend(
            entries(methods).map(|(method, operation)| (method.to_uppercase(), path, operation)),
        );
        let head = stranger.send("PATCH", &path.replace("{id}", "1"), "").head;
        let allowed = head
            .split("allow: ")
            .nth(1)
            .unwrap()
            .lines()
            .next()
            .unwrap()
            .split(", ");
        assert_eq!(
            allowed.collect::<BTreeSet<_>>(),
            entries(methods)
                .map(|(method, _)| method.as_str())
                .collect()
        );
    }
    // Things are made, then listed, then deleted; and the stop would refuse the changes.
    operations.sort_by_key(|(method, path, _)| {
        (path.contains("estop"), method == "DELETE", method == "GET")
    });
    let refusal =
        &file["components"]["responses"]["Refused"]["content"]["application/json"]["schema"];
    for (method, pattern, operation) in operations {
        let (request, mut path) = (
            &operation["requestBody"]["content"]["application/json"],
            example_path(pattern, operation),
        );
        let mut body = request
            .get("example")
            .inspect(|it| conforms(&file, &request["schema"], it))
            .cloned();
        let least = ROLES.iter().position(|role| operation["x-role"] == *role);
        let client = least.map_or(&stranger, |least| &clients[least]);
        let mut client: Client = client.clone();
        match pattern.as_str() {
            "/pair" => body = Some(json!({"code": site.code("guest")})),
            "/api/approvals/{id}" => {
                // A guest may answer only their own requests, and cannot raise this one.
                let guest = std::mem::replace(&mut client, clients[1].clone());
                path = pattern.replace(
                    "{id}",
                    &client.say("bolt on").is(200)["pending"]["id"].text(),
                );
                guest.post(&path, json!({"approve": true})).is(422);
            }
            // It comes first, and ends the wait. The yes then ends the routine, which leaves it free to be run.
            "/api/routines/{id}/advance" => {
                drop(client.send("POST", "/api/routines/morning/run", "").is(200))
            }
            "/api/tokens/{id}" => {
                client = site.paired("guest");
                path = pattern.replace(
                    "{id}",
                    &client.get("/api/state").is(200)["you"]["id"].text(),
                );
            }
            _ => {}
        }
        let send = |client: &Client| {
            client.send(
                &method,
                &path,
                &body.as_ref().map(Json::to_string).unwrap_or_default(),
            )
        };
        if let Some(least) = least {
            for outsider in [&stranger, &stranger.with_token("pw_0")] {
                conforms(&file, refusal, &send(outsider).is(401));
            }
            clients[..least]
                .iter()
                .for_each(|lesser| conforms(&file, refusal, &send(lesser).is(403)));
        }
        let (response, (kind, content)) = (
            send(&client),
            entries(&operation["responses"]["200"]["content"])
                .next()
                .unwrap(),
        );
        response.head.has(&format!("content-type: {kind}"));
        if kind == "application/json" {
            let answer = response.is(200);
            assert_ne!(answer, json!([]), "{method} {path} shows nothing to check");
            conforms(&file, &content["schema"], &answer);
        }
    }
}
