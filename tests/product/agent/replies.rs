//! The language of replies and alerts, and what stays English whatever it is.

use crate::support::*;

const DEVICES: &str = r#"
[devices]
pumpe = { kind = "switch", aliases = ["pump", "bomba", "pompe", "水泵"], not_with = ["heizung"] }
heizung = { kind = "switch", aliases = ["heater"] }
ventil = { kind = "switch", confirm = true }
sprenger = { kind = "switch", max_on = "200ms" }
"#;

fn speaking(languages: &str, sections: &str) -> Home {
    Home::simulated(&format!(
        "{DEVICES}[agent]\nlanguages = {languages}\n{sections}"
    ))
}

fn write_dutch(home: &Home, replies: &str) {
    std::fs::create_dir_all(home.file("languages")).unwrap();
    home.write(
        "languages/nl.words",
        "on: aan\noff: uit\nverb: zet\nthe: de\n",
    );
    home.write("languages/nl.replies", replies);
}

#[test]
fn a_further_language_needs_only_files_and_falls_back_to_english() {
    let home = speaking(r#"["nl", "en"]"#, "");
    write_dutch(
        &home,
        "\u{feff}# Nederlands\r\n< on\r\n> aan\r\n< what no build says\r\n> iets\r\n",
    );
    let _daemon = home.daemon();
    assert_eq!(home.ask("zet de pumpe aan")["reply"], "✓ pumpe: aan");
    assert_eq!(home.ask("zet de pumpe uit")["reply"], "✓ pumpe: off");
}

#[test]
fn a_mistake_in_a_catalogue_is_named_with_its_file_and_line() {
    let home = speaking(r#"["nl"]"#, "");
    write_dutch(&home, "< on\n> aan\n< already {state}\n> al {toestand}\n");
    let refusal = home.run("get pumpe");
    assert_ne!(refusal.code, 0);
    refusal
        .err
        .has("languages/nl.replies:4")
        .has("\"{toestand}\" is an unknown place");
}

#[cfg(feature = "languages")]
mod built_in {
    use super::*;

    #[test]
    fn each_message_is_answered_in_its_own_language() {
        let home = speaking(r#"["en", "de", "es", "fr", "zh"]"#, "");
        let _daemon = home.daemon();
        for (order, receipt) in [
            ("schalte die pumpe an", "✓ pumpe: an"),
            ("turn on the pump", "✓ pumpe: on"),
            ("enciende la bomba", "✓ pumpe: encendido"),
            ("allume la pompe", "✓ pumpe : allumé"),
        ] {
            let answer = home.ask(order);
            assert_eq!(answer["reply"], receipt);
            assert_eq!(
                answer["actions"],
                json!([{"device": "pumpe", "value": "on", "ok": true}])
            );
        }
    }

    #[test]
    fn a_refusal_is_german_for_the_person_and_english_for_programs_and_the_audit_log() {
        let home = speaking(r#"["de", "en"]"#, "");
        let _daemon = home.daemon();
        home.run("set heizung on").exits(0).out.has("heizung: on");
        let answer = home.ask("schalte die pumpe an");
        answer["reply"].has("✗ pumpe: nicht, solange heizung an ist (not_with)");
        let english = "pumpe: not while heizung is on (not_with)";
        answer["actions"][0]["reason"].has(english);
        home.audited("refusal").has(english);

        let answer = home.ask("ist die heizung an?");
        answer["reply"].has("heizung: an");
        assert_eq!(answer["readings"]["heizung"]["value"], "on");
        home.ask("schalte die heizung aus");
        home.run("why heizung").out.has("went off").has("in a chat");
    }

    #[test]
    fn a_bare_answer_and_a_slash_command_keep_the_conversations_language() {
        // With no daemon, each message is a process of its own.
        let home = speaking(r#"["en", "de"]"#, "");
        let question = home.ask("schalte das ventil an");
        question["reply"].has("? ventil: an braucht deine Bestätigung; antworte innerhalb von");
        assert_eq!(question["pending"]["text"], "ventil: on");
        home.ask("no")["reply"].has("ventil: an wurde abgelehnt");
        home.ask("/help")["reply"].has("Einfache Befehle brauchen kein Modell");

        let _daemon = home.daemon();
        home.ask_in("other", "/help")["reply"].has("Plain commands need no model");
        home.ask("schalte das ventil an");
        assert_eq!(home.ask("ja")["reply"], "✓ ventil: an");
        home.audited("approval").has("ventil: on");
        home.ask("turn off the pump");
        home.ask("/help")["reply"].has("Plain commands need no model");
    }

    #[test]
    fn an_alert_is_in_the_first_language_and_mqtt_states_are_in_none() {
        let broker = Broker::new();
        let heard = broker.listen();
        let home = speaking(r#"["de", "en"]"#, &broker.section());
        let daemon = home.daemon();
        heard.expect("device/pumpe/state", "off");
        broker.publish("ask", json!({"id": "1", "text": "schalte die pumpe an"}));
        assert_eq!(heard.reply("1")["reply"], "✓ pumpe: an");
        assert_eq!(heard.expect("device/pumpe/state", "on"), "on");

        home.ask("turn on the sprenger")["reply"].has("sprenger: on; max_on ends it");
        let alert = heard.expect("event", "abgeschaltet");
        alert["text"].has("sprenger: nach 200 ms abgeschaltet (max_on)");
        assert_eq!(alert["type"], "alert");
        daemon.expect("cut off after 200ms");

        home.edit_config(r#"["de", "en"]"#, r#"["fr", "en"]"#);
        home.run("reload").exits(0);
        home.run("estop").exits(0).out.has("Emergency stop");
        heard.expect("event", "Arrêt d'urgence (origine : le terminal)");
    }

    #[test]
    fn a_model_reads_english_results_while_the_person_gets_german_receipts() {
        let model = Model::new([set("pumpe", "on"), say("Erledigt.")]);
        let home = speaking(
            r#"["en", "de"]"#,
            &format!("direct = false\n{}", model.section("custom")),
        );
        let _daemon = home.daemon();
        home.ask("schalte die pumpe an")["reply"].has("Erledigt.\n✓ pumpe: an");
        assert_eq!(*model.requests().last().unwrap().last(), "Done. pumpe: on");
        home.audited("change").has("pumpe: on");
    }

    #[test]
    fn a_note_that_was_saved_in_german_is_forgotten_whole() {
        let save = call("memory_store", json!({"text": "Zaunkoenig"}));
        let model = Model::new([save, say("Gut.")]);
        let home = speaking(
            r#"["de"]"#,
            &format!("direct = false\n{}", model.section("custom")),
        );
        home.ask("merk dir den Vogel")["reply"].has("✓ Notiz gespeichert: [1] Zaunkoenig");
        home.run("memory forget 1").exits(0);
        home.nowhere_holds("Zaunkoenig");
    }

    #[test]
    fn the_examples_in_each_languages_help_can_be_typed() {
        for (code, open, close) in [
            ("de", '„', '“'),
            ("es", '«', '»'),
            ("fr", '«', '»'),
            ("zh", '“', '”'),
        ] {
            let home = Home::new(&format!("[agent]\nlanguages = ['{code}']"));
            let _daemon = home.daemon();
            let help = home.ask("/help")["reply"].text();
            let first_line = help.lines().next().unwrap();
            let examples = first_line
                .split(open)
                .filter_map(|rest| rest.split_once(close));
            let answers: Vec<Json> = examples.map(|(text, _)| home.ask(text.trim())).collect();
            let [timed, level, sensor, status] = answers.as_slice() else {
                panic!("{help}");
            };
            assert_eq!(timed["actions"][0]["for_s"], 20, "{code}: {timed}");
            assert_eq!(level["actions"][0]["value"], 40, "{code}: {level}");
            assert!(sensor["readings"]["soil"].is_object(), "{code}: {sensor}");
            assert!(status["readings"]["door"].is_object(), "{code}: {status}");
        }
    }

    #[test]
    fn the_homes_file_goes_before_the_built_in_one_sentence_by_sentence() {
        let home = speaking(r#"["de"]"#, "");
        std::fs::create_dir_all(home.file("languages")).unwrap();
        home.write("languages/de.replies", "< on\n> ein\n");
        let _daemon = home.daemon();
        assert_eq!(home.ask("schalte die pumpe an")["reply"], "✓ pumpe: ein");
        assert_eq!(home.ask("schalte die pumpe aus")["reply"], "✓ pumpe: aus");
    }
}
