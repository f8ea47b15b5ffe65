//! The chat on a UART or a USB gadget port, for `screen` or `picocom`.

#[cfg(test)]
mod fuzz;
mod line;

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, TrySendError, sync_channel};
use std::time::Duration;

use super::{Channel, Condition, Health, Services};
use crate::agent::{Agent, Request, is_urgent};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::message::{Progress, Update};
use crate::base::port::Port;
use crate::base::sync::spawn;
use crate::base::text::{printable, quoted};
use crate::config::{ConfigError, Home, Section};
use crate::events::Event;
use crate::messages::events::headline;
use crate::policy::{Role, Sender};
use line::TypedLine;

const PROMPT: &str = "> ";
const GREETING: &str = "\nPinward. Say what you want; /help shows examples.\n";
const REOPEN: Duration = Duration::from_secs(1);
/// Lines that wait for their answer.
const MOST_WAITING: usize = 256;
/// Past this the oldest output is dropped. It takes six seconds at the usual speed.
const MOST_UNSENT: usize = 64 * 1024;
/// A gadget port takes nothing while no terminal is open on the other side. Whoever opens one wants no old news.
const STALE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct SerialSettings {
    pub port: PathBuf,
    baud: u32,
    role: Role,
}

impl SerialSettings {
    pub fn read(keys: &Section, home: &Home) -> Result<Self, ConfigError> {
        keys.allow(&["port", "baud", "role"])?;
        let port = keys
            .text("port")?
            .ok_or_else(|| keys.error("port", "is missing; add one like port = \"/dev/ttyGS0\""))?;
        Ok(Self {
            port: home.file(port.trim()),
            baud: keys.count("baud", 300, 4_000_000)?.unwrap_or(115_200) as u32,
            role: keys.choice("role", &Role::NAMES)?.unwrap_or(Role::Member),
        })
    }
}

impl Channel for SerialSettings {
    fn name(&self) -> &str {
        "serial"
    }

    fn start(
        &self,
        services: Services,
        health: Arc<Health>,
    ) -> io::Result<Pin<Box<dyn Future<Output = ()> + Send>>> {
        let ((queue, waiting), (bell, ear)) = (sync_channel(2 * MOST_WAITING), UnixStream::pair()?);
        bell.set_nonblocking(true).and(ear.set_nonblocking(true))?;
        let post = ConsoleOutput {
            queue,
            bell: Arc::new(bell),
        };
        let (news, ended) = (post.clone(), services.closing.clone());
        services.bus.listen(move |event: &Event| {
            headline(event, "serial")
                .into_iter()
                .for_each(|text| news.send(text));
            !*ended.borrow()
        });
        let (mut closing, waker) = (services.closing.clone(), post.bell.clone());
        let (agent, replies, (requests, asked)) = (
            services.agent.clone(),
            post.clone(),
            sync_channel(MOST_WAITING),
        );
        spawn("serial-ask", move || {
            asked
                .into_iter()
                .for_each(|request| replies.answer(&agent, request))
        })?;
        let console = SerialConsole {
            settings: self.clone(),
            services,
            post,
            requests,
            waiting,
            ear,
            health,
        };
        spawn("serial", move || console.keep_open())?;
        Ok(Box::pin(async move {
            let _ = closing.changed().await;
            let _ = (&*waker).write(&[0]);
        }))
    }
}

/// Hands text to the port's thread. It never blocks; if nobody reads the port, the text is dropped.
#[derive(Clone)]
struct ConsoleOutput {
    queue: SyncSender<String>,
    bell: Arc<UnixStream>,
}

impl ConsoleOutput {
    fn send(&self, text: String) {
        let _ = self.queue.try_send(printable(&text));
        let _ = (&*self.bell).write(&[0]);
    }

    fn answer(&self, agent: &Arc<Agent>, request: Request) {
        let post = self.clone();
        let respond = move |update| match update {
            Update::Done(outcome) => post.send(outcome.text),
            Update::Progress(Progress::Notice(text)) => post.send(text),
            Update::Progress(_) => {}
        };
        agent.submit(request, Cancel::default(), Box::new(respond));
    }
}

/// The port's thread. It waits for neither the disk nor its own output, so that it reads a stop as soon as that comes.
struct SerialConsole {
    settings: SerialSettings,
    services: Services,
    post: ConsoleOutput,
    requests: SyncSender<Request>,
    waiting: Receiver<String>,
    ear: UnixStream,
    health: Arc<Health>,
}

impl SerialConsole {
    fn keep_open(self) {
        while !*self.services.closing.borrow() {
            let Err(error) = Port::open(&self.settings.port, self.settings.baud)
                .and_then(|port| self.chat(port))
            else {
                break;
            };
            self.health.report(format!("serial console: {error}"));
            std::thread::sleep(REOPEN);
        }
        self.health.set(Condition::Ended);
    }

    fn chat(&self, mut port: Port) -> io::Result<()> {
        self.health.set(Condition::Up);
        let (mut line, mut out, mut buffer) = (
            TypedLine::default(),
            format!("{GREETING}{PROMPT}"),
            [0; 256],
        );
        let (mut unsent, mut moved) = (Vec::new(), Moment::now());
        loop {
            while (&self.ear).read(&mut buffer).is_ok_and(|length| length > 0) {}
            for text in self.waiting.try_iter() {
                // Over the prompt if nothing is typed yet, and else below it.
                out += &format!(
                    "{}{text}\n{PROMPT}{}",
                    if line.text().is_empty() { "\r" } else { "\n" },
                    line.text()
                );
            }
            let is_stale = Moment::now().since(moved) > STALE;
            let excess = if is_stale {
                unsent.len()
            } else {
                unsent.len().saturating_sub(MOST_UNSENT)
            };
            unsent.drain(..excess);
            let was_empty = unsent.is_empty();
            unsent.extend(std::mem::take(&mut out).replace('\n', "\r\n").bytes());
            if *self.services.closing.borrow() {
                // The last words, such as the answer to a reload.
                let _ = port.write(unsent.rchunks(1024).next().unwrap_or_default());
                return Ok(());
            }
            let (before, began) = (unsent.len(), Moment::now());
            let length = port.exchange(&mut unsent, &mut buffer, &[self.ear.as_fd()])?;
            if was_empty || unsent.len() < before {
                moved = began;
            }
            for &byte in buffer.iter().take(length) {
                if let Some(text) = line.feed(byte, &mut out) {
                    out += PROMPT;
                    self.submit(text);
                }
            }
        }
    }

    fn submit(&self, text: String) {
        // Noise that happens to hold a line ending is not worth a model's time.
        if !text.chars().any(char::is_alphanumeric) {
            return;
        }
        let request = Request {
            sender: Sender::new("serial", None, self.settings.role),
            text,
            asked_at: Moment::now(),
        };
        if is_urgent(&request.text) {
            self.post.answer(&self.services.agent, request);
        } else if let Err(TrySendError::Full(request)) = self.requests.try_send(request) {
            self.post.send(format!(
                "Pinward is busy, and has dropped {}; send it again shortly.",
                quoted(&request.text)
            ));
        }
    }
}
