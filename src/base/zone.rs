//! Time zones, from the system's files or, on an image that has none, from a small table of our own.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use super::clock::{calendar_is_set, unix_time};
use super::text::{did_you_mean, quoted};

/// Written by `scripts/packaging/zones`. A line has a POSIX TZ rule and then its zones. A word that ends in `/` is the
/// area of those after it.
const TABLE: &str = include_str!("zones.txt");
/// The system's zone, where it has no other name.
const LOCAL: &str = "local";

/// A time zone, with its rules for daylight saving.
#[derive(Clone)]
pub struct Zone {
    name: String,
    rules: TimeZone,
}

/// The parts from which times are written.
struct LocalTime {
    weekday: String,
    date: String,
    /// To the minute.
    time: String,
    second: i8,
}

fn from_file(name: &str, path: &str) -> Option<Zone> {
    let rules = TimeZone::tzif(name, &super::files::read(path.as_ref()).ok()?).ok()?;
    Some(Zone {
        name: name.into(),
        rules,
    })
}

/// Each zone's name and rule.
fn table() -> impl Iterator<Item = (String, &'static str)> {
    TABLE
        .lines()
        .filter_map(|line| line.split_once(' '))
        .flat_map(|(rule, words)| {
            let mut area = "";
            words.split(' ').filter_map(move |word| {
                if word.ends_with('/') {
                    area = word;
                    return None;
                }
                Some((format!("{area}{word}"), rule))
            })
        })
}

impl Zone {
    pub fn utc() -> Self {
        Self {
            name: "UTC".into(),
            rules: TimeZone::UTC,
        }
    }

    /// The zone of `TZ`, else that of `/etc/localtime`, else UTC.
    pub fn system() -> Self {
        let variable = std::env::var("TZ").unwrap_or_default();
        let link = std::fs::read_link("/etc/localtime").unwrap_or_default();
        let name = link
            .to_str()
            .and_then(|link| link.split_once("zoneinfo/"))
            .map_or(LOCAL, |(_, name)| name);
        let chosen =
            Some(variable.trim_start_matches(':')).filter(|name| !matches!(*name, "" | LOCAL));
        let chosen = chosen.and_then(|name| Self::named(name).ok());
        chosen
            .or_else(|| from_file(name, "/etc/localtime"))
            .unwrap_or_else(Self::utc)
    }

    /// The zone of a name like `Europe/Berlin`, `UTC` or `local`.
    pub fn named(name: &str) -> Result<Self, String> {
        let folder = std::env::var("TZDIR").unwrap_or_else(|_| "/usr/share/zoneinfo".into());
        // With no dots, a name cannot lead out of the folder.
        let installed = |name: &str| {
            (!name.contains('.')).then(|| from_file(name, &format!("{folder}/{name}")))?
        };
        let listed = || {
            let (name, rule) = table().find(|(known, _)| known.eq_ignore_ascii_case(name))?;
            installed(&name).or_else(|| {
                Some(Self {
                    rules: TimeZone::posix(rule).ok()?,
                    name,
                })
            })
        };
        match name {
            LOCAL => Some(Self::system()),
            _ if name.eq_ignore_ascii_case("UTC") => Some(Self::utc()),
            _ => installed(name).or_else(listed),
        }
        .ok_or_else(|| {
            let names: Vec<String> = table().map(|(name, _)| name).collect();
            let hint = did_you_mean(name, &names.iter().map(String::as_str).collect::<Vec<_>>());
            let hint = hint.unwrap_or("write it like \"Europe/Berlin\"".into());
            format!("{} is not a known time zone; {hint}", quoted(name))
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn zoned(&self, unix: i64) -> Option<ZonedDateTime> {
        Some(ZonedDateTime::new(
            Timestamp::from_second(unix).ok()?,
            self.rules.clone(),
        ))
    }

    /// Seconds east of UTC.
    pub fn offset_s(&self, unix: i64) -> i32 {
        self.rules
            .to_offset(Timestamp::from_second(unix).unwrap_or_default())
            .seconds()
    }

    /// The Unix time of a local one. Of a time that comes twice it is the first.
    pub fn to_unix(&self, local: DateTime) -> Option<i64> {
        self.rules
            .to_timestamp(local)
            .ok()
            .map(Timestamp::as_second)
    }

    fn local(&self, unix: i64) -> LocalTime {
        let time = Timestamp::from_second(unix).unwrap_or_default();
        let at = self.rules.to_datetime(time);
        LocalTime {
            weekday: format!("{:?}", at.weekday()),
            date: format!("{}-{:02}-{:02}", at.year(), at.month(), at.day()),
            time: format!("{:02}:{:02}", at.hour(), at.minute()),
            second: at.second(),
        }
    }

    /// `Fri 2026-12-25 06:03`, with the seconds if there are any.
    pub fn show(&self, unix: i64) -> String {
        let LocalTime {
            weekday,
            date,
            time,
            second,
        } = self.local(unix);
        if second == 0 {
            format!("{weekday:.3} {date} {time}")
        } else {
            format!("{weekday:.3} {date} {time}:{second:02}")
        }
    }

    /// `2026-12-25T06:03:00+01:00`.
    pub fn iso(&self, unix: i64) -> String {
        let LocalTime {
            date, time, second, ..
        } = self.local(unix);
        let east = self.offset_s(unix) / 60;
        let sign = if east < 0 { '-' } else { '+' };
        format!(
            "{date}T{time}:{second:02}{sign}{:02}:{:02}",
            east.abs() / 60,
            east.abs() % 60
        )
    }

    /// `Friday 2026-12-25 06:03`.
    pub fn now(&self) -> String {
        let LocalTime {
            weekday,
            date,
            time,
            ..
        } = self.local(unix_time());
        if calendar_is_set() {
            format!("{weekday} {date} {time}")
        } else {
            "unknown (the clock is not set)".into()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_of_the_table_can_be_read() {
        assert!(table().count() > 500);
        for (name, rule) in table() {
            assert!(TimeZone::posix(rule).is_ok(), "{name} {rule}");
        }
    }

    #[test]
    fn an_unknown_zone_gets_a_suggestion() {
        let error = |name| Zone::named(name).err().unwrap();
        assert!(error("Europe/Berln").ends_with("did you mean \"Europe/Berlin\"?"));
        assert!(error("../zoneinfo/UTC").contains("not a known time zone"));
        assert!(error("").ends_with("write it like \"Europe/Berlin\""));
        assert_eq!(Zone::named("asia/tokyo").unwrap().name(), "Asia/Tokyo");
    }
}
