//! `restore`, in the process that owns the hardware.

use serde_json::json;

use super::host::Host;
use crate::automation::schedules::keep_progress;
use crate::base::message::Outcome;
use crate::store::StoreError;

pub fn verdict(result: Result<(), StoreError>) -> Outcome {
    match result {
        Ok(()) => Outcome::done(
            "The database was restored from a backup.",
            json!({"ok": true}),
        ),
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
    verdict(result)
}
