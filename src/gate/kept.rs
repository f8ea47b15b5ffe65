//! The values that people have set, and the counters' totals, as a backup holds them.

use std::io;
use std::path::Path;
use std::time::Duration;

use super::{Gate, state_file};
use crate::base::clock::Moment;
use crate::devices::{Ramp, SavedControl};

/// A ramp's value is taken to this precision. The device's own step applies when it is restored.
const GRAIN: f64 = 0.001;

/// Leaves out what is only true of this moment on this machine: a cover's position, and a ramp's past. What a ramp has
/// left at `paused` begins at `resumed`. In a backup, both are [`Moment::BOOT`].
fn lasting(mut controls: Vec<SavedControl>, paused: Moment, resumed: Moment) -> Vec<SavedControl> {
    controls.retain(|control| control.kind != "cover");
    for control in &mut controls {
        control.progress = 0;
        let Some(ramp) = control.ramp else { continue };
        let (reached, next) = ramp.at(GRAIN, Duration::ZERO, paused);
        let left = ramp.during.end().since(paused);
        control.ramp = next.map(|_| Ramp::new(reached, ramp.to, left, resumed));
        match &mut control.night {
            Some((night, _)) if control.ramps_night => *night = reached,
            _ => control.number = Some(reached),
        }
    }
    controls
}

/// A restore never sets a total back, since what has flowed has flowed.
fn merged(present: Vec<SavedControl>, backup: &[u8], now: Moment) -> io::Result<Vec<SavedControl>> {
    let mut restored = lasting(serde_json::from_slice(backup)?, Moment::BOOT, now);
    for own in present
        .into_iter()
        .filter(|control| control.kind == "counter")
    {
        restored.retain(|other| other.id != own.id || other.number > own.number);
        if restored.iter().all(|other| other.id != own.id) {
            restored.push(own);
        }
    }
    Ok(restored)
}

/// The kept values in the saved state `file`, as JSON.
pub fn read_kept_values(file: &Path) -> Vec<u8> {
    let controls = state_file::read(file).unwrap_or_default().controls;
    serde_json::to_vec(&lasting(controls, Moment::now(), Moment::BOOT)).unwrap_or_default()
}

/// Puts a backup's values into the saved state `file`, for when no gate is running.
pub fn write_kept_values(file: &Path, backup: &[u8]) -> io::Result<()> {
    let mut saved = state_file::read(file)?;
    let restored = merged(saved.controls.clone(), backup, Moment::now())?;
    if restored == saved.controls {
        return Ok(());
    }
    saved.controls = restored;
    state_file::write(file, saved)
}

impl Gate {
    /// Takes a backup's values in place of the present ones. Covers stay as they are.
    pub fn restore_kept_values(&self, backup: &[u8]) -> io::Result<()> {
        self.update(|state, now| {
            let restored = merged(state.ledger.saved_controls(true), backup, now)?;
            let stays = |device: &crate::devices::Device| {
                device.range().is_none() && device.options().is_empty() && !device.kind.is_counted()
            };
            state.ledger.restore_controls(restored, &stays, now);
            Ok(())
        })
    }
}
