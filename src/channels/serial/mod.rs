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
use crate::agent::{Agent, UserMessage};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::message::{Progress, Update};
use crate::base::port::Port;
use crate::base::sync::spawn;
use crate::base::text::printable;
use crate::config::{ConfigError, Home, Section};
use crate::events::Event;
use crate::messages::console::{greeting, line_dropped};
use crate::messages::events::headline;
use crate::policy::{Role, Sender};
use line::TypedLine;

const PROMPT: &str = "> ";
/// The wait before a port that has failed is opened again.
const REOPEN: Duration = Duration::from_secs(1);
/// How many lines may wait for their answer.
const MOST_WAITING: usize = 256;
/// In bytes, which take six seconds to send at the usual speed. Beyond this the oldest output is dropped.
const MOST_UNSENT: usize = 64 * 1024;
/// Output that has not moved for this long is dropped. A gadget port takes nothing while no terminal is open on the other
/// side, and whoever opens one later wants no old news.
const STALE: Duration = Duration::from_secs(5);

/// The serial console's section of the config.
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
        let (queue, texts) = sync_channel(2 * MOST_WAITING);
        let (waker, wakeups) = UnixStream::pair()?;
        waker
            .set_nonblocking(true)
            .and(wakeups.set_nonblocking(true))?;
        let output = ConsoleOutput {
            queue,
            waker: Arc::new(waker),
        };

        let (news, ended) = (output.clone(), services.closing.clone());
        services.bus.listen(move |event: &Event| {
            if let Some(text) = headline(event, "serial") {
                news.send(text);
            }
            !*ended.borrow()
        });

        // Submitting a request can wait for the disk, so that has a thread of its own.
        let (requests, asked) = sync_channel(MOST_WAITING);
        let (agent, replies) = (services.agent.clone(), output.clone());
        spawn("serial-ask", move || {
            for request in asked {
                replies.answer(&agent, request);
            }
        })?;

        let mut closing = services.closing.clone();
        let waker = output.waker.clone();
        let console = SerialConsole {
            settings: self.clone(),
            services,
            output,
            requests,
            texts,
            wakeups,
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
    /// A byte written here ends that thread's wait for the port.
    waker: Arc<UnixStream>,
}

impl ConsoleOutput {
    fn send(&self, text: String) {
        let _ = self.queue.try_send(printable(&text));
        let _ = (&*self.waker).write(&[0]);
    }

    /// Submits `request` to the agent, and shows its reply.
    fn answer(&self, agent: &Arc<Agent>, request: UserMessage) {
        let output = self.clone();
        let respond = move |update| match update {
            Update::Done(outcome) => output.send(outcome.text),
            Update::Progress(Progress::Notice(text)) => output.send(text),
            Update::Progress(_) => {}
        };
        agent.submit(request, Cancel::default(), Box::new(respond));
    }
}

/// The port's thread. It waits for neither the disk nor its own output, so that it reads a stop as soon as that comes.
struct SerialConsole {
    settings: SerialSettings,
    services: Services,
    output: ConsoleOutput,
    requests: SyncSender<UserMessage>,
    texts: Receiver<String>,
    wakeups: UnixStream,
    health: Arc<Health>,
}

impl SerialConsole {
    /// Chats until the channel closes, and opens the port again whenever it fails.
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
        let mut line = TypedLine::default();
        // Text for the terminal, which moves on to `unsent` as bytes once in each round.
        let mut out = greeting() + PROMPT;
        let mut unsent = Vec::new();
        // When the port last took any output, or had none waiting.
        let mut last_progress = Moment::now();
        let mut buffer = [0; 256];
        loop {
            while (&self.wakeups)
                .read(&mut buffer)
                .is_ok_and(|length| length > 0)
            {}
            for text in self.texts.try_iter() {
                // The text replaces the prompt if nothing has been typed yet, and otherwise goes below it.
                out += &format!(
                    "{}{text}\n{PROMPT}{}",
                    if line.text().is_empty() { "\r" } else { "\n" },
                    line.text()
                );
            }
            let is_stale = Moment::now().since(last_progress) > STALE;
            let excess = if is_stale {
                unsent.len()
            } else {
                unsent.len().saturating_sub(MOST_UNSENT)
            };
            unsent.drain(..excess);
            let was_empty = unsent.is_empty();
            unsent.extend(std::mem::take(&mut out).replace('\n', "\r\n").bytes());
            if *self.services.closing.borrow() {
                // One more try for the end of the output, which may be the answer to a reload.
                let _ = port.write(unsent.rchunks(1024).next().unwrap_or_default());
                return Ok(());
            }
            let (before, began) = (unsent.len(), Moment::now());
            let length = port.exchange(&mut unsent, &mut buffer, &[self.wakeups.as_fd()])?;
            if was_empty || unsent.len() < before {
                last_progress = began;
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
        let request = UserMessage {
            sender: Sender::new("serial", None, self.settings.role),
            text,
            asked_at: Moment::now(),
        };
        if self.services.agent.is_urgent(&request.text) {
            self.output.answer(&self.services.agent, request);
        } else if let Err(TrySendError::Full(request)) = self.requests.try_send(request) {
            self.output.send(line_dropped(&request.text));
        }
    }
}
