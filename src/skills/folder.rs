//! The installed skills, in the home's `skills/`. No sandbox can see it, so they change only through the audit.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::{CWD, RenameFlags, renameat_with};
use serde::{Deserialize, Serialize};

use super::skill::{self, Skill, SkillFiles};
use crate::base::files;
use crate::base::text::{quoted, suggest};
use crate::sandbox::tree::ConfinedFolder;

/// In a skill's folder: where it came from, and its digest then.
const ORIGIN: &str = ".origin";
const DRAFT: &str = ".draft";

/// The folder that has a subfolder for each installed skill.
pub struct SkillFolder(pub PathBuf);

/// Where a skill was installed from, and its digest at that time.
#[derive(Serialize, Deserialize)]
pub struct SkillOrigin {
    pub digest: String,
    pub source: String,
}

impl SkillFolder {
    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.path().is_dir());
        let mut names: Vec<String> = entries
            .map(|entry| entry.file_name().to_string_lossy().into())
            .collect();
        names.retain(|name| !name.starts_with('.'));
        names.sort_unstable();
        names
    }

    /// When a skill was last added, changed or removed through this type, by any process.
    pub fn changed_at(&self) -> Option<SystemTime> {
        fs::metadata(&self.0)
            .and_then(|about| about.modified())
            .ok()
    }

    /// Makes every process read the skills again.
    pub fn touch(&self) {
        let _ = File::open(&self.0).and_then(|folder| folder.set_modified(SystemTime::now()));
    }

    pub fn has(&self, name: &str) -> bool {
        self.names().iter().any(|other| other == name)
    }

    /// Fails, with a suggestion, unless a skill has this name.
    pub fn require(&self, name: &str) -> Result<(), String> {
        let names = self.names();
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        match names.as_slice() {
            _ if names.contains(&name) => Ok(()),
            [] => Err("no skill is installed; add one with `pinward skill install`".into()),
            _ => Err(format!(
                "there is no skill {}; {}",
                quoted(name),
                suggest(name, &names)
            )),
        }
    }

    /// A skill's files, not yet audited.
    pub fn texts(&self, name: &str) -> Result<SkillFiles, String> {
        self.require(name).and_then(|()| skill::check_name(name))?;
        let installed = ConfinedFolder(self.0.canonicalize().map_err(|error| self.fault(error))?);
        if installed.0.join(name).is_symlink() {
            return Err(
                "it fails the audit: it is a symlink; install it, which makes a copy".into(),
            );
        }
        skill::gather(&installed, Path::new(name))
    }

    /// Reads a skill and audits it anew, since a person may have changed its files.
    pub fn load(&self, name: &str) -> Result<Skill, String> {
        Skill::new(self.texts(name)?)
    }

    pub fn origin(&self, name: &str) -> Option<SkillOrigin> {
        serde_json::from_slice(&files::read(&self.0.join(name).join(ORIGIN)).ok()?).ok()
    }

    fn fault(&self, error: io::Error) -> String {
        format!(
            "{} cannot be used: {error}; check the disk",
            self.0.display()
        )
    }

    /// Locks the folder. Commands and the daemon alike hold this from reading a skill to changing it.
    pub fn lock(&self) -> Result<File, String> {
        let open = fs::create_dir_all(&self.0).and_then(|()| File::open(&self.0));
        let locked = open.and_then(|folder| folder.lock().map(|()| folder));
        locked.map_err(|error| self.fault(error))
    }

    /// Puts a whole skill in place in one step. The caller holds the lock.
    pub fn put(&self, name: &str, skill: &Skill, source: Option<&str>) -> Result<(), String> {
        let draft = self.0.join(DRAFT);
        let place = self.0.join(name);
        let origin = source.map(|source| {
            let origin = SkillOrigin {
                digest: skill.digest(),
                source: source.into(),
            };
            (
                ORIGIN.into(),
                serde_json::to_string(&origin).unwrap_or_default(),
            )
        });
        let _ = fs::remove_dir_all(&draft);
        let work = || {
            fs::create_dir(&draft)?;
            for (file, text) in skill.files.clone().into_iter().chain(origin) {
                ConfinedFolder(draft.clone()).write(Path::new(&file), text.as_bytes())?;
            }
            let flags = if place.exists() {
                RenameFlags::EXCHANGE
            } else {
                RenameFlags::empty()
            };
            renameat_with(CWD, &draft, CWD, &place, flags)?;
            File::open(&self.0)?.sync_all()
        };
        let done = work();
        let _ = fs::remove_dir_all(&draft);
        done.map_err(|error| self.fault(error))
    }

    /// Changes one file of a skill that is there, and leaves the rest. The caller holds the lock, and has audited it.
    pub fn put_file(&self, name: &str, file: &str, text: &str) -> Result<(), String> {
        ConfinedFolder(self.0.join(name))
            .write(Path::new(file), text.as_bytes())
            .map_err(|error| self.fault(error))?;
        self.touch();
        Ok(())
    }

    pub fn remove(&self, name: &str) -> Result<String, String> {
        self.require(name)?;
        let _lock = self.lock()?;
        fs::remove_dir_all(self.0.join(name)).map_err(|error| self.fault(error))?;
        Ok(format!("Skill {name} is removed"))
    }
}
