//! A connection whose request has a valid token, and the limits that hold for it.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;

use super::GatewayState;
use super::keys::Token;
use super::response::{Answer, WebResponse};
use super::seats::Seat;
use super::stream::EventStream;
use crate::base::clock::Moment;
use crate::base::sync::spawn;
use crate::policy::Sender;

/// A token may read this many times as often as it may change things.
const READS: u32 = 5;

/// Whoever has sent a request with a valid token.
pub struct Caller {
    pub(super) state: Arc<GatewayState>,
    pub(super) seat: Arc<Seat>,
    pub(super) token: Token,
}

impl Caller {
    /// Each token has conversations of its own, and all go to the gateway's bot if it has one.
    pub fn sender(&self, conversation: Option<&str>) -> Sender {
        self.token
            .sender(conversation)
            .to_bot(self.state.settings.bot.as_deref())
    }

    /// Applies the limits on rate and connections, neither of which holds for a stop.
    pub fn admit(&self, is_read: bool, is_urgent: bool) -> Result<(), WebResponse> {
        let Self { state, seat, token } = self;
        let limit = state.settings.rate_limit * if is_read { READS } else { 1 };
        if !is_urgent {
            state
                .rates
                .spend(&format!("{} {is_read}", token.id), limit, Moment::now())?;
        }
        state
            .seats
            .occupy(seat, is_urgent)
            .then_some(())
            .ok_or_else(busy)
    }

    /// A response that sends each of `news` as an event, for as long as the token is valid.
    pub fn stream(&self, news: tokio::sync::mpsc::Receiver<serde_json::Value>) -> WebResponse {
        let state = &self.state;
        let stream = EventStream::new(
            news,
            self.seat.clone(),
            state.settings.timeout,
            state.keys.clone(),
            &self.token,
        );
        WebResponse::stream(stream)
    }
}

pub fn busy() -> WebResponse {
    let text =
        "the gateway is busy with other requests (gateway.max_connections); try again shortly";
    WebResponse::error(503, text).retry_after(Duration::from_secs(1))
}

/// Runs what may block on a thread of its own, since all sockets share this one.
pub async fn on_own_thread(work: Box<dyn FnOnce() -> Answer + Send>) -> Answer {
    let (done, result) = oneshot::channel();
    let _ = spawn("gateway", move || drop(done.send(work())));
    result.await.unwrap_or_else(|_| Err(busy()))
}
