//! The tool `weather`.

use std::sync::{Arc, Once};

use serde_json::json;

use super::{Executor, Need, RequestContext, Tool, ToolError, Toolkit};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::diagnosis::SlowCheck;
use crate::base::duration::show;
use crate::base::message::{Arguments, ToolSpec};
use crate::base::text::json_text;
use crate::config::{ConfigError, Section};
use crate::events::Bus;
use crate::gate::Gate;
use crate::policy::{Role, Sender};
use crate::weather::Forecaster;

/// Offers the tool, and has the forecast sensors polled for as long as it lives.
struct WeatherToolkit {
    forecaster: Arc<Forecaster>,
    started: Once,
    stop_polling: Cancel,
}

/// `None` if `[weather]` is switched off.
pub fn read(root: &Section) -> Result<Option<Arc<dyn Toolkit>>, ConfigError> {
    let Some(forecaster) = Forecaster::read(root)? else {
        return Ok(None);
    };
    Ok(Some(Arc::new(WeatherToolkit {
        forecaster: Arc::new(forecaster),
        started: Once::new(),
        stop_polling: Cancel::default(),
    })))
}

impl Toolkit for WeatherToolkit {
    fn keys(&self) -> &'static [&'static str] {
        &["weather", "location", "devices", "board"]
    }

    fn tools(&self, _: &Arc<Executor>) -> Vec<Arc<dyn Tool>> {
        vec![self.forecaster.clone()]
    }

    fn start(&self, gate: &Arc<Gate>, bus: &Bus) {
        self.started.call_once(|| {
            self.forecaster.clone().start_polling(
                gate.clone(),
                bus.clone(),
                self.stop_polling.clone(),
            );
        });
    }

    fn problems(&self) -> Vec<String> {
        self.forecaster.problem().into_iter().collect()
    }

    fn checks(&self) -> Vec<(String, SlowCheck)> {
        let forecaster = self.forecaster.clone();
        vec![("weather".into(), Box::new(move || forecaster.check()))]
    }
}

impl Drop for WeatherToolkit {
    fn drop(&mut self) {
        self.stop_polling.cancel();
    }
}

impl Tool for Forecaster {
    fn spec(&self) -> ToolSpec {
        let whole = json!({"type": "integer"});
        let degrees = json!({"type": "number"});
        let properties =
            json!({"days": whole, "hours": whole, "latitude": degrees, "longitude": degrees});
        let description = "Weather now and forecast. Give latitude and longitude only for a place other than here.";
        ToolSpec::new("weather", description, properties, &[])
    }

    fn is_offered(&self, _: &Sender) -> bool {
        true
    }

    fn run(
        &self,
        arguments: &Arguments,
        context: &mut RequestContext,
    ) -> Result<String, ToolError> {
        let number = |name: &str| {
            arguments
                .get(name)
                .and_then(|value| json_text(value).parse::<f64>().ok())
        };
        let elsewhere = match [number("latitude"), number("longitude")] {
            [None | Some(0.0), None | Some(0.0)] => None,
            [Some(north), Some(east)] if north.abs() <= 90.0 && east.abs() <= 180.0 => {
                Some([north, east])
            }
            _ => {
                return Err(ToolError::Invalid(
                    "give both latitude and longitude, in degrees, or neither".into(),
                ));
            }
        };
        // A guest's questions all share one fetch, and so cannot use up the day's allowance.
        let least = if elsewhere.is_some() {
            Role::Member
        } else {
            Role::Guest
        };
        context.permit(Need::read("Fetching a forecast").by(least))?;
        let fetched = self.current(elsewhere, &context.cancel);
        let fallback = self.last_usable().filter(|_| elsewhere.is_none());
        let (forecast, note) = match (fetched, fallback) {
            (Ok(forecast), _) => (forecast, String::new()),
            (Err(why), Some(old)) => {
                let age = show(Moment::now().since(old.fetched));
                (old, format!("This forecast is {age} old, as {why}.\n"))
            }
            (Err(why), None) => return Ok(format!("Failed: there is no forecast, as {why}")),
        };
        let count = |name, usual: f64, most: f64| {
            number(name)
                .filter(|it| *it >= 1.0)
                .unwrap_or(usual)
                .min(most) as usize
        };
        let text = forecast.describe(
            count("hours", 6.0, 48.0),
            count("days", 3.0, 7.0),
            Moment::now(),
        );
        Ok(format!(
            "{note}{text}\nTimes are local. Weather data by Open-Meteo.com."
        ))
    }
}
