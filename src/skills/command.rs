//! `pinward skill`. It works on the files, and a running daemon sees the change at its next turn.

use std::io::{Read, stdin};

use serde_json::json;

use super::SkillLibrary;
use super::manage::{is_url, last_name, render};
use super::skill::{LARGEST_FILE, MAIN};
use crate::base::cancel::Cancel;
use crate::base::message::Outcome;
use crate::config::{ConfigError, Home, Section};
use crate::sandbox::owner::audited;

pub fn command(root: &Section, home: &Home, words: &[String]) -> Result<Outcome, ConfigError> {
    let (skills, cancel) = (SkillLibrary::read(root, home)?, Cancel::default());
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
        ["remove", name] => skills.shelf.remove(name),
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
                skills.shelf.touch();
            }
            let list = skills.list();
            let ok = !is_reload || list.iter().all(|skill| skill["problem"].is_null());
            return Ok(Outcome {
                ok,
                text: render(&list),
                json: list.into(),
            });
        }
    };
    Ok(audited(changed))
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
        last_name(&source),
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
