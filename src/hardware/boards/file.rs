//! Reading a board's file. `docs/reference/boards.md` describes the format.

use std::path::Path;

use super::{Board, BootloaderProtocol, UploadSettings};
use crate::base::files::entries;
use crate::base::text::{one_line, quoted};
use crate::config::{ConfigError, Section};
use crate::hardware::pins::{Pin, Pwm};

type Result<T> = std::result::Result<T, ConfigError>;

const MOST_PINS: usize = 1024;
const KEYS: &str = "like title target compatible model volts i2c_bus i2c_controller i2c no_bias number_prefix \
                    numbering fqbn gpio pwm select microcontroller reserved headers upload";

impl Board {
    pub(super) fn read(name: &str, keys: &Section) -> Result<Self> {
        keys.allow(&KEYS.split_whitespace().collect::<Vec<_>>())?;
        let mut board = keys.parsed("like", Self::built_in)?.unwrap_or_default();
        let text = |key| keys.text(key).map(|text| text.map(one_line));
        board.name = name.into();
        board.title = text("title")?.unwrap_or_else(|| one_line(name));
        board.target = text("target")?.or(board.target);
        board.compatible = text("compatible")?.map_or(board.compatible, |list| words(&list));
        board.model = text("model")?.or(board.model);
        board.fqbn = text("fqbn")?.or(board.fqbn);
        board.number_prefix = text("number_prefix")?.or(board.number_prefix);
        board.volts = keys.parsed("volts", volts)?.or(board.volts);
        board.i2c_bus = keys
            .count("i2c_bus", 0, 255)?
            .map(|bus| bus as u32)
            .or(board.i2c_bus);
        let found_bus = text("i2c_controller")?
            .and_then(|name| bus_of(Path::new("/sys/bus/platform/devices"), &name));
        board.i2c_bus = found_bus.or(board.i2c_bus);
        let around = keys.choice("numbering", &[("across", false), ("around", true)])?;
        board.numbered_around = around.unwrap_or(board.numbered_around);

        if keys.has("microcontroller") {
            board.read_microcontroller(&keys.section("microcontroller")?)?;
        }
        let foreign: &[&str] = if board.is_microcontroller {
            &["gpio", "pwm", "select", "i2c", "i2c_controller"]
        } else {
            &["upload"]
        };
        if let Some(key) = foreign.iter().find(|key| keys.has(key)) {
            let kind = if board.is_microcontroller {
                "a Linux board"
            } else {
                "a board with [microcontroller]"
            };
            return Err(keys.error(key, format!("belongs here only on {kind}; remove it")));
        }
        if board.is_microcontroller && board.volts.is_none() {
            return Err(keys.error("volts", "is missing; add the logic level, like volts = 5"));
        }
        if keys.has("gpio") {
            board.read_gpio(&keys.section("gpio")?)?;
        }
        if keys.has("pwm") {
            board.read_pwm(&keys.section("pwm")?)?;
        }
        if keys.has("select") {
            board.read_select(&keys.section("select")?)?;
        }
        match keys.text("no_bias")? {
            Some("all") => board.no_bias = board.pins.iter().map(|pin| pin.name.clone()).collect(),
            Some(_) => board.no_bias = board.list(keys, "no_bias")?,
            None => {}
        }
        if keys.has("i2c") {
            board.i2c_pins = board.list(keys, "i2c")?;
        }
        if keys.has("headers") {
            let headers = keys.section("headers")?;
            let header = |name| Ok((one_line(name), names(&headers, name)?));
            board.headers = headers.keys().map(header).collect::<Result<_>>()?;
        }
        if keys.has("reserved") {
            board.read_reserved(&keys.section("reserved")?)?;
        }
        if keys.has("upload") {
            board.upload = Some(read_upload(&keys.section("upload")?)?);
        }
        Ok(board)
    }

    fn read_microcontroller(&mut self, keys: &Section) -> Result<()> {
        keys.allow(&[
            "pins",
            "pwm",
            "analog",
            "analog_only",
            "input_only",
            "counter",
            "i2c",
        ])?;
        self.is_microcontroller = true;
        self.pins.clear();
        self.add_pins(keys, "pins", &[])?;
        if self.pins.is_empty() {
            return Err(keys.error(
                "pins",
                "is missing; add it like pins = \"0..13=0 A0..5=14\"",
            ));
        }
        for name in names(keys, "pwm")? {
            self.listed(keys, "pwm", &name)?.pwm = Some(Pwm::default());
        }
        for (name, channel) in numbered(keys, "analog")? {
            let channel = u8::try_from(channel)
                .map_err(|_| keys.error("analog", "a channel is from 0 to 255"))?;
            self.listed(keys, "analog", &name)?.analog = Some(channel);
        }
        self.analog_only = self.list(keys, "analog_only")?;
        self.input_only = self.list(keys, "input_only")?;
        self.counter_pins = self.list(keys, "counter")?;
        self.i2c_pins = self.list(keys, "i2c")?;
        self.i2c_bus = (!self.i2c_pins.is_empty()).then_some(0);
        Ok(())
    }

    fn read_gpio(&mut self, keys: &Section) -> Result<()> {
        self.pins.clear();
        keys.keys()
            .try_for_each(|labels| self.add_pins(keys, labels, &words(labels)))
    }

    fn read_pwm(&mut self, keys: &Section) -> Result<()> {
        self.pins.iter_mut().for_each(|pin| pin.pwm = None);
        for labels in keys.keys() {
            for (name, channel) in numbered(keys, labels)? {
                self.listed(keys, labels, &name)?.pwm = Some(Pwm {
                    chips: words(labels),
                    channel,
                });
            }
        }
        Ok(())
    }

    fn read_select(&mut self, keys: &Section) -> Result<()> {
        keys.allow(&["gpio", "pwm"])?;
        for pin in &mut self.pins {
            pin.select_gpio = None;
            pin.select_pwm = None;
        }
        for function in ["gpio", "pwm"] {
            let commands = keys.section(function)?;
            for list in commands.keys() {
                let command = commands.text(list)?.unwrap_or_default();
                for (name, _) in expand(list).map_err(|problem| commands.error(list, problem))? {
                    let pin = self.listed(&commands, list, &name)?;
                    let command = Some(command.replace("{pin}", &pin.name));
                    if function == "gpio" {
                        pin.select_gpio = command;
                    } else {
                        pin.select_pwm = command;
                    }
                }
            }
        }
        Ok(())
    }

    fn read_reserved(&mut self, keys: &Section) -> Result<()> {
        self.reserved.clear();
        for list in keys.keys() {
            let purpose = one_line(keys.text(list)?.unwrap_or_default());
            for (name, _) in expand(list).map_err(|problem| keys.error(list, problem))? {
                // A misspelt name would leave the real pin open to use.
                if !self.pins.is_empty()
                    && !self
                        .headers
                        .iter()
                        .any(|(_, labels)| labels.contains(&name))
                {
                    self.listed(keys, list, &name)?;
                }
                self.reserved.push((name, purpose.clone()));
            }
        }
        Ok(())
    }

    fn add_pins(&mut self, keys: &Section, key: &str, chips: &[String]) -> Result<()> {
        for (name, number) in numbered(keys, key)? {
            let same_line = |pin: &Pin| pin.number == number && pin.chips == chips;
            if let Some(twin) = self
                .pins
                .iter()
                .find(|pin| pin.name.eq_ignore_ascii_case(&name) || same_line(pin))
            {
                return Err(keys.error(
                    key,
                    format!("{name} repeats {}; list each pin once", twin.name),
                ));
            }
            self.pins.push(Pin {
                name,
                chips: chips.to_vec(),
                number,
                ..Pin::default()
            });
        }
        Ok(())
    }

    /// The pins that `key` lists, in the board's own spelling.
    fn list(&mut self, keys: &Section, key: &str) -> Result<Vec<String>> {
        names(keys, key)?
            .iter()
            .map(|name| Ok(self.listed(keys, key, name)?.name.clone()))
            .collect()
    }

    /// The board's pin `name`. If there is none, that is a mistake at `key`.
    fn listed(&mut self, keys: &Section, key: &str, name: &str) -> Result<&mut Pin> {
        let missing = || {
            keys.error(
                key,
                format!(
                    "{} is not among the board's pins; list it first",
                    quoted(name)
                ),
            )
        };
        self.pins
            .iter_mut()
            .find(|pin| pin.name.eq_ignore_ascii_case(name))
            .ok_or_else(missing)
    }
}

/// The number that this kernel has given an I2C controller's bus. Some kernels number the buses in the order that they
/// start.
pub(super) fn bus_of(devices: &Path, controller: &str) -> Option<u32> {
    let number = |entry: &Path| {
        entry
            .file_name()?
            .to_str()?
            .strip_prefix("i2c-")?
            .parse()
            .ok()
    };
    entries(&devices.join(controller))
        .iter()
        .find_map(|entry| number(entry))
}

fn read_upload(keys: &Section) -> Result<UploadSettings> {
    keys.allow(&[
        "chip",
        "signature",
        "flash_bytes",
        "page_bytes",
        "protocol",
        "speeds",
        "firmware",
    ])?;
    let missing = |key| keys.error(key, "is missing; the uploader needs it");
    let count = |key, least, most| keys.count(key, least, most)?.ok_or_else(|| missing(key));
    let protocols = [
        ("stk500v1", BootloaderProtocol::Stk500v1),
        ("stk500v2", BootloaderProtocol::Stk500v2),
    ];
    let speeds = |list: &str| {
        let speeds: Option<Vec<u32>> = list
            .split_whitespace()
            .map(|word| word.parse().ok().filter(|&baud| baud > 0))
            .collect();
        speeds
            .filter(|speeds| !speeds.is_empty())
            .ok_or_else(|| "must be baud rates, like \"115200 57600\"".into())
    };
    let [_, signature @ ..] = (count("signature", 0, 0xff_ffff)? as u32).to_be_bytes();
    let page_bytes = count("page_bytes", 2, 256)?;
    if !page_bytes.is_power_of_two() {
        return Err(keys.error(
            "page_bytes",
            "must be a power of two; see the chip's datasheet",
        ));
    }
    Ok(UploadSettings {
        chip: one_line(keys.text("chip")?.ok_or_else(|| missing("chip"))?),
        signature,
        flash_bytes: count("flash_bytes", page_bytes, 1 << 20)?,
        page_bytes,
        protocol: keys
            .choice("protocol", &protocols)?
            .ok_or_else(|| missing("protocol"))?,
        speeds: keys
            .parsed("speeds", speeds)?
            .ok_or_else(|| missing("speeds"))?,
        firmware: keys.flag("firmware")?.unwrap_or(false),
    })
}

fn volts(word: &str) -> std::result::Result<f64, String> {
    word.parse()
        .ok()
        .filter(|volts| (1.0..=6.0).contains(volts))
        .ok_or_else(|| "must be a number from 1 to 6".into())
}

fn words(list: &str) -> Vec<String> {
    list.split_whitespace().map(String::from).collect()
}

fn names(keys: &Section, key: &str) -> Result<Vec<String>> {
    Ok(keys
        .parsed(key, expand)?
        .into_iter()
        .flatten()
        .map(|(name, _)| name)
        .collect())
}

fn numbered(keys: &Section, key: &str) -> Result<Vec<(String, u32)>> {
    let complete = |(name, number): (String, Option<u32>)| match number {
        Some(number) => Ok((name, number)),
        None => Err(keys.error(key, format!("{name} has no number; write it like {name}=7"))),
    };
    keys.parsed(key, expand)?
        .into_iter()
        .flatten()
        .map(complete)
        .collect()
}

/// `A0..2=14 LED` is A0, A1 and A2, numbered from 14, and LED with no number.
fn expand(list: &str) -> std::result::Result<Vec<(String, Option<u32>)>, String> {
    let mut pins = Vec::new();
    for word in list.split_whitespace() {
        let wrong = || {
            format!(
                "{} is not a pin or a range; write it like PC7=71 or A0..5=14",
                quoted(word)
            )
        };
        let number = |digits: &str| digits.parse::<u16>().map(u32::from).map_err(|_| wrong());
        let (range, base) = word
            .split_once('=')
            .map_or((word, None), |(range, base)| (range, Some(base)));
        let base = base.map(number).transpose()?;
        let (start, end) = range
            .split_once("..")
            .map_or((range, None), |(start, end)| (start, Some(end)));
        if start.is_empty() || !start.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(wrong());
        }
        if let Some(end) = end {
            let stem = start.trim_end_matches(|c: char| c.is_ascii_digit());
            let (first, last) = (
                number(start.strip_prefix(stem).unwrap_or_default())?,
                number(end)?,
            );
            if first > last {
                return Err(wrong());
            }
            pins.extend((first..=last).map(|index| {
                (
                    format!("{stem}{index}"),
                    base.map(|base| base + index - first),
                )
            }));
        } else {
            pins.push((start.into(), base));
        }
        if pins.len() > MOST_PINS {
            return Err(format!(
                "is over the limit of {MOST_PINS} pins; check the ranges"
            ));
        }
    }
    Ok(pins)
}
