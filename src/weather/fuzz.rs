use std::time::Duration;

use super::forecast::Forecast;
use crate::base::clock::Moment;
use crate::base::mutator;

#[test]
fn no_words_of_the_servers_reach_a_forecast() {
    let sample = r#"{"utc_offset_seconds":3600,"current":{"time":"2027-01-01T14:15","weather_code":61,"temperature_2m":"QQ"},
        "hourly":{"time":["2027-01-01T15:00","2027-01-01T16:00"],"precipitation":[0.2,"QQ"]},
        "daily":{"time":["2027-01-01","2027-01-02"],"weather_code":[3,99],"temperature_2m_min":[-2.5,null]}}"#;
    mutator::text(500, &[sample], |text| {
        let Some(forecast) =
            Forecast::new(serde_json::from_str(text).unwrap_or_default(), Moment::BOOT)
        else {
            return false;
        };
        let hours = forecast.values(
            "precipitation",
            Duration::from_secs(3600),
            false,
            Moment::BOOT,
        );
        assert!(hours.ok().is_none_or(|hours| hours.len() == 1));
        assert!(!forecast.describe(24, 7, Moment::BOOT).contains('Q'));
        true
    });
}
