//! Each kind of file that people write, saved as their editors and shells save it.

use std::fs;

use crate::support::*;

const FAN: &str = "board = 'sim'\n[devices.fan]\nkind = 'level'\nname = 'Lüfter'\n";

/// Some ways to save `text`, each with what a refusal of it must say.
fn ways(text: &str) -> [(&'static str, Vec<u8>, &'static str); 10] {
    let utf16 =
        |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
    let crlf = text.replace('\n', "\r\n");
    [
        ("crlf", format!("\u{feff}{crlf}").into(), ""),
        ("mixed", text.replacen('\n', "\r\n", 1).into(), ""),
        ("unended", text.trim_end().into(), ""),
        ("padded", format!("\n{text}\n \n").into(), ""),
        ("spaces", text.replace('\n', " \t\n").into(), ""),
        ("cr", text.replace('\n', "\r").into(), "line"),
        (
            "utf16",
            utf16(&format!("\u{feff}{crlf}"), u16::to_le_bytes),
            "UTF-8",
        ),
        (
            "utf16be",
            utf16(&format!("\u{feff}{text}"), u16::to_be_bytes),
            "UTF-8",
        ),
        (
            "bare-utf16",
            utf16(&text.replace('ü', "ue"), u16::to_le_bytes),
            "UTF-8",
        ),
        (
            "latin1",
            text.chars().map(|letter| letter as u8).collect(),
            "UTF-8",
        ),
    ]
}

const NOT_UTF8: &str = "utf16 utf16be bare-utf16 latin1";

/// Saves `text` as `name` in each way. `read` must show `expected`, or for the ways in `refused`, the file and the cause.
#[track_caller]
fn check(
    config: &str,
    name: &str,
    text: &str,
    refused: &str,
    expected: &str,
    read: impl Fn(&Home) -> String,
) {
    for (way, bytes, cause) in ways(text) {
        let home = Home::with_config(config);
        fs::create_dir_all(home.file(name).parent().unwrap()).unwrap();
        home.write(name, bytes);
        let shown = format!("saved as {way}:\n{}", read(&home));
        if refused.split(' ').any(|it| it == way) {
            shown
                .has(name.rsplit('/').next().unwrap())
                .has(cause)
                .lacks(expected)
        } else {
            shown.has(expected)
        };
    }
}

fn shown(home: &Home, words: &[&str]) -> String {
    let RunResult { out, err, .. } = home.start(words).finish();
    out + &err
}

fn path(home: &Home, name: &str) -> String {
    home.file(name).display().to_string()
}

#[test]
fn a_config() {
    let read = |home: &Home| shown(home, &["agent", "-m", "lüfter?"]);
    check(
        "",
        "config.toml",
        FAN,
        &format!("{NOT_UTF8} cr"),
        "Lüfter (fan): 0%",
        read,
    );
    read(&Home::with_config(format!("```toml\n{FAN}```\n")))
        .has("config.toml:1: ")
        .has("remove the ``` lines");
    read(&Home::with_config(FAN.replace('\n', "\r"))).has("LF or CRLF");
}

#[test]
fn a_board_file() {
    let text = "like = 'orange-pi-zero-3'\ntitle = 'Brett für Beete'\n";
    let read = |home: &Home| shown(home, &["hardware", "pins"]);
    check(
        "board = 'own.toml'",
        "own.toml",
        text,
        &format!("{NOT_UTF8} cr"),
        "Brett für Beete",
        read,
    );
}

#[test]
fn a_word_file() {
    let text = "# Deutsch\nverb: schalte\noff: aus\nthe: den\nfor: für\n";
    let read = |home: &Home| shown(home, &["agent", "-m", "schalte den lüfter aus"]);
    check(
        &format!("{FAN}[agent]\nwords = 'de.txt'"),
        "de.txt",
        text,
        NOT_UTF8,
        "✓ Lüfter",
        read,
    );
}

#[test]
fn a_name_and_a_word_whose_accents_are_characters_of_their_own() {
    let home = Home::with_config(FAN.replace('ü', "u\u{308}") + "[agent]\nwords = 'fr.txt'");
    home.write("fr.txt", "stop: e\u{301}teins\n");
    home.ask("éteins lüfter")["reply"].has("✓ Lüfter");
}

#[test]
fn a_hex_file() {
    // One byte more than the board holds, so the message shows that each record was read, and no port is opened.
    let config = "[peripherals.uno]\nboard = 'arduino-uno'\nport = 'port'";
    let text = ":017E0000FF82\n:00000001FF\n";
    let read = |home: &Home| shown(home, &["flash", "uno", &path(home, "a.hex")]);
    check(
        config,
        "a.hex",
        text,
        "bare-utf16",
        "it needs 32257 bytes",
        read,
    );
}

#[cfg(feature = "skills")]
#[test]
fn a_skill_and_its_manifest() {
    let install = |home: &Home| shown(home, &["skill", "install", &path(home, "new")]);
    let text = "---\nname: frost\ndescription: Für kalte Nächte.\n---\nHeat.\n";
    let expected = "frost is installed: Für kalte";
    check(
        FAN,
        "new/SKILL.md",
        &text.replace('ä', "ae"),
        NOT_UTF8,
        expected,
        install,
    );
    let text = "[skill]\nname = 'frost'\ndescription = 'Für kalte Tage.'\n";
    check(
        FAN,
        "new/SKILL.toml",
        text,
        &format!("{NOT_UTF8} cr"),
        expected,
        |home| {
            home.write("new/SKILL.md", "Heat.");
            install(home)
        },
    );
}

#[test]
fn a_persona_and_an_aieos_identity() {
    let model = Model::new([say("Hello.")]);
    let read = |home: &Home| {
        let log = shown(home, &["agent", "-m", "who are you?"]);
        // Spaces at a line's end mean something in Markdown, and stay.
        log + &model.requests().pop().unwrap().messages()[0]["content"]
            .text()
            .replace(" \t", "")
    };
    let config = format!("{FAN}{}", model.section("custom"));
    check(
        &config,
        "SOUL.md",
        "You are Fern.\nSay grüezi.\n",
        NOT_UTF8,
        "\nYou are Fern.\nSay grüezi.",
        read,
    );
    let text = "{\n  \"identity\": {\n    \"bio\": \"aus Zürich\"\n  }\n}\n";
    check(
        &config,
        "identity.json",
        text,
        NOT_UTF8,
        "identity: bio: aus Zürich",
        read,
    );
}

#[test]
fn an_eval_set() {
    let text = "{\"cases\": [\n  {\"say\": \"lüfter 40%\", \"after\": {\"fan\": 40}}\n]}\n";
    check(FAN, "set.json", text, NOT_UTF8, "1/1 right", |home| {
        shown(home, &["eval", &path(home, "set.json")])
    });
}

#[test]
fn an_import() {
    let text = "{\"text\": \"Süd bed\"}\n{\"text\": \"mint\"}\n";
    check(
        FAN,
        "notes.jsonl",
        text,
        &format!("{NOT_UTF8} cr"),
        "[1] Süd bed\n[2] mint",
        |home| {
            shown(home, &["memory", "import", &path(home, "notes.jsonl")])
                + &shown(home, &["memory", "list"])
        },
    );
}

#[test]
fn an_import_whose_times_are_in_milliseconds() {
    let home = Home::with_config(FAN);
    home.write(
        "notes.jsonl",
        r#"{"text": "mint", "created": 1777800000000}"#,
    );
    shown(&home, &["memory", "import", &path(&home, "notes.jsonl")])
        .has("line 1")
        .has("not milliseconds");
}

#[test]
fn notes_in_markdown() {
    let config = format!("{FAN}[memory]\nbackend = 'markdown'");
    let text = "# Beds\n- Süd\n\n  bed\n- mint\n";
    check(
        &config,
        "memory/core.md",
        text,
        NOT_UTF8,
        "[1] Süd bed\n[2] mint",
        |home| shown(home, &["memory", "list"]),
    );
}
