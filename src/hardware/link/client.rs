//! Requests and their replies on an open port, with whatever else the board says in between.

use std::time::{Duration, Instant};

use pinward_wire::{Event, Frame, Hello, Message, NO_SESSION, Refusal, Reply, Request};

use super::context::LinkContext;
use super::fault::LinkFault;
use super::framing::FramedPort;
use super::{LinkStatus, requests};

/// Short enough that one request can be lost and repeated within the lease.
const REPLY_TIMEOUT: Duration = Duration::from_millis(500);
/// A board answers well within this. After it, safe orders stop waiting for their turn.
const OVERDUE: Duration = Duration::from_millis(50);
/// A board that misses this many requests in a row is lost.
pub const MOST_MISSES: u8 = 3;

/// Our end of the wire protocol, on one open port.
pub struct FirmwareClient<'a> {
    pub link: &'a LinkContext,
    port: FramedPort,
    session: u16,
    misses: u8,
}

impl<'a> FirmwareClient<'a> {
    pub fn new(link: &'a LinkContext, port: FramedPort) -> Self {
        Self {
            link,
            port,
            session: NO_SESSION,
            misses: 0,
        }
    }

    /// Waits for one frame and acts on it. It can return early with none, and does when a caller has left an order.
    pub fn listen(&mut self, until: Instant) -> Result<Option<Frame<Message>>, LinkFault> {
        let shared = &self.link.shared;
        if shared.lock().hold.is_some() {
            return Err(LinkFault::Held);
        }
        let frame = self.port.receive(until, &shared.bell)?;
        shared.bell.clear();
        let Some(frame) = frame else { return Ok(None) };
        if self.session == NO_SESSION {
            return Ok(Some(frame));
        }
        match frame.body {
            Message::Event(Event::Started(_)) => return Err(LinkFault::Restarted),
            Message::Event(Event::Expired) => return Err(LinkFault::Expired),
            Message::Reply(Reply::Refused(Refusal::Stale)) => return Err(LinkFault::SessionEnded),
            _ if frame.session != self.session => return Err(LinkFault::SessionEnded),
            Message::Event(Event::Input { pin, high }) => {
                self.note_levels(&|other| (other == pin).then_some(high))
            }
            Message::Event(Event::Count {
                pin,
                total,
                too_fast,
            }) => {
                let reports = shared.lock().pins.note_total(pin, total, too_fast);
                self.link.report(reports);
            }
            Message::Reply(Reply::Inputs(inputs)) => self.note_levels(&|pin| inputs.get(pin)),
            Message::Reply(_) => {}
        }
        Ok(Some(frame))
    }

    /// Inputs are not reported before `Ready`. The ping that follows it repeats them.
    fn note_levels(&self, high: &dyn Fn(u8) -> Option<bool>) {
        let mut state = self.link.shared.lock();
        if state.status == LinkStatus::Connected {
            let reports = state.pins.note_levels(high);
            drop(state);
            self.link.report(reports);
        }
    }

    /// Sends nothing for `span`, or until the firmware says that it has started.
    pub fn await_restart(&mut self, span: Duration) -> Result<(), LinkFault> {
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
    pub fn identify(&mut self, timeout: Duration) -> Result<Option<Hello>, LinkFault> {
        let id = self.port.send(NO_SESSION, Request::Identify)?;
        let until = Instant::now() + timeout;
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

    /// Sends a request and waits for its reply. `None` if none came in time, and then the request may or may not have
    /// been carried out.
    pub fn exchange(&mut self, request: &Request) -> Result<Option<Reply>, LinkFault> {
        let id = self.port.send(self.session, request.clone())?;
        let sent = Instant::now();
        let mut last_sent = 0;
        loop {
            let waited = sent.elapsed();
            if waited >= OVERDUE {
                self.send_safe_orders(request, &mut last_sent)?;
            }
            // It looks once more after the deadline, as the delay may have been ours, in the reporter.
            let last_look = waited >= REPLY_TIMEOUT;
            let mut frame = self.listen(
                sent + if waited < OVERDUE {
                    OVERDUE
                } else {
                    REPLY_TIMEOUT
                },
            )?;
            while frame.as_ref().is_some_and(|frame| frame.id != id) && self.port.has_frames() {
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
            Err(LinkFault::Silent)
        }
    }

    /// Sends the safe orders that are newer than `last_sent`, without waiting for replies. They stay in the queue, to
    /// be confirmed in their turn.
    fn send_safe_orders(
        &mut self,
        in_flight: &Request,
        last_sent: &mut u64,
    ) -> Result<(), LinkFault> {
        let (since, state) = (*last_sent, self.link.shared.lock());
        let orders: Vec<_> = state
            .pins
            .orders()
            .filter(|order| order.is_safe && order.serial > since)
            .collect();
        drop(state);
        for order in orders {
            *last_sent = order.serial.max(*last_sent);
            let request = requests::drive(order.pin, order.level, None);
            // A claim that is on its way may change what is safe for its pin.
            let reclaimed =
                matches!(in_flight, Request::ClaimOutput { pin, .. } if *pin == order.pin);
            if request != *in_flight && !reclaimed {
                self.port.send(self.session, request)?;
            }
        }
        Ok(())
    }

    /// Repeats a request until it is answered or the board is given up. The request must be harmless to repeat.
    pub fn exchange_until_answered(&mut self, request: &Request) -> Result<Reply, LinkFault> {
        loop {
            if let Some(reply) = self.exchange(request)? {
                return Ok(reply);
            }
        }
    }

    /// Leaves the session, with a last request that makes the outputs safe and does not renew the lease. If that is
    /// lost, the end of the lease makes them safe.
    pub fn make_safe(&mut self, await_reply: bool) {
        self.session = NO_SESSION;
        self.misses = 0;
        for _ in 0..MOST_MISSES {
            let Ok(id) = self.port.send(NO_SESSION, Request::Safe) else {
                return;
            };
            if !await_reply {
                return;
            }
            let until = Instant::now() + REPLY_TIMEOUT;
            while Instant::now() < until {
                let frame = self.port.receive(until, &self.link.shared.bell);
                self.link.shared.bell.clear();
                if !frame.is_ok_and(|frame| frame.is_none_or(|frame| frame.id != id)) {
                    return;
                }
            }
        }
    }
}
