//! Reading the keys with which a device names others, such as a climate's sensor and its outputs.

use std::time::Duration;

use super::DeviceKind;
use crate::base::text::{quoted, suggest};
use crate::config::{ConfigError, Section};
use crate::devices::{Device, Devices, OnStart};

/// One device's keys, beside all the devices.
pub struct Links<'a> {
    pub devices: &'a mut Devices,
    pub index: usize,
    pub keys: Section<'a>,
}

/// The index of the device `id`, other than `own`, if its kind `fits`. `wanted` completes "is not the id of".
pub fn find_other(
    devices: &[Device],
    own: usize,
    id: &str,
    fits: fn(&DeviceKind) -> bool,
    wanted: &str,
) -> Result<usize, String> {
    let fitting = || {
        devices
            .iter()
            .filter(|other| other.index != own && fits(other.kind))
    };
    if let Some(found) = fitting().find(|other| other.id == id) {
        return Ok(found.index);
    }
    let ids: Vec<&str> = fitting().map(|other| other.id.as_str()).collect();
    let remedy = if ids.is_empty() {
        "declare it first".into()
    } else {
        suggest(id, &ids)
    };
    Err(format!(
        "{} is not the id of {wanted}; {remedy}",
        quoted(id)
    ))
}

impl Links<'_> {
    pub fn edit(&mut self, index: usize, change: impl FnOnce(&mut Device)) {
        if let Some(device) = self.devices.all.get_mut(index) {
            change(device);
        }
    }

    /// The device that `key` names, if the key is there.
    pub fn named(
        &self,
        key: &str,
        fits: fn(&DeviceKind) -> bool,
        wanted: &str,
    ) -> Result<Option<usize>, ConfigError> {
        self.keys.parsed(key, |id| {
            find_other(self.devices, self.index, id, fits, wanted)
        })
    }

    /// The output that `key` names, which from now on only this device may start.
    pub fn take_output(&mut self, key: &str) -> Result<Option<usize>, ConfigError> {
        let found = self.named(key, DeviceKind::is_held, "a switch or a level")?;
        let Some(output) = found.and_then(|index| self.devices.get(index)) else {
            return Ok(None);
        };
        let id = &output.id;
        let problem = match output.owner.and_then(|owner| self.devices.get(owner)) {
            Some(owner) if owner.index == self.index => Some(format!(
                "{id} is named twice; give each way an output of its own"
            )),
            Some(owner) => Some(format!(
                "{id} is already run by {}; give each its own output",
                owner.id
            )),
            None if output.safe > 0 => {
                Some(format!("the safe state of {id} is on; it must be off"))
            }
            None if output.on_start != OnStart::Safe => Some(format!(
                "{id} has on_start, and would come on by itself; remove that"
            )),
            None => None,
        };
        if let Some(problem) = problem {
            return Err(self.keys.error(key, problem));
        }
        let (index, owner, confirm) = (output.index, self.index, output.confirm);
        self.edit(index, |output| output.owner = Some(owner));
        // Otherwise the owner would be a way round the question.
        self.edit(owner, |owner| owner.confirm |= confirm);
        Ok(Some(index))
    }

    /// Keeps two outputs from being on together, with at least `dead_time` between them.
    pub fn interlock(&mut self, pair: [usize; 2], dead_time: Option<Duration>) {
        for [own, other] in [pair, [pair[1], pair[0]]] {
            self.edit(own, |output| {
                if !output.limits.not_with.contains(&other) {
                    output.limits.not_with.push(other);
                }
                output.limits.dead_time = output.limits.dead_time.max(dead_time);
            });
        }
    }
}
