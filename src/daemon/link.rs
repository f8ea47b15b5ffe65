//! How a command reaches the hardware: through the process that owns it, or by becoming that process.

use std::fs::File;
use std::sync::mpsc::channel;
use std::sync::{Arc, Mutex, Once, OnceLock};
use std::time::Duration;

use super::access::{Access, deliver};
use super::control::{self, PATIENCE, is_served};
use super::host::Host;
use super::latch::{self, Backstop};
use super::settings::{Settings, Source};
use super::{Command, Failure, status};
use crate::agent::Reply;
use crate::base::cancel::Cancel;
use crate::base::message::{Outcome, Respond, Update};
use crate::base::sync::{lock, spawn, spawn_with};
use crate::base::text::{MAX_MESSAGE, too_long};
use crate::config::Home;
use crate::policy::audit;

/// Between an open chat's looks for an owner to hear news from, while there is none.
const LOOK_AGAIN: Duration = Duration::from_millis(500);

type Hook = Box<dyn FnOnce() + Send>;

pub struct Link {
    home: Home,
    /// Set when this process owns the hardware. A chat can come to own it when the daemon goes.
    host: OnceLock<Arc<Host>>,
    listening: Once,
    on_closing: Mutex<Option<Hook>>,
}

impl Link {
    pub fn new(home: &Home) -> Arc<Self> {
        super::audit::open(home);
        Arc::new(Self {
            home: home.clone(),
            host: OnceLock::new(),
            listening: Once::new(),
            on_closing: Mutex::default(),
        })
    }

    /// For a chat. If this process becomes the owner, others can reach it: an emergency stop must always find a door.
    pub fn open(&self) -> Result<(), Failure> {
        if let Access::Lock(folder) = deliver(&self.home, &Command::Status, &drop)? {
            self.own(folder, false)?;
            self.listen();
        }
        Ok(())
    }

    /// Runs one command that needs no model. Print the outcome, and then [`Self::close`] the link.
    pub fn call(&self, command: Command) -> Result<Outcome, Failure> {
        // Even connecting blocks, once a hung daemon's socket is full.
        let backstop = Backstop::behind(&command, &self.home);
        let is_ours_to_audit = command.is_audited() && !is_served(&self.home);
        drop(backstop);
        let outcome = self.route(command)?;
        if is_ours_to_audit && self.host.get().is_none() && self.home.folder().exists() {
            super::audit::record(&outcome);
            audit::flush();
        }
        Ok(outcome)
    }

    fn route(&self, command: Command) -> Result<Outcome, Failure> {
        let home = &self.home;
        match &command {
            Command::Status => match control::call(home, &command, PATIENCE, &drop) {
                Ok(Some(outcome)) => Ok(outcome),
                other => Ok(status::without_daemon(
                    home,
                    &Settings::load(home)?,
                    other.is_err(),
                )),
            },
            Command::Notes(notes) if !is_served(home) => notes.run_alone(home),
            Command::Pins(pins) if !is_served(home) => super::notes::pins_alone(pins, home),
            Command::Why(device) if !is_served(home) => super::history::why_alone(device, home),
            Command::Rule(command) if !is_served(home) => {
                super::rules::run_alone(command, &super::command::owner(None), home)
            }
            Command::Reload => {
                // Read here too, so that a mistake gets the exit status of any other.
                Settings::load(home)?;
                match deliver(home, &command, &drop)? {
                    Access::Served(outcome) => Ok(outcome),
                    Access::Lock(_) => Ok(Outcome::failed(super::command::NO_DAEMON)),
                }
            }
            Command::Stop => self
                .reach(command)
                .or_else(|failure| latch::for_later(home, failure)),
            _ => self.reach(command),
        }
    }

    fn reach(&self, command: Command) -> Result<Outcome, Failure> {
        let host = match deliver(&self.home, &command, &drop)? {
            Access::Served(outcome) => return Ok(outcome),
            Access::Lock(folder) => self.own(
                folder,
                command.is_urgent()
                    || matches!(command, Command::Resume | Command::ResumeWith { .. }),
            )?,
        };
        let (done, updates) = channel();
        command.run(
            host,
            Cancel::default(),
            Box::new(move |update| drop(done.send(update))),
        );
        match updates.try_recv() {
            Ok(Update::Done(outcome)) => Ok(outcome),
            _ => Err(Failure::Other("this command needs a chat".into())),
        }
    }

    /// A command that is `for_safety` makes do with the last good pin map.
    fn own(&self, folder: File, for_safety: bool) -> Result<&Arc<Host>, Failure> {
        let pin_map = || Settings::from_pin_map(&self.home).filter(|_| for_safety);
        let settings = match Settings::load(&self.home) {
            // The config has gone missing, and what it described may still be wired.
            Ok(settings) if matches!(settings.source, Source::BuiltIn) => {
                pin_map().unwrap_or(settings)
            }
            Ok(settings) => settings,
            Err(error) => {
                let Some(settings) = pin_map() else {
                    return Err(error.into());
                };
                log::warn!("{error}. Using the last good pin map instead.");
                settings
            }
        };
        let host = Host::start(&self.home, folder, settings, false)?;
        if let Some(then) = lock(&self.on_closing).take() {
            let closing = host.closing.clone();
            spawn("closing", move || {
                closing.wait();
                then();
            })?;
        }
        Ok(self.host.get_or_init(|| host))
    }

    /// Starts `command`, and returns without waiting for it.
    pub fn send(self: &Arc<Self>, command: Command, respond: Respond) {
        let fail =
            |respond: Respond, reason: String| respond(Update::Done(Reply::failed(reason).into()));
        // Refused here, as the daemon would not read to the end of it.
        if let Command::Ask { text, .. } = &command
            && text.len() > MAX_MESSAGE
        {
            return fail(respond, too_long(text.len()));
        }
        let link = self.clone();
        let started =
            spawn_with("request", respond, move |respond| {
                let host = link.host.get().map(Ok).or_else(|| {
                    match deliver(&link.home, &command, &respond) {
                        Ok(Access::Served(outcome)) => {
                            respond(Update::Done(outcome));
                            None
                        }
                        Ok(Access::Lock(folder)) => Some(
                            link.own(folder, command.is_urgent())
                                .inspect(|_| link.listen()),
                        ),
                        Err(failure) => Some(Err(failure)),
                    }
                });
                match host {
                    Some(Ok(host)) => command.run(host, Cancel::default(), respond),
                    Some(Err(failure)) if command.is_emergency_stop() => {
                        let reply = match latch::for_later(&link.home, failure) {
                            Ok(Outcome { ok: true, text, .. }) => Reply::plain(text),
                            Ok(Outcome { text, .. }) => Reply::failed(text),
                            Err(failure) => Reply::failed(failure.to_string()),
                        };
                        respond(Update::Done(reply.into()));
                    }
                    Some(Err(failure)) => fail(respond, failure.to_string()),
                    None => {}
                }
            });
        if let Err((respond, error)) = started {
            fail(respond, format!("no thread could be started: {error}"));
        }
    }

    /// Passes on alerts and notices, from whichever process owns the hardware at the time. `respond` must not block.
    pub fn watch(self: &Arc<Self>, respond: Respond) {
        let link = self.clone();
        let _ = spawn("watch", move || {
            loop {
                if let Some(host) = link.host.get() {
                    return Command::Watch.run(host, Cancel::default(), respond);
                }
                let _ = control::call(&link.home, &Command::Watch, PATIENCE, &respond);
                std::thread::sleep(LOOK_AGAIN);
            }
        });
    }

    /// What to tell the person before anything else.
    pub fn notice(&self) -> Option<String> {
        self.host.get()?.notice()
    }

    /// Calls `then` when a signal tells this process to end, if it has come to own the hardware after this call.
    pub fn on_closing(&self, then: impl FnOnce() + Send + 'static) {
        *lock(&self.on_closing) = Some(Box::new(then));
    }

    fn listen(&self) {
        let Some(host) = self.host.get() else { return };
        self.listening.call_once(|| {
            if let Err(error) = control::bind(host).and_then(|sockets| control::serve(host, sockets)) {
                log::warn!("other commands cannot reach this one ({error}); use Ctrl-C to make the outputs safe");
            }
        });
    }

    /// If this process owns the hardware and has left an output on, it calls `announce` and stays until that ends.
    /// It also sees through what other processes have asked of it.
    pub fn close(&self, announce: impl FnOnce(&str)) {
        let Some(host) = self.host.get() else { return };
        let controls = &host.agent.controls;
        let held = || {
            let devices = controls
                .gate
                .busy()
                .into_iter()
                .map(|device| controls.read(&device).text());
            let high = controls
                .gate
                .high_pins()
                .into_iter()
                .map(|pin| format!("Pin {pin}: high"));
            let low = controls
                .gate
                .low_pins()
                .into_iter()
                .map(|pin| format!("Pin {pin}: low"));
            devices.chain(high).chain(low).collect::<Vec<_>>()
        };
        if let outputs @ [_, ..] = held().as_slice() {
            self.listen();
            announce(&format!(
                "No daemon is running, so this command stays and holds the output. Ctrl-C makes it safe.\n  {}",
                outputs.join("\n  ")
            ));
        }
        host.agent.finish_summaries();
        while !host.visitors.shut_when_empty(|| held().is_empty()) {
            controls.gate.wait_until_idle();
        }
        host.close();
    }
}
