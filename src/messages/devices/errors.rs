//! Unknown devices, bad values, faults, and the errors of the gate's other calls.

use crate::devices::{BadValue, DeviceFault, NoSuchDevice};
use crate::gate::{NotSimulated, PinError, SaveError, Unconfirmed};
use crate::messages::Words;

impl Words for NoSuchDevice {
    fn words(&self) -> String {
        self.to_string()
    }
}

impl Words for BadValue {
    fn words(&self) -> String {
        self.to_string()
    }
}

impl Words for SaveError {
    fn words(&self) -> String {
        self.to_string()
    }
}

impl Words for DeviceFault {
    fn words(&self) -> String {
        let text = match self {
            Self::NoBroker => {
                "it is on MQTT, which needs the daemon and its broker; `pinward status` shows both"
            }
            Self::NoForecast => "no forecast has been fetched yet; only the daemon does that",
            Self::Rewiring => "it is being rewired; try again in a moment",
            Self::Hung => "Pinward hung, so the output was made safe",
            Self::NotConfirmedSafe => "it has not confirmed its safe state",
            Self::NotConfirmedOn(topic) => {
                return format!("it has not confirmed a command on {topic}");
            }
            Self::Follows(id) => return format!("{id} is unknown"),
            Self::NoResult => "its formula has no result for the present values",
            Self::PositionUnknown => "it has not been seen at an end; open or close it fully",
            Self::Reported(cause) => cause,
        };
        text.into()
    }
}

impl Words for NotSimulated {
    fn words(&self) -> String {
        "it is really wired or worked out, so it cannot be simulated; that needs board = \"sim\", and no peripheral".into()
    }
}

impl Words for PinError {
    fn words(&self) -> String {
        match self {
            Self::BelongsToDevice { title, id } => {
                format!("it belongs to {title}; ask for {id} by name, so that its limits hold")
            }
            Self::BelongsToBus(bus) => format!("it belongs to {bus}; use another pin"),
            Self::Refused(refusal) => refusal.words(),
            Self::Hardware(cause) => cause.clone(),
        }
    }
}

impl Words for Unconfirmed {
    fn words(&self) -> String {
        match self {
            Self::Output(title) => title.clone(),
            Self::Pin(name) => format!("pin {name}"),
        }
    }
}
