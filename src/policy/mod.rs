//! Who may do what. It is decided here, in code, and never by a prompt.

pub mod audit;
mod autonomy;
mod bots;
pub mod codes;
mod denial;
mod hourly_cap;
mod otp;
pub mod untrusted;

use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

pub use autonomy::{AskedBy, Autonomy, AutonomyLevel, Decision};
pub use bots::{Bots, bot_of, is_listed};
pub use denial::{Activity, Denial};
pub use otp::{BASE32, CodeError, Otp, OtpSettings};

use crate::base::sync::lock;
use crate::store::ExpiringStore;
use hourly_cap::HourlyCap;

/// How far a sender is trusted. Each role may do all that the ones before it may.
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

    pub fn name(self) -> &'static str {
        Self::NAMES
            .iter()
            .find(|(_, role)| *role == self)
            .map_or("", |(name, _)| name)
    }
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

    /// Whoever can open the control socket, or the home folder, is the owner.
    pub fn at_terminal(conversation: Option<&str>) -> Self {
        Self::new("terminal", conversation, Role::Owner)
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

    pub fn is_at_terminal(&self) -> bool {
        self.channel() == "terminal"
    }

    /// Whether it is a schedule's run, whose conversation is named by the schedule's id.
    pub fn is_scheduled(&self) -> bool {
        self.channel() == "schedule"
    }

    /// Who the steps of the routine `name` act as.
    pub fn for_routine(name: &str, role: Role) -> Self {
        Self::new("routine", Some(name), role)
    }

    pub fn is_routine(&self) -> bool {
        self.channel() == "routine"
    }

    pub fn is_rule(&self) -> bool {
        self.channel() == "rule"
    }

    /// Whether a person is there, as opposed to a turn that a schedule, a rule or a routine began.
    pub fn is_in_person(&self) -> bool {
        !self.is_scheduled() && !self.is_rule() && !self.is_routine()
    }

    /// Writes an entry in the audit log under this sender's name and role.
    pub fn audit(&self, kind: audit::Kind, text: &str) {
        audit::record(
            kind,
            &format!("{} ({})", self.conversation, self.role.name()),
            text,
        );
    }

    pub fn require(&self, least: Role, activity: Activity) -> Result<(), Denial> {
        if self.role >= least {
            Ok(())
        } else {
            Err(Denial::Role { least, activity })
        }
    }

    /// An unattended turn has nobody to agree to anything. And one that could add rules or schedules would multiply.
    pub fn require_person(&self, activity: Activity) -> Result<(), Denial> {
        if self.is_in_person() {
            Ok(())
        } else {
            Err(Denial::NoPerson(activity))
        }
    }
}

/// The parts of the config that limit senders and models, as they are in force now.
pub struct Policy {
    autonomy: Mutex<Autonomy>,
    bots: Mutex<Arc<Bots>>,
    pub otp: Otp,
    hourly_cap: HourlyCap,
}

impl Policy {
    pub fn new(autonomy: Autonomy, bots: Arc<Bots>, store: Arc<ExpiringStore>) -> Self {
        Self {
            autonomy: Mutex::new(autonomy),
            bots: Mutex::new(bots),
            otp: Otp::default(),
            hourly_cap: HourlyCap::new(store),
        }
    }

    pub fn reconfigure(&self, autonomy: Autonomy, bots: Arc<Bots>) {
        *lock(&self.autonomy) = autonomy;
        *lock(&self.bots) = bots;
    }

    pub fn autonomy(&self) -> Autonomy {
        *lock(&self.autonomy)
    }

    pub fn bots(&self) -> Arc<Bots> {
        lock(&self.bots).clone()
    }

    /// Counts one action of a model against `autonomy.max_actions_per_hour`.
    pub fn count_action(&self) -> Result<(), Denial> {
        self.hourly_cap.count(self.autonomy().max_actions)
    }
}
