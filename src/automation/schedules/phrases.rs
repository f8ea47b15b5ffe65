//! Times in plain English, put into the forms that `timing` reads. Every word must be accounted for.

use crate::base::calendar::WEEKDAYS;
use crate::base::duration;

const NUMBERS: &str = "one two three four five six seven eight nine ten eleven twelve";
const ROUND_NUMBERS: [(&str, u32); 7] = [
    ("a", 1),
    ("an", 1),
    ("fifteen", 15),
    ("twenty", 20),
    ("thirty", 30),
    ("forty", 40),
    ("ninety", 90),
];

/// What tells 6 in the morning from 6 in the evening.
#[derive(Clone, Copy, PartialEq)]
enum PartOfDay {
    Morning,
    Evening,
    /// Eleven at night is 23, and two at night is 2.
    Night,
}

/// `every day at 6` gives `0 6 * * *`, `in two hours` gives `in 2h`, and `tomorrow at 7 pm` gives `at tomorrow 19:00`.
pub fn translate(text: &str) -> Option<String> {
    read(text, None)
}

/// As [`translate`], for the end of something. A day with no hour stands for its start, and a bare number for an hour.
pub fn translate_end(text: &str) -> Option<String> {
    read(text, Some((0, 0))).or_else(|| read(&format!("at {text}"), None))
}

/// `usual_time` is the hour and minute for a day that is named without one.
fn read(text: &str, usual_time: Option<(u32, u32)>) -> Option<String> {
    let text = text
        .to_lowercase()
        .replace("a.m.", "am")
        .replace("p.m.", "pm");
    // A comma within a word, as in "1,5h", is left for the reader of that word.
    let words: Vec<&str> = text
        .split(' ')
        .map(|word| word.trim_end_matches(','))
        .filter(|it| !it.is_empty())
        .collect();
    let has_digit = |word: &str| word.contains(|c: char| c.is_ascii_digit());
    let words: Vec<&str> = words
        .into_iter()
        .flat_map(|word| word.splitn(if has_digit(word) { 1 } else { usize::MAX }, ','))
        .collect();
    match words.as_slice() {
        ["in", rest @ ..] | [rest @ .., "from", "now"] => {
            span(rest).map(|span| format!("in {span}"))
        }
        ["every" | "each", rest @ ..] => span(rest).map(|span| format!("every {span}")),
        ["hourly"] => Some("every 1h".into()),
        _ => None,
    }
    .or_else(|| on_the_calendar(&words, usual_time))
}

/// The number of the day that `word` names, with Sunday as 0. The first three letters of a name will do.
pub fn weekday(word: &str) -> Option<usize> {
    let is_named = |day: &&str| {
        [Some(*day), day.get(..3)]
            .into_iter()
            .flatten()
            .any(|it| it.eq_ignore_ascii_case(word))
    };
    WEEKDAYS.iter().position(is_named)
}

fn number(word: &str) -> Option<u32> {
    let spelt = NUMBERS
        .split(' ')
        .zip(1..)
        .chain(ROUND_NUMBERS)
        .find(|(name, _)| *name == word);
    word.parse().ok().or(spelt.map(|(_, number)| number))
}

/// A length of time in words, like "half an hour", in its short form.
fn span(words: &[&str]) -> Option<String> {
    let text = match words {
        ["half", "an", "hour"] | ["half", "hour"] => "30m".into(),
        [unit @ ("second" | "minute" | "hour")] => format!("1{unit}"),
        _ => {
            let in_digits =
                |word: &&str| number(word).map_or(word.to_string(), |number| number.to_string());
            words.iter().map(in_digits).collect::<Vec<_>>().join(" ")
        }
    };
    duration::parse(&text)
        .ok()
        .filter(|span| span.subsec_nanos() == 0)
        .map(duration::show)
}

/// Reads a time of day and its days. It gives a cron pattern if they repeat, and else `at ...`.
fn on_the_calendar(words: &[&str], usual_time: Option<(u32, u32)>) -> Option<String> {
    let mut time = None;
    let mut half = None;
    let mut date = None;
    let mut days = Vec::new();
    let mut repeats = false;
    let mut before = "";
    for (place, &word) in words.iter().enumerate() {
        let stem = word.strip_suffix('s').unwrap_or(word);
        let weekday = weekday(stem);
        let is_clock_time = word.contains(':')
            || word.ends_with("am")
            || word.ends_with("pm")
            || matches!(words.get(place + 1), Some(&("am" | "pm")));
        match word {
            "every" | "each" | "daily" | "everyday" => repeats = true,
            "day" if matches!(before, "every" | "each") => {}
            "at" | "on" | "in" | "the" | "o'clock" => {}
            "and" if !days.is_empty() => {}
            "am" | "morning" => half = Some(PartOfDay::Morning),
            "pm" | "afternoon" | "evening" => half = Some(PartOfDay::Evening),
            "night" | "tonight" => half = half.or(Some(PartOfDay::Night)),
            "today" | "tomorrow" if date.is_none() => date = Some(word),
            _ if date.is_none() && word.len() == "2027-03-01".len() && is_date(word) => {
                date = Some(word)
            }
            "noon" if time.is_none() => {
                time = Some((12, 0));
                half = Some(PartOfDay::Evening);
            }
            "midnight" if time.is_none() && date.is_none() => time = Some((0, 0)),
            _ if weekday.is_some() || matches!(stem, "weekday" | "weekend") => {
                // "Tues" is no plural.
                repeats |= stem != word && stem.len() > 3;
                days.push(match weekday {
                    Some(day) => day.to_string(),
                    None if stem == "weekday" => "1-5".into(),
                    None => "0,6".into(),
                });
            }
            _ if (before == "at" || is_clock_time) && time.is_none() => {
                let (am, pm) = (word.strip_suffix("am"), word.strip_suffix("pm"));
                half = am
                    .map(|_| PartOfDay::Morning)
                    .or(pm.map(|_| PartOfDay::Evening))
                    .or(half);
                let digits = am.or(pm).unwrap_or(word);
                let (hour, minute) = digits.split_once(':').unwrap_or((digits, "00"));
                let minute = minute
                    .parse::<u32>()
                    .ok()
                    .filter(|number| *number < 60 && minute.len() == 2)?;
                time = Some((
                    number(hour).filter(|number| *number < 24 && !hour.starts_with('a'))?,
                    minute,
                ));
            }
            _ => return None,
        }
        before = word;
    }
    if matches!(
        before,
        "at" | "on" | "in" | "the" | "and" | "every" | "each"
    ) {
        return None;
    }
    let names_a_day = date.is_some() || !days.is_empty();
    let (hour, minute) = time.or(usual_time.filter(|_| names_a_day && half.is_none()))?;
    let hour = match (half, hour) {
        (Some(PartOfDay::Morning), 13..) => return None,
        (Some(PartOfDay::Morning | PartOfDay::Night), 12) => 0,
        (Some(PartOfDay::Evening), 1..12) | (Some(PartOfDay::Night), 6..12) => hour + 12,
        _ => hour,
    };
    // People disagree on whether the small hours of "Monday night" are on Monday or Tuesday, so that is not guessed.
    if hour < 6 && (half == Some(PartOfDay::Night) || words.contains(&"midnight")) && names_a_day {
        return None;
    }
    match (repeats, date, days.is_empty()) {
        (true, None, true) => Some(format!("{minute} {hour} * * *")),
        (true, None, false) => Some(format!("{minute} {hour} * * {}", days.join(","))),
        (false, None, true) => Some(format!("at {hour}:{minute:02}")),
        (false, Some(date), true) => Some(format!("at {date} {hour}:{minute:02}")),
        (false, None, false) => {
            let day = WEEKDAYS.get(days.join(",").parse::<usize>().ok()?)?;
            Some(format!("at {day} {hour}:{minute:02}"))
        }
        _ => None,
    }
}

/// Whether `text` begins like `2027-03-01`.
pub fn is_date(text: &str) -> bool {
    text.split_once('-')
        .is_some_and(|(year, _)| year.len() == 4 && year.parse::<u16>().is_ok())
}
