//! The catalogue as `providers`, `models` and `onboard` show it.

use crate::support::vendors::list;
use crate::support::*;

fn page(body: Json) -> Answer {
    Answer::Http(200, "", body.text())
}

#[test]
fn every_provider_of_the_catalogue_answers_with_the_key_from_its_variable() {
    let entries = Home::new("").json("providers");
    assert!(
        list(&entries).len() >= 30
            && list(&entries)
                .iter()
                .all(|entry| entry["configured"] == false)
    );
    for entry in list(&entries)
        .iter()
        .filter(|entry| ["openai", "anthropic"].contains(&&*entry["dialect"].text()))
    {
        let (name, model) = (entry["name"].text(), Model::new([say("Hello.")]));
        let own = if entry["model"].is_null() {
            "model = 'm'\n"
        } else {
            ""
        };
        let variable = list(&entry["key_variables"])
            .last()
            .map_or("PINWARD_API_KEY".into(), Text::text);
        let home = Home::new(&(model.section(&name) + own)).with_variable(&variable, "the-key");
        assert_eq!(home.ask("tell me a joke")["via"], name);
        let request = &model.requests()[0];
        json!(request.headers).has("the-key");
        assert_eq!(
            request.body["model"],
            entry["model"].as_str().unwrap_or("m")
        );
    }
}

#[test]
fn bedrock_is_either_built_or_refused_with_its_feature_s_name() {
    let entries = Home::new("").json("providers");
    let entry = list(&entries)
        .iter()
        .find(|entry| entry["name"] == "bedrock")
        .unwrap();
    let ran = Home::new(&RefusingPort::new().section("bedrock")).run("get");
    let is_built = entry["lacks_feature"].is_null();
    assert_eq!(
        (ran.code, ran.err.contains("feature `bedrock`")),
        if is_built { (0, false) } else { (2, true) }
    );
}

#[test]
fn models_lists_each_dialect_s_pages_and_goes_on_past_a_fault() {
    let gemini = |name: &str, method: &str| json!({"name": format!("models/{name}"), "supportedGenerationMethods": [method]});
    let server = Model::scripted(move |request| match request.path.as_str() {
        "/a/v1/models" => {
            page(json!({"data": [{"id": "claude-1"}], "has_more": true, "last_id": "claude-1"}))
        }
        "/a/v1/models?after_id=claude-1" => {
            page(json!({"data": [{"id": "claude-2"}], "has_more": false}))
        }
        "/v1beta/models" => {
            page(json!({"models": [gemini("vectors", "embedContent")], "nextPageToken": "a=="}))
        }
        "/v1beta/models?pageToken=a%3D%3D" => {
            page(json!({"models": [gemini("flash", "generateContent")]}))
        }
        "/t/models" => page(json!([{"id": "org/open", "description": "x".repeat(600_000)}])),
        "/openai/v1/models" => page(json!({"data": [{"id": "gpt"}]})),
        "/g/models" => fail(401, "bad key"),
        _ => fail(404, "not found"),
    });
    let section = |(name, path)| {
        format!(
            "[[providers]]\nname = '{name}'\nurl = '{}{path}'\nmodel = 'flash'\n",
            server.url()
        )
    };
    let all = [
        ("groq", "/g"),
        ("anthropic", "/a"),
        ("gemini", ""),
        ("together", "/t"),
        ("azure", ""),
        ("xai", "/x"),
    ];
    let home = Home::new(&all.map(section).concat());
    let ran = home.run("models").exits(1);
    ran.out
        .has("✗ groq refused the key")
        .has("✗ xai has no list");
    ran.out.has("anthropic/claude-1\nanthropic/claude-2\ngemini/flash  (configured)\ntogether/org/open\nazure/gpt\n");
    assert_eq!(
        home.run("models Gemini --json").exits(0).json(),
        json!([{"provider": "gemini", "id": "flash", "configured": true}])
    );
    home.run("models gemnii")
        .exits(2)
        .err
        .has("did you mean \"gemini\"");
    Home::new("")
        .run("models")
        .exits(1)
        .err
        .has("no provider is configured");
}

#[test]
fn doctor_finds_a_bad_spare_key() {
    let server = Model::scripted(|request| match request.headers["authorization"].as_str() {
        "Bearer good-key" => page(json!({"data": []})),
        _ => fail(401, "unknown key"),
    });
    let home = Home::new(&format!(
        "{}api_keys = ['good-key', 'stale-key']\n",
        server.section("mistral")
    ));
    home.run("doctor")
        .exits(1)
        .out
        .has("with key 2 of 2")
        .lacks("stale-key");
}

#[test]
fn onboard_picks_a_vendor_whose_key_is_enough() {
    let home = Home::empty()
        .with_variable("AZURE_OPENAI_API_KEY", "needs-a-url")
        .with_variable("COHERE_API_KEY", "k");
    home.run("onboard --yes --no-check --board sim").exits(0);
    home.config().has("\nname = \"cohere\"").has("command-a");
}
