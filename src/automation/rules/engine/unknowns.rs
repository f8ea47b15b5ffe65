//! Alerts for values that the rules need and do not have. A device gets one alert, however many rules read it, and
//! however often it comes and goes.

use std::time::Duration;

use super::running::RulePhase;
use super::{Engine, EngineAction};
use crate::base::clock::Moment;
use crate::devices::Device;
use crate::devices::condition::GRACE;
use crate::events::{AlertCause, Event, RuleNews};

/// The least time between two alerts for one device.
const BETWEEN_ALERTS: Duration = Duration::from_secs(600);
/// The most rules that one alert names.
const MOST_NAMED: usize = 5;

/// A device whose value is unknown, and the rules that cannot go on without it. Both are named by their ids.
pub struct MissingValue {
    pub device: String,
    pub rules: Vec<String>,
    /// It was known before, or has had its time for a first reading.
    pub is_overdue: bool,
}

/// Watches whether one device, or the calendar, is unknown.
#[derive(Default)]
pub(super) struct UnknownWatch {
    /// Whether any rule cannot do without it.
    required: bool,
    /// From when its being unknown is worth an alert. `None` while it is known, or not required.
    overdue_at: Option<Moment>,
    /// Whether there has been an alert since it was last known.
    alerted: bool,
    /// There is no further alert before this.
    quiet_until: Option<Moment>,
}

impl UnknownWatch {
    /// Takes the needs of new rules. What is unknown gets some time for a first reading.
    pub fn require(&mut self, required: bool, is_known: bool, now: Moment) {
        self.required = required;
        if required && !is_known {
            self.overdue_at.get_or_insert(now + GRACE);
        } else {
            self.overdue_at = None;
            self.alerted = false;
        }
    }

    pub fn is_required(&self) -> bool {
        self.required
    }

    /// When its alert is due, if it has one coming.
    pub fn alert_at(&self) -> Option<Moment> {
        let overdue_at = self.overdue_at.filter(|_| !self.alerted)?;
        Some(
            self.quiet_until
                .map_or(overdue_at, |quiet| quiet.max(overdue_at)),
        )
    }
}

impl Engine {
    /// The unknown devices that hold rules back.
    pub fn held(&self, now: Moment) -> Vec<MissingValue> {
        let missing = |device: &Device| {
            let overdue_at = self.watches.get(device.index)?.overdue_at?;
            let rules: Vec<String> = self
                .readers
                .get(device.index)?
                .iter()
                .filter_map(|&index| self.rules.get(index))
                .filter(|running| {
                    matches!(running.phase, RulePhase::Starting(_) | RulePhase::Blind)
                })
                .map(|running| running.id.clone())
                .collect();
            (!rules.is_empty()).then(|| MissingValue {
                device: device.id.clone(),
                rules,
                is_overdue: overdue_at <= now,
            })
        };
        self.devices.iter().filter_map(missing).collect()
    }

    /// Notes whether the device at `index` is known. The index after the last device stands for the calendar.
    pub(super) fn note_known(&mut self, index: usize, is_known: bool, now: Moment) {
        let Some(watch) = self.watches.get_mut(index).filter(|watch| watch.required) else {
            return;
        };
        if !is_known {
            watch.overdue_at.get_or_insert(now);
            return;
        }
        watch.overdue_at = None;
        if watch.alerted {
            watch.alerted = false;
            let device = self.devices.get(index);
            self.emit(Event::Notice {
                device: device.map(|device| device.id.clone()),
                news: RuleNews::KnownAgain {
                    title: device.map(Device::title),
                }
                .into(),
            });
        }
    }

    /// Raises the alerts that are due.
    pub(super) fn raise_alerts(&mut self, now: Moment) {
        for (index, watch) in self.watches.iter_mut().enumerate() {
            if watch.alert_at().is_none_or(|at| at > now) {
                continue;
            }
            watch.alerted = true;
            watch.quiet_until = Some(now + BETWEEN_ALERTS);
            let device = self.devices.get(index);
            let readers = self.rules.iter().filter(|running| match device {
                Some(_) => running.rule.needs().contains(&index),
                None => running.needs_calendar,
            });
            let news = RuleNews::Unknown {
                title: device.map(Device::title),
                sets_a_control: readers
                    .clone()
                    .flat_map(|running| running.rule.changes())
                    .any(|change| change.is_for_a_control(&self.devices)),
                rules: readers
                    .take(MOST_NAMED)
                    .map(|running| running.id.clone())
                    .collect(),
            };
            self.actions_due.push_back(EngineAction::Emit(Event::Alert {
                cause: if device.is_some() {
                    AlertCause::Stale
                } else {
                    AlertCause::Clock
                },
                device: device.map(|device| device.id.clone()),
                news: news.into(),
            }));
        }
    }
}
