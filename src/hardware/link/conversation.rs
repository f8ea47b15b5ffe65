//! Requests and their replies on an open port, with whatever else the board says in between.

use std::time::{Duration, Instant};

use pinward_wire::{Event, Frame, Hello, Message, NO_SESSION, Refusal, Reply, Request};

use super::fault::Fault;
use super::wire::Wire;
use super::worker::Worker;
use super::{LinkStatus, requests};

/// One request can be lost and repeated within the lease.
const REPLY_PATIENCE: Duration = Duration::from_millis(500);
/// A board answers well within this. After it, safe orders stop waiting for their turn.
const OVERDUE: Duration = Duration::from_millis(50);
/// A board that misses this many requests in a row is lost.
pub const MOST_MISSES: u8 = 3;

pub struct Conversation<'a> {
    pub worker: &'a Worker,
    wire: Wire,
    session: u16,
    misses: u8,
}

impl<'a> Conversation<'a> {
    pub fn new(worker: &'a Worker, wire: Wire) -> Self {
        Self {
            worker,
            wire,
            session: NO_SESSION,
            misses: 0,
        }
    }

    /// Waits for one frame and acts on it. It can return early with none, and does when a caller has left an order.
    pub fn listen(&mut self, until: Instant) -> Result<Option<Frame<Message>>, Fault> {
        let shared = &self.worker.shared;
        if shared.lock().hold.is_some() {
            return Err(Fault::Held);
        }
        let frame = self.wire.receive(until, &shared.bell)?;
        shared.bell.clear();
        let Some(frame) = frame else { return Ok(None) };
        if self.session == NO_SESSION {
            return Ok(Some(frame));
        }
        match frame.body {
            Message::Event(Event::Started(_)) => return Err(Fault::Restarted),
            Message::Event(Event::Expired) => return Err(Fault::Expired),
            Message::Reply(Reply::Refused(Refusal::Stale)) => return Err(Fault::SessionEnded),
            _ if frame.session != self.session => return Err(Fault::SessionEnded),
            Message::Event(Event::Input { pin, high }) => {
                self.sense(&|other| (other == pin).then_some(high))
            }
            Message::Reply(Reply::Inputs(inputs)) => self.sense(&|pin| inputs.get(pin)),
            Message::Reply(_) => {}
        }
        Ok(Some(frame))
    }

    /// Inputs are not reported before `Ready`. The ping that follows it repeats them.
    fn sense(&self, high: &dyn Fn(u8) -> Option<bool>) {
        let mut state = self.worker.shared.lock();
        if state.status == LinkStatus::Connected {
            let reports = state.lines.sense(high);
            drop(state);
            self.worker.report(reports);
        }
    }

    /// Sends nothing for `span`, or until the firmware says that it has started.
    pub fn await_restart(&mut self, span: Duration) -> Result<(), Fault> {
        let until = Instant::now() + span;
        while Instant::now() < until {
            if let Some(Frame {
                body: Message::Event(Event::Started(_)),
                ..
            }) = self.listen(until)?
            {
                break;
            }
        }
        Ok(())
    }

    /// Asks who is there, which changes nothing on any board.
    pub fn identify(&mut self, patience: Duration) -> Result<Option<Hello>, Fault> {
        let (id, until) = (
            self.wire.send(NO_SESSION, Request::Identify)?,
            Instant::now() + patience,
        );
        while Instant::now() < until {
            match self.listen(until)? {
                Some(Frame {
                    body: Message::Event(Event::Started(hello)),
                    ..
                }) => return Ok(Some(hello)),
                Some(Frame {
                    body: Message::Reply(Reply::Hello(hello)),
                    id: of,
                    ..
                }) if of == id => {
                    return Ok(Some(hello));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// `None` if no reply came in time: the request may or may not have been carried out.
    pub fn exchange(&mut self, request: &Request) -> Result<Option<Reply>, Fault> {
        let id = self.wire.send(self.session, request.clone())?;
        let sent = Instant::now();
        let mut hurried = 0;
        loop {
            let waited = sent.elapsed();
            if waited >= OVERDUE {
                self.hurry(request, &mut hurried)?;
            }
            // It looks once more after the deadline, as the delay may have been ours, in the reporter.
            let last_look = waited >= REPLY_PATIENCE;
            let mut frame = self.listen(
                sent + if waited < OVERDUE {
                    OVERDUE
                } else {
                    REPLY_PATIENCE
                },
            )?;
            while frame.as_ref().is_some_and(|frame| frame.id != id) && self.wire.has_frames() {
                frame = self.listen(sent)?;
            }
            match frame {
                Some(Frame {
                    id: of,
                    session,
                    body: Message::Reply(reply),
                }) if of == id => {
                    self.misses = 0;
                    if *request == Request::Open {
                        self.session = session;
                    }
                    return Ok(Some(reply));
                }
                _ if last_look => break,
                _ => {}
            }
        }
        self.misses += 1;
        if self.misses < MOST_MISSES {
            Ok(None)
        } else {
            Err(Fault::Silent)
        }
    }

    /// Sends the safe orders after `hurried` without waiting. They stay in line, to be confirmed in their turn.
    fn hurry(&mut self, in_flight: &Request, hurried: &mut u64) -> Result<(), Fault> {
        let (since, state) = (*hurried, self.worker.shared.lock());
        let orders: Vec<_> = state
            .lines
            .orders()
            .filter(|order| order.is_safe && order.serial > since)
            .collect();
        drop(state);
        for order in orders {
            *hurried = order.serial.max(*hurried);
            let request = requests::drive(order.pin, order.level, None);
            // A claim that is on its way may change what is safe for its pin.
            let reclaimed =
                matches!(in_flight, Request::ClaimOutput { pin, .. } if *pin == order.pin);
            if request != *in_flight && !reclaimed {
                self.wire.send(self.session, request)?;
            }
        }
        Ok(())
    }

    /// For a request that may be repeated.
    pub fn insist(&mut self, request: &Request) -> Result<Reply, Fault> {
        loop {
            if let Some(reply) = self.exchange(request)? {
                return Ok(reply);
            }
        }
    }

    /// Leaves the session, with a last request that does not renew the lease. If that is lost, the lease does its work.
    pub fn make_safe(&mut self, await_reply: bool) {
        (self.session, self.misses) = (NO_SESSION, 0);
        for _ in 0..MOST_MISSES {
            let (Ok(id), true) = (self.wire.send(NO_SESSION, Request::Safe), await_reply) else {
                return;
            };
            let until = Instant::now() + REPLY_PATIENCE;
            while Instant::now() < until {
                let frame = self.wire.receive(until, &self.worker.shared.bell);
                self.worker.shared.bell.clear();
                if !frame.is_ok_and(|frame| frame.is_none_or(|frame| frame.id != id)) {
                    return;
                }
            }
        }
    }
}
