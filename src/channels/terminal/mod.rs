//! The chat on standard input and output. It keeps reading while a reply is awaited, so that `/stop` gets through.

mod editor;
#[cfg(test)]
mod fuzz;
mod live;
mod piped;
mod screen;

use std::collections::VecDeque;
use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::Duration;

pub use screen::colour_receipts;

use crate::agent::{Reply, is_urgent};
use crate::base::message::{Outcome, Progress, Respond, Update};
use crate::base::sync::spawn;
use crate::base::text::too_long;

/// Lines read ahead of the one being answered.
const READ_AHEAD: usize = 1000;
const SPINNER_STEP: Duration = Duration::from_millis(100);

enum TerminalInput {
    Line(String),
    /// A line of this many bytes.
    TooLong(usize),
    /// Ctrl-C on an empty line.
    Interrupt,
    End,
}

/// How the chat looks: on a terminal, or through pipes.
trait TerminalView {
    /// No bytes is the end of the input.
    fn read(&mut self, bytes: &[u8]) -> Vec<TerminalInput>;

    /// A line is about to be answered.
    fn begin(&mut self, line: &str);

    fn progress(&mut self, progress: Progress);

    /// Ends what [`Self::begin`] began, unless it is an `aside`.
    fn reply(&mut self, outcome: &Outcome, aside: bool);

    /// Something that is no reply, such as an alert.
    fn remark(&mut self, text: &str);

    /// Called after every event, and now and then during a wait.
    fn refresh(&mut self) {}
}

enum TerminalEvent {
    Bytes(Vec<u8>),
    Turn(Update),
    Stop(Outcome),
    News(String),
    Quit,
}

/// Lets another thread interrupt the chat.
#[derive(Clone)]
pub struct TerminalHandle(SyncSender<TerminalEvent>);

impl TerminalHandle {
    /// Never blocks; news is dropped if the chat is far behind.
    pub fn tell(&self, news: String) {
        let _ = self.0.try_send(TerminalEvent::News(news));
    }

    pub fn quit(&self) {
        let _ = self.0.send(TerminalEvent::Quit);
    }
}

/// Passes a message on, without waiting for the answer.
pub type SubmitLine<'a> = &'a dyn Fn(String, Respond);

pub struct TerminalChat {
    json: bool,
    handle: TerminalHandle,
    events: Receiver<TerminalEvent>,
}

fn has_screen() -> bool {
    io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

impl TerminalChat {
    pub fn new(json: bool) -> Self {
        let (sender, events) = mpsc::sync_channel(256);
        Self {
            json,
            handle: TerminalHandle(sender),
            events,
        }
    }

    pub fn handle(&self) -> TerminalHandle {
        self.handle.clone()
    }

    /// Whether a person is typing.
    pub fn is_interactive(&self) -> bool {
        !self.json && has_screen() && io::stdin().is_terminal()
    }

    fn send(&self, submit: SubmitLine, line: String, is_stop: bool) {
        let events = self.handle.0.clone();
        let respond = move |update| match update {
            Update::Done(outcome) if is_stop => drop(events.send(TerminalEvent::Stop(outcome))),
            Update::Progress(_) => drop(events.try_send(TerminalEvent::Turn(update))),
            Update::Done(_) => drop(events.send(TerminalEvent::Turn(update))),
        };
        submit(line, Box::new(respond));
    }

    fn next(&self, waiting: bool) -> Option<TerminalEvent> {
        match waiting {
            true => self.events.recv_timeout(SPINNER_STEP).map_or_else(
                |error| (error == RecvTimeoutError::Disconnected).then_some(TerminalEvent::Quit),
                Some,
            ),
            false => Some(self.events.recv().unwrap_or(TerminalEvent::Quit)),
        }
    }

    /// One message and its reply. Whether it was answered.
    pub fn once(self, text: String, submit: SubmitLine) -> bool {
        let mut view: Box<dyn TerminalView> = if !self.json && has_screen() {
            Box::new(live::LiveView::watching())
        } else {
            Box::new(piped::PipedView::new(self.json, false))
        };
        self.send(submit, text, false);
        loop {
            match self.next(has_screen()) {
                Some(TerminalEvent::Turn(Update::Progress(progress))) => view.progress(progress),
                Some(TerminalEvent::Turn(Update::Done(outcome))) => {
                    view.reply(&outcome, false);
                    return outcome.ok;
                }
                Some(TerminalEvent::News(news)) => view.remark(&news),
                _ => {}
            }
            view.refresh();
        }
    }

    /// Chats until the input ends and all of it is answered.
    pub fn run(self, history: PathBuf, submit: SubmitLine) -> io::Result<()> {
        let interactive = self.is_interactive();
        let mut view: Box<dyn TerminalView> = if interactive {
            Box::new(live::LiveView::editing(history)?)
        } else {
            Box::new(piped::PipedView::new(self.json, true))
        };
        let more = read_input(self.handle.0.clone())?;
        let mut lines: VecDeque<TerminalInput> = VecDeque::new();
        // `slow` is set once the turn has gone to a model. Until then a stop keeps its place in the order of the lines.
        let (mut busy, mut slow, mut stops, mut reading) = (false, false, 0, false);
        loop {
            let stop = lines
                .iter()
                .position(|input| matches!(input, TerminalInput::Line(line) if is_urgent(line)));
            if let Some(place) = stop.filter(|_| slow) {
                let skipped = lines
                    .drain(..place)
                    .filter(|input| matches!(input, TerminalInput::Line(_)))
                    .count();
                if skipped > 0 {
                    view.remark(&format!(
                        "The stop also dropped the {skipped} line(s) typed before it."
                    ));
                }
                if let Some(TerminalInput::Line(line)) = lines.pop_front() {
                    stops += 1;
                    self.send(submit, line, true);
                }
                continue;
            }
            while let Some(input) = (!busy && stops == 0).then(|| lines.pop_front()).flatten() {
                match input {
                    TerminalInput::Line(line) if matches!(line.trim(), "/quit" | "/exit") => {
                        return Ok(());
                    }
                    TerminalInput::Line(line) if line.trim().is_empty() => {}
                    TerminalInput::Line(line) => {
                        busy = true;
                        view.begin(&line);
                        self.send(submit, line, false);
                    }
                    TerminalInput::TooLong(bytes) => {
                        view.reply(&Reply::failed(too_long(bytes)).into(), false)
                    }
                    TerminalInput::Interrupt | TerminalInput::End => return Ok(()),
                }
            }
            if !reading && lines.len() < READ_AHEAD {
                reading = true;
                let _ = more.send(());
            }
            view.refresh();
            match self.next(busy && interactive) {
                Some(TerminalEvent::Bytes(bytes)) => {
                    reading = bytes.is_empty();
                    lines.extend(view.read(&bytes).into_iter().map(|input| match input {
                        TerminalInput::Interrupt if busy => TerminalInput::Line("/stop".into()),
                        other => other,
                    }));
                }
                Some(TerminalEvent::Turn(Update::Progress(progress))) => {
                    slow = true;
                    view.progress(progress);
                }
                Some(TerminalEvent::Turn(Update::Done(outcome))) => {
                    (busy, slow) = (false, false);
                    view.reply(&outcome, false);
                }
                Some(TerminalEvent::Stop(outcome)) => {
                    stops -= 1;
                    view.reply(&outcome, true);
                }
                Some(TerminalEvent::News(news)) => view.remark(&news),
                // A turn in progress has been cancelled too, and still has its receipts to show.
                Some(TerminalEvent::Quit) => (lines, reading) = ([TerminalInput::End].into(), true),
                None => {}
            }
        }
    }
}

/// Reads one piece of standard input for each token sent to the result, so that a huge file is not taken in whole.
fn read_input(events: SyncSender<TerminalEvent>) -> io::Result<mpsc::Sender<()>> {
    let (more, wanted) = mpsc::channel();
    spawn("input", move || {
        let mut buffer = [0; 8192];
        for () in wanted {
            let length = loop {
                match io::stdin().read(&mut buffer) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    other => break other.unwrap_or(0),
                }
            };
            let _ = events.send(TerminalEvent::Bytes(
                buffer.iter().take(length).copied().collect(),
            ));
        }
    })?;
    Ok(more)
}
