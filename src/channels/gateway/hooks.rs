//! Paths that need no token, for services that prove themselves in another way.

use std::sync::{Arc, Mutex};

use super::request::WebRequest;
use super::response::WebResponse;
use crate::base::sync::lock;

type HookHandler = Arc<dyn Fn(&WebRequest) -> WebResponse + Send + Sync>;

/// The paths that other channels have opened on the gateway.
#[derive(Clone, Default)]
pub struct Hooks(Arc<Mutex<Vec<(String, HookHandler)>>>);

/// A path that is served until this is dropped.
#[cfg(feature = "whatsapp")]
pub struct OpenHook {
    hooks: Hooks,
    handler: HookHandler,
}

impl Hooks {
    /// `handler` checks the caller itself. It runs on the thread that all sockets share, so it must not block.
    #[cfg(feature = "whatsapp")]
    pub fn open(
        &self,
        path: &str,
        handler: impl Fn(&WebRequest) -> WebResponse + Send + Sync + 'static,
    ) -> OpenHook {
        let handler: HookHandler = Arc::new(handler);
        lock(&self.0).push((path.into(), handler.clone()));
        OpenHook {
            hooks: self.clone(),
            handler,
        }
    }

    /// The newest for `path`, as a restarted channel may open its path before the old one has let go.
    pub(super) fn find(&self, path: &str) -> Option<HookHandler> {
        lock(&self.0)
            .iter()
            .rev()
            .find(|(open, _)| open == path)
            .map(|(_, handler)| handler.clone())
    }
}

#[cfg(feature = "whatsapp")]
impl Drop for OpenHook {
    fn drop(&mut self) {
        lock(&self.hooks.0).retain(|(_, handler)| !Arc::ptr_eq(handler, &self.handler));
    }
}
