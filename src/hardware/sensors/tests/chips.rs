use std::io::{Error, ErrorKind};

use super::fakes::{self, Bench};
use super::*;

fn air(bench: &Bench, driver: &str, measure: &str) -> Result<f64, String> {
    read(
        bench,
        &sensor(&format!("driver = '{driver}'; measure = '{measure}'")),
    )
}

#[test]
fn a_bme280_gives_boschs_worked_example() {
    let bench = Bench::default().with(0x76, fakes::bme280(0x60, 519888));
    assert_eq!(air(&bench, "bme280", "temperature"), Ok(25.08));
    assert_eq!(air(&bench, "bme280", "pressure"), Ok(1006.5));
    assert_eq!(air(&bench, "bme280", "humidity"), Ok(55.0));
    let bridged = sensor_on(
        "arduino-uno",
        "driver = 'bme280'; measure = 'temperature'; unit = '°F'",
    )
    .unwrap();
    assert_eq!(read(&bench, &bridged), Ok(77.15));
}

#[test]
fn what_is_not_a_working_bme280_gives_no_value() {
    let bench = |id, raw| Bench::default().with(0x76, fakes::bme280(id, raw));
    assert_eq!(
        air(&bench(0x58, 519888), "bme280", "temperature"),
        Ok(25.08)
    );
    assert_fails(air(&bench(0x58, 519888), "bme280", "humidity"), "BMP280");
    assert_fails(
        air(&bench(0x61, 519888), "bme280", "temperature"),
        "id 0x61",
    );
    let at_reset = Bench::default().with(
        0x76,
        fakes::bme280_with(0x60, fakes::BOSCH, [0x80000, 0x80000, 0x8000]),
    );
    assert_fails(air(&at_reset, "bme280", "temperature"), "did not measure");
    assert_fails(
        air(&bench(0x60, 0), "bme280", "pressure"),
        "which it cannot measure",
    );
}

#[test]
fn an_sht3x_is_believed_only_with_the_right_checksums() {
    // That BEEF has the checksum 92 is Sensirion's example.
    let bench = Bench::default().with(0x44, fakes::sht3x([0x66, 0x66, 0x93, 0xbe, 0xef, 0x92]));
    assert_eq!(
        (
            air(&bench, "sht3x", "temperature"),
            air(&bench, "sht3x", "humidity")
        ),
        (Ok(25.0), Ok(74.58))
    );
    let bench = Bench::default().with(0x45, fakes::sht3x([0x66, 0x67, 0x93, 0xbe, 0xef, 0x92]));
    assert_fails(
        read(
            &bench,
            &sensor("driver = 'sht3x'; address = 0x45; measure = 'temperature'"),
        ),
        "garbled",
    );
}

#[test]
fn an_aht20_is_waited_for_but_not_for_ever() {
    let bench = |checksum, polls| {
        Bench::default().with(
            0x38,
            fakes::aht20([0x1c, 0x80, 0, 0x06, 0, 0, checksum], polls),
        )
    };
    assert_eq!(air(&bench(0x4e, 3), "aht20", "temperature"), Ok(25.0));
    assert_eq!(air(&bench(0x4e, 0), "aht20", "humidity"), Ok(50.0));
    assert_fails(
        air(&bench(0x4e, u32::MAX), "aht20", "humidity"),
        "stays busy",
    );
    assert_fails(air(&bench(0x00, 0), "aht20", "humidity"), "bad checksums");
}

#[test]
fn an_ads1115_gives_the_channel_that_was_asked_for() {
    let bench = Bench::default().with(0x4a, fakes::ads1115([0.5, 1.25, -0.002, 3.3]));
    let volts = |keys| {
        read(
            &bench,
            &sensor(&format!("driver = 'ads1115'; address = '0x4A'; {keys}")),
        )
    };
    assert_eq!(
        ["channel = 0", "channel = 1", "channel = 2", "channel = 3"].map(volts),
        [0.5, 1.25, -0.002, 3.3].map(Ok)
    );
    assert_eq!(volts("channel = 0; volts = 0.512"), Ok(0.5));
    assert_fails(volts("channel = 3; volts = 2.048"), "at or above 2.048 V");
}

#[test]
fn an_mcp3008_gives_a_share_of_its_reference() {
    let mut bench = Bench::default();
    bench.spi = Some(fakes::mcp3008([0, 1, 2, 3, 4, 512, 6, 1023]));
    assert_eq!(
        read(&bench, &sensor("driver = 'mcp3008'; channel = 5")),
        Ok(1.65)
    );
    assert_eq!(
        read(
            &bench,
            &sensor("driver = 'mcp3008'; channel = 7; volts = 5")
        ),
        Ok(4.995)
    );
    bench.spi = Some(Box::new(|frame| frame.fill(0xff)));
    assert_fails(
        read(&bench, &sensor("driver = 'mcp3008'; channel = 5")),
        "no MCP3008 answers",
    );
}

#[test]
fn an_analog_pin_is_calibrated_and_kept_to_its_range() {
    let at = |volts: f64, keys: &str| {
        let bench = Bench::default();
        *bench.analog.lock().unwrap() = Some(volts / 5.0);
        read(&bench, &sensor(&format!("pin = 'A0'; {keys}")))
    };
    assert_eq!(
        ["", "unit = '%'", "unit = 'mV'", "volts = 1.1"].map(|keys| at(2.5, keys)),
        [2.5, 50.0, 2500.0, 0.55].map(Ok)
    );
    let curve = "calibration = [[3, 0], [1, 100], [2, 20]]";
    assert_eq!(
        [0.5, 1.5, 2.0, 2.5, 3.5].map(|volts| at(volts, curve)),
        [140.0, 60.0, 20.0, 10.0, -10.0].map(Ok)
    );
    let soil = format!("{curve}; clamp = true; range = [-15, 120]");
    assert_eq!(
        [0.9, 3.5].map(|volts| at(volts, &soil)),
        [100.0, 0.0].map(Ok)
    );
    assert_fails(at(0.0, &soil), "180 is outside its range of -15 to 120");
    assert_fails(
        read(&Bench::default(), &sensor("pin = 'A0'")),
        "uno is unplugged",
    );
}

#[test]
fn a_missing_chip_or_bus_is_named_whatever_the_driver_makes_of_it() {
    for keys in [
        "'bme280'; measure = 'pressure'",
        "'sht3x'; measure = 'humidity'",
        "'aht20'; measure = 'humidity'",
        "'ads1115'; channel = 0",
    ] {
        assert_fails(
            read(&Bench::default(), &sensor(&format!("driver = {keys}"))),
            "nothing answers at 0x",
        );
        assert_fails(
            read(
                &Bench::default(),
                &sensor(&format!("driver = {keys}; bus = 7")),
            ),
            "no such bus",
        );
    }
}

#[test]
fn a_scan_lists_what_answers_and_tells_a_fault_from_an_empty_bus() {
    let present = |bench: Bench, address| bench.with(address, Box::new(|_, _| Ok(())));
    let busy = |bench: Bench, address| {
        bench.with(
            address,
            Box::new(|_, _| Err(Error::new(ErrorKind::ResourceBusy, "in use"))),
        )
    };
    let bench = [0x11, 0x76].into_iter().fold(Bench::default(), present);
    let scan = SensorScan::run(&busy(bench, 0x48), 1).unwrap();
    let text = scan.to_string();
    let lines: Vec<&str> = text.lines().skip(1).collect();
    assert_eq!(lines[0], "0x11  unknown chip");
    assert!(
        lines[1].starts_with("0x48  ADS1115") && lines[1].ends_with("(in use)"),
        "{text}"
    );
    assert_eq!(
        lines[2],
        "0x76  BME280 or BMP280; BME680  (try driver = \"bme280\")"
    );
    assert_eq!(scan.to_json()["found"][2]["driver"], "bme280");

    assert!(
        SensorScan::run(&Bench::default(), 1)
            .unwrap()
            .to_string()
            .starts_with("Nothing answers")
    );
    assert_eq!(
        SensorScan::run(&Bench::default(), 7)
            .err()
            .unwrap()
            .to_string(),
        "there is no such bus"
    );
    let shorted = (0..0x80).fold(Bench::default(), present);
    assert!(
        SensorScan::run(&shorted, 1)
            .err()
            .unwrap()
            .to_string()
            .contains("check SDA")
    );
    assert_eq!(
        SensorScan::run(&(0..0x80).fold(Bench::default(), busy), 1)
            .err()
            .unwrap()
            .to_string(),
        "in use"
    );
}
