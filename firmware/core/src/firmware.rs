//! Sessions, the lease, and the answer to each request.

use pinward_wire::{
    Decoder, Event, Frame, Hello, LEASE_MS, MAX_PINS, Message, NO_SESSION, Refusal, Reply, Request,
    Unreadable, VERSION,
};

use crate::Board;
use crate::pins::Pins;

/// A poll reads no more than this, so that endless noise cannot hold up the lease.
const BYTES_PER_POLL: u8 = 64;
/// Frames of this kind and above are ones that the firmware sends. If one arrives, it is an echo and gets no reply.
const FIRST_MESSAGE_KIND: u8 = 0x80;

/// The firmware of a board whose digital pins are numbered below `PINS`.
pub struct Firmware<B: Board, const PINS: usize> {
    pins: Pins<B, PINS>,
    decoder: Decoder,
    now_ms: u32,
    session: u16,
    /// Outlives the session, so that the next one gets another number.
    last_session: u16,
    renewed_ms: u32,
}

impl<B: Board, const PINS: usize> Firmware<B, PINS> {
    const HELLO: Hello = {
        assert!(PINS <= MAX_PINS as usize);
        Hello {
            version: VERSION,
            mcu: B::MCU,
            pins: PINS as u8,
        }
    };

    /// Tells the host that the board has started.
    pub fn start(mut board: B) -> Self {
        announce(&mut board, NO_SESSION, Event::Started(Self::HELLO));
        Self {
            pins: Pins::new(board),
            decoder: Decoder::new(),
            now_ms: 0,
            session: NO_SESSION,
            last_session: NO_SESSION,
            renewed_ms: 0,
        }
    }

    /// Does what is due at `now_ms`, which may wrap, and then answers one request at most.
    ///
    /// In that order, a request that comes too late finds its session ended.
    pub fn poll(&mut self, now_ms: u32) {
        let elapsed_ms = now_ms.wrapping_sub(self.now_ms);
        self.now_ms = now_ms;
        if self.session != NO_SESSION && now_ms.wrapping_sub(self.renewed_ms) >= LEASE_MS {
            self.pins.make_safe();
            self.pins.silence_counters();
            self.session = NO_SESSION;
            announce(&mut self.pins.board, NO_SESSION, Event::Expired);
        }
        self.pins.advance(elapsed_ms, |board, event| {
            announce(board, self.session, event)
        });

        let (id, outcome) = match self.next_frame() {
            Some(Ok(frame)) => (frame.id, self.answer(frame.session, &frame.body)),
            Some(Err(Unreadable { id, kind, .. })) if kind < FIRST_MESSAGE_KIND => {
                (id, Err(Refusal::Malformed))
            }
            _ => return,
        };
        send(
            &mut self.pins.board,
            id,
            self.session,
            Message::Reply(outcome.unwrap_or_else(Reply::Refused)),
        );
    }

    fn next_frame(&mut self) -> Option<Result<Frame<Request>, Unreadable>> {
        (0..BYTES_PER_POLL)
            .map_while(|_| self.pins.board.receive())
            .find_map(|byte| self.decoder.push(byte))
    }

    fn answer(&mut self, session: u16, request: &Request) -> Result<Reply, Refusal> {
        if session != NO_SESSION && session == self.session {
            self.renewed_ms = self.now_ms;
        } else if request.needs_session() {
            return Err(Refusal::Stale);
        }
        match *request {
            Request::Identify => return Ok(Reply::Hello(Self::HELLO)),
            Request::Open => {
                self.open();
                return Ok(Reply::Hello(Self::HELLO));
            }
            Request::Ping => return Ok(Reply::Inputs(self.pins.inputs())),
            Request::Peek { pin } => return self.pins.peek(pin),
            Request::Analog { channel } => return self.pins.analog(channel),
            Request::I2c {
                address,
                ref write,
                read,
            } => return self.pins.i2c(address, write, read),
            Request::Safe => self.pins.make_safe(),
            Request::ClaimOutput { pin, output } => self.pins.claim_output(pin, output)?,
            Request::ClaimInput {
                pin,
                bias,
                debounce_ms,
            } => self.pins.claim_input(pin, bias, debounce_ms)?,
            Request::Drive { pin, level, for_ms } => self.pins.drive(pin, level, for_ms)?,
            Request::ClaimCounter {
                pin,
                counter,
                total,
            } => self.pins.claim_counter(pin, counter, total)?,
            Request::Acknowledge { pin, total } => self.pins.acknowledge(pin, total)?,
        }
        Ok(Reply::Done)
    }

    fn open(&mut self) {
        self.pins.make_safe();
        self.pins.forget_inputs();
        self.pins.silence_counters();
        // The first number comes from the clock, so that it is unlikely to be one from before a restart.
        let previous = if self.last_session == NO_SESSION {
            self.now_ms as u16
        } else {
            self.last_session
        };
        self.session = previous.checked_add(1).unwrap_or(1);
        (self.last_session, self.renewed_ms) = (self.session, self.now_ms);
    }
}

fn announce(board: &mut impl Board, session: u16, event: Event) {
    send(board, 0, session, Message::Event(event));
}

fn send(board: &mut impl Board, id: u16, session: u16, body: Message) {
    board.send(&Frame { id, session, body }.encode());
}
