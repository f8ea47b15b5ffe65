//! An output as a rule needs to see it.

use super::Ledger;
use crate::base::clock::Moment;
use crate::devices::Device;

/// A change that was asked for once, and when its timer ends, if it has one.
#[derive(Clone, Copy, Debug)]
pub struct Touch {
    pub at: Moment,
    pub until: Option<Moment>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Sight {
    /// `None` is unknown.
    pub level: Option<u8>,
    /// When a timer changes it. `max_on` does not count as one.
    pub timer: Option<Moment>,
    /// The latest order that was not a rule's, even if it changed nothing.
    pub touch: Option<Touch>,
}

impl Ledger {
    pub fn sight(&self, device: &Device) -> Sight {
        let slot = self.slot(device);
        Sight { level: slot.known_level(), timer: slot.plan.map(|plan| plan.at), touch: slot.touch }
    }

    /// How often the emergency stop has been lifted.
    pub fn resumes(&self) -> u32 {
        self.resumes
    }
}
