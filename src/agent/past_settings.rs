//! The keys of `[memory]` that are about conversations.

use crate::config::{ConfigError, Section};

/// Enough for a long turn and those before it, however low the cap.
const FEWEST_MESSAGES: usize = 200;
/// However high the cap: it is set with the disk in mind, and a small board has far less RAM.
const MOST_IN_RAM: usize = 20_000;

#[derive(Clone, Copy)]
pub struct PastSettings {
    pub(super) auto_save: bool,
    pub(super) recent_turns: usize,
    pub(super) related_turns: usize,
    pub(super) compaction: bool,
    pub(super) query_rewrite: bool,
    /// The local hour and minute.
    pub(super) nightly_summary: Option<(i8, i8)>,
    pub(super) messages_kept: usize,
}

impl PastSettings {
    pub const KEYS: [&str; 6] = [
        "auto_save",
        "recent_turns",
        "related_turns",
        "compaction",
        "query_rewrite",
        "nightly_summary",
    ];

    pub fn read(keys: &Section) -> Result<Self, ConfigError> {
        let auto_save = keys.flag("auto_save")?.unwrap_or(true);
        // The memory's own settings check this one.
        let cap = keys
            .number("max_saved_turns")?
            .map_or(20_000, |cap| FEWEST_MESSAGES.max(cap as usize));
        Ok(Self {
            auto_save,
            recent_turns: keys.count("recent_turns", 0, 500)?.unwrap_or(20),
            related_turns: keys.count("related_turns", 0, 50)?.unwrap_or(10),
            compaction: keys.flag("compaction")?.unwrap_or(true),
            query_rewrite: keys.flag("query_rewrite")?.unwrap_or(false),
            nightly_summary: keys.parsed("nightly_summary", time_of_day)?.flatten(),
            messages_kept: if auto_save { cap } else { cap.min(MOST_IN_RAM) },
        })
    }
}

fn time_of_day(word: &str) -> Result<Option<(i8, i8)>, String> {
    match word
        .split_once(':')
        .map(|(hour, minute)| (hour.parse(), minute.parse()))
    {
        None if word == "false" => Ok(None),
        None if word == "true" => Ok(Some((3, 0))),
        Some((Ok(hour @ 0..24), Ok(minute @ 0..60))) => Ok(Some((hour, minute))),
        _ => Err("must be true, false, or a time of day like \"03:00\"".into()),
    }
}
