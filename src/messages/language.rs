//! What is asked or said when an order in plain words is not complete, or cannot be carried out.

use super::{Words, all_of, one_of, say};
use crate::base::text::quoted;
use crate::devices::Device;
use crate::language::{Clarification, Impossible};

/// The most devices that a sentence lists.
const MOST_LISTED: usize = 8;

impl Words for Clarification<'_> {
    fn words(&self) -> String {
        match self {
            Self::Which { noun, devices } => {
                let devices = one_of(&names(devices));
                match noun {
                    Some(noun) => say!("Which {noun}: {devices}?", noun, devices),
                    None => say!("Which device: {devices}?", devices),
                }
            }
            Self::Automation(gap) => gap.words(),
            Self::WhatLevel(devices) if devices.iter().all(|it| it.range().is_some()) => say!(
                "To what value should {devices} go? Say a number.",
                devices = all_of(&names(devices))
            ),
            Self::WhatLevel(devices) => say!(
                "To what level should {devices} go? Say a number from 0 to 100.",
                devices = all_of(&names(devices))
            ),
        }
    }
}

impl Words for Impossible<'_> {
    fn words(&self) -> String {
        match self {
            Self::TooManyDevices => {
                say!("That may mean many devices. Name them, or say \"all\" with no other words.")
            }
            Self::ReadOnly(device) => {
                let (kind, device) = (device.kind.name, device.title());
                if kind.starts_with(['a', 'e', 'i', 'o', 'u']) {
                    say!(
                        "{device} is an {kind}: it can be read, not set.",
                        device,
                        kind
                    )
                } else {
                    say!(
                        "{device} is a {kind}: it can be read, not set.",
                        device,
                        kind
                    )
                }
            }
            Self::NoLevels(light) => say!(
                "{light} is only on or off, so it cannot be dimmed.",
                light = light.title()
            ),
            Self::NoSuchDevice { name, outputs } => {
                let known = if outputs.is_empty() {
                    say!("The config declares no outputs.")
                } else {
                    say!("I can switch {outputs}.", outputs = all_of(&names(outputs)))
                };
                say!("I know no device called {name}. ", name = quoted(name)) + &known
            }
        }
    }
}

/// The names for a list. Devices that share a name are told apart by their ids.
pub(super) fn names(devices: &[&Device]) -> Vec<String> {
    let name = |device: &&Device| {
        let namesakes = devices.iter().filter(|other| other.name == device.name);
        if namesakes.count() > 1 {
            device.id.replace('_', " ")
        } else {
            device.name.clone()
        }
    };
    let mut names: Vec<String> = devices.iter().take(MOST_LISTED).map(name).collect();
    if devices.len() > MOST_LISTED {
        names.push(say!("{count} more", count = devices.len() - MOST_LISTED));
    }
    names
}
