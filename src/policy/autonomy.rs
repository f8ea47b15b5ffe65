//! The `[autonomy]` section: how much may be done on the strength of words, without a person's yes.

use std::time::Duration;

use super::denial::{Activity, Denial};
use crate::config::{ConfigError, Section};

/// `autonomy.level`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AutonomyLevel {
    /// Words change nothing. Exact commands still do.
    Readonly,
    /// Whatever no device's limits guard waits for the owner's yes.
    Supervised,
    Full,
}

/// How a command was asked for, which tells how sure we are that it is what the person wants.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AskedBy {
    /// An exact command, like `pinward set`, which leaves nothing to interpret.
    Command,
    /// A sentence, read by the grammar or by a model.
    Words,
    /// A sentence that the grammar or a local model may have misread.
    Guess,
    /// A sentence, and then a yes to the command that was read back.
    Confirmation,
}

/// What is to become of a change that is allowed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Decision {
    Proceed,
    /// It waits for a yes.
    Confirm,
}

/// The settings of `[autonomy]`.
#[derive(Clone, Copy)]
pub struct Autonomy {
    pub level: AutonomyLevel,
    pub approval_timeout: Duration,
    /// In an hour, by all models together.
    pub max_actions: usize,
}

impl Autonomy {
    pub fn read(section: &Section) -> Result<Self, ConfigError> {
        section.allow(&["level", "approval_timeout", "max_actions_per_hour"])?;
        let levels = [
            ("readonly", AutonomyLevel::Readonly),
            ("supervised", AutonomyLevel::Supervised),
            ("full", AutonomyLevel::Full),
        ];
        Ok(Self {
            level: section
                .choice("level", &levels)?
                .unwrap_or(AutonomyLevel::Supervised),
            approval_timeout: section
                .duration("approval_timeout")?
                .unwrap_or(Duration::from_secs(120)),
            max_actions: section
                .count("max_actions_per_hour", 1, 1_000_000)?
                .unwrap_or(200),
        })
    }

    pub fn is_readonly(&self) -> bool {
        self.level == AutonomyLevel::Readonly
    }

    /// For anything that switches. `needs_confirming` is for instance a device's own `confirm = true`.
    pub fn decide(
        &self,
        asked_by: AskedBy,
        activity: Activity,
        needs_confirming: bool,
    ) -> Result<Decision, Denial> {
        match asked_by {
            AskedBy::Command => Ok(Decision::Proceed),
            _ if self.is_readonly() => Err(Denial::Readonly(activity)),
            AskedBy::Guess => Ok(Decision::Confirm),
            AskedBy::Words if needs_confirming => Ok(Decision::Confirm),
            AskedBy::Words | AskedBy::Confirmation => Ok(Decision::Proceed),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_each_level_makes_of_each_way_of_asking() {
        let cases = [
            (AskedBy::Command, true),
            (AskedBy::Words, false),
            (AskedBy::Words, true),
            (AskedBy::Guess, false),
            (AskedBy::Confirmation, true),
        ];
        let row = |level| -> String {
            let autonomy = Autonomy {
                level,
                approval_timeout: Duration::ZERO,
                max_actions: 1,
            };
            let letter = |(asked_by, confirm)| match autonomy.decide(
                asked_by,
                Activity::SwitchDevices,
                confirm,
            ) {
                Ok(Decision::Proceed) => 'P',
                Ok(Decision::Confirm) => 'C',
                Err(_) => 'R',
            };
            cases.into_iter().map(letter).collect()
        };
        assert_eq!(row(AutonomyLevel::Readonly), "PRRRR");
        assert_eq!(row(AutonomyLevel::Supervised), "PPCCP");
        assert_eq!(row(AutonomyLevel::Full), "PPCCP");
    }
}
