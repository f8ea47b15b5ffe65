//! A board on a pty that answers as the firmware would, until a test's script makes it misbehave.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Condvar, Mutex};
use std::thread::JoinHandle;

use pinward_wire::{Decoder, Event, Frame, Hello, Inputs, Mcu, Message, Refusal, VERSION};

use super::*;
use crate::base::pty::Pty;

/// Sees each request first, and says whether to carry it out and answer as usual.
type Script = Box<dyn FnMut(&mut Chip, &Frame<Request>) -> bool + Send>;

pub struct Chip {
    pub hello: Hello,
    pub session: u16,
    pub levels: BTreeMap<u8, u8>,
    pub inputs: Inputs,
    pub heard: Vec<Request>,
    pub is_open: bool,
    pub outbox: VecDeque<u8>,
    /// Sent whenever nothing else is.
    pub noise: Vec<u8>,
    script: Option<Script>,
    unplugged: bool,
}

impl Chip {
    pub fn say(&mut self, id: u16, body: Message) {
        self.outbox.extend(
            Frame {
                id,
                session: self.session,
                body,
            }
            .encode(),
        );
    }

    pub fn event(&mut self, event: Event) {
        self.say(0, Message::Event(event));
    }

    pub fn script(
        &mut self,
        script: impl FnMut(&mut Self, &Frame<Request>) -> bool + Send + 'static,
    ) {
        self.script = Some(Box::new(script));
    }

    /// The pin and level of each drive that it has heard.
    pub fn drives(&self) -> Vec<(u8, u8)> {
        let drive = |request: &Request| {
            if let Request::Drive { pin, level, .. } = *request {
                Some((pin, level))
            } else {
                None
            }
        };
        self.heard.iter().filter_map(drive).collect()
    }

    pub fn carry_out(&mut self, request: &Frame<Request>) -> Reply {
        match request.body {
            ref body if body.needs_session() && request.session != self.session => {
                return Reply::Refused(Refusal::Stale);
            }
            Request::Identify => return Reply::Hello(self.hello),
            Request::Open => {
                self.session += 1;
                self.levels.values_mut().for_each(|level| *level = 0);
                return Reply::Hello(self.hello);
            }
            Request::Ping => return Reply::Inputs(self.inputs),
            Request::Peek { pin } => {
                return Reply::Pin {
                    high: false,
                    level: self.levels.get(&pin).copied(),
                };
            }
            Request::Analog { .. } => {
                return Reply::Analog {
                    value: 1,
                    full_scale: 4,
                };
            }
            Request::I2c { .. } => return Reply::I2c(Default::default()),
            Request::Safe => self.levels.values_mut().for_each(|level| *level = 0),
            Request::ClaimOutput { pin, .. } => drop(self.levels.insert(pin, 0)),
            Request::Drive { pin, level, .. } => drop(self.levels.insert(pin, level)),
            Request::ClaimInput { .. }
            | Request::ClaimCounter { .. }
            | Request::Acknowledge { .. } => {}
        }
        Reply::Done
    }

    fn hear(&mut self, request: &Frame<Request>) {
        self.heard.push(request.body.clone());
        let mut script = self.script.take();
        if script.as_mut().is_none_or(|script| script(self, request)) {
            let reply = self.carry_out(request);
            self.say(request.id, Message::Reply(reply));
        }
        self.script = script;
    }
}

/// Like a board that opening does not reset, it sends no greeting. Dropping it pulls the cable.
pub struct Fake {
    pub path: PathBuf,
    chip: Arc<(Mutex<Chip>, Condvar)>,
    thread: Option<JoinHandle<()>>,
}

impl Fake {
    pub fn new() -> Self {
        let chip = Chip {
            hello: Hello {
                version: VERSION,
                mcu: Mcu::Atmega328p,
                pins: 20,
            },
            session: 0,
            levels: BTreeMap::new(),
            inputs: Inputs::default(),
            heard: Vec::new(),
            is_open: false,
            outbox: VecDeque::new(),
            noise: Vec::new(),
            script: None,
            unplugged: false,
        };
        let (pty, chip) = (Pty::new(), Arc::new((Mutex::new(chip), Condvar::new())));
        let (path, shared) = (pty.path.clone(), chip.clone());
        let thread = std::thread::spawn(move || {
            let mut decoder = Decoder::new();
            loop {
                let bytes = pty.read();
                let mut chip = sync::lock(&shared.0);
                if chip.unplugged {
                    return;
                }
                chip.is_open = bytes.is_some();
                for request in bytes
                    .into_iter()
                    .flatten()
                    .filter_map(|byte| decoder.push(byte))
                {
                    chip.hear(&request.unwrap());
                }
                if chip.is_open && chip.outbox.is_empty() {
                    pty.write(&chip.noise);
                } else if chip.is_open {
                    let sent = pty.write(chip.outbox.make_contiguous());
                    chip.outbox.drain(..sent);
                }
                shared.1.notify_all();
            }
        });
        Self {
            path,
            chip,
            thread: Some(thread),
        }
    }

    /// A fake with a host that is ready.
    pub fn connected(lines: &[PinSetup]) -> (Self, Host) {
        let fake = Self::new();
        let host = Host::new(&fake.path, lines);
        fake.greet();
        let host = host.ready();
        (fake, host)
    }

    /// Says that it has started, until the host speaks: opening a port throws away what it had received.
    pub fn greet(&self) {
        let heard = self.with(|chip| {
            let started = Frame {
                id: 0,
                session: 0,
                body: Message::Event(Event::Started(chip.hello)),
            };
            chip.noise = started.encode().to_vec();
            chip.script(|chip, _| {
                chip.noise.clear();
                true
            });
            chip.heard.len()
        });
        self.wait_until(|chip| chip.heard.len() > heard);
        self.with(|chip| chip.script = None);
    }

    pub fn with<T>(&self, look: impl FnOnce(&mut Chip) -> T) -> T {
        look(&mut sync::lock(&self.chip.0))
    }

    #[track_caller]
    pub fn wait_until(&self, done: impl Fn(&Chip) -> bool) {
        let chip = sync::wait_while(
            &self.chip.1,
            sync::lock(&self.chip.0),
            Some(PATIENCE),
            |chip| !done(chip),
        );
        assert!(
            done(&chip),
            "it did not happen; the board heard {:?}",
            chip.heard
        );
    }
}

impl Drop for Fake {
    fn drop(&mut self) {
        self.with(|chip| chip.unplugged = true);
        drop(self.thread.take().map(JoinHandle::join));
    }
}
