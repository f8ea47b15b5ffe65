//! Gives notes and queries their vectors, without letting the embedder hold anyone up.
//!
//! Notes are embedded on a thread that lives only while some wait. A store, a search or a start sets it going, and a failure
//! ends it, so there is no timer. Once the embedder has been silent, searches leave it to that thread to find it well again.

use std::collections::VecDeque;
use std::sync::mpsc::channel;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use super::NoteBackend;
use super::embedder::{EmbedError, Embedder, LONGEST_INPUT};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::sync::{lock, spawn, wait_while};
use crate::base::text::truncate;
use crate::events::{Bus, Event};
use crate::store::notes::{Meaning, Model, Vector};

const BATCH: usize = 16;
/// A query waits behind a batch on a server with one slot.
const BATCH_BYTES: usize = 4096;
/// Nobody waits for a batch, so it may take this many times the timeout.
const BATCH_PATIENCE: u32 = 15;
/// In one run. Servers that take turns with two models would otherwise have the notes embedded without end.
const MOST_MODEL_CHANGES: usize = 3;
pub(super) const UNSTEADY: &str =
    "its model keeps changing; serve one model at memory.embeddings.url";

#[derive(Default)]
struct State {
    running: bool,
    /// Notes may have come since the thread last looked.
    again: bool,
    /// This run has outlasted one wait already.
    long: bool,
    model: Option<Model>,
    fault: Option<EmbedError>,
    /// Queries and their vectors from `model`, the one used last at the front.
    cache: VecDeque<(String, Vector)>,
}

pub struct Indexer {
    pub embedder: Embedder,
    backend: Arc<dyn NoteBackend>,
    state: Mutex<State>,
    ended: Condvar,
    pub closing: Cancel,
    bus: Bus,
}

impl Indexer {
    pub fn new(embedder: Embedder, backend: Arc<dyn NoteBackend>, bus: Bus) -> Arc<Self> {
        let (state, ended, closing) = Default::default();
        Arc::new(Self {
            embedder,
            backend,
            state,
            ended,
            closing,
            bus,
        })
    }

    pub fn model(&self) -> Option<Model> {
        lock(&self.state).model.clone()
    }

    pub fn problem(&self) -> Option<String> {
        lock(&self.state)
            .fault
            .as_ref()
            .map(|fault| self.embedder.explain(fault))
    }

    /// Sets the thread going, and returns at once.
    pub fn wake(self: &Arc<Self>) {
        let mut state = lock(&self.state);
        state.again = true;
        if !state.running {
            let indexer = self.clone();
            state.running = spawn("embed", move || indexer.run()).is_ok();
        }
    }

    /// Until the thread has ended.
    pub fn wait(&self, limit: Option<Duration>) {
        drop(wait_while(&self.ended, lock(&self.state), limit, |state| {
            state.running
        }));
    }

    /// Lets the notes that wait catch up, so that one stored a moment ago is found. A long run is waited for only once.
    pub fn settle(self: &Arc<Self>, limit: Duration) {
        self.wake();
        let is_worth_it = |state: &mut State| {
            state.running && !state.long && state.fault != Some(EmbedError::Silent)
        };
        let mut state = wait_while(&self.ended, lock(&self.state), Some(limit), is_worth_it);
        state.long = state.running;
    }

    /// It takes the embedder's timeout at most.
    pub fn meaning(self: &Arc<Self>, query: &str) -> Option<Meaning> {
        let (query, deadline) = (
            truncate(query.trim(), LONGEST_INPUT),
            Moment::now() + self.embedder.server.timeout,
        );
        let meaning = self.cached(query).or_else(|| self.ask(query));
        if meaning.is_some() || lock(&self.state).fault == Some(EmbedError::Silent) {
            self.settle(deadline.since(Moment::now()));
        }
        meaning
    }

    fn cached(&self, query: &str) -> Option<Meaning> {
        let mut state = lock(&self.state);
        let place = state.cache.iter().position(|(text, _)| text == query)?;
        let entry = state.cache.remove(place)?;
        let meaning = Meaning::new(state.model.clone()?, &entry.1);
        state.cache.push_front(entry);
        Some(meaning)
    }

    fn ask(&self, query: &str) -> Option<Meaning> {
        if query.is_empty() || lock(&self.state).fault == Some(EmbedError::Silent) {
            return None;
        }
        // On a thread, since neither a name lookup nor an answer that trickles is bounded by the timeout.
        let (embedder, text, cancel) = (self.embedder.clone(), query.to_owned(), Cancel::default());
        let ((done, answer), timeout, stopper) =
            (channel(), embedder.server.timeout, cancel.clone());
        spawn("embed", move || {
            drop(done.send(embedder.embed(&[&text], timeout, &cancel)))
        })
        .ok()?;
        let answer = answer
            .recv_timeout(timeout)
            .unwrap_or(Err(EmbedError::Silent));
        stopper.cancel();
        let (model, mut vectors) = self.heard(answer)?;
        let vector = vectors.pop()?;
        let mut state = lock(&self.state);
        if state
            .model
            .as_ref()
            .is_some_and(|current| current.is(&model))
        {
            state.cache.push_front((query.into(), vector.clone()));
            state.cache.truncate(self.embedder.cache);
        }
        Some(Meaning::new(model, &vector))
    }

    /// Learns from an answer how the embedder is, and which model it has.
    fn heard(
        &self,
        answer: Result<(Model, Vec<Vector>), EmbedError>,
    ) -> Option<(Model, Vec<Vector>)> {
        self.closing.check().ok()?;
        let mut state = lock(&self.state);
        let was_well =
            std::mem::replace(&mut state.fault, answer.as_ref().err().cloned()).is_none();
        if let Ok((model, _)) = &answer
            && !state.model.as_ref().is_some_and(|known| known.is(model))
        {
            state.model = Some(model.clone());
            state.cache.clear();
        }
        drop(state);
        if let Some(problem) = self.problem().filter(|_| was_well) {
            self.bus.alert("memory", problem);
        }
        answer.ok()
    }

    fn run(&self) {
        let mut model_changes = 0;
        loop {
            lock(&self.state).again = false;
            let did_some = self.embed_some(&mut model_changes);
            let mut state = lock(&self.state);
            if did_some.is_none_or(|did_some| !did_some && !state.again) {
                (state.running, state.long) = (false, false);
                return self.ended.notify_all();
            }
        }
    }

    /// Whether there were any. `None` after a failure; one of the back end is reported by its next use.
    fn embed_some(&self, model_changes: &mut usize) -> Option<bool> {
        let (store, timeout) = (self.backend.vectors()?, self.embedder.server.timeout);
        let embed = |texts: &[&str], patience| {
            self.heard(
                self.embedder
                    .embed(texts, timeout * patience, &self.closing),
            )
        };
        let model = match self.model().filter(|_| lock(&self.state).fault.is_none()) {
            Some(model) => model,
            // Long enough for a server that loads its model on demand.
            None => embed(&[], 5)?.0,
        };
        let (mut notes, mut bytes) = (store.unembedded(&model, BATCH).ok()?, 0);
        notes.reverse();
        notes.retain(|note| {
            bytes += note.text.len().min(LONGEST_INPUT);
            bytes <= BATCH_BYTES
        });
        if notes.is_empty() {
            return Some(false);
        }
        let (model, vectors) = embed(
            &notes
                .iter()
                .map(|note| note.text.as_str())
                .collect::<Vec<_>>(),
            BATCH_PATIENCE,
        )?;
        if store
            .attach(&model, &notes.into_iter().zip(vectors).collect::<Vec<_>>())
            .ok()?
        {
            let text = format!(
                "The embedding model has changed, to {}, so the notes are embedded again.",
                model.name
            );
            self.bus.emit(Event::Notice { device: None, text });
            *model_changes += 1;
        }
        if *model_changes >= MOST_MODEL_CHANGES {
            self.heard(Err(EmbedError::Failed(UNSTEADY.into())))?;
        }
        Some(true)
    }
}
