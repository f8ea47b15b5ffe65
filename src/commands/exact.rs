//! From people's words to the exact syntaxes in which rules, times and schedules are stored.
//!
//! The chat and the commands share this, so a command's field takes whatever can be said in a chat.

use std::sync::Arc;
use std::time::Duration;

use super::context::RequestContext;
use super::error::Error;
use super::executor::Executor;
use crate::automation::schedules::{Pause, ScheduleError, split_zone};
use crate::base::calendar::WEEKDAYS;
use crate::base::duration::show;
use crate::base::zone::Zone;
use crate::devices::Devices;
use crate::devices::condition::Daytime;
use crate::language::{
    Action, Automation, Condition, Days, Intent, Languages, Lexicon, RuleWords, Sentence, Test,
    Understanding, Vocabularies, Vocabulary, When,
};
use crate::messages::Words;
use crate::messages::automating as words;

/// The rule in the syntax of docs/guides/rules.md.
pub fn rule_text(rule: &RuleWords) -> String {
    let (when, unless, then, otherwise, cooldown) = match rule {
        RuleWords::Exact(text) => return (*text).into(),
        RuleWords::Parts {
            when,
            unless,
            then,
            otherwise,
            cooldown,
        } => (when, unless, then, otherwise, cooldown),
    };
    let mut text = format!("when {} then {}", conditions_text(when), actions_text(then));
    if !otherwise.is_empty() {
        text += &format!(" else {}", actions_text(otherwise));
    }
    if !unless.is_empty() {
        text += &format!(" unless {}", conditions_text(unless));
    }
    if let Some(cooldown) = cooldown {
        text += &format!(", at most once every {}", show(*cooldown));
    }
    text
}

fn joined<T>(parts: &[T], joint: &str, text: &dyn Fn(&T) -> String) -> String {
    parts.iter().map(text).collect::<Vec<_>>().join(joint)
}

fn conditions_text(conditions: &[Condition]) -> String {
    let bracketed = |text: &str| {
        if conditions.len() > 1 {
            format!("({text})")
        } else {
            text.into()
        }
    };
    joined(conditions, " and ", &|condition| match condition {
        Condition::Device {
            device,
            test,
            lasting,
        } => {
            let lasting = lasting.map(|span| format!(" for {}", show(span)));
            format!(
                "{} {}{}",
                device.id,
                test_text(test),
                lasting.unwrap_or_default()
            )
        }
        Condition::Within(window) => format!(
            "between {} and {}",
            daytime_text(window.0),
            daytime_text(window.1)
        ),
        Condition::At(time) => format!("at {}", daytime_text(*time)),
        Condition::On(days) => format!("on {}", days_text(*days, ", ", &weekday)),
        Condition::AnyOf(lists) => bracketed(&joined(lists, " or ", &|list| conditions_text(list))),
        Condition::Exact(text) => bracketed(text),
    })
}

fn test_text(test: &Test) -> String {
    match test {
        Test::Beyond {
            relation,
            limit,
            release,
        } => {
            let sign = if relation.below { "<" } else { ">" };
            let equal = if relation.or_equal { "=" } else { "" };
            let release = release.map(|release| format!(" until {release}"));
            format!("{sign}{equal} {limit}{}", release.unwrap_or_default())
        }
        Test::Is(state) => format!("is {state}"),
        Test::IsNot(state) => format!("is not {state}"),
        Test::Turns("open") => "opens".into(),
        Test::Turns("closed") => "closes".into(),
        Test::Turns(state) => format!("turns {state}"),
    }
}

fn daytime_text(time: Daytime) -> String {
    let (event, offset) = match time {
        Daytime::Clock(_) => return time.to_string(),
        Daytime::Sunrise(offset) => ("sunrise", offset),
        Daytime::Sunset(offset) => ("sunset", offset),
        Daytime::Dawn(offset) => ("dawn", offset),
        Daytime::Dusk(offset) => ("dusk", offset),
    };
    if offset == 0 {
        event.into()
    } else {
        format!("{event}{offset:+}m")
    }
}

fn weekday(day: usize) -> String {
    WEEKDAYS.get(day).unwrap_or(&"").to_ascii_lowercase()
}

fn days_text(days: u8, joint: &str, name: &dyn Fn(usize) -> String) -> String {
    let days: Vec<usize> = (0..7).filter(|day| days & 1 << day != 0).collect();
    joined(&days, joint, &|day| name(*day))
}

/// The actions of a rule, or the text of a schedule.
pub fn actions_text(actions: &[Action]) -> String {
    joined(actions, " and ", &|action| match action {
        Action::Set(Intent::Set {
            device,
            value,
            hold,
        }) => {
            let length = hold.map(|length| format!(" for {}", show(length)));
            format!("{} {value}{}", device.id, length.unwrap_or_default())
        }
        Action::Set(other) => other.to_string(),
        // A name and a value need no language.
        Action::Notify(devices) => {
            let values = joined(devices, ", ", &|device| {
                let unit = device.number_unit();
                let [name, unit] =
                    [&device.name, unit].map(|text| text.replace(['"', '{', '}'], ""));
                format!("{name}: {{{}}} {unit}", device.id)
                    .trim_end()
                    .into()
            });
            format!("notify \"{values}\"")
        }
        Action::Run(run) => {
            let scale = run.scale.map(|scale| format!(" at {scale}%"));
            format!("run {}{}", run.name, scale.unwrap_or_default())
        }
    })
}

/// The times in the syntax of docs/guides/schedules.md. There are several if no one form holds them all.
pub fn time_texts(when: &When) -> Vec<String> {
    let (minutes, days, repeats) = match when {
        When::In(span) => return vec![format!("in {}", show(*span))],
        When::Every(span) => return vec![format!("every {}", show(*span))],
        When::Calendar {
            minutes,
            days,
            repeats,
        } => (minutes, *days, *repeats),
    };
    if !repeats {
        let day = match days {
            Days::Any => String::new(),
            Days::Today => "today ".into(),
            Days::Tomorrow => "tomorrow ".into(),
            Days::Week(days) => format!("{} ", weekday(days.trailing_zeros() as usize)),
            Days::Date {
                year: Some(year),
                month,
                day,
            } => format!("{year}-{month:02}-{day:02} "),
            Days::Date { month, day, .. } => format!("{month:02}-{day:02} "),
        };
        let at = |minute: &u16| format!("at {day}{}:{:02}", minute / 60, minute % 60);
        return minutes.iter().map(at).collect();
    }
    let days = match days {
        Days::Week(0b011_1110) => "1-5".into(),
        Days::Week(days) => days_text(days, ",", &|day| day.to_string()),
        _ => "*".into(),
    };
    let patterns = minutes
        .chunk_by(|first, second| first % 60 == second % 60)
        .map(|times| {
            let minute = times.first().map_or(0, |time| time % 60);
            format!(
                "{minute} {} * * {days}",
                joined(times, ",", &|time| (time / 60).to_string())
            )
        });
    patterns.collect()
}

/// `text` in the exact syntax, if `read` finds one time in it, in one of `languages` or in English. A zone's name at its
/// end is kept.
pub(super) fn exact_time(
    text: &str,
    languages: &Languages,
    read: fn(&Sentence) -> Option<When>,
) -> Option<String> {
    let (words, zone) = split_zone(text.trim());
    let devices = Devices::default();
    let when =
        read(&Vocabularies::new(languages, &devices).sentence(words, &devices)).or_else(|| {
            read(&Sentence::new(
                words,
                &Vocabulary::new(Lexicon::english(), &devices),
                &devices,
            ))
        })?;
    let [exact] = <[String; 1]>::try_from(time_texts(&when)).ok()?;
    Some(match zone {
        Some(zone) => format!("{exact} {zone}"),
        None => exact,
    })
}

impl Executor {
    fn languages(&self) -> Arc<Languages> {
        self.agent()
            .map_or_else(|_| self.parts.languages.clone(), |agent| agent.languages())
    }

    /// A schedule's time in the exact syntax. What cannot be read as words is left for that syntax's parser.
    pub(super) fn exact_time(&self, text: &str) -> String {
        exact_time(text, &self.languages(), |it| it.as_time()).unwrap_or_else(|| text.into())
    }

    /// Gives `parse` the end `text` in the exact syntax. A complaint quotes the person's own words.
    fn with_end<T>(
        &self,
        text: &str,
        parse: &dyn Fn(&str) -> Result<T, ScheduleError>,
    ) -> Result<T, ScheduleError> {
        let exact = exact_time(text, &self.languages(), |it| it.as_end());
        parse(exact.as_deref().unwrap_or(text)).map_err(|error| match error {
            ScheduleError::BadEnd { problem, .. } if exact.is_some() => ScheduleError::BadEnd {
                text: text.trim().into(),
                problem,
            },
            other => other,
        })
    }

    /// The time from now until words like "friday" or "tomorrow 6am", in the config's zone.
    pub fn time_until(&self, text: &str) -> Result<Duration, Error> {
        let scheduler = self.scheduler()?;
        Ok(self.with_end(text, &|end| scheduler.time_until(end))?)
    }

    /// A pause that begins now, and ends after `length` or at `until`.
    pub(super) fn pause(
        &self,
        length: Option<Duration>,
        until: Option<&str>,
        zone: &Zone,
    ) -> Result<Pause, Error> {
        let pause = match until {
            Some(until) => {
                self.with_end(until, &|end| Pause::starting_now(length, Some(end), zone))
            }
            None => Pause::starting_now(length, None, zone),
        };
        pause.map_err(Error::unreadable)
    }

    /// A rule's `text` in the exact syntax. What cannot be read as words is left for that syntax's parser.
    pub(super) fn exact_rule(&self, context: &RequestContext, text: &str) -> Result<String, Error> {
        // A model has been taught the exact syntax, and so has whoever writes a sign of it. Their slips are pointed
        // out, and not guessed at.
        if context.call.is_some()
            || text.contains(['<', '>', '=', '"'])
            || self.parts.rules.parse(text).is_some()
        {
            return Ok(text.into());
        }
        let devices = self.devices();
        let vocabularies = Vocabularies::new(&self.languages(), &devices);
        let sentence = vocabularies.sentence(text, &devices).beside(self);
        let problem = match sentence.understand(&[]) {
            // Nobody is asked for a yes here.
            _ if sentence.has_typo() => return Ok(text.into()),
            Understanding::Automate(Automation::AddRule(rule), _) => return Ok(rule_text(&rule)),
            Understanding::Automate(Automation::AddSchedules(_), _) => words::schedule_for_a_rule(),
            Understanding::Ask { question, .. } if sentence.has_condition() => {
                words::incomplete_rule(&question.words())
            }
            _ => return Ok(text.into()),
        };
        Err(Error::unreadable(Error::BadName(problem)))
    }
}
