//! Every driver over the whole range of its chip, against the datasheet's or the kernel driver's own arithmetic.

use super::fakes::{self, BOSCH, Bench, Trimming};
use super::kernel::{read_in, sysfs, w1};
use super::*;

/// `step` is the coarseness of the reference. Our values are rounded to four digits.
#[track_caller]
fn assert_reads(value: Result<f64, String>, exact: f64, step: f64) {
    let is_near =
        |value: &f64| (value - exact).abs() <= (exact.abs() / 2000.0).min(0.05) + step + 1e-6;
    assert!(
        value.as_ref().is_ok_and(is_near),
        "{value:?} is not {exact}"
    );
}

/// A temperature that the chip is specified for is read, and one well outside that is unknown.
#[track_caller]
fn assert_air(value: Result<f64, String>, celsius: f64, step: f64) {
    if (-40.0..=125.0).contains(&celsius) {
        assert_reads(value, celsius, step);
    } else if !(-41.0..=126.0).contains(&celsius) {
        assert_fails(value, "cannot measure");
    }
}

fn air(driver: &str) -> [Sensor; 2] {
    ["temperature", "humidity"]
        .map(|measure| sensor(&format!("driver = '{driver}'; measure = '{measure}'")))
}

/// Sensirion's and Aosong's, as a long division.
fn with_crc(bytes: &[u8]) -> Vec<u8> {
    let mut rest = bytes
        .iter()
        .fold(0, |all, byte| all << 8 | u64::from(*byte))
        << 8
        ^ 0xff << (8 * bytes.len());
    while rest > 0xff {
        rest ^= 0x131 << (rest.ilog2() - 8);
    }
    [bytes, &[rest as u8]].concat()
}

/// The reference is Linux's sht3x.c, which counts in thousandths.
#[test]
fn an_sht3x_at_each_of_its_codes() {
    assert_eq!(with_crc(&[0xbe, 0xef]), [0xbe, 0xef, 0x92]);
    let [temperature, humidity] = air("sht3x");
    let chip = |words: [u16; 2]| {
        let answer = words.map(|word| with_crc(&word.to_be_bytes())).concat();
        Bench::default().with(0x44, fakes::sht3x(answer.try_into().unwrap()))
    };
    for code in 0..=u16::MAX {
        let thousandths =
            |gain: i64, offset: i64| (((gain * i64::from(code)) >> 13) + offset) as f64 / 1000.0;
        assert_air(
            read(&chip([code, 0x8000]), &temperature),
            thousandths(21875, -45000),
            0.004,
        );
        assert_reads(
            read(&chip([0x9000, code]), &humidity),
            thousandths(12500, 0),
            0.003,
        );
    }
}

#[test]
fn an_aht20_over_its_twenty_bits() {
    let [temperature, humidity] = air("aht20");
    let chip = |humidity: u64, temperature: u64| {
        let answer = with_crc(&(0x1c << 40 | humidity << 20 | temperature).to_be_bytes()[2..]);
        Bench::default().with(0x38, fakes::aht20(answer.try_into().unwrap(), 0))
    };
    for code in (0..1 << 20).step_by(97).chain([0x7ffff, 0x80000, 0xfffff]) {
        let share = code as f64 / 1048576.0;
        assert_air(
            read(&chip(0xfffff, code), &temperature),
            share * 200.0 - 50.0,
            0.0001,
        );
        assert_reads(read(&chip(code, 0x6ffff), &humidity), share * 100.0, 0.0001);
    }
}

/// °C, hPa and %, by the datasheet's fixed-point formulas. The driver uses its floating-point ones.
fn by_bosch((t, p, h): Trimming, raw: [u32; 3]) -> [f64; 3] {
    let [raw_t, raw_p, raw_h] = raw.map(i64::from);
    let above = (raw_t >> 4) - t[0];
    let fine =
        ((((raw_t >> 3) - 2 * t[0]) * t[1]) >> 11) + ((((above * above) >> 12) * t[2]) >> 14);

    let x = fine - 128_000;
    let offset = x * x * p[5] + ((x * p[4]) << 17) + (p[3] << 35);
    let gain =
        (((1 << 47) + ((x * x * p[2]) >> 8) + ((x * p[1]) << 12)) as i128 * i128::from(p[0])) >> 33;
    let linear = (i128::from(((1_048_576 - raw_p) << 31) - offset) * 3125 / gain) as i64;
    let bend = ((p[8] * (linear >> 13) * (linear >> 13)) >> 25) + ((p[7] * linear) >> 19);
    let pressure = ((linear + bend) >> 8) + (p[6] << 4);

    let x = fine - 76_800;
    let drift = (((x * h[5]) >> 10) * (((x * h[2]) >> 11) + 32768)) >> 10;
    let linear = (((raw_h << 14) - (h[3] << 20) - h[4] * x + 16384) >> 15)
        * (((drift + 2_097_152) * h[1] + 8192) >> 14);
    let humidity =
        (linear - (((((linear >> 15) * (linear >> 15)) >> 7) * h[0]) >> 4)).clamp(0, 100 << 22);
    [
        fine as f64 / 5120.0,
        pressure as f64 / 25600.0,
        humidity as f64 / 4_194_304.0,
    ]
}

#[test]
fn a_bme280_from_frost_to_heat_with_trimming_of_either_sign() {
    let [temperature, humidity] = air("bme280");
    let pressure = sensor("driver = 'bme280'; measure = 'pressure'");
    let negative: Trimming = (
        [33000, 27182, 50],
        [36834, -10486, 3024, 8053, -59, -7, 9900, -10230, 4285],
        [75, 375, 20, -40, -50, -30],
    );
    for trimming in [BOSCH, negative] {
        let chip = |raw| Bench::default().with(0x76, fakes::bme280_with(0x60, trimming, raw));
        let mut celsius_read = Vec::new();
        // The sweeps include 0x80000 and 0x8000, which the chip also holds after a reset.
        for raw_t in (0..1 << 20).step_by(1 << 14) {
            let raw = [raw_t, 415148, 30000];
            let [celsius, ..] = by_bosch(trimming, raw);
            assert_air(read(&chip(raw), &temperature), celsius, 0.01);
            if !(-40.0..=90.0).contains(&celsius) {
                continue;
            }
            celsius_read.push(celsius);
            for step in 0..128 {
                let raw = [raw_t + 16, step << 13, step << 9];
                let [_, hectopascals, percent] = by_bosch(trimming, raw);
                assert_reads(read(&chip(raw), &humidity), percent, 0.02);
                match hectopascals {
                    300.0..=1100.0 => assert_reads(read(&chip(raw), &pressure), hectopascals, 0.02),
                    ..240.0 | 1260.0.. => assert_fails(read(&chip(raw), &pressure), "garbled"),
                    _ => {}
                }
            }
        }
        assert!(
            celsius_read[0] < -34.0 && celsius_read[celsius_read.len() - 1] > 84.0,
            "{celsius_read:?}"
        );
    }
}

#[test]
fn an_ads1115_at_each_full_scale_and_of_either_sign() {
    for (index, volts) in [6.144, 4.096, 2.048, 1.024, 0.512, 0.256]
        .into_iter()
        .enumerate()
    {
        let adc = sensor(&format!(
            "driver = 'ads1115'; channel = {}; volts = {volts}",
            index % 4
        ));
        let at = |input: f64| {
            let mut inputs = [0.1; 4];
            inputs[index % 4] = input;
            read(&Bench::default().with(0x48, fakes::ads1115(inputs)), &adc)
        };
        for code in (-32767..32767).step_by(31).chain([-1, 0, 1, 32766]) {
            let input = f64::from(code) * volts / 32768.0;
            assert_reads(at(input), input, 0.0);
        }
        assert_fails(at(volts), "at or above");
        assert_fails(at(-volts), "at or below");
    }
}

#[test]
fn an_mcp3008_and_an_analog_pin_at_each_of_their_codes() {
    let mut bench = Bench::default();
    let adcs = [0, 1, 2, 3, 4, 5, 6, 7]
        .map(|channel| sensor(&format!("driver = 'mcp3008'; channel = {channel}")));
    let pin = sensor("pin = 'A0'");
    for code in 0..1024_u16 {
        let codes = std::array::from_fn(|channel| (code + 100 * channel as u16) % 1024);
        bench.spi = Some(fakes::mcp3008(codes));
        for (adc, code) in adcs.iter().zip(codes) {
            assert_reads(read(&bench, adc), f64::from(code) * 3.3 / 1024.0, 0.0);
        }
        *bench.analog.lock().unwrap() = Some(f64::from(code) / 1023.0);
        assert_reads(read(&bench, &pin), f64::from(code) * 5.0 / 1023.0, 0.0);
    }
}

/// Reads the sensor after the kernel has put each text into `file`.
fn kernel_file(keys: &str, file: &'static str) -> impl Fn(String) -> Result<f64, String> + use<> {
    let folder = sysfs(&[]);
    let sensor = sensor(&format!("{keys}; path = '{}'", folder.path().display()));
    move |text| {
        // Making a file anew is quicker than cutting it short, which waits for the disk.
        let _ = std::fs::remove_file(folder.path().join(file));
        std::fs::write(folder.path().join(file), text).unwrap();
        read(&Bench::default(), &sensor)
    }
}

#[test]
fn a_ds18b20_at_each_sixteenth_of_a_degree() {
    let probe = kernel_file("driver = 'ds18b20'", "w1_slave");
    for sixteenths in -55 * 16..=125 * 16_i16 {
        let [low, high] = sixteenths.to_le_bytes();
        let bytes = format!(
            "{low:02x} {high:02x} 4b 46 7f ff {:02x} 10 57",
            16 - (low & 0x0f)
        );
        let text = w1(
            &bytes,
            "YES",
            &(i32::from(sixteenths) * 1000 / 16).to_string(),
        );
        assert_reads(probe(text), f64::from(sixteenths) / 16.0, 0.001);
    }
}

#[test]
fn a_dht22_at_each_tenth_in_both_of_its_ways_to_send_frost() {
    let temperature = kernel_file("driver = 'dht22'; measure = 'temperature'", "in_temp_input");
    let by_linux = |word: u16| {
        (i32::from(word & 0x7fff) * if word & 0x8000 == 0 { 100 } else { -100 }).to_string()
    };
    for tenths in -400..=800_i16 {
        for word in [
            tenths.unsigned_abs() | (tenths as u16 & 0x8000),
            tenths as u16,
        ] {
            assert_reads(temperature(by_linux(word)), f64::from(tenths) / 10.0, 0.0);
        }
    }
    assert_fails(temperature(by_linux(0x0fff)), "cannot measure");
    let humidity = kernel_file(
        "driver = 'dht22'; measure = 'humidity'",
        "in_humidityrelative_input",
    );
    (0..=1000)
        .for_each(|tenths| assert_reads(humidity(by_linux(tenths)), f64::from(tenths) / 10.0, 0.0));
}

/// The kernel's units are those of its sysfs-bus-iio, hwmon and thermal interfaces.
#[test]
fn each_kind_of_kernel_value_from_its_least_to_its_greatest() {
    let cases = [
        ("'cpu'", "temp", 1000.0, [-40.0, 125.0]),
        (
            "'hwmon'; measure = 'temp1'",
            "temp1_input",
            1000.0,
            [-55.0, 1800.0],
        ),
        (
            "'hwmon'; measure = 'humidity1'",
            "humidity1_input",
            1000.0,
            [0.0, 100.0],
        ),
        (
            "'hwmon'; measure = 'in0'",
            "in0_input",
            1000.0,
            [-12.0, 85.0],
        ),
        (
            "'hwmon'; measure = 'curr1'",
            "curr1_input",
            1000.0,
            [-20.0, 20.0],
        ),
        (
            "'hwmon'; measure = 'curr1'; unit = 'mA'",
            "curr1_input",
            1.0,
            [-3200.0, 3200.0],
        ),
        (
            "'hwmon'; measure = 'power1'",
            "power1_input",
            1e6,
            [0.0, 3000.0],
        ),
        (
            "'hwmon'; measure = 'power1'; unit = 'kW'",
            "power1_input",
            1e9,
            [0.0, 3.0],
        ),
        (
            "'hwmon'; measure = 'energy1'",
            "energy1_input",
            1e6,
            [0.0, 1e9],
        ),
        (
            "'hwmon'; measure = 'fan1'",
            "fan1_input",
            1.0,
            [0.0, 20000.0],
        ),
        (
            "'iio'; measure = 'temp'",
            "in_temp_input",
            1000.0,
            [-55.0, 1800.0],
        ),
        (
            "'iio'; measure = 'humidityrelative'",
            "in_humidityrelative_input",
            1000.0,
            [0.0, 100.0],
        ),
        (
            "'iio'; measure = 'pressure'",
            "in_pressure_input",
            0.1,
            [-500.0, 1100.0],
        ),
        (
            "'iio'; measure = 'pressure'; unit = 'bar'",
            "in_pressure_input",
            100.0,
            [-1.0, 30.0],
        ),
        (
            "'iio'; measure = 'voltage0'",
            "in_voltage0_input",
            1000.0,
            [-10.0, 10.0],
        ),
        (
            "'iio'; measure = 'current0'",
            "in_current0_input",
            1000.0,
            [-20.0, 20.0],
        ),
        (
            "'iio'; measure = 'power0'",
            "in_power0_input",
            1000.0,
            [-100.0, 100.0],
        ),
        (
            "'iio'; measure = 'illuminance'",
            "in_illuminance_input",
            1.0,
            [0.0, 120_000.0],
        ),
    ];
    for (keys, file, per_unit, [least, most]) in cases {
        let sensor = kernel_file(&format!("driver = {keys}"), file);
        for step in 0..=40 {
            let exact: f64 = least + (most - least) * f64::from(step) / 40.0;
            assert_reads(sensor((exact * per_unit).to_string()), exact, 0.0);
        }
    }
}

#[test]
fn an_iio_adc_is_scaled_by_its_own_channels_scale_and_counts_never_pass_for_volts() {
    let class = sysfs(&[
        ("iio:device0/name", "scaled"),
        ("iio:device0/in_voltage_scale", "2"),
        ("iio:device0/in_voltage-voltage_scale", "0.125"),
        ("iio:device0/in_voltage0-voltage1_raw", "-16000"),
        ("iio:device1/name", "bare"),
        ("iio:device1/in_voltage0_raw", "4095"),
    ]);
    let adc = |keys: &str| read_in(&class, &format!("driver = 'iio'; {keys}"));
    assert_eq!(
        adc("chip = 'scaled'; measure = 'voltage0-voltage1'"),
        Ok(-2.0)
    );
    assert_fails(adc("chip = 'bare'; measure = 'voltage0'"), "4095 counts");
    assert_eq!(
        adc("chip = 'bare'; measure = 'voltage0'; calibration = [[0, 0], [4.095, 1.8]]"),
        Ok(1.8)
    );
}
