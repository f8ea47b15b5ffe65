//! Gives notes and queries their vectors, without letting the embedder hold anyone up.
//!
//! Notes are embedded on a thread that lives only while some wait. A store, a search or a start sets it going, and a failure
//! ends it, so there is no timer. Once the embedder has been silent, searches leave it to that thread to find it well again.

use std::collections::VecDeque;
use std::sync::mpsc::channel;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use super::NoteBackend;
use super::embedder::{EmbedError, Embedder, LONGEST_INPUT, MODEL_KEEPS_CHANGING};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::sync::{lock, spawn, wait_while};
use crate::base::text::truncate;
use crate::events::{AlertCause, Bus};
use crate::store::notes::{EmbeddingModel, QueryVector, Vector};

const BATCH: usize = 16;
/// A batch is kept this small because a query waits behind it on a server with one slot.
const BATCH_BYTES: usize = 4096;
/// Nobody waits for a batch, so it may take this many times the timeout.
const BATCH_PATIENCE: u32 = 15;
/// How often the model may change in one run. A server that takes turns with two models would otherwise have the notes
/// embedded without end.
const MOST_MODEL_CHANGES: usize = 3;

#[derive(Default)]
struct State {
    running: bool,
    /// Notes may have come since the thread last looked.
    again: bool,
    /// This run has outlasted one wait already.
    long: bool,
    model: Option<EmbeddingModel>,
    fault: Option<EmbedError>,
    /// Queries and their vectors from `model`, the one used last at the front.
    cache: VecDeque<(String, Vector)>,
}

/// Has notes embedded in the background, and queries embedded within a time limit.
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
        Arc::new(Self {
            embedder,
            backend,
            state: Mutex::default(),
            ended: Condvar::new(),
            closing: Cancel::default(),
            bus,
        })
    }

    pub fn model(&self) -> Option<EmbeddingModel> {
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

    /// Waits until the thread has ended, or for `limit`.
    pub fn wait(&self, limit: Option<Duration>) {
        drop(wait_while(&self.ended, lock(&self.state), limit, |state| {
            state.running
        }));
    }

    /// Lets the notes that wait catch up, so that one stored a moment ago is found. A long run is waited for only once.
    pub fn settle(self: &Arc<Self>, limit: Duration) {
        self.wake();
        let is_worth_it = |state: &mut State| {
            state.running && !state.long && state.fault != Some(EmbedError::TimedOut)
        };
        let mut state = wait_while(&self.ended, lock(&self.state), Some(limit), is_worth_it);
        state.long = state.running;
    }

    /// A query's vector, or `None` if the embedder gives none. It takes the embedder's timeout at most.
    pub fn meaning(self: &Arc<Self>, query: &str) -> Option<QueryVector> {
        let query = truncate(query.trim(), LONGEST_INPUT);
        let deadline = Moment::now() + self.embedder.server.timeout;
        let meaning = self.cached(query).or_else(|| self.ask(query));
        if meaning.is_some() || lock(&self.state).fault == Some(EmbedError::TimedOut) {
            self.settle(deadline.since(Moment::now()));
        }
        meaning
    }

    fn cached(&self, query: &str) -> Option<QueryVector> {
        let mut state = lock(&self.state);
        let place = state.cache.iter().position(|(text, _)| text == query)?;
        let entry = state.cache.remove(place)?;
        let meaning = QueryVector::new(state.model.clone()?, &entry.1);
        state.cache.push_front(entry);
        Some(meaning)
    }

    fn ask(&self, query: &str) -> Option<QueryVector> {
        if query.is_empty() || lock(&self.state).fault == Some(EmbedError::TimedOut) {
            return None;
        }
        // On a thread, since neither a name lookup nor an answer that trickles is bounded by the timeout.
        let embedder = self.embedder.clone();
        let text = query.to_owned();
        let cancel = Cancel::default();
        let (done, answer) = channel();
        let timeout = embedder.server.timeout;
        let stopper = cancel.clone();
        spawn("embed", move || {
            let _ = done.send(embedder.embed(&[&text], timeout, &cancel));
        })
        .ok()?;
        let answer = answer
            .recv_timeout(timeout)
            .unwrap_or(Err(EmbedError::TimedOut));
        stopper.cancel();
        let (model, mut vectors) = self.record_outcome(answer)?;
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
        Some(QueryVector::new(model, &vector))
    }

    /// Learns from an answer how the embedder is, and which model it has.
    fn record_outcome(
        &self,
        answer: Result<(EmbeddingModel, Vec<Vector>), EmbedError>,
    ) -> Option<(EmbeddingModel, Vec<Vector>)> {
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
        if was_well && let Some(problem) = self.problem() {
            self.bus.alert(AlertCause::Memory, problem);
        }
        answer.ok()
    }

    fn run(&self) {
        let mut model_changes = 0;
        loop {
            lock(&self.state).again = false;
            let did_some = self.embed_some(&mut model_changes);
            let mut state = lock(&self.state);
            let goes_on = did_some.is_some_and(|did_some| did_some || state.again);
            if !goes_on {
                state.running = false;
                state.long = false;
                self.ended.notify_all();
                return;
            }
        }
    }

    /// Embeds one batch of the waiting notes, and returns whether there were any. `None` after a failure; a failure of
    /// the back end is reported by its next use.
    fn embed_some(&self, model_changes: &mut usize) -> Option<bool> {
        let store = self.backend.vectors()?;
        let timeout = self.embedder.server.timeout;
        let embed = |texts: &[&str], patience| {
            self.record_outcome(
                self.embedder
                    .embed(texts, timeout * patience, &self.closing),
            )
        };
        let model = match self.model().filter(|_| lock(&self.state).fault.is_none()) {
            Some(model) => model,
            // Long enough for a server that loads its model on demand.
            None => embed(&[], 5)?.0,
        };
        let mut notes = store.unembedded(&model, BATCH).ok()?;
        let mut bytes = 0;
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
            self.bus.notice(text);
            *model_changes += 1;
        }
        if *model_changes >= MOST_MODEL_CHANGES {
            self.record_outcome(Err(EmbedError::Failed(MODEL_KEEPS_CHANGING.into())))?;
        }
        Some(true)
    }
}
