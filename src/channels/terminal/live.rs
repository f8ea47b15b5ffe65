//! The chat on a terminal: the reply as it streams, a spinner, and a line that can be edited all the while.

use std::fs::File;
use std::io::{self, Write, stdin};
use std::path::{Path, PathBuf};

use rustix::termios::{
    LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr,
};

use super::editor::{HISTORY_KEPT, LineEditor};
use super::screen::{DIM, Screen, paint};
use super::{SPINNER_STEP, TerminalInput, TerminalView};
use crate::agent::is_urgent;
use crate::base::clock::Moment;
use crate::base::files;
use crate::base::message::{Outcome, Progress};
use crate::base::secrets::scrub_message;
use crate::base::text::one_line;
use crate::policy::codes;

const PROMPT: &str = "> ";
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];

struct Keyboard {
    editor: LineEditor,
    history: PathBuf,
    /// To put back at the end.
    modes: Termios,
}

/// Whether a line may go into the history's file. This process cannot tell a one-time code from any other six digits.
fn is_kept(line: &str) -> bool {
    !line.trim().is_empty()
        && codes::candidates(line).next().is_none()
        && scrub_message(line) == line
}

/// Reads the history's file, and trims it. The history is a convenience, and not worth an error.
fn earlier_lines(file: &Path) -> Vec<String> {
    let Ok(text) = files::read_text(file) else {
        return Vec::new();
    };
    let mut lines: Vec<String> = text
        .lines()
        .map(one_line)
        .filter(|line| is_kept(line))
        .collect();
    lines.dedup();
    lines.drain(..lines.len().saturating_sub(HISTORY_KEPT));
    let _ = files::update(
        file,
        lines
            .iter()
            .map(|line| format!("{line}\n"))
            .collect::<String>()
            .as_bytes(),
    );
    lines
}

pub struct LiveView {
    screen: Screen,
    keyboard: Option<Keyboard>,
    draft: String,
    /// What the reply waits for, and since when.
    waiting: Option<(String, Moment)>,
}

impl LiveView {
    /// For one message: it shows, and reads nothing.
    pub fn watching() -> Self {
        Self {
            screen: Screen::default(),
            keyboard: None,
            draft: String::new(),
            waiting: None,
        }
    }

    pub fn editing(history: PathBuf) -> io::Result<Self> {
        let modes = tcgetattr(stdin())?;
        let mut raw = modes.clone();
        // Without ISIG, Ctrl-C stops the reply and not the process, and Ctrl-Z cannot freeze a running timer.
        raw.local_modes -=
            LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG | LocalModes::IEXTEN;
        (
            raw.special_codes[SpecialCodeIndex::VMIN],
            raw.special_codes[SpecialCodeIndex::VTIME],
        ) = (1, 0);
        tcsetattr(stdin(), OptionalActions::Now, &raw)?;
        let earlier = earlier_lines(&history);
        let mut live = Self::watching();
        live.keyboard = Some(Keyboard {
            editor: LineEditor::with_history(earlier),
            history,
            modes,
        });
        Ok(live)
    }

    fn spinner(&self) -> Option<String> {
        let (what, since) = self.waiting.as_ref()?;
        let waited = Moment::now().since(*since);
        let frame = SPINNER
            .get((waited.as_millis() / SPINNER_STEP.as_millis()) as usize % SPINNER.len())?;
        let text = format!("{frame} {what} ({}s; Ctrl-C stops)", waited.as_secs());
        Some(paint(
            DIM,
            &text.chars().take(Screen::columns()).collect::<String>(),
        ))
    }
}

impl Drop for LiveView {
    fn drop(&mut self) {
        self.screen.draw(Vec::new(), None);
        if let Some(keyboard) = &self.keyboard {
            let _ = tcsetattr(stdin(), OptionalActions::Now, &keyboard.modes);
        }
    }
}

impl TerminalView for LiveView {
    fn read(&mut self, bytes: &[u8]) -> Vec<TerminalInput> {
        match &mut self.keyboard {
            Some(keyboard) if !bytes.is_empty() => bytes
                .iter()
                .filter_map(|&byte| keyboard.editor.feed(byte))
                .collect(),
            _ => vec![TerminalInput::End],
        }
    }

    fn begin(&mut self, line: &str) {
        // Now and not at the end, which would put back a line that a forgotten note has taken out. A stop waits for no disk.
        if let Some(keyboard) = self.keyboard.as_ref().filter(|_| is_kept(line) && !is_urgent(line))
            // Opening a pipe could wait for ever.
            && (keyboard.history.is_file() || !keyboard.history.exists())
        {
            let _ = File::options()
                .append(true)
                .create(true)
                .open(&keyboard.history)
                .and_then(|mut file| writeln!(file, "{line}"));
        }
        self.screen.keep(
            Screen::rows(&format!("{PROMPT}{line}"))
                .iter()
                .map(|row| paint("1", row))
                .collect(),
        );
    }

    fn progress(&mut self, progress: Progress) {
        match progress {
            Progress::Draft(text) => self.draft = text,
            Progress::Waiting(what) | Progress::Notice(what) => {
                self.waiting = Some((
                    what,
                    self.waiting
                        .take()
                        .map_or_else(Moment::now, |(_, since)| since),
                ));
            }
        }
    }

    fn reply(&mut self, outcome: &Outcome, aside: bool) {
        if !aside {
            (self.draft, self.waiting) = (String::new(), None);
        }
        self.screen.keep(Screen::rows(&outcome.text));
    }

    fn remark(&mut self, text: &str) {
        self.screen.keep(Screen::rows(text));
    }

    fn refresh(&mut self) {
        let mut rows = Screen::rows(&self.draft);
        rows.extend(self.spinner());
        let editor = self.keyboard.as_ref().map(|keyboard| &keyboard.editor);
        let line = editor.filter(|editor| self.waiting.is_none() || !editor.is_empty());
        let cursor = line.map(|editor| {
            let (text, cursor) = editor.window(Screen::columns() - PROMPT.len());
            rows.push(format!("{PROMPT}{text}"));
            PROMPT.len() + cursor
        });
        self.screen.draw(rows, cursor);
    }
}
