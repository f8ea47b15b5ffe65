//! Holding a command line to a list of programs. Whatever could hide a program's name from this check is refused.

use crate::base::text::quoted;

/// Fails unless every program in the command line is among those `allowed`.
pub fn check(command: &str, allowed: &[String]) -> Result<(), String> {
    let hidden = |what| {
        format!(
            "{what} is not allowed with shell.allowed_commands; use plain commands, with | ; && ||"
        )
    };
    match programs(command)
        .map_err(hidden)?
        .into_iter()
        .find(|program| !allowed.contains(program))
    {
        Some(program) => Err(format!(
            "{} is not in shell.allowed_commands; those are: {}",
            quoted(&program),
            allowed.join(", ")
        )),
        None => Ok(()),
    }
}

/// The first word of each command, as it is written: with its quotes, or as an assignment, it matches no program.
fn programs(line: &str) -> Result<Vec<String>, &'static str> {
    // The shell joins such lines before it looks for anything else.
    if line.contains("\\\n") {
        return Err("a continued line");
    }
    let mut commands = Vec::new();
    let mut command = String::new();
    let mut letters = line.chars().peekable();
    let mut quote = None;
    let mut last = ' ';
    while let Some(letter) = letters.next() {
        let next = letters.peek().copied().unwrap_or(' ');
        command.push(letter);
        match (quote, letter) {
            (Some(open), _) if open == letter => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => command.extend(letters.next()),
            (_, '`') => return Err("substitution"),
            (_, '$') if matches!(next, '(' | '{' | '[') || next == '\'' && quote.is_none() => {
                return Err("substitution");
            }
            (Some(_), _) => {}
            (_, '\'' | '"') => quote = Some(letter),
            (_, '(' | ')') => return Err("a subshell or a function"),
            // In these a quote is no quote, so the rest would be misread.
            (_, '#') => return Err("a comment, or a # outside quotes,"),
            (_, '<') if next == '<' => return Err("a here-document"),
            (_, '&') if last == '>' || last == '<' => {}
            (_, ';' | '&' | '|' | '\n') => {
                command.pop();
                commands.push(std::mem::take(&mut command));
            }
            _ => {}
        }
        last = letter;
    }
    if quote.is_some() {
        return Err("an open quote");
    }
    commands.push(command);
    Ok(commands
        .iter()
        .filter_map(|it| it.split([' ', '\t']).find(|word| !word.is_empty()))
        .map(String::from)
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(line: &str) -> bool {
        check(line, &["ls".into(), "echo".into(), "wc".into()]).is_ok()
    }

    #[test]
    fn plain_commands_and_quoted_operators_pass() {
        for line in [
            "ls -l | wc -l",
            "ls 2>&1 && echo $HOME > a",
            "echo 'a; rm $(b) #' \"c | d\" \\; e",
            "ls\nls;",
        ] {
            assert!(passes(line), "{line}");
        }
    }

    #[test]
    fn no_other_program_can_be_slipped_in() {
        let plain = [
            "rm a",
            "ls; rm a",
            "ls&rm a",
            "ls || rm a",
            "ls\nrm a",
            "./ls",
            "PATH=. ls",
            "$A",
            ">a rm",
            "'rm'",
        ];
        let nested = [
            "echo `rm`",
            "echo \"$(rm)\"",
            "echo ${a:=b}",
            "ls <(rm)",
            "ls () rm",
            "echo $\\\n(rm)",
        ];
        let quoting = [
            "echo #'\nrm a #'",
            "echo <<a\n'\na\nrm #'",
            "echo $'\\''; rm '",
            "echo \\>& rm",
            "echo '>'&rm",
        ];
        for line in [plain.as_slice(), &nested, &quoting].concat() {
            assert!(!passes(line), "{line}");
        }
    }
}
