//! The answer to "is everything OK?": a verdict, and then each reason for it.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::devices::explanation;
use super::phrases::show;
use super::{ToJson, Words, say};
use crate::automation::rules::RuleState;
use crate::base::text::shorten;
use crate::devices::{DeviceFault, Refusal, ShownValue};
use crate::events::RoutineNews;

/// The most reasons that are told in words. The JSON has all.
const MOST_TOLD: usize = 20;

/// What `check` has found, and how many things it has looked at.
#[derive(Default)]
pub struct Verdict {
    pub findings: Vec<Finding>,
    pub devices: usize,
    pub rules: usize,
    pub schedules: usize,
    pub routines: usize,
}

/// One reason why not all is well. A bare `String` is a device's title, unless the variant says otherwise.
pub enum Finding {
    /// The emergency stop is on.
    Stopped,
    Unknown(String, Option<DeviceFault>),
    /// A climate is on, and its sensor, whose title comes second, is unknown.
    Blind(String, String),
    FarFromSetpoint {
        title: String,
        measured: ShownValue,
        setpoint: ShownValue,
    },
    NearlyEmpty(String, ShownValue),
    /// An input that tells of smoke, a leak or the like is on.
    Alarm(String),
    /// With what is left of the hold.
    Held(String, Duration),
    /// A guard, a rule or a limit keeps the output from starting. It may be held as well.
    Barred {
        title: String,
        refusal: Refusal,
        held: Option<Duration>,
        is_problem: bool,
    },
    /// The condition of a rule that sends an alert holds now.
    Alerting {
        id: String,
        text: String,
    },
    RuleStuck {
        id: String,
        state: RuleState,
    },
    /// There are rules or schedules, and nothing runs them.
    NoDaemon,
    /// A schedule waits for the clock.
    ClockNotTrusted,
    /// With its id.
    ScheduleFails(i64),
    /// With its name.
    RoutineWaits(String),
    RoutineFailed(RoutineNews),
    /// One of the problems of `status`, which is worded where it arises.
    OfDaemon(String),
    /// There is a problem with something that the sender may not see.
    Hidden,
}

impl Finding {
    /// False for what is only held back, as somebody meant it to be.
    pub fn is_problem(&self) -> bool {
        match self {
            Self::Barred { is_problem, .. } => *is_problem,
            Self::Held(..) | Self::RoutineWaits(_) => false,
            _ => true,
        }
    }
}

impl Verdict {
    /// Adds `finding`, unless it is one that several rules or schedules share and is there already.
    pub fn add(&mut self, finding: Finding) {
        let is_shared = matches!(finding, Finding::NoDaemon | Finding::ClockNotTrusted);
        let kind = std::mem::discriminant(&finding);
        if !is_shared
            || !self
                .findings
                .iter()
                .any(|it| std::mem::discriminant(it) == kind)
        {
            self.findings.push(finding);
        }
    }

    fn reasons(&self, problems: bool) -> Vec<String> {
        let findings = self
            .findings
            .iter()
            .filter(|it| it.is_problem() == problems);
        findings.map(Words::words).collect()
    }
}

impl Words for Finding {
    fn words(&self) -> String {
        match self {
            Self::Stopped => {
                say!("The emergency stop is on. The owner lifts it with `pinward estop resume`.")
            }
            Self::Unknown(name, Some(cause)) => {
                say!("{name} is unknown: {cause}.", name, cause = cause.words())
            }
            Self::Unknown(name, None) => say!("{name} has no reading.", name),
            Self::Blind(name, sensor) => say!(
                "{name} cannot keep its setpoint, as {sensor} is unknown.",
                name,
                sensor
            ),
            Self::FarFromSetpoint {
                title,
                measured,
                setpoint,
            } => say!(
                "{name} is at {value}, far from its setpoint of {setpoint}.",
                name = title,
                value = measured.words(),
                setpoint = setpoint.words()
            ),
            Self::NearlyEmpty(name, value) => say!(
                "{name} is nearly empty, at {value}.",
                name,
                value = value.words()
            ),
            Self::Alarm(name) => say!("{name} is raising an alarm.", name),
            Self::Held(name, left) => say!(
                "{name} is held for another {time}.",
                name,
                time = show(*left)
            ),
            Self::Barred {
                title,
                refusal,
                held,
                ..
            } => {
                let mut text = say!(
                    "{name} is blocked: {reason}.",
                    name = title,
                    reason = explanation(refusal)
                );
                if let Some(left) = held {
                    text += " ";
                    text += &Self::Held(title.clone(), *left).words();
                }
                text
            }
            Self::Alerting { id, text } => say!(
                "The alert of rule {id} applies now: {rule}",
                id,
                rule = shorten(text, 160)
            ),
            Self::RuleStuck { id, state } => say!(
                "Rule {id} cannot do its work: {state}.",
                id,
                state = state.words()
            ),
            Self::NoDaemon => say!(
                "No daemon is running, so rules and schedules do nothing. Start it with `pinward daemon`."
            ),
            Self::ClockNotTrusted => {
                say!("The clock is not trusted, so schedules that go by the calendar wait.")
            }
            Self::ScheduleFails(id) => say!(
                "Schedule {id} is failing. `pinward cron list` says why.",
                id
            ),
            Self::RoutineWaits(name) => say!("Routine {name} waits for a yes.", name),
            Self::RoutineFailed(news) => news.words(),
            Self::OfDaemon(problem) => problem.clone(),
            Self::Hidden => say!("Something that you may not see needs the owner's attention."),
        }
    }
}

impl Words for Verdict {
    fn words(&self) -> String {
        let (mut reasons, held_back) = (self.reasons(true), self.reasons(false));
        let mut text = match (reasons.len(), held_back.len()) {
            (0, 0) => say!(
                "All is well. I checked the emergency stop, the connections, and the devices ({devices}), rules ({rules}), schedules ({schedules}) and routines ({routines}).",
                devices = self.devices,
                rules = self.rules,
                schedules = self.schedules,
                routines = self.routines
            ),
            (0, 1) => say!("Nothing has failed, but one thing is held back."),
            (0, count) => say!(
                "Nothing has failed, but {count} things are held back.",
                count
            ),
            (1, _) => say!("One thing needs attention."),
            (count, _) => say!("{count} things need attention.", count),
        };
        let problems = reasons.len();
        reasons.extend(held_back);
        for (place, reason) in reasons.iter().enumerate().take(MOST_TOLD) {
            if place == problems && problems > 0 {
                text += "\n";
                text += &say!("Also held back:");
            }
            text += &format!("\n- {reason}");
        }
        if let Some(count @ 1..) = reasons.len().checked_sub(MOST_TOLD) {
            text += "\n";
            text += &say!("`pinward check --json` has the rest ({count}).", count);
        }
        text
    }
}

impl ToJson for Verdict {
    fn to_json(&self) -> Json {
        let (problems, held_back) = (self.reasons(true), self.reasons(false));
        let verdict = match (problems.is_empty(), held_back.is_empty()) {
            (false, _) => "attention",
            (true, false) => "held_back",
            (true, true) => "well",
        };
        json!({
            "verdict": verdict,
            "problems": problems,
            "held_back": held_back,
            "checked": {"devices": self.devices, "rules": self.rules, "schedules": self.schedules, "routines": self.routines},
            "reply": self.words(),
        })
    }
}
