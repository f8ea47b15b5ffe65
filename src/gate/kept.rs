//! The values that people have set, and the counters' totals, as a backup holds them.

use std::io;
use std::path::Path;

use super::{Gate, state_file};
use crate::devices::SavedControl;

/// Leaves out what is only true of this moment on this machine: a cover's position, and a ramp, which counts as ended.
fn lasting(mut controls: Vec<SavedControl>) -> Vec<SavedControl> {
    controls.retain(|control| control.kind != "cover");
    for control in &mut controls {
        control.progress = 0;
        match (control.ramp.take(), &mut control.night) {
            (Some(ramp), Some((night, _))) if control.ramps_night => *night = ramp.to,
            (Some(ramp), _) => control.number = Some(ramp.to),
            (None, _) => {}
        }
    }
    controls
}

/// A restore never sets a total back, since what has flowed has flowed.
fn merged(present: Vec<SavedControl>, backup: &[u8]) -> io::Result<Vec<SavedControl>> {
    let mut restored = lasting(serde_json::from_slice(backup)?);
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
    let controls = lasting(state_file::read(file).unwrap_or_default().controls);
    serde_json::to_vec(&controls).unwrap_or_default()
}

/// Puts a backup's values into the saved state `file`, for when no gate is running.
pub fn write_kept_values(file: &Path, backup: &[u8]) -> io::Result<()> {
    let mut saved = state_file::read(file)?;
    let restored = merged(saved.controls.clone(), backup)?;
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
            let restored = merged(state.ledger.saved_controls(true), backup)?;
            let stays = |device: &crate::devices::Device| {
                device.range().is_none() && device.options().is_empty() && !device.kind.is_counted()
            };
            state.ledger.restore_controls(restored, &stays, now);
            Ok(())
        })
    }
}
