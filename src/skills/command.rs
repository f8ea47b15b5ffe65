//! `pinward skill`. It works on the files, and a running daemon sees the change at its next turn.

use std::io::{Read, stdin};

use serde_json::{Value as Json, json};

use super::manage::{ListedSkill, is_url, name_from_source, render};
use super::skill::MAIN;
use super::{LARGEST_FILE, SkillLibrary};
use crate::base::cancel::Cancel;
use crate::base::message::Outcome;
use crate::config::{ConfigError, Home, Section};
use crate::sandbox::owner::audited;

/// Runs the verb and the arguments in `words`.
pub fn command(root: &Section, home: &Home, words: &[String]) -> Result<Outcome, ConfigError> {
    let skills = SkillLibrary::read(root, home)?;
    let cancel = Cancel::default();
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let file = |given: &[&str]| given.first().copied().unwrap_or(MAIN).to_string();
    let changed = match words.as_slice() {
        ["read", name, rest @ ..] => {
            let show = |(text, others): (String, _)| {
                Outcome::done(
                    text.trim_end(),
                    json!({"ok": true, "name": name, "text": text, "other_files": others}),
                )
            };
            return Ok(skills
                .text(name, &file(rest))
                .map_or_else(Outcome::failed, show));
        }
        ["install", source] => install(&skills, source, &cancel)
            .map_err(|why| format!("The skill was not installed: {why}")),
        ["remove", name] => skills.installed.remove(name),
        ["sync", name @ ..] => skills.sync(name.first().copied(), &cancel),
        ["write", name, rest @ ..] => {
            input().and_then(|text| skills.write(name, &file(rest), &text))
        }
        ["patch", name, old, new, rest @ ..] => skills
            .patched(name, &file(rest), old, new)
            .and_then(|text| skills.write(name, &file(rest), &text)),
        verb => {
            let is_reload = verb == ["reload"];
            if is_reload {
                skills.installed.touch();
            }
            let list = skills.list();
            let ok = !is_reload || list.iter().all(|skill| skill.audited.is_ok());
            return Ok(Outcome {
                ok,
                text: render(&list),
                json: list.iter().map(to_json).collect(),
            });
        }
    };
    Ok(audited(changed))
}

fn to_json(
    ListedSkill {
        name,
        source,
        audited,
    }: &ListedSkill,
) -> Json {
    match audited {
        Ok(skill) => {
            json!({"name": name, "summary": skill.summary, "version": skill.version, "source": source})
        }
        Err(problem) => json!({"name": name, "problem": problem, "source": source}),
    }
}

fn install(skills: &SkillLibrary, given: &str, cancel: &Cancel) -> Result<String, String> {
    let mut source = given.to_string();
    if !is_url(given) {
        let path = std::fs::canonicalize(given)
            .map_err(|error| format!("{given}: {error}; give a folder or a git URL"))?;
        let path = path
            .parent()
            .filter(|_| path.ends_with(MAIN))
            .unwrap_or(&path);
        let is_bare_repository = path.join("HEAD").is_file() && path.join("objects").is_dir();
        source = format!(
            "{}{}",
            if is_bare_repository { "file://" } else { "" },
            path.display()
        );
    }
    skills.install(
        &skills.fetch(&source, cancel)?,
        name_from_source(&source),
        Some(&source),
    )
}

fn input() -> Result<String, String> {
    let mut bytes = Vec::new();
    stdin()
        .take(LARGEST_FILE as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| format!("the input failed: {error}"))?;
    String::from_utf8(bytes)
        .map_err(|_| "the input is not UTF-8 text, or is over 64 KiB; save it as UTF-8".into())
}
