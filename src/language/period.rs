//! A stretch of the past as people name it: "last night", "since Monday", "the last 6 hours", "at 3 am".
//!
//! This gives only what the words say. `history` places that on the calendar.

use std::time::Duration;

use jiff::civil::{Date, DateTime};

use super::lexicon::Lexicon;
use super::lexicon::Meaning::{self, *};
use super::sentence::Sentence;
use super::times::{TimeOfDay, clock};
use super::tokens::Token::{self, Span, Word};
use super::vocabulary::Vocabulary;
use crate::base::duration;
use crate::devices::Devices;

const DAY_S: u64 = 86_400;
const WEEK_S: u64 = 7 * DAY_S;
const MONTH_S: u64 = 30 * DAY_S;

/// A stretch of the past.
#[derive(Clone, Debug, PartialEq)]
pub enum Period {
    /// So long, up to now. `written` is that length for showing, like `24h`.
    Last { length: Duration, written: String },
    /// All of a day or of a part of one, or one moment.
    Of(Point),
    /// From the beginning of that, up to now.
    Since(Point),
    /// From the beginning of the first to the end of the second.
    Between(Point, Point),
}

/// A day, a part of a day or a moment. Where it names no day, it is the latest one that fits.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Point {
    pub day: Option<Day>,
    pub part: Option<PartOfDay>,
    /// Minutes since midnight: as they were said, and as they are if the afternoon is meant. The two differ only if the
    /// words leave that open.
    pub minutes: Option<[u16; 2]>,
}

/// The day or the days of a [`Point`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Day {
    /// So many days before today.
    Back(u16),
    /// The latest such day of the week, with Sunday as 0. With `is_last`, that is never today.
    Weekday {
        number: u8,
        is_last: bool,
    },
    /// The latest Saturday and its Sunday.
    Weekend,
    ThisWeek,
    ThisMonth,
    /// The latest such day of any year.
    OfYear {
        month: u8,
        day: u8,
    },
    Date(Date),
    /// A local time to the second, which is a moment by itself.
    Exact(DateTime),
    /// The moment so long ago.
    Ago(Duration),
}

/// A part of a day. A night belongs to the day on which it begins.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PartOfDay {
    Morning,
    Daytime,
    Afternoon,
    Evening,
    Night,
}

impl Point {
    pub fn on(day: Day) -> Self {
        Self {
            day: Some(day),
            ..Self::default()
        }
    }

    pub fn is_moment(&self) -> bool {
        self.minutes.is_some() || matches!(self.day, Some(Day::Exact(_) | Day::Ago(_)))
    }
}

/// The period of a question that names none.
impl Default for Period {
    fn default() -> Self {
        Self::last(Duration::from_secs(DAY_S))
    }
}

impl Period {
    fn last(length: Duration) -> Self {
        let written = if length.as_secs() == DAY_S {
            format!("{}h", DAY_S / 3600)
        } else {
            duration::show(length)
        };
        Self::Last { length, written }
    }

    /// Reads the span of a `history` command: a length like `6h`, a date, words, or two ends with `..` between them.
    /// A time alone means from then on. Words are read as English, and failing that by `other_language`.
    pub fn of_span(text: &str, other_language: &dyn Fn(&str) -> Option<Self>) -> Option<Self> {
        let text = text.trim().to_lowercase();
        if text.is_empty() {
            return Some(Self::default());
        }
        if let Ok(length) = duration::parse(&text) {
            let written = text;
            return Some(Self::Last { length, written });
        }
        let read = |text: &str| {
            let exact = exact_day(text.trim()).map(|day| Self::Of(Point::on(day)));
            exact
                .or_else(|| Self::in_english(text))
                .or_else(|| other_language(text))
        };
        let point = |text: &str| match read(text)? {
            Self::Of(point) => Some(point),
            _ => None,
        };
        Some(match text.split_once("..") {
            Some((first, "")) => Self::Since(point(first)?),
            Some((first, last)) => Self::Between(point(first)?, point(last)?),
            None => match read(&text)? {
                Self::Of(point) if point.is_moment() => Self::Since(point),
                period => period,
            },
        })
    }

    fn in_english(text: &str) -> Option<Self> {
        let devices = Devices::default();
        let vocabulary = Vocabulary::new(Lexicon::english(), &devices);
        Sentence::new(text, &vocabulary, &devices).period()
    }

    /// Whether it lies in the past whatever the tense of its sentence. "Today" and "on Monday" need not.
    pub(super) fn is_surely_past(&self) -> bool {
        match self {
            Self::Last { .. } | Self::Since(_) => true,
            Self::Of(point) | Self::Between(point, _) => matches!(
                point.day,
                Some(Day::Back(1..) | Day::Ago(_) | Day::Weekday { is_last: true, .. })
            ),
        }
    }
}

/// `2027-03-01` or `2027-03-01 18:00`.
fn exact_day(text: &str) -> Option<Day> {
    if text.contains(':') {
        text.parse().ok().map(Day::Exact)
    } else {
        text.parse().ok().map(Day::Date)
    }
}

impl Sentence<'_> {
    /// The period that the whole message is, like "since Monday". A bare length, like "week", ends now.
    pub fn period(&self) -> Option<Period> {
        let (period, rest) = take_period(&self.finer().tokens).filter(|_| !self.is_cut)?;
        let mut rest = rest.into_iter().map(|(_, token)| token);
        let mut next = || rest.find(|token| !token.is(&[The, In, On, At, Of, For, Above]));
        match (period, next(), next()) {
            (Some(period), None, _) => Some(period),
            (None, Some(length), None) => length_of(length).map(Period::last),
            _ => None,
        }
    }
}

/// The length of "6 hours", or of a bare "week".
fn length_of(token: &Token) -> Option<Duration> {
    match token {
        Span(length) => Some(*length),
        Word(Unit(seconds)) => duration::from_seconds(*seconds).ok(),
        _ => None,
    }
}

/// One thing that some words say of a [`Point`].
enum Piece {
    Day(Day),
    Part(Meaning),
    Clock(TimeOfDay),
}

/// A [`Point`] whose words are still being gathered. They may stand apart: "yesterday, how cold was it at 3?"
#[derive(Clone, Copy, Default)]
struct Pieces {
    day: Option<Day>,
    part: Option<Meaning>,
    clock: Option<TimeOfDay>,
}

impl Pieces {
    /// `None` if it already has a piece of that sort.
    fn add(&mut self, piece: Piece) -> Option<()> {
        let is_new = match piece {
            Piece::Day(day) => self.day.replace(day).is_none(),
            Piece::Part(part) => self.part.replace(part).is_none(),
            Piece::Clock(time) => self.clock.replace(time).is_none(),
        };
        is_new.then_some(())
    }

    fn is_empty(&self) -> bool {
        self.day.is_none() && self.part.is_none() && self.clock.is_none()
    }

    /// `None` for a contradiction, like "13 in the morning".
    fn point(self) -> Option<Point> {
        let minutes = match self.clock {
            Some(time) => Some([
                time.minutes(self.part)?,
                time.minutes(self.part.or(Some(Pm)))?,
            ]),
            None => None,
        };
        let part = self.part.map(|part| match part {
            Morning => PartOfDay::Morning,
            Afternoon => PartOfDay::Afternoon,
            Evening => PartOfDay::Evening,
            Night => PartOfDay::Night,
            _ => PartOfDay::Daytime,
        });
        Some(Point {
            day: self.day,
            part,
            minutes,
        })
    }
}

/// The piece that `tokens` begin with, and how many of them it takes. A bare number is an hour only `after_a_lead`,
/// like "at".
fn piece(tokens: &[Token], after_a_lead: bool) -> Option<(usize, Piece)> {
    let day = |length, day| Some((length, Piece::Day(day)));
    let weekday = |meaning: &Meaning, is_last| {
        let number = meaning.weekday()?;
        Some(Day::Weekday { number, is_last })
    };
    match tokens {
        [Word(Today), ..] => return day(1, Day::Back(0)),
        [Word(Yesterday), ..] | [Word(Last), Word(Night | Evening), ..] => {
            return day(1, Day::Back(1));
        }
        [Word(Unit(size)), Word(Before), Word(Yesterday), ..] if *size as u64 == DAY_S => {
            return day(3, Day::Back(2));
        }
        [Word(Last | This), Word(Weekend), ..] => return day(2, Day::Weekend),
        [Word(Weekend), ..] => return day(1, Day::Weekend),
        [Word(This), Word(Unit(size)), ..] => match *size as u64 {
            WEEK_S => return day(2, Day::ThisWeek),
            MONTH_S => return day(2, Day::ThisMonth),
            _ => {}
        },
        [Span(span), Word(Ago), ..] if span.as_secs() >= DAY_S && span.as_secs() % DAY_S == 0 => {
            return day(2, Day::Back((span.as_secs() / DAY_S).try_into().ok()?));
        }
        [Span(span), Word(Ago), ..] => return day(2, Day::Ago(*span)),
        [Word(lead @ (Last | This)), Word(name), ..] => {
            return day(2, weekday(name, *lead == Last)?);
        }
        [
            Word(part @ (Morning | Daytime | Afternoon | Evening | Night)),
            ..,
        ] => {
            return Some((1, Piece::Part(*part)));
        }
        [Word(name), ..] if name.weekday().is_some() => return day(1, weekday(name, false)?),
        [Token::Term(date), ..] if date.text.contains('-') => {
            return day(1, exact_day(&date.text)?);
        }
        _ => {}
    }
    if let Some((length, date)) = day_of_year(tokens) {
        return day(length, date);
    }
    let (length, time) = clock(tokens)?;
    let is_measured = tokens.get(length).is_some_and(|next| next.is(&[Degrees]));
    (!time.is_bare || after_a_lead && !is_measured).then_some((length, Piece::Clock(time)))
}

/// "3 March", "the 3rd of March" or "March 3rd", and how many tokens that takes.
fn day_of_year(tokens: &[Token]) -> Option<(usize, Day)> {
    let (mut month, mut day, mut length) = (None, None, 0);
    for meaning in tokens.iter().map_while(Token::meaning) {
        let is_whole = month.is_some() && day.is_some();
        match meaning {
            Number(number @ 1.0..=31.0) if day.is_none() => day = Some(number as u8),
            Ordinal if day.is_some() => {}
            Of | The if length > 0 && !is_whole => {}
            _ if month.is_none() && meaning.month().is_some() => month = meaning.month(),
            _ => break,
        }
        length += 1;
    }
    let (month, day) = month.zip(day)?;
    Some((length, Day::OfYear { month, day }))
}

/// The tokens that are no part of a period, each with its place in the message.
type Rest<'t> = Vec<(usize, &'t Token)>;

/// Parts `tokens` into the period that they name, if any, and the rest. `None` if their times do not make one period.
pub(super) fn take_period(tokens: &[Token]) -> Option<(Option<Period>, Rest<'_>)> {
    let (mut first, mut second) = (Pieces::default(), None);
    let (mut length, mut is_open_ended) = (None, false);
    let (mut rest, mut place) = (Vec::new(), 0);
    while let Some(here @ [token, after @ ..]) = tokens.get(place..) {
        let after_a_lead = tokens.get(place.wrapping_sub(1)).is_some_and(|before| {
            before.is(&[At, Since, From, Between])
                || before.is(&[To, And, Until]) && second.is_some()
        });
        let leads_on = || piece(after.strip_prefix(&[Word(The)]).unwrap_or(after), true).is_some();
        let mut taken = 1;
        if let Some(span) = after.first().and_then(length_of)
            && token.is(&[Last, After])
        {
            if length.replace(span).is_some() {
                return None;
            }
            taken = 2;
        } else if let Some((count, piece)) = piece(here, after_a_lead) {
            second.as_mut().unwrap_or(&mut first).add(piece)?;
            taken = count;
        } else if token.is(&[Since, From, Between]) && leads_on() {
            // "The readings from yesterday" are that day's.
            is_open_ended |= token.is(&[Since]);
        } else if token.is(&[To, And, Until]) && !first.is_empty() && second.is_none() && leads_on()
        {
            second = Some(Pieces::default());
        } else {
            rest.push((place, token));
        }
        place += taken;
    }
    let period = match (length, second) {
        (None, _) if first.is_empty() => None,
        (Some(length), _) if first.is_empty() => Some(Period::last(length)),
        (Some(_), _) => return None,
        (None, Some(mut second)) => {
            // "Yesterday from 6 to 8", "last night between 11 and 2".
            if second.day.is_none() && second.clock.is_some() {
                second.day = first.day;
                second.part = second.part.or(first.part.filter(|part| *part == Night));
            }
            Some(Period::Between(first.point()?, second.point()?))
        }
        (None, None) if is_open_ended => Some(Period::Since(first.point()?)),
        (None, None) => Some(Period::Of(first.point()?)),
    };
    Some((period, rest))
}
