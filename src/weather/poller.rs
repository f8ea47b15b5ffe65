//! The thread that keeps the forecast sensors current.

use std::sync::Arc;
use std::time::Duration;

use super::{FRESH, Forecast, Forecaster, HOUR};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::sync::{lock, spawn};
use crate::events::{AlertCause, Bus, Event, News};
use crate::gate::Gate;

const FIRST_RETRY: Duration = Duration::from_secs(10);

impl Forecaster {
    /// Starts the thread, if the config has a forecast sensor. It runs until `stop` is cancelled.
    pub fn start_polling(self: Arc<Self>, gate: Arc<Gate>, bus: Bus, stop: Cancel) {
        if !self.sensors.is_empty() {
            // If no thread can be started, the sensors stay unknown, and say why.
            let _ = spawn("weather", move || self.poll(&gate, &bus, &stop));
        }
    }

    /// Between fetches it wakes only to move the sensors' windows on by an hour, and when the forecast gets too old.
    fn poll(&self, gate: &Gate, bus: &Bus, stop: &Cancel) {
        let mut due = Moment::now();
        let mut retry = FIRST_RETRY;
        let mut failure = None;
        loop {
            if due <= Moment::now() {
                failure = self.renew(stop).err();
                if failure.is_some() {
                    due = Moment::now() + retry.min(self.interval);
                    retry = (retry * 2).min(FRESH);
                } else {
                    due = Moment::now() + self.interval;
                    retry = FIRST_RETRY;
                }
            }
            if stop.check().is_err() {
                return;
            }
            let forecast = self.last_usable();
            let why_none = failure.as_deref().unwrap_or("it is older than max_age");
            let problem = self.update_sensors(gate, forecast.as_deref().ok_or(why_none));
            self.announce(bus, problem);
            let wake = forecast.map_or(due, |forecast| due.min(forecast.fetched + self.max_age));
            let _ = stop.sleep(wake.since(Moment::now()).min(HOUR));
        }
    }

    /// Tells the gate each sensor's value, or why it has none. Returns the first sensor's problem.
    fn update_sensors(&self, gate: &Gate, forecast: Result<&Forecast, &str>) -> Option<String> {
        let mut problem = None;
        for sensor in &self.sensors {
            let sample = match forecast {
                Ok(forecast) => sensor
                    .value(forecast, Moment::now())
                    .map(|value| (value, forecast.fetched)),
                Err(why) => Err(format!("there is no forecast: {why}")),
            };
            if let (None, Err(why)) = (&problem, &sample) {
                problem = Some(format!("{}: {why}", sensor.id));
            }
            gate.hear_forecast(&sensor.id, sample);
        }
        problem
    }

    /// Raises an alert when the sensors lose the forecast, and a notice when they have it again.
    fn announce(&self, bus: &Bus, problem: Option<String>) {
        let before = std::mem::replace(&mut *lock(&self.problem), problem.clone());
        match (before, problem) {
            (None, Some(why)) => bus.emit(Event::Alert {
                cause: AlertCause::Weather,
                device: None,
                news: News::ForecastLost(why),
            }),
            (Some(_), None) => bus.emit(Event::Notice {
                device: None,
                news: News::ForecastBack,
            }),
            _ => {}
        }
    }
}
