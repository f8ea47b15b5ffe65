//! Sensors with `driver = "weather"`, through which rules, the history and Home Assistant see the forecast.

use std::time::Duration;

use super::forecast::Forecast;
use crate::base::clock::Moment;
use crate::base::text::quoted;
use crate::config::{ConfigError, Section};
use crate::hardware::is_forecast;
use crate::hardware::sensors::Sensor;

const LONGEST_WINDOW: Duration = Duration::from_secs(48 * 3600);

/// A unit, and how a value in Open-Meteo's own unit is converted to it.
#[derive(Clone, Copy)]
struct Unit {
    name: &'static str,
    factor: f64,
    offset: f64,
}

const fn unit(name: &'static str, factor: f64, offset: f64) -> Unit {
    Unit {
        name,
        factor,
        offset,
    }
}

const DEPTH: &[Unit] = &[unit("mm", 1.0, 0.0), unit("in", 1.0 / 25.4, 0.0)];
const CHANCE: &[Unit] = &[unit("%", 1.0, 0.0)];
const HEAT: &[Unit] = &[unit("°C", 1.0, 0.0), unit("°F", 1.8, 32.0)];
const SPEED: &[Unit] = &[
    unit("km/h", 1.0, 0.0),
    unit("m/s", 1.0 / 3.6, 0.0),
    unit("mph", 1.0 / 1.609344, 0.0),
];

/// What a sensor reads from the hourly forecast.
#[derive(Clone, Copy)]
struct Measure {
    /// Open-Meteo's name for it.
    variable: &'static str,
    /// How the values of two hours make one.
    combine: fn(f64, f64) -> f64,
    units: &'static [Unit],
    /// Whether it covers the hours that have just ended, and not those to come.
    is_past: bool,
}

const fn measure(
    variable: &'static str,
    combine: fn(f64, f64) -> f64,
    units: &'static [Unit],
) -> Measure {
    Measure {
        variable,
        combine,
        units,
        is_past: false,
    }
}

const RAIN: Measure = measure("precipitation", std::ops::Add::add, DEPTH);
const MEASURES: [(&str, Measure); 6] = [
    ("rain", RAIN),
    (
        "past_rain",
        Measure {
            is_past: true,
            ..RAIN
        },
    ),
    (
        "rain_chance",
        measure("precipitation_probability", f64::max, CHANCE),
    ),
    ("temperature_min", measure("temperature_2m", f64::min, HEAT)),
    ("temperature_max", measure("temperature_2m", f64::max, HEAT)),
    ("wind", measure("wind_gusts_10m", f64::max, SPEED)),
];

/// A sensor whose value is worked out from some hours of the forecast.
pub struct ForecastSensor {
    pub id: String,
    measure: Measure,
    within: Duration,
    /// `None` leaves the value in Open-Meteo's own unit.
    unit: Option<Unit>,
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
        let unit = keys.parsed("unit", |word| {
            let is_it = |unit: &str| {
                unit.trim_start_matches('°')
                    .eq_ignore_ascii_case(word.trim_start_matches('°'))
            };
            let found = measure.units.iter().copied().find(|unit| is_it(unit.name));
            let units: Vec<&str> = measure.units.iter().map(|unit| unit.name).collect();
            found.ok_or_else(|| {
                format!(
                    "{} is no unit of this measure; use {}",
                    quoted(word),
                    units.join(" or ")
                )
            })
        })?;
        Ok(Self {
            id: id.into(),
            measure,
            within,
            unit,
        })
    }

    pub fn value(&self, forecast: &Forecast, now: Moment) -> Result<f64, String> {
        let Measure {
            variable,
            combine,
            is_past,
            ..
        } = self.measure;
        let (factor, offset) = self
            .unit
            .map_or((1.0, 0.0), |unit| (unit.factor, unit.offset));
        let value = forecast
            .values(variable, self.within, is_past, now)?
            .into_iter()
            .reduce(combine);
        let value = value.map(|value| ((value * factor + offset) * 100.0).round() / 100.0);
        value
            .filter(|value| value.is_finite())
            .ok_or_else(|| format!("the forecast's {variable} makes no sense"))
    }
}
