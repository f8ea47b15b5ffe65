//! An output as a rule needs to see it.

use super::Ledger;
use crate::base::clock::Moment;
use crate::devices::Device;

/// A change that was asked for once, and when its timer ends, if it has one.
#[derive(Clone, Copy, Debug)]
pub struct ManualChange {
    pub at: Moment,
    pub until: Option<Moment>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct OutputView {
    /// `None` is unknown.
    pub level: Option<u8>,
    /// When a timer changes it. `max_on` does not count as one.
    pub timer: Option<Moment>,
    /// The latest order that was not a rule's, even if it changed nothing.
    pub touch: Option<ManualChange>,
    /// A person has overridden the rules that keep it safe. The gate ends that run when it is time.
    pub is_overridden: bool,
    /// Its last change was part of a stop, a hold, `safe` or "everything off".
    pub made_safe: bool,
}

impl Ledger {
    pub fn view(&self, device: &Device) -> OutputView {
        let slot = self.slot(device);
        OutputView {
            level: slot.known_level(),
            timer: slot
                .plan
                .or(slot.waiting.filter(|plan| !plan.is_start))
                .map(|plan| plan.at),
            touch: slot.touch,
            is_overridden: !self.guarding(device).overridden.is_empty(),
            made_safe: slot.made_safe,
        }
    }

    /// How often the emergency stop has been lifted.
    pub fn resumes(&self) -> u32 {
        self.resumes
    }
}
