//! The weather from Open-Meteo: its settings and the latest forecast. The poller keeps the forecast sensors current, and
//! `tools/weather.rs` answers a model's questions.

mod backoff;
mod forecast;
#[cfg(test)]
mod fuzz;
mod poller;
mod sensors;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::diagnosis::Diagnosis;
use crate::base::duration::show;
use crate::base::json::parse_json;
use crate::base::sync::lock;
use crate::config::{ConfigError, Secret, Section};
use crate::net::fetch::Fetch;
use crate::net::url::Url;
use backoff::Backoff;
pub use forecast::Forecast;
use forecast::{CURRENT, DAILY, HOURLY};
use sensors::ForecastSensor;

/// Shorter than the time that rules give a sensor at the start.
const TIMEOUT: Duration = Duration::from_secs(15);
const HOUR: Duration = Duration::from_secs(3600);
/// Open-Meteo updates its present conditions this often, so a younger forecast is not worth fetching again.
const FRESH: Duration = Duration::from_secs(900);
/// In bytes.
const LARGEST_RESPONSE: usize = 256 * 1024;

/// A latitude and a longitude, in degrees.
pub type LatLong = [f64; 2];

/// Fetches forecasts, and keeps the latest one for the board's own location.
pub struct Forecaster {
    url: Url,
    key: Option<Secret>,
    location: LatLong,
    interval: Duration,
    max_age: Duration,
    sensors: Vec<ForecastSensor>,
    latest: Mutex<Option<Arc<Forecast>>>,
    /// `None` if the last fetch worked.
    backoff: Mutex<Option<Backoff>>,
    /// Why a sensor has no value, if one has none.
    problem: Mutex<Option<String>>,
}

impl Forecaster {
    /// `None` if `[weather]` is switched off.
    pub fn read(root: &Section) -> Result<Option<Self>, ConfigError> {
        let sensors = ForecastSensor::read_all(&root.section("devices")?)?;
        let Some(keys) = root.switched_on("weather")? else {
            if let Some(ForecastSensor { id, .. }) = sensors.first() {
                let problem = format!("is switched off, but {id} needs it; remove that sensor too");
                return Err(root.error("weather", problem));
            }
            return Ok(None);
        };
        keys.allow(&["enabled", "url", "api_key", "interval", "max_age"])?;
        let remedy = "needs a place; add location = [LATITUDE, LONGITUDE] at the top of the config";
        let location = root
            .pair("location")?
            .ok_or_else(|| root.error("weather", remedy))?;
        let key = keys.text("api_key")?.and_then(Secret::new);
        let default_url = if key.is_some() {
            "https://customer-api.open-meteo.com"
        } else {
            "https://api.open-meteo.com"
        };
        let interval = keys.duration("interval")?.unwrap_or(HOUR);
        let max_age = keys.duration("max_age")?.unwrap_or(12 * HOUR);
        if interval < Duration::from_secs(60) && !keys.has("url") {
            return Err(keys.error(
                "interval",
                "is too short for Open-Meteo's public servers; use \"1m\" or more",
            ));
        }
        if max_age <= interval || max_age > 72 * HOUR {
            let problem = format!(
                "must be over interval, which is {}, and 3d at most",
                show(interval)
            );
            return Err(keys.error("max_age", problem));
        }
        Ok(Some(Self {
            url: Url::of_service(&keys, Some(default_url), "/v1/forecast")?,
            key,
            location,
            interval,
            max_age,
            sensors,
            latest: Mutex::default(),
            backoff: Mutex::default(),
            problem: Mutex::default(),
        }))
    }

    /// A fresh forecast for the board's location, or for the place `elsewhere`. While backing off after failures, it
    /// gives the last failure again without asking the server.
    pub fn current(
        &self,
        elsewhere: Option<LatLong>,
        cancel: &Cancel,
    ) -> Result<Arc<Forecast>, String> {
        if elsewhere.is_none()
            && let Some(fresh) = self.younger_than(FRESH.min(self.interval))
        {
            return Ok(fresh);
        }
        if let Some(backoff) = &*lock(&self.backoff)
            && backoff.is_active(self.interval, Moment::now())
        {
            return Err(backoff.failure.clone());
        }
        match elsewhere {
            Some(place) => self.fetch(place, cancel),
            None => self.renew(cancel),
        }
    }

    /// The latest forecast for the board's location, unless it is older than `max_age`.
    pub fn last_usable(&self) -> Option<Arc<Forecast>> {
        self.younger_than(self.max_age)
    }

    /// Why a forecast sensor has no value, for `status`.
    pub fn problem(&self) -> Option<String> {
        lock(&self.problem).clone()
    }

    /// Whether the server gives a forecast, for `doctor`.
    pub fn check(&self) -> Diagnosis {
        match self.fetch(self.location, &Cancel::default()) {
            Ok(_) => Diagnosis::Fine(format!("{} gives a forecast", self.url.origin)),
            Err(why) => Diagnosis::Fault(why),
        }
    }

    /// Downloads a forecast, and notes whether that worked. Being cancelled says nothing about the server.
    fn fetch(&self, place: LatLong, cancel: &Cancel) -> Result<Arc<Forecast>, String> {
        let began = Moment::now();
        let result = self.download(place, cancel);
        if cancel.check().is_ok() {
            let mut backoff = lock(&self.backoff);
            *backoff = match &result {
                Ok(_) => None,
                Err(why) => Some(Backoff::after(
                    backoff.as_ref(),
                    why.clone(),
                    began,
                    Moment::now(),
                )),
            };
        }
        result
    }

    fn download(&self, place: LatLong, cancel: &Cancel) -> Result<Arc<Forecast>, String> {
        // Rounded to about a kilometre, which is as fine as the forecast and does not give the address away.
        let [latitude, longitude] =
            place.map(|degrees| ((degrees * 100.0).round() / 100.0).to_string());
        let [current, hourly, daily] = [CURRENT, HOURLY, DAILY].map(|columns| {
            columns
                .iter()
                .map(|(variable, ..)| *variable)
                .collect::<Vec<_>>()
                .join(",")
        });
        let mut fields = vec![
            ("latitude", latitude.as_str()),
            ("longitude", &longitude),
            ("current", &current),
            ("hourly", &hourly),
            ("daily", &daily),
            ("timezone", "auto"),
            ("past_days", "2"),
        ];
        fields.extend(self.key.as_ref().map(|key| ("apikey", key.expose())));
        let fetch = Fetch::get(self.url.with_query(&fields), TIMEOUT);
        let (head, bytes) = fetch
            .whole(LARGEST_RESPONSE, cancel)
            .map_err(|error| fetch.explain(&error))?;
        if head.is_success()
            && let Ok(answer) = parse_json(&bytes)
            && let Some(forecast) = Forecast::new(answer, Moment::now())
        {
            return Ok(Arc::new(forecast));
        }
        let remedy = if head.status == 429 || head.status >= 500 {
            "try again later"
        } else {
            "check [weather]"
        };
        Err(format!(
            "{} gave no forecast, with HTTP status {}; {remedy}",
            self.url.origin, head.status
        ))
    }

    /// Fetches the forecast for the board's location, and keeps it.
    fn renew(&self, cancel: &Cancel) -> Result<Arc<Forecast>, String> {
        let forecast = self.fetch(self.location, cancel)?;
        *lock(&self.latest) = Some(forecast.clone());
        Ok(forecast)
    }

    fn younger_than(&self, age: Duration) -> Option<Arc<Forecast>> {
        lock(&self.latest)
            .clone()
            .filter(|forecast| Moment::now() < forecast.fetched + age)
    }
}
