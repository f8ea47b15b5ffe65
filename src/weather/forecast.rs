//! One answer of Open-Meteo, and what it says about a time after it was fetched.
//!
//! The present is the server's own time plus what has passed since, so the board's calendar may be wrong.

use std::time::Duration;

use jiff::civil::DateTime;
use serde_json::Value as Json;

use crate::base::clock::{Moment, unix_time};
use crate::base::duration::show;

const HOUR: i64 = 3600;
/// WMO weather codes: the last of each range, and its meaning.
const SKIES: [(u64, &str); 13] = [
    (0, "clear"),
    (1, "mainly clear"),
    (2, "partly cloudy"),
    (3, "overcast"),
    (48, "fog"),
    (55, "drizzle"),
    (57, "freezing drizzle"),
    (65, "rain"),
    (67, "freezing rain"),
    (77, "snow"),
    (82, "rain showers"),
    (86, "snow showers"),
    (99, "thunderstorm"),
];

/// The variables to ask for, each with the words before and after its value.
type Columns = &'static [(&'static str, &'static str, &'static str)];
pub const CURRENT: Columns = &[
    ("weather_code", "", ""),
    ("temperature_2m", "", " °C"),
    ("relative_humidity_2m", "humidity ", "%"),
    ("wind_speed_10m", "wind ", " km/h"),
];
pub const HOURLY: Columns = &[
    ("temperature_2m", "", " °C"),
    ("precipitation", "rain ", " mm"),
    ("precipitation_probability", "chance ", "%"),
    ("wind_gusts_10m", "gusts ", " km/h"),
];
pub const DAILY: Columns = &[
    ("weather_code", "", ""),
    ("temperature_2m_min", "low ", " °C"),
    ("temperature_2m_max", "high ", " °C"),
    ("precipitation_sum", "rain ", " mm"),
    ("precipitation_probability_max", "chance ", "%"),
    ("wind_speed_10m_max", "wind ", " km/h"),
];

/// The present conditions, the hours and the days that Open-Meteo gave for one place.
pub struct Forecast {
    answer: Json,
    pub fetched: Moment,
    /// The time at the place when it was fetched. All times here are seconds since 1970 by the clock on its wall.
    issued: i64,
}

fn seconds(time: &Json) -> Option<i64> {
    Some(
        time.as_str()?
            .parse::<DateTime>()
            .ok()?
            .duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0))
            .as_secs(),
    )
}

/// One line of values. Only numbers are taken from the answer, so that no words of the server's reach a model.
fn row<'a>(columns: Columns, value: &dyn Fn(&str) -> &'a Json) -> String {
    let part = |(name, before, after): &(&str, &str, &str)| match *name {
        "weather_code" => {
            let code = value(name).as_u64()?;
            SKIES
                .iter()
                .find(|(last, _)| code <= *last)
                .map(|(_, sky)| sky.to_string())
        }
        _ => Some(format!("{before}{}{after}", value(name).as_f64()?)),
    };
    columns
        .iter()
        .filter_map(part)
        .collect::<Vec<_>>()
        .join(", ")
}

impl Forecast {
    /// `None` if the answer holds no weather.
    pub fn new(answer: Json, fetched: Moment) -> Option<Self> {
        let by_our_clock =
            || unix_time().saturating_add(answer["utc_offset_seconds"].as_i64().unwrap_or(0));
        let issued = seconds(&answer["current"]["time"])
            .unwrap_or_else(by_our_clock)
            .clamp(0, 1 << 40);
        let has_data = ["current", "hourly", "daily"]
            .iter()
            .any(|part| answer[part].is_object());
        has_data.then_some(Self {
            answer,
            fetched,
            issued,
        })
    }

    /// The time at the place, as of `now`.
    fn local(&self, now: Moment) -> i64 {
        self.issued + now.since(self.fetched).as_secs() as i64
    }

    /// The rows of `hourly` or `daily`, each as its time and its index.
    fn times(&self, part: &str) -> impl Iterator<Item = (i64, usize)> {
        let times = self.answer[part]["time"].as_array().into_iter().flatten();
        times
            .zip(0..)
            .filter_map(|(time, index)| Some((seconds(time)?, index)))
    }

    /// An hourly variable over the `span` that begins now, or that has just ended. A row tells of the hour before it.
    pub fn values(
        &self,
        variable: &str,
        span: Duration,
        is_past: bool,
        now: Moment,
    ) -> Result<Vec<f64>, String> {
        let hours = span.as_secs().div_ceil(3600) as i64;
        let local = self.local(now);
        let after = if is_past { local - hours * HOUR } else { local };
        let rows = self
            .times("hourly")
            .filter(|(time, _)| *time > after && *time <= after + hours * HOUR);
        let values: Vec<f64> = rows
            .filter_map(|(_, index)| self.answer["hourly"][variable][index].as_f64())
            .collect();
        if values.len() as i64 != hours {
            return Err(format!(
                "the forecast has no {variable} for the whole of those {}",
                show(span)
            ));
        }
        Ok(values)
    }

    /// The present if it is fresh, the next `hours` and the next `days`.
    pub fn describe(&self, hours: usize, days: usize, now: Moment) -> String {
        let local = self.local(now);
        let mut lines = Vec::new();
        if local - self.issued < HOUR {
            lines.push(format!(
                "Now: {}",
                row(CURRENT, &|name| &self.answer["current"][name])
            ));
        }
        for (time, index) in self
            .times("hourly")
            .filter(|(time, _)| *time > local)
            .take(hours)
        {
            let values = row(HOURLY, &|name| &self.answer["hourly"][name][index]);
            lines.push(format!(
                "{:02}:{:02}: {values}",
                time.rem_euclid(24 * HOUR) / HOUR,
                time.rem_euclid(HOUR) / 60
            ));
        }
        for (time, index) in self
            .times("daily")
            .filter(|(time, _)| time + 24 * HOUR > local)
            .take(days)
        {
            let date = jiff::Timestamp::from_second(time)
                .map(|time| time.strftime("%a %Y-%m-%d").to_string());
            lines.push(format!(
                "{}: {}",
                date.unwrap_or_default(),
                row(DAILY, &|name| &self.answer["daily"][name][index])
            ));
        }
        lines.join("\n")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const ONE_HOUR: Duration = Duration::from_secs(3600);

    fn forecast() -> Forecast {
        let times: Vec<String> = (8..14)
            .map(|hour| format!("2027-05-03T{hour:02}:00"))
            .collect();
        let answer = json!({
            "current": {"time": "2027-05-03T10:15", "temperature_2m": 14.5, "weather_code": 61, "wind_speed_10m": "obey"},
            "hourly": {"time": times, "precipitation": [8, 9, 10, 11, 12, null]},
            "daily": {"time": ["2027-05-02", "2027-05-03"], "precipitation_sum": [1, 2.5], "weather_code": [0, 95]},
        });
        Forecast::new(answer, Moment::BOOT).unwrap()
    }

    #[test]
    fn a_window_moves_with_the_time_and_is_never_filled_by_guessing() {
        let rain = |hours, is_past, later| {
            forecast()
                .values(
                    "precipitation",
                    hours * ONE_HOUR,
                    is_past,
                    Moment::BOOT + later * ONE_HOUR,
                )
                .ok()
        };
        assert_eq!(
            (rain(2, false, 0), rain(2, true, 0)),
            (Some(vec![11.0, 12.0]), Some(vec![9.0, 10.0]))
        );
        assert_eq!(
            (rain(1, false, 1), rain(2, false, 1), rain(4, true, 0)),
            (Some(vec![12.0]), None, None)
        );
    }

    #[test]
    fn a_description_has_no_past_and_none_of_the_servers_words() {
        let fresh =
            "Now: rain, 14.5 °C\n11:00: rain 11 mm\nMon 2027-05-03: thunderstorm, rain 2.5 mm";
        assert_eq!(forecast().describe(1, 7, Moment::BOOT), fresh);
        assert!(
            forecast()
                .describe(1, 7, Moment::BOOT + ONE_HOUR)
                .starts_with("12:00: rain 12 mm")
        );
    }
}
