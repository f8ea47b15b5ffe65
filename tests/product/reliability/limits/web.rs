//! Pages, searches and the weather.

use std::time::Duration;

use super::{capped, endless_server};
use crate::support::*;
use crate::tools::network::rig::Assistant;

const HEAD: &str = "HTTP/1.1 200 X\r\ncontent-type: text/html\r\n\r\n";

fn serve(start: &str, filler: &str) -> String {
    format!(
        "http://{}",
        endless_server(start, filler.repeat(1000), Duration::ZERO)
    )
}

fn assistant(sections: &str) -> Assistant {
    let mut assistant = Assistant::new(sections);
    assistant.home.wrapper = capped();
    assistant
}

#[test]
fn a_page_that_has_no_end_is_read_in_part_whatever_it_is_made_of() {
    let assistant =
        assistant("[web]\nallowed_domains = ['127.0.0.1']\nallow_private = true\ntimeout = '60s'");
    let fetch = |url: String| assistant.call("web_fetch", json!({"url": url}));
    for (start, filler) in [
        (String::new(), "<blockquote>"),
        (String::new(), "<a href=a>b</a>"),
        ("<p title='".into(), "<!--"),
        ("<script>".into(), "</scrip"),
        (format!("<pre>\n{}", " ".repeat(500_000)), "<td>"),
    ] {
        // A short link stands for a long address.
        let url = format!(
            "{}/{}/",
            serve(&format!("{HEAD}Beans{start}"), filler),
            "a".repeat(1000)
        );
        let result = fetch(url);
        assert!(result.has("Beans").len() < 12_000);
    }
    fetch(serve("HTTP/1.1 200 X\r\n", "a: b\r\n")).has("Failed");
    fetch(serve("HTTP/1.1 200 X\r\na: ", "b")).has("Failed");
}

#[test]
fn a_search_or_a_forecast_that_is_huge_nested_or_has_no_end_fails() {
    let crowded = format!("{{\"results\": [{}0]}}", "{\"\":0},".repeat(140_000));
    for (start, filler) in [
        ("{\"results\": [", "0,"),
        (&crowded, ""),
        (&"[".repeat(60_000), ""),
    ] {
        let url = serve(&format!("{HEAD}{start}"), filler);
        let assistant = assistant(&format!(
            "[web_search]\nprovider = 'searxng'\nurl = '{url}'\n[weather]\nurl = '{url}'"
        ));
        assistant
            .call("web_search", json!({"query": "beans"}))
            .has("Failed");
        assistant.call("weather", json!({})).has("no forecast");
    }
}
