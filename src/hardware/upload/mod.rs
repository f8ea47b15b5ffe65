//! Putting a program on an Arduino through its bootloader.
//!
//! It takes two steps, so that a bad file or a sketch that does not compile is refused before the board is touched:
//! [`FlashImage::prepare`], then [`FlashImage::upload`].

mod bootloader;
mod compiler;
mod firmware;
mod folder;
#[cfg(test)]
mod fuzz;
mod hex;
mod sketch;
mod stk500v1;
mod stk500v2;
#[cfg(test)]
mod tests;
mod transfer;

use std::fmt;
use std::path::Path;

use super::boards::{Board, UploadSettings};
use crate::base::cancel::{Cancel, Cancelled};
use crate::base::files;

const PORTABLE_SKETCH: &str = "firmware/sketch/Pinward/Pinward.ino";
/// The HEX of a full megabyte of flash, in the usual rows of 16 bytes, is under 3 MB.
const LARGEST_FILE: usize = 4 << 20;

/// Where the program to upload comes from.
#[derive(Clone, Copy, Debug)]
pub enum ProgramSource<'a> {
    /// Pinward's own, which is inside this binary.
    Firmware,
    /// An Intel HEX file, an `.ino` file, or a sketch's folder.
    File(&'a Path),
    /// The text of a sketch.
    Source(&'a str),
    /// The [`FlashImage::bytes`] that another process prepared.
    Bytes(&'a [u8]),
}

/// The step that an upload is at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UploadStage {
    Connecting,
    Writing,
    Verifying,
}

/// How far an upload has got, in bytes of the program. Writing and verifying each end with `done == total`. A second
/// try starts over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UploadProgress {
    pub stage: UploadStage,
    pub done: usize,
    pub total: usize,
}

/// Why a program is not on the board. The texts are worded for a person, or a model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum UploadError {
    /// The compiler's complaints about the sketch, one to a line.
    Sketch(String),
    /// It failed before anything was written, so the board's program is as it was.
    Refused(String),
    /// Writing had begun. The board idles, driving no pin, until an upload succeeds.
    Incomplete(String),
    /// It was cancelled before anything was written. After that, cancelling gives `Incomplete`.
    Cancelled,
}

impl fmt::Display for UploadError {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Sketch(complaints) => write!(to, "the sketch does not compile:\n{complaints}"),
            Self::Refused(cause) => to.write_str(cause),
            Self::Incomplete(cause) => write!(
                to,
                "{cause}; the board may have no program now, so upload again"
            ),
            Self::Cancelled => to.write_str("cancelled; the board's program is unchanged"),
        }
    }
}

impl From<Cancelled> for UploadError {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}

/// A program that is known to fit its board.
#[derive(Debug)]
pub struct FlashImage {
    /// From address 0, with `0xff` in the gaps. Never empty.
    bytes: Vec<u8>,
    target: UploadSettings,
    title: String,
    is_firmware: bool,
}

impl FlashImage {
    /// Reads or compiles the program. Compiling can take minutes on a small board.
    pub fn prepare(
        board: &Board,
        program: ProgramSource,
        cancel: &Cancel,
    ) -> Result<Self, UploadError> {
        let title = &board.title;
        let no_image = || {
            UploadError::Refused(format!(
                "Pinward's built-in firmware does not run on the {title}; upload the portable sketch, \
                 {PORTABLE_SKETCH} in Pinward's source, with {}",
                if board.upload.is_some() {
                    "`pinward flash NAME FILE`"
                } else {
                    "the Arduino IDE or arduino-cli"
                }
            ))
        };
        let target = board.upload.clone().ok_or_else(|| match program {
            ProgramSource::Firmware => no_image(),
            _ => UploadError::Refused(format!(
                "Pinward cannot flash the {title}; use the Arduino IDE or arduino-cli"
            )),
        })?;
        let is_firmware = matches!(program, ProgramSource::Firmware);
        let (name, text) = match program {
            ProgramSource::Bytes(bytes) if (1..=target.flash_bytes).contains(&bytes.len()) => {
                return Ok(Self {
                    bytes: bytes.into(),
                    target,
                    title: title.clone(),
                    is_firmware,
                });
            }
            ProgramSource::Bytes(_) => {
                return Err(UploadError::Refused(format!(
                    "the program does not fit the {title}; restart the daemon"
                )));
            }
            ProgramSource::Firmware if target.firmware => {
                ("the built-in firmware".into(), firmware::hex_file().into())
            }
            ProgramSource::Firmware => return Err(no_image()),
            ProgramSource::File(path) if !sketch::is_sketch(path) => {
                (path.display().to_string(), read(path)?)
            }
            ProgramSource::File(path) => (
                "the compiled sketch".into(),
                sketch::compile_file(board, path, cancel)?,
            ),
            ProgramSource::Source(text) => (
                "the compiled sketch".into(),
                sketch::compile_text(board, text, cancel)?,
            ),
        };
        let bytes = hex::parse(&text, target.flash_bytes)
            .map_err(|flaw| UploadError::Refused(format!("{name}: {flaw}")))?;
        Ok(Self {
            bytes,
            target,
            title: title.clone(),
            is_firmware,
        })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn is_firmware(&self) -> bool {
        self.is_firmware
    }

    /// In bytes of flash.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// Resets the board, checks its chip, writes the program, reads it back and starts it. If a `SerialLink` holds the
    /// port, call this inside its `lend_port`.
    pub fn upload(
        &self,
        port: &Path,
        cancel: &Cancel,
        progress: &mut dyn FnMut(UploadProgress),
    ) -> Result<(), UploadError> {
        transfer::run(self, port, cancel, progress)
    }
}

fn read(path: &Path) -> Result<Vec<u8>, UploadError> {
    let name = path.display();
    let unreadable =
        |error| UploadError::Refused(format!("cannot read {name}: {error}; check the path"));
    // Opening a serial port that was given by mistake would reset its board, and opening a pipe would hang.
    if !path.metadata().map_err(unreadable)?.is_file() {
        return Err(UploadError::Refused(format!(
            "{name} is not a file; give a .hex or an .ino file"
        )));
    }
    let bytes = files::read_start(path, LARGEST_FILE + 1).map_err(unreadable)?;
    if bytes.len() > LARGEST_FILE {
        return Err(UploadError::Refused(format!(
            "{name} is over 4 MiB, too large for any board; check the path"
        )));
    }
    Ok(bytes)
}
