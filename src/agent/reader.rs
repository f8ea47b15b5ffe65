//! What reads people's sentences: the devices, and the index of their words in each language.

use std::sync::Arc;

use super::dialogue::{Dialogue, Heard};
use crate::devices::Devices;
use crate::language::{Automations, Languages, PresentValues, Sentence, Vocabularies};

/// The devices and their vocabularies as one snapshot, since a reload may replace the devices at any time.
pub struct SentenceReader {
    pub devices: Arc<Devices>,
    languages: Arc<Languages>,
    vocabularies: Vocabularies,
    present: Box<PresentValues>,
    automations: Arc<dyn Automations + Send + Sync>,
}

impl SentenceReader {
    pub fn new(
        devices: Arc<Devices>,
        languages: Arc<Languages>,
        present: Box<PresentValues>,
        automations: Arc<dyn Automations + Send + Sync>,
    ) -> Self {
        Self {
            vocabularies: Vocabularies::new(&languages, &devices),
            devices,
            languages,
            present,
            automations,
        }
    }

    /// False once a reload has changed the devices or the languages.
    pub fn is_for(&self, devices: &Arc<Devices>, languages: &Arc<Languages>) -> bool {
        Arc::ptr_eq(&self.devices, devices) && Arc::ptr_eq(&self.languages, languages)
    }

    /// The code of the listed language that `text` is read in, like "de". A tie goes to `preferred`, or else
    /// to the one that is listed first.
    pub fn language_of(&self, text: &str, preferred: Option<&str>) -> &str {
        self.vocabularies.language_of(text, preferred)
    }

    pub fn sentence<'a>(&'a self, text: &'a str) -> Sentence<'a> {
        self.vocabularies
            .sentence(text, &self.devices)
            .knowing(&*self.present)
            .beside(&*self.automations)
    }

    pub fn hear<'a>(&'a self, text: &'a str, dialogue: &'a Dialogue) -> Heard<'a> {
        dialogue.hear(text, &self.devices, &|text| self.sentence(text))
    }
}
