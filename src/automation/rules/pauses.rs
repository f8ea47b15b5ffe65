//! Pausing a rule and resuming it. A paused rule neither acts nor keeps an output safe, just as if it had been removed.

use std::path::Path;
use std::time::Duration;

use super::Rules;
use super::commands::RuleProposal;
use super::error::RuleError;
use super::rule_set::{RuleEntry, RuleSet};
use super::settings::RuleSettings;
use super::state::RulePause;
use crate::automation::schedules::Pause;
use crate::base::sync::lock;
use crate::policy::Sender;
use crate::store::saved_pauses;

/// A rule that has been paused or resumed.
pub struct RulePauseChanged {
    pub id: String,
    pub text: String,
    /// `None` if it was resumed.
    pub pause: Option<RulePause>,
    /// The titles of the outputs that it keeps safe when it is not paused.
    pub guarded: Vec<String>,
}

/// A paused rule, as `status` shows it.
pub struct PausedRule {
    pub id: String,
    /// `None` if the rules have not been read.
    pub text: Option<String>,
    pub pause: RulePause,
}

/// As [`Rules::paused`], for `status` when there is no daemon. It only reads the `database` file.
pub fn paused_without_daemon(settings: &RuleSettings, database: &Path) -> Vec<PausedRule> {
    let mut paused = Vec::new();
    for (id, saved) in saved_pauses(database) {
        let pause = Pause::from_saved(&saved);
        let exists =
            id.parse::<i64>().is_ok() || settings.written.iter().any(|(name, _)| *name == id);
        if exists && pause.left() != Some(Duration::ZERO) {
            let (text, pause) = (None, settings.shown(pause));
            paused.push(PausedRule { id, text, pause });
        }
    }
    paused
}

impl RuleSettings {
    pub(super) fn shown(&self, pause: Pause) -> RulePause {
        let zone = self.almanac.zone.clone();
        RulePause { pause, zone }
    }
}

impl RuleSet {
    /// The rule `id`, if `sender` may give it this pause, or with `None` resume it.
    fn check_pause(
        &self,
        id: &str,
        pause: Option<Pause>,
        sender: &Sender,
    ) -> Result<&RuleEntry, RuleError> {
        let entry = self.editable(id, sender)?;
        // A rule acts with its author's role, so the same name with a lesser role may stop it, but not start it again.
        let is_lesser = entry
            .author
            .as_ref()
            .is_some_and(|author| sender.role < author.role);
        if is_lesser && entry.is_restarted_by(pause) {
            return Err(RuleError::NotAuthor);
        }
        Ok(entry)
    }

    /// How long the runner may sleep before it looks at the pauses again. `None` if none ends by itself.
    pub fn next_look_at_pauses(&self) -> Option<Duration> {
        let pauses = self.entries.iter().filter_map(|entry| entry.pause);
        pauses.filter_map(Pause::next_look).min()
    }
}

impl RuleEntry {
    /// Whether `pause` has the rule run again: at once, or by giving an end to the pause that it is in.
    fn is_restarted_by(&self, pause: Option<Pause>) -> bool {
        pause.is_none_or(|pause| pause.has_end() && self.pause.is_some())
    }
}

impl Rules {
    /// What [`Self::set_pause`] would do.
    pub fn propose_pause(
        &self,
        id: &str,
        pause: Option<Pause>,
        sender: &Sender,
    ) -> Result<RuleProposal, RuleError> {
        self.read_stored();
        let rule_set = self.rule_set();
        let entry = rule_set.check_pause(id, pause, sender)?;
        Ok(RuleProposal {
            starts: entry.is_restarted_by(pause),
            ..rule_set.proposal(&entry.text, entry.rule.as_deref().ok())
        })
    }

    /// Pauses the rule, or with `None` resumes it.
    pub fn set_pause(
        &self,
        id: &str,
        pause: Option<Pause>,
        sender: &Sender,
    ) -> Result<RulePauseChanged, RuleError> {
        self.read_stored();
        let _editing = lock(&self.editing);
        let entry = self.rule_set().check_pause(id, pause, sender)?.clone();
        let saved = self.store.save_pause(id, pause.map(Pause::to_saved));
        // It takes effect either way: a rule that floods the bed must not depend on a full disk.
        self.rule_set().set_pause(id, pause);
        self.publish_change();
        let id = entry.id;
        if let Err(fault) = saved {
            return Err(RuleError::ChangedUntilRestart { id, fault });
        }

        let devices = self.devices();
        let mut guarded = Vec::new();
        if let Ok(rule) = &entry.rule {
            if entry.pause.is_some() && pause.is_none() {
                self.begin_sun_times(&id, rule);
            }
            for output in rule.bound_outputs(&devices) {
                guarded.extend(devices.get(output).map(|device| device.title()));
            }
        }
        Ok(RulePauseChanged {
            id,
            text: entry.text,
            pause: pause.map(|pause| self.rule_set().settings.shown(pause)),
            guarded,
        })
    }

    /// Resumes the rules whose pause is over. `forget` is given the id of each, to delete its pause from the database.
    pub(super) fn end_pauses(&self, forget: &dyn Fn(&str)) {
        let mut ended = Vec::new();
        for entry in &mut self.rule_set().entries {
            if entry
                .pause
                .take_if(|pause| pause.left() == Some(Duration::ZERO))
                .is_some()
            {
                ended.push(entry.id.clone());
            }
        }
        if !ended.is_empty() {
            self.publish_change();
        }
        for id in ended {
            log::info!("the pause of rule {id} is over");
            forget(&id);
        }
    }

    /// For `status`.
    pub fn paused(&self) -> Vec<PausedRule> {
        let rule_set = self.rule_set();
        let mut paused = Vec::new();
        for entry in &rule_set.entries {
            paused.extend(entry.pause.map(|pause| PausedRule {
                id: entry.id.clone(),
                text: Some(entry.text.clone()),
                pause: rule_set.settings.shown(pause),
            }));
        }
        paused
    }
}
