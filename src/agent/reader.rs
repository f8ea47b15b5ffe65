//! What reads people's sentences: the devices, and the index of their words.

use std::sync::Arc;

use super::Agent;
use super::dialogue::{Dialogue, Heard};
use crate::base::sync::lock;
use crate::devices::Devices;
use crate::language::{Lexicon, Sentence, Vocabulary};

/// The devices and their vocabulary as one snapshot, since a reload may replace the devices at any time.
pub struct Reader {
    pub devices: Arc<Devices>,
    lexicon: Arc<Lexicon>,
    vocabulary: Vocabulary,
}

impl Reader {
    pub fn sentence<'a>(&'a self, text: &'a str) -> Sentence<'a> {
        Sentence::new(text, &self.vocabulary, &self.devices)
    }

    pub fn hear<'a>(&'a self, text: &'a str, dialogue: &'a Dialogue) -> Heard<'a> {
        dialogue.hear(text, &self.vocabulary, &self.devices)
    }
}

impl Agent {
    /// It is built again when a reload has changed the devices or the word file.
    pub(super) fn reader(&self) -> Arc<Reader> {
        let (devices, lexicon) = (self.controls.devices(), lock(&self.settings).lexicon());
        let mut reader = lock(&self.reader);
        reader.take_if(|reader| {
            !Arc::ptr_eq(&reader.devices, &devices) || !Arc::ptr_eq(&reader.lexicon, &lexicon)
        });
        let build = || {
            Arc::new(Reader {
                vocabulary: Vocabulary::new(lexicon.clone(), &devices),
                devices,
                lexicon,
            })
        };
        reader.get_or_insert_with(build).clone()
    }
}
