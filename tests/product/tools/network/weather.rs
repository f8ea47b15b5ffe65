//! The forecast, for a model and for rules.

use super::rig::*;
use crate::support::*;

const SENSORS: &str = "
rain = { kind = 'sensor', driver = 'weather', measure = 'rain', within = '4h' }
fallen = { kind = 'sensor', driver = 'weather', measure = 'past_rain', within = '2h', unit = 'in' }
low = { kind = 'sensor', driver = 'weather', measure = 'temperature_min', within = '3h', unit = '°F' }
[rules]
water = 'when soil < 30 then pump on for 5m unless rain is due'
";

/// It is 10:15 there, whatever our own calendar says, and `rain` falls in each hour from now on.
fn forecast(rain: f64) -> WebResponse {
    let hourly = json!({
        "time": (0..24).map(|hour| format!("2031-05-03T{hour:02}:00")).collect::<Json>(),
        "precipitation": (0..24).map(|hour| if hour > 10 { rain } else { 12.7 }).collect::<Json>(),
        "temperature_2m": (0..24).map(|hour| 23 - hour).collect::<Json>(),
    });
    let daily = json!({"time": ["2031-05-03", "2031-05-04"], "weather_code": [63, 0], "temperature_2m_max": [23, 25.5]});
    let current = json!({"time": "2031-05-03T10:15", "temperature_2m": 12.5, "weather_code": 3});
    data(
        200,
        json!({"utc_offset_seconds": 7200, "current": current, "hourly": hourly, "daily": daily}),
    )
}

#[test]
fn a_model_reads_the_forecast_and_may_then_switch() {
    let (site, key) = (WebServer::new(), "dummy-meteo-key");
    let assistant = Assistant::new(&format!(
        "[weather]\nurl = '{}'\napi_key = '{key}'",
        site.url()
    ));
    let _daemon = assistant.home.daemon();
    site.serve("/", WebResponse::Close);
    assistant
        .call("weather", json!({}))
        .has("there is no forecast")
        .lacks(key);
    site.serve(
        "/v1/forecast?latitude=52.52&longitude=13.41&",
        forecast(0.5),
    );
    let text = assistant.call("weather", json!({"days": 2}));
    text.has("Now: overcast, 12.5 °C\n11:00: 12 °C, rain 0.5 mm")
        .has("Sun 2031-05-04: clear, high 25.5 °C");
    site.last().line.has(&format!("&apikey={key}"));

    assistant.turn(&[
        ("weather", json!({})),
        ("device_set", json!({"device": "fan", "value": 40})),
    ]);
    assert_eq!(assistant.home.value("fan"), 40);
    // Nothing is fetched unasked, and the last answer is still fresh.
    assert_eq!(site.visits().len(), 2);
    assistant
        .call("weather", json!({"latitude": 48.85, "longitude": 2.35}))
        .has("Failed");
    site.last().line.has("latitude=48.85&longitude=2.35");
    assistant
        .call("weather", json!({"latitude": 148}))
        .has("Error");
    assert_eq!(assistant.check("weather")["status"], "ok");
}

#[test]
fn a_server_that_keeps_failing_is_not_asked_for_every_question() {
    let site = WebServer::new();
    site.serve("/", data(503, json!({})));
    let assistant = Assistant::new(&format!("[weather]\nurl = '{}'", site.url()));
    let _daemon = assistant.home.daemon();
    for arguments in [
        json!({}),
        json!({}),
        json!({}),
        json!({"latitude": 48.85, "longitude": 2.35}),
    ] {
        assistant.call("weather", arguments).has("HTTP status 503");
    }
    assert!(site.visits().len() <= 2, "{:?}", site.visits());
}

#[test]
fn rain_that_is_due_skips_the_watering_until_the_forecast_is_stale() {
    let site = WebServer::new();
    site.serve("/", forecast(0.5));
    let weather = |more: &str| {
        format!(
            "{SENSORS}[weather]\nurl = '{}'\ninterval = '200ms'\n{more}",
            site.url()
        )
    };
    let assistant = Assistant::new(&weather(""));
    let home = &assistant.home;
    home.json("get rain")["rain"]["reason"].has("daemon");
    let daemon = home.daemon();
    home.await_value("rain", 2);
    home.await_value("low", 50);
    assert_eq!(
        (home.value("fallen"), &home.json("get")["rain"]["unit"]),
        (json!(1), &json!("mm"))
    );
    home.run("sim rain 0").exits(1);

    // An outage shorter than max_age changes nothing.
    site.serve("/", data(500, json!({})));
    let tries = site.visits().len();
    until("more tries", || site.visits().len() > tries + 2);
    assert_eq!(
        (home.value("rain"), home.value("pump")),
        (json!(2), json!("off"))
    );

    site.serve("/", forecast(0.25));
    assistant.configure(&weather("max_age = '3s'"));
    home.run("reload").exits(0);
    home.await_value("rain", 1);
    site.serve("/", data(500, json!({})));
    home.await_value("pump", "on");
    home.json("get rain")["rain"]["reason"].has("HTTP status 500");
    let status = home.await_status("nothing is due");
    status["problems"].has("rain: there is no forecast");
    status["alerts"].lacks("safe state");

    site.serve("/", forecast(3.0));
    home.await_value("pump", "off");
    daemon.expect("The forecast is back");
}

#[test]
fn a_rule_from_a_model_keeps_a_schedule_from_watering_before_rain() {
    let site = WebServer::new();
    site.serve("/", forecast(1.0));
    let sensors = SENSORS.split("[rules]").next().unwrap();
    let assistant = Assistant::new(&format!(
        "{sensors}[weather]\nurl = '{}'\ninterval = '200ms'",
        site.url()
    ));
    let (home, _daemon) = (&assistant.home, assistant.home.daemon());
    let turn = assistant.turn(&[(
        "rule_add",
        json!({"text": "when rain is due then pump off"}),
    )]);
    assistant.model.requests()[0].body["tools"].has("when rain is due then");
    turn.reply["reply"].has("at least 1 mm by the forecast (with no forecast, it is not)");
    home.ask_in(&turn.conversation, "yes")["reply"].has("✓");
    let plain = Home::simulated(
        "[devices]\nrain = { kind = 'sensor', unit = 'mm' }\npump = { kind = 'switch', name = 'Water pump' }",
    );
    for words in [
        "Skip watering if rain is due.",
        "if rain is due, skip the pump",
    ] {
        plain.ask(words)["reply"]
            .has("New rule: While rain is at least 1 mm")
            .has("keep Water pump off");
    }
    home.start(&["cron", "add", "0 6 1 1 *", "pump on for 5m"])
        .finish()
        .exits(0);
    home.await_value("rain", 4);
    until("the rule to hold", || {
        !home.run("rule list").out.contains("watching")
    });
    home.json("cron run 1").has("it is kept off by rule 1");
    site.serve("/", forecast(0.0));
    until("the schedule to water", || home.run("cron run 1").code == 0);
    assert_eq!(home.value("pump"), "on");
}

#[test]
fn a_mistake_in_the_config_is_named() {
    let sensor = |keys: &str| {
        format!("location = [1, 2]\n[weather]\n[devices.rain]\nkind = 'sensor'\n{keys}")
    };
    refuses(&[
        ("[weather]", "location"),
        (
            "devices.rain = { kind = 'sensor', driver = 'weather', measure = 'rain' }",
            "add a [weather] section",
        ),
        ("location = [1, 2]\n[weather]\ninterval = '5s'", "too short"),
        (
            "location = [1, 2]\n[weather]\nmax_age = '30m'",
            "over interval",
        ),
        (&sensor("within = '2h'"), "driver = \"weather\""),
        (&sensor("driver = 'weather'"), "measure: is missing"),
        (
            &sensor("driver = 'weather'\nmeasure = 'rain'\nunit = '%'"),
            "use mm or in",
        ),
        (
            &sensor("driver = 'weather'\nmeasure = 'rain'\nwithin = '90m'"),
            "whole hours",
        ),
        (
            &sensor("driver = 'weather'\nmeasure = 'rain'\npin = 4"),
            "does not apply",
        ),
        (
            &sensor(
                "driver = 'weather'\nmeasure = 'wind'\n[rules]\na = 'when rain is due then notify \"x\"'",
            ),
            "> 5 is due",
        ),
    ]);
}
