//! Sensors with `driver = "weather"`, through which rules, the history and Home Assistant see the forecast.

use std::time::Duration;

use super::forecast::Forecast;
use crate::base::clock::Moment;
use crate::base::text::quoted;
use crate::config::{ConfigError, Section};
use crate::hardware::is_forecast;
use crate::hardware::sensors::Sensor;

const LONGEST_WINDOW: Duration = Duration::from_secs(48 * 3600);

/// Each with the factor and the offset that lead to it from the first.
type Units = &'static [(&'static str, f64, f64)];
const DEPTH: Units = &[("mm", 1.0, 0.0), ("in", 1.0 / 25.4, 0.0)];
const HEAT: Units = &[("°C", 1.0, 0.0), ("°F", 1.8, 32.0)];
const SPEED: Units = &[
    ("km/h", 1.0, 0.0),
    ("m/s", 1.0 / 3.6, 0.0),
    ("mph", 1.0 / 1.609344, 0.0),
];

/// Open-Meteo's variable, how two hours of it make one value, and its units.
type Measure = (&'static str, fn(f64, f64) -> f64, Units);
const MEASURES: [(&str, Measure); 6] = [
    ("rain", ("precipitation", std::ops::Add::add, DEPTH)),
    ("past_rain", ("precipitation", std::ops::Add::add, DEPTH)),
    (
        "rain_chance",
        ("precipitation_probability", f64::max, &[("%", 1.0, 0.0)]),
    ),
    ("temperature_min", ("temperature_2m", f64::min, HEAT)),
    ("temperature_max", ("temperature_2m", f64::max, HEAT)),
    ("wind", ("wind_gusts_10m", f64::max, SPEED)),
];

pub struct ForecastSensor {
    pub id: String,
    measure: Measure,
    is_past: bool,
    within: Duration,
    /// The factor and the offset of its unit.
    scale: (f64, f64),
}

impl ForecastSensor {
    pub fn read_all(devices: &Section) -> Result<Vec<Self>, ConfigError> {
        let mut all = Vec::new();
        for id in devices.keys() {
            let keys = devices.section(id)?;
            if is_forecast(&keys) {
                all.push(Self::read(id, &keys)?);
            }
        }
        Ok(all)
    }

    fn read(id: &str, keys: &Section) -> Result<Self, ConfigError> {
        let mut wiring = Sensor::KEYS
            .into_iter()
            .chain(["pin", "peripheral", "sim_value"]);
        if let Some(key) = wiring.find(|key| keys.has(key) && !["driver", "measure"].contains(key))
        {
            return Err(keys.error(
                key,
                "does not apply to driver \"weather\", which takes measure and within; remove it",
            ));
        }
        let missing = || {
            keys.error(
                "measure",
                "is missing; add one like measure = \"rain\" or \"temperature_min\"",
            )
        };
        let measure = keys.choice("measure", &MEASURES)?.ok_or_else(missing)?;
        let within = keys.duration("within")?.unwrap_or(LONGEST_WINDOW / 2);
        if within > LONGEST_WINDOW || !within.as_millis().is_multiple_of(3_600_000) {
            return Err(keys.error("within", "must be whole hours, from \"1h\" to \"48h\""));
        }
        let scale = keys.parsed("unit", |word| {
            let is_it = |unit: &str| {
                unit.trim_start_matches('°')
                    .eq_ignore_ascii_case(word.trim_start_matches('°'))
            };
            let found = measure
                .2
                .iter()
                .find(|(unit, ..)| is_it(unit))
                .map(|&(_, factor, offset)| (factor, offset));
            let units: Vec<&str> = measure.2.iter().map(|(unit, ..)| *unit).collect();
            found.ok_or_else(|| {
                format!(
                    "{} is no unit of this measure; use {}",
                    quoted(word),
                    units.join(" or ")
                )
            })
        })?;
        let is_past = keys
            .word("measure")?
            .is_some_and(|word| word.eq_ignore_ascii_case("past_rain"));
        Ok(Self {
            id: id.into(),
            measure,
            is_past,
            within,
            scale: scale.unwrap_or((1.0, 0.0)),
        })
    }

    pub fn value(&self, forecast: &Forecast, now: Moment) -> Result<f64, String> {
        let ((variable, combine, _), (factor, offset)) = (self.measure, self.scale);
        let value = forecast
            .values(variable, self.within, self.is_past, now)?
            .into_iter()
            .reduce(combine);
        let value = value.map(|value| ((value * factor + offset) * 100.0).round() / 100.0);
        value
            .filter(|value| value.is_finite())
            .ok_or_else(|| format!("the forecast's {variable} makes no sense"))
    }
}
