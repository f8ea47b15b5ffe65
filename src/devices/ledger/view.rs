//! An output as a rule needs to see it.

use super::Ledger;
use crate::base::clock::Moment;
use crate::devices::Device;

/// An order that was not a rule's, with the end of its timer if it has one. Rules give way to it for a while.
#[derive(Clone, Copy, Debug)]
pub struct ManualChange {
    pub at: Moment,
    pub until: Option<Moment>,
}

/// What the rule engine needs to know of an output.
#[derive(Clone, Copy, Debug, Default)]
pub struct OutputView {
    /// `None` is unknown. One that ramps counts as being where it is going.
    pub level: Option<u8>,
    /// When a timer changes it. `max_on` does not count as one.
    pub timer: Option<Moment>,
    /// The latest order that was not a rule's, even if it changed nothing.
    pub manual_change: Option<ManualChange>,
    /// A person has overridden the rules that keep it safe. The gate ends that run when it is time.
    pub is_overridden: bool,
    /// Its last change was part of a stop, a hold, `safe` or "everything off".
    pub made_safe: bool,
}

impl Ledger {
    pub fn view(&self, device: &Device) -> OutputView {
        if !device.kind.is_output() {
            // No rule keeps a level of it, so it is always as good as at rest.
            return OutputView {
                level: Some(device.safe),
                ..OutputView::default()
            };
        }
        let state = self.state_of(device);
        OutputView {
            level: state
                .known_level()
                .map(|level| state.ramp.map_or(level, |ramp| ramp.to as u8)),
            timer: state
                .plan
                .or(state.waiting.filter(|plan| !plan.is_start))
                .map(|plan| plan.at),
            manual_change: state.manual_change,
            is_overridden: !self.guards_of(device).overridden.is_empty(),
            made_safe: state.made_safe,
        }
    }

    /// How often the emergency stop has been lifted.
    pub fn resumes(&self) -> u32 {
        self.resumes
    }
}
