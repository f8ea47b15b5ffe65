//! What the mocks of web services share: a [`MockServer`], and the state behind it.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard};

use super::web::{Call, MockServer, Reply};
use super::{BotObserver, Post};

/// A mock's state: what the bot has shown to people, and through `Deref`, the fields that are specific to the service.
pub struct MockState<Specific> {
    pub posts: Vec<Post>,
    pub typing: bool,
    specific: Specific,
}

impl<Specific> Deref for MockState<Specific> {
    type Target = Specific;

    fn deref(&self) -> &Specific {
        &self.specific
    }
}

impl<Specific> DerefMut for MockState<Specific> {
    fn deref_mut(&mut self) -> &mut Specific {
        &mut self.specific
    }
}

/// A mock of a web service: a server, and the state behind it.
pub struct Mock<Specific> {
    pub web: MockServer,
    state: Arc<Mutex<MockState<Specific>>>,
}

type Handler<Specific> = fn(&Call, &Arc<Mutex<MockState<Specific>>>) -> Result<Reply, String>;

impl<Specific: Send + 'static> Mock<Specific> {
    pub fn serve(specific: Specific, answer: Handler<Specific>) -> Self {
        let state = Arc::new(Mutex::new(MockState {
            posts: Vec::new(),
            typing: false,
            specific,
        }));
        let shared = state.clone();
        Self {
            web: MockServer::serve(move |call| answer(call, &shared)),
            state,
        }
    }

    pub fn state(&self) -> MutexGuard<'_, MockState<Specific>> {
        self.state.lock().unwrap()
    }
}

impl<Specific: Send + 'static> BotObserver for Mock<Specific> {
    fn posts(&self) -> Vec<Post> {
        self.state().posts.clone()
    }

    fn has_shown_typing(&self) -> bool {
        self.state().typing
    }

    fn set_down(&self, down: bool) {
        self.web.set_down(down);
    }
}
