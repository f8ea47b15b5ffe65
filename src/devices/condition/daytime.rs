//! Times of day, and where the sun puts dawn, sunrise, sunset and dusk. All are in minutes since local midnight.

use std::fmt;
use std::time::Duration;

use crate::base::duration::show;
use crate::base::zone::Zone;
use crate::config::{ConfigError, Section};

const DAY: i32 = 1440;
const NOON: i32 = DAY / 2;
/// The height of the sun's centre, in degrees, when the top of its disc touches the horizon.
const AT_SUNRISE: f64 = -0.833;
/// Its height when civil twilight begins and ends.
const AT_DAWN: f64 = -6.0;

/// A point on the globe, in degrees north and east.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Coordinates {
    pub latitude: f64,
    pub longitude: f64,
}

/// What turns a Unix time into a [`Day`]: the config's time zone and its `location`.
#[derive(Clone)]
pub struct Almanac {
    pub zone: Zone,
    pub location: Option<Coordinates>,
}

impl Almanac {
    pub fn read(root: &Section, zone: Zone) -> Result<Self, ConfigError> {
        let location = root
            .pair("location")?
            .map(|[latitude, longitude]| Coordinates {
                latitude,
                longitude,
            });
        if location.is_some_and(|location| {
            location.latitude.abs() > 90.0 || location.longitude.abs() > 180.0
        }) {
            return Err(root.error(
                "location",
                "is off the globe; write [LATITUDE, LONGITUDE], like [52.5, 13.4]",
            ));
        }
        Ok(Self { zone, location })
    }

    pub fn day(&self, unix: i64) -> Day {
        Day::at(unix, self.zone.offset_s(unix), self.location)
    }

    /// When a time by the sun last came round, up to `unix`. `None` on days that have no such time.
    pub fn latest(&self, time: Daytime, unix: i64) -> Option<i64> {
        let on_the_day_of = |unix: i64| {
            let day = Some(self.day(unix)).filter(|day| time.occurs_on(*day))?;
            Some(unix - unix.rem_euclid(60) + i64::from(time.on(day) - day.minute) * 60)
        };
        // An offset can move it into the day before or after.
        [86_400, 0, -86_400]
            .into_iter()
            .filter_map(|shift| on_the_day_of(unix + shift))
            .find(|at| *at <= unix)
    }
}

/// The local date and time of day, with the sun's times on that day.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Day {
    /// In days since 1 January 1970.
    pub date: i32,
    pub minute: i32,
    /// Far north or south they can lie before 00:00 or after 24:00.
    pub sunrise: i32,
    pub sunset: i32,
    /// The start and the end of civil twilight.
    pub dawn: i32,
    pub dusk: i32,
}

impl Day {
    /// `offset_s` is the time zone's, east of Greenwich.
    pub fn at(unix: i64, offset_s: i32, location: Option<Coordinates>) -> Self {
        let local = unix + i64::from(offset_s);
        let minute = (local.rem_euclid(86_400) / 60) as i32;
        let midnight = unix - local.rem_euclid(86_400);
        let above = |height| location.map_or((0, 0), |it| it.sun_above(height, midnight as f64));
        let (sunrise, sunset) = above(AT_SUNRISE);
        let (dawn, dusk) = above(AT_DAWN);
        Self {
            date: local.div_euclid(86_400) as i32,
            minute,
            sunrise,
            sunset,
            dawn,
            dusk,
        }
    }

    /// A made-up day to try windows on, with half an hour of twilight.
    pub fn sample(minute: i32, sunrise: i32, sunset: i32) -> Self {
        Self {
            date: 0,
            minute,
            sunrise,
            sunset,
            dawn: sunrise - 30,
            dusk: sunset + 30,
        }
    }
}

impl Coordinates {
    /// From when to when the sun is above `height` on the day that begins at `midnight`, by the sunrise equation. That
    /// is for 24 hours if it never sinks so low, and for no time at all if it never climbs so high.
    fn sun_above(self, height: f64, midnight: f64) -> (i32, i32) {
        // 2000-01-01 12:00 UTC.
        const EPOCH: f64 = 946_728_000.0;
        let sin = |degrees: f64| degrees.to_radians().sin();
        let start = (midnight - EPOCH) / 86_400.0;
        let turn = self.longitude / 360.0;
        let mean_noon = (start + 0.5 + turn).round() - turn;
        let anomaly = 357.5291 + 0.985_600_28 * mean_noon;
        // The perihelion moves on by 1.7 degrees a century.
        let perihelion = 282.9372 + 0.000_047_1 * mean_noon;
        let longitude = anomaly + 1.9148 * sin(anomaly) + 0.02 * sin(2.0 * anomaly) + perihelion;
        let noon = mean_noon + 0.0053 * sin(anomaly) - 0.0069 * sin(2.0 * longitude) - start;
        let declination = sin(longitude) * sin(23.44);
        let cosine = (sin(height) - sin(self.latitude) * declination)
            / (sin(90.0 - self.latitude) * (1.0 - declination * declination).sqrt());
        let half = (cosine.clamp(-1.0, 1.0).acos() / std::f64::consts::TAU * f64::from(DAY)).round()
            as i32;
        let noon = (noon * f64::from(DAY)).round() as i32;
        (noon - half, noon + half)
    }
}

/// A time of day: minutes since midnight, or an offset in minutes from one of the sun's times.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Daytime {
    Clock(i32),
    Sunrise(i32),
    Sunset(i32),
    Dawn(i32),
    Dusk(i32),
}

impl Daytime {
    fn on(self, day: Day) -> i32 {
        match self {
            Self::Clock(minute) => minute,
            Self::Sunrise(offset) => day.sunrise + offset,
            Self::Sunset(offset) => day.sunset + offset,
            Self::Dawn(offset) => day.dawn + offset,
            Self::Dusk(offset) => day.dusk + offset,
        }
    }

    /// Near the poles, a day may have no sunrise and sunset, or no dawn and dusk.
    fn occurs_on(self, day: Day) -> bool {
        let length = match self {
            Self::Dawn(_) | Self::Dusk(_) => day.dusk - day.dawn,
            _ => day.sunset - day.sunrise,
        };
        (1..DAY).contains(&length)
    }

    /// Whether it was in the last three minutes. One would be too few: the time itself moves at midnight, and the
    /// length of the day can come out a minute off.
    pub fn has_just_passed(self, day: Day) -> bool {
        self.occurs_on(day) && (day.minute - self.on(day)).rem_euclid(DAY) < 3
    }
}

impl fmt::Display for Daytime {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (event, offset) = match *self {
            Self::Clock(minute) => return write!(out, "{:02}:{:02}", minute / 60, minute % 60),
            Self::Sunrise(offset) => ("sunrise", offset),
            Self::Sunset(offset) => ("sunset", offset),
            Self::Dawn(offset) => ("dawn", offset),
            Self::Dusk(offset) => ("dusk", offset),
        };
        let span = show(Duration::from_secs(u64::from(offset.unsigned_abs()) * 60));
        match offset {
            0 => out.write_str(event),
            ..0 => write!(out, "{span} before {event}"),
            _ => write!(out, "{span} after {event}"),
        }
    }
}

/// A part of the day, from its start up to, but without, its end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window(pub Daytime, pub Daytime);

impl Window {
    /// Whether it ends on the day after it starts. This goes by how it is written, so that "sunset to 21:00" is empty
    /// in June and does not last for 23 hours.
    fn spans_midnight(self) -> bool {
        use Daytime::{Clock, Dawn, Dusk, Sunrise, Sunset};
        match (self.0, self.1) {
            (Clock(from), Clock(to))
            | (Sunrise(from), Sunrise(to))
            | (Sunset(from), Sunset(to))
            | (Dawn(from), Dawn(to))
            | (Dusk(from), Dusk(to)) => from > to,
            (Sunrise(from), Dawn(to)) | (Dusk(from), Sunset(to)) => from >= to,
            (Sunset(_) | Dusk(_), Sunrise(_) | Dawn(_)) => true,
            (Sunset(_) | Dusk(_), Clock(to)) => to < NOON,
            (Clock(from), Sunrise(_) | Dawn(_)) => from >= NOON,
            (Sunrise(_) | Dawn(_), Clock(to)) => to < 4 * 60,
            (Sunrise(_) | Dawn(_) | Clock(_), Sunset(_) | Dusk(_))
            | (Dawn(_), Sunrise(_))
            | (Sunset(_), Dusk(_)) => false,
        }
    }

    pub fn contains(self, day: Day) -> bool {
        let span = self.0.on(day)..self.1.on(day) + if self.spans_midnight() { DAY } else { 0 };
        [-DAY, 0, DAY]
            .iter()
            .any(|shift| span.contains(&(day.minute + shift)))
    }
}
