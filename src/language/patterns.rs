//! The shorthand of a word file. `schalt(e|en|)` stands for three words, and `{name}` for the entries of a `set` line.

use crate::base::text::quoted;

/// The most phrases that one pattern may stand for.
pub const MOST_FORMS: usize = 2000;
/// The longest that a line may be once its sets have been written out, in bytes.
const LONGEST_LINE: usize = 20_000;

/// The `set` lines that a word file has had so far. Each is kept as a group, like `(a|b)`.
#[derive(Default)]
pub struct Sets(Vec<(String, String)>);

impl Sets {
    pub fn add(&mut self, name: &str, entries: &[&str]) {
        let group = format!("({})", entries.join("|"));
        self.0.push((format!("{{{name}}}"), group));
    }

    /// `line` with each `{name}` written out.
    pub fn fill_in(&self, line: &str) -> Result<String, String> {
        let mut filled = String::new();
        let mut rest = line;
        while let Some((before, from_brace)) =
            rest.find('{').and_then(|at| rest.split_at_checked(at))
        {
            let known = |(name, group): &(String, String)| {
                Some((group.clone(), from_brace.strip_prefix(name.as_str())?))
            };
            let (group, after) = self.0.iter().find_map(known).ok_or_else(|| {
                let name = from_brace.split_inclusive('}').next().unwrap_or_default();
                format!(
                    "{} is no set; give it a `set` line further up",
                    quoted(name)
                )
            })?;
            filled += before;
            filled += &group;
            rest = after;
            if filled.len() > LONGEST_LINE {
                return Err("this line is too long with its sets written out; make it two".into());
            }
        }
        Ok(filled + rest)
    }
}

/// Whether `phrase` stands for several.
pub fn is_pattern(phrase: &str) -> bool {
    phrase.contains('(') && phrase.contains('|')
}

/// All that `pattern` stands for, in the order in which it is written.
pub fn expand(pattern: &str) -> Result<Vec<String>, String> {
    let problem = |what: &str| format!("{} {what}", quoted(pattern));
    let too_many = || problem(&format!("stands for over {MOST_FORMS} phrases; divide it"));
    // For each bracket that is open: the forms before it, and its alternatives so far.
    let mut open: Vec<(Vec<String>, Vec<String>)> = Vec::new();
    let mut forms = vec![String::new()];
    for letter in pattern.chars() {
        match (letter, open.last_mut()) {
            ('(', _) => open.push((
                std::mem::replace(&mut forms, vec![String::new()]),
                Vec::new(),
            )),
            ('|', Some((_, choices))) => {
                choices.extend(std::mem::replace(&mut forms, vec![String::new()]));
                if choices.len() > MOST_FORMS {
                    return Err(too_many());
                }
            }
            (')' | '|', _) => {
                let (before, mut choices) = open
                    .pop()
                    .ok_or_else(|| problem("lacks a `(`; write choices like `(a|b)`"))?;
                choices.append(&mut forms);
                if before.len() * choices.len() > MOST_FORMS {
                    return Err(too_many());
                }
                for start in &before {
                    forms.extend(choices.iter().map(|choice| format!("{start}{choice}")));
                }
            }
            _ => forms.iter_mut().for_each(|form| form.push(letter)),
        }
    }
    if open.is_empty() {
        Ok(forms)
    } else {
        Err(problem(
            "lacks a `)`; part its choices with `|`, not with commas",
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_stands_for_each_choice_in_turn() {
        let mut sets = Sets::default();
        sets.add("on", &["an", "ein"]);
        let pattern = sets.fill_in("{on}(schalt(e|en)|)").unwrap();
        assert_eq!(
            expand(&pattern).unwrap().join(" "),
            "anschalte anschalten an einschalte einschalten ein"
        );
        assert!(sets.fill_in("{off}x").unwrap_err().contains("{off}"));
        assert!(expand("a(b|c").unwrap_err().contains("lacks a `)`"));
        assert!(
            expand(&"(a|b)".repeat(11))
                .unwrap_err()
                .contains("over 2000")
        );
    }
}
