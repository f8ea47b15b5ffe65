//! Which language a message is answered in, and the catalogues of `agent.languages`.

use std::time::Duration;

use super::Agent;
use super::at_once::LONGEST_CONVERSATION_ID;
use super::languages::read_file;
use crate::config::{ConfigError, Home, Section};
use crate::language::{Languages, Signal};
use crate::messages::{Catalogue, Locale};
use crate::policy::Sender;

/// How long a conversation's language is remembered.
const KEPT: Duration = Duration::from_secs(30 * 86_400);

/// A locale for each of the `languages`, in their order. The home's `languages/CODE.replies` goes before what is built in.
pub fn read_locales(
    languages: &Languages,
    section: &Section,
    home: &Home,
) -> Result<Vec<Locale>, ConfigError> {
    let mut locales = Vec::new();
    for code in languages.codes() {
        let path = home.file(&format!("languages/{code}.replies"));
        let own = match path.symlink_metadata() {
            Ok(_) => Some(read_file(&path, section, "languages", Catalogue::parse)?),
            Err(_) => None,
        };
        locales.push(Locale::new(code, own));
    }
    Ok(locales)
}

/// The locale for the reply to `text`. That of a person's words becomes their conversation's.
pub fn choose(agent: &Agent, sender: &Sender, text: &str) -> Locale {
    let settings = agent.settings.get();
    // Such a message is refused, and must leave nothing behind.
    let is_unfit = sender.conversation.len() > LONGEST_CONVERSATION_ID;
    // The answer to a rule's question is an alert to the whole household.
    if settings.languages.others.is_empty() || !sender.is_in_person() || is_unfit {
        return settings.locales.first().cloned().unwrap_or_default();
    }
    let (store, key) = (
        &agent.dialogues.0,
        format!("language/{}", sender.conversation),
    );
    let is_answer = matches!(settings.signal(text), Some(Signal::Yes | Signal::No));
    let has_no_language = text.starts_with('/') || is_answer;
    // Only with no daemon is the last one not in memory. A stop or an order never waits for the disk to learn it.
    let last = if has_no_language && !agent.is_urgent(text) {
        store.get(&key)
    } else {
        store.peek(&key)
    };
    let reader = agent.plain.reader();
    let code = match last.as_deref() {
        Some(last) if has_no_language => last,
        None if text.starts_with('/') => "",
        last => reader.language_of(text, last),
    };
    if !has_no_language && last.as_deref() != Some(code) {
        store.hold(&key, code, KEPT);
    }
    let place = settings.languages.codes().position(|listed| listed == code);
    settings
        .locales
        .get(place.unwrap_or(0))
        .cloned()
        .unwrap_or_default()
}
