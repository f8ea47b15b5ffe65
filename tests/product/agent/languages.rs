//! Understanding other languages, several at once, and the word files that say how.

use crate::support::*;

const DEVICES: &str =
    "[devices]\npump = { kind = 'switch', aliases = ['Pumpe', 'bomba', 'pompe', '水泵'] }\n";

fn speaking(languages: &str) -> Home {
    Home::simulated(&format!("{DEVICES}[agent]\nlanguages = {languages}\n"))
}

fn write_words(home: &Home, code: &str, words: &str) {
    std::fs::create_dir_all(home.file("languages")).unwrap();
    home.write(&format!("languages/{code}.words"), words);
}

#[test]
fn a_list_of_languages_that_cannot_work_is_refused_with_its_remedy() {
    for (languages, expected) in [
        ("[]", "list at least one"),
        ("['en', 'en']", "twice"),
        ("['EN']", "lower case"),
        ("['../en']", "no language's code"),
        ("['nl']", "languages/nl.words"),
        #[cfg(not(feature = "languages"))]
        ("['de']", "needs the feature `languages`"),
    ] {
        let refusal = speaking(languages).run("status").exits(2);
        refusal.err.has("config.toml:").has(expected);
    }
}

#[test]
fn a_word_file_of_the_home_is_parsed_only_where_sentences_are_read() {
    let home = speaking("['nl']");
    write_words(&home, "nl", "\n");
    home.run("status")
        .exits(2)
        .err
        .has("nl.words")
        .has("is empty");
    write_words(&home, "nl", "on: aan\nrewrite name on: $3\n");
    home.run("set pump off").exits(0);
    home.run("daemon")
        .exits(2)
        .err
        .has("languages/nl.words:2")
        .has("use $1 to $2");
    write_words(
        &home,
        "nl",
        "verb on: (aan|in)(zetten|schakelen)\nthe: de\nkind pomp: pump\nwhole estop: noodstop\n\
         rewrite ^ the? name+ verb $: $3 $1 $2\n",
    );
    let _daemon = home.daemon();
    home.ask("de pomp inschakelen");
    assert_eq!(home.value("pump"), "on");
    home.ask("Noodstop!");
    assert_eq!(home.json("status")["estop"], true);
}

#[test]
fn a_word_file_of_the_home_goes_before_a_built_in_one() {
    let home = speaking("['de']");
    write_words(&home, "de", "on: los\n");
    let _daemon = home.daemon();
    assert_eq!(home.ask("Pumpe an")["actions"], json!([]));
    home.ask("Pumpe los");
    assert_eq!(home.value("pump"), "on");
}

#[cfg(feature = "languages")]
mod built_in {
    use super::*;
    use crate::models::eval::set_path;

    const ALL: &str = "['en', 'de', 'es', 'fr', 'zh']";

    fn keeps_its_score(languages: &str, set: &str, least: &str) {
        speaking(languages)
            .start(&["eval", "--at-least", least, &set_path(set)])
            .finish()
            .exits(0)
            .out
            .has(" 0 wrong actuations");
    }

    #[test]
    fn each_language_keeps_its_score_beside_english() {
        for code in ["de", "es", "fr", "zh"] {
            keeps_its_score(
                &format!("['{code}', 'en']"),
                &format!("languages/{code}"),
                "97",
            );
        }
    }

    #[test]
    fn each_language_keeps_its_score_beside_all_the_others() {
        for code in ["de", "es", "fr", "zh"] {
            keeps_its_score(ALL, &format!("languages/{code}"), "97");
        }
        keeps_its_score("['de', 'es', 'fr', 'zh', 'en']", "house", "95");
    }

    #[test]
    fn each_language_has_its_yes_and_no_and_its_stop() {
        let home = Home::simulated(&format!(
            "{DEVICES}valve = {{ kind = 'switch', confirm = true }}\n[agent]\nlanguages = {ALL}\n"
        ));
        let _daemon = home.daemon();
        for [yes, no, stop, help] in [
            ["Ja", "nein", "Not-Aus!", "Hilfe"],
            ["sí", "mejor no", "¡Parada de emergencia!", "ayuda"],
            ["oui", "non", "arret d’urgence", "aide"],
            ["好的。", "不要", "急停！", "帮助"],
        ] {
            for (answer, value) in [(no, "off"), (yes, "on")] {
                home.ask("valve on");
                home.ask(answer);
                assert_eq!(home.value("valve"), value, "{answer}");
            }
            home.ask(help)["reply"].has("/estop");
            home.ask(stop);
            assert_eq!(home.json("status")["estop"], true, "{stop}");
            assert_eq!(home.value("valve"), "off");
            home.run("estop resume").exits(0);
        }
    }

    #[test]
    fn a_schedule_and_a_rule_can_be_said_in_each_language() {
        let home = Home::simulated(&format!(
            "{DEVICES}air = {{ kind = 'sensor', class = 'temperature', unit = '°C' }}\n[agent]\nlanguages = {ALL}\n"
        ));
        let _daemon = home.daemon();
        for [schedule, rule] in [
            [
                "Pumpe jeden Tag um halb sieben einschalten",
                "Pumpe aus, wenn die Temperatur unter 7 Grad fällt",
            ],
            [
                "enciende la bomba cada día a las seis y media",
                "apaga la bomba si la temperatura baja de 7 grados",
            ],
            [
                "allume la pompe tous les jours à 6h30",
                "coupe la pompe quand la température descend sous 7 degrés",
            ],
            ["每天早上六点半打开水泵", "如果温度低于7度就关闭水泵"],
        ] {
            home.ask(schedule)["reply"].has("06:30");
            home.ask("no");
            home.ask(rule)["reply"].has("7 °C");
            home.ask("no");
            assert_eq!(home.value("pump"), "off");
        }
    }

    #[test]
    fn a_stop_is_kept_for_the_next_start_when_the_rest_of_the_config_is_broken() {
        let home = speaking("['de']");
        let config = std::fs::read_to_string(home.file("config.toml")).unwrap();
        home.write("config.toml", format!("{config}max_history = 'viel'\n"));
        home.start(&["agent", "-m", "Notaus"]).finish();
        home.write("config.toml", config);
        assert_eq!(home.json("status")["estop"], true);
    }

    #[test]
    fn a_piped_stop_overtakes_a_hung_model() {
        let model = Model::new([Answer::Hang]);
        let home = Home::new(&format!(
            "[agent]\nlanguages = ['de']\n{}",
            model.section("custom")
        ));
        let mut chat = home.start(&["agent", "--json"]);
        chat.send("denk darüber nach\n");
        model.await_requests(1);
        chat.send("Notaus\n");
        chat.finish();
        assert_eq!(home.json("status")["estop"], true);
    }
}
