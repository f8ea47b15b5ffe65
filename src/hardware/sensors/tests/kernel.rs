use std::fs;

use tempfile::TempDir;

use super::fakes::Bench;
use super::*;
use crate::hardware::sensors::kernel::{SysfsDevice, SysfsLocation};

pub fn sysfs(files: &[(&str, &str)]) -> TempDir {
    let class = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let file = class.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, format!("{text}\n")).unwrap();
    }
    class
}

pub fn read_in(class: &TempDir, keys: &str) -> Result<f64, String> {
    let mut sensor = sensor(keys);
    if let Chip::Kernel(SysfsDevice {
        location: SysfsLocation::Among { parent, .. },
        ..
    }) = &mut sensor.chip
    {
        *parent = class.path().into();
    }
    read(&Bench::default(), &sensor)
}

pub fn w1(bytes: &str, verdict: &str, millidegrees: &str) -> String {
    format!("{bytes} : crc=57 {verdict}\n{bytes} t={millidegrees}")
}

#[test]
fn a_ds18b20s_error_values_are_not_readings() {
    let probe = |text: &str| read_in(&sysfs(&[("28-01/w1_slave", text)]), "driver = 'ds18b20'");
    assert_eq!(
        probe(&w1("91 01 4b 46 7f ff 0f 10 57", "YES", "25062")),
        Ok(25.06)
    );
    assert_eq!(
        probe(&w1("5e ff 4b 46 7f ff 02 10 57", "YES", "-10125")),
        Ok(-10.13)
    );
    assert_eq!(
        probe(&w1("00 00 4b 46 7f ff 10 10 57", "YES", "0")),
        Ok(0.0)
    );
    assert_eq!(
        probe(&w1("50 05 4b 46 7f ff 10 10 57", "YES", "85000")),
        Ok(85.0)
    );
    assert_fails(
        probe(&w1("50 05 4b 46 7f ff 0c 10 57", "YES", "85000")),
        "power-on value",
    );
    assert_fails(
        probe(&w1("ff 07 4b 46 7f ff 01 10 57", "YES", "127937")),
        "error value",
    );
    assert_fails(
        probe(&w1("10 f8 4b 46 7f ff 01 10 57", "YES", "-127000")),
        "error value",
    );
    assert_fails(
        probe(&w1("91 01 4b 46 7f ff 0f 10 00", "NO", "25062")),
        "garbled",
    );
    assert_fails(
        probe(&w1("00 00 00 00 00 00 00 00 00", "YES", "0")),
        "garbled",
    );
    assert_fails(probe(""), "garbled");
}

#[test]
fn one_probe_is_never_taken_for_another() {
    let [warm, cold] =
        ["30000", "4000"].map(|value| w1("91 01 4b 46 7f ff 0f 10 57", "YES", value));
    let class = sysfs(&[
        ("28-0a/w1_slave", &warm),
        ("28-0b/w1_slave", &cold),
        ("w1_bus_master1/name", "master"),
    ]);
    assert_eq!(
        read_in(&class, "driver = 'ds18b20'; address = '28-0B'"),
        Ok(4.0)
    );
    assert_fails(
        read_in(&class, "driver = 'ds18b20'"),
        "set address to one of: 28-0a, 28-0b",
    );
    assert_fails(
        read_in(&class, "driver = 'ds18b20'; address = '28-0c'"),
        "lacks this sensor",
    );
    assert_fails(
        read_in(&sysfs(&[]), "driver = 'ds18b20'"),
        "enable its kernel driver",
    );
}

#[test]
fn iio_values_are_offset_scaled_and_put_in_our_units() {
    let class = sysfs(&[
        ("iio:device0/name", "ff3c0000.saradc"),
        ("iio:device0/in_voltage_scale", "1.757812500"),
        ("iio:device0/in_voltage0_raw", "512"),
        ("iio:device0/in_voltage1_raw", "100"),
        ("iio:device0/in_voltage1_offset", "-20"),
        ("iio:device0/in_voltage1_scale", "10"),
        ("iio:device0/in_pressure_input", "101.325"),
        ("iio:device1/name", "dht11@4"),
        ("iio:device1/in_temp_input", "-3400"),
        ("iio:device1/in_humidityrelative_input", "3276800"),
    ]);
    let adc = |measure| {
        read_in(
            &class,
            &format!("driver = 'iio'; chip = 'ff3c0000.saradc'; measure = '{measure}'"),
        )
    };
    assert_eq!(
        ["voltage0", "voltage1", "pressure"].map(adc),
        [0.9, 0.8, 1013.3].map(Ok)
    );
    assert_fails(adc("voltage2"), "in_voltage2_raw; check measure");
    assert_eq!(
        read_in(&class, "driver = 'dht22'; measure = 'temperature'"),
        Ok(-3.4)
    );
    assert_fails(
        read_in(&class, "driver = 'dht22'; measure = 'humidity'"),
        "3276.8 is not a possible reading",
    );
}

#[test]
fn hwmon_is_found_by_name_and_its_faults_are_heeded() {
    let class = sysfs(&[
        ("hwmon0/name", "lm75"),
        ("hwmon1/name", "lm75"),
        ("hwmon1/temp1_input", "21500"),
        ("hwmon7/name", "ina219"),
        ("hwmon7/power1_input", "2500000"),
        ("hwmon7/temp1_input", "0"),
        ("hwmon7/temp1_fault", "1"),
        ("hwmon7/in0_input", ""),
        ("hwmon7/in1_input", &("0".repeat(4096) + "5")),
        ("hwmon7/curr1_input", "NaN"),
        ("hwmon7/fan1_input/unreadable", ""),
    ]);
    let meter = |measure| {
        read_in(
            &class,
            &format!("driver = 'hwmon'; chip = 'ina219'; measure = '{measure}'"),
        )
    };
    assert_eq!(meter("power1"), Ok(2.5));
    for (measure, problem) in [
        ("temp1", "a fault"),
        ("in0", "not a number"),
        ("in1", "over 4 KiB"),
        ("curr1", "NaN is not"),
        ("fan1", "cannot be read"),
    ] {
        assert_fails(meter(measure), problem);
    }
    assert_fails(
        read_in(&class, "driver = 'hwmon'; chip = 'lm75'; measure = 'temp1'"),
        "several called lm75; set path",
    );
    let by_path = format!(
        "driver = 'hwmon'; measure = 'temp1'; path = '{}/hwmon1'",
        class.path().display()
    );
    assert_eq!(read_in(&class, &by_path), Ok(21.5));
}

#[test]
fn the_processors_zone_is_told_from_the_others() {
    let gpu = [
        ("thermal_zone0/type", "gpu-thermal"),
        ("thermal_zone0/temp", "40000"),
    ];
    let cpu = [
        ("thermal_zone2/type", "cpu-thermal"),
        ("thermal_zone2/temp", "48312"),
    ];
    assert_eq!(
        read_in(&sysfs(&[gpu, cpu].concat()), "driver = 'cpu'"),
        Ok(48.31)
    );
    assert_fails(
        read_in(&sysfs(&gpu), "driver = 'cpu'"),
        "set chip to one of: gpu-thermal",
    );
}
