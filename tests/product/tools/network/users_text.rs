//! What people and models write stays text in a request's line and headers.

use super::rig::*;
use crate::support::*;

#[test]
fn in_a_title_a_query_and_a_path() {
    let site = WebServer::new();
    let url = site.serve("/", data(200, json!({"results": []})));
    let assistant = Assistant::new(&format!(
        "[ntfy]\nurl = '{url}'\ntopic = 'a'\n[web_search]\nprovider = 'searxng'\nurl = '{url}'\n\
         [web]\nallowed_domains = ['127.0.0.1']\nallow_private = true\n"
    ));
    for (title, sent) in [
        ("a\r\nEmail: b", "a Email: b"),
        ("=?UTF-8?Q?a?=", "=?UTF-8?B?PT9VVEYtOD9RP2E/PQ==?="),
    ] {
        assistant
            .call("ntfy", json!({"message": "dry", "title": title}))
            .has("Sent");
        assert_eq!(
            (
                site.last().headers["title"].as_str(),
                site.last().headers.get("email")
            ),
            (sent, None)
        );
    }
    assistant.call("web_search", json!({"query": "a&format=csv#b\r\nc"}));
    assert_eq!(
        site.last().line,
        "GET /search?q=a%26format%3Dcsv%23b%20c&format=json"
    );
    assistant.call(
        "web_fetch",
        json!({"url": format!("{url}a HTTP/1.1\r\nEmail: b")}),
    );
    assert_eq!(site.last().line, "GET /a%20HTTP/1.1%0D%0AEmail:%20b");
}
