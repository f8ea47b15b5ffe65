//! Downloading one model. The file is called `NAME.gguf.part` until it is whole and its checksum is checked, and a
//! download that breaks off is resumed.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use ring::digest::{Context, SHA256};
use rustix::fs::{FlockOperation, flock};

use crate::base::files;
use crate::net::download::{self, Download};
use crate::net::http::HttpError;
use crate::providers::gguf::{MAGIC, MB};

/// The download is given up after this many tries in a row that get no further than an earlier one.
const MOST_STALLED_TRIES: u32 = 3;
const PAUSE: Duration = Duration::from_millis(500);
/// Disk space that is left free, so that the gate and the database can still write.
const RESERVE: u64 = 16 * MB;
const RESUME: &str = "and run this again; it goes on where it stopped, if the server allows";

/// Is called with the stage, like "fetching", the bytes done, and the total if it is known.
pub type OnProgress<'a> = &'a mut dyn FnMut(&str, u64, Option<u64>);

/// The checksum of a model file that is now on the disk.
pub struct ModelChecksum {
    pub sha256: String,
    /// Whether there was a checksum to compare it with.
    pub verified: bool,
}

/// Why one try at a download failed.
enum FetchError {
    /// Another try may get further.
    Temporary(String),
    Permanent(String),
}

impl From<HttpError> for FetchError {
    fn from(error: HttpError) -> Self {
        match error {
            HttpError::Tls(explanation) => Self::Permanent(explanation),
            HttpError::Unreachable(cause) => {
                Self::Temporary(format!("the server cannot be reached ({cause})"))
            }
            HttpError::Broken(cause) => Self::Temporary(format!("the connection broke ({cause})")),
            HttpError::TimedOut | HttpError::Cancelled => {
                Self::Temporary("the server fell silent".into())
            }
        }
    }
}

/// An error of the disk. Those of the network come as `HttpError`.
impl From<io::Error> for FetchError {
    fn from(error: io::Error) -> Self {
        Self::Permanent(format!(
            "it cannot be saved ({error}); free some space or check the folder, {RESUME}"
        ))
    }
}

/// A download in progress.
struct PartialFile<'a> {
    url: &'a str,
    file: File,
    path: PathBuf,
    /// Holds the [`Self::identity`] of the server's file, so that a later run resumes only the same file.
    identity_file: PathBuf,
    /// The SHA-256 that the user or the server gave.
    expected: Option<String>,
}

/// Downloads `url` to `target`. `expected` is the SHA-256 that the user gave.
pub fn fetch(
    url: &str,
    target: &Path,
    expected: Option<String>,
    on_progress: OnProgress,
) -> Result<ModelChecksum, String> {
    let path = target.with_extension("gguf.part");
    let identity_file = target.with_extension("gguf.source");
    let file = File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(&path);
    let file = file.map_err(|error| {
        format!(
            "{} cannot be written ({error}); check the folder",
            path.display()
        )
    })?;
    files::inherit_owner(&path);
    flock(&file, FlockOperation::NonBlockingLockExclusive)
        .map_err(|_| "another `pinward model pull` is fetching it; wait for that one")?;
    let mut part = PartialFile {
        url,
        file,
        path,
        identity_file,
        expected,
    };
    let result = part
        .complete(on_progress)
        .and_then(|()| part.finish(target, on_progress));
    if result.is_ok() || part.length() == 0 {
        let _ = fs::remove_file(&part.path);
        let _ = fs::remove_file(&part.identity_file);
    }
    result.map_err(|fault| match fault {
        FetchError::Temporary(cause) => format!("{cause}; check the network, {RESUME}"),
        FetchError::Permanent(text) => text,
    })
}

impl PartialFile<'_> {
    fn length(&self) -> u64 {
        self.file.metadata().map_or(0, |file| file.len())
    }

    /// Downloads the rest of the file, trying again after temporary errors.
    fn complete(&mut self, on_progress: OnProgress) -> Result<(), FetchError> {
        let (mut furthest, mut stalled_tries) = (self.length(), 0);
        loop {
            let result = self
                .open()
                .and_then(|download| self.receive(download, on_progress));
            stalled_tries = if self.length() > furthest {
                0
            } else {
                stalled_tries + 1
            };
            furthest = furthest.max(self.length());
            if stalled_tries == MOST_STALLED_TRIES
                || !matches!(result, Err(FetchError::Temporary(_)))
            {
                return result;
            }
            std::thread::sleep(PAUSE * stalled_tries);
        }
    }

    /// Asks the server for the rest of the file. If the download cannot be resumed safely, asks for all of it.
    fn open(&self) -> Result<Download, FetchError> {
        // Ask for our last byte again, so that the range is valid even if the download is already complete.
        let from = self.length().saturating_sub(1);
        let mut download = download::open(self.url, from)?;
        // With no checksum and no version, the halves of two different files could be joined unnoticed.
        let can_tell =
            self.expected.is_some() || download.sha256.is_some() || download.version.is_some();
        let is_same = || {
            can_tell
                && files::read_text(&self.identity_file)
                    .is_ok_and(|saved| saved == self.identity(&download))
        };
        if download.status == 416 || download.start > 0 && !(download.start <= from && is_same()) {
            download = download::open(self.url, 0)?;
        }
        let status = download.status;
        let refusal = |remedy| {
            Err(FetchError::Permanent(format!(
                "the server answered HTTP {status}; {remedy}"
            )))
        };
        match status {
            200 | 206 if download.start <= from => Ok(download),
            401 | 403 => refusal(
                "the file may need a login, so fetch it by other means into the models folder",
            ),
            511 => refusal("log in to this network first"),
            408 | 429 | 500.. => Err(FetchError::Temporary(format!(
                "the server answered HTTP {status}"
            ))),
            _ => refusal("check the address"),
        }
    }

    /// What tells the server's file from any other: its checksum, version or address, and its size.
    fn identity(&self, download: &Download) -> String {
        let place = || {
            download::parse_address(self.url)
                .map(|place| place.to_string())
                .unwrap_or_default()
        };
        let version = download
            .sha256
            .clone()
            .or_else(|| download.version.clone())
            .unwrap_or_else(place);
        format!("{version} {}", download.total.unwrap_or(0))
    }

    fn receive(
        &mut self,
        mut download: Download,
        on_progress: OnProgress,
    ) -> Result<(), FetchError> {
        let mut done = download.start;
        let total = download.total;
        let mut buffer = Vec::new();
        let identity = self.identity(&download);
        let mut read =
            |most, buffer: &mut Vec<u8>| download.body.by_ref().take(most).read_to_end(buffer);
        if done == 0 {
            // Check this before truncating the file, so that a network's login page does not wipe what was fetched.
            read(4, &mut buffer).map_err(HttpError::from)?;
            if buffer != MAGIC {
                let text = "the server sent something that is no GGUF model; check the address, and any login page on \
                            this network";
                return Err(FetchError::Permanent(text.into()));
            }
        }
        self.check_room(total.unwrap_or(0).saturating_sub(self.length()))?;
        self.file.set_len(done)?;
        fs::write(&self.identity_file, identity)?;
        self.expected = self.expected.take().or(download.sha256);
        loop {
            // An error is handled last, so that the bytes that came before it are saved.
            let result = read(64 * 1024, &mut buffer);
            // Check for each piece too, since the size may be unknown and other programs write to the disk.
            self.check_room(buffer.len() as u64)?;
            self.file.write_all(&buffer)?;
            done += buffer.len() as u64;
            buffer.clear();
            on_progress("fetching", done, total);
            match result.map_err(HttpError::from)? {
                0 if total.is_some_and(|total| done < total) => {
                    return Err(FetchError::Temporary("it ended early".into()));
                }
                0 => return Ok(()),
                _ => {}
            }
        }
    }

    fn check_room(&self, bytes: u64) -> Result<(), FetchError> {
        // Some file systems report no size at all.
        let disk = rustix::fs::fstatvfs(&self.file)
            .ok()
            .filter(|disk| disk.f_blocks > 0);
        let free = disk.map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize));
        match bytes
            .saturating_add(RESERVE)
            .saturating_sub(free)
            .div_ceil(MB)
        {
            0 => Ok(()),
            short => Err(FetchError::Permanent(format!(
                "the disk lacks at least {short} MB; free some space, {RESUME}"
            ))),
        }
    }

    /// Checks the checksum, and gives the file its final name.
    fn finish(&self, target: &Path, on_progress: OnProgress) -> Result<ModelChecksum, FetchError> {
        self.file.sync_all()?;
        let sha256 = checksum(&self.file, on_progress)?;
        if let Some(expected) = self
            .expected
            .as_ref()
            .filter(|expected| **expected != sha256)
        {
            self.file.set_len(0)?;
            return Err(FetchError::Permanent(format!(
                "its SHA-256 checksum is {sha256} and should be {expected}, so it was deleted; run this again"
            )));
        }
        fs::rename(&self.path, target)?;
        Ok(ModelChecksum {
            sha256,
            verified: self.expected.is_some(),
        })
    }
}

/// The file's SHA-256, in hexadecimal.
pub fn checksum(mut file: &File, on_progress: OnProgress) -> io::Result<String> {
    let total = file.metadata()?.len();
    let mut sum = Context::new(&SHA256);
    let mut buffer = Vec::new();
    let mut done = 0;
    file.rewind()?;
    while file.take(64 * 1024).read_to_end(&mut buffer)? > 0 {
        sum.update(&buffer);
        done += buffer.len() as u64;
        buffer.clear();
        on_progress("checking", done, Some(total));
    }
    Ok(crate::base::text::hex(sum.finish().as_ref()))
}
