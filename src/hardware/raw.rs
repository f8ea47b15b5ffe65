//! Finding a pin that a person or a model names, with no device declared for it.

use super::pins::Pin;
use super::wiring::{OWN, Place, Wiring};
use crate::base::text::quoted;

/// The simulated board takes any pin that a config names, but a raw pin has to exist.
const SIMULATED_PINS: u32 = 64;

#[derive(Clone, Debug, PartialEq)]
pub struct RawPin {
    pub place: usize,
    pub pin: Pin,
    /// As the config would spell it: `GPIO17`, `uno:13`.
    pub name: String,
}

impl Wiring {
    /// `13` is looked for on every real board, and is refused if two have it.
    pub fn raw_pin(&self, word: &str) -> Result<RawPin, String> {
        let word = word.trim();
        if let Some((name, word)) = word.split_once(':') {
            return self.peripheral(name).and_then(|place| look_up(place, word));
        }
        let own = self.place(None)?;
        let says_own = word.contains('/')
            || word
                .get(..4)
                .is_some_and(|start| start.eq_ignore_ascii_case("GPIO"));
        let mut places: Vec<(usize, &Place)> = self.peripherals().filter(|_| !says_own).collect();
        if places.is_empty() || own.1.board.has_pin_map() {
            places.push(own);
        }
        let (found, faults): (Vec<_>, Vec<_>) = places
            .into_iter()
            .map(|place| look_up(place, word))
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
            .places
            .get(OWN)
            .is_some_and(|own| own.simulated || own.board.has_pin_map());
        let has_a_chip = || {
            std::fs::read_dir("/sys/bus/gpio/devices").is_ok_and(|mut chips| chips.next().is_some())
        };
        own || self.places.len() > 1 || has_a_chip()
    }
}

fn look_up((index, place): (usize, &Place), word: &str) -> Result<RawPin, String> {
    let pin = place.board.pin(word)?;
    let number = pin
        .name
        .strip_prefix("GPIO")
        .and_then(|number| number.parse::<u32>().ok());
    if place.simulated && number.is_none_or(|number| number >= SIMULATED_PINS) {
        let last = SIMULATED_PINS - 1;
        return Err(format!(
            "the simulated board has no pin {}; use one of: GPIO0 to GPIO{last}",
            quoted(word)
        ));
    }
    Ok(RawPin {
        place: index,
        name: place.spell(&pin),
        pin,
    })
}
