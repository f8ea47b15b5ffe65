//! Handing each event to every listener, and keeping the latest alerts.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::{AlertCause, Event, News};
use crate::base::clock::Moment;
use crate::base::sync::lock;

const ALERTS_KEPT: usize = 8;

/// It returns false when it wants no more events.
type Subscriber = Box<dyn FnMut(&Event) -> bool + Send>;

#[derive(Default)]
struct Shared {
    listeners: Vec<Subscriber>,
    alerts: VecDeque<(Arc<Event>, Moment)>,
}

/// Carries events to their listeners, on the thread that emits them. Its clones share the same listeners.
#[derive(Clone, Default)]
pub struct Bus(Arc<Mutex<Shared>>);

impl Bus {
    /// Calls `listener` with each event, until it returns false. It may run inside the gate's lock, so it must not
    /// block, emit, or call the gate.
    pub fn listen(&self, listener: impl FnMut(&Event) -> bool + Send + 'static) {
        lock(&self.0).listeners.push(Box::new(listener));
    }

    pub fn emit(&self, event: Event) {
        let mut shared = lock(&self.0);
        shared.listeners.retain_mut(|listener| listener(&event));
        if matches!(event, Event::Alert { .. }) {
            if shared.alerts.len() == ALERTS_KEPT {
                shared.alerts.pop_front();
            }
            shared.alerts.push_back((Arc::new(event), Moment::now()));
        }
    }

    /// Raises an alert that is about no one device, in words that are ready.
    pub fn alert(&self, cause: AlertCause, text: String) {
        self.emit(Event::Alert {
            cause,
            device: None,
            news: News::Text(text),
        });
    }

    /// Gives a notice that is about no one device, in words that are ready.
    pub fn notice(&self, text: String) {
        self.emit(Event::Notice {
            device: None,
            news: News::Text(text),
        });
    }

    /// The latest alerts, oldest first, each with when it was raised.
    pub fn alerts(&self) -> Vec<(Arc<Event>, Moment)> {
        lock(&self.0).alerts.iter().cloned().collect()
    }
}
