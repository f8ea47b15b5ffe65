//! `restore`, in the process that owns the hardware.

use std::io;
use std::path::Path;

use serde_json::json;

use super::host::Host;
use crate::automation::schedules::keep_progress;
use crate::base::message::Outcome;
use crate::store::StoreError;
use crate::store::snapshot::saved_file;

/// The name under which a backup holds the numbers, modes, setpoints and totals.
pub const KEPT_VALUES: &str = "values.json";

/// Once the database is restored from `backup`, this has `take_values` take the values that it holds.
pub fn finish(
    result: Result<(), StoreError>,
    backup: &Path,
    take_values: &dyn Fn(&[u8]) -> io::Result<()>,
) -> Outcome {
    let values = || saved_file(backup, KEPT_VALUES).map_or(Ok(()), |values| take_values(&values));
    match result.map(|()| values()) {
        Ok(Ok(())) => Outcome::done(
            "The database was restored from a backup.",
            json!({"ok": true}),
        ),
        Ok(Err(error)) => Outcome::failed(format!(
            "the database is restored, but not the numbers and setpoints: {error}; mend that and restore again"
        )),
        Err(error) => Outcome::failed(format!("nothing was restored: {error}")),
    }
}

/// The part of the process that owns the hardware. Rules and schedules run from memory, so they are held still and read again.
pub(super) fn apply(host: &Host, staged: &str) -> Outcome {
    let mut result = Ok(());
    host.components.rules.while_replaced(&mut || {
        host.scheduler.while_replaced(&mut || {
            result = host
                .components
                .database
                .restore(&host.home.file(staged), keep_progress);
            result.is_ok()
        })
    });
    host.components.memory.wake();
    finish(result, &host.home.file(staged), &|values| {
        host.gate.restore_kept_values(values)
    })
}
