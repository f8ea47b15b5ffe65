//! Checking a local model's tool calls against the person's words. Nothing here does I/O.

use crate::agent::reader::SentenceReader;
use crate::base::duration;
use crate::commands::{Audit, Command, TABLE};
use crate::devices::Device;
use crate::language::{Intent, Sentence, Support, Trust, Understanding};

/// The hours that "6 pm" is ahead of its number.
const AFTERNOON: f64 = 12.0;
const CRON_FIELDS: usize = 5;

/// The guesses that may run with no yes, or if there are none, those that are worth a question.
pub fn best_supported<'a>(words: &Sentence<'a>) -> Vec<Intent<'a>> {
    let (mut sure, mut possible) = (Vec::new(), Vec::new());
    // In a language that is not listed, only a device's own word shows what is meant.
    let is_grounded =
        |device| !words.is_foreign() || is_among(device, &words.shortlist(usize::MAX));
    for guess in words.guesses().into_iter().filter(Intent::is_change) {
        match words.supports(&guess) {
            Support::Enough => sure.push(guess),
            Support::NeedsYes
                if guess.device().is_none_or(is_grounded) && !words.goes_against(&guess) =>
            {
                possible.push(guess)
            }
            _ => {}
        }
    }
    if sure.is_empty() { possible } else { sure }
}

/// Whether some call of `tool` changes nothing.
fn can_read(tool: &str) -> bool {
    TABLE
        .iter()
        .any(|row| row.tool_name == Some(tool) && row.audit == Audit::Nothing)
}

fn is_among(device: &Device, devices: &[&Device]) -> bool {
    devices.iter().any(|it| it.id == device.id)
}

/// What a person's words allow a model to do.
pub struct CallCheck<'a> {
    reader: &'a SentenceReader,
    words: Sentence<'a>,
    /// The changes that may be made, each with its support. Those that the grammar has read rule out all others.
    changes: Vec<(Intent<'a>, Support)>,
    /// Whether `changes` are the grammar's, and not guesses.
    is_read: bool,
    /// Whether the words may ask for anything else to be changed.
    is_request: bool,
    /// The routines that the words name.
    routines: Vec<String>,
}

impl<'a> CallCheck<'a> {
    /// `understanding` is what the grammar made of `text`, and `routines` are the names of all routines.
    pub fn new(
        reader: &'a SentenceReader,
        text: &'a str,
        understanding: &Understanding<'a>,
        mut routines: Vec<String>,
    ) -> Self {
        let words = reader.sentence(text);
        // A later paragraph may be a model's own, like the result of a routine's earlier step.
        let is_one_paragraph = !text.trim().contains("\n\n");
        let mut changes = Vec::new();
        match understanding {
            _ if !is_one_paragraph => {}
            Understanding::Do { intents, trust } => {
                let support = if *trust == Trust::Doubtful {
                    Support::NeedsYes
                } else {
                    Support::Enough
                };
                for intent in intents.iter().filter(|intent| intent.is_change()) {
                    changes.push((intent.clone(), support));
                }
            }
            Understanding::Talk => {
                for guess in best_supported(&words) {
                    let support = words.supports(&guess);
                    changes.push((guess, support));
                }
            }
            _ => {}
        }
        routines.retain(|name| words.has_words(name));
        Self {
            reader,
            changes,
            is_read: matches!(understanding, Understanding::Do { .. }),
            is_request: is_one_paragraph && words.may_ask_for_a_change(),
            routines,
            words,
        }
    }

    /// Whether the grammar has read an order in the words.
    pub fn has_order(&self) -> bool {
        self.is_read && !self.changes.is_empty()
    }

    /// The change that the words most likely ask for.
    pub fn likeliest(&self) -> Option<Intent<'a>> {
        self.changes.first().map(|(intent, _)| intent.clone())
    }

    /// Whether the words give any occasion for one of Pinward's own tools. A small model calls whatever it is offered, and
    /// a board takes seconds to read each tool.
    pub fn calls_for(&self, tool: &str) -> bool {
        let words = &self.words;
        let changes_a = |device: bool| {
            self.changes
                .iter()
                .any(|(intent, _)| intent.device().is_some() == device)
        };
        match tool {
            "device_set" => changes_a(true),
            "gpio_write" => changes_a(false),
            _ if self.has_order() => false,
            // The present state of each device that is mentioned is added to the reply in any case.
            "device_history" => words.asks_about_another_time() && !words.shortlist(1).is_empty(),
            "gpio_read" => words.is_question() && words.mentions_a_pin(),
            "usb_discover" => words.has_words("usb"),
            "memory_recall" => words.is_question() && words.asks_to_remember(),
            _ if !self.is_request && !can_read(tool) => false,
            "rule_add" | "cron_add" => self.asks_for_later(),
            "memory_store" | "memory_forget" => words.asks_to_remember(),
            "memory_pin" => words.asks_to_remember() && words.mentions_a_pin(),
            "arduino_upload" => words.has_words("sketch"),
            "identity" => words.has_words("persona") || words.has_words("SOUL.md"),
            _ if tool.starts_with("rule_") => words.mentions_a_rule(),
            _ if tool.starts_with("cron_") => words.mentions_a_schedule(),
            _ if tool.starts_with("sop_") => {
                words.mentions_a_routine() || !self.routines.is_empty()
            }
            _ => false,
        }
    }

    fn asks_for_later(&self) -> bool {
        self.is_request && self.words.has_time_or_condition()
    }

    /// How well the words back `command`. Reading the present needs no backing.
    pub fn judge(&self, command: &Command) -> Support {
        let spec = command.spec();
        let is_backed = match command {
            Command::History { device, .. } if !self.is_mentioned(device) => false,
            _ if spec.audit == Audit::Nothing => return Support::Enough,
            Command::Set { .. } | Command::WritePin { .. } => {
                let same = self
                    .changes
                    .iter()
                    .find(|(intent, _)| self.is_same(intent, command));
                return same.map_or(Support::None, |(_, support)| *support);
            }
            _ if !self.is_request || !self.calls_for(spec.tool_name.unwrap_or_default()) => false,
            // A stop cannot be left to wait for a yes.
            Command::StopRoutine { name }
                if self.routines.contains(name) && self.means_now() && self.words.says_off() =>
            {
                return Support::Enough;
            }
            Command::StopRoutine { .. } => false,
            Command::RunRoutine { name, scale } => {
                self.routines.contains(name)
                    && self.means_now()
                    && !self.words.says_off()
                    && scale
                        .as_deref()
                        .is_none_or(|scale| self.gives_quantities(scale))
            }
            Command::ApproveStep { name, .. } | Command::AdvanceRoutine { name, .. } => {
                self.routines.contains(name)
            }
            Command::AddRule { text } | Command::EditRule { text, .. } => {
                let actions = text
                    .split_once(" then ")
                    .map_or(text.as_str(), |(_, actions)| actions);
                self.backs_stored(text, actions)
            }
            Command::AddSchedule { when, text, .. } => {
                self.gives_time(when) && self.backs_stored(text, text)
            }
            Command::UpdateSchedule { when, text, .. } => {
                when.as_deref().is_none_or(|when| self.gives_time(when))
                    && text
                        .as_deref()
                        .is_none_or(|text| self.backs_stored(text, text))
            }
            Command::PauseRule { until, .. } | Command::PauseSchedule { until, .. } => until
                .as_deref()
                .is_none_or(|until| self.gives_quantities(until)),
            Command::StoreNote { text, .. } | Command::PinFact { text } => {
                self.words.has_words(text)
            }
            // The question about a note gives only its number, so that has to be the person's.
            Command::ForgetNote { id } => self.words.gives_number(*id as f64),
            _ => true,
        };
        if is_backed {
            Support::NeedsYes
        } else {
            Support::None
        }
    }

    fn is_mentioned(&self, name: &str) -> bool {
        self.reader
            .devices
            .find(name)
            .is_ok_and(|device| is_among(device, &self.words.shortlist(usize::MAX)))
    }

    fn means_now(&self) -> bool {
        !self.words.has_time_or_condition()
            || self
                .routines
                .iter()
                .any(|name| self.reader.sentence(name).has_time_or_condition())
    }

    fn is_same(&self, intent: &Intent, command: &Command) -> bool {
        match (intent, command) {
            (
                Intent::Set {
                    device,
                    value,
                    hold,
                },
                Command::Set {
                    device: name,
                    value: given,
                    length,
                    over: None,
                    overrides: false,
                },
            ) => {
                let setting = device.parse_setting(given).ok();
                self.reader
                    .devices
                    .find(name)
                    .is_ok_and(|called| called.id == device.id)
                    && setting.is_some()
                    && setting == device.parse_setting(value).ok()
                    && length == hold
            }
            (
                Intent::WritePin { pin, value },
                Command::WritePin {
                    pin: name,
                    value: given,
                },
            ) => {
                let is_high = |value: &str| matches!(value, "on" | "high");
                pin.eq_ignore_ascii_case(name)
                    && matches!(given.as_str(), "high" | "low")
                    && is_high(value) == is_high(given)
            }
            _ => false,
        }
    }

    /// For the `text` of a rule or a schedule: its devices and quantities are the person's, and its `actions` go the same
    /// way as the words.
    fn backs_stored(&self, text: &str, actions: &str) -> bool {
        let outputs = self.words.about(&|device| device.kind.is_settable());
        let mentioned = self.words.shortlist(usize::MAX);
        let mut switched = self.devices_in(actions);
        switched.retain(|device| device.kind.is_settable());
        let says_off = self.reader.sentence(actions).says_off()
            || actions
                .split(' ')
                .any(|word| matches!(word, "off" | "0" | "0%"));
        self.gives_quantities(text)
            && self
                .devices_in(text)
                .iter()
                .all(|device| is_among(device, &mentioned))
            && switched.iter().all(|device| is_among(device, &outputs))
            && (switched.is_empty() || says_off == self.words.says_off())
    }

    /// The devices that a model's `text` has, by name or by id.
    fn devices_in<'t>(&'t self, text: &'t str) -> Vec<&'t Device> {
        let mut found = self.reader.sentence(text).named();
        for word in
            text.split(|letter: char| !letter.is_alphanumeric() && !matches!(letter, '_' | '-'))
        {
            found.extend(self.reader.devices.by_id(word));
        }
        found
    }

    /// Whether the hour or the interval of a schedule is the person's. A cron line's days are left to the read-back.
    fn gives_time(&self, when: &str) -> bool {
        let fields: Vec<&str> = when.split_whitespace().collect();
        let time = match fields.as_slice() {
            [minute, hour, ..] if fields.len() == CRON_FIELDS => format!("{minute} {hour}"),
            _ => when.into(),
        };
        self.words.has_words(when)
            || time.contains(|digit| matches!(digit, '1'..='9')) && self.gives_quantities(&time)
    }

    /// Whether each length of time and each number in a model's `text` is the person's.
    fn gives_quantities(&self, text: &str) -> bool {
        let is_given = |number: f64| number == 0.0 || self.words.gives_number(number);
        text.split_whitespace()
            .all(|word| match duration::parse(word) {
                Ok(length) if word.ends_with(char::is_alphabetic) => {
                    self.words.gives_length(length)
                }
                _ => word
                    .split(|letter: char| !letter.is_ascii_digit())
                    .filter_map(|digits| digits.parse::<f64>().ok())
                    .all(|number| {
                        is_given(number)
                            || (13.0..24.0).contains(&number) && is_given(number - AFTERNOON)
                    }),
            })
    }
}
