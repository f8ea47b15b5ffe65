//! Writing small files so that they survive a power cut, and reading what may be missing or far too large.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, lchown};
use std::path::{Path, PathBuf};

/// For any file that has no limit of its own. The largest that we write ourselves is a backlog of reports.
const LARGEST_MIB: usize = 8;

/// The first `bytes` bytes, or all of a shorter file. To enforce a limit, ask for one more.
pub fn read_start(path: &Path, bytes: usize) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path)?
        .take(bytes as u64)
        .read_to_end(&mut start)?;
    Ok(start)
}

/// The paths in a folder, in the order of their names. A folder that cannot be read has none.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    super::sort::sort(&mut paths);
    paths
}

/// All of a plain file of up to `most_mib`. A pipe or a device is not opened, since that could wait for ever.
pub fn read_up_to(path: &Path, most_mib: usize) -> io::Result<Vec<u8>> {
    let (found, most) = (fs::metadata(path)?, most_mib << 20);
    if !found.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    if found.len() <= most as u64 {
        // The length is checked again, because the file may be growing.
        let bytes = read_start(path, most + 1)?;
        if bytes.len() <= most {
            return Ok(bytes);
        }
    }
    Err(io::Error::other(format!(
        "it is over the limit of {most_mib} MiB"
    )))
}

/// As [`read_up_to`], with the usual limit.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    read_up_to(path, LARGEST_MIB)
}

pub fn read_text(path: &Path) -> io::Result<String> {
    String::from_utf8(read(path)?).map_err(|_| io::Error::other("it is not UTF-8 text"))
}

/// After a crash at any point, `path` holds either its old contents or all of the new ones.
pub fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let draft = path.with_extension("tmp");
    let written = File::create(&draft)
        .and_then(|mut file| file.write_all(contents).and_then(|()| file.sync_all()));
    if let Err(error) = written.and_then(|()| fs::rename(&draft, path)) {
        let _ = fs::remove_file(&draft);
        return Err(error);
    }
    path.parent()
        .map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}

/// As [`replace`], for a file that is too large to hold, or in a folder that is not ours. `write` is given a free name.
pub fn replace_by(path: &Path, write: &mut dyn FnMut(&Path) -> io::Result<()>) -> io::Result<()> {
    let draft =
        std::path::absolute(path)?.with_extension(format!("{}.part", super::text::random_id(8)));
    let written = write(&draft)
        .and_then(|()| File::open(&draft)?.sync_all())
        .and_then(|()| fs::rename(&draft, path));
    if let Err(error) = written {
        let _ = fs::remove_file(&draft);
        return Err(error);
    }
    draft
        .parent()
        .map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}

/// As [`replace`], but spares the SD card when nothing changed.
pub fn update(path: &Path, contents: &[u8]) -> io::Result<()> {
    if read(path).is_ok_and(|old| old == contents) {
        Ok(())
    } else {
        replace(path, contents)
    }
}

/// Writes over a file that exists, and pads with spaces to its length. That needs no new block, so it works on a full disk.
pub fn overwrite(path: &Path, contents: &[u8]) -> io::Result<()> {
    // Opening a pipe could wait for ever.
    let found = fs::metadata(path)?;
    if !found.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let mut padded = contents.to_vec();
    padded.resize(contents.len().max(found.len() as usize), b' ');
    let mut file = File::options().write(true).open(path)?;
    file.write_all(&padded).and_then(|()| file.sync_all())
}

/// The first of `PATH{suffix}1`, `PATH{suffix}2` and so on that is free.
pub fn numbered(path: &Path, suffix: &str) -> PathBuf {
    let mut names = (1_u64..).map(|number| suffixed(path, &format!("{suffix}{number}")));
    names.find(|name| !name.exists()).unwrap_or_default()
}

/// Gives what root has made under `sudo` to the owner of its folder, or the service could not read it.
pub fn inherit_owner(path: &Path) {
    if rustix::process::geteuid().is_root()
        && let Some(Ok(folder)) = path.parent().map(fs::metadata)
    {
        let _ = lchown(path, Some(folder.uid()), Some(folder.gid()));
    }
}

/// `path` with `suffix` added to its file name.
pub fn suffixed(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
