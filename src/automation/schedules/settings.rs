//! `[scheduler]`.

use std::time::Duration;

use crate::base::calendar::ClockTrust;
use crate::base::zone::Zone;
use crate::config::{ConfigError, Section};

const MINUTE: Duration = Duration::from_secs(60);

/// The `[scheduler]` section, and the config's time zone.
#[derive(Clone)]
pub struct SchedulerSettings {
    /// The zone of a schedule that names none.
    pub(super) zone: Zone,
    /// How long a prompt may run.
    pub(super) run_timeout: Duration,
    /// The least time between two runs of a prompt.
    pub(super) min_interval: Duration,
    pub(super) prompts_per_day: usize,
    pub trust_clock: ClockTrust,
}

impl SchedulerSettings {
    pub fn read(section: &Section, zone: Zone) -> Result<Self, ConfigError> {
        section.allow(&[
            "run_timeout",
            "min_interval",
            "prompts_per_day",
            "trust_clock",
        ])?;
        let run_timeout = section.duration("run_timeout")?.unwrap_or(15 * MINUTE);
        if run_timeout < MINUTE {
            return Err(section.error(
                "run_timeout",
                "must be at least 1m; a model on a board is slow",
            ));
        }
        let policies = [
            ("auto", ClockTrust::Auto),
            ("always", ClockTrust::Always),
            ("owner", ClockTrust::Owner),
        ];
        Ok(Self {
            zone,
            run_timeout,
            min_interval: section.duration("min_interval")?.unwrap_or(MINUTE),
            prompts_per_day: section.count("prompts_per_day", 0, 100_000)?.unwrap_or(100),
            trust_clock: section
                .choice("trust_clock", &policies)?
                .unwrap_or(ClockTrust::Auto),
        })
    }
}
