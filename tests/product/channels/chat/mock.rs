//! What the mocks of web services share: a [`Web`] server, and the state behind it.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard};

use super::web::{Call, Reply, Web};
use super::{Post, Stage};

/// What the bot has shown to people. The service's own fields are reached through it.
pub struct Kept<Own> {
    pub posts: Vec<Post>,
    pub typing: bool,
    own: Own,
}

impl<Own> Deref for Kept<Own> {
    type Target = Own;

    fn deref(&self) -> &Own {
        &self.own
    }
}

impl<Own> DerefMut for Kept<Own> {
    fn deref_mut(&mut self) -> &mut Own {
        &mut self.own
    }
}

pub struct Mock<Own> {
    pub web: Web,
    state: Arc<Mutex<Kept<Own>>>,
}

type Answerer<Own> = fn(&Call, &Arc<Mutex<Kept<Own>>>) -> Result<Reply, String>;

impl<Own: Send + 'static> Mock<Own> {
    pub fn serve(own: Own, answer: Answerer<Own>) -> Self {
        let state = Arc::new(Mutex::new(Kept {
            posts: Vec::new(),
            typing: false,
            own,
        }));
        let shared = state.clone();
        Self {
            web: Web::serve(move |call| answer(call, &shared)),
            state,
        }
    }

    pub fn state(&self) -> MutexGuard<'_, Kept<Own>> {
        self.state.lock().unwrap()
    }
}

impl<Own: Send + 'static> Stage for Mock<Own> {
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
