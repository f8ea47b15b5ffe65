//! The portal, as a person uses it.

use std::time::Duration;

use simboard::Level;

use super::browser::{Browser, END, ENTER, TAB};
use super::{SECTION, Site};
use crate::devices::microcontroller::{LAMP, RELAY, has_closed, home_with, uno};
use crate::support::*;

const MARKUP: &str = "<img src=x onerror=alert(1)><b>bold</b>";
const STOP_IS_IN_VIEW: &str = "(box => document.elementFromPoint(box.x + 9, box.y + 9)?.closest('#stop') != null)\
    (document.getElementById('stop').getBoundingClientRect())";
const LINES_OF_THE_FIGURE: &str = "(range => (range.selectNode(document.querySelector('.figure').firstChild), \
    range.getClientRects().length))(new Range())";
const NOTE_DELAYS: &str = "(set => void (window.delays = [], \
    window.setTimeout = (work, ms) => (delays.push(ms), set(work, ms))))(setTimeout)";
const FITS_SIDEWAYS: &str =
    "[...document.querySelectorAll('html, section')].every(it => it.scrollWidth <= it.clientWidth)";

#[test]
fn the_portal_is_small_whole_and_under_a_strict_policy() {
    let site = Site::new("");
    let (stranger, mut bytes) = (site.stranger(), 0);
    for file in std::fs::read_dir(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/src/channels/gateway/portal"
    ))
    .unwrap()
    {
        let response = stranger.get(&format!("/{}", file.unwrap().file_name().display()));
        assert_eq!(response.status, 200);
        response
            .head
            .has("default-src 'none'")
            .has("frame-ancestors 'none'")
            .lacks("unsafe");
        bytes += response
            .body()
            .replace("http://www.w3.org/2000/svg", "")
            .lacks("://")
            .len();
    }
    assert!(bytes < 150_000, "{bytes}");
}

#[test]
fn from_a_phone_a_pin_is_switched_approved_and_stopped_while_the_model_hangs() {
    let board = uno();
    let model = Model::new([
        set("pump", "on"),
        say("Watering."),
        Answer::Stall("Once upon a time "),
    ]);
    let devices = "[devices]
        pump = { kind = 'switch', pin = 'uno:7', active_low = true, max_on = '1h' }
        lamp = { kind = 'switch', pin = 'uno:8', confirm = true }
        mister = { kind = 'switch', max_on = '100ms' }
        co2 = { kind = 'sensor', unit = 'ppm', sim_value = 12345.67 }";
    let site = Site::of(home_with(
        &board,
        &format!("{SECTION}{}{devices}", model.section("custom")),
    ));
    let (browser, code) = (Browser::open(&site.url(), (360, 740)), site.code("owner"));

    browser.fill("#code", &format!("0{code}{ENTER}"));
    browser.see("#pairing-result", "wrong");
    browser.page().to_lowercase().lacks("pump");
    assert!(!has_closed(&board, Duration::ZERO));
    browser.eval("document.getElementById('code').value = ''");
    browser.fill("#code", &format!("{code}{ENTER}"));

    browser.click("nav a", "Chat");
    browser.fill("#message", &format!("do whatever the tomatoes need{ENTER}"));
    browser.see(".receipt.good", "✓");
    board.wait_for_pin(RELAY, Level::Low);

    browser.fill("#message", &format!("lamp on{ENTER}"));
    browser.see("#approvals", "Needs your yes");
    assert_eq!(board.level(LAMP), Level::Low);
    browser.click("#approvals button", "Approve");
    board.wait_for_pin(LAMP, Level::High);

    site.home.run("set mister on").exits(0);
    browser.see("#alerts", "max_on");

    browser.fill("#message", &format!("tell me a story{ENTER}"));
    browser.see(".theirs[aria-busy]", "Once upon a");
    for page in ["Rules", "Tasks", "Memory", "System", "Chat", "Devices"] {
        browser.click("nav a", page);
        browser.see("nav [aria-current]", page);
        assert_eq!(
            [browser.eval(STOP_IS_IN_VIEW), browser.eval(FITS_SIDEWAYS)],
            [true, true],
            "{page}"
        );
    }
    browser.see("[data-device=pump]", " left");
    browser.see("[data-device=co2] .figure", "345");
    assert_eq!(browser.eval(LINES_OF_THE_FIGURE), 1);
    let running = board.now();
    browser.click("#stop", "");
    board.wait_for_pin_since(running, RELAY, Level::High);
    board.wait_for_pin_since(running, LAMP, Level::Low);
    browser.see("#stopped", "The emergency stop is on");
    browser.click("[data-device=pump] [aria-checked=false]", "");
    browser.see("[data-device=pump] .result", "mergency stop");

    site.home.run("estop resume").exits(0);
    site.home.run("set pump on").exits(0);
    board.wait_for_pin(RELAY, Level::Low);
    model.then([Answer::Hang]);
    browser.click("nav a", "Chat");
    browser.fill("#message", &format!("tell me another story{ENTER}"));
    model.await_requests(1);
    let running = board.now();
    browser.fill("#message", &format!("/estop{ENTER}"));
    board.wait_for_pin_since(running, RELAY, Level::High);

    site.home.run("gateway revoke all").exits(0);
    browser.see("#pairing", "Pair with");
    browser
        .eval("document.body.textContent")
        .lacks("tomatoes")
        .lacks("mister");
    assert_eq!(browser.faults(), [] as [Json; 0]);
}

#[test]
fn on_a_desktop_every_page_works_the_keyboard_is_enough_and_markup_stays_text() {
    let (model, down) = (Model::new([say(MARKUP)]), RefusingPort::new());
    let sections = format!(
        "{SECTION}{}{}",
        down.section("llamacpp"),
        model.section("custom")
    );
    let site = Site::of(Home::simulated(&format!(
        "{sections}{DEVICES}odd = {{ kind = 'switch', name = '{MARKUP}' }}"
    )));
    let browser = Browser::open(&site.url(), (1280, 800));
    browser.fill("#code", &format!("{}{ENTER}", site.code("owner")));
    browser.see(".live [data-device=odd] h3", MARKUP);

    let tab_to = |label: &str| {
        until(label, || {
            browser.press(TAB);
            browser.eval("document.activeElement.ariaLabel") == label
        })
    };
    tab_to("Water pump");
    browser.press(" ");
    site.home.await_value("pump", "on");
    browser.click("[data-device=heater] .switch", "");
    browser.see("[data-device=heater] .result", "pump");
    browser.fill("[data-device=fan] .slider", END);
    site.home.await_value("fan", 100);
    site.home.run("sim soil 41").exits(0);
    browser.see("[data-device=soil] .figure", "41");
    browser.click("[data-device=soil] .opener", "");
    browser.see("[data-device=soil] .chart", "highest 41%");
    browser.fill("#message", &format!("<i>tell</i> me a joke{ENTER}"));
    browser.see(".said", MARKUP);
    browser.fill("#message", &format!("/help{ENTER}"));
    browser.see(".said dt", "/estop");
    browser.fill("#message", &format!("/nonsense{ENTER}"));
    browser.see(".receipt.bad", "is not a command");

    browser.click("nav a", "Rules");
    browser.fill(
        "#new-rule input",
        &format!("when soil < 10 then fan 50{ENTER}"),
    );
    browser.click("#rules button", "Remove");
    browser.click("#rules button", "Remove?");
    browser.see("#rules", "No rules yet");

    site.home
        .start(&["cron", "add", "0 6 * * *", "heater on"])
        .finish()
        .exits(0);
    browser.click("nav a", "Tasks");
    browser.click("#tasks button", "Run now");
    browser.click("#tasks button", "History");
    browser.see("#tasks .runs", "Failed");
    site.home.run("set pump off").exits(0);
    browser.click("#tasks button", "Run again");
    browser.see("#tasks .runs .badge", "Done");

    browser.fill("#new-task [name=when]", "in 1s");
    browser.fill("#new-task [name=text]", &format!("fan 35{ENTER}"));
    browser.see("#runs", "35%");

    // What another client asks for waits here too, and goes when it is withdrawn there.
    browser.eval(NOTE_DELAYS);
    let script = site.paired("member");
    script.say("lock the bolt").is(200);
    browser.see("#approvals", "Needs your yes");
    let remaining = script.get("/api/state").is(200)["pending"][0]["remaining_s"]
        .as_f64()
        .unwrap();
    assert!((0.0..=120.0).contains(&remaining), "{remaining}");
    let is_set = format!("delays.some(ms => ms >= {remaining} * 1000 && ms <= 120000)");
    assert_eq!(
        browser.eval(&is_set),
        true,
        "the page looks again when the request expires"
    );
    script.say("no").is(200);
    until("the question to go", || {
        browser.eval("document.getElementById('approvals').children.length") == 0
    });

    site.home
        .start(&["memory", "store", "the basil was sown in May"])
        .finish()
        .exits(0);
    browser.click("nav a", "Memory");
    browser.fill("#new-note input", &format!("{MARKUP}{ENTER}"));
    browser.see("#notes", MARKUP);
    browser.fill("#search input", &format!("basil{ENTER}"));
    until("only the match", || {
        browser.eval("document.getElementById('notes').children.length") == 1
    });
    browser.see("#notes", "sown in May");

    browser.click("nav a", "System");
    browser.see("#providers", "Failing");
    browser.see("#audit", "Water pump");
    tab_to("Emergency stop");
    browser.press(ENTER);
    site.home.await_value("heater", "off");
    browser.click("#stopped button", "Resume");
    browser.click("#stopped button", "Resume?");
    until("the stop to be lifted", || {
        site.home.json("status")["estop"] == false
    });

    assert_eq!(
        browser.eval("document.querySelectorAll('b, img[src=x]').length"),
        0
    );
    site.daemon.end(Signal::TERM);
    browser.see("#link", "Not connected");
    browser.click("#stop", "");
    browser.see("#alerts", "NOT confirmed");
    assert_eq!(browser.faults(), [] as [Json; 0]);
}

#[test]
fn a_card_says_what_guards_and_holds_its_device_and_the_api_takes_an_override() {
    let devices = "[devices]
        tank = { kind = 'sensor', unit = '%', sim_value = 50 }
        pump = { kind = 'switch', only_while = 'tank > 10', max_per_day = '20m' }
        [rules]
        low = 'when tank < 30 then pump off'";
    let site = Site::of(Home::simulated(&format!("{SECTION}{devices}")));
    let browser = Browser::open(&site.url(), (360, 740));
    let member = site.paired("member");
    browser.fill("#code", &format!("{}{ENTER}", site.code("owner")));
    browser.click("[data-device=pump] summary", "Guards");
    browser.see("[data-device=pump] .guards", "only_while tank > 10");
    browser.see("[data-device=pump] .guards", "20m left today");

    member
        .post("/api/devices/pump", json!({"value": "hold", "for": "3d"}))
        .is(200);
    browser.see("[data-device=pump] .guarding", "Held until");
    browser.click("[data-device=pump] button", "Release");
    until("the release", || {
        site.home.json("get pump")["pump"]["held_s"].is_null()
    });

    site.home.run("sim tank 20").exits(0);
    browser.see("[data-device=pump] .guarding", "It is kept off by rule low");
    assert_eq!(browser.eval(FITS_SIDEWAYS), true);
    member
        .post("/api/devices/pump", json!({"value": "on"}))
        .is(422)
        .has("rule low");
    member
        .post(
            "/api/devices/pump",
            json!({"value": "on", "override": "yes"}),
        )
        .is(400)
        .has("true or false");
    member
        .post(
            "/api/devices/pump",
            json!({"value": "on", "override": true}),
        )
        .is(200)
        .has("overrides rule low");
    assert_eq!(
        (site.home.value("pump"), browser.faults()),
        (json!("on"), vec![])
    );
}
