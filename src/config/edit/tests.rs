use super::*;

const PUMP: [&str; 2] = ["devices", "pump"];

fn set(text: &str, key: &str, value: &str) -> Option<String> {
    with_value(text, &key.split('.').collect::<Vec<_>>(), value)
}

#[test]
fn one_line_changes_and_the_comments_stay() {
    let text = "# mine\n[agent] # it\n# why\ndirect = true # quick\n[mqtt]\ndirect = 1\n# end\n";
    assert_eq!(
        set(text, "agent.direct", "false").unwrap(),
        text.replace("true #", "false #")
    );
    assert_eq!(
        set(text, "timezone", "'UTC'").unwrap(),
        format!("timezone = 'UTC'\n{text}")
    );
    assert_eq!(
        set(text, "scheduler.prompts_per_day", "5").unwrap(),
        format!("{text}\n[scheduler]\nprompts_per_day = 5\n")
    );
    assert_eq!(
        set("a = 1\r\n", "agent.direct", "true").unwrap(),
        "a = 1\r\n\r\n[agent]\r\ndirect = true\r\n"
    );
}

#[test]
fn a_line_that_only_looks_like_the_key_is_left_alone() {
    for text in [
        "note = '''\n[agent]\ndirect = true\n'''\n",
        "[[providers]]\nname = 'a'\n[devices.pump]\npin = 1\n[[providers]]\nname = 'b'\n[devices.fan]\npin = 2\n",
    ] {
        assert_eq!(
            set(text, "agent.direct", "false").unwrap(),
            format!("{text}\n[agent]\ndirect = false\n")
        );
    }
}

#[test]
fn a_key_is_changed_in_the_form_that_it_has() {
    for text in [
        "agent = { direct = true }\n",
        "agent.direct = true\n",
        "[\"agent\"]\n  'direct'=true\n",
    ] {
        assert_eq!(
            set(text, "agent.direct", "false").unwrap(),
            text.replace("true", "false")
        );
    }
    for text in ["agent = 1\n", "[[agent]]\n", "[agent.direct]\n", "[agent"] {
        assert_eq!(set(text, "agent.direct", "false"), None, "{text}");
    }
}

/// In each text, what stands between « and » is what the change adds. Each is also tried as Windows saves it.
fn check_both_ways(texts: &[&str], key: &str, removed: &[&str]) {
    for text in texts {
        for text in [
            text.to_string(),
            format!("\u{feff}{}", text.replace('\n', "\r\n")),
        ] {
            let parts: Vec<&str> = text.split(['«', '»']).collect();
            let (before, after) = ([parts[0], parts[2]].concat(), parts.concat());
            assert_eq!(set(&before, key, "1"), Some(after.clone()));
            assert_eq!(without(&after, removed), Some(before));
        }
    }
}

#[test]
fn a_key_is_added_and_removed_in_every_form_of_table() {
    let texts = [
        "[devices.pump] # a\n  kind = 'x' # b\n«  pin = 1\n»# c\n\n[rules]\n",
        "[devices.pump]\n«pin = 1\n»",
        "[devices]\npump = { kind = 'x'«, pin = 1» } # a\n",
        "[devices]\npump = {\n  kind = 'x', # a\n«  pin = 1,\n»}\n",
        "[devices]\npump.kind = 'x'\nfan.kind = 'y'\npump.a = [\n1,\n]\n«pump.pin = 1\n»fan.pin = 2\n",
        "devices.pump.kind = 'x'\n«devices.pump.pin = 1\n»[rules]\n",
        "devices = { pump = { kind = 'x'«, pin = 1» }, fan = {} }\n",
        "devices = { pump.kind = 'x'«, pump.pin = 1», fan.kind = 'y' }\n",
    ];
    check_both_ways(&texts, "devices.pump.pin", &["devices", "pump", "pin"]);
}

#[test]
fn a_table_is_added_like_its_last_sibling_and_removed_whole() {
    let texts = [
        "board = 'sim'\n«\n[devices.pump]\npin = 1\n»",
        "[devices.fan]\npin = 2\n# max_on = '1m'\n«\n[devices.pump]\npin = 1\n»\n# Mine.\n[rules]\n",
        "[devices]\nfan = { pin = 2 } # a\n«pump = { pin = 1 }\n»\n[rules]\n",
        "devices.fan.pin = 2\n«devices.pump = { pin = 1 }\n»",
        "devices = { fan = { pin = 2 }«, pump = { pin = 1 }» }\n",
    ];
    check_both_ways(&texts, "devices.pump.pin", &PUMP);
    assert_eq!(
        set("a = 1", "devices.lüfter.pin", "1").unwrap(),
        "a = 1\n\n[devices.\"lüfter\"]\npin = 1\n"
    );
}

#[test]
fn a_removed_table_takes_its_scattered_parts_and_leaves_the_comments() {
    let text = "# The pump.\n[devices.pump]\npin = 1 # Red wire.\n[devices.fan]\n[devices.pump.more]\na = 1\n";
    assert_eq!(
        without(text, &PUMP).unwrap(),
        "# The pump.\n[devices.fan]\n"
    );
    let text = "devices = { pump.a = 1, fan.a = 2, pump.b = 3 }";
    assert_eq!(without(text, &PUMP).unwrap(), "devices = { fan.a = 2 }");
}

#[test]
fn a_typed_value_is_offered_in_each_type_that_it_may_have() {
    for (typed, expected) in [
        ("10m", r#""10m""#),
        ("17", r#"17 | "17" | 17"#),
        ("007", r#""007" | 7"#),
        (".5", r#"".5" | 0.5"#),
        ("True", r#""True" | true"#),
        ("a, b", r#"["a", "b"] | "a, b""#),
        ("0,100", r#"[0, 100] | ["0", "100"] | "0,100""#),
        (r#"{"a":1,"b":2}"#, r#""{\"a\":1,\"b\":2}""#),
        ("'a' # b", r#""'a' # b""#),
    ] {
        assert_eq!(spellings(typed).join(" | "), expected);
    }
}
