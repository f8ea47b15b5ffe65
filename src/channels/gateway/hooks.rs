//! Paths that need no token, for services that prove themselves otherwise.

use std::sync::{Arc, Mutex};

use super::{Call, Page};
use crate::base::sync::lock;

type Handler = Arc<dyn Fn(&Call) -> Page + Send + Sync>;

/// For the process, since a reload restarts the gateway and a hook's channel apart from each other.
static OPEN: Mutex<Vec<(String, Handler)>> = Mutex::new(Vec::new());

/// A path that is served until this is dropped.
pub struct Hook(Handler);

impl Hook {
    /// `handler` checks the caller itself. It runs on the thread that all sockets share, so it must not block.
    pub fn open(path: &str, handler: impl Fn(&Call) -> Page + Send + Sync + 'static) -> Self {
        let handler: Handler = Arc::new(handler);
        lock(&OPEN).push((path.into(), handler.clone()));
        Self(handler)
    }
}

impl Drop for Hook {
    fn drop(&mut self) {
        lock(&OPEN).retain(|(_, handler)| !Arc::ptr_eq(handler, &self.0));
    }
}

/// The newest, as a restarted channel may open its path before the old one has let go.
pub(super) fn find(path: &str) -> Option<Handler> {
    lock(&OPEN)
        .iter()
        .rev()
        .find(|(open, _)| open == path)
        .map(|(_, handler)| handler.clone())
}
