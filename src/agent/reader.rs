//! What reads people's sentences: the devices, and the index of their words.

use std::sync::Arc;

use super::dialogue::{Dialogue, Heard};
use crate::devices::Devices;
use crate::language::{Lexicon, Sentence, Vocabulary};

/// The devices and their vocabulary as one snapshot, since a reload may replace the devices at any time.
pub struct SentenceReader {
    pub devices: Arc<Devices>,
    lexicon: Arc<Lexicon>,
    vocabulary: Vocabulary,
}

impl SentenceReader {
    pub fn new(devices: Arc<Devices>, lexicon: Arc<Lexicon>) -> Self {
        Self {
            vocabulary: Vocabulary::new(lexicon.clone(), &devices),
            devices,
            lexicon,
        }
    }

    /// False once a reload has changed the devices or the word file.
    pub fn is_for(&self, devices: &Arc<Devices>, lexicon: &Arc<Lexicon>) -> bool {
        Arc::ptr_eq(&self.devices, devices) && Arc::ptr_eq(&self.lexicon, lexicon)
    }

    pub fn sentence<'a>(&'a self, text: &'a str) -> Sentence<'a> {
        Sentence::new(text, &self.vocabulary, &self.devices)
    }

    pub fn hear<'a>(&'a self, text: &'a str, dialogue: &'a Dialogue) -> Heard<'a> {
        dialogue.hear(text, &self.vocabulary, &self.devices)
    }
}
