//! The other processes that are being served. A command that holds the hardware with no daemon must not leave while there are any.

use std::sync::{Arc, Condvar, Mutex};

use crate::base::sync::{lock, wait_while};

#[derive(Default)]
struct State {
    present: usize,
    shut: bool,
}

/// Counts the connections that are being served, and can refuse further ones.
#[derive(Clone, Default)]
pub struct Visitors(Arc<(Mutex<State>, Condvar)>);

/// One connection, which is counted until this is dropped.
pub struct Visit(Visitors);

impl Visitors {
    /// `None` once no more are taken.
    pub fn enter(&self) -> Option<Visit> {
        let mut state = lock(&self.0.0);
        state.present += usize::from(!state.shut);
        (!state.shut).then(|| Visit(self.clone()))
    }

    /// Waits until all have left, and then takes no more if `may_shut`. Returns whether it is shut.
    pub fn shut_when_empty(&self, may_shut: impl FnOnce() -> bool) -> bool {
        let mut state = wait_while(&self.0.1, lock(&self.0.0), None, |state| {
            state.present > 0 && !state.shut
        });
        state.shut = state.shut || may_shut();
        state.shut
    }

    pub fn shut(&self) {
        lock(&self.0.0).shut = true;
        self.0.1.notify_all();
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        lock(&self.0.0.0).present -= 1;
        self.0.0.1.notify_all();
    }
}
