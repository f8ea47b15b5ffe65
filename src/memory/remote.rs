//! What the back ends on a server share.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::merge::RankingWeights;
use super::{Filter, Note, NoteBackend, Scope};
use crate::store::StoreError;
use crate::store::notes::{EmbeddingModel, ListFrom, NoteScore, QueryVector, Vector, VectorStore};

/// How many of the keyword matches have their cosine fetched.
const BEST_BY_WORDS: usize = 64;

/// A vector as text, as a server stores it.
pub fn encode(vector: &Vector) -> String {
    STANDARD.encode(&vector.0)
}

pub fn decode(text: &str) -> Vector {
    Vector(STANDARD.decode(text).unwrap_or_default())
}

/// A server keeps each model's vectors apart under a key, since the nodes that share it may not all have the same model.
pub fn key_of(model: &EmbeddingModel, known: &[(i64, EmbeddingModel)]) -> Option<i64> {
    known
        .iter()
        .find(|(_, known)| known.is(model))
        .map(|(key, _)| *key)
}

/// Keeps the best matches by their words, and returns their ids.
pub fn shortlist(found: &mut Vec<NoteScore>, most: usize) -> Vec<i64> {
    let ids = RankingWeights {
        vector: 0.0,
        keyword: 1.0,
        min_similarity: 0.0,
    }
    .merge(found, most.max(BEST_BY_WORDS));
    found.retain(|found| ids.contains(&found.id));
    ids
}

/// Sets a note's cosine, and adds the note if its words did not match.
pub fn add_cosine(found: &mut Vec<NoteScore>, id: i64, cosine: f32) {
    match found.iter_mut().find(|found| found.id == id) {
        Some(found) => found.meaning = Some(cosine),
        None => found.push(NoteScore {
            id,
            meaning: Some(cosine),
            ..NoteScore::default()
        }),
    }
}

/// One node's view of a server. Every node has a `terminal/default`, so a scope is saved with the node's name before it.
pub struct NodeScoped {
    prefix: String,
    server: Box<dyn NoteBackend>,
}

impl NodeScoped {
    pub fn wrap(node: &str, server: Box<dyn NoteBackend>) -> Arc<dyn NoteBackend> {
        Arc::new(Self {
            prefix: format!("@{node}/"),
            server,
        })
    }

    /// A scope as the server stores it. No channel's name starts with @, so a scope that does is another node's, from
    /// an export or the owner's command, and stays as it is.
    fn scope(&self, scope: &str) -> String {
        if scope.is_empty() || scope.starts_with('@') {
            scope.into()
        } else {
            format!("{}{scope}", self.prefix)
        }
    }

    fn filter(&self, filter: &Filter) -> Filter {
        let scope = match &filter.scope {
            Scope::Any => Scope::Any,
            Scope::SeenBy(scope) => Scope::SeenBy(self.scope(scope)),
            Scope::Only(scope) => Scope::Only(self.scope(scope)),
        };
        Filter {
            scope,
            ..filter.clone()
        }
    }

    /// Takes this node's name off the scopes again.
    fn as_ours(&self, mut notes: Vec<Note>) -> Vec<Note> {
        for note in &mut notes {
            note.scope = note
                .scope
                .strip_prefix(&self.prefix)
                .unwrap_or(&note.scope)
                .into();
        }
        notes
    }
}

impl NoteBackend for NodeScoped {
    fn add(&self, notes: &[Note]) -> Result<Vec<Note>, StoreError> {
        let notes: Vec<Note> = notes
            .iter()
            .map(|note| Note {
                scope: self.scope(&note.scope),
                ..note.clone()
            })
            .collect();
        Ok(self.as_ours(self.server.add(&notes)?))
    }

    fn search(
        &self,
        query: &str,
        meaning: Option<&QueryVector>,
        filter: &Filter,
        most: usize,
    ) -> Result<Vec<NoteScore>, StoreError> {
        self.server
            .search(query, meaning, &self.filter(filter), most)
    }

    fn list(&self, filter: &Filter, end: ListFrom, most: usize) -> Result<Vec<Note>, StoreError> {
        Ok(self.as_ours(self.server.list(&self.filter(filter), end, most)?))
    }

    fn count(&self, filter: &Filter) -> Result<usize, StoreError> {
        self.server.count(&self.filter(filter))
    }

    fn archive(&self, ids: &[i64], archived: bool) -> Result<(), StoreError> {
        self.server.archive(ids, archived)
    }

    fn remove(&self, ids: &[i64]) -> Result<(), StoreError> {
        self.server.remove(ids)
    }

    fn vectors(&self) -> Option<&dyn VectorStore> {
        self.server.vectors()
    }
}
