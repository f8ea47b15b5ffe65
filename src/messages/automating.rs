//! What is asked or said when a rule, a schedule or a routine is made or changed in plain words.

use std::time::Duration;

use super::{Words, say, show};
use crate::automation::rules::{OutOfReach, ReachEffect, RuleList};
use crate::base::text::{one_line, quoted, shorten};
use crate::language::{Entry, EntryKind, Gap};

/// The most rules or schedules that a question lists.
const MOST_LISTED: usize = 8;

impl Words for Gap<'_> {
    fn words(&self) -> String {
        match self {
            Self::WhichEntry(_) => say!("Which one? Say its number."),
            Self::Limit { device, below } => {
                let name = match device.unit.as_str() {
                    "" => device.name.clone(),
                    unit => format!("{} ({unit})", device.name),
                };
                if *below {
                    say!("Below what value of {name}? Say a number.", name)
                } else {
                    say!("Above what value of {name}? Say a number.", name)
                }
            }
            Self::TimeOfDay => say!("At what time? Say it like \"6:30\" or \"7 pm\"."),
        }
    }
}

/// One line for each of `entries`. `when` gives a schedule's time.
pub fn choices(entries: &[&Entry], when: &dyn Fn(&Entry) -> String) -> String {
    let line = |entry: &&Entry| {
        let (id, text) = (&entry.id, one_line(&shorten(&entry.text, 120)));
        match entry.kind {
            EntryKind::Rule => say!("Rule {id}: {text}", id, text),
            EntryKind::Schedule => say!(
                "Schedule {id}, {when}: {text}",
                id,
                when = when(entry),
                text
            ),
        }
    };
    let mut lines: Vec<String> = entries.iter().take(MOST_LISTED).map(line).collect();
    if entries.len() > MOST_LISTED {
        lines.push(say!("{count} more", count = entries.len() - MOST_LISTED));
    }
    lines.join("\n")
}

/// The rules as a chat lists them: each as it is read back, and not as it is stored.
pub fn rules_read_back(list: &RuleList) -> String {
    if list.rules.is_empty() && list.fault.is_none() {
        return say!(
            "There are no rules. Make one by saying something like \"heater on when it is below 5 degrees\"."
        );
    }
    let mut lines = Vec::new();
    for rule in &list.rules {
        match &rule.description {
            Some(description) if list.fault.is_none() => {
                let text = format!("{} [{}]", description.words(), rule.state.words());
                lines.push(say!("Rule {id}: {text}", id = rule.id, text));
            }
            _ => return list.words(),
        }
    }
    if lines.is_empty() {
        list.words()
    } else {
        lines.join("\n")
    }
}

pub fn nothing_fits(kind: EntryKind) -> String {
    match kind {
        EntryKind::Rule => say!("No rule fits those words. \"List the rules\" shows them all."),
        EntryKind::Schedule => {
            say!("No schedule fits those words. \"List the schedules\" shows them all.")
        }
    }
}

pub fn nothing_to_skip() -> String {
    say!(
        "Nothing was skipped, as no such schedule has a run then. To keep rules away too, say it like \"pump off until Friday\"."
    )
}

/// A schedule can leave out one run, or pause from now on.
pub fn several_runs_to_skip(id: &str) -> String {
    say!(
        "Schedule {id} runs before then, and several times on that day, so it was left as it is. Say it again after its last run before that day.",
        id
    )
}

/// For a change that was not understood, or that does not fit the rule or the schedule.
pub fn not_changed(entry: &Entry) -> String {
    let (id, text) = (&entry.id, quoted(&entry.text));
    match entry.kind {
        EntryKind::Rule => say!(
            "Rule {id} is still {text}. Say all that it should be, like \"change rule {id} to heater on when it is below 5 degrees\".",
            id,
            text
        ),
        EntryKind::Schedule => say!(
            "Schedule {id} is still {text}. Say its new time or its new command, like \"change schedule {id} to 7 am\".",
            id,
            text
        ),
    }
}

/// For "feed mode for ten minutes". `own` is how long the routine takes, if that is known.
pub fn routine_has_own_times(name: &str, own: Option<Duration>) -> String {
    match own {
        Some(own) => say!(
            "The routine {name} was not started, because it takes {time} and cannot be given another length. Say \"run {name}\", and \"stop {name}\" to end it early.",
            name,
            time = show(own)
        ),
        None => say!(
            "The routine {name} was not started, because it keeps its own times. Say \"run {name}\", and \"stop {name}\" to end it early.",
            name
        ),
    }
}

/// For a rule's field that holds an order for a fixed time.
pub fn schedule_for_a_rule() -> String {
    say!("a fixed time is a schedule; add it with `pinward cron add`")
}

/// For a rule's field, where nobody can answer the `question` that a chat would ask.
pub fn incomplete_rule(question: &str) -> String {
    say!(
        "the rule leaves something open, so write it again with the answer to this: {question}",
        question
    )
}

/// For a schedule's text that is nearly a command. `number` is a length of time in it that lacks its unit.
pub fn nearly_a_command(text: &str, number: Option<f64>) -> String {
    let text = quoted(text);
    match number {
        Some(number) => say!(
            "{text} gives {number} with no unit; write {number}s for seconds, or {number}m for minutes",
            text,
            number
        ),
        None => say!(
            "{text} is nearly a command, but not all of it was understood; write it like \"pump on for 20s\", and give its time apart from it",
            text
        ),
    }
}

impl Words for OutOfReach {
    fn words(&self) -> String {
        let (device, number, [least, most]) = (&self.device, self.number, self.range);
        let most = format!("{most} {}", self.unit);
        let most = most.trim_end();
        let cause = match self.effect {
            ReachEffect::AlwaysTrue => say!(
                "{device} reads from {least} to {most}, so its comparison with {number} is always true",
                device,
                least,
                most,
                number
            ),
            ReachEffect::NeverTrue => say!(
                "{device} reads from {least} to {most}, so its comparison with {number} is never true",
                device,
                least,
                most,
                number
            ),
            ReachEffect::NeverEnds => say!(
                "{device} reads from {least} to {most}, so it never gets back to {number}",
                device,
                least,
                most,
                number
            ),
        };
        if self.is_by_unit {
            say!(
                "{cause}; use a number between those, or give the sensor a wider `range` in the config",
                cause
            )
        } else {
            say!("{cause}; use a number between those", cause)
        }
    }
}
