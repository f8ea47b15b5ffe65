//! What is asked or said when an order in plain words is not complete, or cannot be carried out.

use super::Words;
use crate::base::text::quoted;
use crate::devices::Device;
use crate::language::{Clarification, Impossible};

/// The most devices that a sentence lists.
const MOST_LISTED: usize = 8;

impl Words for Clarification<'_> {
    fn words(&self) -> String {
        match self {
            Self::Which { noun, devices } => {
                format!(
                    "Which {}: {}?",
                    noun.as_deref().unwrap_or("device"),
                    list(devices, "or")
                )
            }
            Self::WhatLevel(devices) => {
                format!(
                    "To what level should {} go? Say a number from 0 to 100.",
                    list(devices, "and")
                )
            }
        }
    }
}

impl Words for Impossible<'_> {
    fn words(&self) -> String {
        match self {
            Self::TooManyDevices => {
                "That may mean many devices. Name them, or say \"all\" with no other words.".into()
            }
            Self::ReadOnly(device) => {
                let kind = device.kind.name;
                let article = if kind.starts_with(['a', 'e', 'i', 'o', 'u']) {
                    "an"
                } else {
                    "a"
                };
                format!(
                    "{} is {article} {kind}: it can be read, not set.",
                    device.title()
                )
            }
            Self::NoSuchDevice { name, outputs } => {
                let known = if outputs.is_empty() {
                    "The config declares no outputs.".into()
                } else {
                    format!("I can switch {}.", list(outputs, "and"))
                };
                format!("I know no device called {}. {known}", quoted(name))
            }
        }
    }
}

/// Like "Grow light or Door light". Devices that share a name are told apart by their ids.
fn list(devices: &[&Device], joint: &str) -> String {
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
        names.push(format!("{} more", devices.len() - MOST_LISTED));
    }
    match names.split_last() {
        Some((last, others)) if !others.is_empty() => {
            format!("{} {joint} {last}", others.join(", "))
        }
        _ => names.concat(),
    }
}
