//! Tokens spent, for each day and provider.
//!
//! They are kept in a small file of their own, so that `status` need not open the database and the cap holds while the
//! database fails. It is written after a request, and at no other time.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use serde_json::{Map, Value as Json, json};

use super::dialects::TokenCount;
use super::{DailyCap, ProviderError, ProviderNotice, ProviderSettings, ProviderWording, Routing};
use crate::base::clock::{calendar_is_set, unix_time};
use crate::base::diagnosis::Diagnosis;
use crate::base::files;
use crate::base::sync::lock;
use crate::base::text::truncate;

const DAYS_KEPT: usize = 31;

/// The file's contents: by date and then by provider, an object of counts. `status` prints it as it is.
type Days = Map<String, Json>;

/// The tokens spent on each of the last 31 days, by provider. The daily caps are checked against it.
pub struct Usage {
    file: Option<PathBuf>,
    /// Read when first needed.
    days: Mutex<Option<Days>>,
    /// Held while the file is written, which `status` must not wait for.
    writing: Mutex<()>,
}

fn count(counts: &Json, key: &str) -> u64 {
    counts[key].as_u64().unwrap_or(0)
}

fn total(counts: &Json) -> u64 {
    count(counts, "input").saturating_add(count(counts, "output"))
}

/// The date to count under. While the clock is not set, it is the last date in the file, so that a restart does not
/// lift the cap.
fn today(days: &Days, routing: &Routing) -> String {
    let last = days
        .keys()
        .next_back()
        .filter(|_| !calendar_is_set())
        .cloned();
    last.unwrap_or_else(|| truncate(&routing.zone.iso(unix_time()), 10).into())
}

/// Replaces the file without waiting for the disk, because a model's call to switch something waits for this.
fn save(file: &Path, text: &str) -> std::io::Result<()> {
    let draft = file.with_extension("tmp");
    fs::write(&draft, text)
        .and_then(|()| fs::rename(&draft, file))
        .inspect_err(|_| drop(fs::remove_file(&draft)))
}

impl Usage {
    /// With no file, the counts end with the process.
    pub fn new(file: Option<PathBuf>) -> Self {
        Self {
            file,
            days: Mutex::default(),
            writing: Mutex::default(),
        }
    }

    fn days(&self) -> MutexGuard<'_, Option<Days>> {
        let mut days = lock(&self.days);
        if days.is_none() {
            let bytes = self.file.as_ref().and_then(|file| files::read(file).ok());
            let mut read = match bytes.map(|bytes| serde_json::from_slice(&bytes)) {
                Some(Ok(Json::Object(read))) => read,
                None => Days::new(),
                Some(_) => {
                    log::warn!(
                        "the file of token counts is damaged, so they start again from zero"
                    );
                    Days::new()
                }
            };
            read.retain(|_, day| {
                day.as_object()
                    .is_some_and(|day| day.values().all(Json::is_object))
            });
            *days = Some(read);
        }
        days
    }

    pub(super) fn add(&self, routing: &Routing, provider: &ProviderSettings, tokens: TokenCount) {
        let _writing = lock(&self.writing);
        let text = {
            let mut days = self.days();
            let days = days.get_or_insert_default();
            let today = today(days, routing);
            let counts = &mut days.entry(&today).or_insert(json!({}))[&provider.id];
            let all = tokens.input.saturating_add(tokens.output);
            for (key, more) in [
                ("requests", 1),
                ("input", tokens.input),
                ("cached", tokens.cached),
                ("output", tokens.output),
                ("estimated", if tokens.estimated { all } else { 0 }),
            ] {
                counts[key] = count(counts, key).saturating_add(more).into();
            }
            // Kept with the counts, which must still be held against the cap when their provider has left the config.
            counts["local"] = provider.is_local.into();
            let mut excess = days.len().saturating_sub(DAYS_KEPT);
            days.retain(|day, _| {
                let is_dropped = excess > 0 && *day != today;
                excess -= usize::from(is_dropped);
                !is_dropped
            });
            Json::Object(days.clone()).to_string()
        };
        if let Some(file) = &self.file
            && let Err(error) = save(file, &text)
        {
            log::warn!(
                "{} cannot be written: {error}; a restart will forget the tokens spent",
                file.display()
            );
        }
    }

    /// Today's tokens: this provider's, and those of all that are not local.
    fn spent(&self, routing: &Routing, id: &str) -> (u64, u64) {
        let mut days = self.days();
        let days = days.get_or_insert_default();
        let day = days.get(&today(days, routing)).unwrap_or(&Json::Null);
        let paid = day
            .as_object()
            .into_iter()
            .flat_map(Map::values)
            .filter(|counts| counts["local"] != true);
        (
            total(&day[id]),
            paid.map(total).fold(0, u64::saturating_add),
        )
    }

    /// The error for the cap that stops this provider for the rest of the day, if one does.
    pub(super) fn reached(
        &self,
        routing: &Routing,
        provider: &ProviderSettings,
    ) -> Option<ProviderError> {
        let shared = routing.daily_tokens.filter(|_| !provider.is_local);
        if shared.is_none() && provider.daily_tokens.is_none() {
            return None;
        }
        let (own, paid) = self.spent(routing, &provider.id);
        match (shared, provider.daily_tokens) {
            (Some(cap), _) if paid >= cap as u64 => {
                Some(ProviderError::Capped(cap, DailyCap::Shared))
            }
            (_, Some(cap)) if own >= cap as u64 => Some(ProviderError::Capped(cap, DailyCap::Own)),
            _ => None,
        }
    }

    /// For `doctor`. `None` if there is no cap.
    pub fn check(
        &self,
        routing: &Routing,
        providers: &[ProviderSettings],
        wording: &dyn ProviderWording,
    ) -> Option<Diagnosis> {
        for provider in providers {
            if let Some(cap) = self.reached(routing, provider) {
                let notice = ProviderNotice::PassedOver(&provider.id, &cap);
                return Some(Diagnosis::Warning(wording.notice(notice)));
            }
        }
        let spent = format!(
            "{} of the daily cap of {}",
            self.spent(routing, "").1,
            routing.daily_tokens?
        );
        if providers.iter().any(|provider| provider.is_local) {
            return Some(Diagnosis::Fine(spent));
        }
        Some(Diagnosis::Warning(format!(
            "{spent}, and no model will take over; add a local one, or set local = true"
        )))
    }

    /// For `status`.
    pub fn report(&self, routing: &Routing) -> Json {
        let (_, paid) = self.spent(routing, "");
        let days = self.days().clone().unwrap_or_default();
        json!({
            "today": today(&days, routing),
            "daily_tokens": routing.daily_tokens,
            "counted_today": paid,
            "capped": routing.daily_tokens.is_some_and(|cap| paid >= cap as u64),
            "days": days,
        })
    }
}

/// A line for each provider that was used today, and one for the cap, from [`Usage::report`].
pub fn describe(report: &Json) -> Vec<String> {
    let today = &report["days"][report["today"].as_str().unwrap_or_default()];
    let mut lines = Vec::new();
    for (id, counts) in today.as_object().into_iter().flatten() {
        let [input, cached, output, estimated] =
            ["input", "cached", "output", "estimated"].map(|key| count(counts, key));
        let about = if estimated > 0 { "about " } else { "" };
        lines.push(format!(
            "{id}: {about}{} today ({input} in, {cached} of them cached; {output} out)",
            total(counts)
        ));
    }
    if let Some(cap) = report["daily_tokens"].as_u64() {
        let effect = if report["capped"] == true {
            "; only local models answer until midnight"
        } else {
            ""
        };
        lines.push(format!(
            "{} of the daily cap of {cap}{effect}",
            report["counted_today"]
        ));
    }
    lines
}
