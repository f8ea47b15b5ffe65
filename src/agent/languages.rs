//! `agent.languages` and `agent.words`: which word files are read, and from where.

use std::path::Path;

use crate::base::accents::composed;
use crate::base::files;
use crate::base::text::{NOT_UTF8, from_file, quoted};
use crate::config::{ConfigError, Home, Section, lacks_feature};
use crate::language::{BUILT_IN, ENGLISH, Language, Languages};

const LARGEST_WORD_FILE_MIB: usize = 1;
/// Every message is tried in each language, so a long list would slow every request.
const MOST_LANGUAGES: usize = 8;
const LONGEST_CODE: usize = 16;

/// Reads the languages from the `[agent]` section.
pub fn read(section: &Section, home: &Home) -> Result<Languages, ConfigError> {
    let problem = |text: String| section.error("languages", text);
    let mut codes = section.list("languages")?;
    if codes.len() > MOST_LANGUAGES {
        return Err(problem(format!(
            "has over {MOST_LANGUAGES} languages; keep those that are spoken here"
        )));
    }
    // The file of `agent.words` stands in for English, so English is then listed.
    let words = section.text("words")?;
    let is_implied = !section.has("languages") || words.is_some();
    if is_implied && !codes.contains(&ENGLISH) {
        codes.push(ENGLISH);
    }
    let mut languages = Vec::new();
    for (place, code) in codes.iter().enumerate() {
        if codes.iter().take(place).any(|earlier| earlier == code) {
            return Err(problem(format!("has {} twice; keep one", quoted(code))));
        }
        languages.push(match words.filter(|_| *code == ENGLISH) {
            Some(name) => {
                let language = read_own(code, &home.file(name), section, "words")?;
                if let Some((place, cause)) = language.mistake() {
                    return Err(ConfigError::new(place, cause));
                }
                language
            }
            None => find(code, section, home)?,
        });
    }
    let mut languages = languages.into_iter();
    let first = languages
        .next()
        .ok_or_else(|| problem("is empty; list at least one, like [\"en\"]".into()))?;
    Ok(Languages {
        first,
        others: languages.collect(),
    })
}

/// The language with this code. A file in the home goes before the built-in one.
fn find(code: &str, section: &Section, home: &Home) -> Result<Language, ConfigError> {
    let problem =
        |text: String| section.error("languages", format!("has {}, {text}", quoted(code)));
    let is_fit = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    if !(2..=LONGEST_CODE).contains(&code.len()) || !code.bytes().all(is_fit) {
        return Err(problem(
            "which is no language's code; write it in lower case, like \"de\" or \"pt-br\"".into(),
        ));
    }
    let path = home.file(&format!("languages/{code}.words"));
    if path.symlink_metadata().is_ok() {
        return read_own(code, &path, section, "languages");
    }
    match BUILT_IN.iter().find(|(known, _)| *known == code) {
        _ if code == ENGLISH => Ok(Language::english()),
        Some((_, Some(file))) => Ok(Language::built_in(code, file)),
        Some((_, None)) => Err(problem(format!("which {}", lacks_feature("languages")))),
        None => Err(problem(format!(
            "which has no word file; use en, de, es, fr or zh, or write {}",
            path.display()
        ))),
    }
}

/// The language of the word file that `key` asks for.
fn read_own(
    code: &str,
    path: &Path,
    section: &Section,
    key: &str,
) -> Result<Language, ConfigError> {
    let text = read_file(path, section, key, |text| Ok(text.to_string()))?;
    if key == "languages" && text.trim().is_empty() {
        let problem = "is empty, so nothing would be understood; fill it in, or remove it";
        return Err(ConfigError::new(path.display(), problem));
    }
    Ok(Language::own(code, path.display().to_string(), text))
}

/// Reads a language's file. `parse` gives a mistake with the number of its line.
pub fn read_file<T>(
    path: &Path,
    section: &Section,
    key: &str,
    parse: fn(&str) -> Result<T, (usize, String)>,
) -> Result<T, ConfigError> {
    let bytes = files::read_up_to(path, LARGEST_WORD_FILE_MIB).map_err(|cause| {
        section.error(
            key,
            format!("{} cannot be read: {cause}; check the file", path.display()),
        )
    })?;
    from_file(&bytes)
        .map_err(|line| (line, format!("this {NOT_UTF8}")))
        .and_then(|text| parse(&composed(&text)))
        .map_err(|(line, problem)| ConfigError::new(format!("{}:{line}", path.display()), problem))
}
