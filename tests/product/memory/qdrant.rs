//! Qdrant, against a mock written from its API reference. It refuses unknown fields, and as Qdrant's strict mode does, a
//! filter or an order on a field that has no index.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::contract;
use super::stubs::{Call, serve};
use crate::support::*;

#[derive(Default)]
struct Collection {
    size: Option<usize>,
    indexes: BTreeMap<String, String>,
    points: BTreeMap<u64, (Vec<f64>, Json)>,
}

type Checked<T> = Result<T, String>;

fn require(holds: bool, what: &str) -> Checked<()> {
    if holds {
        Ok(())
    } else {
        Err(format!("Bad request: {what}"))
    }
}

fn only(object: &Json, known: &[&str]) -> Checked<()> {
    require(
        object
            .as_object()
            .is_some_and(|fields| fields.keys().all(|key| known.contains(&key.as_str()))),
        "unknown field",
    )
}

fn items(list: &Json) -> &[Json] {
    list.as_array().map_or(&[], Vec::as_slice)
}

impl Collection {
    fn indexed(&self, key: &Json, kind: &str) -> Checked<()> {
        require(
            self.indexes
                .get(&key.text())
                .is_some_and(|index| index == kind),
            &format!("no {kind} index on {key}"),
        )
    }

    fn holds(&self, test: &Json, id: u64, payload: &Json) -> Checked<bool> {
        let value = &payload[test["key"].as_str().unwrap_or_default()];
        if let Some(ids) = test.get("has_id") {
            require(
                items(ids).iter().all(Json::is_u64),
                "an id must be unsigned",
            )?;
            Ok(items(ids).contains(&id.into()))
        } else if let Some(any) = test["match"].get("any") {
            self.indexed(&test["key"], "keyword")?;
            Ok(items(any)
                .iter()
                .any(|wanted| wanted == value || items(value).contains(wanted)))
        } else if let Some(wanted @ Json::Bool(_)) = test["match"].get("value") {
            self.indexed(&test["key"], "bool").map(|()| wanted == value)
        } else if let Some(range) = test.get("range") {
            self.indexed(&test["key"], "integer")
                .and(only(range, &["lt", "gt", "gte"]))?;
            let (value, bound) = (value.as_f64().unwrap(), |name: &str| range[name].as_f64());
            Ok(bound("lt").is_none_or(|it| value < it)
                && bound("gt").is_none_or(|it| value > it)
                && bound("gte").is_none_or(|it| value >= it))
        } else {
            only(test, &["must", "must_not"])?;
            let each = |name: &str| {
                items(&test[name])
                    .iter()
                    .map(|test| self.holds(test, id, payload))
                    .collect::<Checked<Vec<_>>>()
            };
            Ok(!each("must")?.contains(&false) && !each("must_not")?.contains(&true))
        }
    }

    fn select(&self, body: &Json) -> Checked<Vec<u64>> {
        let (filter, mut ids) = (body.get("filter").cloned().unwrap_or(json!({})), Vec::new());
        for (id, (_, payload)) in &self.points {
            ids.extend(self.holds(&filter, *id, payload)?.then_some(*id));
        }
        Ok(ids)
    }

    fn unit(&self, vector: &Json) -> Checked<Vec<f64>> {
        let Some(size) = self.size else {
            return require(*vector == json!({}), "no vectors here").map(|()| Vec::new());
        };
        let values: Vec<f64> = items(vector).iter().filter_map(Json::as_f64).collect();
        require(values.len() == size, "wrong dimension")?;
        let length = values
            .iter()
            .map(|value| value * value)
            .sum::<f64>()
            .sqrt()
            .max(1e-9);
        Ok(values.iter().map(|value| value / length).collect())
    }

    fn answer(&mut self, method: &str, path: &str, body: &Json) -> Checked<Json> {
        let limit = body["limit"].as_u64().unwrap_or(10) as usize;
        require(limit > 0, "limit must be 1 or larger")?;
        match (method, path) {
            ("PUT", "index?wait=true") => {
                only(body, &["field_name", "field_schema"])?;
                self.indexes
                    .insert(body["field_name"].text(), body["field_schema"].text());
            }
            ("PUT", "points?wait=true") => {
                only(body, &["points"]).and(require(
                    !items(&body["points"]).is_empty(),
                    "empty update request",
                ))?;
                for point in items(&body["points"]) {
                    only(point, &["id", "vector", "payload"])?;
                    self.points.insert(
                        point["id"].as_u64().ok_or("bad id")?,
                        (self.unit(&point["vector"])?, point["payload"].clone()),
                    );
                }
            }
            ("POST", "points/delete?wait=true") => {
                only(body, &["points"])?;
                self.points
                    .retain(|id, _| !items(&body["points"]).contains(&(*id).into()));
            }
            ("POST", "points/payload?wait=true") => {
                only(body, &["payload", "filter"])?;
                for id in self.select(body)? {
                    self.points
                        .get_mut(&id)
                        .unwrap()
                        .1
                        .as_object_mut()
                        .unwrap()
                        .extend(body["payload"].as_object().unwrap().clone());
                }
            }
            ("POST", "points/count") => {
                return only(body, &["filter", "exact"])
                    .and(Ok(json!({"count": self.select(body)?.len()})));
            }
            ("POST", "points/scroll") => {
                only(body, &["filter", "order_by", "limit", "with_payload"])?;
                let mut ids = self.select(body)?;
                if let Some(order) = body.get("order_by") {
                    self.indexed(&order["key"], "integer")?;
                    let sign = if order["direction"] == "desc" { -1 } else { 1 };
                    ids.sort_by_key(|id| {
                        sign * self.points[id].1[order["key"].text()].as_i64().unwrap()
                    });
                }
                let point = |id: &u64| {
                    let mut payload = self.points[id].1.as_object().unwrap().clone();
                    payload.retain(|key, _| {
                        body["with_payload"] == true
                            || items(&body["with_payload"]).contains(&key.as_str().into())
                    });
                    json!({"id": id, "payload": payload})
                };
                return Ok(json!({"points": ids.iter().take(limit).map(point).collect::<Json>()}));
            }
            ("POST", "points/query") => {
                let query =
                    only(body, &["query", "filter", "limit"]).and(self.unit(&body["query"]))?;
                let score = |id: u64| {
                    (
                        self.points[&id]
                            .0
                            .iter()
                            .zip(&query)
                            .map(|(a, b)| a * b)
                            .sum::<f64>(),
                        id,
                    )
                };
                let mut scored: Vec<_> = self.select(body)?.into_iter().map(score).collect();
                scored.sort_by(|one, other| other.0.total_cmp(&one.0));
                return Ok(
                    json!({"points": scored.iter().take(limit).map(|(score, id)| json!({"id": id, "score": score})).collect::<Json>()}),
                );
            }
            _ => return Err(format!("no route for {method} {path}")),
        }
        Ok(json!({"status": "completed"}))
    }
}

fn mock() -> String {
    let collections = Mutex::new(BTreeMap::<String, Collection>::new());
    serve(Arc::new(
        move |Call {
                  method,
                  path,
                  headers,
                  body,
              }| {
            let (mut collections, rest) = (
                collections.lock().unwrap(),
                path.strip_prefix("/collections/").unwrap(),
            );
            let (name, rest) = rest.split_once('/').unwrap_or((rest, ""));
            let result = match (method.as_str(), rest, collections.get_mut(name)) {
                _ if !headers.contains(&"api-key: qdrant-key".into()) => {
                    Err((401, "Invalid API key".into()))
                }
                ("GET", "exists", found) => Ok(json!({"exists": found.is_some()})),
                ("PUT", "", Some(_)) => Err((
                    409,
                    format!("Wrong input: Collection `{name}` already exists!"),
                )),
                ("PUT", "", None) => {
                    let size = body["vectors"]["size"].as_u64().map(|size| size as usize);
                    assert_eq!(
                        body["vectors"],
                        size.map_or(
                            json!({}),
                            |size| json!({"size": size, "distance": "Cosine"})
                        )
                    );
                    collections.insert(
                        name.into(),
                        Collection {
                            size,
                            ..Collection::default()
                        },
                    );
                    Ok(true.into())
                }
                (.., None) => Err((
                    404,
                    format!("Not found: Collection `{name}` doesn't exist!"),
                )),
                (method, rest, Some(collection)) => collection
                    .answer(method, rest, &body)
                    .map_err(|error| (400, error)),
            };
            Some(match result {
                Ok(result) => (200, json!({"result": result, "status": "ok"})),
                Err((status, error)) => (status, json!({"status": {"error": error}})),
            })
        },
    ))
}

fn check(url: &str) {
    let collection = || format!("pinward_test_{}", fastrand::u32(..));
    let sections = || {
        format!(
            "backend = 'qdrant'\n[memory.qdrant]\nurl = '{url}'\napi_key = 'qdrant-key'\ntimeout = '60s'\ncollection = '{}'\n",
            collection()
        )
    };
    contract::check(&sections(), true);
    contract::check_vectors(&sections());
}

#[test]
fn it_keeps_the_contract() {
    check(&mock());
}

#[test]
#[ignore = "needs a Qdrant at QDRANT_URL; scripts/checks/qdrant runs it"]
fn a_real_server_keeps_the_contract() {
    check(&std::env::var("QDRANT_URL").unwrap());
}

#[test]
fn a_missing_key_is_explained() {
    let home = Home::new(&format!(
        "[memory]\nbackend = 'qdrant'\nqdrant = {{ url = '{}', timeout = '60s' }}\n",
        mock()
    ));
    home.run("memory store a note")
        .exits(1)
        .err
        .has("memory.qdrant.api_key");
}
