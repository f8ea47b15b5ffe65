//! What rules and schedules report and alert as they run.

use super::devices::describe_grant;
use super::schedules::{clock_remedy, task};
use super::{Words, and_also, date, listed, say, show, titled};
use crate::base::text::shorten;
use crate::events::{BrokenRule, RuleNews, RunFailure, ScheduleNews};

impl Words for RuleNews {
    fn words(&self) -> String {
        rule_news(self, true)
    }
}

/// With `names_rule`, a change or a refusal ends in the rule that it is from. The test of one rule leaves that out.
pub(super) fn rule_news(news: &RuleNews, names_rule: bool) -> String {
    let from = |text: String, rule: &str| {
        if names_rule {
            say!("{text} (rule {rule})", text, rule)
        } else {
            text
        }
    };
    match news {
        RuleNews::Switched {
            rule,
            output,
            grant,
        } => match output.get() {
            Some(device) => from(
                titled(&device.title(), &describe_grant(device, *grant)),
                rule,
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
            let text = titled(&device.title(), &reason);
            if *gives_up {
                say!("{text} (rule {rule}, which does not try again)", text, rule)
            } else {
                from(text, rule)
            }
        }
        RuleNews::Spinning {
            rule,
            times,
            within,
            pause,
        } => say!(
            "Rule {rule} fired {times} times in {within}, so it is paused for {pause}, with its outputs safe; look \
                 for a loop with `pinward rule list`, or give it a cooldown",
            rule,
            times,
            within = show(*within),
            pause = show(*pause)
        ),
        RuleNews::Unknown {
            title,
            rules,
            sets_a_control,
        } => {
            let (problem, remedy) = match title {
                Some(title) => (
                    say!("{device} is unknown", device = title),
                    say!("check it and its wiring"),
                ),
                None => (
                    say!("The clock is not trusted"),
                    say!("let it synchronise, or vouch for it"),
                ),
            };
            let text = if *sets_a_control {
                say!(
                    "{problem}, so the climates, covers and values that its rules set stay as they are, and other outputs \
                 go to their safe state",
                    problem
                )
            } else {
                say!(
                    "{problem}, so what depends on it is put in its safe state",
                    problem
                )
            };
            and_also(&from(text, &listed(rules)), &remedy)
        }
        RuleNews::KnownAgain {
            title: Some(device),
        } => say!("{device} is known again, and its rules go on", device),
        RuleNews::KnownAgain { title: None } => {
            say!("The time is known again, and its rules go on")
        }
        RuleNews::Broken { first, more: 0 } => first.words(),
        RuleNews::Broken { first, more } => {
            say!("{first} ({more} more like it)", first = first.words(), more)
        }
        RuleNews::Missed {
            rule,
            text,
            at,
            made_safe,
        } => {
            let missed = say!(
                "Rule {rule} ({text}) missed its time, {at}: the daemon was not running, or the clock jumped or was not \
                 trusted.",
                rule,
                text,
                at = date(at)
            );
            if made_safe.is_empty() {
                missed + &say!(" It was not run late.")
            } else {
                missed
                    + &say!(
                        " It has now made {outputs} safe, and done nothing else.",
                        outputs = listed(made_safe)
                    )
            }
        }
        RuleNews::Answered { rule, reply } => {
            say!("Rule {rule} asked the agent: {reply}", rule, reply)
        }
        RuleNews::NotAnswered { rule, reason } => {
            say!("Rule {rule} got no answer: {reason}", rule, reason)
        }
    }
}

/// Why a rule may not start the output `id`, though the gate would let it.
pub(super) fn kept_safe(id: &str) -> String {
    say!("another rule keeps {id} in its safe state", id)
}

impl Words for BrokenRule {
    fn words(&self) -> String {
        let Self {
            id,
            problem,
            held_outputs,
        } = self;
        if held_outputs.is_empty() {
            say!(
                "rule {id} is not running: {problem}; mend the config, or use `pinward rule remove {id}`",
                id,
                problem
            )
        } else {
            say!(
                "rule {id} is not running, and holds {outputs} in the safe state: {problem}; mend the config, or use \
                 `pinward rule remove {id}`",
                id,
                outputs = listed(held_outputs),
                problem
            )
        }
    }
}

impl Words for ScheduleNews {
    fn words(&self) -> String {
        match self {
            Self::Done { id, result } => say!("Schedule {id}: {result}", id, result),
            Self::NotDone {
                id,
                steps,
                text,
                failure,
                result,
            } => {
                let task = shorten(&task(steps, text), 200);
                let failure = match failure {
                    RunFailure::Failed => say!("failed"),
                    RunFailure::Cancelled => say!("cancelled"),
                    RunFailure::Skipped => say!("skipped"),
                };
                say!(
                    "Schedule {id} ({task}) {failure}: {result} (`pinward cron run {id}` runs it now)",
                    id,
                    task,
                    failure,
                    result
                )
            }
            Self::Broken { id, problem } => {
                say!(
                    "Schedule {id} cannot run: {problem}. Mend that, or use `pinward cron remove {id}`.",
                    id,
                    problem
                )
            }
            Self::ClockNotTrusted => say!(
                "The clock is not trusted, so schedules by the calendar are held, or run on elapsed time if they have \
                 opted to: {remedy}.",
                remedy = clock_remedy()
            ),
            Self::ClockTrusted => {
                say!("The clock is trusted now, and schedules by the calendar go on.")
            }
        }
    }
}
