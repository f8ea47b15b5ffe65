//! Sentences about rules, schedules and routines: making them, and listing, changing, pausing and deleting them.
//!
//! | | |
//! |---|---|
//! | `plans` | An order with a time or a condition, which becomes a schedule or a rule |
//! | `conditions`, `sensors` | The words of a condition, and the device and the limit that they mean |
//! | `managing` | What is to be done with the rules, schedules and holds that there are, and with which of them |
//! | `routines` | Starting and stopping a routine |
//!
//! Every token has to find a place, and a sentence has to point to a device, a rule or a schedule of this home. So
//! "cancel my meeting" and "wake me at six" mean nothing here.

mod conditions;
mod managing;
mod plans;
mod routines;
mod sensors;

use std::time::Duration;

use super::entries::{Entry, EntryKind};
use super::finer::Finer;
use super::lexicon::Meaning::{self, *};
use super::sentence::Sentence;
use super::tokens::{Token, has};
use super::when::{TimeWords, When};
use super::{Clarification, Intent, Trust, Understanding};
use crate::devices::Device;
use crate::devices::condition::{Daytime, Relation, Window};

/// A longer message is not read as one of these.
const MOST_TOKENS: usize = 80;

/// What a sentence asks of the rules, the schedules, the routines or the holds.
#[derive(Debug)]
pub enum Automation<'a> {
    AddRule(RuleWords<'a>),
    /// "Lights on at 6 and off at 10" makes two.
    AddSchedules(Vec<(When, Vec<Action<'a>>)>),
    Change(Box<Entry>, Box<Amendment<'a>>),
    /// With no end, they are paused until somebody resumes them.
    Pause(Vec<Entry>, Option<When>),
    /// Ends the holds of `devices`, and the pauses of `entries`.
    Resume {
        devices: Vec<&'a Device>,
        entries: Vec<Entry>,
    },
    Delete(Vec<Entry>),
    /// Runs a schedule now, out of its turn.
    RunNow(Box<Entry>),
    /// Leaves out the first of each schedule's `runs`, and with `whole_day` the later ones of that day too.
    Skip {
        entries: Vec<Entry>,
        whole_day: bool,
    },
    /// Lists all of these kinds, or `only` some of them.
    List {
        kinds: Vec<EntryKind>,
        only: Option<Vec<Entry>>,
    },
    /// The words are about a device or a number, and no rule or schedule fits them.
    NothingFits(EntryKind),
    /// No schedule that the words fit has a run at the time that is to be skipped.
    NothingToSkip,
    RunRoutine(RoutineRun),
    StopRoutines(Vec<String>),
    ListRoutines,
}

/// What a rule or a schedule is to become.
#[derive(Debug)]
pub enum Amendment<'a> {
    Rule(RuleWords<'a>),
    /// A new number for the rule's [`Entry::threshold`].
    Limit(f64),
    /// A new length for its timed runs.
    Length(Duration),
    /// A schedule keeps its time or its actions, if none are given. A time with no days keeps its days.
    Schedule(Option<When>, Vec<Action<'a>>),
    /// The words say which is meant, but not what it is to become.
    Unread,
}

/// A rule as it was said.
#[derive(Debug)]
pub enum RuleWords<'a> {
    /// It is in the exact syntax already.
    Exact(&'a str),
    Parts {
        when: Vec<Condition<'a>>,
        unless: Vec<Condition<'a>>,
        then: Vec<Action<'a>>,
        otherwise: Vec<Action<'a>>,
        cooldown: Option<Duration>,
    },
}

/// One part of a rule's condition. Those in a list all have to hold.
#[derive(Debug)]
pub enum Condition<'a> {
    Device {
        device: &'a Device,
        test: Test,
        /// How long it has to have been so.
        lasting: Option<Duration>,
    },
    Within(Window),
    /// At a time by the sun.
    At(Daytime),
    /// On these days of the week: one bit for each, with Sunday as the lowest.
    On(u8),
    /// One of these lists has to hold.
    AnyOf(Vec<Vec<Condition<'a>>>),
    /// It is in the exact syntax already.
    Exact(&'a str),
}

/// What a condition asks of a device.
#[derive(Debug)]
pub enum Test {
    /// The numbers are in the device's unit. It holds until the value is back at `release`.
    Beyond {
        relation: Relation,
        limit: f64,
        release: Option<f64>,
    },
    /// It is in this state, which is a word that the exact syntax takes.
    Is(&'static str),
    IsNot(&'static str),
    /// It changes to this state.
    Turns(&'static str),
}

/// One thing that a rule or a schedule is to do.
#[derive(Debug)]
pub enum Action<'a> {
    /// Always an [`Intent::Set`].
    Set(Intent<'a>),
    /// Sends the values of these devices.
    Notify(Vec<&'a Device>),
    Run(RoutineRun),
}

/// A request to start a routine.
#[derive(Debug)]
pub struct RoutineRun {
    pub name: String,
    /// In percent.
    pub scale: Option<f64>,
    /// How long it is to take. A routine has its own times, so this may be refused.
    pub length: Option<Duration>,
}

/// What has to be asked before a rule or a schedule can be made or changed.
#[derive(Debug)]
pub enum Gap<'a> {
    /// The words fit all of these, and are for one.
    WhichEntry(Vec<Entry>),
    /// Nothing tells what is low, or else high, for this device.
    Limit {
        device: &'a Device,
        below: bool,
    },
    TimeOfDay,
}

/// Why a sentence gives no [`Automation`].
enum Halt<'a> {
    /// It is no such sentence.
    Unread,
    Ask(Clarification<'a>),
}

use Halt::Unread;

type Reading<'a, T> = Result<T, Halt<'a>>;

/// The state of the reading of one message.
struct Reader<'s, 'a> {
    sentence: &'s Sentence<'a>,
    finer: &'s Finer,
    /// The finer tokens.
    tokens: &'s [Token],
    /// What "it" means.
    topic: &'s [&'a Device],
    /// The person's answers to our questions that have not been used yet.
    answers: &'s [Sentence<'a>],
    trust: Trust,
}

impl<'s, 'a> Reader<'s, 'a> {
    /// Takes the person's next answer. If there is none yet, the reading ends with `question`.
    fn answer(&mut self, question: Clarification<'a>) -> Reading<'a, &'s Sentence<'a>> {
        let (answer, rest) = self.answers.split_first().ok_or(Halt::Ask(question))?;
        self.answers = rest;
        Ok(answer)
    }

    /// Marks the reading as one that a capable model may do better.
    fn infer(&mut self) {
        self.trust = self.trust.max(Trust::Inferred);
    }

    /// The tokens from `place` on.
    fn rest(&self, place: usize) -> &'s [Token] {
        self.tokens.get(place..).unwrap_or_default()
    }

    /// Whether it ends in a question mark, and is no polite request.
    fn is_asked(&self) -> bool {
        self.tokens.last() == Some(&Token::End { question: true }) && !has(self.tokens, &[Polite])
    }
}

impl<'a> Sentence<'a> {
    /// Reads a message about rules, schedules, routines or the end of a hold. `None` for any other.
    pub(super) fn read_automation(
        &self,
        topic: &[&'a Device],
        answers: &[Sentence<'a>],
    ) -> Option<Understanding<'a>> {
        if self.is_cut || self.opens_with(&[Remember]) {
            return None;
        }
        if answers.is_empty() && self.automations.is_exact_rule(self.text) {
            let rule = Automation::AddRule(RuleWords::Exact(self.text));
            return Some(Understanding::Automate(rule, Trust::Plain));
        }
        // The 5 of "rises by 5" is no threshold.
        if has(&self.tokens, &[By]) {
            return None;
        }
        let finer = Some(self.finer()).filter(|finer| finer.tokens.len() <= MOST_TOKENS)?;
        for read in [Reader::routine, Reader::managing, Reader::plan] {
            let mut reader = Reader {
                sentence: self,
                finer,
                tokens: &finer.tokens,
                topic,
                answers,
                trust: Trust::Plain,
            };
            match read(&mut reader) {
                Ok(automation) if reader.answers.is_empty() => {
                    return Some(Understanding::Automate(automation, reader.trust));
                }
                Err(Halt::Ask(question)) => {
                    let trust = reader.trust;
                    return Some(Understanding::Ask { question, trust });
                }
                _ => {}
            }
        }
        None
    }

    /// Reads all of the message as the time of a schedule, like "every day at 6.30".
    pub fn as_time(&self) -> Option<When> {
        // A bare "0 6" is more likely a cron pattern that was cut short.
        let is_only_numbers = self.finer().tokens.iter().all(Token::is_quantity);
        self.time_words().filter(|_| !is_only_numbers)?.when()
    }

    /// Reads all of the message as the end of a hold or a pause, like "Friday".
    pub fn as_end(&self) -> Option<When> {
        self.time_words()?.end()
    }

    fn time_words(&self) -> Option<TimeWords> {
        let tokens = self.finer().tokens.as_slice();
        let tokens = tokens.strip_prefix(&[Token::Word(Until)]).unwrap_or(tokens);
        let mut time = TimeWords::default();
        let left = tokens.get(time.take_all(tokens)..)?;
        (!self.is_cut && left.iter().all(Token::is_padding)).then_some(time)
    }

    /// Whether it has a word like "when" or "unless".
    pub fn has_condition(&self) -> bool {
        has(&self.finer().tokens, &[Meaning::When, If, Unless])
    }

    /// Whether it looks like a command for a device, which is how a command with a slip differs from a prompt.
    pub fn is_nearly_a_command(&self) -> bool {
        let terms = self.tokens.iter().filter_map(Token::term);
        let is_prose = has(
            &self.tokens,
            &[Ask, Show, Question, Subject, Is, Because, Hearsay],
        ) || self.has_condition();
        let has_value = has(
            &self.tokens,
            &[On, Off, Start, Stop, Open, Close, Lock, Unlock],
        ) || self.tokens.iter().any(Token::is_quantity);
        has_value
            && !is_prose
            && terms.filter(|term| !term.known).count() <= 1
            && self.named().iter().any(|device| device.kind.is_settable())
    }

    /// The number in "for 20", if that is a length of time which lacks its unit.
    pub fn length_without_unit(&self) -> Option<f64> {
        self.tokens.windows(2).find_map(|pair| match pair {
            [Token::Word(For), Token::Word(Number(number))] => Some(*number),
            _ => None,
        })
    }

    /// Whether a word had to be corrected to fit a device.
    pub fn has_typo(&self) -> bool {
        let mut terms = self.tokens.iter().filter_map(Token::term);
        terms.any(|term| term.typo != super::words::Typo::None)
    }
}
