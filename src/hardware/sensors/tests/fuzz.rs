use std::fs;

use super::fakes::Bench;
use super::kernel::sysfs;
use super::*;
use crate::base::mutator;

/// Reads the sensor with `files` in its folder, which each call fills anew. A reason for no value is one short line.
fn reader<const N: usize>(
    keys: &str,
    files: [&'static str; N],
) -> impl Fn([&[u8]; N]) -> Option<f64> {
    let folder = sysfs(&[]);
    let sensor = sensor(&format!("{keys}; path = '{}'", folder.path().display()));
    move |contents| {
        files
            .iter()
            .zip(contents)
            .for_each(|(name, content)| fs::write(folder.path().join(name), content).unwrap());
        let value = read(&Bench::default(), &sensor);
        assert!(
            value
                .as_ref()
                .err()
                .is_none_or(|why| why.len() < 600 && !why.contains(char::is_control)),
            "{value:?}"
        );
        value.ok()
    }
}

fn number(content: &[u8]) -> f64 {
    str::from_utf8(content).unwrap().trim().parse().unwrap()
}

/// Values are rounded to four digits, or six decimals.
#[track_caller]
fn assert_near(value: f64, exact: f64) {
    assert!(
        (value - exact).abs() <= exact.abs() / 1000.0 + 1e-6,
        "{value} is not {exact}"
    );
}

fn three(input: &[u8]) -> [&[u8]; 3] {
    let mut parts = input.splitn(3, |byte| *byte == b'|');
    [(); 3].map(|()| parts.next().unwrap_or_default())
}

/// Maxim's, for 1-Wire.
fn crc(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |crc, byte| {
        (0..8).fold(crc ^ byte, |crc, _| (crc >> 1) ^ ((crc & 1) * 0x8c))
    })
}

/// The damage is done on the wire, and the kernel reports it as w1_therm does.
#[test]
fn a_probes_bytes_with_a_bad_checksum_are_never_a_value() {
    let probe = reader("driver = 'ds18b20'", ["w1_slave"]);
    let samples = [[0x91, 0x01], [0x5e, 0xff], [0xd0, 0x07], [0x50, 0x05]].map(|[low, high]| {
        let bytes = [low, high, 0x4b, 0x46, 0x7f, 0xff, 0x0c, 0x10];
        [&bytes[..], &[crc(&bytes)]].concat()
    });
    mutator::bytes(300, &samples, |wire| {
        let bytes: Vec<u8> = wire.iter().copied().chain([0xff; 9]).take(9).collect();
        let (sum, sixteenths) = (
            crc(&bytes[..8]),
            i32::from(i16::from_le_bytes([bytes[0], bytes[1]])),
        );
        let shown: String = bytes.iter().map(|byte| format!("{byte:02x} ")).collect();
        let verdict = if sum == bytes[8] { "YES" } else { "NO" };
        let text = format!(
            "{shown}: crc={sum:02x} {verdict}\n{shown}t={}\n",
            sixteenths * 1000 / 16
        );
        let is_at_power_on = sixteenths == 85 * 16 && bytes[6] == 0x0c;
        let is_sound =
            sum == bytes[8] && bytes != [0; 9] && (-55 * 16..=125 * 16).contains(&sixteenths);
        let value = probe([text.as_bytes()]);
        assert_eq!(value.is_some(), is_sound && !is_at_power_on, "{text}");
        value
            .inspect(|value| assert_near(*value, f64::from(sixteenths * 1000 / 16) / 1000.0))
            .is_some()
    });
}

#[test]
fn a_probes_text_is_a_value_only_with_the_kernels_yes() {
    let probe = reader("driver = 'ds18b20'", ["w1_slave"]);
    let samples = [("YES", 25062), ("YES", -10125), ("NO", 25062)].map(|(verdict, value)| {
        format!(
            "91 01 4b 46 7f ff 0f 10 25 : crc=25 {verdict}\n91 01 4b 46 7f ff 0f 10 25 t={value}\n"
        )
    });
    mutator::text(300, &samples, |text| {
        let Some(value) = probe([text.as_bytes()]) else {
            return false;
        };
        assert!(
            text.lines().next().unwrap().trim_end().ends_with("YES")
                && (-55.0..=125.0).contains(&value)
        );
        assert_near(
            value,
            number(text.rsplit("t=").next().unwrap().as_bytes()) / 1000.0,
        );
        true
    });
}

#[test]
fn an_iio_value_needs_its_raw_value_its_offset_and_its_scale_all_sound() {
    let adc = reader(
        "driver = 'iio'; measure = 'voltage1'",
        ["in_voltage1_raw", "in_voltage1_offset", "in_voltage_scale"],
    );
    mutator::bytes(
        300,
        &["512\n|-20\n|1.757812500\n", "0\n|0.5\n|-0.000125\n"],
        |input| {
            let Some(value) = adc(three(input)) else {
                return false;
            };
            let [raw, offset, scale] = three(input).map(number);
            assert_near(value, (raw + offset) * scale / 1000.0);
            true
        },
    );
}

#[test]
fn a_chip_that_may_have_a_fault_gives_no_value_and_none_is_impossible() {
    let chip = reader(
        "driver = 'hwmon'; measure = 'temp1'",
        ["temp1_input", "temp1_fault"],
    );
    mutator::bytes(300, &["21500\n|0\n", "-3400\n|0\n", "0\n|1\n"], |input| {
        let [reading, fault, _] = three(input);
        let Some(value) = chip([reading, fault]) else {
            return false;
        };
        assert!(number(fault) == 0.0 && (-100.0..=2000.0).contains(&value));
        assert_near(value, number(reading) / 1000.0);
        true
    });
}
