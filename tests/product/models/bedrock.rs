//! Bedrock: its dialect, its two ways to log in, and its binary stream.

use crate::models::dialects::{converse, relay};
use crate::support::vendors::THOUGHT;
use crate::support::vendors::bedrock::{SECRET, frame, is_signed};
use crate::support::*;

#[test]
fn it_streams_calls_and_gets_its_reasoning_back() {
    let reasoning = json!({"reasoningContent": {"reasoningText": {"text": THOUGHT, "signature": "bedrock-seal-fan"}}});
    assert_eq!(converse("bedrock")["messages"][1]["content"][0], reasoning);
    relay(&["gemini", "bedrock", "anthropic"]);
}

#[test]
fn a_request_is_signed_with_the_login_of_the_config_or_of_the_environment() {
    let vendor = Vendor::new("bedrock", [say("Hello.")]);
    let section = vendor.model.section("bedrock");
    let arn = "model = 'arn:aws:bedrock:eu-west-1:1:application-inference-profile/x'";
    let own = format!(
        "{section}{arn}\nregion = 'eu-west-1'\naccess_key_id = 'AKIDOWN'\nsecret_access_key = '{SECRET}'\n"
    );
    let with_variables = |home: Home, secret| {
        home.with_variable("AWS_ACCESS_KEY_ID", "ASIAENV")
            .with_variable("AWS_SECRET_ACCESS_KEY", secret)
            .with_variable("AWS_SESSION_TOKEN", "a-session")
            .with_variable("AWS_REGION", "ap-south-1")
            .with_variable("PINWARD_API_KEY", "not-for-aws")
    };
    let home = with_variables(Home::new(&own), "another")
        .with_variable("AWS_BEARER_TOKEN_BEDROCK", "unused");
    assert_eq!(home.ask("hi")["via"], "bedrock");
    assert_eq!(
        with_variables(Home::new(&section), SECRET).ask("hi")["via"],
        "bedrock"
    );
    let requests = vendor.model.requests();
    requests[0].headers["authorization"]
        .has("=AKIDOWN/")
        .has("/eu-west-1/")
        .lacks("token");
    requests[0].path.has("profile%2Fx/converse-stream");
    requests[0].body.lacks("cachePoint");
    requests[1].headers["authorization"]
        .has("=ASIAENV/")
        .has("/ap-south-1/");
    requests[1].body["system"].has("cachePoint");
    assert_eq!(requests[1].headers["x-amz-security-token"], "a-session");
}

#[test]
fn its_models_are_listed_and_a_wrong_secret_is_found() {
    let model = Model::scripted(|request| {
        if request.path == "/foundation-models" && is_signed(request) {
            Answer::Http(
                200,
                "",
                json!({"modelSummaries": [{"modelId": "amazon.nova-lite-v1:0"}]}).text(),
            )
        } else {
            Answer::Http(
                403,
                "",
                json!({"message": "The request signature we calculated does not match"}).text(),
            )
        }
    });
    let home = |secret| {
        Home::new(&format!(
            "{}access_key_id = 'A'\nsecret_access_key = '{secret}'\n",
            model.section("bedrock")
        ))
    };
    home(SECRET)
        .run("models")
        .exits(0)
        .out
        .has("bedrock/amazon.nova-lite-v1:0");
    assert_eq!(
        [SECRET, "wrong"].map(|secret| home(secret).json("providers")[0]["healthy"].clone()),
        [true, false]
    );
    for (keys, words) in [
        ("access_key_id = 'A'", "secret_access_key: is missing"),
        ("region = 'a.b/'", "no AWS region"),
    ] {
        Home::new(&format!("{}{keys}\n", model.section("bedrock")))
            .run("get")
            .exits(2)
            .err
            .has(words);
    }
}

#[test]
fn a_stream_that_is_damaged_cut_or_ends_in_an_exception_is_a_fault() {
    let words = frame(
        "event",
        "contentBlockDelta",
        &json!({"contentBlockIndex": 0, "delta": {"text": "Half"}}),
    );
    let flipped = |at: usize| {
        let mut bytes = words.clone();
        bytes[at] ^= 1;
        bytes
    };
    for (rest, fault) in [
        (
            frame(
                "exception",
                "throttlingException",
                &json!({"message": "Too many tokens"}),
            ),
            "rate limited",
        ),
        (
            frame(
                "exception",
                "modelStreamErrorException",
                &json!({"message": "It broke"}),
            ),
            "It broke",
        ),
        (flipped(1), "damaged event stream"),
        (flipped(words.len() - 9), "damaged event stream"),
        (words[..20].to_vec(), "connection broke"),
        (Vec::new(), "ended early"),
    ] {
        let vendor = Vendor::new("bedrock", [Answer::Bytes([words.clone(), rest].concat())]);
        Home::new(&vendor.section()).ask("tell me a joke")["error"].has(fault);
    }
}
