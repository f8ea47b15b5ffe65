//! Finding a pin that a person or a model names, with no device declared for it.

use super::{Controller, LINUX_BOARD, Wiring};
use crate::base::text::quoted;
use crate::hardware::pins::Pin;

/// The simulated board takes any pin that a config names, but a raw pin has to exist.
const SIMULATED_PINS: u32 = 64;

/// A pin that is named by itself, as in `pinward gpio write`, and not through a device.
#[derive(Clone, Debug, PartialEq)]
pub struct RawPin {
    /// Its controller's index in [`Wiring::controllers`].
    pub controller: usize,
    pub pin: Pin,
    /// As the config would spell it: `GPIO17`, `uno:13`.
    pub name: String,
}

impl Wiring {
    /// Finds the pin that `word` names. A bare number is looked for on every real board, and is refused if two have it.
    pub fn raw_pin(&self, word: &str) -> Result<RawPin, String> {
        let word = word.trim();
        if let Some((name, word)) = word.split_once(':') {
            return self
                .peripheral(name)
                .and_then(|controller| look_up(controller, word));
        }
        let own = self.controller(None)?;
        let says_own = word.contains('/')
            || word
                .get(..4)
                .is_some_and(|start| start.eq_ignore_ascii_case("GPIO"));
        let mut controllers: Vec<(usize, &Controller)> =
            self.peripherals().filter(|_| !says_own).collect();
        if controllers.is_empty() || own.1.board.has_pin_map() {
            controllers.push(own);
        }
        let (found, faults): (Vec<_>, Vec<_>) = controllers
            .into_iter()
            .map(|controller| look_up(controller, word))
            .partition(Result::is_ok);
        if found.len() > 1 {
            let names: Vec<String> = found.into_iter().flatten().map(|raw| raw.name).collect();
            return Err(format!(
                "more than one board has a pin {}; say {}",
                quoted(word),
                names.join(" or ")
            ));
        }
        found
            .into_iter()
            .chain(faults)
            .next()
            .unwrap_or_else(|| Err(String::new()))
    }

    /// Whether there is any pin to name.
    pub fn has_pins(&self) -> bool {
        let own = self
            .controllers
            .get(LINUX_BOARD)
            .is_some_and(|own| own.simulated || own.board.has_pin_map());
        let has_a_chip = || {
            std::fs::read_dir("/sys/bus/gpio/devices").is_ok_and(|mut chips| chips.next().is_some())
        };
        own || self.controllers.len() > 1 || has_a_chip()
    }
}

fn look_up((index, controller): (usize, &Controller), word: &str) -> Result<RawPin, String> {
    let pin = controller.board.pin(word)?;
    let number = pin
        .name
        .strip_prefix("GPIO")
        .and_then(|number| number.parse::<u32>().ok());
    if controller.simulated && number.is_none_or(|number| number >= SIMULATED_PINS) {
        let last = SIMULATED_PINS - 1;
        return Err(format!(
            "the simulated board has no pin {}; use one of: GPIO0 to GPIO{last}",
            quoted(word)
        ));
    }
    Ok(RawPin {
        controller: index,
        name: controller.pin_name(&pin),
        pin,
    })
}
