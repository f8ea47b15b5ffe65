//! Every command gets the same verdict and the same audit entry, whichever front end it comes through.

mod front_ends;

use front_ends::{FrontEnd, Installation};

const ROLES: [&str; 3] = ["guest", "member", "owner"];
/// The restricted bot's whole tool list.
const BOT_TOOLS: [&str; 2] = ["device_get", "memory_store"];

/// The commands that have no case, with the reason. Each has one front end, so there is nothing to compare.
const WITHOUT_A_CASE: [(&str, &str); 6] = [
    ("AnswerLatest", "it is the yes that other cases give"),
    ("CallTool", "only an approval holds it"),
    ("Restore", "`pinward restore` sends it as one step"),
    ("Flash", "`pinward peripheral flash` sends it as one step"),
    ("Configure", "it is only in chat services"),
    ("Restart", "it is only in chat services"),
];

/// One entry of cases.txt.
struct Case {
    command: &'static str,
    least_role: &'static str,
    tool: Option<&'static str>,
    fails: bool,
    /// The first word of each indented line, and the rest.
    inputs: Vec<(&'static str, &'static str)>,
}

/// Who gives the commands.
#[derive(Clone, Copy)]
struct Standing {
    role: &'static str,
    is_bot: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Verdict {
    Done,
    /// The sender may give the command, but it could not be carried out.
    Failed,
    Denied,
}

fn cases() -> Vec<Case> {
    let mut cases: Vec<Case> = Vec::new();
    for line in include_str!("cases.txt").lines() {
        if line.starts_with(' ') {
            let input = line.trim().split_once(' ').unwrap();
            cases.last_mut().unwrap().inputs.push(input);
        } else if !line.is_empty() && !line.starts_with('#') {
            let words: Vec<&str> = line.split(' ').collect();
            cases.push(Case {
                command: words[0],
                least_role: words[1],
                tool: Some(words[2]).filter(|tool| *tool != "-"),
                fails: words.contains(&"fails"),
                inputs: Vec::new(),
            });
        }
    }
    cases
}

impl Case {
    fn input(&self, form: &str) -> Option<&'static str> {
        let (_, input) = self.inputs.iter().find(|(other, _)| *other == form)?;
        Some(input)
    }

    fn verdict_for(&self, standing: Standing) -> Verdict {
        let rank = |role| ROLES.iter().position(|other| *other == role).unwrap();
        let lacks_tool = self.tool.is_some_and(|tool| !BOT_TOOLS.contains(&tool));
        if rank(standing.role) < rank(self.least_role) || standing.is_bot && lacks_tool {
            Verdict::Denied
        } else if self.fails {
            Verdict::Failed
        } else {
            Verdict::Done
        }
    }
}

/// Gives each front end an installation of its own, runs all its cases there, and compares them.
fn compare_front_ends(standing: Standing) {
    let cases = cases();
    let mut first_entries = vec![None; cases.len()];
    let mut faults = Vec::new();
    for front_end in FrontEnd::serving(standing) {
        let mut installation = Installation::new(standing);
        for (case, first) in cases.iter().zip(&mut first_entries) {
            let Some(input) = case.input(front_end.form()) else {
                continue;
            };
            let name = format!("{} by {front_end:?}", case.command);
            let (verdict, answer) = installation.give(front_end, input);
            if verdict != case.verdict_for(standing) {
                faults.push(format!("{name} is {verdict:?}: {answer}"));
            }
            let entries = installation.new_audit_entries();
            if verdict == Verdict::Denied && !entries.iter().any(|it| it.starts_with("refusal")) {
                faults.push(format!("{name} has left no refusal: {entries:?}"));
            }
            let (other, expected) = first.get_or_insert_with(|| (front_end, entries.clone()));
            if entries != *expected {
                faults.push(format!("{name}: {entries:?}, but {other:?}: {expected:?}"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_guest_is_treated_alike_by_every_front_end() {
    compare_front_ends(Standing {
        role: "guest",
        is_bot: false,
    });
}

#[test]
fn a_member_is_treated_alike_by_every_front_end() {
    compare_front_ends(Standing {
        role: "member",
        is_bot: false,
    });
}

#[test]
fn the_owner_is_treated_alike_by_every_front_end() {
    compare_front_ends(Standing {
        role: "owner",
        is_bot: false,
    });
}

#[test]
fn a_restricted_bot_is_treated_alike_by_every_front_end() {
    compare_front_ends(Standing {
        role: "owner",
        is_bot: true,
    });
}

/// A row of the table begins with its name, four spaces in, and goes on to the next.
fn rows_of_the_table() -> Vec<(&'static str, String)> {
    let source = include_str!("../../../../src/commands/mod.rs");
    let (_, table) = source.split_once("declare::commands!").unwrap();
    let mut rows: Vec<(&str, String)> = Vec::new();
    for line in table.lines() {
        let rest = line.strip_prefix("    ").unwrap_or_default();
        if rest.starts_with(char::is_uppercase) {
            rows.push((rest.split([' ', ':']).next().unwrap(), String::new()));
        } else if let Some((_, text)) = rows.last_mut() {
            *text += line;
        }
    }
    rows
}

#[test]
fn the_cases_cover_every_command_and_every_front_end_that_offers_it() {
    let (rows, cases) = (rows_of_the_table(), cases());
    for case in &cases {
        let is_known = rows.iter().any(|(name, _)| *name == case.command);
        assert!(is_known, "{} is not in the table", case.command);
    }
    for (name, row) in rows {
        if WITHOUT_A_CASE.iter().any(|(other, _)| *other == name) {
            continue;
        }
        let own: Vec<&Case> = cases.iter().filter(|case| case.command == name).collect();
        assert!(!own.is_empty(), "add a case for {name} to cases.txt");
        for (offer, form) in [
            (".cli(", "terminal"),
            (".http(&", "http"),
            (".mcp(", "mcp"),
            (".tool(", "tool"),
        ] {
            assert!(
                !row.contains(offer) || own.iter().all(|case| case.input(form).is_some()),
                "add a line `{form}` to the case for {name}"
            );
        }
    }
}
