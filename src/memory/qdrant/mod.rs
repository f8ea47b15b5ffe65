//! Notes in Qdrant. One collection holds the notes and no vectors, since a collection's vectors must have one size, and a
//! note must be stored before any model is known. Each model's vectors are in another, beside what filters need.

mod api;
mod points;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use serde_json::{Value as Json, json};

use super::bm25::Bm25;
use super::remote::{NodeScoped, add_cosine, decode, encode, key_of, shortlist};
use super::{Filter, Note, NoteBackend};
use crate::base::clock::unix_millis;
use crate::base::text::json_text;
use crate::config::{ConfigError, Home, Section};
use crate::store::StoreError;
use crate::store::notes::{
    EmbeddingModel, ListFrom, NoteScore, PAGE, QueryVector, Stemmer, Vector, VectorStore,
};
use api::{FILTERED, MODELS, NOTES, QdrantApi};
use points::{any_of, conditions, digest_of, direction, filtered_fields, id_of, is, note};

/// When too many notes have some word of a query, this many of its words are looked up one by one as well.
const WORDS_APART: usize = 8;
const TERMS: &[&str] = &["terms"];
/// Fewer notes are read at a time with their terms: a note in Chinese can have 2,700, and an answer may hold 300,000
/// values.
const PAGE_OF_TERMS: usize = 64;

struct Qdrant {
    api: QdrantApi,
    last_id: AtomicI64,
}

pub fn read(keys: &Section, home: &Home, node: &str) -> Result<Arc<dyn NoteBackend>, ConfigError> {
    Ok(NodeScoped::wrap(
        node,
        Box::new(Qdrant {
            api: QdrantApi::read(keys, home)?,
            last_id: AtomicI64::new(0),
        }),
    ))
}

/// The suffix of a model's collection, and the field that marks a note as being in it.
fn vectors_of(key: i64) -> String {
    format!("_vectors_{key}")
}

impl Qdrant {
    /// A new id. Qdrant has no counter, so it is the time in microseconds, with a random start within the millisecond.
    /// That keeps nodes apart and notes in order.
    fn next_id(&self) -> i64 {
        self.last_id.fetch_max(
            unix_millis().max(0) * 1000 + fastrand::i64(..).rem_euclid(1000),
            Ordering::Relaxed,
        );
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    fn scroll(
        &self,
        must: &[Json],
        end: ListFrom,
        most: usize,
        fields: &[&str],
    ) -> Result<Vec<Json>, StoreError> {
        let order =
            json!({"key": "id", "direction": if end == ListFrom::Newest { "desc" } else { "asc" }});
        let body = json!({"filter": {"must": must}, "order_by": order, "limit": most, "with_payload": fields});
        self.api.find(NOTES, "/scroll", body)
    }

    /// Hands over the first `most` points from `end`, and holds one page of them at a time.
    fn each(
        &self,
        must: &[Json],
        end: ListFrom,
        most: usize,
        fields: &[&str],
        take: &mut dyn FnMut(&Json),
    ) -> Result<(), StoreError> {
        let size = if fields == TERMS { PAGE_OF_TERMS } else { PAGE };
        let mut left = most;
        let mut last = None;
        while left > 0 {
            // An ordered scroll has no offset.
            let test = if end == ListFrom::Newest { "lt" } else { "gt" };
            let wanted = size.min(left);
            let beyond = last.map(|id| json!({"key": "id", "range": {test: id}}));
            let page = self.scroll(&[must, beyond.as_slice()].concat(), end, wanted, fields)?;
            page.iter().for_each(&mut *take);
            if page.len() < wanted || page.last().map(id_of) == last {
                break;
            }
            left -= wanted;
            last = page.last().map(id_of);
        }
        Ok(())
    }

    fn list_where(
        &self,
        must: &[Json],
        end: ListFrom,
        most: usize,
    ) -> Result<Vec<Note>, StoreError> {
        let fields = [
            "text", "source", "created", "category", "audience", "archived",
        ];
        let mut notes = Vec::new();
        self.each(must, end, most, &fields, &mut |point| {
            notes.push(note(point))
        })?;
        if end == ListFrom::Newest {
            notes.reverse();
        }
        Ok(notes)
    }

    fn count_where(&self, must: &[Json]) -> Result<usize, StoreError> {
        let result = self.api.points(
            "POST",
            NOTES,
            "/count",
            json!({"filter": {"must": must}, "exact": true}),
        )?;
        Ok(result["count"].as_u64().unwrap_or(0) as usize)
    }

    fn models(&self) -> Result<Vec<(i64, EmbeddingModel)>, StoreError> {
        let field = |point: &Json, key: &str| json_text(&point["payload"][key]);
        let model = |point: &Json| {
            (
                id_of(point),
                EmbeddingModel {
                    name: field(point, "name"),
                    probe: decode(&field(point, "probe")),
                },
            )
        };
        Ok(self
            .api
            .find(
                MODELS,
                "/scroll",
                json!({"limit": PAGE, "with_payload": true}),
            )?
            .iter()
            .map(model)
            .collect())
    }

    /// The suffixes of all collections that hold something of a note. The notes' own is last, so that a change which
    /// breaks off can be made again.
    fn collections(&self) -> Result<Vec<String>, StoreError> {
        Ok(self
            .models()?
            .iter()
            .map(|(key, _)| vectors_of(*key))
            .chain([NOTES.into()])
            .collect())
    }

    /// The conditions for the notes that have no vector from `model`, or none at all if the model is not known.
    fn lacking(&self, model: Option<&EmbeddingModel>) -> Result<Vec<Json>, StoreError> {
        let mark = match model {
            Some(model) => key_of(model, &self.models()?).map(vectors_of),
            None => Some("embedded".into()),
        };
        Ok(mark
            .iter()
            .map(|mark| json!({"must_not": [is(mark, true)]}))
            .collect())
    }

    fn by_words(
        &self,
        query: &str,
        must: &[Json],
        most: usize,
    ) -> Result<Vec<NoteScore>, StoreError> {
        let stems = Stemmer::new()?.of_query(query)?;
        let mut ranking = Bm25::new(&stems);
        let mut seen = Vec::new();
        let mut rank = |stems: &[String], most| {
            let must = [must, &[any_of("terms", stems)]].concat();
            let ranked = self.each(&must, ListFrom::Newest, most, TERMS, &mut |point| {
                if !seen.contains(&id_of(point)) {
                    seen.push(id_of(point));
                    let terms = point["payload"]["terms"].as_array().into_iter().flatten();
                    ranking.add(id_of(point), &terms.map(json_text).collect());
                }
            });
            ranked.map(|()| seen.len())
        };
        if !stems.is_empty() && rank(&stems, most)? == most && stems.len() > 1 {
            for stem in stems.chunks(1).take(WORDS_APART) {
                rank(stem, 32)?;
            }
        }
        Ok(ranking.finish(self.count_where(must)?))
    }
}

impl NoteBackend for Qdrant {
    fn add(&self, notes: &[Note]) -> Result<Vec<Note>, StoreError> {
        // A node whose clock is behind must still give ids that are higher than the others'.
        let newest = self
            .scroll(&[], ListFrom::Newest, 1, &["id"])?
            .first()
            .map_or(0, id_of);
        self.last_id
            .fetch_max(newest.min(1 << 53), Ordering::Relaxed);
        let digests: Vec<String> = notes.iter().map(digest_of).collect();
        // Two nodes can store the same note at the same moment, so there may be more than one for a digest.
        let mut known = self.list_where(
            &[any_of("digest", digests.as_slice())],
            ListFrom::Oldest,
            notes.len() + PAGE,
        )?;
        let stemmer = Stemmer::new()?;
        let mut points = Vec::new();
        let mut added = Vec::new();
        let mut revived = Vec::new();
        for (note, digest) in notes.iter().zip(digests) {
            if let Some(old) = known.iter_mut().find(|old| old.key() == note.key()) {
                if old.archived && !note.archived {
                    revived.push(old.id);
                }
                old.archived &= note.archived;
                added.push(old.clone());
                continue;
            }
            let note = Note {
                id: self.next_id(),
                ..note.clone()
            };
            let mut payload = filtered_fields(&note);
            payload["text"] = note.text.as_str().into();
            payload["source"] = note.source.as_str().into();
            payload["terms"] = stemmer.of_note(&note.text)?.into();
            payload["digest"] = digest.into();
            points.push(json!({"id": note.id, "vector": {}, "payload": payload}));
            known.push(note.clone());
            added.push(note);
        }
        self.api.upsert(NOTES, points)?;
        if !revived.is_empty() {
            self.archive(&revived, false)?;
        }
        Ok(added)
    }

    fn search(
        &self,
        query: &str,
        meaning: Option<&QueryVector>,
        filter: &Filter,
        most: usize,
    ) -> Result<Vec<NoteScore>, StoreError> {
        let must = conditions(filter);
        let mut found = self.by_words(query, &must, most.max(PAGE))?;
        let Some(meaning) = meaning else {
            return Ok(found);
        };
        let Some(key) = key_of(&meaning.model, &self.models()?) else {
            return Ok(found);
        };
        let listed = shortlist(&mut found, most);
        for (must, limit) in [
            (vec![json!({"has_id": listed})], listed.len()),
            (must, most),
        ] {
            if limit > 0 {
                let body = json!({"query": direction(&meaning.vector), "filter": {"must": must}, "limit": limit});
                for point in self.api.find(&vectors_of(key), "/query", body)? {
                    add_cosine(
                        &mut found,
                        id_of(&point),
                        point["score"].as_f64().unwrap_or(0.0) as f32,
                    );
                }
            }
        }
        Ok(found)
    }

    fn list(&self, filter: &Filter, end: ListFrom, most: usize) -> Result<Vec<Note>, StoreError> {
        self.list_where(&conditions(filter), end, most)
    }

    fn count(&self, filter: &Filter) -> Result<usize, StoreError> {
        self.count_where(&conditions(filter))
    }

    fn archive(&self, ids: &[i64], archived: bool) -> Result<(), StoreError> {
        self.collections()?
            .iter()
            .try_for_each(|suffix| self.api.set(suffix, ids, json!({"archived": archived})))
    }

    fn remove(&self, ids: &[i64]) -> Result<(), StoreError> {
        let remove = |suffix: &String| {
            self.api
                .points("POST", suffix, "/delete?wait=true", json!({"points": ids}))
                .map(drop)
        };
        self.collections()?.iter().try_for_each(remove)
    }

    fn vectors(&self) -> Option<&dyn VectorStore> {
        Some(self)
    }
}

impl VectorStore for Qdrant {
    fn unembedded(&self, model: &EmbeddingModel, most: usize) -> Result<Vec<Note>, StoreError> {
        self.list_where(&self.lacking(Some(model))?, ListFrom::Newest, most)
    }

    fn waiting(&self, model: Option<&EmbeddingModel>) -> Result<usize, StoreError> {
        self.count_where(&self.lacking(model)?)
    }

    fn attach(
        &self,
        model: &EmbeddingModel,
        vectors: &[(Note, Vector)],
    ) -> Result<bool, StoreError> {
        let known = self.models()?;
        let (key, is_new) =
            key_of(model, &known).map_or_else(|| (self.next_id(), true), |key| (key, false));
        let suffix = vectors_of(key);
        if is_new {
            self.api.create(
                &suffix,
                json!({"size": model.probe.parts().count(), "distance": "Cosine"}),
                &FILTERED,
            )?;
            self.api.index(NOTES, &suffix, "bool")?;
            let payload = json!({"name": model.name, "probe": encode(&model.probe)});
            self.api.upsert(
                MODELS,
                vec![json!({"id": key, "vector": {}, "payload": payload})],
            )?;
        }
        // Read again, as one may have been archived or forgotten while it was embedded.
        let ids: Vec<i64> = vectors.iter().map(|(note, _)| note.id).collect();
        let current = self.list_where(&[json!({"has_id": ids})], ListFrom::Oldest, ids.len())?;
        let point = |(old, vector): &(Note, Vector)| {
            let note = current.iter().find(|note| note.id == old.id)?;
            Some(
                json!({"id": note.id, "vector": direction(vector), "payload": filtered_fields(note)}),
            )
        };
        self.api
            .upsert(&suffix, vectors.iter().filter_map(point).collect())?;
        self.api
            .set(NOTES, &ids, json!({"embedded": true, suffix: true}))?;
        Ok(is_new && !known.is_empty())
    }
}
