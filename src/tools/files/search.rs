//! `glob_search` and `content_search`. Neither follows a link.

use std::path::Path;

use rustix::fs::FileType;
use wildmatch::WildMatch;

use super::read::LineReader;
use super::{FileTools, MOST_SHOWN};
use crate::base::message::Arguments;
use crate::base::secrets::scrub;
use crate::base::text::shorten;
use crate::tools::family::text::capped;
use crate::tools::family::{ToolResult, optional};
use crate::tools::{RequestContext, ToolError, required};

const MOST_FILES: usize = 10_000;
const MOST_BYTES: usize = 100_000_000;
const MOST_FOUND: usize = 200;

/// A pattern for paths. `*` and `?` match within one name, and `**` matches any number of names.
struct Glob(Vec<GlobPart>);

enum GlobPart {
    AnyNames,
    Name(WildMatch),
}

fn names_in(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|name| !["", "."].contains(name))
}

impl Glob {
    /// A pattern with no slash is for the file's name, in any folder.
    fn new(pattern: &str) -> Self {
        let mut parts = Vec::new();
        if !pattern.contains('/') {
            parts.push(GlobPart::AnyNames);
        }
        parts.extend(names_in(pattern).map(|name| match name {
            "**" => GlobPart::AnyNames,
            name => GlobPart::Name(WildMatch::new(name)),
        }));
        Self(parts)
    }

    /// It never backtracks, so no pattern can make it slow.
    fn matches(&self, path: &Path) -> bool {
        let path = path.to_string_lossy();
        let names: Vec<&str> = names_in(&path).collect();
        // Each number of leading names that the parts so far can stand for, from the lowest up.
        let mut counts = vec![0];
        for part in &self.0 {
            let Some(&lowest) = counts.first() else {
                return false;
            };
            counts = match part {
                GlobPart::AnyNames => (lowest..=names.len()).collect(),
                GlobPart::Name(wanted) => counts
                    .into_iter()
                    .filter(|count| names.get(*count).is_some_and(|name| wanted.matches(name)))
                    .map(|count| count + 1)
                    .collect(),
            };
        }
        counts.last() == Some(&names.len())
    }
}

fn report(found: &[String], is_partial: bool, context: &mut RequestContext) -> String {
    let partial = if is_partial {
        "\nThe search stopped at its limit; narrow it."
    } else {
        ""
    };
    if found.is_empty() {
        return format!("Nothing matches.{partial}");
    }
    context.untrusted(
        "a search of the files",
        &capped(&found.join("\n"), MOST_SHOWN, false),
    ) + partial
}

pub fn names(files: &FileTools, arguments: &Arguments, context: &mut RequestContext) -> ToolResult {
    let pattern = required(arguments, "pattern")?;
    // The pattern is checked like any other path. The search starts in the last folder before its first wildcard.
    let target = files.to_read(&pattern, context)?;
    let folder = target.path.parent().unwrap_or(&target.path);
    let start = folder
        .iter()
        .take_while(|name| !name.to_string_lossy().contains(['*', '?']));
    let (items, is_partial) = target
        .tree
        .walk(&start.collect::<std::path::PathBuf>(), MOST_FILES)
        .unwrap_or_default();
    let pattern = if pattern.contains('/') {
        format!("./{}", target.name)
    } else {
        pattern
    };
    let glob = Glob::new(&pattern);
    let found = items
        .iter()
        .filter(|item| glob.matches(&item.path))
        .take(MOST_FOUND);
    let found: Vec<String> = found
        .map(|item| item.path.to_string_lossy().into())
        .collect();
    Ok(report(
        &found,
        is_partial || found.len() == MOST_FOUND,
        context,
    ))
}

pub fn contents(
    files: &FileTools,
    arguments: &Arguments,
    context: &mut RequestContext,
) -> ToolResult {
    let wanted = required(arguments, "pattern")?.to_lowercase();
    let glob = optional(arguments, "glob");
    if wanted.is_empty() || glob.as_ref().is_some_and(|glob| glob.len() > 1024) {
        return Err(ToolError::Invalid(
            "the pattern is empty, or the glob is too long".into(),
        ));
    }
    let target = files.to_read(&optional(arguments, "path").unwrap_or_default(), context)?;
    let (paths, mut is_partial) = match target.tree.open(&target.path) {
        Ok(_) => (vec![target.path.clone()], false),
        Err(_) => {
            let (items, is_partial) = target
                .tree
                .walk(&target.path, MOST_FILES)
                .map_err(|it| target.fault(it, context))?;
            (
                items
                    .into_iter()
                    .filter(|it| it.kind == FileType::RegularFile)
                    .map(|it| it.path)
                    .collect(),
                is_partial,
            )
        }
    };
    let mut found = Vec::new();
    let mut bytes = 0;
    let glob = glob.as_deref().map(Glob::new);
    'files: for path in paths
        .iter()
        .filter(|path| glob.as_ref().is_none_or(|glob| glob.matches(path)))
    {
        let Ok(Some(mut lines)) = target.tree.open(path).and_then(LineReader::of) else {
            continue;
        };
        for (number, line) in (1..).zip(std::iter::from_fn(|| lines.next().ok().flatten())) {
            bytes += line.len();
            if found.len() == MOST_FOUND || bytes > MOST_BYTES || context.cancel.check().is_err() {
                is_partial = true;
                break 'files;
            }
            if line.to_lowercase().contains(&wanted) {
                found.push(format!(
                    "{}:{number}: {}",
                    path.display(),
                    shorten(scrub(&line).trim(), 300)
                ));
            }
        }
    }
    Ok(report(&found, is_partial, context))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs() {
        let fit = [
            ("*.md", "a/b.md"),
            ("**/*.md", "b.md"),
            ("a/**/?.md", "a/x/y/ü.md"),
            ("a/**", "a/b/c"),
            ("*a*", "a"),
        ];
        let unfit = [
            ("./*.md", "a/b.md"),
            ("a/*", "a/b/c"),
            ("?.md", "ab.md"),
            ("*.md", "a.mdx"),
            ("b/**", "a/b/c"),
        ];
        for (cases, expected) in [(fit, true), (unfit, false)] {
            for (pattern, path) in cases {
                assert_eq!(
                    Glob::new(pattern).matches(Path::new(path)),
                    expected,
                    "{pattern} {path}"
                );
            }
        }
        let stars = Glob::new(&format!("{}b", "*a".repeat(100)));
        assert!(!stars.matches(Path::new(&"a".repeat(250))));
        let folders = Glob::new(&format!("{}b", "**/a/".repeat(100)));
        assert!(!folders.matches(Path::new(&"a/".repeat(250))));
    }
}
