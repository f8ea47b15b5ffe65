//! What must hold for every row of the table.

use serde_json::json;

use super::*;
use crate::base::mutator;

fn example(spec: &Spec) -> Arguments {
    let value = |argument: &Argument| match argument.value_type {
        ValueType::Text => json!("some text"),
        ValueType::Id | ValueType::Count => json!(7),
        ValueType::Flag => json!(true),
        ValueType::Time => json!(1.5),
        ValueType::Data => json!({"path": "a.txt"}),
    };
    spec.arguments
        .iter()
        .map(|argument| (argument.name.into(), value(argument)))
        .collect()
}

#[test]
fn every_command_comes_back_whole_from_its_json() {
    for spec in TABLE {
        let command = Command::from_arguments(spec, &example(spec)).ok().unwrap();
        let back = Command::from_json(&command.to_json()).unwrap();
        assert_eq!(
            (back.spec().name, back.arguments()),
            (spec.name, example(spec))
        );
    }
}

#[test]
fn a_missing_argument_is_named_and_an_unknown_one_is_not_ignored() {
    for spec in TABLE {
        for argument in spec.arguments {
            let mut given = example(spec);
            given.remove(argument.name);
            let missing = Command::from_arguments(spec, &given)
                .err()
                .map(|bad| bad.name);
            assert_eq!(
                missing,
                argument.is_required.then_some(argument.name),
                "{}",
                spec.name
            );
        }
    }
    assert!(
        Command::from_json(&json!({"Set": {"device": "pump", "value": "on", "seconds": 20}}))
            .is_none()
    );
}

#[test]
fn whatever_changes_something_is_closed_to_guests_or_checked_by_its_handler() {
    let open = TABLE
        .iter()
        .filter(|spec| spec.role == Guest && spec.audit != Audit::Nothing);
    assert_eq!(
        open.map(|spec| spec.name).collect::<Vec<_>>(),
        ["Answer", "AnswerLatest", "RevokeToken"]
    );
}

#[test]
fn no_two_commands_share_a_route_a_path_or_an_action() {
    let mut names = Vec::new();
    for spec in TABLE {
        names.extend(spec.routes.iter().map(|route| route.to_string()));
        names.extend(spec.cli.map(|cli| cli.path.into()));
        names.extend(
            spec.tool
                .map(|tool| format!("{:?} {:?}", spec.tool_name, tool.action)),
        );
    }
    let count = names.len();
    names.sort();
    names.dedup();
    assert_eq!(names.len(), count);
}

#[test]
fn fuzz_damaged_commands() {
    let encoded = |spec: &&Spec| {
        Command::from_arguments(spec, &example(spec))
            .ok()
            .unwrap()
            .to_json()
            .to_string()
    };
    let seeds: Vec<String> = TABLE.iter().map(encoded).collect();
    mutator::bytes(2000, &seeds, |bytes| {
        let command = serde_json::from_slice::<Command>(bytes).ok();
        command
            .inspect(|command| assert!(Command::from_json(&command.to_json()).is_some()))
            .is_some()
    });
}
