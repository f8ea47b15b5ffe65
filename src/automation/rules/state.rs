//! What a rule is doing, or why it does nothing, as `rule list` and `status` show it.

use std::sync::Arc;
use std::time::Duration;

use crate::automation::schedules::Pause;
use crate::base::zone::Zone;
use crate::devices::Refusal;
use crate::events::{BrokenRule, DeviceRef};
use crate::store::StoreError;

/// What a rule is doing now.
pub enum RuleState {
    /// It no longer fits the config. This is the parser's complaint.
    Broken(String),
    /// Somebody has paused it.
    PausedByHand(RulePause),
    NoDaemon,
    /// The runner has yet to take it up.
    Starting,
    /// It fired too often, and is paused for this much longer.
    Paused(Duration),
    /// Something that it reads is unknown.
    Held,
    /// Its cooldown has this much longer to run.
    CoolingDown(Duration),
    /// Its condition is false.
    Watching,
    /// Its condition is true, but it cannot set one of its outputs.
    Waiting(RuleObstacle),
    /// Its condition is true, and it has acted.
    Active {
        again_in: Option<Duration>,
    },
}

/// A rule's pause, with the zone to show its end in.
pub struct RulePause {
    pub pause: Pause,
    pub zone: Zone,
}

/// What keeps a rule from setting an output.
pub struct RuleObstacle {
    pub output: DeviceRef,
    pub kind: ObstacleKind,
}

/// The reason in a [`RuleObstacle`].
#[derive(Clone)]
pub enum ObstacleKind {
    /// The output's state is unknown.
    Unknown,
    /// The hardware has failed the last order.
    Failed {
        retry_in: Duration,
    },
    /// A person or a timed run has set the output, and the rule gives way to that for now.
    SetOtherwise {
        left: Duration,
    },
    /// Another rule keeps the output in its safe state.
    KeptSafe,
    Refused(Arc<Refusal>),
}

/// Why some rules do not run at all.
pub enum RuleProblem {
    /// The database cannot be read, so no stored rule runs.
    Unreadable(StoreError),
    Broken(BrokenRule),
}
