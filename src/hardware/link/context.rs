//! What the link's thread works with, and how it tells the gate of the board's state.

use std::sync::Arc;

use super::LinkStatus;
use super::fault::LinkFault;
use super::shared::LinkShared;
use crate::hardware::pins::{Liveness, PinReport, PinReporter};

/// The state that the link's thread shares with its callers, and its two ways to the gate.
pub struct LinkContext {
    pub shared: Arc<LinkShared>,
    pub reporter: PinReporter,
    pub alive: Liveness,
}

impl LinkContext {
    /// Marks the board as lost, and drops all that waited for it. Returns the status before that.
    pub fn set_down(&self, cause: String) -> LinkStatus {
        self.shared.update(|state| {
            state.pins.lose();
            state.queries.clear();
            std::mem::replace(&mut state.status, LinkStatus::Down(cause))
        })
    }

    /// Marks the board as lost, and reports that. The gate hears of an outage once, however its cause changes.
    pub fn lose(&self, fault: &LinkFault) {
        let cause = self.shared.peer.explain(fault);
        if !matches!(self.set_down(cause.clone()), LinkStatus::Down(_)) {
            (self.reporter)(PinReport::Lost { cause });
        }
        self.shared.update(|state| state.settled = true);
    }

    /// Passes on news from a board that is connected.
    pub fn report(&self, reports: Vec<PinReport>) {
        reports.into_iter().for_each(&*self.reporter);
        self.shared
            .update(|state| state.settled = state.pins.inputs_known());
    }
}
