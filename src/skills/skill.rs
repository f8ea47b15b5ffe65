//! A skill in memory. Only what has passed the audit becomes one, so nothing else is ever stored or shown to a model.

use std::collections::BTreeMap;
use std::path::Path;

use ring::digest::{Context, SHA256};
use rustix::fs::FileType;

use super::{LARGEST_FILE, audit};
use crate::base::text::{hex, one_line, quoted, shorten};
use crate::config::Document;
use crate::sandbox::tree::ConfinedFolder;

pub const MAIN: &str = "SKILL.md";
const MANIFEST: &str = "SKILL.toml";

const MOST_FILES: usize = 64;
const LONGEST_SUMMARY: usize = 200;
/// A model is given text alone, so these are left out.
const PICTURES: [&str; 7] = ["png", "jpg", "jpeg", "gif", "webp", "ico", "pdf"];

/// Each file's text, by its path.
pub type SkillFiles = BTreeMap<String, String>;

/// A skill's files, once they have passed the audit, with what they say about it.
pub struct Skill {
    /// What it calls itself, if anything.
    pub title: Option<String>,
    pub summary: String,
    pub version: Option<String>,
    pub files: SkillFiles,
}

pub fn check_name(name: &str) -> Result<(), String> {
    let is_plain = name
        .chars()
        .all(|c| c.is_alphanumeric() || c == '-' || c == '_');
    if is_plain && name.len() <= 64 && name.starts_with(char::is_alphanumeric) {
        return Ok(());
    }
    Err(format!(
        "{} is not a skill's name; use up to 64 letters, digits, - and _",
        quoted(name)
    ))
}

fn failed(findings: &[String]) -> String {
    format!(
        "it fails the audit: {}; mend or remove that",
        shorten(&one_line(&findings.join(", ")), 600)
    )
}

/// The text files under `folder`, not yet audited. Hidden files, like `.gitignore`, are left out.
pub fn gather(tree: &ConfinedFolder, folder: &Path) -> Result<SkillFiles, String> {
    let (items, is_partial) = tree
        .walk(folder, 1000)
        .map_err(|error| format!("{error}; give a skill's folder"))?;
    let name = |path: &Path| {
        path.strip_prefix(folder)
            .unwrap_or(path)
            .to_string_lossy()
            .into_owned()
    };
    if !items.iter().any(|item| name(&item.path) == MAIN) {
        let inner = items
            .iter()
            .find(|item| item.path.ends_with(MAIN))
            .and_then(|item| item.path.parent());
        let hint = inner.map(|inner| {
            format!(
                ", like {} in it (URL#folder for a repository)",
                quoted(&name(inner))
            )
        });
        return Err(format!(
            "there is no {MAIN}; give a folder that has one{}",
            hint.unwrap_or_default()
        ));
    }
    let mut files = SkillFiles::new();
    let mut findings = Vec::new();
    for item in items {
        let name = name(&item.path);
        if item.kind == FileType::Symlink {
            findings.push(format!("{name} is a symlink"));
        } else if !name.split('/').any(|part| part.starts_with('.'))
            && !PICTURES.contains(&&*audit::ending(&name))
        {
            match tree.bytes(&item.path, LARGEST_FILE).map(String::from_utf8) {
                // UTF-16 with no byte order mark is often valid UTF-8.
                Ok(Ok(text)) if !text.contains('\0') => {
                    files.insert(name, text);
                }
                Ok(_) => findings.push(format!("{name} is not UTF-8 text")),
                Err(error) => findings.push(format!("{name} cannot be used ({error})")),
            }
        }
        if is_partial || files.len() > MOST_FILES {
            return Err(format!(
                "it has over {MOST_FILES} files; give the skill's own folder"
            ));
        }
    }
    if findings.is_empty() {
        Ok(files)
    } else {
        Err(failed(&findings))
    }
}

impl Skill {
    pub fn new(files: SkillFiles) -> Result<Self, String> {
        let mut findings: Vec<String> = files
            .iter()
            .filter_map(|(name, text)| audit::finding(name, text))
            .collect();
        if files.len() > MOST_FILES {
            findings.push(format!("it has over {MOST_FILES} files"));
        }
        if !findings.is_empty() {
            return Err(failed(&findings));
        }
        let main = files.get(MAIN).map(|text| tidy(text));
        let main = main
            .filter(|text| !text.trim().is_empty())
            .ok_or("SKILL.md is missing or empty; write it first")?;
        let (head, body) = main
            .strip_prefix("---\n")
            .and_then(|rest| rest.split_once("\n---"))
            .unwrap_or(("", &main));

        let manifest = Document::parse(MANIFEST, files.get(MANIFEST).map_or("", String::as_str));
        let manifest = manifest.map_err(|error| error.to_string())?;
        let keys = manifest.root();
        let keys = if keys.has("skill") {
            keys.section("skill").map_err(|error| error.to_string())?
        } else {
            keys
        };
        let field = |key| {
            let word = keys
                .word(key)
                .map_err(|error| error.to_string())?
                .or_else(|| front_matter(head, key));
            Ok::<_, String>(
                word.map(|word| shorten(&one_line(&word), LONGEST_SUMMARY))
                    .filter(|it| !it.is_empty()),
            )
        };
        let summary = field("description")?
            .unwrap_or_else(|| shorten(&first_paragraph(body), LONGEST_SUMMARY));
        // TOML's escapes can spell what the audit of the file did not see.
        if let Some(finding) = audit::finding("its description", &summary) {
            return Err(failed(&[finding]));
        }
        Ok(Self {
            title: field("name")?,
            summary,
            version: field("version")?,
            files,
        })
    }

    /// A hash of all its files, which tells whether any has changed.
    pub fn digest(&self) -> String {
        let mut hash = Context::new(&SHA256);
        for (name, text) in &self.files {
            hash.update(format!("{name}\0{text}\0").as_bytes());
        }
        hex(hash.finish().as_ref())
    }
}

/// The text without a byte order mark, carriage returns or spaces at the ends of lines, which would hide the `---`
/// lines.
fn tidy(text: &str) -> String {
    let text = text
        .trim_start_matches('\u{feff}')
        .trim_start()
        .replace("\r\n", "\n");
    text.split(['\n', '\r'])
        .map(str::trim_end)
        .collect::<Vec<_>>()
        .join("\n")
}

/// As much of YAML as skills use: `key: value`, perhaps quoted, perhaps going on in indented lines.
fn front_matter(head: &str, key: &str) -> Option<String> {
    let mut lines = head.lines();
    let first = lines
        .find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?
        .trim();
    let first = if first.starts_with(['>', '|']) {
        ""
    } else {
        first
    };
    let more = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t']));
    let text = one_line(
        &[first]
            .into_iter()
            .chain(more)
            .collect::<Vec<_>>()
            .join(" "),
    );
    Some(
        ['"', '\'']
            .into_iter()
            .find_map(|it| text.strip_prefix(it)?.strip_suffix(it))
            .unwrap_or(&text)
            .into(),
    )
}

/// The first paragraph of prose, or the headings if there is nothing else.
fn first_paragraph(body: &str) -> String {
    let is_prose = |line: &&str| !line.trim().is_empty() && !line.starts_with('#');
    let lines: Vec<&str> = body
        .lines()
        .skip_while(|line| !is_prose(line))
        .take_while(is_prose)
        .collect();
    one_line(&if lines.is_empty() {
        body.replace('#', "")
    } else {
        lines.join(" ")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(files: &[(&str, &str)]) -> Result<String, String> {
        Skill::new(
            files
                .iter()
                .map(|(name, text)| (name.to_string(), text.to_string()))
                .collect(),
        )
        .map(|it| it.summary)
    }

    #[test]
    fn the_summary_is_found_however_the_skill_is_written() {
        for main in [
            "# Frost\n\nKeeps the\nfrost off.\n\nMore.",
            "\u{feff}---\r\nname: frost\r\ndescription: \"Keeps the frost off.\"\r\n---\r\nMore.",
            "---\ndescription: >-\n  Keeps the\n  frost off.\nname: frost\n---\nMore.",
            "---\nname: frost\n---\n# Frost\nKeeps the frost off.",
            "\n--- \rdescription: Keeps the frost off. \r--- \rMore.",
            "# Keeps the frost off.\n",
        ] {
            assert_eq!(
                summary(&[(MAIN, main)]).as_deref(),
                Ok("Keeps the frost off."),
                "{main}"
            );
        }
        for manifest in [
            "description = 'Mine.'",
            "[skill]\ndescription = 'Mine.'\nversion = 2\ntags = ['a']",
        ] {
            assert_eq!(
                summary(&[(MAIN, "Other."), (MANIFEST, manifest)]).as_deref(),
                Ok("Mine.")
            );
        }
        assert!(
            summary(&[(MAIN, "A."), (MANIFEST, "\ndescription = ")])
                .unwrap_err()
                .starts_with("SKILL.toml:2")
        );
        assert!(
            summary(&[(MAIN, "A."), (MANIFEST, r#"description = "a\U000E0041""#)])
                .unwrap_err()
                .contains("audit")
        );
    }
}
