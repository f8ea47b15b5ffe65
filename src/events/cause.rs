//! Who or what changed an output. The history keeps this for every change, and `why` tells it.

use std::sync::Arc;

use crate::devices::{DeviceFault, GuardKind, Refusal, SafetyRuleAction};

/// Why an output changed. Each `by` says who asked, like `mqtt/default` or `schedule 2`.
#[derive(Clone, Debug, PartialEq)]
pub enum ChangeCause {
    /// An order from a person, a model or a schedule.
    Order {
        by: String,
    },
    /// An order from the rule engine.
    Rule {
        by: String,
    },
    /// A rule that keeps the output safe, which the gate enforces itself.
    SafetyRule(Arc<SafetyRuleAction>),
    /// The end of the time that an order had set.
    Timer {
        by: String,
    },
    Hold {
        by: String,
    },
    Estop {
        by: String,
    },
    /// The climate or the cover with this id, which runs the output.
    Control {
        by: String,
    },
    /// A cover's button or its obstruction input, by its id.
    Input {
        by: String,
    },
    /// The command `pinward safe`.
    Safe,
    OnStart,
    MaxOn,
    /// A guard or a hold, with what it would answer to an order.
    Guard(Arc<Refusal>),
    /// The output can no longer be reached or trusted.
    Lost(Option<DeviceFault>),
    /// The output is back after a fault. Unless it is on MQTT, that has made it safe.
    Returned {
        is_remote: bool,
    },
    /// Its first known state. One on a pin was made safe, and one on MQTT was found like that.
    Start {
        is_remote: bool,
    },
    /// Something other than Pinward has switched an output on MQTT.
    Elsewhere,
    Shutdown,
    Reload,
}

impl ChangeCause {
    /// The word for it in the history, in JSON and in metrics, which programs match.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Order { .. } | Self::Rule { .. } | Self::SafetyRule(_) => "order",
            Self::Timer { .. } => "timer",
            Self::Hold { .. } => "hold",
            Self::Estop { .. } => "estop",
            Self::Control { .. } => "control",
            Self::Input { .. } => "input",
            Self::Safe => "safe",
            Self::OnStart => "on_start",
            Self::MaxOn => "max_on",
            Self::Guard(refusal) => refusal.guard().map_or("", GuardKind::key),
            Self::Lost(_) => "lost",
            Self::Returned { .. } => "returned",
            Self::Start { .. } => "start",
            Self::Elsewhere => "elsewhere",
            Self::Shutdown => "shutdown",
            Self::Reload => "reload",
        }
    }
}
