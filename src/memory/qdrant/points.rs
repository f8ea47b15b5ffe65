//! Notes, vectors and filters in Qdrant's JSON.

use ring::digest::{SHA256, digest};
use serde_json::{Value as Json, json};

use crate::base::text::hex;
use crate::memory::{Category, Filter, Note, Scope};
use crate::store::notes::Vector;

/// The scope, as a keyword that is never empty.
fn audience(scope: &str) -> String {
    if scope.is_empty() {
        "all".into()
    } else {
        format!("only {scope}")
    }
}

pub fn any_of(key: &str, values: impl Into<Json>) -> Json {
    json!({"key": key, "match": {"any": values.into()}})
}

pub fn is(key: &str, value: bool) -> Json {
    json!({"key": key, "match": {"value": value}})
}

pub fn conditions(filter: &Filter) -> Vec<Json> {
    let mut must = match &filter.scope {
        Scope::Any => Vec::new(),
        Scope::SeenBy(scope) => vec![any_of("audience", [audience(""), audience(scope)])],
        Scope::Only(scope) => vec![any_of("audience", [audience(scope)])],
    };
    must.extend(
        filter
            .category
            .iter()
            .map(|category| any_of("category", [category.name()])),
    );
    must.extend(
        filter
            .without
            .iter()
            .map(|category| json!({"must_not": [any_of("category", [category.name()])]})),
    );
    must.extend(filter.archived.map(|archived| is("archived", archived)));
    for (key, test, bound) in [
        ("created", "gte", filter.since),
        ("id", "lt", filter.before),
        ("id", "gt", filter.after),
    ] {
        must.extend(bound.map(|bound| json!({"key": key, "range": {test: bound}})));
    }
    // A negative id is a format error, and an empty list must match nothing.
    let ids = filter.ids.as_ref().map(|ids| {
        ids.iter()
            .map(|id| *id.max(&0))
            .chain([0])
            .collect::<Vec<_>>()
    });
    must.extend(ids.map(|ids| json!({"has_id": ids})));
    must
}

pub fn filtered_fields(note: &Note) -> Json {
    json!({
        "id": note.id, "created": note.created, "audience": audience(&note.scope), "category": note.category.name(),
        "archived": note.archived,
    })
}

pub fn id_of(point: &Json) -> i64 {
    point["id"].as_i64().unwrap_or(0)
}

pub fn note(point: &Json) -> Note {
    let text = |key: &str| point["payload"][key].as_str().unwrap_or_default();
    Note {
        id: id_of(point),
        text: text("text").into(),
        source: text("source").into(),
        created: point["payload"]["created"].as_i64().unwrap_or(0),
        category: Category::saved(text("category")),
        scope: text("audience")
            .strip_prefix("only ")
            .unwrap_or_default()
            .into(),
        archived: point["payload"]["archived"] == true,
    }
}

pub fn digest_of(note: &Note) -> String {
    hex(digest(&SHA256, json!(note.key()).to_string().as_bytes()).as_ref())
}

pub fn direction(vector: &Vector) -> Vec<f32> {
    vector.parts().map(f32::from).collect()
}
