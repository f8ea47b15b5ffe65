//! Why the gate refuses an order, and what guards or holds an output.

use serde_json::{Value as Json, json};

use crate::base::duration::{self, show};
use crate::base::text::{json_number, shorten};
use crate::devices::{BarringRule, Guard, GuardStatus, Halted, Observation, Refusal, Rest};
use crate::messages::{ToJson, Words};

/// The whole answer: what stands in the way, the present values, the remedy, and when to try again.
impl Words for Refusal {
    fn words(&self) -> String {
        let explanation = explanation(self);
        let text = match self {
            Self::OnlyWhile { wait: Some(_), .. } => explanation + ", but not for long enough",
            Self::OnlyWhile { .. } => explanation + "; nothing overrides that",
            Self::Ruled { .. } => {
                explanation + "; a person can pass that with --override, or \"override\": true"
            }
            Self::Held { id, .. } => format!("{explanation}; `pinward release {id}` ends that"),
            Self::Tripped { id, .. } => {
                format!("{explanation}; check it, then switch it on or use `pinward release {id}`")
            }
            _ => explanation,
        };
        match self.wait() {
            Some(wait) => format!("{text}; try again in {}", show(wait)),
            None => text,
        }
    }
}

/// The [`obstacle`], with the present values of what a guard reads.
pub fn explanation(refusal: &Refusal) -> String {
    let mut text = obstacle(refusal);
    if let Refusal::OnlyWhile { observed, .. } | Refusal::Ruled { observed, .. } = refusal {
        for (index, observation) in observed.iter().enumerate() {
            text += if index == 0 { ", and " } else { ", " };
            text += &observation.words();
        }
    }
    text
}

/// What stands in the way. For a guard or a hold, that is without the remedy and the present values.
fn obstacle(refusal: &Refusal) -> String {
    match refusal {
        Refusal::Stopped => Halted::Stopped.to_string(),
        Refusal::Closed => Halted::Closed.to_string(),
        Refusal::Removed => "the config has just changed; ask again".into(),
        Refusal::Overtaken => {
            "a newer request came in meanwhile; ask again if you still want this".into()
        }
        Refusal::Resting {
            off_for,
            needs,
            rest,
        } => {
            let limit = match rest {
                Rest::MinOff => "min_off",
                Rest::AfterCutOff => "the rest after a max_on cut-off",
            };
            format!(
                "off for {}, needs {} ({limit})",
                show(*off_for),
                show(*needs)
            )
        }
        Refusal::TooSoonOff { on_for, needs } => {
            format!("on for {}, needs {} (min_on)", show(*on_for), show(*needs))
        }
        Refusal::Interlocked {
            other,
            unknown: true,
        } => {
            format!(
                "not while {other} is in an unknown state (not_with); `pinward status` says why"
            )
        }
        Refusal::Interlocked { other, .. } => {
            format!("not while {other} is on (not_with); switch that off first")
        }
        Refusal::DeadTime { other, .. } => format!("{other} has only just gone off (dead_time)"),
        Refusal::OnlyWhile { condition, .. } => {
            format!("it runs only while {condition} (only_while)")
        }
        Refusal::Ruled { rules, safe, .. } => {
            let names: Vec<String> = rules.iter().map(Words::words).collect();
            format!("it is kept {} by {}", safe.words(), names.join(" and "))
        }
        Refusal::Held { left, .. } => format!("it is held for another {}", show(*left)),
        Refusal::Tripped {
            expectation: Some(expectation),
            ..
        } => {
            format!("it has failed to bring about \"{expectation}\" (expect)")
        }
        Refusal::Tripped { .. } => "it has failed its expect".into(),
        Refusal::DailyLimit { limit, .. } => {
            format!(
                "it has used up its {} for these 24 hours (max_per_day)",
                show(*limit)
            )
        }
        Refusal::DailyAmount { limit, .. } => format!(
            "it has given its {} for these 24 hours (max_per_day)",
            limit.words()
        ),
        Refusal::Owned { owner } => format!("{owner} runs it; set that instead"),
        Refusal::LeftOff(left) => format!(
            "it was switched off by hand, and is left so for {}",
            show(*left)
        ),
        Refusal::OfOutput(output, refusal) => format!("{output}: {}", obstacle(refusal)),
        Refusal::InputUnknown(input) => {
            format!("it needs {input}, which is unknown; `pinward get {input}` says why")
        }
        Refusal::Obstructed(input) => {
            format!("{input} says that something is in its way; clear that first")
        }
        Refusal::BothEndStops => "both its end stops are on; check them and their wiring".into(),
        Refusal::NoSetpoint => "it has no setpoint yet; set it to a number first".into(),
        Refusal::NotTunable => {
            "an autotune needs control = \"pid\" in the config, with no kp".into()
        }
        Refusal::TakesNoTime => "that takes no duration; leave it out".into(),
        Refusal::StillPressed => "its last pulse has not ended; wait, and look at its state".into(),
        Refusal::StillDosing => {
            "it is still giving the last quantity; wait for that, or switch it off first".into()
        }
        Refusal::FeedbackUnknown => {
            "its feedback input is unknown; use press to pulse it regardless".into()
        }
        Refusal::FixedLength(length) => format!(
            "a pulse always lasts {}; leave out the duration",
            show(*length)
        ),
        Refusal::Unconfirmed(cause) => {
            format!("it may or may not have happened: {cause}; look before you try again")
        }
        Refusal::Hardware(fault) => format!("its state is unknown: {}", fault.words()),
    }
}

impl Words for Observation {
    fn words(&self) -> String {
        match self {
            Self::Value {
                id,
                value: Some(value),
            } => format!("{id} is {}", value.words()),
            Self::Value { id, value: None } => format!("{id} is unknown"),
            Self::LastSeen { id, fact, ago } => format!("{id} was last {fact} {} ago", show(*ago)),
            Self::ClockNotTrusted => "the clock is not trusted".into(),
            Self::InDeadBand => "which is not yet clear of its dead band".into(),
            Self::UnreadableRule { id, problem } => format!("rule {id} cannot be read: {problem}"),
        }
    }
}

/// `rule 2 (when tank < 10 then pump off)`.
impl Words for BarringRule {
    fn words(&self) -> String {
        format!("rule {} ({})", self.id, shorten(&self.text, 120))
    }
}

/// `only_while tank > 10`.
impl Words for Guard {
    fn words(&self) -> String {
        match self {
            Self::OnlyWhile(condition) => format!("only_while {condition}"),
            Self::Expect(expectation) => format!("expect {expectation}"),
            Self::MaxPerDay(limit) => format!("max_per_day {}", show(*limit)),
            Self::MaxAmountPerDay(limit) => format!("max_per_day {}", limit.words()),
            Self::Owner(owner) => format!("run by {owner}"),
            Self::Rule(rule) => rule.words(),
            Self::MoreRules(count) => format!("{count} more rules"),
        }
    }
}

/// What stands in an output's way now, like `held for 3d`.
pub fn obstacles(status: &GuardStatus) -> Vec<String> {
    let mut obstacles = Vec::new();
    if let Some(left) = status.held {
        obstacles.push(format!("held for {}", show(left)));
    }
    if let Some(refusal) = &status.blocked {
        obstacles.push(format!("blocked: {}", obstacle(refusal)));
    }
    obstacles
}

/// An object, with only the keys that have something to say.
impl ToJson for GuardStatus {
    fn to_json(&self) -> Json {
        let mut object = json!({});
        if !self.guards.is_empty() {
            object["guards"] = self.guards.iter().map(Words::words).collect();
        }
        if let Some(refusal) = &self.blocked {
            object["blocked"] = obstacle(refusal).into();
        }
        if let Some(left) = self.held {
            object["held_s"] = duration::to_json(left);
        }
        if self.tripped {
            object["tripped"] = true.into();
        }
        if let Some(left) = self.left_today {
            object["left_today_s"] = duration::to_json(left);
        }
        if let Some(left) = self.amount_left_today {
            object["left_today"] = json_number(left);
        }
        object
    }
}
