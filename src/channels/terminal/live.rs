//! The chat on a terminal: the reply as it streams, a spinner, and a line that can be edited all the while.

use std::fs::File;
use std::io::{self, Write, stdin};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::termios::{
    LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr,
};

use super::editor::{HISTORY_KEPT, LineEditor};
use super::screen::{BOLD, DIM, Screen, paint};
use super::{SPINNER_STEP, TerminalInput, TerminalView};
use crate::agent::is_urgent;
use crate::base::clock::Moment;
use crate::base::files;
use crate::base::message::{Outcome, Progress};
use crate::base::secrets::scrub_message;
use crate::base::text::one_line;
use crate::language::Languages;
use crate::messages::console;
use crate::policy::codes;

const PROMPT: &str = "> ";
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];

struct KeyboardInput {
    editor: LineEditor,
    history: PathBuf,
    languages: Arc<Languages>,
    /// The terminal's settings from before, to put back at the end.
    modes: Termios,
}

/// Whether a line may go into the history's file. One with a secret may not, nor one with six digits, since this process
/// cannot tell a one-time code from any other.
fn may_be_saved(line: &str) -> bool {
    !line.trim().is_empty()
        && codes::candidates(line).next().is_none()
        && scrub_message(line) == line
}

/// Reads the history's file, and trims it. Errors are ignored, as the history is only a convenience.
fn load_history(file: &Path) -> Vec<String> {
    let Ok(text) = files::read_text(file) else {
        return Vec::new();
    };
    let mut lines: Vec<String> = text
        .lines()
        .map(one_line)
        .filter(|line| may_be_saved(line))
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

/// The view for a person at a terminal.
pub struct LiveView {
    screen: Screen,
    keyboard: Option<KeyboardInput>,
    draft: String,
    /// What the reply waits for, and since when.
    waiting: Option<(String, Moment)>,
}

impl LiveView {
    /// A view that shows the reply to one message, and reads no keys.
    pub fn watching() -> Self {
        Self {
            screen: Screen::default(),
            keyboard: None,
            draft: String::new(),
            waiting: None,
        }
    }

    /// A view with a line editor. The terminal is in raw mode until the view is dropped.
    pub fn editing(history: PathBuf, languages: Arc<Languages>) -> io::Result<Self> {
        let modes = tcgetattr(stdin())?;
        let mut raw = modes.clone();
        // Without ISIG, Ctrl-C stops the reply and not the process, and Ctrl-Z cannot freeze a running timer.
        raw.local_modes -=
            LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG | LocalModes::IEXTEN;
        raw.special_codes[SpecialCodeIndex::VMIN] = 1;
        raw.special_codes[SpecialCodeIndex::VTIME] = 0;
        tcsetattr(stdin(), OptionalActions::Now, &raw)?;
        let earlier = load_history(&history);
        let mut live = Self::watching();
        live.keyboard = Some(KeyboardInput {
            editor: LineEditor::with_history(earlier),
            history,
            languages,
            modes,
        });
        Ok(live)
    }

    fn spinner(&self) -> Option<String> {
        let (what, since) = self.waiting.as_ref()?;
        let waited = Moment::now().since(*since);
        let frame = SPINNER
            .get((waited.as_millis() / SPINNER_STEP.as_millis()) as usize % SPINNER.len())?;
        let text = console::waiting(*frame, what, waited.as_secs());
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
        // The line is saved now. Writing the whole history at the end would put back lines that were erased meanwhile,
        // with a forgotten note. A stop is not saved, as it must not wait for the disk.
        if let Some(keyboard) = &self.keyboard
            && may_be_saved(line)
            && !is_urgent(line, &keyboard.languages)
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
                .map(|row| paint(BOLD, row))
                .collect(),
        );
    }

    fn progress(&mut self, progress: Progress) {
        match progress {
            Progress::Draft(text) => self.draft = text,
            Progress::Waiting(what) | Progress::Notice(what) => {
                let since = self
                    .waiting
                    .take()
                    .map_or_else(Moment::now, |(_, since)| since);
                self.waiting = Some((what, since));
            }
        }
    }

    fn reply(&mut self, outcome: &Outcome, aside: bool) {
        if !aside {
            self.draft = String::new();
            self.waiting = None;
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
