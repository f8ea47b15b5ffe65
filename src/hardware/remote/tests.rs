use super::*;
use crate::base::clock::Moment;
use crate::config::Document;
use crate::devices::{Device, Devices, Value};
use crate::hardware::wiring::connection_keys;

/// Keys are separated by `;`.
pub fn device(keys: &str) -> (Device, RemoteDevice) {
    let document = Document::parse(
        "config.toml",
        &format!("[it]\n{}", keys.replace("; ", "\n")),
    )
    .unwrap();
    let device = Devices::read(&document.root(), &connection_keys())
        .unwrap()
        .first()
        .unwrap()
        .clone();
    let remote = RemoteDevice::read(
        &device,
        &document.root().section("it").unwrap(),
        &connection_keys,
    )
    .unwrap()
    .unwrap();
    (device, remote)
}

/// What each of the payloads on its state topic leaves it at, separated by spaces.
fn states(keys: &str, payloads: &[&str]) -> String {
    let ((device, remote), mut history) = (device(keys), RemoteHistory::default());
    let state = |payload: &&str| match remote.hear(
        &device,
        &remote.state_topic,
        payload,
        &mut history,
        Moment::BOOT,
    ) {
        RemoteReport::Value(Value::Number(number)) => number.to_string(),
        RemoteReport::Value(value) => format!("{value:?}"),
        RemoteReport::Missing(_) | RemoteReport::Nothing => "same".into(),
        _ => "unknown".into(),
    };
    payloads.iter().map(state).collect::<Vec<_>>().join(" ")
}

fn plain(keys: &str, payloads: &[&str]) -> String {
    states(
        &format!("kind = 'sensor'; state_topic = 't'; {keys}"),
        payloads,
    )
}

#[test]
fn a_word_that_is_no_json_spoils_only_its_own_value() {
    for word in [
        "nan",
        "NaN",
        "-nan",
        "inf",
        "-Infinity",
        "ovf",
        "null",
        "1e999",
        "\"\"",
        "--.-",
    ] {
        let payload = format!(r#"{{"note":"a \"nan\", }}","tank":{word},"air": 015.5}}"#);
        assert_eq!(
            ["tank", "air"].map(|key| plain(&format!("state_key = '{key}'"), &[&payload])),
            ["unknown", "15.5"]
        );
    }
    assert_eq!(
        plain(
            "state_key = 'a'",
            &[r#"{"a":4,"b":"#, "", "error", r#"{"b":1}"#]
        ),
        "unknown unknown unknown same"
    );
}

#[test]
fn error_codes_are_unknown_in_every_unit_and_real_extremes_are_not() {
    for code in [
        "-127", "999", "1000", "85", "127.9", "255", "327.67", "655.35", "-273.15", "-3276.7",
        "-99.9",
    ] {
        assert_eq!(
            plain("unit = '°C'", &["20", code, "-40", "250"]),
            "20 unknown -40 250",
            "{code}"
        );
        assert_eq!(plain("class = 'temperature'", &[code]), "unknown", "{code}");
        assert_eq!(
            plain("unit = '°C'; calibration = [[0, 1], [10, 11]]", &[code]),
            "unknown",
            "{code}"
        );
    }
    assert_eq!(
        plain("unit = '°F'", &["-196.6", "185", "999", "85"]),
        "unknown unknown unknown 85"
    );
    assert_eq!(plain("unit = '°C'", &["82", "85", "88"]), "82 85 88");
    assert_eq!(
        plain(
            "unit = '°C'; range = [-200, 1300]",
            &["1000", "-127", "1400"]
        ),
        "1000 unknown unknown"
    );
    assert_eq!(
        plain("unit = '%'; class = 'humidity'", &["101", "255", "-1"]),
        "101 unknown unknown"
    );
    assert_eq!(plain("unit = '%'", &["104", "255"]), "104 unknown");
    assert_eq!(
        [plain("unit = 'hPa'", &["0"]), plain("unit = 'bar'", &["0"])],
        ["unknown", "0"]
    );
    assert_eq!(
        plain("unit = 'kWh'", &["12345.678", "-127"]),
        "12345.678 -127"
    );
    assert_eq!(
        states(
            "kind = 'sensor'; mqtt = 'pinward:a/kiln'; unit = '°C'",
            &["85", "1000"]
        ),
        "85 1000"
    );
}

#[test]
fn the_keys_of_wired_sensors_work() {
    let soil = "unit = '%'; calibration = [[800, 0], [400, 100]]; clamp = true; range = [-20, 120]";
    assert_eq!(plain(soil, &["600", "380", "0"]), "50 100 unknown");
    assert_eq!(
        plain("max_step = 3", &["20", "22", "40", "41"]),
        "20 22 unknown 41"
    );
}

#[test]
fn the_unit_that_is_sent_is_converted_to_the_devices() {
    let tasmota = |key: &str, keys: &str, payloads: &[&str]| {
        states(
            &format!("kind = 'sensor'; mqtt = 'tasmota:a'; state_key = 'S.{key}'; {keys}"),
            payloads,
        )
    };
    let [cold_f, cold_c, failed_f] =
        [("35.6", "F"), ("2", "C"), ("-196.6", "F")].map(|(value, unit)| {
            format!(r#"{{"S":{{"Temperature":{value},"Humidity":50}},"TempUnit":"{unit}"}}"#)
        });
    let payloads = [&*cold_f, &cold_c, &failed_f];
    assert_eq!(
        tasmota("Temperature", "unit = '°C'", &payloads),
        "2 2 unknown"
    );
    assert_eq!(
        tasmota("Temperature", "unit = '°F'", &payloads),
        "35.6 35.6 unknown"
    );
    assert_eq!(tasmota("Temperature", "", &payloads), "35.6 2 unknown");
    assert_eq!(
        tasmota(
            "Temperature",
            "unit = '°C'; calibration = [[0, 1], [9, 10]]",
            &payloads
        ),
        "3 3 unknown"
    );
    assert_eq!(tasmota("Humidity", "unit = '%'", &payloads), "50 50 50");
    let pressures = [
        r#"{"S":{"Pressure":760},"PressureUnit":"mmHg"}"#,
        r#"{"S":{"Pressure":30},"PressureUnit":"inHg"}"#,
    ];
    assert_eq!(
        tasmota("Pressure", "unit = 'hPa'", &pressures),
        "1013.3 1015.9"
    );
    assert_eq!(
        tasmota("Power[1]", "unit = 'kW'", &[r#"{"S":{"Power":[5,1500]}}"#]),
        "1.5"
    );
    let zigbee = "kind = 'sensor'; mqtt = 'zigbee2mqtt:a'; state_key = 'temperature'; unit = '°F'";
    assert_eq!(
        states(zigbee, &[r#"{"temperature":2}"#, r#"{"temperature":-100}"#]),
        "35.6 unknown"
    );
}

#[test]
fn a_key_reaches_names_with_dots_and_items_of_lists() {
    let payload =
        r#"{"Dust":{"PM2":{"x":1},"PM2.5":31},"E":{"Power":[5,40]},"a.b":[{"c":7}],"n":{"0":3}}"#;
    for (key, value) in [
        ("Dust.PM2.5", "31"),
        ("E.Power.1", "40"),
        ("E.Power[0]", "5"),
        ("a.b[0].c", "7"),
        ("n.0", "3"),
    ] {
        assert_eq!(
            plain(&format!("state_key = '{key}'"), &[payload]),
            value,
            "{key}"
        );
    }
    assert_eq!(
        ["E.Power", "E.Power.2"].map(|key| plain(&format!("state_key = '{key}'"), &[payload])),
        ["unknown", "same"]
    );
}

#[test]
fn only_a_known_word_is_online() {
    for payload in [
        "Online",
        "true",
        "1",
        " ready\n",
        r#"{"state":"online"}"#,
        r#"{"online":true}"#,
        "\"online\"",
    ] {
        assert!(RemoteDevice::default().says_online(payload), "{payload}");
    }
    for payload in [
        "false",
        "0",
        "Offline",
        "lost",
        "not online",
        "",
        r#"{"online":false}"#,
        r#"{"state":"dead"}"#,
    ] {
        assert!(!RemoteDevice::default().says_online(payload), "{payload}");
    }
}

#[test]
fn a_zigbee_contact_is_on_when_it_is_open_unless_the_config_says_otherwise() {
    let door = |keys: &str| {
        let keys = format!("kind = 'input'; state_key = 'contact'; {keys}");
        states(&keys, &[r#"{"contact":true}"#, r#"{"contact":false}"#])
    };
    assert_eq!(door("mqtt = 'zigbee2mqtt:a'"), "Off On");
    assert_eq!(door("state_topic = 'zigbee2mqtt/a'"), "Off On");
    assert_eq!(door("mqtt = 'zigbee2mqtt:a'; payload_on = false"), "Off On");
    assert_eq!(door("mqtt = 'zigbee2mqtt:a'; payload_on = true"), "On Off");
    assert_eq!(door("state_topic = 'other'"), "On Off");
}

#[test]
fn only_a_final_number_is_a_relay() {
    let topics = |name: &str| {
        let (_, remote) = device(&format!("kind = 'switch'; mqtt = 'tasmota:{name}'"));
        [&*remote.command_topic]
            .into_iter()
            .chain(remote.state_topics())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(
        topics("a/b"),
        "cmnd/a/b/POWER stat/a/b/POWER stat/a/b/POWER1 stat/a/b/RESULT"
    );
    assert_eq!(
        topics("a/1"),
        "cmnd/a/POWER1 stat/a/POWER1 stat/a/POWER stat/a/RESULT"
    );
    assert_eq!(
        topics("a/2/b/3"),
        "cmnd/a/2/b/POWER3 stat/a/2/b/POWER3 stat/a/2/b/RESULT"
    );
    assert!(topics("room/101").starts_with("cmnd/room/101/POWER "));
}

#[test]
fn a_timer_is_never_shorter_than_the_run_or_longer_than_the_device_can_count() {
    let timer = |keys: &str, level, milliseconds: Option<u64>| {
        let (device, remote) = device(&format!("kind = 'switch'; {keys}"));
        let message = remote.timer(&device, level, milliseconds.map(Duration::from_millis));
        message
            .map(|(topic, payload)| format!("{topic} {payload}"))
            .unwrap_or_default()
    };
    assert_eq!(
        timer("mqtt = 'tasmota:a/2'", 100, Some(1500)),
        "cmnd/a/TimedPower2 2000"
    );
    assert_eq!(
        timer("mqtt = 'tasmota:a'; safe = 'on'", 0, Some(600_000)),
        "cmnd/a/TimedPower1 606000,OFF"
    );
    assert_eq!(
        timer("mqtt = 'tasmota:a'", 100, Some(u32::MAX.into())),
        "cmnd/a/TimedPower1 1745280000"
    );
    assert_eq!(
        timer("mqtt = 'tasmota:a'", 100, None),
        "cmnd/a/TimedPower1 "
    );
    let zigbee = "mqtt = 'zigbee2mqtt:a'; state_key = 'state_l2'";
    assert_eq!(
        timer(zigbee, 100, Some(7_200_000)),
        r#"zigbee2mqtt/a/set {"on_time":6060,"state_l2":"ON"}"#
    );
    assert_eq!(
        timer(zigbee, 100, None),
        r#"zigbee2mqtt/a/set {"on_time":6553.5,"state_l2":"ON"}"#
    );
    assert_eq!(timer("mqtt = 'zigbee2mqtt:a'; safe = 'on'", 100, None), "");
}

#[test]
fn an_output_is_found_again_from_its_record() {
    for keys in [
        "kind = 'switch'; mqtt = 'tasmota:a/2'; safe = 'on'",
        "kind = 'switch'; state_topic = 'a'; command_topic = 'b'; payload_on = 1; payload_off = false",
        "kind = 'level'; mqtt = 'zigbee2mqtt:a'; state_key = 'position'; safe = 30",
    ] {
        let (device, remote) = device(keys);
        let (recalled, its_remote) = RemoteDevice::recall(&remote.record).unwrap();
        assert_eq!(
            (recalled.id, recalled.safe, its_remote),
            (device.id, device.safe, remote)
        );
    }
}
