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
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::Duration;

pub use screen::colour_receipts;

use crate::agent::is_urgent;
use crate::base::message::{Outcome, Progress, Respond, Update};
use crate::base::sync::spawn;
use crate::base::text::too_long;
use crate::commands::Reply;
use crate::language::Languages;
use crate::messages::console;

/// How many lines are read ahead of the one being answered.
const READ_AHEAD: usize = 1000;
const SPINNER_STEP: Duration = Duration::from_millis(100);

/// What the person has entered.
enum TerminalInput {
    Line(String),
    /// A line over the limit, with its length in bytes.
    TooLong(usize),
    /// Ctrl-C on an empty line.
    Interrupt,
    End,
}

/// How the chat looks: on a terminal, or through pipes.
trait TerminalView {
    /// Takes what has arrived on standard input. An empty slice means that the input has ended.
    fn read(&mut self, bytes: &[u8]) -> Vec<TerminalInput>;

    /// A line is about to be answered.
    fn begin(&mut self, line: &str);

    fn progress(&mut self, progress: Progress);

    /// Shows a reply. It ends the turn that [`Self::begin`] began, unless it is an `aside`, like the answer to a stop.
    fn reply(&mut self, outcome: &Outcome, aside: bool);

    /// Shows something that is no reply, such as an alert.
    fn remark(&mut self, text: &str);

    /// Called after every event, and now and then during a wait.
    fn refresh(&mut self) {}
}

/// What wakes the chat's loop.
enum TerminalEvent {
    /// Read from standard input.
    Bytes(Vec<u8>),
    /// The progress or the reply of the line being answered.
    Turn(Update),
    /// The answer to a stop that was sent during a turn.
    Stop(Outcome),
    /// An alert or a notice.
    News(String),
    Quit,
}

/// Lets another thread interrupt the chat.
#[derive(Clone)]
pub struct TerminalHandle(SyncSender<TerminalEvent>);

impl TerminalHandle {
    /// Shows `news` between the replies. It never blocks; news is dropped if the chat is far behind.
    pub fn tell(&self, news: String) {
        let _ = self.0.try_send(TerminalEvent::News(news));
    }

    pub fn quit(&self) {
        let _ = self.0.send(TerminalEvent::Quit);
    }
}

/// Passes a message on, without waiting for the answer.
pub type SubmitLine<'a> = &'a dyn Fn(String, Respond);

/// A chat on standard input and output.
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

    /// Waits for the next event. With `has_spinner` it returns `None` when the spinner is due to turn.
    fn next(&self, has_spinner: bool) -> Option<TerminalEvent> {
        if !has_spinner {
            return Some(self.events.recv().unwrap_or(TerminalEvent::Quit));
        }
        match self.events.recv_timeout(SPINNER_STEP) {
            Ok(event) => Some(event),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => Some(TerminalEvent::Quit),
        }
    }

    /// Sends one message, and shows its reply. Returns whether that was a success.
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

    /// Chats until the input ends and all of it is answered. A stop in any of the `languages` overtakes other lines.
    pub fn run(
        self,
        history: PathBuf,
        languages: &Arc<Languages>,
        submit: SubmitLine,
    ) -> io::Result<()> {
        let interactive = self.is_interactive();
        let mut view: Box<dyn TerminalView> = if interactive {
            Box::new(live::LiveView::editing(history, languages.clone())?)
        } else {
            Box::new(piped::PipedView::new(self.json, true))
        };
        let more = read_input(self.handle.0.clone())?;
        let mut lines: VecDeque<TerminalInput> = VecDeque::new();
        // Whether a line is being answered.
        let mut busy = false;
        // Whether that line has gone to a model. Only then does a stop overtake the lines that were typed before it.
        let mut slow = false;
        // How many such stops have not been answered yet.
        let mut stops = 0;
        // Whether the input thread has been asked for more, or has none left to give.
        let mut reading = false;
        loop {
            let stop = lines.iter().position(
                |input| matches!(input, TerminalInput::Line(line) if is_urgent(line, languages)),
            );
            if let Some(index) = stop.filter(|_| slow) {
                let skipped = lines
                    .drain(..index)
                    .filter(|input| matches!(input, TerminalInput::Line(_)))
                    .count();
                if skipped > 0 {
                    view.remark(&console::dropped_by_stop(skipped));
                }
                if let Some(TerminalInput::Line(line)) = lines.pop_front() {
                    stops += 1;
                    self.send(submit, line, true);
                }
                continue;
            }
            while !busy
                && stops == 0
                && let Some(input) = lines.pop_front()
            {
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
                    busy = false;
                    slow = false;
                    view.reply(&outcome, false);
                }
                Some(TerminalEvent::Stop(outcome)) => {
                    stops -= 1;
                    view.reply(&outcome, true);
                }
                Some(TerminalEvent::News(news)) => view.remark(&news),
                // The loop does not end at once: a turn in progress has been cancelled too, and has its receipts to show.
                Some(TerminalEvent::Quit) => {
                    lines = [TerminalInput::End].into();
                    reading = true;
                }
                None => {}
            }
        }
    }
}

/// Starts the thread that reads standard input. It reads one piece each time that the returned sender asks for one, so
/// that a huge file is not taken in whole.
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
