//! Who may do what. It is decided here, in code, and never by a prompt.

mod allowance;
mod approvals;
pub mod audit;
mod bots;
pub mod codes;
mod otp;
pub mod untrusted;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use approvals::{Approvals, MARGIN, Pending, Terms};
pub use bots::{Bots, bot_of, is_listed};
pub use otp::{BASE32, Otp, OtpSettings};

use crate::config::{ConfigError, Section};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Role {
    Guest,
    Member,
    Owner,
}

impl Role {
    pub const NAMES: [(&str, Self); 3] = [
        ("guest", Self::Guest),
        ("member", Self::Member),
        ("owner", Self::Owner),
    ];
}

/// Whoever is asking. A model acts as the sender of the message that it answers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sender {
    /// `channel/name` or `channel@bot/name`, so that no channel or bot can reach into another's conversations.
    pub conversation: String,
    pub role: Role,
}

impl Sender {
    pub fn new(channel: &str, name: Option<&str>, role: Role) -> Self {
        Self {
            conversation: format!("{channel}/{}", name.unwrap_or("default")),
            role,
        }
    }

    /// The same person, talking to `bot`. `None` is the main agent.
    pub fn to_bot(&self, bot: Option<&str>) -> Self {
        let bot = bot
            .map(|bot| format!("@{}", bot.replace('/', "?")))
            .unwrap_or_default();
        Self {
            conversation: format!("{}{bot}/{}", self.channel(), self.name()),
            role: self.role,
        }
    }

    pub fn channel(&self) -> &str {
        self.conversation
            .split(['@', '/'])
            .next()
            .unwrap_or_default()
    }

    pub fn bot(&self) -> Option<&str> {
        Some(self.conversation.split('/').next()?.split_once('@')?.1)
    }

    /// The conversation's name within its channel.
    pub fn name(&self) -> &str {
        self.conversation
            .split_once('/')
            .map_or("", |(_, name)| name)
    }

    pub fn audit(&self, kind: audit::Kind, text: &str) {
        let role = Role::NAMES
            .iter()
            .find(|(_, role)| *role == self.role)
            .map_or("", |(name, _)| name);
        audit::record(kind, &format!("{} ({role})", self.conversation), text);
    }

    /// `deed` completes "may not ...".
    pub fn require(&self, least: Role, deed: &str) -> Result<(), String> {
        match least {
            _ if self.role >= least => Ok(()),
            Role::Owner => Err(format!(
                "only the owner may {deed}; do it from the board's own terminal"
            )),
            _ => Err(format!(
                "a guest may not {deed}; ask the owner for the member role"
            )),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Readonly,
    Supervised,
    Full,
}

/// How a change to a declared device was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    /// By `set` or its like, which leaves nothing to interpret.
    Control,
    /// In words, by a direct command or through a model.
    Words,
    /// In words that a tiny model may have misread.
    Guess,
    /// In words, and then confirmed.
    Confirmed,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Allow,
    Confirm,
    Refuse(String),
}

#[derive(Clone, Copy)]
pub struct Autonomy {
    pub level: Level,
    pub approval_timeout: Duration,
    /// In an hour, by all models together.
    pub max_actions: usize,
}

impl Autonomy {
    pub fn read(section: &Section) -> Result<Self, ConfigError> {
        section.allow(&["level", "approval_timeout", "max_actions_per_hour"])?;
        let levels = [
            ("readonly", Level::Readonly),
            ("supervised", Level::Supervised),
            ("full", Level::Full),
        ];
        Ok(Self {
            level: section
                .choice("level", &levels)?
                .unwrap_or(Level::Supervised),
            approval_timeout: section
                .duration("approval_timeout")?
                .unwrap_or(Duration::from_secs(120)),
            max_actions: section
                .count("max_actions_per_hour", 1, 1_000_000)?
                .unwrap_or(200),
        })
    }

    /// `confirm` is the device's own setting.
    pub fn judge(&self, sender: &Sender, manner: Manner, confirm: bool) -> Verdict {
        if let Err(reason) = sender.require(Role::Member, "switch devices") {
            return Verdict::Refuse(reason);
        }
        match manner {
            Manner::Control => Verdict::Allow,
            _ if self.level == Level::Readonly => Verdict::Refuse(
                "autonomy is readonly, so words switch nothing; use `pinward set`".into(),
            ),
            Manner::Guess => Verdict::Confirm,
            Manner::Words if confirm => Verdict::Confirm,
            Manner::Words | Manner::Confirmed => Verdict::Allow,
        }
    }

    /// For a change that no device's limits guard, like a raw pin or a sketch. Here only the owner can confirm.
    pub fn judge_unguarded(&self, sender: &Sender, manner: Manner, deed: &str) -> Verdict {
        match sender.require(Role::Member, deed) {
            Ok(()) => self.judge(sender, manner, self.level == Level::Supervised),
            Err(reason) => Verdict::Refuse(reason),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_of_who_may_do_what() {
        let cases = [
            (Manner::Control, true),
            (Manner::Words, false),
            (Manner::Words, true),
            (Manner::Guess, false),
            (Manner::Confirmed, true),
        ];
        let row = |role, level| -> String {
            let autonomy = Autonomy {
                level,
                approval_timeout: Duration::ZERO,
                max_actions: 1,
            };
            let letter = |(manner, confirm)| match autonomy.judge(
                &Sender::new("test", None, role),
                manner,
                confirm,
            ) {
                Verdict::Allow => 'A',
                Verdict::Confirm => 'C',
                Verdict::Refuse(_) => 'R',
            };
            cases.into_iter().map(letter).collect()
        };
        for role in [Role::Member, Role::Owner] {
            assert_eq!(row(role, Level::Readonly), "ARRRR");
            assert_eq!(row(role, Level::Supervised), "AACCA");
            assert_eq!(row(role, Level::Full), "AACCA");
        }
        assert_eq!(row(Role::Guest, Level::Full), "RRRRR");
    }
}
