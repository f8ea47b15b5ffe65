//! The `[memory]` section.

use std::path::PathBuf;
use std::sync::Arc;

use super::embedder::Embedder;
use super::markdown::{MARKDOWN_FOLDER, MarkdownNotes};
use super::merge::RankingWeights;
use super::none::NoMemory;
use super::{Filter, NoteBackend};
use crate::base::cancel::Cancel;
use crate::base::diagnosis::{Diagnosis, SlowCheck};
use crate::base::text::{counted, quoted, suggest};
use crate::config::{ConfigError, Home, Section, lacks_feature};

const KEYS: [&str; 7] = [
    "backend",
    "vector_weight",
    "keyword_weight",
    "min_similarity",
    "max_notes",
    "max_saved_turns",
    "embeddings",
];
const MOST: usize = 1_000_000;

/// Makes a back end from its table under `[memory]` and the node's name, without touching the network.
pub type ReadBackend = fn(&Section, &Home, &str) -> Result<Arc<dyn NoteBackend>, ConfigError>;

/// Where notes are kept, how many, and how they are ranked.
#[derive(Clone)]
pub struct MemorySettings {
    pub backend: &'static str,
    /// The back ends that could be chosen, by name. SQLite's is `None`, as it is made from the database later.
    backends: Vec<(&'static str, Option<Arc<dyn NoteBackend>>)>,
    pub(super) weights: RankingWeights,
    /// The limit on notes of every category but conversation. At this many, more are refused.
    pub(super) max_notes: usize,
    /// The limit on conversation entries. Beyond this many, the oldest go.
    pub(super) max_saved_turns: usize,
    pub(super) embedder: Option<Embedder>,
    /// The file with the lines that were typed at the terminal.
    pub(super) line_history: PathBuf,
}

impl MemorySettings {
    /// `optional` has the back ends that are features, with an error for those that this build lacks.
    /// `others` are the keys that another module reads from the same section.
    pub fn read(
        keys: &Section,
        home: &Home,
        node: &str,
        optional: &[(&'static str, Result<ReadBackend, &str>)],
        others: &[&str],
    ) -> Result<Self, ConfigError> {
        let optional_names: Vec<&str> = optional.iter().map(|(name, _)| *name).collect();
        keys.allow(&[KEYS.as_slice(), &optional_names, others].concat())?;
        let wanted = keys
            .word("backend")?
            .map_or("sqlite".into(), |name| name.to_lowercase());
        let mut backends: Vec<(_, Option<Arc<dyn NoteBackend>>)> = vec![
            ("sqlite", None),
            (
                "markdown",
                Some(Arc::new(MarkdownNotes(home.file(MARKDOWN_FOLDER)))),
            ),
            ("none", Some(Arc::new(NoMemory::Chosen))),
        ];
        for (name, read) in optional
            .iter()
            .filter(|(name, _)| *name == wanted || keys.has(name))
        {
            let key = if *name == wanted { "backend" } else { name };
            let read = read.map_err(|feature| keys.error(key, lacks_feature(feature)))?;
            if !keys.has(name) {
                return Err(keys.error(
                    key,
                    format!("needs a server; add a [memory.{name}] section with its url"),
                ));
            }
            let keys = keys.section(name)?;
            let backend = if keys.lacks_a_secret() {
                Arc::new(NoMemory::LacksSecret)
            } else {
                read(&keys, home, node)?
            };
            backends.push((name, Some(backend)));
        }
        let share = |key, default| match keys.number(key)? {
            Some(number) if !(0.0..=1.0).contains(&number) => {
                Err(keys.error(key, "must be a number from 0 to 1"))
            }
            number => Ok(number.map_or(default, |number| number as f32)),
        };
        let weights = RankingWeights {
            vector: share("vector_weight", 0.7)?,
            keyword: share("keyword_weight", 0.3)?,
            min_similarity: share("min_similarity", 0.25)?,
        };
        if weights.vector + weights.keyword == 0.0 {
            return Err(keys.error(
                "keyword_weight",
                "is 0 and so is vector_weight; raise one of them",
            ));
        }
        let embedder = keys
            .has("embeddings")
            .then(|| Embedder::read(&keys.section("embeddings")?, home));
        let settings = Self {
            backend: "sqlite",
            backends,
            weights,
            max_notes: keys.count("max_notes", 1, MOST)?.unwrap_or(100_000),
            max_saved_turns: keys.count("max_saved_turns", 1, MOST)?.unwrap_or(20_000),
            embedder: embedder.transpose()?,
            line_history: home.file("history"),
        };
        settings
            .with_backend(&wanted, &optional_names)
            .map_err(|problem| keys.error("backend", problem))
    }

    /// For `doctor`: what to check, by name. SQLite is checked as the database.
    pub fn checks(&self) -> Vec<(&'static str, SlowCheck)> {
        let mut checks: Vec<(_, SlowCheck)> = Vec::new();
        let name = self.backend;
        let backend = self.chosen();
        let has_vectors = backend
            .as_ref()
            .is_none_or(|backend| backend.vectors().is_some());
        if let Some(backend) = backend {
            let count = move || {
                backend
                    .count(&Filter::everything())
                    .map_err(|error| error.to_string())
            };
            checks.push((
                "memory",
                Box::new(move || {
                    count()
                        .map(|count| format!("{name}, with {}", counted(count, "note")))
                        .into()
                }),
            ));
        }
        if let Some(embedder) = self.embedder.clone() {
            let check = move || {
                if !has_vectors {
                    return Diagnosis::Warning(format!(
                        "the back end {name} keeps no vectors; remove [memory.embeddings]"
                    ));
                }
                match embedder.embed(&[], embedder.server.timeout, &Cancel::default()) {
                    Ok((model, _)) => Diagnosis::Fine(format!(
                        "{} answers, with {}",
                        embedder.server.address, model.name
                    )),
                    Err(error) => Diagnosis::Fault(embedder.explain(&error)),
                }
            };
            checks.push(("embeddings", Box::new(check)));
        }
        checks
    }

    /// The back end that the config names, or `None` for SQLite.
    pub(super) fn chosen(&self) -> Option<Arc<dyn NoteBackend>> {
        self.backends
            .iter()
            .find(|(name, _)| *name == self.backend)?
            .1
            .clone()
    }

    /// For a rehearsal, which must touch none of the real notes: its notes are kept in the database that it is given.
    pub fn private(self) -> Self {
        Self {
            backend: "sqlite",
            line_history: PathBuf::new(),
            ..self
        }
    }

    /// Chooses the back end called `wanted`. `unconfigured` names back ends that exist but have no section, for the
    /// error.
    pub fn with_backend(self, wanted: &str, unconfigured: &[&str]) -> Result<Self, String> {
        let mut names: Vec<&str> = self.backends.iter().map(|(name, _)| *name).collect();
        match self.backends.iter().find(|(name, _)| *name == wanted) {
            Some(&(backend, _)) => Ok(Self { backend, ..self }),
            None if unconfigured.contains(&wanted) => Err(format!(
                "{wanted} needs a server; add a [memory.{wanted}] section with its url"
            )),
            None => {
                names.extend(
                    unconfigured
                        .iter()
                        .filter(|name| !self.backends.iter().any(|(known, _)| known == *name)),
                );
                Err(format!(
                    "{} is not known; {}",
                    quoted(wanted),
                    suggest(wanted, &names)
                ))
            }
        }
    }
}
