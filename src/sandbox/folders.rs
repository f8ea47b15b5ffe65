//! The folders of the home in which jobs and a model's tools work.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::grants::{self, JOBS, SCRATCH, WORKSPACE};
use super::{PATH, Sandbox};
use crate::base::text::random_id;

impl Sandbox {
    /// The workspace's real path. The folder is made if it is missing.
    pub fn workspace(&self) -> Result<PathBuf, String> {
        self.models_folder(WORKSPACE)
    }

    /// The scratch area's real path. The folder is made if it is missing.
    pub fn scratch(&self) -> Result<PathBuf, String> {
        self.models_folder(SCRATCH)
    }

    /// A folder in which a model may write. It is refused if a persona or another trusted file leads into it, because
    /// writing a file needs neither the owner nor a yes, and changing a persona does.
    fn models_folder(&self, name: &str) -> Result<PathBuf, String> {
        let folder = grants::own_folder(&self.home, name)?;
        let links = grants::trusted_links(&self.home);
        match links
            .iter()
            .chain(&self.personas)
            .find(|path| self.has_writers && grants::leads_into(path, &folder))
        {
            Some(path) => Err(format!(
                "{} leads into {name}/, where a model could rewrite what Pinward trusts; keep that file elsewhere",
                path.display()
            )),
            None => Ok(folder),
        }
    }

    /// The program, or a script among its arguments, if it lies where a model's tools write.
    pub fn rewritable<'a>(&self, program: &'a str, arguments: &'a [String]) -> Option<&'a Path> {
        let scripts = arguments
            .iter()
            .map(Path::new)
            .filter(|path| grants::is_script(path));
        let folders = [WORKSPACE, SCRATCH].map(|name| self.home.file(name).canonicalize());
        let is_open = |path: &&Path| {
            folders
                .iter()
                .flatten()
                .any(|folder| grants::leads_into(path, folder))
        };
        [Path::new(program)]
            .into_iter()
            .chain(scripts)
            .filter(|path| self.has_writers && path.is_absolute())
            .find(is_open)
    }

    /// A new folder that no other job can reach, and that is removed when it is dropped.
    pub fn private_folder(&self) -> Result<PrivateFolder, String> {
        let jobs = grants::own_folder(&self.home, JOBS)?;
        // Each is named after its process, so that what a crash or a power cut has left is known.
        for entry in fs::read_dir(&jobs).into_iter().flatten().flatten() {
            let owner = entry
                .file_name()
                .to_string_lossy()
                .split('-')
                .next()
                .and_then(|id| id.parse::<u32>().ok());
            if owner.is_some_and(|id| !Path::new(&format!("/proc/{id}")).exists()) {
                let _ = remove_tree(&entry.path());
            }
        }
        let path = jobs.join(format!("{}-{}", std::process::id(), random_id(8)));
        fs::create_dir(&path).map_err(|error| {
            format!("{} cannot be made: {error}; check the disk", path.display())
        })?;
        Ok(PrivateFolder(path))
    }
}

/// A folder of one job's own. It is removed when this is dropped.
pub struct PrivateFolder(pub PathBuf);

impl Drop for PrivateFolder {
    fn drop(&mut self) {
        let _ = remove_tree(&self.0);
    }
}

/// Removes a folder and all that is in it. It uses the system's `rm`, since a program may leave folders that are
/// unwritable, or nested deeper than our stack allows.
pub fn remove_tree(folder: &Path) -> std::io::Result<()> {
    if fs::remove_dir(folder)
        .or_else(|_| fs::remove_file(folder))
        .is_err()
    {
        let script = "rm -rf \"$0\" || { chmod -R u+rwx \"$0\"; rm -rf \"$0\"; }";
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", script])
            .arg(folder)
            .env_clear()
            .env("PATH", PATH)
            .stdin(Stdio::null())
            .output()?;
    }
    if folder.exists() {
        Err(std::io::ErrorKind::DirectoryNotEmpty.into())
    } else {
        Ok(())
    }
}
