//! From the word that a person or a model wrote to a pin, or to the reason why not.

use super::Board;
use crate::base::text::{did_you_mean, quoted};
use crate::hardware::pins::{Bias, Pin, PinMode, Pwm};

/// What people write before the number of a microcontroller's pin.
const NUMBER_PREFIXES: [&str; 4] = ["", "D", "GP", "GPIO"];

impl Board {
    /// Finds the pin that `word` names. Every spelling of a listed pin gives the same `name`.
    pub fn pin(&self, word: &str) -> Result<Pin, String> {
        let word = word.trim();
        let pin = if self.pins.is_empty() {
            Some(any_line(word)?)
        } else {
            self.find(word).cloned()
        };
        let name = pin.as_ref().map_or(word, |pin| &pin.name);
        if let Some(purpose) = self.reserved_for(name) {
            let others = self.offer(&|_| true);
            return Err(format!(
                "pin {name} of the {} is reserved for {purpose}; {others}",
                self.title
            ));
        }
        pin.ok_or_else(|| {
            format!(
                "the {} has no pin {}; {}",
                self.title,
                quoted(word),
                self.remedy(word)
            )
        })
    }

    /// Whether `pin` can be used in this mode. For analog inputs there is [`Self::allows_analog`].
    pub fn allows(&self, pin: &Pin, mode: PinMode) -> Result<(), String> {
        let lack = |pin: &Pin| {
            let timed = match mode {
                PinMode::Pwm { .. } => true,
                // Firmware times a servo's pulses itself.
                PinMode::Servo { .. } => !self.is_microcontroller,
                PinMode::Digital | PinMode::Input { .. } | PinMode::Counter { .. } => false,
            };
            if self.analog_only.contains(&pin.name) {
                Some("is an analog input only")
            } else if self.input_only.contains(&pin.name)
                && !matches!(mode, PinMode::Input { .. } | PinMode::Counter { .. })
            {
                Some("is an input only")
            } else if matches!(mode, PinMode::Counter { .. })
                && !self.counter_pins.is_empty()
                && !self.counter_pins.contains(&pin.name)
            {
                Some("has no interrupt to count pulses with")
            } else {
                // A Raspberry Pi has software PWM on every pin.
                (timed && pin.pwm.is_none() && !self.is_raspberry_pi()).then_some("has no PWM")
            }
        };
        let Some(problem) = lack(pin) else {
            return Ok(());
        };
        let remedy = if self.pins.is_empty() {
            "name the kernel's output, like \"pwmchip0/1\"".into()
        } else {
            self.offer(&|other| lack(other).is_none())
        };
        Err(format!(
            "pin {} of the {} {problem}; {remedy}",
            pin.name, self.title
        ))
    }

    /// Whether `pin` really gets this pull when it is asked for.
    pub fn allows_bias(&self, pin: &Pin, bias: Bias) -> Result<(), String> {
        let rail = match bias {
            Bias::PullUp => "the logic supply",
            Bias::PullDown => "ground",
            Bias::None => return Ok(()),
        };
        if !self.no_bias.contains(&pin.name) {
            return Ok(());
        }
        let remedy =
            format!("fit a 10 kΩ resistor from the pin to {rail}, and set bias = \"external\"");
        Err(format!(
            "pin {} of the {} cannot be pulled from software, so it would float; {remedy}",
            pin.name, self.title
        ))
    }

    /// Whether the ADC can read `pin`.
    pub fn allows_analog(&self, pin: &Pin) -> Result<(), String> {
        if pin.analog.is_some() {
            return Ok(());
        }
        let remedy = if self.is_microcontroller {
            self.offer(&|other| other.analog.is_some())
        } else {
            "use a microcontroller's pin like \"uno:A0\", or driver = \"ads1115\", \"mcp3008\" or \"iio\"".into()
        };
        Err(format!(
            "pin {} of the {} has no ADC; {remedy}",
            pin.name, self.title
        ))
    }

    fn find(&self, word: &str) -> Option<&Pin> {
        let named = |name: &str| {
            self.pins
                .iter()
                .find(|pin| pin.name.eq_ignore_ascii_case(name))
        };
        named(word).or_else(|| {
            if self.is_microcontroller {
                let number = number_after(&NUMBER_PREFIXES, word)?;
                return self.pins.iter().find(|pin| pin.number == number);
            }
            let prefix = self.number_prefix.as_deref()?;
            named(&format!("{prefix}{}", number_after(&["", prefix], word)?))
        })
    }

    fn remedy(&self, word: &str) -> String {
        let Some(number) = number_after(&NUMBER_PREFIXES, word) else {
            let names: Vec<&str> = self.free().map(|pin| pin.name.as_str()).collect();
            let near = did_you_mean(word, &names).filter(|_| word.starts_with(char::is_alphabetic));
            return near.unwrap_or_else(|| self.offer(&|_| true));
        };
        // The number may be a position on the header. It is only offered, because it may be a kernel's number too.
        if let [(_, labels)] = self.headers.as_slice()
            && let Some(label) = (number as usize)
                .checked_sub(1)
                .and_then(|index| labels.get(index))
            && self.free().any(|pin| pin.name == *label)
        {
            return format!("for position {number} on the header, write \"{label}\"");
        }
        self.offer(&|_| true)
    }

    fn free(&self) -> impl Iterator<Item = &Pin> {
        self.pins
            .iter()
            .filter(|pin| self.reserved_for(&pin.name).is_none())
    }

    /// Advice that lists the free pins for which `fits` holds, with runs like `2 to 13` shortened.
    fn offer(&self, fits: &dyn Fn(&Pin) -> bool) -> String {
        let mut runs: Vec<Vec<&str>> = Vec::new();
        for name in self
            .free()
            .filter(|pin| fits(pin))
            .map(|pin| pin.name.as_str())
        {
            match runs.last_mut() {
                Some(run)
                    if run.last().and_then(|last| successor(last)).as_deref() == Some(name) =>
                {
                    run.push(name)
                }
                _ => runs.push(vec![name]),
            }
        }
        let show = |run: &Vec<&str>| match run.as_slice() {
            [first, _, .., last] => format!("{first} to {last}"),
            short => short.join(", "),
        };
        if runs.is_empty() {
            return "use another pin, or describe this one in a board file of your own".into();
        }
        format!(
            "use one of: {}",
            runs.iter().map(show).collect::<Vec<_>>().join(", ")
        )
    }
}

fn successor(name: &str) -> Option<String> {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    Some(format!(
        "{stem}{}",
        number_after(&[stem], name)?.checked_add(1)?
    ))
}

fn number_after(prefixes: &[&str], word: &str) -> Option<u32> {
    prefixes.iter().find_map(|prefix| {
        let (start, digits) = word.split_at_checked(prefix.len())?;
        whole(digits).filter(|_| start.eq_ignore_ascii_case(prefix))
    })
}

fn whole(digits: &str) -> Option<u32> {
    digits
        .bytes()
        .all(|byte| byte.is_ascii_digit())
        .then(|| digits.parse().ok())?
}

/// Reads a pin's name on a board with no pin map. Whether it exists shows only when the kernel is asked for it.
fn any_line(word: &str) -> Result<Pin, String> {
    let wrong = || {
        format!(
            "{} is not a pin; write a line's name, or chip and offset like \"gpiochip0/17\"",
            quoted(word)
        )
    };
    if word.is_empty()
        || word.len() > 64
        || word.starts_with('-')
        || word.chars().any(char::is_control)
    {
        return Err(wrong());
    }
    let Some((chip, offset)) = word.split_once('/') else {
        let name = number_after(&["", "GPIO"], word)
            .map_or_else(|| word.into(), |number| format!("GPIO{number}"));
        return Ok(Pin {
            name,
            ..Pin::default()
        });
    };
    let number = whole(offset)
        .filter(|_| !chip.is_empty())
        .ok_or_else(wrong)?;
    let device = |kind| number_after(&[kind], chip).map(|index| format!("{kind}{index}"));
    if let Some(chip) = device("pwmchip") {
        let name = format!("{chip}/{number}");
        return Ok(Pin {
            name,
            pwm: Some(Pwm {
                chips: vec![chip],
                channel: number,
            }),
            ..Pin::default()
        });
    }
    let chip = device("gpiochip").unwrap_or_else(|| chip.into());
    Ok(Pin {
        name: format!("{chip}/{number}"),
        chips: vec![chip],
        number,
        ..Pin::default()
    })
}
