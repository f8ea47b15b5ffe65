//! The weather from Open-Meteo: its settings, the latest forecast, and the thread that keeps forecast sensors current.

mod forecast;
#[cfg(test)]
mod fuzz;
mod sensors;
mod setback;
mod tool;

use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use super::{Controls, Tool, Toolkit};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::duration::show;
use crate::base::json::parse_json;
use crate::base::sync::{lock, spawn};
use crate::base::verdict::{Check, Verdict};
use crate::config::{ConfigError, Secret, Section};
use crate::events::Event;
use crate::net::fetch::Fetch;
use crate::net::url::Url;
use forecast::{CURRENT, DAILY, Forecast, HOURLY};
use sensors::Outlook;
use setback::Setback;

/// Shorter than the time that rules give a sensor at the start.
const TIMEOUT: Duration = Duration::from_secs(15);
const HOUR: Duration = Duration::from_secs(3600);
const FIRST_RETRY: Duration = Duration::from_secs(10);
/// Open-Meteo's present conditions change no oftener.
const FRESH: Duration = Duration::from_secs(900);

struct Source {
    url: Url,
    key: Option<Secret>,
    place: [f64; 2],
    interval: Duration,
    max_age: Duration,
    outlooks: Vec<Outlook>,
    latest: Mutex<Option<Arc<Forecast>>>,
    /// `None` if the last fetch worked.
    setback: Mutex<Option<Setback>>,
    problem: Mutex<Option<String>>,
}

struct Weather {
    source: Arc<Source>,
    started: Once,
    ended: Cancel,
}

pub fn read(root: &Section) -> Result<Option<Arc<dyn Toolkit>>, ConfigError> {
    let outlooks = Outlook::read_all(&root.section("devices")?)?;
    let Some(keys) = root.switched_on("weather")? else {
        let starved = |sensor: &Outlook| {
            format!(
                "is switched off, but {} needs it; remove that sensor too",
                sensor.id
            )
        };
        return outlooks.first().map_or(Ok(None), |sensor| {
            Err(root.error("weather", starved(sensor)))
        });
    };
    keys.allow(&["enabled", "url", "api_key", "interval", "max_age"])?;
    let remedy = "needs a place; add location = [LATITUDE, LONGITUDE] at the top of the config";
    let place = root
        .pair("location")?
        .ok_or_else(|| root.error("weather", remedy))?;
    let key = keys.text("api_key")?.and_then(Secret::new);
    let usual = if key.is_some() {
        "https://customer-api.open-meteo.com"
    } else {
        "https://api.open-meteo.com"
    };
    let (interval, max_age) = (
        keys.duration("interval")?.unwrap_or(HOUR),
        keys.duration("max_age")?.unwrap_or(12 * HOUR),
    );
    if interval < Duration::from_secs(60) && !keys.has("url") {
        return Err(keys.error(
            "interval",
            "is too short for Open-Meteo's public servers; use \"1m\" or more",
        ));
    }
    if max_age <= interval || max_age > 72 * HOUR {
        return Err(keys.error(
            "max_age",
            format!(
                "must be over interval, which is {}, and 3d at most",
                show(interval)
            ),
        ));
    }
    let url = Url::of_service(&keys, Some(usual), "/v1/forecast")?;
    let (latest, setback, problem) = Default::default();
    let source = Arc::new(Source {
        url,
        key,
        place,
        interval,
        max_age,
        outlooks,
        latest,
        setback,
        problem,
    });
    Ok(Some(Arc::new(Weather {
        source,
        started: Once::new(),
        ended: Cancel::default(),
    })))
}

impl Source {
    fn fetch(&self, place: [f64; 2], cancel: &Cancel) -> Result<Arc<Forecast>, String> {
        let (began, result) = (Moment::now(), self.download(place, cancel));
        if cancel.check().is_ok() {
            let mut setback = lock(&self.setback);
            *setback = result
                .as_ref()
                .err()
                .map(|why| Setback::after(setback.as_ref(), why.clone(), began, Moment::now()));
        }
        result
    }

    /// The last failure, while a question is not to try again.
    fn resting(&self) -> Result<(), String> {
        let setback = lock(&self.setback);
        setback
            .as_ref()
            .filter(|it| it.holds(self.interval, Moment::now()))
            .map_or(Ok(()), |it| Err(it.why.clone()))
    }

    fn download(&self, place: [f64; 2], cancel: &Cancel) -> Result<Arc<Forecast>, String> {
        // To about a kilometre: as fine as the forecast, and not the address.
        let [latitude, longitude] =
            place.map(|degrees| ((degrees * 100.0).round() / 100.0).to_string());
        let [current, hourly, daily] = [CURRENT, HOURLY, DAILY]
            .map(|columns| columns.iter().map(|it| it.0).collect::<Vec<_>>().join(","));
        let mut fields = vec![
            ("latitude", latitude.as_str()),
            ("longitude", &longitude),
            ("current", &current),
        ];
        fields.extend([
            ("hourly", hourly.as_str()),
            ("daily", &daily),
            ("timezone", "auto"),
            ("past_days", "2"),
        ]);
        fields.extend(self.key.as_ref().map(|key| ("apikey", key.expose())));
        let fetch = Fetch::get(self.url.with_query(&fields), TIMEOUT);
        let (head, bytes) = fetch
            .whole(256 * 1024, cancel)
            .map_err(|error| fetch.explain(&error))?;
        let answer = parse_json(&bytes).ok().filter(|_| head.is_success());
        answer
            .and_then(|answer| Forecast::new(answer, Moment::now()))
            .map(Arc::new)
            .ok_or_else(|| {
                let remedy = if head.status == 429 || head.status >= 500 {
                    "try again later"
                } else {
                    "check [weather]"
                };
                format!(
                    "{} gave no forecast, with HTTP status {}; {remedy}",
                    self.url.origin, head.status
                )
            })
    }

    fn renew(&self, cancel: &Cancel) -> Result<Arc<Forecast>, String> {
        self.fetch(self.place, cancel)
            .inspect(|forecast| *lock(&self.latest) = Some(forecast.clone()))
    }

    fn younger_than(&self, age: Duration) -> Option<Arc<Forecast>> {
        lock(&self.latest)
            .clone()
            .filter(|forecast| Moment::now() < forecast.fetched + age)
    }

    /// Between fetches it wakes only to move the windows on by an hour, and when the forecast runs out.
    fn keep_current(&self, controls: &Controls, ended: &Cancel) {
        let (mut due, mut retry, mut failure) = (Moment::now(), FIRST_RETRY, None);
        loop {
            if due <= Moment::now() {
                failure = self.renew(ended).err();
                due = Moment::now()
                    + if failure.is_some() {
                        retry.min(self.interval)
                    } else {
                        self.interval
                    };
                retry = if failure.is_some() {
                    (retry * 2).min(FRESH)
                } else {
                    FIRST_RETRY
                };
            }
            if ended.check().is_err() {
                return;
            }
            let forecast = self.younger_than(self.max_age);
            self.report(
                controls,
                forecast.as_deref(),
                failure.as_deref().unwrap_or("it is older than max_age"),
            );
            let wake = forecast.map_or(due, |forecast| due.min(forecast.fetched + self.max_age));
            let _ = ended.sleep(wake.since(Moment::now()).min(HOUR));
        }
    }

    fn report(&self, controls: &Controls, forecast: Option<&Forecast>, failure: &str) {
        let mut problem = None;
        for outlook in &self.outlooks {
            let value = |forecast: &Forecast| {
                Ok((outlook.value(forecast, Moment::now())?, forecast.fetched))
            };
            let sample = forecast
                .ok_or_else(|| format!("there is no forecast: {failure}"))
                .and_then(value);
            problem = problem.or(sample
                .as_ref()
                .err()
                .map(|why| format!("{}: {why}", outlook.id)));
            controls.gate.hear_forecast(&outlook.id, sample);
        }
        let before = std::mem::replace(&mut *lock(&self.problem), problem.clone());
        match (before, problem) {
            (None, Some(why)) => controls.bus.alert(
                "weather",
                format!("{why}. Meanwhile, rules take it that nothing is due."),
            ),
            (Some(_), None) => controls.bus.emit(Event::Notice {
                device: None,
                text: "The forecast is back".into(),
            }),
            _ => {}
        }
    }
}

impl Toolkit for Weather {
    fn keys(&self) -> &'static [&'static str] {
        &["weather", "location", "devices", "board"]
    }

    fn tools(&self, _: &Arc<Controls>) -> Vec<Arc<dyn Tool>> {
        vec![self.source.clone()]
    }

    fn start(&self, controls: &Arc<Controls>) {
        let (source, controls, ended) = (self.source.clone(), controls.clone(), self.ended.clone());
        if !source.outlooks.is_empty() {
            // Without the thread its sensors stay unknown, and say why.
            self.started.call_once(|| {
                drop(spawn("weather", move || {
                    source.keep_current(&controls, &ended)
                }))
            });
        }
    }

    fn problems(&self) -> Vec<String> {
        lock(&self.source.problem).iter().cloned().collect()
    }

    fn checks(&self) -> Vec<(String, Check)> {
        let source = self.source.clone();
        let check = move || match source.fetch(source.place, &Cancel::default()) {
            Ok(_) => Verdict::Fine(format!("{} gives a forecast", source.url.origin)),
            Err(why) => Verdict::Fault(why),
        };
        vec![("weather".into(), Box::new(check))]
    }
}

impl Drop for Weather {
    fn drop(&mut self) {
        self.ended.cancel();
    }
}
