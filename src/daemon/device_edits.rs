//! `device add`, `edit` and `remove`. They know no key of a device: the check of the whole config decides what is right.

use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::config_file::{self, EDITING, TypedKey, not_editable};
use super::host::Host;
use super::settings::{GREENHOUSE, Settings};
use super::{CONFIG, reload};
use crate::automation::rules::Rules;
use crate::automation::schedules::unfit_for;
use crate::base::files;
use crate::base::message::Outcome;
use crate::base::secrets::scrub;
use crate::base::sync::lock;
use crate::base::text::{quoted, suggest};
use crate::commands::Command;
use crate::config::{ConfigError, Document, Home, edit};
use crate::hardware::boards::Board;
use crate::messages::Words;
use crate::store::{Database, RuleStore, ScheduleStore};

/// The limits on one command: its keys, and the bytes of each with its value.
const MOST_KEYS: usize = 64;
const LONGEST_KEY: usize = 4096;
/// The most keys that are listed as naming a device.
const MOST_NAMED: usize = 10;

#[derive(Clone, Copy, PartialEq)]
enum Change {
    Add,
    Edit,
    Remove,
}

/// One of the three commands.
pub struct DeviceEdit<'a> {
    change: Change,
    id: &'a str,
    /// Each like `max_on=10m`.
    keys: &'a [Json],
}

impl<'a> DeviceEdit<'a> {
    /// `None` for any other command.
    pub fn of(command: &'a Command) -> Option<Self> {
        let (change, id, keys) = match command {
            Command::AddDevice { id, keys } => (Change::Add, id, keys.as_array()),
            Command::EditDevice { id, keys } => (Change::Edit, id, keys.as_array()),
            Command::RemoveDevice { id } => (Change::Remove, id, None),
            _ => return None,
        };
        let (id, keys) = (id.trim(), keys.map_or(&[][..], Vec::as_slice));
        Some(Self { change, id, keys })
    }

    /// Changes the file, and has the `daemon` reload it if there is one. After an error, the old file stands.
    pub fn run(
        &self,
        home: &Home,
        database: &Arc<Database>,
        daemon: Option<&Host>,
    ) -> Result<Outcome, String> {
        let _editing = lock(&EDITING);
        let done = match self.change {
            Change::Add => "added",
            Change::Edit => "changed",
            Change::Remove => "removed",
        };
        let failed = |reason: String| {
            scrub(&format!(
                "device {} was not {done}: {reason}",
                quoted(self.id)
            ))
        };
        let path = home.file(CONFIG);
        let unusable = |error| {
            failed(format!(
                "{}: {error}; check the file and its folder",
                path.display()
            ))
        };
        let old_text = match Document::load(&path).map_err(|error| failed(error.to_string()))? {
            Some(_) => Some(files::read_text(&path).map_err(unusable)?),
            None if daemon.is_some_and(|host| !host.identity().is_built_in) => {
                return Err(failed(format!(
                    "{} is missing; put it back",
                    path.display()
                )));
            }
            None => None,
        };
        let (base, remark) = match &old_text {
            Some(text) => (text.as_str(), None),
            None => self.first_config(),
        };
        let (text, settings) = self.apply_to(base, home).map_err(failed)?;
        config_file::save(&path, &text).map_err(unusable)?;
        if let Some(host) = daemon {
            reload_or_go_back(host, old_text.as_deref()).map_err(failed)?;
        }

        let mut reply = format!("Device {} {done}", self.id);
        if let Ok(keys) = self.typed_keys() {
            for (index, (path, value)) in keys.iter().enumerate() {
                let (joint, key) = (
                    if index == 0 { ":" } else { "," },
                    path.get(2..).unwrap_or_default(),
                );
                reply += &format!("{joint} {}={value}", key.join("."));
            }
        }
        reply += match daemon {
            Some(_) => ". The config is reloaded.",
            None => ". The config is saved; no daemon is running.",
        };
        reply.extend(remark.map(|remark| {
            format!(
                "\nThere was no config, so {} is new. {remark}",
                path.display()
            )
        }));
        let problems = self.broken_automation(settings, database, daemon);
        reply.extend(problems.iter().map(|problem| format!("\nBut {problem}.")));
        let json = json!({"ok": true, "id": self.id, "reloaded": daemon.is_some(), "problems": problems, "reply": reply});
        Ok(Outcome::done(reply, json))
    }

    /// What to start from when there is no config, and what to tell the person about it.
    fn first_config(&self) -> (&'static str, Option<&'static str>) {
        let (text, remark) = if self.change != Change::Add {
            let text = GREENHOUSE
                .split_once('\n')
                .map_or(GREENHOUSE, |(_, rest)| rest);
            (text, "It is a copy of the simulated greenhouse.")
        } else if Board::detect("/".as_ref()).has_pin_map() {
            (
                "board = \"auto\"\n",
                "It replaces the simulated greenhouse, and uses this board's real pins.",
            )
        } else {
            (
                "board = \"sim\"\n",
                "It replaces the simulated greenhouse. No board was recognised, so its pins are simulated too.",
            )
        };
        (text, Some(remark))
    }

    /// Each key's whole path, with its value. That is empty for a key that is to be removed.
    fn typed_keys(&self) -> Result<Vec<TypedKey<'a>>, String> {
        if self.keys.len() > MOST_KEYS {
            return Err(format!("the limit is {MOST_KEYS} keys in one command"));
        }
        let mut keys: Vec<TypedKey> = Vec::new();
        for word in self.keys {
            let word = word.as_str().unwrap_or_default();
            if word.len() > LONGEST_KEY || word.contains(char::is_control) {
                return Err(format!(
                    "{} must be one line, of up to {LONGEST_KEY} bytes",
                    quoted(word)
                ));
            }
            let Some((key, value)) = word
                .split_once('=')
                .filter(|(key, _)| !key.trim().is_empty())
            else {
                let remedy = "write it like max_on=10m, with quotes around a value that has spaces";
                return Err(format!("{} is not KEY=VALUE; {remedy}", quoted(word)));
            };
            let mut path = vec!["devices", self.id];
            path.extend(key.trim().splitn(4, '.'));
            if keys.iter().any(|(other, _)| *other == path) {
                return Err(format!("{} is given twice; give it once", quoted(key)));
            }
            keys.push((path, value.trim()));
        }
        Ok(keys)
    }

    /// The config's new text and its settings, if all of it loads.
    fn apply_to(&self, old: &str, home: &Home) -> Result<(String, Settings), String> {
        let device = ["devices", self.id];
        let document = Document::parse(CONFIG, old).map_err(|error| error.to_string())?;
        let devices = document
            .root()
            .section("devices")
            .map_err(|error| error.to_string())?;
        match (self.change, devices.has(self.id)) {
            (Change::Add, true) => {
                return Err("it is there already; change it with `pinward device edit`".into());
            }
            (Change::Edit | Change::Remove, false) => {
                let ids: Vec<&str> = devices.keys().collect();
                let remedy = if ids.is_empty() {
                    "add it with `pinward device add`".into()
                } else {
                    suggest(self.id, &ids)
                };
                return Err(format!("the config has no such device; {remedy}"));
            }
            _ => {}
        }

        let (mut removed, set): (Vec<_>, Vec<_>) = self
            .typed_keys()?
            .into_iter()
            .partition(|(_, value)| value.is_empty());
        if self.change == Change::Remove {
            removed.push((device.into(), ""));
        }
        let mut text = old.to_string();
        for (path, _) in &removed {
            config_file::refuse_overridden(path).map_err(|error| error.to_string())?;
            if !edit::has(&text, path) {
                return Err(format!(
                    "{} is not set, so it cannot be removed; check its spelling",
                    path.join(".")
                ));
            }
            text = edit::without(&text, path).ok_or_else(|| not_editable(path).to_string())?;
        }
        if self.change != Change::Remove && set.is_empty() && !edit::has(&text, &device) {
            return Err("it would have no key; give one like kind=switch".into());
        }
        // A blank file would be taken for one that a power cut has wiped.
        if text.trim_start_matches('\u{feff}').trim().is_empty() && set.is_empty() {
            text += "# No devices yet.\n";
        }
        config_file::with_keys(&text, &set, home)
            .map_err(|error| self.explain(&error, old, text, home))
    }

    /// `error` is about the `new` text, which is in no file, so its line would mean nothing to the person.
    fn explain(&self, error: &ConfigError, old: &str, new: String, home: &Home) -> String {
        match config_file::check(old, home) {
            Err(earlier) if earlier.message() == error.message() => {
                format!("the config has a mistake already: {earlier}")
            }
            Ok(_) if self.change == Change::Remove && edit::has(&new, &path_of(error)) => {
                let keys = keys_at_fault(new, home).join(", ");
                format!(
                    "it is still needed by {keys} in {}; change that first",
                    home.file(CONFIG).display()
                )
            }
            _ => error.message().into(),
        }
    }

    /// The stored rules that cannot run under `settings`, and the schedules that need the device as it was.
    fn broken_automation(
        &self,
        settings: Settings,
        database: &Arc<Database>,
        daemon: Option<&Host>,
    ) -> Vec<String> {
        let rules = match daemon {
            Some(host) => host.components.rules.clone(),
            None => Rules::new(settings.rules, RuleStore(database.clone())),
        };
        let mut problems = Vec::new();
        if rules.has_any() {
            problems.extend(rules.problems().iter().map(Words::words));
        }
        for id in unfit_for(
            &ScheduleStore(database.clone()),
            &settings.wiring.devices,
            self.id,
        ) {
            problems.push(format!(
                "schedule {id} needs {} as it was; use `pinward cron update {id}` or `pinward cron remove {id}`",
                self.id
            ));
        }
        problems
    }
}

fn path_of(error: &ConfigError) -> Vec<&str> {
    error.key().split('.').collect()
}

/// The keys that keep `text` from loading. A check stops at the first, so each is taken out in turn to find the next.
fn keys_at_fault(mut text: String, home: &Home) -> Vec<String> {
    let mut keys = Vec::new();
    while keys.len() < MOST_NAMED
        && let Err(error) = config_file::check(&text, home)
        && let Some(rest) = edit::without(&text, &path_of(&error)).filter(|rest| *rest != text)
    {
        keys.push(error.key().into());
        text = rest;
    }
    keys
}

/// Has the daemon take the file. If it cannot, this puts back `old_text`, which is `None` if there was no file.
fn reload_or_go_back(host: &Host, old_text: Option<&str>) -> Result<(), String> {
    let Err(failure) = reload::apply(host) else {
        return Ok(());
    };
    // A reload can fail at its last step, when the devices have changed already.
    let was_applied = !Settings::file_differs(&host.home, &lock(&host.running_config));
    let path = host.home.file(CONFIG);
    let restored = match old_text {
        Some(text) => config_file::save(&path, text),
        None => std::fs::remove_file(&path),
    };
    if let Err(error) = restored {
        return Err(format!(
            "{failure}. {} has the change all the same, as it could not be put back: {error}",
            path.display()
        ));
    }
    if was_applied {
        let _ = reload::apply(host);
    }
    Err(format!("{failure}. The old config stands."))
}
