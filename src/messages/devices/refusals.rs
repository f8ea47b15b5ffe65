//! Why the gate refuses an order, and what guards or holds an output.

use serde_json::{Value as Json, json};

use crate::base::duration;
use crate::base::text::{json_number, shorten};
use crate::devices::{BarringRule, Guard, GuardStatus, Halted, Observation, Refusal, Rest};
use crate::messages::{ToJson, Words, clauses, each_and, in_english, say, show, stored, titled};

/// The whole answer: what stands in the way, the present values, the remedy, and when to try again.
impl Words for Refusal {
    fn words(&self) -> String {
        let reason = explanation(self);
        let text = match self {
            Self::OnlyWhile { wait: Some(_), .. } => {
                say!("{reason}, but not for long enough", reason)
            }
            Self::OnlyWhile { .. } => say!("{reason}; nothing overrides that", reason),
            Self::Ruled { .. } => say!(
                "{reason}; a person can pass that with --override, or \"override\": true",
                reason
            ),
            Self::Held { id, .. } => say!("{reason}; `pinward release {id}` ends that", reason, id),
            Self::Tripped { id, .. } => say!(
                "{reason}; check it, then switch it on or use `pinward release {id}`",
                reason,
                id
            ),
            _ => reason,
        };
        match self.wait() {
            Some(wait) => say!("{text}; try again in {wait}", text, wait = show(wait)),
            None => text,
        }
    }
}

/// The [`obstacle`], with the present values of what a guard reads.
pub fn explanation(refusal: &Refusal) -> String {
    let obstacle = obstacle(refusal);
    match refusal {
        Refusal::OnlyWhile { observed, .. } | Refusal::Ruled { observed, .. }
            if !observed.is_empty() =>
        {
            let facts: Vec<String> = observed.iter().map(Words::words).collect();
            say!("{obstacle}, and {facts}", obstacle, facts = clauses(&facts))
        }
        _ => obstacle,
    }
}

/// What stands in the way. For a guard or a hold, that is without the remedy and the present values.
fn obstacle(refusal: &Refusal) -> String {
    match refusal {
        Refusal::Stopped => Halted::Stopped.words(),
        Refusal::Closed => Halted::Closed.words(),
        Refusal::Removed => say!("the config has just changed; ask again"),
        Refusal::Overtaken => {
            say!("a newer request came in meanwhile; ask again if you still want this")
        }
        Refusal::Resting {
            off_for,
            needs,
            rest,
        } => {
            let (time, needs) = (show(*off_for), show(*needs));
            match rest {
                Rest::MinOff => say!("off for {time}, needs {needs} (min_off)", time, needs),
                Rest::AfterCutOff => say!(
                    "off for {time}, needs {needs} (the rest after a max_on cut-off)",
                    time,
                    needs
                ),
            }
        }
        Refusal::TooSoonOff { on_for, needs } => {
            say!(
                "on for {on_for}, needs {needs} (min_on)",
                on_for = show(*on_for),
                needs = show(*needs)
            )
        }
        Refusal::Interlocked {
            other,
            unknown: true,
        } => {
            say!(
                "not while {other} is in an unknown state (not_with); `pinward status` says why",
                other
            )
        }
        Refusal::Interlocked { other, .. } => {
            say!(
                "not while {other} is on (not_with); switch that off first",
                other
            )
        }
        Refusal::DeadTime { other, .. } => {
            say!("{other} has only just gone off (dead_time)", other)
        }
        Refusal::OnlyWhile { condition, .. } => {
            say!("it runs only while {condition} (only_while)", condition)
        }
        Refusal::Ruled { rules, safe, .. } => {
            let names: Vec<String> = rules.iter().map(Words::words).collect();
            say!(
                "it is kept {state} by {rules}",
                state = safe.words(),
                rules = each_and(&names)
            )
        }
        Refusal::Held { left, .. } => say!("it is held for another {left}", left = show(*left)),
        Refusal::Tripped {
            expectation: Some(expectation),
            ..
        } => {
            say!(
                "it has failed to bring about \"{expectation}\" (expect)",
                expectation
            )
        }
        Refusal::Tripped { .. } => say!("it has failed its expect"),
        Refusal::DailyLimit { limit, .. } => {
            say!(
                "it has used up its {limit} for these 24 hours (max_per_day)",
                limit = show(*limit)
            )
        }
        Refusal::DailyAmount { limit, .. } => say!(
            "it has given its {limit} for these 24 hours (max_per_day)",
            limit = limit.words()
        ),
        Refusal::Owned { owner } => say!("{owner} runs it; set that instead", owner),
        Refusal::LeftOff(left) => say!(
            "it was switched off by hand, and is left so for {left}",
            left = show(*left)
        ),
        Refusal::OfOutput(output, refusal) => titled(output, &obstacle(refusal)),
        Refusal::InputUnknown(input) => {
            say!(
                "it needs {input}, which is unknown; `pinward get {input}` says why",
                input
            )
        }
        Refusal::Obstructed(input) => {
            say!(
                "{input} says that something is in its way; clear that first",
                input
            )
        }
        Refusal::BothEndStops => say!("both its end stops are on; check them and their wiring"),
        Refusal::NoSetpoint => say!("it has no setpoint yet; set it to a number first"),
        Refusal::NotTunable => {
            say!("an autotune needs control = \"pid\" in the config, with no kp")
        }
        Refusal::TakesNoTime => say!("that takes no duration; leave it out"),
        Refusal::StillPressed => say!("its last pulse has not ended; wait, and look at its state"),
        Refusal::StillDosing => {
            say!("it is still giving the last quantity; wait for that, or switch it off first")
        }
        Refusal::FeedbackUnknown => {
            say!("its feedback input is unknown; use press to pulse it regardless")
        }
        Refusal::FixedLength(length) => say!(
            "a pulse always lasts {length}; leave out the duration",
            length = show(*length)
        ),
        Refusal::Unconfirmed(cause) => {
            say!(
                "it may or may not have happened: {cause}; look before you try again",
                cause
            )
        }
        Refusal::Hardware(fault) => say!("its state is unknown: {fault}", fault = fault.words()),
    }
}

impl Words for Observation {
    fn words(&self) -> String {
        match self {
            Self::Value {
                id,
                value: Some(value),
            } => say!("{device} is {state}", device = id, state = value.words()),
            Self::Value { id, value: None } => say!("{device} is unknown", device = id),
            Self::LastSeen { id, fact, ago } => say!(
                "{id} was last {fact} {ago} ago",
                id,
                fact = stored::state(fact),
                ago = show(*ago)
            ),
            Self::ClockNotTrusted => say!("the clock is not trusted"),
            Self::InDeadBand => say!("which is not yet clear of its dead band"),
            Self::UnreadableRule { id, problem } => {
                say!("rule {id} cannot be read: {problem}", id, problem)
            }
        }
    }
}

/// `rule 2 (when tank < 10 then pump off)`.
impl Words for BarringRule {
    fn words(&self) -> String {
        say!(
            "rule {id} ({text})",
            id = self.id,
            text = shorten(&self.text, 120)
        )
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
            Self::Owner(owner) => say!("run by {owner}", owner),
            Self::Rule(rule) => rule.words(),
            Self::MoreRules(count) => say!("{count} more rules", count),
        }
    }
}

/// What stands in an output's way now, like `held for 3d`.
pub fn obstacles(status: &GuardStatus) -> Vec<String> {
    let mut obstacles = Vec::new();
    if let Some(left) = status.held {
        obstacles.push(say!("held for {left}", left = show(left)));
    }
    if let Some(refusal) = &status.blocked {
        obstacles.push(say!("blocked: {refusal}", refusal = obstacle(refusal)));
    }
    obstacles
}

/// An object, with only the keys that have something to say.
impl ToJson for GuardStatus {
    fn to_json(&self) -> Json {
        let _english = in_english();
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
