//! What there is to tell of a device besides its value, and what a controller reports by itself.

use std::sync::Arc;
use std::time::Duration;

use super::control::Gains;
use super::{Refusal, ShownValue};

/// What a climate or a cover is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Off,
    Idle,
    Heating,
    Cooling,
    Opening,
    Closing,
    Stopped,
}

impl Motion {
    /// The word for it in JSON and on MQTT, which programs match. Home Assistant has the same ones.
    pub fn key(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Idle => "idle",
            Self::Heating => "heating",
            Self::Cooling => "cooling",
            Self::Opening => "opening",
            Self::Closing => "closing",
            Self::Stopped => "stopped",
        }
    }
}

/// The part of a reading that only some devices have.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Details {
    pub motion: Option<Motion>,
    /// Where a ramp or a cover is going.
    pub target: Option<ShownValue>,
    /// The quantity that a metered run has yet to give.
    pub to_go: Option<ShownValue>,
    /// A climate's sensor, by its id, with its value if that is known.
    pub measured: Option<(String, Option<ShownValue>)>,
    /// A PID's output, in percent.
    pub power: Option<u8>,
    pub gains: Option<Gains>,
    pub is_tuning: bool,
    /// It has `control = "pid"` and no gains yet, so it goes by its band.
    pub is_untuned: bool,
    /// The night's setpoint is in force.
    pub is_night: bool,
    /// A counter's rate, and its share of today.
    pub counted: Option<[ShownValue; 2]>,
}

/// Something that a climate, a cover, a ramp or a metered run has to report.
#[derive(Clone, Debug, PartialEq)]
pub enum ControlNews {
    /// The sensor with this id is unknown, so the climate's outputs are off.
    Blind(String),
    /// That sensor is known again.
    SeesAgain(String),
    /// `output` has been fully on for `within`, and `sensor` has come no closer to the setpoint.
    NoEffect {
        output: String,
        sensor: String,
        within: Duration,
    },
    Tuned(Gains),
    /// The autotune was given up, as the value did not cross the setpoint in this time.
    TuningStalled(Duration),
    /// The autotune was given up, as an output was kept from following it.
    TuningDisturbed,
    /// The cover has not reached the end stop with this id in this time.
    NotArrived {
        end_stop: String,
        within: Duration,
    },
    /// The input with this id has stopped the cover from closing, and it opens again.
    Obstructed(String),
    /// A move or a metered run has ended early, or could not begin.
    Interrupted(Arc<Refusal>),
    /// A cover, a ramp or a metered run has come to its end, with this value or quantity.
    Arrived(ShownValue),
    Dosed(ShownValue),
}

impl ControlNews {
    /// Whether somebody should look into it.
    pub fn is_alert(&self) -> bool {
        !matches!(
            self,
            Self::SeesAgain(_) | Self::Tuned(_) | Self::Arrived(_) | Self::Dosed(_)
        )
    }
}
