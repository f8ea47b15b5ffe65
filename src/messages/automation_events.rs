//! What rules and schedules report and alert as they run.

use super::Words;
use super::devices::describe_grant;
use super::schedules::{clock_remedy, task};
use crate::base::duration::show;
use crate::base::text::shorten;
use crate::events::{BrokenRule, RuleNews, RunFailure, ScheduleNews};

impl Words for RuleNews {
    fn words(&self) -> String {
        rule_news(self, true)
    }
}

/// With `names_rule`, a change or a refusal ends in the rule that it is from. The test of one rule leaves that out.
pub(super) fn rule_news(news: &RuleNews, names_rule: bool) -> String {
    let from = |rule: &str| {
        if names_rule {
            format!(" (rule {rule})")
        } else {
            String::new()
        }
    };
    match news {
        RuleNews::Switched {
            rule,
            output,
            grant,
        } => match output.get() {
            Some(device) => format!(
                "{}: {}{}",
                device.title(),
                describe_grant(device, *grant),
                from(rule)
            ),
            None => String::new(),
        },
        RuleNews::NotSwitched {
            rule,
            output,
            refusal,
            gives_up,
        } => {
            let Some(device) = output.get() else {
                return String::new();
            };
            let reason = match refusal {
                Some(refusal) => refusal.words(),
                None => kept_safe(&device.id),
            };
            let from = if *gives_up {
                format!(" (rule {rule}, which does not try again)")
            } else {
                from(rule)
            };
            format!("{}: {reason}{from}", device.title())
        }
        RuleNews::Spinning {
            rule,
            times,
            within,
            pause,
        } => format!(
            "Rule {rule} fired {times} times in {}, so it is paused for {}, with its outputs safe; look for a \
             loop with `pinward rule list`, or give it a cooldown",
            show(*within),
            show(*pause)
        ),
        RuleNews::Unknown {
            title,
            rules,
            sets_a_control,
        } => {
            let (problem, remedy) = match title {
                Some(title) => (format!("{title} is unknown"), "check it and its wiring"),
                None => (
                    "The clock is not trusted".into(),
                    "let it synchronise, or vouch for it",
                ),
            };
            let outcome = if *sets_a_control {
                "the climates, covers and values that its rules set stay as they are, and other outputs go to their safe state"
            } else {
                "what depends on it is put in its safe state"
            };
            format!(
                "{problem}, so {outcome}{}; {remedy}",
                from(&rules.join(", "))
            )
        }
        RuleNews::KnownAgain { title } => {
            format!(
                "{} is known again, and its rules go on",
                title.as_deref().unwrap_or("The time")
            )
        }
        RuleNews::Broken { first, more: 0 } => first.words(),
        RuleNews::Broken { first, more } => format!("{} ({more} more like it)", first.words()),
        RuleNews::Missed {
            rule,
            text,
            at,
            made_safe,
        } => {
            let sequel = if made_safe.is_empty() {
                "It was not run late.".into()
            } else {
                format!(
                    "It has now made {} safe, and done nothing else.",
                    made_safe.join(", ")
                )
            };
            format!(
                "Rule {rule} ({text}) missed its time, {at}: the daemon was not running, or the clock jumped or was \
                 not trusted. {sequel}"
            )
        }
        RuleNews::Answered { rule, reply } => format!("Rule {rule} asked the agent: {reply}"),
        RuleNews::NotAnswered { rule, reason } => format!("Rule {rule} got no answer: {reason}"),
    }
}

/// Why a rule may not start the output `id`, though the gate would let it.
pub(super) fn kept_safe(id: &str) -> String {
    format!("another rule keeps {id} in its safe state")
}

impl Words for BrokenRule {
    fn words(&self) -> String {
        let Self {
            id,
            problem,
            held_outputs,
        } = self;
        let effect = if held_outputs.is_empty() {
            String::new()
        } else {
            format!(", and holds {} in the safe state", held_outputs.join(", "))
        };
        format!(
            "rule {id} is not running{effect}: {problem}; mend the config, or use `pinward rule remove {id}`"
        )
    }
}

impl Words for ScheduleNews {
    fn words(&self) -> String {
        match self {
            Self::Done { id, result } => format!("Schedule {id}: {result}"),
            Self::NotDone {
                id,
                steps,
                text,
                failure,
                result,
            } => {
                let task = shorten(&task(steps, text), 200);
                let failure = match failure {
                    RunFailure::Failed => "failed",
                    RunFailure::Cancelled => "cancelled",
                    RunFailure::Skipped => "skipped",
                };
                format!(
                    "Schedule {id} ({task}) {failure}: {result} (`pinward cron run {id}` runs it now)"
                )
            }
            Self::Broken { id, problem } => {
                format!(
                    "Schedule {id} cannot run: {problem}. Mend that, or use `pinward cron remove {id}`."
                )
            }
            Self::ClockNotTrusted => format!(
                "The clock is not trusted, so schedules by the calendar are held, or run on elapsed time if they have \
                 opted to: {}.",
                clock_remedy()
            ),
            Self::ClockTrusted => {
                "The clock is trusted now, and schedules by the calendar go on.".into()
            }
        }
    }
}
