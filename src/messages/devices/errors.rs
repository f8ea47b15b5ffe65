//! Unknown devices, bad values, faults, and the errors of the gate's other calls.

use crate::base::text::{nearest, quoted};
use crate::devices::{BadValue, DeviceFault, Halted, NoSuchDevice, Range, UNBOUNDED, ValueProblem};
use crate::gate::{NotSimulated, PinError, SaveError, Unconfirmed};
use crate::messages::{Words, listed, locale, say};

impl Words for NoSuchDevice {
    fn words(&self) -> String {
        let (word, ids) = (quoted(&self.word), listed(&self.ids));
        let known: Vec<&str> = self.ids.iter().map(String::as_str).collect();
        match nearest(&self.word, &known) {
            Some(near) => say!(
                "unknown device {word}; did you mean \"{near}\"? The devices are: {ids}",
                word,
                near,
                ids
            ),
            None if known.is_empty() => {
                say!("unknown device {word}; the config declares none", word)
            }
            None => say!("unknown device {word}; use one of: {ids}", word, ids),
        }
    }
}

/// The English is shared with the config's errors, and each kind of device has its own. A translation is more general.
impl Words for BadValue {
    fn words(&self) -> String {
        if locale::active().is_none() {
            return self.to_string();
        }
        let word = quoted(&self.word);
        match (self.problem, self.range, &self.takes) {
            (ValueProblem::ReadOnly, ..) => say!(
                "this {kind} is only read; name an output",
                kind = self.kind.name
            ),
            (ValueProblem::NoQuantity, ..) => {
                say!("{word} is not a quantity that it can give", word)
            }
            (ValueProblem::Ambiguous | ValueProblem::NoRamp | ValueProblem::NotSimulated, ..)
            | (ValueProblem::Unknown, None, None) => {
                say!("{word} is not a value that it takes", word)
            }
            (_, Some(range), _) => say!(
                "{word} is not a value that it takes; use {choices}",
                word,
                choices = range.words()
            ),
            (.., Some(choices)) => say!(
                "{word} is not a value that it takes; use {choices}",
                word,
                choices
            ),
            _ => say!(
                "{word} is out of range; use a whole number from 0 to 100",
                word
            ),
        }
    }
}

impl Words for Range {
    fn words(&self) -> String {
        let (min, max) = (self.min, self.max);
        let number = match (min > -UNBOUNDED, max < UNBOUNDED) {
            (true, true) => say!("a number from {min} up to {max}", min, max),
            (true, false) => say!("a number from {min}", min),
            (false, true) => say!("a number up to {max}", max),
            (false, false) => say!("a number"),
        };
        match self.step {
            Some(step) => say!("{number} in steps of {step}", number, step),
            None => number,
        }
    }
}

impl Words for Halted {
    fn words(&self) -> String {
        match self {
            Self::Stopped => {
                say!("the emergency stop is on; the owner lifts it with `pinward estop resume`")
            }
            Self::Closed => say!("Pinward is shutting down; try again when it is back"),
        }
    }
}

impl Words for SaveError {
    fn words(&self) -> String {
        self.to_string()
    }
}

impl Words for DeviceFault {
    fn words(&self) -> String {
        match self {
            Self::NoBroker => say!(
                "it is on MQTT, which needs the daemon and its broker; `pinward status` shows both"
            ),
            Self::NoForecast => say!("no forecast has been fetched yet; only the daemon does that"),
            Self::Rewiring => say!("it is being rewired; try again in a moment"),
            Self::Hung => say!("Pinward hung, so the output was made safe"),
            Self::NotConfirmedSafe => say!("it has not confirmed its safe state"),
            Self::NotConfirmedOn(topic) => {
                say!("it has not confirmed a command on {topic}", topic)
            }
            Self::Follows(id) => say!("{device} is unknown", device = id),
            Self::NoResult => say!("its formula has no result for the present values"),
            Self::PositionUnknown => say!("it has not been seen at an end; open or close it fully"),
            Self::Reported(cause) => cause.clone(),
        }
    }
}

impl Words for NotSimulated {
    fn words(&self) -> String {
        say!(
            "it is really wired or worked out, so it cannot be simulated; that needs board = \"sim\", and no peripheral"
        )
    }
}

impl Words for PinError {
    fn words(&self) -> String {
        match self {
            Self::BelongsToDevice { title, id } => {
                say!(
                    "it belongs to {title}; ask for {id} by name, so that its limits hold",
                    title,
                    id
                )
            }
            Self::BelongsToBus(bus) => say!("it belongs to {bus}; use another pin", bus),
            Self::Refused(refusal) => refusal.words(),
            Self::Hardware(cause) => cause.clone(),
        }
    }
}

impl Words for Unconfirmed {
    fn words(&self) -> String {
        match self {
            Self::Output(title) => title.clone(),
            Self::Pin(name) => say!("pin {pin}", pin = name),
        }
    }
}
