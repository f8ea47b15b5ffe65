//! Servers that cut a prompt to their context and say nothing, as Ollama and LM Studio do.

use crate::support::*;

const STORY: &str = "a long story ";

/// Like Ollama, it lists a model's context only once that model is loaded. With no `context`, it has only the chat route.
fn server(
    context: Option<usize>,
    mut chat: impl FnMut(&Request) -> Answer + Send + 'static,
) -> Model {
    // As another client has left it.
    let mut loaded = 131_072;
    let page = |body: Json| Answer::Http(200, "", body.text());
    Model::scripted(move |request| match (request.path.as_str(), context) {
        ("/v1/chat/completions", _) if request.body.text().len() / 4 > context.unwrap_or(4096) => {
            say("It was cut.")
        }
        ("/v1/chat/completions", _) => chat(request),
        ("/api/generate", Some(context)) => {
            loaded = context;
            page(json!({"done": true}))
        }
        ("/api/ps", Some(_)) => {
            page(json!({"models": [{"name": "m:latest", "context_length": loaded}]}))
        }
        ("/api/v0/models", Some(context)) => {
            page(json!({"data": [{"id": "m", "loaded_context_length": context}]}))
        }
        _ => fail(404, "not found"),
    })
}

#[test]
fn a_long_conversation_is_summarised_to_fit_the_context_that_the_server_has_or_usually_has() {
    for (name, context) in [
        ("ollama", None),
        ("ollama", Some(3000)),
        ("lmstudio", None),
        ("lmstudio", Some(3000)),
    ] {
        let model = server(context, |request| {
            say(if request.tools().is_empty() {
                "The basil is Bob's."
            } else {
                "Go on."
            })
        });
        let home = Home::new(&format!("{}model = 'm'\n", model.trusted_section(name)));
        for _ in 0..8 {
            assert_eq!(
                home.ask(&STORY.repeat(150))["reply"],
                "Go on.",
                "{name} {context:?}"
            );
        }
        let requests = model.requests();
        requests
            .iter()
            .rfind(|request| !request.tools().is_empty())
            .unwrap()
            .body
            .has("The basil is Bob's.");
    }
}

#[test]
fn a_large_context_is_used_and_the_model_is_loaded_once() {
    let model = server(Some(32_768), |_| say("Go on."));
    let home = Home::new(&format!("{}model = 'm'\n", model.trusted_section("ollama")));
    let _daemon = home.daemon();
    for _ in 0..5 {
        home.ask(&STORY.repeat(400));
    }
    let requests = model.requests();
    assert_eq!(
        (
            requests.len(),
            requests[5].body.text().matches(STORY.trim()).count()
        ),
        (6, 2000)
    );
}

#[test]
fn a_message_that_cannot_fit_is_refused_with_the_remedy() {
    let model = server(Some(1024), |_| say("Go on."));
    let home = Home::new(&format!("{}model = 'm'\n", model.trusted_section("ollama")));
    home.ask(&STORY.repeat(500))["error"].has("enlarge the context");
}

#[test]
fn an_ollama_under_another_name_and_port_is_known_by_its_answer() {
    let signed = |text: &str| {
        let message = json!({"role": "assistant", "content": text});
        let choices = json!([{"message": message, "finish_reason": "stop"}]);
        Answer::Http(
            200,
            "",
            json!({"system_fingerprint": "fp_ollama", "choices": choices}).text(),
        )
    };
    let model = Model::scripted(move |request| match request.path.as_str() {
        "/v1/chat/completions" => signed("It was cut."),
        _ => fail(404, "not found"),
    });
    let home = Home::new(&format!("{}model = 'm'\n", model.section("custom")));
    home.ask(&STORY.repeat(2500))["error"].has("enlarge the context");
}

#[cfg(feature = "files")]
#[test]
fn a_long_result_is_cut_in_place_of_the_request_that_it_answers() {
    let model = server(None, |request| match request.messages().len() {
        2 => call("file_read", json!({"path": "diary"})),
        _ => say("It is long."),
    });
    let home = Home::new(&format!(
        "{}model = 'm'\n[files]\n",
        model.trusted_section("ollama")
    ));
    std::fs::create_dir_all(home.file("workspace")).unwrap();
    home.write("workspace/diary", format!("{STORY}\n").repeat(1100));
    home.ask("read my diary")["reply"].has("It is long.");
    model.requests()[1].last().has(STORY).has("did not fit");
}
