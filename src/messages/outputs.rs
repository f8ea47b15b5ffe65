//! The receipts of `set`, `hold` and `release`, and the questions that come before some of them.

use std::time::Duration;

use super::devices::{
    describe_grant, describe_level, describe_reading, describe_setting, explanation,
};
use super::phrases::joined;
pub use super::phrases::titled;
use super::{Words, and_also, each_and, say, show};
use crate::automation::schedules::ScheduleError;
use crate::base::text::quoted;
use crate::devices::{
    BadValue, BarringRule, Device, DeviceKind, Grant, GuardStatus, Reading, Refusal, Setting,
};
use crate::gate::{PinError, SaveError};

/// Why an output, a pin or a board was not changed. It is said after that thing's title.
pub enum OutputProblem {
    BadValue(BadValue),
    /// It is an input or a sensor.
    OnlyRead(&'static DeviceKind),
    /// It is a number or a mode, which runs nothing.
    NothingToHold(&'static DeviceKind),
    StateUnknown,
    HoldNeedsEnd,
    ReleaseTakesNoTime,
    OnlyAPersonReleases,
    /// The gate has refused it. A hold still counts then, for the time in `held`.
    Refused {
        refusal: Box<Refusal>,
        held: Option<Duration>,
        unsaved: Option<SaveError>,
    },
    /// A schedule has met this rule, and may not pass it.
    KeptSafeBy(BarringRule),
    HeldSinceQuestion,
    /// With the rule's id.
    RuleSinceQuestion(String),
    /// The pin has a device, or cannot be an output.
    UnusablePin(PinError),
    /// With the value as it was given.
    NotALevel(String),
    PinRefused(PinError),
    SketchTooLong,
}

impl OutputProblem {
    pub fn refused(refusal: Refusal) -> Self {
        Self::Refused {
            refusal: Box::new(refusal),
            held: None,
            unsaved: None,
        }
    }

    /// Whether the request itself makes no sense, as opposed to being refused.
    pub fn is_mistake(&self) -> bool {
        matches!(
            self,
            Self::BadValue(_)
                | Self::OnlyRead(_)
                | Self::NothingToHold(_)
                | Self::StateUnknown
                | Self::HoldNeedsEnd
                | Self::ReleaseTakesNoTime
                | Self::UnusablePin(_)
                | Self::NotALevel(_)
        )
    }
}

impl Words for OutputProblem {
    fn words(&self) -> String {
        match self {
            Self::BadValue(problem) => problem.words(),
            Self::OnlyRead(kind) => {
                say!("this {kind} is only read; name an output", kind = kind.name)
            }
            Self::NothingToHold(kind) => say!(
                "a {kind} runs nothing, so it has no holds; hold the output instead",
                kind = kind.name
            ),
            Self::StateUnknown => say!("its state is unknown; say on or off"),
            Self::HoldNeedsEnd => say!("a hold needs an end; give it a time, like 3d"),

            Self::ReleaseTakesNoTime => say!("a hold is released at once; leave out the time"),
            Self::OnlyAPersonReleases => say!("only a person ends a hold"),
            Self::Refused {
                refusal,
                held,
                unsaved,
            } => {
                let mut text = refusal.words();
                if let Some(left) = held {
                    text = say!(
                        "{text}. It is held for {time} all the same",
                        text,
                        time = show(*left)
                    );
                }
                but(text, unsaved.as_ref())
            }
            Self::KeptSafeBy(rule) => {
                say!(
                    "rule {id} ({text}) keeps it in its safe state; see `pinward rule list`",
                    id = rule.id,
                    text = rule.text
                )
            }
            Self::HeldSinceQuestion => {
                say!("since the question, it has been held; ask again to end that")
            }
            Self::RuleSinceQuestion(id) => {
                say!(
                    "since the question, rule {id} keeps it in its safe state; ask again to override that",
                    id
                )
            }
            Self::UnusablePin(problem) | Self::PinRefused(problem) => problem.words(),
            Self::NotALevel(value) => say!(
                "{value} is not a value for a pin; use high or low",
                value = quoted(value)
            ),
            Self::SketchTooLong => {
                say!("the sketch is over 16 KiB; save it, and use `pinward flash NAME FILE`")
            }
        }
    }
}

fn but(text: String, unsaved: Option<&SaveError>) -> String {
    match unsaved {
        Some(problem) => say!("{text}. But {problem}", text, problem = problem.words()),
        None => text,
    }
}

/// What an order passes: rules that want something else, a hold, or a failed `expect`.
pub struct Passing<'a> {
    pub rules: &'a [BarringRule],
    /// How long the rules give way.
    pub span: Duration,
    pub guarding: &'a GuardStatus,
}

/// Each like `this overrides rule 2 (when …) for 1h`.
fn effects(passing: Option<Passing>) -> Vec<String> {
    let mut effects = Vec::new();
    let Some(Passing {
        rules,
        span,
        guarding,
    }) = passing
    else {
        return effects;
    };
    if !rules.is_empty() {
        let names: Vec<String> = rules.iter().map(Words::words).collect();
        let (names, span) = (each_and(&names), show(span));
        effects.push(say!(
            "this overrides {names} for {span}, or until the rules want something else",
            names,
            span
        ));
    }
    effects.extend(guarding.held.map(|left| {
        say!(
            "this ends its hold, which had {left} left",
            left = show(left)
        )
    }));
    if guarding.tripped {
        effects.push(say!("this gives it another try at its expect"));
    }
    effects
}

pub fn titled_reading(device: &Device, reading: &Reading) -> String {
    titled(&device.title(), &describe_reading(device, reading))
}

/// A line for each device with the values in a column, and its guards under it.
pub fn table_of_readings(rows: &[(&Device, &Reading)]) -> String {
    let width = rows
        .iter()
        .map(|(device, _)| device.id.chars().count())
        .max()
        .unwrap_or(0);
    let mut lines = Vec::new();
    for (device, reading) in rows {
        lines.push(format!(
            "{:width$}  {}",
            device.id,
            describe_reading(device, reading)
        ));
        lines.extend(reading.guarding.guards.iter().map(|guard| {
            format!(
                "{:width$}    {}",
                "",
                say!("guard: {guard}", guard = guard.words())
            )
        }));
    }
    lines.join("\n")
}

pub fn granted(
    device: &Device,
    grant: Grant,
    unsaved: Option<&SaveError>,
    passing: Option<Passing>,
) -> String {
    let text = but(
        titled(&device.title(), &describe_grant(device, grant)),
        unsaved,
    );
    effects(passing)
        .iter()
        .fold(text, |text, effect| and_also(&text, effect))
}

pub fn released(device: &Device, was_held: bool, reading: &Reading) -> String {
    let is_safe = device.kind.is_output() && reading.value == Some(device.value_at(device.safe));
    let state = match reading.remaining.filter(|_| is_safe) {
        Some(left) => say!(
            "{state} until its paused run goes on, in {left}",
            state = describe_level(device, device.safe),
            left = show(left)
        ),
        None => describe_reading(device, reading),
    };
    let outcome = if was_held {
        say!("released; it is {state}", state)
    } else {
        say!("was not held; it is {state}", state)
    };
    titled(&device.title(), &outcome)
}

/// The line above the question, for a refusal that a person can pass.
pub fn why_a_yes_is_needed(device: &Device, refusal: &Refusal) -> String {
    titled(&device.title(), &explanation(refusal))
}

pub fn proposed_setting(
    device: &Device,
    setting: Setting,
    length: Option<Duration>,
    passing: Option<Passing>,
) -> String {
    let mut change = describe_setting(device, setting);
    if let Some(length) = length.filter(|_| setting != Setting::Press) {
        change = say!("{state} for {time}", state = change, time = show(length));
    }
    let effects = effects(passing);
    if !effects.is_empty() {
        change += &format!(" ({})", joined(&effects, &and_also));
    }
    titled(&device.title(), &change)
}

pub fn proposed_hold(device: &Device, length: Duration) -> String {
    say!(
        "{device}: {state}, and held for {time}",
        device = device.title(),
        state = device
            .safe_setting()
            .map(|safe| describe_setting(device, safe))
            .unwrap_or_default(),
        time = show(length)
    )
}

pub fn not_held(device: &str, problem: &ScheduleError) -> String {
    say!(
        "{device} was not held: {problem}",
        device,
        problem = problem.words()
    )
}

pub fn proposed_release(device: &Device) -> String {
    titled(&device.title(), &say!("an end to its hold"))
}

/// For a climate that has been set with no daemon running.
pub fn needs_the_daemon(receipt: &str) -> String {
    say!(
        "{receipt}; only the daemon keeps a setpoint, so start `pinward daemon`",
        receipt
    )
}

/// For an output that a climate runs, after somebody has switched it off.
pub fn left_off_by(receipt: &str, owner: &Device, span: Duration) -> String {
    say!(
        "{receipt}; {owner} may switch it on again in {time}, unless you set {owner} off",
        receipt,
        owner = owner.id,
        time = show(span)
    )
}

/// For a command that has switched something on with no daemon running. `running` has a line for each such output.
pub fn staying_to_hold(running: &[String]) -> String {
    format!(
        "No daemon is running, so this command stays and holds the output. Ctrl-C makes it safe.\n  {}",
        running.join("\n  ")
    )
}
