//! How the command line gets a request carried out: by the process that owns the hardware, by becoming that process, or
//! alone if the request needs no hardware.

use std::fs::File;
use std::sync::mpsc::channel;
use std::sync::{Arc, Mutex, Once, OnceLock};
use std::time::Duration;

use super::access::{Access, deliver};
use super::host::Host;
use super::latch;
use super::settings::{Settings, Source};
use super::{Failure, alone, open_audit_log, reload, start, status};
use crate::base::cancel::Cancel;
use crate::base::message::{Outcome, Respond, Update};
use crate::base::sync::{lock, spawn, spawn_with};
use crate::base::text::{MAX_MESSAGE, too_long};
use crate::channels::control::{self, ListFormat, Output, PATIENCE, Request, is_served};
use crate::commands::{Command, Needs, Reply};
use crate::config::{ConfigError, Home};
use crate::messages::routines::{RoutineChange, RoutineOutcome};
use crate::messages::{self, ToJson, Words};

/// How long an open chat waits between its looks for a daemon to hear news from, while there is none.
const LOOK_AGAIN: Duration = Duration::from_millis(500);

type Hook = Box<dyn FnOnce() + Send>;

/// One run of the command line, which may send one request or, as a chat, many.
pub struct CommandClient {
    home: Home,
    /// Set when this process owns the hardware. A chat can come to own it when the daemon goes.
    host: OnceLock<Arc<Host>>,
    listening: Once,
    on_closing: Mutex<Option<Hook>>,
}

impl CommandClient {
    pub fn new(home: &Home) -> Arc<Self> {
        open_audit_log(home);
        Arc::new(Self {
            home: home.clone(),
            host: OnceLock::new(),
            listening: Once::new(),
            on_closing: Mutex::default(),
        })
    }

    /// For a chat. If this process becomes the owner it serves the control socket, so that an emergency stop reaches it.
    pub fn open(&self) -> Result<(), Failure> {
        if let Access::Lock(folder) = deliver(&self.home, &Request::Run(Command::Status), &drop)? {
            self.take_hardware(folder, false, Settings::load)?;
            self.listen();
        }
        Ok(())
    }

    /// Runs one command. Print the outcome, and then call [`Self::close`].
    pub fn run(&self, command: Command) -> Result<Outcome, Failure> {
        let (home, needs) = (&self.home, command.spec().needs);
        if matches!(command, Command::Status) {
            return match control::ask(home, command) {
                Ok(Some(outcome)) => Ok(outcome),
                other => Ok(status::without_daemon(
                    home,
                    &Settings::load(home)?,
                    other.is_err(),
                )),
            };
        }
        if needs == Needs::Storage && !is_served(home) {
            return alone::run(home, &command);
        }
        if matches!(command, Command::Reload) {
            // The config is read here too, so that a mistake in it gets the exit status of any other.
            Settings::load(home)?;
        }
        let request = Request::Run(command);
        let is_stop = request.is_emergency_stop();
        match self.deliver_or_run(request, needs) {
            Err(failure) if is_stop => latch::for_later(home, failure),
            result => result,
        }
    }

    fn deliver_or_run(&self, request: Request, needs: Needs) -> Result<Outcome, Failure> {
        let folder = match deliver(&self.home, &request, &drop)? {
            Access::Served(outcome) => return Ok(outcome),
            Access::Lock(folder) => folder,
        };
        match &request {
            Request::Run(Command::Reload) => return Ok(Outcome::failed(reload::NO_DAEMON)),
            Request::Run(command) if matches!(needs, Needs::Storage | Needs::Nothing) => {
                return alone::run(&self.home, command);
            }
            _ => {}
        }
        let host = self.take_hardware(
            folder,
            needs == Needs::LastWiring,
            Settings::load_for_a_command,
        )?;
        let (sender, updates) = channel();
        host.handler.run(
            request,
            Cancel::default(),
            Box::new(move |update| drop(sender.send(update))),
        );
        outcome_of(updates, &drop)
    }

    /// Runs a command whose output has no bound. The outcome's text is a remark, and no part of the output.
    pub fn list(
        &self,
        command: Command,
        format: ListFormat,
        output: Output,
    ) -> Result<Outcome, Failure> {
        let request = Request::List(command.clone(), format);
        match control::list(&self.home, &request, output).map_err(Failure::Other)? {
            Some(outcome) => Ok(outcome),
            None => alone::list(&self.home, &command, format, output),
        }
    }

    /// With `any_wiring`, the wiring that last ran will do if the config is broken or missing.
    fn take_hardware(
        &self,
        folder: File,
        any_wiring: bool,
        load: fn(&Home) -> Result<Settings, ConfigError>,
    ) -> Result<&Arc<Host>, Failure> {
        let last_wiring = || Settings::from_pin_map(&self.home).filter(|_| any_wiring);
        let settings = match load(&self.home) {
            // The config has gone missing, and what it described may still be wired.
            Ok(settings) if matches!(settings.source, Source::BuiltIn) => {
                last_wiring().unwrap_or(settings)
            }
            Ok(settings) => settings,
            Err(error) => {
                let Some(settings) = last_wiring() else {
                    return Err(error.into());
                };
                log::warn!("{error}. Using the last good pin map instead.");
                settings
            }
        };
        let host = start::start(&self.home, folder, settings, false)?;
        if let Some(then) = lock(&self.on_closing).take() {
            let closing = host.closing.clone();
            spawn("closing", move || {
                closing.wait();
                then();
            })?;
        }
        Ok(self.host.get_or_init(|| host))
    }

    /// Starts `request`, and returns without waiting for it.
    pub fn send(self: &Arc<Self>, request: Request, respond: Respond) {
        // It is refused here, as the daemon would not read to the end of it.
        if let Request::Ask { text, .. } = &request
            && text.len() > MAX_MESSAGE
        {
            return respond(Update::Done(Reply::failed(too_long(text.len())).into()));
        }
        let client = self.clone();
        if let Err((respond, error)) = spawn_with("request", respond, move |respond| {
            client.serve(request, respond)
        }) {
            respond(Update::Done(
                Reply::failed(format!("no thread could be started: {error}")).into(),
            ));
        }
    }

    /// As [`Self::send`], but it waits for the outcome.
    pub fn send_and_wait(
        self: &Arc<Self>,
        request: Request,
        progress: &dyn Fn(Update),
    ) -> Result<Outcome, Failure> {
        let (sender, updates) = channel();
        self.send(request, Box::new(move |update| drop(sender.send(update))));
        outcome_of(updates, progress)
    }

    fn serve(&self, request: Request, respond: Respond) {
        let host = match self.host.get() {
            Some(host) => Ok(host),
            None => match deliver(&self.home, &request, &respond) {
                Ok(Access::Served(outcome)) => return respond(Update::Done(outcome)),
                Ok(Access::Lock(folder)) => self
                    .take_hardware(folder, request.is_urgent(), Settings::load)
                    .inspect(|_| self.listen()),
                Err(failure) => Err(failure),
            },
        };
        let latched = match host {
            Ok(host) => return host.handler.run(request, Cancel::default(), respond),
            Err(failure) if request.is_emergency_stop() => latch::for_later(&self.home, failure),
            Err(failure) => Err(failure),
        };
        let reply = latched.map_or_else(|failure| Reply::failed(failure.to_string()), Reply::from);
        respond(Update::Done(reply.into()));
    }

    /// Passes on alerts and notices, from whichever process owns the hardware at the time. `respond` must not block.
    pub fn watch(self: &Arc<Self>, respond: Respond) {
        let client = self.clone();
        let _ = spawn("watch", move || {
            loop {
                if let Some(host) = client.host.get() {
                    return host.handler.run(Request::Watch, Cancel::default(), respond);
                }
                let _ = control::call(&client.home, &Request::Watch, PATIENCE, &respond);
                std::thread::sleep(LOOK_AGAIN);
            }
        });
    }

    /// What to tell the person before anything else.
    pub fn notice(&self) -> Option<String> {
        self.host.get()?.handler.notice()
    }

    /// Calls `then` when a signal tells this process to end, if it comes to own the hardware after this call.
    pub fn on_closing(&self, then: impl FnOnce() + Send + 'static) {
        *lock(&self.on_closing) = Some(Box::new(then));
    }

    fn listen(&self) {
        let Some(host) = self.host.get() else { return };
        self.listening.call_once(|| {
            if let Err(error) = control::bind(&host.home, &host.folder).and_then(|sockets| host.serve_control(sockets)) {
                log::warn!("other commands cannot reach this one ({error}); use Ctrl-C to make the outputs safe");
            }
        });
    }

    /// If this process has started a routine because there is no daemon, it calls `announce`, stays until the run ends,
    /// and gives how that went. Otherwise it gives `started` back.
    pub fn see_routine_through(&self, started: Outcome, announce: impl FnOnce(&str)) -> Outcome {
        let Some(host) = self.host.get() else {
            return started;
        };
        let Some(view) = host.routines.running().pop() else {
            return started;
        };
        self.listen();
        announce(&messages::routines::staying_for(&view));
        host.routines.await_ends();
        let end = RoutineOutcome {
            change: RoutineChange::Started(1.0),
            view: host.routines.view(&view.routine),
        };
        Outcome {
            ok: end.is_ok(),
            text: end.words(),
            json: end.to_json(),
        }
    }

    /// If this process owns the hardware and has left an output on, it calls `announce` and stays until that ends.
    /// It also sees through what other processes have asked of it.
    pub fn close(&self, announce: impl FnOnce(&str)) {
        let Some(host) = self.host.get() else { return };
        let running = left_on(host);
        if !running.is_empty() {
            self.listen();
            announce(&messages::outputs::staying_to_hold(&running));
        }
        host.agent.finish_summaries();
        while !host.visitors.shut_when_empty(|| left_on(host).is_empty()) {
            host.routines.await_ends();
            host.gate.wait_until_idle();
        }
        host.close();
    }
}

/// A line for each routine that is running, and for each output and each raw pin that is not at rest.
fn left_on(Host { gate, routines, .. }: &Host) -> Vec<String> {
    let mut lines: Vec<String> = routines.running().iter().map(Words::words).collect();
    lines.extend(
        gate.busy()
            .iter()
            .map(|device| messages::outputs::titled_reading(device, &gate.read(device))),
    );
    lines.extend(
        gate.high_pins()
            .iter()
            .map(|pin| messages::pins::at_level(pin, true)),
    );
    lines.extend(
        gate.low_pins()
            .iter()
            .map(|pin| messages::pins::at_level(pin, false)),
    );
    lines
}

fn outcome_of(
    updates: std::sync::mpsc::Receiver<Update>,
    progress: &dyn Fn(Update),
) -> Result<Outcome, Failure> {
    for update in updates {
        match update {
            Update::Done(outcome) => return Ok(outcome),
            other => progress(other),
        }
    }
    Err(Failure::Other(
        "it ended with no result; run it again".into(),
    ))
}
