//! Getting one model onto the disk. It grows as `NAME.part`, and takes its name only when it is whole and checked.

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

/// Tries in a row that get no further than an earlier one.
const FRUITLESS: u32 = 3;
const PAUSE: Duration = Duration::from_millis(500);
/// Left free, so that the gate and the database can still write.
const RESERVE: u64 = 16 * MB;
const RESUME: &str = "and run this again; it goes on where it stopped, if the server allows";

/// Takes what is being done, and how many bytes of how many.
pub type Meter<'a> = &'a mut dyn FnMut(&str, u64, Option<u64>);

pub struct Fetched {
    pub sha256: String,
    /// Whether there was a checksum to compare it with.
    pub verified: bool,
}

enum Fault {
    /// Another try may get further.
    Passing(String),
    Lasting(String),
}

impl From<HttpError> for Fault {
    fn from(error: HttpError) -> Self {
        match error {
            HttpError::Tls(explanation) => Self::Lasting(explanation),
            HttpError::Unreachable(cause) => {
                Self::Passing(format!("the server cannot be reached ({cause})"))
            }
            HttpError::Broken(cause) => Self::Passing(format!("the connection broke ({cause})")),
            HttpError::TimedOut | HttpError::Cancelled => {
                Self::Passing("the server fell silent".into())
            }
        }
    }
}

/// Of the disk.
impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Lasting(format!(
            "it cannot be saved ({error}); free some space or check the folder, {RESUME}"
        ))
    }
}

struct Part<'a> {
    url: &'a str,
    file: File,
    path: PathBuf,
    /// Says which file the part is the start of.
    label: PathBuf,
    expected: Option<String>,
}

pub fn fetch(
    url: &str,
    target: &Path,
    expected: Option<String>,
    meter: Meter,
) -> Result<Fetched, String> {
    let (path, label) = (
        target.with_extension("gguf.part"),
        target.with_extension("gguf.source"),
    );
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
    let mut part = Part {
        url,
        file,
        path,
        label,
        expected,
    };
    let result = part
        .complete(meter)
        .and_then(|()| part.finish(target, meter));
    if result.is_ok() || part.length() == 0 {
        let _ = [&part.path, &part.label].map(fs::remove_file);
    }
    result.map_err(|fault| match fault {
        Fault::Passing(cause) => format!("{cause}; check the network, {RESUME}"),
        Fault::Lasting(text) => text,
    })
}

impl Part<'_> {
    fn length(&self) -> u64 {
        self.file.metadata().map_or(0, |file| file.len())
    }

    fn complete(&mut self, meter: Meter) -> Result<(), Fault> {
        let (mut furthest, mut fruitless) = (self.length(), 0);
        loop {
            let result = self
                .open()
                .and_then(|download| self.receive(download, meter));
            fruitless = if self.length() > furthest {
                0
            } else {
                fruitless + 1
            };
            furthest = furthest.max(self.length());
            if fruitless == FRUITLESS || !matches!(result, Err(Fault::Passing(_))) {
                return result;
            }
            std::thread::sleep(PAUSE * fruitless);
        }
    }

    /// An answer that continues the part, or else one that starts the file.
    fn open(&self) -> Result<Download, Fault> {
        // From the last byte that we have, so that even a whole part asks for a range that exists.
        let from = self.length().saturating_sub(1);
        let mut download = download::open(self.url, from)?;
        // With none of these, the halves of two files could be joined and nothing would show it.
        let can_tell =
            self.expected.is_some() || download.sha256.is_some() || download.version.is_some();
        let is_same = || {
            can_tell
                && files::read_text(&self.label)
                    .is_ok_and(|label| label == self.identity(&download))
        };
        if download.status == 416 || download.start > 0 && !(download.start <= from && is_same()) {
            download = download::open(self.url, 0)?;
        }
        let status = download.status;
        let refusal = |remedy| {
            Err(Fault::Lasting(format!(
                "the server answered HTTP {status}; {remedy}"
            )))
        };
        match status {
            200 | 206 if download.start <= from => Ok(download),
            401 | 403 => refusal(
                "the file may need a login, so fetch it by other means into the models folder",
            ),
            511 => refusal("log in to this network first"),
            408 | 429 | 500.. => Err(Fault::Passing(format!("the server answered HTTP {status}"))),
            _ => refusal("check the address"),
        }
    }

    fn identity(&self, download: &Download) -> String {
        let place = || {
            download::place(self.url)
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

    fn receive(&mut self, mut download: Download, meter: Meter) -> Result<(), Fault> {
        let (mut done, total, mut buffer) = (download.start, download.total, Vec::new());
        let identity = self.identity(&download);
        let mut read =
            |most, buffer: &mut Vec<u8>| download.body.by_ref().take(most).read_to_end(buffer);
        if done == 0 {
            // Before the part is touched: a login page must not cost what has been fetched.
            read(4, &mut buffer).map_err(HttpError::from)?;
            if buffer != MAGIC {
                let text = "the server sent something that is no GGUF model; check the address, and any login page on \
                            this network";
                return Err(Fault::Lasting(text.into()));
            }
        }
        self.check_room(total.unwrap_or(0).saturating_sub(self.length()))?;
        self.file.set_len(done)?;
        fs::write(&self.label, identity)?;
        self.expected = self.expected.take().or(download.sha256);
        loop {
            // What came before a break is kept too.
            let result = read(64 * 1024, &mut buffer);
            // Again, since the size may be unknown, and others write too.
            self.check_room(buffer.len() as u64)?;
            self.file.write_all(&buffer)?;
            done += buffer.len() as u64;
            buffer.clear();
            meter("fetching", done, total);
            match result.map_err(HttpError::from)? {
                0 if total.is_some_and(|total| done < total) => {
                    return Err(Fault::Passing("it ended early".into()));
                }
                0 => return Ok(()),
                _ => {}
            }
        }
    }

    fn check_room(&self, bytes: u64) -> Result<(), Fault> {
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
            short => Err(Fault::Lasting(format!(
                "the disk lacks at least {short} MB; free some space, {RESUME}"
            ))),
        }
    }

    fn finish(&self, target: &Path, meter: Meter) -> Result<Fetched, Fault> {
        self.file.sync_all()?;
        let sha256 = checksum(&self.file, meter)?;
        if let Some(expected) = self
            .expected
            .as_ref()
            .filter(|expected| **expected != sha256)
        {
            self.file.set_len(0)?;
            return Err(Fault::Lasting(format!(
                "its SHA-256 checksum is {sha256} and should be {expected}, so it was deleted; run this again"
            )));
        }
        fs::rename(&self.path, target)?;
        Ok(Fetched {
            sha256,
            verified: self.expected.is_some(),
        })
    }
}

pub fn checksum(mut file: &File, meter: Meter) -> io::Result<String> {
    let (mut sum, mut buffer, mut done, total) =
        (Context::new(&SHA256), Vec::new(), 0, file.metadata()?.len());
    file.rewind()?;
    while file.take(64 * 1024).read_to_end(&mut buffer)? > 0 {
        sum.update(&buffer);
        done += buffer.len() as u64;
        buffer.clear();
        meter("checking", done, Some(total));
    }
    Ok(crate::base::text::hex(sum.finish().as_ref()))
}
