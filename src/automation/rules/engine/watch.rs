//! Alerts for what the rules read and cannot know: one for each device, however many rules read it or it flickers.

use std::time::Duration;

use super::firing::Phase;
use super::{Engine, EngineAction};
use crate::base::clock::Moment;
use crate::devices::Device;
use crate::devices::condition::GRACE;
use crate::events::AlertCause;
use crate::events::Event;
use crate::events::News;

const BETWEEN_ALERTS: Duration = Duration::from_secs(600);

/// An unknown device, and the rules that cannot go on without it.
pub struct MissingValue {
    pub device: String,
    pub rules: Vec<String>,
    /// It was known before, or has had its time for a first reading.
    pub is_overdue: bool,
}

#[derive(Default)]
pub(super) struct Watch {
    required: bool,
    /// From when its being unknown is worth an alert.
    missed: Option<Moment>,
    told: bool,
    quiet_until: Option<Moment>,
}

impl Watch {
    pub fn require(&mut self, required: bool, is_known: bool, now: Moment) {
        self.missed = self
            .missed
            .or(Some(now + GRACE))
            .filter(|_| required && !is_known);
        (self.required, self.told) = (required, self.told && self.missed.is_some());
    }

    pub fn is_required(&self) -> bool {
        self.required
    }

    pub fn alert_at(&self) -> Option<Moment> {
        self.missed
            .filter(|_| !self.told)
            .map(|missed| self.quiet_until.map_or(missed, |quiet| quiet.max(missed)))
    }
}

impl Engine {
    pub fn held(&self, now: Moment) -> Vec<MissingValue> {
        let holds = |device: &Device| {
            let missed = self.watches.get(device.index)?.missed?;
            let readers = self
                .readers
                .get(device.index)?
                .iter()
                .filter_map(|&index| self.rules.get(index));
            let stuck = readers
                .filter(|running| matches!(running.phase, Phase::Starting(_) | Phase::Blind));
            let rules: Vec<String> = stuck.map(|running| running.id.clone()).collect();
            (!rules.is_empty()).then(|| MissingValue {
                device: device.id.clone(),
                rules,
                is_overdue: missed <= now,
            })
        };
        self.devices.iter().filter_map(holds).collect()
    }

    pub(super) fn see(&mut self, index: usize, is_known: bool, now: Moment) {
        let Some(watch) = self.watches.get_mut(index).filter(|watch| watch.required) else {
            return;
        };
        watch.missed = watch.missed.or(Some(now)).filter(|_| !is_known);
        if is_known && std::mem::take(&mut watch.told) {
            let device = self.devices.get(index);
            let name = device.map_or("The time".into(), |device| device.title());
            let text = format!("{name} is known again, and its rules go on");
            self.actions_due
                .push_back(EngineAction::Tell(Event::Notice {
                    device: device.map(|device| device.id.clone()),
                    news: News::Text(text),
                }));
        }
    }

    pub(super) fn raise_alerts(&mut self, now: Moment) {
        for (index, watch) in self.watches.iter_mut().enumerate() {
            if watch.alert_at().is_none_or(|at| at > now) {
                continue;
            }
            (watch.told, watch.quiet_until) = (true, Some(now + BETWEEN_ALERTS));
            let device = self.devices.get(index);
            let readers = self.rules.iter().filter(|running| match device {
                Some(_) => running.rule.needs().contains(&index),
                None => running.needs_calendar,
            });
            let ids: Vec<&str> = readers.map(|running| running.id.as_str()).take(5).collect();
            let (cause, problem, remedy) = match device {
                Some(device) => (
                    AlertCause::Stale,
                    format!("{} is unknown", device.title()),
                    "check it and its wiring",
                ),
                None => (
                    AlertCause::Clock,
                    "The clock is not trusted".into(),
                    "let it synchronise, or vouch for it",
                ),
            };
            let text = format!(
                "{problem}, so what depends on it is put in its safe state (rule {}); {remedy}",
                ids.join(", ")
            );
            self.actions_due.push_back(EngineAction::Tell(Event::Alert {
                cause,
                device: device.map(|d| d.id.clone()),
                news: News::Text(text),
            }));
        }
    }
}
