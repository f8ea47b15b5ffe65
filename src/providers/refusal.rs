//! Reading a server's refusal. Vendors share few codes, so some faults are known only by their words.

use std::time::{Duration, SystemTime};

use serde_json::Value as Json;

use super::ProviderError;
use crate::base::duration;
use crate::base::json::parse_json;
use crate::base::text::{json_text, one_line, shorten};
use crate::config::Secret;

const OVERFLOWS: &str = "context length|context size|context window|context limit|model token limit|prompt is too long|\
                         input is too long|input token count|prompt length|prompt exceeds|range of input length";
/// What stands before the size of the context.
const SIZES: &str = "length is |length of only |n_ctx: |tokens > |token limit: |): limit ";
const WANTS_RESPONSES: &str = "use /v1/responses|supported in v1/responses|use the responses api|\
    chatcompletion operation does not work|not accessible via the /chat/completions|not supported in the v1/chat/completions";
const NO_TOOLS: &str =
    "does not support tools|requires --jinja|support tool use|--enable-auto-tool-choice";
/// Each counts only beside the word "model".
const NO_MODEL: &str = "not found|not exist|no longer|decommissioned|deprecated|retired|end of life|end of its life|\
                        invalid model|not a valid model|unknown model|non-serverless";
const BAD_SIGNATURE: &str = "signature|reasoning_content|reasoning_details|`thinking`|thinking block|encrypted content|\
                             encrypted_content|items are not persisted|'reasoning'";

/// Whether `text` holds one of `phrases`, which have `|` between them.
fn has(text: &str, phrases: &str) -> bool {
    phrases.split('|').any(|phrase| text.contains(phrase))
}

/// The fault that a body holds. It may come with the status 200, inside a stream and from MiniMax.
pub fn fault_in(body: &Json) -> Option<&Json> {
    let own = Some(&body["base_resp"]).filter(|own| own["status_code"].as_u64() > Some(0));
    let nested = [
        &body["error"],
        &body[0]["error"],
        &body["response"]["error"],
    ]
    .into_iter()
    .find(|it| !it.is_null());
    nested
        .or(own)
        .or(Some(body).filter(|event| event["type"] == "error"))
}

/// The status that a fault stands for, when it came with 200.
fn status_of(error: &Json) -> u64 {
    match error["status_code"].as_u64() {
        Some(1002) => 429,
        Some(1004 | 2049) => 401,
        Some(1008) => 402,
        Some(2013) => 400,
        _ => error["code"].as_u64().unwrap_or(500),
    }
}

fn overflow(error: &Json, words: &str) -> ProviderError {
    let size = |name: &str| {
        error[name]
            .as_u64()
            .and_then(|size| usize::try_from(size).ok())
            .filter(|&size| size > 0)
    };
    let after = |lead| {
        words
            .split_once(lead)?
            .1
            .split(|it: char| !it.is_ascii_digit())
            .next()?
            .parse()
            .ok()
    };
    // A smaller number is the start of one like 8,192.
    let named = || {
        SIZES
            .split('|')
            .find_map(after)
            .filter(|size| *size >= 1000)
    };
    ProviderError::Overflow {
        context: size("n_ctx").or_else(named),
        tokens: size("n_prompt_tokens"),
    }
}

impl ProviderError {
    /// Classifies a server's refusal. `key` is removed from its message, as some servers repeat a key that they refuse.
    pub(super) fn from_answer(
        status: u16,
        retry_after: Option<&str>,
        body: &str,
        key: Option<&Secret>,
    ) -> Self {
        let json = parse_json(body.as_bytes()).unwrap_or_default();
        let error = fault_in(&json).unwrap_or(&json);
        let status = if status == 200 {
            status_of(error)
        } else {
            status.into()
        };
        // OpenRouter's own message says only that the vendor behind it refused.
        let relayed = error["metadata"]["raw"].as_str().filter(|_| status == 400);
        let own = ["message", "Message", "status_msg", "detail"]
            .into_iter()
            .find_map(|name| error[name].as_str());
        let words = relayed.or(own).or(error.as_str()).unwrap_or(body);
        // Scrubbed before it is shortened, or half of a key could remain.
        let message = shorten(
            &one_line(&key.map_or_else(|| words.into(), |key| key.scrub(words))),
            300,
        );
        let message = format!("HTTP {status}: {message}");
        let (lower, codes) = (
            words.to_lowercase(),
            format!(
                "{} {}",
                json_text(&error["code"]),
                json_text(&error["type"])
            ),
        );
        let (says, coded) = (|phrases| has(&lower, phrases), |names| has(&codes, names));
        let hinted = || {
            error["details"]
                .as_array()?
                .iter()
                .find_map(|detail| duration::parse(detail["retryDelay"].as_str()?).ok())
        };
        let wait = retry_after.and_then(parse_retry_after).or_else(hinted);
        match status {
            _ if status == 402 || coded("insufficient_quota|billing_error") => Self::OutOfQuota,
            // One request that is over the limit for a minute is coded as a rate limit, and no wait will cure it.
            _ if status == 413 || says("request too large") => overflow(error, &lower),
            _ if coded("rate_limit") => Self::RateLimited { wait },
            429 if wait.is_none() && says("quota|billing|balance") => Self::OutOfQuota,
            429 => Self::RateLimited { wait },
            400 | 403 | 422
                if says("stream_options|include_usage|cache_control|prompt caching") =>
            {
                Self::RefusesExtras(message)
            }
            400 if says("encrypted content is not supported") => Self::RefusesExtras(message),
            // A key can be restricted to chat completions.
            400..=403 if says("api.responses|not supported with the responses api") => {
                Self::NoResponses(message)
            }
            400 | 404 if says(WANTS_RESPONSES) => Self::WantsResponses(message),
            _ if coded("invalid_prompt|bio_policy|policy_violation") => Self::Declined(message),
            400 | 403 if coded("content_filter") || says("was flagged") => Self::Declined(message),
            // The key may be good for the provider's other models.
            403 if says("model") && !says("signature") => Self::Rejected(message),
            401 | 403 => Self::KeyRefused(message),
            400 if says("api key not valid|api key expired|incorrect api key") => {
                Self::KeyRefused(message)
            }
            503 if says("loading") => Self::Loading,
            _ if coded("exceed_context_size|context_length_exceeded") || says(OVERFLOWS) => {
                overflow(error, &lower)
            }
            400 if says("credit balance") => Self::OutOfQuota,
            400 | 404 | 422 if says(BAD_SIGNATURE) => Self::Unsigned(message),
            400 if says("temperature") && !says("tool|function") => Self::FixedTemperature,
            400 | 422 if body.contains("\"stream_options\"]") => Self::RefusesExtras(message),
            400 | 422 if has(body, "max_tokens|max_completion_tokens") => Self::WrongMaxTokensField,
            400 if says("tools with reasoning_effort") => Self::ToolsWhileThinking,
            _ if says(NO_TOOLS) => Self::NoTools,
            _ if status == 410 || coded("model_not_found|model_decommissioned") => {
                Self::NoSuchModel(message)
            }
            // Anthropic's message is no more than "model: NAME".
            400 | 404
                if says("model") && says(NO_MODEL) && !says("parameter")
                    || status == 404 && lower.starts_with("model:") =>
            {
                Self::NoSuchModel(message)
            }
            // A chat template that refuses a conversation does so with a 500, and will again.
            500.. if says("template|jinja|roles must") => Self::Rejected(message),
            408 | 409 | 500.. => Self::Server { message, wait },
            _ => Self::Rejected(message),
        }
    }
}

/// Seconds, or an HTTP date.
fn parse_retry_after(header: &str) -> Option<Duration> {
    let seconds = || Duration::try_from_secs_f64(header.trim().parse().ok()?).ok();
    seconds().or_else(|| {
        Some(
            httpdate::parse_http_date(header)
                .ok()?
                .duration_since(SystemTime::now())
                .unwrap_or_default(),
        )
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::messages::Words;

    fn classify(status: u16, retry_after: Option<&str>, body: &str) -> ProviderError {
        ProviderError::from_answer(status, retry_after, body, Secret::new("sk-12345").as_ref())
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_or_ignored() {
        let wait = |header| match classify(429, Some(header), "") {
            ProviderError::RateLimited { wait } => wait.map(|wait| wait.as_secs()),
            other => panic!("{other:?}"),
        };
        assert_eq!(
            [wait("2"), wait("7200"), wait("soon"), wait("-1")],
            [Some(2), Some(7200), None, None]
        );
        assert_eq!(wait("Thu, 01 Jan 1998 00:00:00 GMT"), Some(0));
        assert!(wait("Fri, 01 Jan 2100 00:00:00 GMT") > Some(86_400));
    }

    #[test]
    fn codes_and_delays_outrank_wording() {
        assert_eq!(
            classify(
                429,
                Some("2"),
                r#"{"error": {"code": "insufficient_quota"}}"#
            ),
            ProviderError::OutOfQuota
        );
        let short =
            r#"{"error": {"message": "Quota exceeded", "details": [{"retryDelay": "7s"}]}}"#;
        assert_eq!(
            classify(429, None, short),
            ProviderError::RateLimited {
                wait: Some(Duration::from_secs(7))
            }
        );
        assert_eq!(
            classify(429, None, r#"{"error": "monthly quota used"}"#),
            ProviderError::OutOfQuota
        );
        let upsell = r#"{"error": {"code": "rate_limit_exceeded", "message": "For more, see your billing page"}}"#;
        assert_eq!(
            classify(429, None, upsell),
            ProviderError::RateLimited { wait: None }
        );
    }

    #[test]
    fn an_overflow_is_known_in_each_vendor_s_words_with_the_size_that_it_names() {
        for (status, words, context) in [
            (
                400,
                "This model's maximum context length is 4096 tokens. However, you requested 5000 tokens",
                Some(4096),
            ),
            (
                400,
                "prompt is too long: 210000 tokens > 200000 maximum",
                Some(200_000),
            ),
            (
                400,
                "The number of tokens to keep is greater than the context length (n_keep: 13055>= n_ctx: 4096)",
                Some(4096),
            ),
            (
                400,
                "However, the model is loaded with context length of only 7866 tokens",
                Some(7866),
            ),
            (
                400,
                "Your request exceeded model token limit: 262144 (requested: 265424)",
                Some(262_144),
            ),
            (
                413,
                "Request too large for model `m` on tokens per minute (TPM): Limit 8000, Requested 9400",
                Some(8000),
            ),
            (
                429,
                "Request too large for m on tokens per min (TPM): Limit 30000, Requested 41000",
                Some(30_000),
            ),
            (
                400,
                "invalid params, context window exceeds limit (2013)",
                None,
            ),
            (400, "Prompt exceeds max length", None),
            (400, "Range of input length should be [1, 30720]", None),
            (413, "<h1>Too Large</h1>", None),
        ] {
            let code = if status == 400 {
                ""
            } else {
                "rate_limit_exceeded"
            };
            let body = json!({"error": {"message": words, "code": code}}).to_string();
            assert_eq!(
                classify(status, None, &body),
                ProviderError::Overflow {
                    context,
                    tokens: None
                },
                "{words}"
            );
        }
    }

    #[test]
    fn a_fault_is_found_inside_a_router_s_or_minimax_s_wrapping() {
        let routed = json!({"error": {"message": "Provider returned error", "metadata": {"raw": "no thought_signature"}}});
        assert!(matches!(
            classify(400, None, &routed.to_string()),
            ProviderError::Unsigned(_)
        ));
        assert!(matches!(
            classify(403, None, "Your input was flagged"),
            ProviderError::Declined(_)
        ));
        let minimax =
            |code: u16| json!({"base_resp": {"status_code": code, "status_msg": "no"}}).to_string();
        assert_eq!(
            classify(200, None, &minimax(1008)),
            ProviderError::OutOfQuota
        );
        assert_eq!(
            classify(200, None, &minimax(1004)),
            ProviderError::KeyRefused("HTTP 401: no".into())
        );
    }

    #[test]
    fn a_retired_model_is_known_in_each_vendor_s_words() {
        for (status, body) in [
            (
                404,
                json!({"error": {"code": "model_not_found", "message": "The model `m` has been deprecated"}}),
            ),
            (
                404,
                json!({"type": "error", "error": {"type": "not_found_error", "message": "model: claude-3"}}),
            ),
            (
                404,
                json!({"error": {"message": "This model models/m is no longer available to new users."}}),
            ),
            (
                404,
                json!({"code": "Some requested entity was not found", "error": "The model m does not exist"}),
            ),
            (
                400,
                json!({"error": {"message": "Unable to access non-serverless model m."}}),
            ),
            (
                404,
                json!({"error": {"message": "Model not found, inaccessible, and/or not deployed"}}),
            ),
            (
                410,
                json!({"title": "Gone", "detail": "The model 'm' has reached its end of life on 2026-08-07"}),
            ),
            (
                400,
                json!({"error": {"code": "model_decommissioned", "message": "It is gone."}}),
            ),
            (
                404,
                json!({"message": "This model version has reached the end of its life."}),
            ),
        ] {
            let error = classify(status, None, &body.to_string());
            assert!(
                matches!(&error, ProviderError::NoSuchModel(words) if !words.contains('{')),
                "{body}: {error:?}"
            );
        }
        assert!(matches!(
            classify(404, None, "page not found"),
            ProviderError::Rejected(_)
        ));
        assert_eq!(
            classify(400, None, "`temperature` is deprecated for this model"),
            ProviderError::FixedTemperature
        );
    }

    #[test]
    fn a_template_error_is_not_a_passing_fault() {
        let body = r#"{"error": {"code": 500, "message": "Conversation roles must alternate"}}"#;
        assert!(matches!(
            classify(500, None, body),
            ProviderError::Rejected(_)
        ));
        assert!(matches!(
            classify(200, None, r#"{"error": {"type": "overloaded_error"}}"#),
            ProviderError::Server { .. }
        ));
    }

    #[test]
    fn a_message_is_short_and_holds_no_part_of_the_key() {
        for padding in 290..305 {
            let text = classify(401, None, &format!("{}sk-12345温度", "x".repeat(padding))).words();
            assert!(!text.contains("sk-") && text.len() < 400, "{text}");
        }
    }
}
