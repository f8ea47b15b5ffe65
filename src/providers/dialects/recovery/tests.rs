use serde_json::json;

use super::*;
use crate::providers::dialects::StreamedAnswer;

const CALL: &str = r#"{"name": "device_set", "parameters": {"device": "lamp", "value": 30}}"#;
const ARGUMENTS: &str = r#"{"device": "lamp", "value": 30}"#;
const QWEN: &str = "<tool_call>\n<function=device_set>\n<parameter=device>\nlamp\n</parameter>\n\
                    <parameter=value>\n30\n</parameter>\n</function>\n</tool_call>";

fn tools() -> [ToolSpec; 2] {
    let properties = json!({"device": {"type": "string"}, "value": {"type": "number"}});
    ["device_set", "weather"].map(|name| ToolSpec::new(name, "", properties.clone(), &[]))
}

/// One call, as each family of models writes it.
fn forms() -> Vec<String> {
    let invoke = r#"<invoke name="device_set"><parameter name="device" string="true">lamp</parameter>
        <parameter name="value">30</parameter></invoke>"#;
    vec![
        CALL.into(),
        format!("<tool_call>\n{CALL}\n</tool_call>"),
        format!("```json\n[{CALL}]\n```"),
        format!("<tools>{CALL}</tools>"),
        format!("<|tool_call|>[{CALL}]"),
        format!("<|python_tag|>{CALL}<|eom_id|>"),
        format!("[TOOL_CALLS] [{CALL}]"),
        format!("[TOOL_REQUEST]{CALL}[END_TOOL_REQUEST]"),
        format!("functools[{CALL}]"),
        QWEN.into(),
        QWEN.replace('\n', ""),
        QWEN.replace("<tool_call>", ""),
        QWEN.replace("tool_call", "seed:tool_call"),
        format!("```xml\n{QWEN}\n```"),
        format!("<function=device_set>{ARGUMENTS}</function>"),
        format!("<minimax:tool_call>\n{invoke}\n</minimax:tool_call>"),
        format!("<function_calls>{invoke}</function_calls>")
            .replace('<', "<｜DSML｜")
            .replace("｜DSML｜/", "/｜DSML｜"),
        "<tool_call>device_set\n<arg_key>device</arg_key>\n<arg_value>lamp</arg_value>\n\
         <arg_key>value</arg_key><arg_value>30</arg_value>\n</tool_call>"
            .into(),
        format!("[TOOL_CALLS]device_set[ARGS]{ARGUMENTS}"),
        format!(
            "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>device_set<｜tool▁sep｜>{ARGUMENTS}<｜tool▁call▁end｜>"
        ),
        format!(
            "<｜tool▁call▁begin｜>function<｜tool▁sep｜>device_set\n```json\n{ARGUMENTS}\n```<｜tool▁call▁end｜>"
        ),
        format!(
            "<|tool_call_begin|>functions.device_set:0<|tool_call_argument_begin|>{ARGUMENTS}<|tool_call_end|>"
        ),
        format!(
            "<|channel|>commentary to=functions.device_set <|constrain|>json<|message|>{ARGUMENTS}<|call|>"
        ),
        format!("device_set({ARGUMENTS})"),
        "device_set(device=\"lamp\", value=30)".into(),
        "`device_set(device='lamp', value=30)`".into(),
        "<|tool_call_start|>[device_set(device='lamp', value=30)]<|tool_call_end|>".into(),
        "```tool_code\ndevice_set(device='lamp', value=30)\n```".into(),
    ]
}

/// The words and the calls of an answer. No draft on the way to it may have shown more than those words.
fn streamed(text: &str) -> (String, Vec<ProposedCall>) {
    let answer = |text: &str| StreamedAnswer {
        text: text.into(),
        ..StreamedAnswer::default()
    };
    let completion = answer(text).complete(&tools(), "m");
    for start in (0..=text.len()).filter_map(|end| text.get(..end)) {
        let draft = answer(start).draft(&tools());
        assert!(
            completion.text.starts_with(&draft),
            "{draft:?} was shown of {text:?}"
        );
    }
    (completion.text, completion.proposals)
}

#[track_caller]
fn assert_asked_again(text: &str, words: &str) {
    let (shown, calls) = streamed(text);
    assert_eq!((shown.as_str(), calls.len()), (words, 1), "{text}");
    assert_eq!(calls[0].arguments, Err(ASK_AGAIN.into()), "{text}");
}

#[test]
fn an_answer_that_is_only_calls_is_recovered_and_never_shown() {
    let arguments = Ok(serde_json::from_str(ARGUMENTS).unwrap());
    let call = ProposedCall {
        name: "device_set".into(),
        arguments,
        opaque: Json::Null,
    };
    for form in forms() {
        assert_eq!(
            streamed(&form),
            (String::new(), vec![call.clone()]),
            "{form}"
        );
        assert_eq!(
            streamed(&format!("{form}\n{form}")).1,
            [call.clone(), call.clone()],
            "{form}"
        );
    }
}

#[test]
fn a_call_among_words_is_neither_run_nor_shown() {
    for form in forms() {
        assert_asked_again(&format!("For example:\n{form}"), "For example:");
        assert_asked_again(&format!("{form} is what you would send."), "");
    }
    assert_asked_again(&format!("You would send {CALL}"), "You would send");
}

#[test]
fn a_call_that_is_cut_ambiguous_or_in_an_unknown_form_is_asked_for_again() {
    for text in [
        &CALL.replace("}}", ""),
        &CALL.replace('"', "'"),
        &CALL
            .replace("device_set", "shell")
            .replace("parameters", "arguments"),
        &format!("[{CALL},"),
        &QWEN.replace("device_set", "shell"),
        &QWEN.replace("</function>\n</tool_call>", ""),
        &QWEN.replacen("</parameter>", "", 1),
        &QWEN.replace("=value", "=device"),
        "<tool_call>device_set<arg_key>device</arg_key><arg_value>lamp</arg_value>",
        "device_set(device=\"lamp\", for=3",
        "device_set(\"lamp\", 30)",
        "<device_set><device>lamp</device></device_set>",
        "<start_function_call>call:device_set{device:<escape>lamp<escape>}<end_function_call>",
        "Action: device_set\nAction Input: lamp",
        "<tool_call",
        "✿FUNCTION✿: device_set\n✿ARGS✿: {\"device\": \"lamp\"}",
        "{\"name\": \"turn_off_pump\", \"parameters\": {}}",
        &QWEN.replace('<', "&lt;").replace('>', "&gt;"),
        "<|action_start|><|plugin|>{\"name\": \"device_set\"",
    ] {
        assert_asked_again(text, "");
    }
}

#[test]
fn a_value_with_no_quotes_has_the_type_that_its_tool_asks_for() {
    let calls = recover(&QWEN.replace("lamp", "007").replace("30", "True"), &tools()).unwrap();
    assert_eq!(
        json!(calls[0].arguments.as_ref().unwrap()),
        json!({"device": "007", "value": true})
    );
    let calls = recover(&QWEN.replace("lamp", "  12\n\n3 < 4\n"), &tools()).unwrap();
    assert_eq!(
        calls[0].arguments.as_ref().unwrap()["device"],
        "  12\n\n3 < 4\n"
    );
}

#[test]
fn ordinary_answers_are_shown_whole_and_as_they_come() {
    for text in [
        "Sure (why not).",
        "The weather (in °C) is fine, and device_set is the tool for it.",
        "It is <5 °C, and 3 < 4. Write to <me@example.org> or see [the manual](https://example.org).",
        "Use `pinward status`.\n```cpp\n#include <Servo.h>\nvoid loop() { run(); }\n```\nThat is all.",
        "Action: water the basil.",
        "The list is under <tools> in that file.",
    ] {
        assert_eq!(streamed(text), (text.into(), Vec::new()));
        assert_eq!(words_so_far(text, &tools()), text);
    }
    let data = r#"{"name": "basil", "weather": {"rain": 3}}"#;
    assert_eq!(streamed(data), (data.into(), Vec::new()));
}
