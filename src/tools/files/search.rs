//! `glob_search` and `content_search`. Neither follows a link.

use std::path::Path;

use rustix::fs::FileType;

use super::read::Lines;
use super::{Files, MOST_SHOWN};
use crate::base::message::Arguments;
use crate::base::secrets::scrub;
use crate::base::text::shorten;
use crate::tools::family::text::capped;
use crate::tools::family::{Answer, optional};
use crate::tools::{Mistake, RequestContext, required};

const MOST_FILES: usize = 10_000;
const MOST_BYTES: usize = 100_000_000;
const MOST_FOUND: usize = 200;

/// Whether `items` fit `pattern`, in which a star stands for any run. It only ever goes back to the latest star.
fn fits<P, T>(
    pattern: &[P],
    items: &[T],
    is_star: fn(&P) -> bool,
    is_same: fn(&P, &T) -> bool,
) -> bool {
    let (mut part, mut at, mut star) = (0, 0, None);
    while let Some(item) = items.get(at) {
        match (pattern.get(part), star) {
            (Some(wanted), _) if is_star(wanted) => (part, star) = (part + 1, Some((part + 1, at))),
            (Some(wanted), _) if is_same(wanted, item) => (part, at) = (part + 1, at + 1),
            (_, Some((after, from))) => {
                (part, at, star) = (after, from + 1, Some((after, from + 1)))
            }
            (_, None) => return false,
        }
    }
    pattern.iter().skip(part).all(is_star)
}

/// A pattern with no slash is for the name, in any folder.
fn matches(pattern: &str, path: &Path) -> bool {
    let split = |path: &str| -> Vec<Vec<char>> {
        path.split('/')
            .filter(|name| !["", "."].contains(name))
            .map(|name| name.chars().collect())
            .collect()
    };
    let pattern = split(&if pattern.contains('/') {
        pattern.into()
    } else {
        format!("**/{pattern}")
    });
    let is_name = |wanted: &Vec<char>, name: &Vec<char>| {
        fits(wanted, name, |c| *c == '*', |c, it| *c == '?' || c == it)
    };
    fits(
        &pattern,
        &split(&path.to_string_lossy()),
        |part| *part == ['*', '*'],
        is_name,
    )
}

fn report(found: &[String], is_partial: bool, context: &mut RequestContext) -> String {
    let partial = if is_partial {
        "\nThe search stopped at its limit; narrow it."
    } else {
        ""
    };
    match found.is_empty() {
        true => format!("Nothing matches.{partial}"),
        false => {
            context.untrusted(
                "a search of the files",
                &capped(&found.join("\n"), MOST_SHOWN, false),
            ) + partial
        }
    }
}

pub fn names(files: &Files, arguments: &Arguments, context: &mut RequestContext) -> Answer {
    let pattern = required(arguments, "pattern")?;
    // As a path it is checked like any other, and its plain beginning is where to look.
    let place = files.to_read(&pattern, context)?;
    let folder = place.path.parent().unwrap_or(&place.path);
    let start = folder
        .iter()
        .take_while(|name| !name.to_string_lossy().contains(['*', '?']));
    let (items, is_partial) = place
        .tree
        .walk(&start.collect::<std::path::PathBuf>(), MOST_FILES)
        .unwrap_or_default();
    let pattern = if pattern.contains('/') {
        format!("./{}", place.name)
    } else {
        pattern
    };
    let found = items
        .iter()
        .filter(|item| matches(&pattern, &item.path))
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

pub fn contents(files: &Files, arguments: &Arguments, context: &mut RequestContext) -> Answer {
    let (wanted, glob) = (
        required(arguments, "pattern")?.to_lowercase(),
        optional(arguments, "glob"),
    );
    if wanted.is_empty() || glob.as_ref().is_some_and(|glob| glob.len() > 1024) {
        return Err(Mistake::Invalid(
            "the pattern is empty, or the glob is too long".into(),
        ));
    }
    let place = files.to_read(&optional(arguments, "path").unwrap_or_default(), context)?;
    let (paths, mut is_partial) = match place.tree.open(&place.path) {
        Ok(_) => (vec![place.path.clone()], false),
        Err(_) => {
            let (items, is_partial) = place
                .tree
                .walk(&place.path, MOST_FILES)
                .map_err(|it| place.fault(it, context))?;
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
    let (mut found, mut bytes) = (Vec::new(), 0);
    'files: for path in paths
        .iter()
        .filter(|path| glob.as_ref().is_none_or(|glob| matches(glob, path)))
    {
        let Ok(Some(mut lines)) = place.tree.open(path).and_then(Lines::of) else {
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
                    matches(pattern, Path::new(path)),
                    expected,
                    "{pattern} {path}"
                );
            }
        }
        assert!(!matches(
            &format!("{}b", "*a".repeat(100)),
            Path::new(&"a".repeat(250))
        ));
    }
}
