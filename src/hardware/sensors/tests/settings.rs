use super::*;

#[test]
fn a_mistake_is_refused_with_its_line_and_a_remedy() {
    let pi = [
        ("unit = '%'", "driver: is missing"),
        ("driver = 'bme208'", "did you mean \"bme280\"?"),
        ("driver = 'bme280'", "measure: is missing"),
        (
            "driver = 'cpu'; channel = 1",
            "config.toml:2: channel: does not apply to driver \"cpu\", which takes chip, path",
        ),
        ("driver = 'ds18b20'; pin = 4", "pin: does not apply"),
        ("pin = 17", "has no ADC"),
        (
            "driver = 'sht3x'; measure = 'pressure'",
            "use one of: temperature, humidity",
        ),
        ("driver = 'bme280'; address = 76", "use one of: 0x76, 0x77"),
        ("driver = 'ads1115'", "channel: is missing"),
        ("driver = 'ads1115'; channel = 4", "from 0 to 3"),
        (
            "driver = 'ads1115'; channel = 0; volts = 3.3",
            "6.144, 4.096",
        ),
        (
            "driver = 'mcp3008'; channel = 0; volts = nan",
            "must be a number",
        ),
        ("driver = 'hwmon'; measure = 'temp1_input'", "like temp1"),
        (
            "driver = 'iio'; measure = '../name'",
            "not a channel's name",
        ),
        ("driver = 'cpu'; path = 'zone'", "starting with /"),
        ("driver = 'cpu'; path = '/zone'; chip = 'gpu'", "remove one"),
        ("driver = 'cpu'; unit = '%'", "needs a calibration from °C"),
        (
            "driver = 'dht22'; measure = 'humidity'; interval = '1s'",
            "use 2.1s or more",
        ),
    ];
    let uno = [
        ("pin = 7", "use one of: A0 to A5"),
        (
            "driver = 'ds18b20'",
            "does not work through a microcontroller",
        ),
        ("driver = 'aht20'; bus = 1", "has only the bus"),
        ("pin = 'A0'; interval = 5", "has no unit"),
        (
            "pin = 'A0'; max_age = '10s'",
            "longer than interval, which is 10s",
        ),
        ("pin = 'A0'; calibration = [1, 2]", "pairs of numbers"),
        ("pin = 'A0'; calibration = [[1, 2]]", "two or more"),
        (
            "pin = 'A0'; calibration = [[1, 2], [1, 3]]",
            "its own raw value",
        ),
        (
            "pin = 'A0'; calibration = [[620, 0], [310, 100]]",
            "in volts, not counts",
        ),
        ("pin = 'A0'; clamp = true", "needs a calibration"),
        ("pin = 'A0'; range = [100, 0]", "lower end first"),
        ("pin = 'A0'; range = [0, 1, 2]", "two numbers"),
        ("pin = 'A0'; max_step = 0", "above 0"),
    ];
    let generic = [("driver = 'aht20'", "bus: is missing")];
    for (board, cases) in [
        ("raspberry-pi-4", &pi[..]),
        ("arduino-uno", &uno),
        ("linux", &generic),
    ] {
        for (keys, problem) in cases {
            assert_fails(sensor_on(board, keys), problem);
        }
    }
}

#[test]
fn the_environment_can_give_a_calibration() {
    let mut document = Document::parse("config.toml", "[cpu]\ndriver = 'cpu'").unwrap();
    let variables = [
        ("PINWARD_CPU__CALIBRATION", "[[0, -2], [100, 98]]"),
        ("PINWARD_CPU__RANGE", "0,50"),
    ];
    document
        .override_from(
            variables
                .into_iter()
                .map(|(name, value)| (name.into(), value.into())),
            &[],
        )
        .unwrap();
    let sensor = Sensor::read(
        &document.root().section("cpu").unwrap(),
        &Board::default(),
        None,
    )
    .unwrap();
    assert_eq!(sensor.scale.value(30.0), Ok(28.0));
    assert_fails(
        sensor.scale.value(53.0),
        "51 is outside its range of 0 to 50",
    );
}

#[test]
fn the_manuals_examples_load_and_it_covers_every_key_and_driver() {
    let manual = include_str!("../../../../docs/guides/sensors.md");
    let examples: String = manual
        .split("```toml")
        .skip(1)
        .filter_map(|rest| rest.split("```").next())
        .collect();
    let document = Document::parse("sensors.md", &examples).unwrap();
    let devices = document.root().section("devices").unwrap();
    let home = Home::find(Some("/".into())).unwrap();
    let mut drivers = std::collections::BTreeSet::new();
    for id in devices.keys() {
        let keys = devices.section(id).unwrap();
        keys.allow(
            &[
                &Sensor::KEYS[..],
                &["kind", "unit", "class", "pin", "peripheral"],
            ]
            .concat(),
        )
        .unwrap();
        let on_uno = keys.has("pin") || keys.has("peripheral");
        let board = Board::named(
            if on_uno {
                "arduino-uno"
            } else {
                "raspberry-pi-4"
            },
            &home,
        )
        .unwrap();
        let pin = keys
            .text("pin")
            .unwrap()
            .map(|word| board.pin(word.trim_start_matches("uno:")).unwrap());
        Sensor::read(&keys, &board, pin.as_ref()).unwrap();
        drivers.insert(keys.text("driver").unwrap().unwrap_or("analog"));
    }
    let all = sensor_on("linux", "driver = '?'").unwrap_err();
    assert_eq!(
        drivers,
        all.split("use one of: ")
            .last()
            .unwrap()
            .split(", ")
            .collect()
    );
    for key in Sensor::KEYS {
        assert!(manual.contains(&format!("`{key}`")), "{key}");
    }
}
