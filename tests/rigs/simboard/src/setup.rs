//! A board that is not plugged in.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use ihex::Record;
use tempfile::TempDir;

use crate::{Board, Model, toolchain};

/// Describes a board, for when [`Board::blank`] and [`Board::running`] are not enough.
pub struct Setup {
    pub(crate) model: Model,
    pub(crate) folder: TempDir,
    pub(crate) port: PathBuf,
    application: Option<PathBuf>,
    bootloader: bool,
    auto_reset: bool,
}

impl Setup {
    pub fn new(model: Model) -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let port = folder.path().join("ttyBoard");
        Self {
            model,
            folder,
            port,
            application: None,
            bootloader: true,
            auto_reset: true,
        }
    }

    /// Puts a program in flash. `hex` is the text of an Intel HEX file.
    pub fn application(mut self, hex: &str) -> Self {
        let file = self.folder.path().join("application.hex");
        fs::write(&file, hex).expect("a temporary file");
        self.application = Some(file);
        self
    }

    /// Makes the port's symlink at `path`, which must not exist, rather than in a temporary folder.
    pub fn port_at(self, path: &Path) -> Self {
        Self {
            port: path.into(),
            ..self
        }
    }

    /// The application then starts at once after a reset.
    pub fn without_bootloader(self) -> Self {
        Self {
            bootloader: false,
            ..self
        }
    }

    /// As a board whose reset trace is cut: opening the port leaves it running.
    pub fn without_auto_reset(self) -> Self {
        Self {
            auto_reset: false,
            ..self
        }
    }

    /// Where the port will appear.
    pub fn port(&self) -> &Path {
        &self.port
    }

    pub fn plug_in(self) -> Board {
        let mut command = Command::new(toolchain::simulator());
        command
            .args(["-m", self.model.chip(), "-l"])
            .arg(&self.port);
        if self.bootloader {
            command.arg("-b").arg(toolchain::bootloader(self.model));
        }
        if let Some(file) = &self.application {
            command.arg("-a").arg(file);
        }
        if !self.auto_reset {
            command.arg("-n");
        }
        Board::start(self, command)
    }

    pub(crate) fn with_flash(self, flash: &[u8]) -> Self {
        let mut records = Vec::new();
        for (upper, bank) in (0..).zip(flash.chunks(0x1_0000)) {
            records.push(Record::ExtendedLinearAddress(upper));
            let rows = (0..=u16::MAX).step_by(128).zip(bank.chunks(128));
            records.extend(rows.map(|(offset, row)| Record::Data {
                offset,
                value: row.into(),
            }));
        }
        records.push(Record::EndOfFile);
        self.application(
            &ihex::create_object_file_representation(&records).expect("well-formed records"),
        )
    }
}
