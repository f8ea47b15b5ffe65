//! The tool `weather`.

use serde_json::json;

use super::{FRESH, Source};
use crate::base::clock::Moment;
use crate::base::duration::show;
use crate::base::message::{Arguments, ToolSpec};
use crate::base::text::json_text;
use crate::policy::{Role, Sender};
use crate::tools::{Mistake, Need, RequestContext, Tool};

impl Tool for Source {
    fn spec(&self) -> ToolSpec {
        let (whole, degrees) = (json!({"type": "integer"}), json!({"type": "number"}));
        let properties =
            json!({"days": whole, "hours": whole, "latitude": degrees, "longitude": degrees});
        let description = "Weather now and forecast. Give latitude and longitude only for a place other than here.";
        ToolSpec::new("weather", description, properties, &[])
    }

    fn is_offered(&self, _: &Sender) -> bool {
        true
    }

    fn run(&self, arguments: &Arguments, context: &mut RequestContext) -> Result<String, Mistake> {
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
                return Err(Mistake::Invalid(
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
        let fetched = match (elsewhere, self.younger_than(FRESH.min(self.interval))) {
            (Some(place), _) => self
                .resting()
                .and_then(|()| self.fetch(place, &context.cancel)),
            (None, Some(fresh)) => Ok(fresh),
            (None, None) => self.resting().and_then(|()| self.renew(&context.cancel)),
        };
        let (forecast, note) = match (
            fetched,
            self.younger_than(self.max_age)
                .filter(|_| elsewhere.is_none()),
        ) {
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
