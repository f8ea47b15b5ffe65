//! The host's end of the cable.

use std::io::{ErrorKind, Read, Write};
use std::time::Duration;

use pinward_wire::{
    BAUD, Decoder, Event, Frame, KEEP_ALIVE_MS, Message, NO_SESSION, Refusal, Reply, Request,
};
use serialport::{SerialPort, TTYPort};
use simboard::{Board, Level, Setup};

use crate::{Target, ms};

/// The simulated time between two looks at the port.
const STEP: Duration = ms(2);
/// Above the time of the longest I2C transfer.
const REPLY_WITHIN: Duration = ms(100);
/// How long the protocol tells a host to wait for Started.
const START_WITHIN: Duration = ms(2500);

/// The test's side of the protocol, connected to a simulated board.
pub struct Host {
    port: TTYPort,
    pub board: Board,
    /// What requests are sent with.
    pub session: u16,
    id: u16,
    decoder: Decoder,
    heard: Vec<Frame<Message>>,
}

impl Host {
    /// Opens the port, which resets the board, and waits for Started. The clock is then stopped.
    pub fn connect(target: Target, setup: Setup) -> Self {
        let board = setup.plug_in();
        board.step(Duration::ZERO);
        let port = serialport::new(board.port().to_string_lossy(), BAUD)
            .open_native()
            .expect("the port to open");
        let mut host = Self {
            port,
            board,
            session: NO_SESSION,
            id: 0,
            decoder: Decoder::new(),
            heard: Vec::new(),
        };
        host.expect_start(target);
        host
    }

    /// A board that has just started, with no bootloader to wait for.
    pub fn started(target: Target) -> Self {
        Self::connect(target, target.setup().without_bootloader())
    }

    pub fn in_session(target: Target) -> Self {
        let mut host = Self::started(target);
        host.open();
        host
    }

    #[track_caller]
    pub fn expect_start(&mut self, target: Target) {
        let first = self.listen(START_WITHIN, ms(20), |_| true);
        let body = Message::Event(Event::Started(target.hello()));
        assert_eq!(
            first,
            Some(Frame {
                id: 0,
                session: NO_SESSION,
                body
            })
        );
    }

    #[track_caller]
    pub fn open(&mut self) {
        let reply = self.exchange(Request::Open);
        assert!(
            matches!(reply.body, Message::Reply(Reply::Hello(_))) && reply.session != NO_SESSION,
            "{reply:?}"
        );
        self.session = reply.session;
    }

    /// Takes as long as the wire does, with a bit's gap after each byte.
    pub fn send_bytes(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(1024) {
            self.port
                .set_timeout(Duration::from_secs(120))
                .expect("a timeout");
            self.port.write_all(chunk).expect("the port to take bytes");
            self.stay_silent(Duration::from_secs(11 * chunk.len() as u64) / BAUD);
        }
    }

    pub fn frame(&mut self, body: Request) -> Frame<Request> {
        self.id += 1;
        Frame {
            id: self.id,
            session: self.session,
            body,
        }
    }

    #[track_caller]
    pub fn exchange(&mut self, request: Request) -> Frame<Message> {
        let frame = self.frame(request);
        self.send_bytes(&frame.encode());
        let reply = self.listen(REPLY_WITHIN, STEP, |reply| reply.id == frame.id);
        reply.unwrap_or_else(|| panic!("no reply to {frame:?}; heard {:?}", self.heard))
    }

    #[track_caller]
    pub fn ask(&mut self, request: Request) -> Reply {
        match self.exchange(request).body {
            Message::Reply(reply) => reply,
            Message::Event(event) => panic!("{event:?} came with a request's id"),
        }
    }

    #[track_caller]
    pub fn order(&mut self, request: Request) {
        assert_eq!(self.ask(request.clone()), Reply::Done, "{request:?}");
    }

    #[track_caller]
    pub fn expect_refusal(&mut self, request: Request, refusal: Refusal) {
        assert_eq!(
            self.ask(request.clone()),
            Reply::Refused(refusal),
            "{request:?}"
        );
    }

    pub fn stay_silent(&mut self, span: Duration) {
        self.board.step(span);
        self.port.set_timeout(Duration::ZERO).expect("a timeout");
        let mut bytes = [0; 256];
        loop {
            match self.port.read(&mut bytes) {
                Ok(count) => {
                    let frames = bytes[..count]
                        .iter()
                        .filter_map(|&byte| self.decoder.push(byte));
                    self.heard
                        .extend(frames.map(|frame| frame.expect("a frame that the protocol has")));
                }
                Err(error) if error.kind() == ErrorKind::TimedOut => return,
                Err(error) => panic!("reading the port: {error}"),
            }
        }
    }

    /// Lets at least `span` pass, pinging as an idle host does.
    pub fn keep_alive(&mut self, span: Duration) {
        let end = self.board.now() + span;
        while let Some(left) = end.checked_sub(self.board.now()) {
            self.stay_silent(left.min(ms(KEEP_ALIVE_MS.into())));
            assert_eq!(self.exchange(Request::Ping).session, self.session);
        }
    }

    /// Every frame that no request has claimed as its reply, since the last call.
    pub fn take_frames(&mut self) -> Vec<Frame<Message>> {
        self.stay_silent(ms(10));
        std::mem::take(&mut self.heard)
    }

    #[track_caller]
    pub fn take_events(&mut self) -> Vec<Event> {
        let event = |frame| match frame {
            Frame {
                id: 0,
                body: Message::Event(event),
                ..
            } => event,
            other => panic!("{other:?} answers no request"),
        };
        self.take_frames().into_iter().map(event).collect()
    }

    /// Every level that the board has driven on `pin`, in order.
    pub fn levels(&self, pin: u8) -> Vec<Level> {
        self.board
            .history(pin)
            .into_iter()
            .map(|(_, level)| level)
            .collect()
    }

    /// When `pin` last changed.
    #[track_caller]
    pub fn changed_at(&self, pin: u8) -> Duration {
        self.board
            .history(pin)
            .last()
            .expect("the pin to have changed")
            .0
    }

    fn listen(
        &mut self,
        patience: Duration,
        step: Duration,
        wanted: impl Fn(&Frame<Message>) -> bool,
    ) -> Option<Frame<Message>> {
        for _ in 0..patience.as_millis() / step.as_millis() {
            self.stay_silent(step);
            if let Some(index) = self.heard.iter().position(&wanted) {
                return Some(self.heard.remove(index));
            }
        }
        None
    }
}
