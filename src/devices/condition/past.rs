//! Questions about the recent past, like `rain was on within 24h`, and the record that answers them.
//!
//! The ledger alone keeps that record. Rules, routines and `rule test` judge by a copy of it, so all get one answer.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Day, Relation, Truth};
use crate::base::clock::Moment;
use crate::devices::Value;

/// The longest that a day lasts, when the clocks go back.
const LONGEST_DAY: Duration = Duration::from_secs(25 * 3600);

/// Something that can be true of a device's value. It has no dead band, and so needs no memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fact {
    /// It is on, or at a level above 0.
    Active,
    Is(Value),
    Beyond(Relation, f64),
}

impl Fact {
    pub fn is_true_of(self, value: Option<Value>) -> bool {
        match (self, value) {
            (Self::Active, Some(Value::Number(level))) => level > 0.0,
            (Self::Active, _) => value == Some(Value::On),
            (Self::Is(wanted), _) => value == Some(wanted),
            (Self::Beyond(relation, limit), Some(Value::Number(number))) => {
                relation.holds(number, limit)
            }
            (Self::Beyond(..), _) => false,
        }
    }

    /// `on`, `off` or `above 2`. The saved state knows a fact by this, so it must not change between releases.
    pub fn name(self) -> String {
        match self {
            Self::Active => "on".into(),
            Self::Is(value) => value.to_string(),
            Self::Beyond(relation, limit) => format!("{} {limit}", relation.name()),
        }
    }
}

/// How far back a question looks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Period {
    Within(Duration),
    /// Since local midnight.
    Today,
}

impl Period {
    /// The longest that it can be.
    pub fn length(self) -> Duration {
        match self {
            Self::Within(span) => span,
            Self::Today => LONGEST_DAY,
        }
    }
}

/// Whether a fact has been true of a device at any time in a period that ends now.
#[derive(Clone, Debug)]
pub struct Question {
    pub device: usize,
    /// The device's id, by which the question outlasts a change of the devices.
    pub id: String,
    pub fact: Fact,
    pub period: Period,
    /// A time for which the fact is true counts only once it is over. Otherwise `pump on unless pump ran today` would
    /// end its own run as soon as that began.
    pub skips_present: bool,
}

/// The last time at which a fact was true, before any that is still going on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastSeen {
    pub at: Moment,
    /// For how long after `at` it may have gone on, because the power failed while it was true. `None` is for any time.
    pub may_last: Option<Duration>,
    /// As [`Day::date`], once the calendar has told it.
    pub date: Option<i32>,
}

impl LastSeen {
    pub fn at(at: Moment) -> Self {
        Self {
            at,
            may_last: Some(Duration::ZERO),
            date: None,
        }
    }

    /// The latest moment at which it can have been true. What a power cut interrupted was over by the next boot.
    pub fn end(self) -> Moment {
        let latest = self.at + self.may_last.unwrap_or(Duration::MAX);
        latest.min(self.at.max(Moment::BOOT))
    }
}

/// What is known of one fact that some condition asks about.
#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    pub device: usize,
    pub id: String,
    pub fact: Fact,
    /// The longest period that is asked about.
    pub keep: Duration,
    /// Since when it has been true, if it is now.
    pub since: Option<Moment>,
    pub last: Option<LastSeen>,
}

/// All the facts that conditions ask about. It is cheap to copy.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Past {
    pub sightings: Arc<Vec<Sighting>>,
    /// Until then, an answer may change when the calendar tells how long a power cut was.
    pub undated_until: Option<Moment>,
    /// Questions are answered for this moment, whatever the time is.
    pub frozen_at: Option<Moment>,
}

impl Past {
    pub fn sighting(&self, question: &Question) -> Option<&Sighting> {
        let mut all = self.sightings.iter();
        all.find(|it| it.fact == question.fact && it.id == question.id)
    }

    /// The answer, and when it runs out if it is a yes. `is_known` is whether the device has a value now. One that has
    /// none may be just what is asked about, so the answer is then never no.
    pub(super) fn answer(
        &self,
        question: &Question,
        is_known: bool,
        day: Option<Day>,
        now: Moment,
    ) -> (Truth, Option<Moment>) {
        let Some(sighting) = self.sighting(question) else {
            return (Truth::Unknown, None);
        };
        if sighting.since.is_some() && !question.skips_present {
            return (Truth::True, None);
        }
        let no = if is_known {
            Truth::False
        } else {
            Truth::Unknown
        };
        match (question.period, sighting.last, day) {
            (Period::Within(span), Some(last), _)
                if last.end() + span > self.frozen_at.unwrap_or(now) =>
            {
                (Truth::True, Some(last.end() + span))
            }
            (Period::Today, _, None) => (Truth::Unknown, None),
            (Period::Today, Some(last), Some(day)) => match last.date {
                Some(date) if date < day.date => (no, None),
                Some(_) => (Truth::True, None),
                None => (Truth::Unknown, None),
            },
            _ => (no, None),
        }
    }
}
