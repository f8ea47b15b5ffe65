//! Notes in files: Markdown edited by hand, exports and imports; and mistakes in `[memory]`.

use std::fs;

use super::{found, store, texts};
use crate::support::*;

#[test]
fn markdown_can_be_written_by_hand_and_what_is_not_a_note_is_kept() {
    let home = Home::new("[memory]\nbackend = 'markdown'\n");
    let read = || fs::read_to_string(home.file("memory/core.md")).unwrap();
    store(&home, "", "the basil likes sun");
    let copied = read().replace("basil", "thyme");
    home.write(
        "memory/core.md",
        format!(
            "\u{feff}# Garden\r\n\r\nSome prose.\r\n* the mint likes\r\n  shade\r\n{}{copied}",
            read()
        ),
    );
    home.write("memory/conversation.md", "- a stray turn");
    let ids: Vec<_> = home
        .json("memory list")
        .as_array()
        .unwrap()
        .iter()
        .map(|note| note["id"].clone())
        .collect();
    assert!(ids.len() == 3 && ids[0] == 1 && ids[1] != ids[2], "{ids:?}");
    found(&home, "", "shade")[0].has("the mint likes");
    home.run("memory forget 1").exits(0);
    read()
        .has("# Garden\r\n\r\nSome prose.")
        .has("thyme")
        .lacks("basil");
    assert_eq!(
        home.json("memory list --category conversation")[0]["scope"],
        "unknown"
    );

    home.write(
        "memory/pasted.md",
        "# Pasted\r-\u{a0}one\r+\ttwo\r**no note**\r",
    );
    assert_eq!(
        texts(&home.json("memory list --category pasted")),
        ["one", "two"]
    );

    home.write("memory/core.md", b"- caf\xe9\n");
    home.run("memory store more")
        .exits(1)
        .err
        .has("core.md")
        .has("UTF-8");
    assert_eq!(
        fs::read(home.file("memory/core.md")).unwrap(),
        b"- caf\xe9\n"
    );
}

#[test]
fn an_export_moves_everything_to_another_back_end_while_the_daemon_runs() {
    let home = Home::new("");
    let _daemon = home.daemon();
    store(&home, "", "the basil\nlikes sun");
    store(
        &home,
        "--category conversation --scope mqtt/kitchen",
        "is it warm?",
    );
    store(&home, "--category recipes", "pesto");
    home.run("memory archive 3").exits(0);
    let file = home.file("notes.jsonl").display().to_string();
    assert_eq!(home.json(&format!("memory export {file}"))["exported"], 3);
    for added in [3, 0] {
        assert_eq!(
            home.json(&format!("memory import --backend markdown {file}"))["imported"],
            added
        );
    }
    assert_eq!(
        home.run("memory export --backend markdown").out,
        fs::read_to_string(&file).unwrap()
    );
    home.run(&format!("memory export {file}")).exits(0);
    home.run(&format!(
        "memory export {}",
        home.file("config.toml").display()
    ))
    .exits(1)
    .err
    .has("not an export");
    home.run("memory export --backend markdwn")
        .exits(2)
        .err
        .has("did you mean \"markdown\"");

    let other = Home::new("");
    let mut import = other.start(&["memory", "import", "-"]);
    import.send(home.run("--json memory list").out);
    import.send(format!("{:#}", home.json("memory list")));
    import.finish().exits(0);
    assert_eq!(texts(&other.json("memory list")), ["the basil\nlikes sun"]);
}

#[test]
fn a_category_is_the_same_however_its_accents_are_spelt_and_may_be_in_any_script() {
    for backend in ["sqlite", "markdown"] {
        let home = Home::new(&format!("[memory]\nbackend = '{backend}'\n"));
        let others = [
            "vie\u{323}\u{302}t",
            "İzmir",
            "बग्गी",
            "น้ำ",
            "か\u{3099}",
            &"温".repeat(40),
        ]
        .map(String::from);
        let categories = ["Gemu\u{308}se".into(), "gemüse".into()]
            .into_iter()
            .chain(others);
        let line = |category: String| format!("{}\n", json!({"text": "a", "category": category}));
        home.write("notes.jsonl", categories.map(line).collect::<String>());
        assert_eq!(
            home.json(&format!(
                "memory import {}",
                home.file("notes.jsonl").display()
            ))["imported"],
            7
        );
        assert_eq!(
            home.json("memory list --category gemu\u{308}se")[0]["category"],
            "gemüse"
        );
        home.run("memory list --category a\u{200b}b")
            .exits(1)
            .err
            .has("cannot be a category");
    }
}

#[test]
fn a_file_with_a_mistake_imports_nothing() {
    let home = Home::new("");
    let import = format!("memory import {}", home.file("notes.jsonl").display());
    home.run(&import).exits(1).err.has("cannot be read");
    for (line, remedy) in [
        (&b"{\"text\": \"cut"[..], "not whole JSON"),
        (b"[{\"text\": \"a\"},", "not whole JSON"),
        (b"{\"txet\": \"a\"}", "did you mean \"text\""),
        (b"{\"text\": \" \"}", "empty"),
        (b"{\"text\": 7}", "in quotes"),
        (b"\"a\"", "JSON object"),
        (
            b"{\"text\": \"a\", \"category\": \"../x\"}",
            "cannot be a category",
        ),
        (
            b"{\"text\": \"a\", \"category\": \"conversation\"}",
            "needs a scope",
        ),
        (b"{\"text\": \"a\", \"created\": \"May\"}", "whole number"),
        (
            b"{\"text\": \"a\", \"created\": 1777800000000}",
            "of seconds",
        ),
        (b"{\"text\": \"caf\xe9\"}", "UTF-8"),
    ] {
        home.write(
            "notes.jsonl",
            ["\u{feff}{\"text\": \"good\"}\r\n\r\n".as_bytes(), line].concat(),
        );
        home.run(&import)
            .exits(1)
            .err
            .has("line 3")
            .has(remedy)
            .has("Nothing was imported");
    }
    assert_eq!(home.json("memory list"), json!([]));
}

#[test]
fn a_mistake_in_the_section_names_its_key() {
    for (keys, remedy) in [
        ("backend = 'sqlit'", "did you mean \"sqlite\""),
        ("backend = 'postgres'", "postgres"),
        ("vector_weight = 7", "from 0 to 1"),
        ("vector_weight = 0\nkeyword_weight = 0", "raise one"),
        ("max_notes = 0", "from 1 to"),
        ("embeddings = { model = 'x' }", "embeddings.url: is missing"),
    ] {
        Home::new(&format!("[memory]\n{keys}\n"))
            .run("memory list")
            .exits(2)
            .err
            .has("config.toml:")
            .has(remedy);
    }
}
