//! Whether a skill's commands run what they download. Reading a download as data is fine.

const SHELLS: &str = "sh bash zsh dash ksh";
const LANGUAGES: &str = "python python3 perl ruby node php";
/// Each runs its arguments.
const RUNNERS: &str = "eval exec source . run execute sudo env nohup xargs";
/// After one of these a command begins, as it does at the start of a line.
const OPENERS: &str = "then do else if while time ! { - * > $";

/// What the lines so far have downloaded. They are in lower case.
#[derive(Default)]
pub struct Downloads {
    variables: Vec<String>,
    files: Vec<String>,
}

fn is_among(word: &str, list: &str) -> bool {
    let program = word.rsplit('/').next().unwrap_or_default();
    list.split(' ')
        .any(|one| one == program || one == program.trim_end_matches(['.', ',']))
}

fn is_interpreter(word: &str) -> bool {
    is_among(word, SHELLS) || is_among(word, LANGUAGES)
}

fn is_fetcher(word: &str) -> bool {
    is_among(word, "curl wget")
}

fn is_name_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

/// The words of a line, with `|` and `;` as words of their own.
pub fn words(line: &str) -> Vec<String> {
    let spaced = line
        .replace(['"', '\'', '(', ')', '`'], " ")
        .replace("&&", ";")
        .replace("||", ";");
    let spaced = spaced.replace('|', " | ").replace(';', " ; ");
    spaced
        .split_whitespace()
        .filter(|word| *word != "sudo")
        .map(String::from)
        .collect()
}

/// The words of the command in which `before` ends.
fn command_so_far(before: &str) -> Vec<&str> {
    let command = before
        .rsplit([';', '|', '&', '`'])
        .next()
        .unwrap_or_default();
    command
        .split([' ', '\t', '"', '\''])
        .filter(|word| !word.is_empty())
        .collect()
}

/// Whether the command takes what comes next as code. `python3 plot.py` takes it as data.
fn takes_code(command: &[&str]) -> bool {
    command.iter().enumerate().any(|(at, word)| {
        let next = command.get(at + 1);
        *word == "eval"
            || is_among(word, RUNNERS) && next.is_none() && (*word != "." || at == 0)
            || is_interpreter(word) && next.is_none_or(|next| next.starts_with(['-', '<', '/']))
    })
}

/// Whether the words after a `|` run their input.
fn runs_input(words: &[&str], line: &str) -> bool {
    let mut words = words
        .iter()
        .skip_while(|word| word.starts_with('-') || is_among(word, "env xargs"));
    let program = words.next().unwrap_or(&"");
    let argument = words.next().unwrap_or(&"");
    let has_own_code = is_among(argument, "-m -c -e -ne -pe -r")
        || argument
            .rsplit_once('.')
            .is_some_and(|it| is_among(it.1, "py js pl rb"));
    let is_reader = has_own_code
        && !["exec", "eval", "system", "subprocess"]
            .iter()
            .any(|call| line.contains(call));
    is_among(program, SHELLS) || is_among(program, LANGUAGES) && !is_reader
}

impl Downloads {
    /// What is wrong with the next line, if anything.
    pub fn danger(&mut self, line: &str) -> Option<&'static str> {
        let words = words(line);
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        // In a table, a cell may hold a program's name alone.
        let fetches = words
            .windows(2)
            .any(|pair| matches!(pair, [one, next] if is_fetcher(one) && *next != "|"));
        let has_download = fetches || self.uses(line).next().is_some();
        let has_source = has_download
            || words.contains(&"base64")
            || self.files.iter().any(|it| words.contains(&&**it));
        if has_source
            && words
                .split(|word| *word == "|")
                .skip(1)
                .any(|command| runs_input(command, line))
        {
            return Some("pipes into a shell");
        }
        if has_download {
            self.note_files(&words);
        }
        let runs =
            self.runs_substitution(line) || self.runs_variable(line) || self.runs_file(&words);
        runs.then_some("runs what it downloads")
    }

    /// `$(curl ...)` in the place of code. Notes the variable, where it is only assigned.
    fn runs_substitution(&mut self, line: &str) -> bool {
        for opening in ["$(", "<(", "`"] {
            for (at, _) in line.match_indices(opening) {
                let Some((before, rest)) = line.split_at_checked(at) else {
                    continue;
                };
                let inside = rest
                    .strip_prefix(opening)
                    .unwrap_or_default()
                    .trim_start()
                    .trim_start_matches("sudo ");
                if !inside
                    .split([' ', '\t', ')'])
                    .next()
                    .is_some_and(is_fetcher)
                {
                    continue;
                }
                let command = command_so_far(before);
                let is_command = command.iter().all(|word| is_among(word, OPENERS));
                // In Markdown a backtick more often quotes a command, as in "Run `curl ...`".
                let is_quote =
                    opening == "`" && !command.iter().any(|word| *word == "eval" || *word == "-c");
                if !is_quote && (is_command || takes_code(&command)) {
                    return true;
                }
                let assigned = command
                    .last()
                    .and_then(|word| word.split_once('='))
                    .map(|(name, _)| name);
                self.variables
                    .extend(assigned.filter(|name| !name.is_empty()).map(String::from));
            }
        }
        false
    }

    /// What stands before and after each use of a variable that holds a download.
    fn uses<'a>(&self, line: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        line.match_indices('$').filter_map(|(at, _)| {
            let (before, rest) = line.split_at_checked(at)?;
            let rest = rest.trim_start_matches(['$', '{']);
            let (name, after) =
                rest.split_at_checked(rest.find(|it| !is_name_letter(it)).unwrap_or(rest.len()))?;
            self.variables
                .iter()
                .any(|known| known == name)
                .then_some((before, after))
        })
    }

    fn runs_variable(&self, line: &str) -> bool {
        self.uses(line).any(|(before, after)| {
            let command = command_so_far(before);
            // A sentence may begin with a variable too, but then it goes on.
            let stands_alone =
                after.trim_matches(['}', '"', ' ', ';']).is_empty() && !before.contains('`');
            takes_code(&command) || command.is_empty() && stands_alone
        })
    }

    fn note_files(&mut self, words: &[&str]) {
        let name = |path: &str| {
            path.rsplit(['/', '>'])
                .next()
                .unwrap_or_default()
                .to_string()
        };
        for (at, word) in words.iter().enumerate() {
            let is_output = word.starts_with('-') && word.ends_with('o')
                || [">", ">>", "--output", "tee"].contains(word);
            let target = words.get(at + 1).filter(|_| is_output);
            let saved =
                target.or(Some(word).filter(|word| word.contains("://") || word.starts_with('>')));
            self.files
                .extend(saved.map(|path| name(path)).filter(|name| !name.is_empty()));
        }
    }

    fn runs_file(&self, words: &[&str]) -> bool {
        let is_download = |path: &str| self.files.iter().any(|file| is_among(path, file));
        words.windows(2).any(|pair| match pair {
            [program, file] => {
                is_download(file)
                    && (is_interpreter(program) || ["source", ".", "+x"].contains(program))
            }
            _ => false,
        })
    }
}
