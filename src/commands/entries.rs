//! What the reader of people's words is told about the rules, schedules, routines and holds that there are.

use super::context::RequestContext;
use super::error::Error;
use super::executor::Executor;
use super::rows;
use crate::automation::rules::{ListedRule, RuleList};
use crate::automation::schedules::{ScheduleList, ScheduleView};
use crate::devices::{Device, Devices};
use crate::language::{Automations, ComingRun, Entry, EntryKind};
use crate::policy::Sender;

impl Automations for Executor {
    fn routine_list(&self, only_running: bool) -> Vec<String> {
        match self.routines() {
            Ok(routines) if only_running => routines
                .running()
                .iter()
                .map(|view| view.routine.name.clone())
                .collect(),
            _ => self.routine_names(),
        }
    }

    /// These are all that there are. The command that follows checks whose they are.
    fn entries(&self, kind: EntryKind) -> Vec<Entry> {
        let (devices, mut entries) = (self.devices(), Vec::new());
        if kind == EntryKind::Rule {
            for rule in self.parts.rules.list().iter().flat_map(|list| &list.rules) {
                entries.push(self.rule_entry(rule, &devices));
            }
        } else if let Ok(scheduler) = self.scheduler() {
            let list = scheduler.list(&Sender::at_terminal(None));
            for view in list.iter().flat_map(|list| &list.schedules) {
                entries.push(self.schedule_entry(view, &devices));
            }
        }
        entries
    }

    fn is_held(&self, device: &Device) -> bool {
        self.gate()
            .is_ok_and(|gate| gate.read(device).guarding.held.is_some())
    }

    fn is_tripped(&self, device: &Device) -> bool {
        self.gate()
            .is_ok_and(|gate| gate.read(device).guarding.tripped)
    }

    fn is_exact_rule(&self, text: &str) -> bool {
        // This is asked of every message, and "pump off" must not wait for the rules' lock.
        text.to_ascii_lowercase().contains(" then ") && self.parts.rules.parse(text).is_some()
    }

    fn is_exact_condition(&self, text: &str) -> bool {
        let rule = self
            .parts
            .rules
            .parse(&format!("when {text} then notify 'it'"));
        rule.is_some_and(|rule| rule.unless.is_none() && rule.cooldown.is_none())
    }
}

impl Executor {
    /// The rules, if the sender may list them.
    pub fn rules_for(&self, context: &RequestContext) -> Result<RuleList, Error> {
        self.authorise(context, &rows::ListRules)?;
        Ok(self.parts.rules.list()?)
    }

    /// The schedules that the sender may list.
    pub fn schedules_for(&self, context: &RequestContext) -> Result<ScheduleList, Error> {
        self.authorise(context, &rows::ListSchedules)?;
        Ok(self.scheduler()?.list(&context.sender)?)
    }

    /// The length of the longest timed step of the routine `name`, if it has one.
    pub fn routine_length(&self, name: &str) -> Option<std::time::Duration> {
        self.routines().ok()?.find(name).ok()?.length()
    }

    /// Adds the indexes of the outputs that the routine `name` changes.
    fn add_changed_by(&self, name: &str, devices: &Devices, indexes: &mut Vec<usize>) {
        if let Some(routine) = self
            .routines()
            .ok()
            .and_then(|routines| routines.find(name).ok())
        {
            for id in routine.changed_devices() {
                indexes.extend(devices.by_id(&id).map(|device| device.index));
            }
        }
    }

    fn rule_entry(&self, listed: &ListedRule, devices: &Devices) -> Entry {
        let rule = listed.description.as_ref().map(|it| &*it.rule);
        let mut indexes = Vec::new();
        if let Some(rule) = rule {
            indexes = rule.reads();
            indexes.extend(rule.changes().map(|change| change.device));
            for name in rule.routines() {
                self.add_changed_by(name, devices, &mut indexes);
            }
        }
        Entry {
            kind: EntryKind::Rule,
            id: listed.id.clone(),
            text: listed.text.clone(),
            devices: indexes,
            threshold: rule.and_then(|rule| rule.first_threshold()),
            runs: Vec::new(),
            is_paused: matches!(
                listed.state,
                crate::automation::rules::RuleState::PausedByHand(_)
            ),
            only_makes_safe: false,
        }
    }

    fn schedule_entry(&self, view: &ScheduleView, devices: &Devices) -> Entry {
        let schedule = &view.schedule;
        let (mut indexes, mut only_makes_safe) = (Vec::new(), !schedule.is_prompt());
        for step in &schedule.steps {
            let device = devices.by_id(&step.device);
            indexes.extend(device.map(|device| device.index));
            if let Some(name) = step.routine() {
                self.add_changed_by(name, devices, &mut indexes);
            }
            only_makes_safe &= device
                .zip(step.value.as_ref())
                .is_some_and(|(device, value)| {
                    device
                        .parse_setting(value)
                        .is_ok_and(|setting| device.is_safe_setting(setting))
                });
        }
        let zone = &schedule.when.zone;
        let local_day = |unix: i64| (unix + i64::from(zone.offset_s(unix))).div_euclid(86_400);
        let coming = |unix: i64| {
            let time = zone.zoned(unix)?;
            Some(ComingRun {
                unix,
                days_ahead: local_day(unix) - local_day(view.now),
                weekday: time.date().weekday().to_sunday_zero_offset() as u8,
                date: (time.date().month() as u16, time.date().day() as u16),
                minute: ((unix + i64::from(zone.offset_s(unix))).rem_euclid(86_400) / 60) as u16,
            })
        };
        Entry {
            kind: EntryKind::Schedule,
            id: schedule.id.to_string(),
            text: schedule.text.clone(),
            devices: indexes,
            threshold: None,
            runs: view
                .runs_of_a_week()
                .into_iter()
                .filter_map(coming)
                .collect(),
            is_paused: schedule.pause.is_some(),
            only_makes_safe,
        }
    }
}
