//! The audit log on disk. New entries are appended to `audit.log`, and when that is full it is folded into `audit.log.1`.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use crate::base::files;
use crate::base::shares::Shares;

/// Of each of the two files.
const LARGEST_FILE: usize = 512 * 1024;
/// What refusals may keep in the older file when other entries would fill it.
const FOR_REFUSALS: usize = LARGEST_FILE / 8;

fn older(path: &Path) -> PathBuf {
    path.with_extension("log.1")
}

/// Both files with their lengths, as they stood at one moment.
pub struct Snapshot(Vec<(File, u64)>);

impl Snapshot {
    pub fn of(path: &Path) -> Self {
        let open = |path: &Path| {
            // Opening a pipe could wait for ever.
            let length = fs::metadata(path)
                .ok()
                .filter(|found| found.is_file())?
                .len();
            Some((File::open(path).ok()?, length.min(16 * LARGEST_FILE as u64)))
        };
        Self([&older(path), path].into_iter().filter_map(open).collect())
    }

    /// Oldest first, and from the start at each call.
    pub fn lines(&self) -> impl Iterator<Item = Vec<u8>> {
        self.0.iter().flat_map(|(file, length)| {
            let mut file = file;
            let length = file.rewind().map_or(0, |()| *length);
            BufReader::new(file.take(length))
                .split(b'\n')
                .map_while(Result::ok)
        })
    }
}

/// Not synced: the kernel gathers the writes of some seconds into one, and a power cut may lose those.
pub fn append(path: &Path, lines: &str) -> io::Result<()> {
    if fs::metadata(path).is_ok_and(|file| file.len() + lines.len() as u64 > LARGEST_FILE as u64) {
        fold_into_older(path)?;
    }
    let mut file = OpenOptions::new()
        .read(true)
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)?;
    let mut last = [b'\n'];
    match file.metadata()?.len().checked_sub(1) {
        Some(end) => file.read_exact_at(&mut last, end)?,
        None => files::inherit_owner(path),
    }
    // A line that a crash has torn must not take the next one with it.
    file.write_all(
        [if last == [b'\n'] { "" } else { "\n" }, lines]
            .concat()
            .as_bytes(),
    )
}

/// Whether the line is a refusal, and whose entry it is.
fn classify(line: &[u8]) -> Option<(bool, String)> {
    let entry: Json = serde_json::from_slice(line).ok()?;
    Some((entry["kind"] == "refusal", entry["who"].as_str()?.into()))
}

/// Keeps what one file holds of the two. Refusals give way first, and then whoever has the most entries.
fn fold_into_older(path: &Path) -> io::Result<()> {
    let both = Snapshot::of(path);
    let entries = || {
        both.lines()
            .filter_map(|line| classify(&line).map(|class| (class, line)))
    };
    let (mut refusals, mut others) = (Shares::default(), Shares::default());
    for ((is_refusal, who), line) in entries() {
        if is_refusal {
            &mut refusals
        } else {
            &mut others
        }
        .add(&who, line.len() + 1);
    }
    let (refused, rest) = (refusals.total(), others.total());
    let kept_refusals = refused.min(LARGEST_FILE.saturating_sub(rest).max(FOR_REFUSALS));
    let mut refusals = refusals.evict(refused - kept_refusals);
    let mut others = others.evict((rest + kept_refusals).saturating_sub(LARGEST_FILE));
    files::replace_by(&older(path), &mut |draft| {
        let mut file = BufWriter::new(
            OpenOptions::new()
                .write(true)
                .create_new(true)
                .mode(0o600)
                .open(draft)?,
        );
        files::inherit_owner(draft);
        for ((is_refusal, who), mut line) in entries() {
            line.push(b'\n');
            let eviction = if is_refusal {
                &mut refusals
            } else {
                &mut others
            };
            if !eviction.takes(&who, line.len()) {
                file.write_all(&line)?;
            }
        }
        file.flush()
    })?;
    fs::remove_file(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(kind: &str, who: &str) -> String {
        format!(
            "{}\n",
            serde_json::json!({"kind": kind, "who": who, "text": "x".repeat(500)})
        )
    }

    #[test]
    fn a_torn_line_spoils_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("audit.log");
        fs::write(&path, "{\"torn").unwrap();
        append(&path, "{}\n").unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "{\"torn\n{}\n");
    }

    #[test]
    fn the_files_stay_bounded_and_a_flood_pushes_out_only_its_own() {
        let (owner, member) = ("terminal/default (owner)", "mqtt/kitchen (member)");
        for flood in [
            line("refusal", owner),
            line("refusal", "mqtt/x (guest)"),
            line("change", "mqtt/x (member)"),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let (path, earlier) = (
                folder.path().join("audit.log"),
                line("change", owner) + &line("change", member),
            );
            append(&path, &earlier.repeat(100)).unwrap();
            (0..30).for_each(|_| append(&path, &flood.repeat(200)).unwrap());
            let sizes: Vec<u64> = files::entries(folder.path())
                .iter()
                .map(|it| it.metadata().unwrap().len())
                .collect();
            assert!(
                sizes.len() == 2 && sizes.iter().all(|size| *size <= LARGEST_FILE as u64),
                "{sizes:?}"
            );
            assert!(
                fs::read_to_string(older(&path))
                    .unwrap()
                    .starts_with(&earlier.repeat(100)),
                "{flood}"
            );
        }
    }
}
