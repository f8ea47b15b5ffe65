//! Sensors and inputs on MQTT: what is believed, and for how long.

use super::*;

const SENSOR: &str = "^tele/shed/SENSOR";
const BRIDGE: &str = "^zigbee2mqtt/bridge/state";

#[test]
fn a_tasmota_probe_that_fails_is_unknown_and_its_heater_goes_off() {
    let broker = Broker::new();
    let devices = "heater.kind = 'switch'\n\
        probe = { kind = 'sensor', mqtt = 'tasmota:shed', state_key = 'DS18B20.Temperature', unit = '°C' }\n\
        air = { kind = 'sensor', mqtt = 'tasmota:shed', state_key = 'AM2301.Temperature', unit = '°C' }";
    let (_daemon, home, heard) = start(&broker, devices);
    home.start(&["rule", "add", "when probe < 10 then heater on"])
        .finish()
        .exits(0);
    heard.expect("^cmnd/shed/STATUS", "10");
    broker.publish(
        "^stat/shed/STATUS10",
        r#"{"StatusSNS":{"DS18B20":{"Temperature":35.6},"TempUnit":"F"}}"#,
    );
    home.await_value("probe", 2);

    let failures = ["nan", "null", "-127", "85.0", "999", "1000"]
        .map(|word| format!(r#""Temperature":{word}"#));
    for (air, probe) in failures
        .iter()
        .map(String::as_str)
        .chain([r#""Id":"0316A2""#])
        .enumerate()
    {
        broker.publish(
            SENSOR,
            r#"{"DS18B20":{"Temperature":4},"AM2301":{"Temperature":12},"TempUnit":"C"}"#,
        );
        home.await_value("heater", "on");
        broker.publish(
            SENSOR,
            format!(r#"{{"DS18B20":{{{probe}}},"AM2301":{{"Temperature":{air}}},"TempUnit":"C"}}"#),
        );
        home.await_value("air", air);
        assert_eq!(home.value("probe"), Json::Null, "{probe}");
        home.await_value("heater", "off");
    }
}

#[test]
fn a_meters_own_message_does_not_lose_the_probe_but_the_tasmotas_answer_does() {
    let broker = Broker::new();
    let (_daemon, home, heard) = start(
        &broker,
        "probe = { kind = 'sensor', mqtt = 'tasmota:shed', state_key = 'A.t' }",
    );
    broker.publish(SENSOR, r#"{"Time":"x","A":{"t":4},"ENERGY":{"Power":5}}"#);
    broker.publish(SENSOR, r#"{"Time":"x","ENERGY":{"Power":50}}"#);
    heard.nth(1, "^cmnd/shed/STATUS", "10");
    assert_eq!(heard.expect("device/probe/state", "4"), 4);
    broker.publish(
        "^stat/shed/STATUS10",
        r#"{"StatusSNS":{"Time":"x","ENERGY":{"Power":50}}}"#,
    );
    await_problem(&home, "probe", "has no \\\"A.t\\\", but ENERGY.Power");

    // With no answer, the doubt decides.
    broker.publish(SENSOR, r#"{"A":{"t":5}}"#);
    home.await_value("probe", 5);
    broker.publish(SENSOR, r#"{"Time":"x","ENERGY":{"Power":50}}"#);
    await_problem(&home, "probe", "has no");
}

#[test]
fn keys_reach_dotted_names_and_lists_and_a_missing_one_is_named() {
    let broker = Broker::new();
    let devices = "dust = { kind = 'sensor', state_topic = 'a', state_key = 'Dust.PM2.5', range = [0, 500] }\n\
        load = { kind = 'sensor', state_topic = 'a', state_key = 'ENERGY.Power[1]', calibration = [[0, 0], [1, 2]] }\n\
        typo = { kind = 'sensor', state_topic = 'a', state_key = 'Dust.PM25' }";
    let (_daemon, home, _) = start(&broker, devices);
    broker.publish("^a", r#"{"Dust":{"PM2.5":31},"ENERGY":{"Power":[5,40]}}"#);
    await_problem(
        &home,
        "typo",
        "but Dust.PM2.5, ENERGY.Power[0], ENERGY.Power[1]; check state_key",
    );
    assert_eq!([home.value("dust"), home.value("load")], [31, 80]);
    broker.publish("^a", r#"{"Dust":{"PM2.5":999}}"#);
    await_problem(&home, "dust", "outside its range");
    assert_eq!(home.value("load"), 80);
}

#[test]
fn only_a_known_word_is_online_and_a_retained_state_does_not_outrank_it() {
    let broker = Broker::new();
    broker.publish_with(&["-s", "-r"], "^a/state", "7");
    broker.publish_with(&["-s", "-r"], "^z/there", "false");
    let (_daemon, home, heard) = start(
        &broker,
        "tank = { kind = 'sensor', state_topic = 'a/state', availability_topic = 'z/there' }",
    );
    for word in ["false", "0", "lost", r#"{"online":false}"#] {
        await_problem(&home, "tank", "it is offline");
        broker.publish("^z/there", "true");
        broker.publish("^a/state", "8");
        home.await_value("tank", 8);
        broker.publish("^z/there", word);
    }
    await_problem(&home, "tank", "it is offline");
    assert!(!heard.all("device/tank/state").contains(&"7".into()));
}

#[test]
fn zigbee2mqtts_death_makes_its_devices_unknown_and_its_cache_renews_no_value() {
    let broker = Broker::new();
    let devices = "leak = { kind = 'input', mqtt = 'zigbee2mqtt:leak', state_key = 'water_leak' }\n\
        door = { kind = 'input', class = 'door', mqtt = 'zigbee2mqtt:door', state_key = 'contact' }\n\
        air = { kind = 'sensor', mqtt = 'zigbee2mqtt:air', state_key = 'temperature', max_age = '2s' }\n\
        pond = { kind = 'sensor', mqtt = 'zigbee2mqtt:pond', state_key = 'temperature' }";
    let (_daemon, home, heard) = start(&broker, devices);
    let report = || {
        broker.publish("^zigbee2mqtt/air", json!({"temperature": 4}));
        broker.publish("^zigbee2mqtt/door", json!({"contact": true}));
        broker.publish("^zigbee2mqtt/leak", json!({"water_leak": false}));
        home.await_value("leak", "off");
    };
    report();
    home.run("get door").out.has("closed");
    await_problem(&home, "air", "max_age");
    for will in [r#"{"state":"offline"}"#, "offline"] {
        broker.publish(BRIDGE, will);
        await_problem(&home, "leak", "zigbee2mqtt/bridge/state says");
        broker.publish(BRIDGE, will.replace("off", "on"));
        broker.publish(
            "^zigbee2mqtt/pond",
            json!({"temperature": 9, "last_seen": "2025-01-01T10:00:00+01:00"}),
        );
        report();
        await_problem(&home, "air", "max_age");
        await_problem(&home, "pond", "max_age");
    }
    // The next message is the sensor's own.
    broker.publish("^zigbee2mqtt/air", json!({"temperature": 4}));
    heard.nth(2, "device/air/state", "unknown");
    assert_eq!(
        heard.all("device/air/state"),
        ["unknown", "4", "unknown", "4", "unknown"]
    );
}

#[test]
fn a_retained_value_gets_no_new_life_from_a_new_connection() {
    let mut broker = Broker::new();
    broker.publish_with(&["-s", "-r"], "^tank", "71");
    let (daemon, home, heard) = start(
        &broker,
        "tank = { kind = 'sensor', state_topic = 'tank', max_age = '1s' }",
    );
    heard.expect("event", "max_age");
    daemon.signal(Signal::STOP);
    broker.stop();
    broker.start("");
    broker.publish_with(&["-s", "-r"], "^tank", "71");
    let heard = broker.listen();
    daemon.signal(Signal::CONT);
    heard.expect("status", "online");
    catch_up(&broker, &heard);
    assert_eq!(
        (home.value("tank"), heard.all("device/tank/state")),
        (Json::Null, vec!["unknown".into()])
    );
}

#[test]
fn a_reload_that_adds_a_device_loses_no_other_devices_value() {
    let broker = Broker::new();
    broker.publish_with(&["-s", "-r"], "^pond", "9");
    let tank = "tank = { kind = 'sensor', state_topic = 'tank' }\n";
    let (_daemon, home, heard) = start(&broker, tank);
    broker.publish("^tank", "71");
    home.await_value("tank", 71);
    for name in ["pond", "pool"] {
        configure(
            &home,
            &broker,
            &format!("{tank}{name} = {{ kind = 'sensor', state_topic = 'pond' }}"),
        );
        home.run("reload").exits(0);
        home.await_value(name, 9);
    }
    assert_eq!(
        (home.value("tank"), heard.all("status").len()),
        (json!(71), 1)
    );
}

#[test]
fn a_tasmota_input_is_prompt_or_unknown_with_the_remedy() {
    let broker = Broker::new();
    let devices = "float = { kind = 'input', mqtt = 'tasmota:shed', state_key = 'Switch2' }\n\
        lid = { kind = 'input', mqtt = 'tasmota:shed', state_key = 'Lid' }\n\
        far = { kind = 'input', mqtt = 'tasmota:shed', state_key = 'PCF8574.D0' }";
    let (_daemon, home, heard) = start(&broker, devices);
    let answer = |result: Json| broker.publish("^stat/shed/RESULT", result);
    heard.expect("^cmnd/shed/SwitchMode2", "(null)");
    heard.expect("^cmnd/shed/SwitchText", "(null)");
    answer(json!({"SetOption114": "OFF"}));
    answer(json!({"SwitchMode2": 0}));
    answer(json!({"SwitchText1": "Lid", "SwitchText2": ""}));
    heard.expect("^cmnd/shed/SwitchMode1", "(null)");
    answer(json!({"SwitchMode1": 2}));
    let all = json!({"Switch2": "ON", "Lid": "ON", "PCF8574": {"D0": 1}});
    broker.publish(SENSOR, &all);
    heard.expect("event", "`SwitchMode2 15`");
    catch_up(&broker, &heard);
    await_problem(&home, "float", "`SwitchMode2 15`");
    await_problem(&home, "lid", "`SwitchMode1 16`");
    await_problem(&home, "far", "as a Switch with SwitchMode 15");

    let asked = heard.all("^cmnd/shed/STATUS").len();
    answer(json!({"SwitchMode2": 15}));
    heard.nth(asked, "^cmnd/shed/STATUS", "10");
    broker.publish("^stat/shed/STATUS10", json!({"StatusSNS": all}));
    home.await_value("float", "on");
    // With SetOption114, each change comes as an action.
    answer(json!({"Lid": {"Action": "OFF"}}));
    home.await_value("lid", "off");
}

#[test]
fn a_retained_value_that_has_run_out_stays_so_after_a_reload_and_a_crash() {
    let broker = Broker::new();
    broker.publish_with(&["-s", "-r"], "^tank", "50");
    let (daemon, home, heard) = start(
        &broker,
        "tank = { kind = 'sensor', state_topic = 'tank', max_age = '2s' }",
    );
    await_problem(&home, "tank", "max_age");
    configure(
        &home,
        &broker,
        "well = { kind = 'sensor', state_topic = 'tank', max_age = '2s' }",
    );
    home.run("reload").exits(0);
    await_problem(&home, "well", "max_age");
    wait_for(
        || "the age on disk".into(),
        || {
            std::fs::read_to_string(home.file("gate.json"))
                .ok()?
                .find("heard")
        },
    );
    daemon.end(Signal::KILL);
    let _daemon = home.daemon();
    await_problem(&home, "well", "max_age");
    catch_up(&broker, &heard);
    assert!(!heard.all("device/well/state").contains(&"50".into()));
}

#[test]
fn real_readings_that_look_odd_are_believed_and_units_may_be_spelt_out() {
    let broker = Broker::new();
    let devices = "boiler = { kind = 'sensor', state_topic = 'boiler', unit = 'degC' }\n\
        fog = { kind = 'sensor', mqtt = 'zigbee2mqtt:air', state_key = 'humidity' }\n\
        warmth = { kind = 'sensor', mqtt = 'zigbee2mqtt:air', state_key = 'temperature', unit = 'deg F' }\n\
        glass = { kind = 'sensor', mqtt = 'zigbee2mqtt:air', state_key = 'pressure', unit = 'inHg' }\n\
        colour = { kind = 'sensor', state_topic = 'colour', unit = 'K' }";
    let (_daemon, home, heard) = start(&broker, devices);
    for value in ["78", "85", "85"].iter() {
        broker.publish("^boiler", value);
    }
    broker.publish(
        "^zigbee2mqtt/air",
        json!({"humidity": 100.4, "temperature": 20, "pressure": 1000}),
    );
    broker.publish("^colour", "2700");
    catch_up(&broker, &heard);
    let values = ["boiler", "fog", "warmth", "glass", "colour"].map(|id| home.value(id));
    assert_eq!(json!(values), json!([85, 100.4, 68, 29.53, 2700]));
    broker.publish("^boiler", "-127");
    await_problem(&home, "boiler", "not a possible reading");
}
