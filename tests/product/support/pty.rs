//! A terminal emulator on a real pseudo-terminal: tests type into it and read its screen.

use std::fs::File;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

use super::{Process, wait_for};

const ROWS: u16 = 50;
const COLUMNS: u16 = 100;

/// A pseudo-terminal, and the screen that a person would see on it.
pub struct Terminal {
    /// The device that a program opens.
    pub path: PathBuf,
    keyboard: File,
    /// Held, so that the line stays up between programs.
    line: File,
    emulator: Arc<Mutex<vt100::Parser>>,
}

impl Terminal {
    pub fn new() -> Self {
        let master =
            openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        tcsetwinsize(
            &master,
            Winsize {
                ws_row: ROWS,
                ws_col: COLUMNS,
                ws_xpixel: 0,
                ws_ypixel: 0,
            },
        )
        .unwrap();
        let path = PathBuf::from(ptsname(&master, Vec::new()).unwrap().into_string().unwrap());
        let flags =
            rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC;
        let line = File::from(rustix::fs::open(&path, flags, 0.into()).unwrap());
        let keyboard = File::from(master);
        let emulator = Arc::new(Mutex::new(vt100::Parser::new(ROWS, COLUMNS, 0)));
        let (mut output, screen) = (keyboard.try_clone().unwrap(), emulator.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                screen.lock().unwrap().process(&buffer[..length]);
            }
        });
        Self {
            path,
            keyboard,
            line,
            emulator,
        }
    }

    pub fn run(&self, mut command: Command) -> Process {
        let line = || self.line.try_clone().unwrap();
        Process::adjusted(command.env("TERM", "xterm"), |command| {
            command.stdin(line()).stdout(line()).stderr(line());
        })
    }

    pub fn press(&self, keys: impl AsRef<[u8]>) {
        (&self.keyboard).write_all(keys.as_ref()).unwrap();
    }

    pub fn screen(&self) -> String {
        self.emulator.lock().unwrap().screen().contents()
    }

    /// Waits until the screen shows `text` this many times.
    #[track_caller]
    pub fn expect_times(&self, count: usize, text: &str) -> String {
        let shown = || Some(self.screen()).filter(|screen| screen.matches(text).count() >= count);
        wait_for(
            || format!("{count} of {text:?} on:\n{}", self.screen()),
            shown,
        )
    }

    #[track_caller]
    pub fn expect(&self, text: &str) -> String {
        self.expect_times(1, text)
    }

    pub fn is_coloured(&self, text: &str) -> bool {
        let emulator = self.emulator.lock().unwrap();
        let cells = (0..ROWS).flat_map(|row| (0..COLUMNS).map(move |column| (row, column)));
        let mut cells = cells.filter_map(|(row, column)| emulator.screen().cell(row, column));
        cells.any(|cell| cell.contents() == text && cell.fgcolor() != vt100::Color::Default)
    }

    /// Whether line editing, echo and Ctrl-C are on, as a shell expects when a program ends.
    pub fn is_cooked(&self) -> bool {
        tcgetattr(&self.line)
            .unwrap()
            .local_modes
            .contains(LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG)
    }
}
