//! A daemon with 32 MiB of data, in a home with 100,000 notes and a year of history. No listing ends it, and none is cut
//! in silence.

use crate::support::*;

const NOTES: usize = 100_000;
/// One for each five minutes of a year, less a day.
const READINGS: usize = 364 * 288;
const CHANGES: usize = 10_000;
const AUDITED: usize = 9000;
const RUNS: usize = 250;

fn capped_home(sections: &str) -> Home {
    let mut home = Home::new(sections);
    home.run("memory pin the well is deep").exits(0);
    home.wrapper = ["prlimit", "--data=33554432"].map(String::from).into();
    home
}

/// Runs `insert`, which may select from the numbers `n` from 1 to `count`.
fn fill(home: &Home, count: usize, insert: &str) {
    let numbers = format!(
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})"
    );
    let connection = rusqlite::Connection::open(home.file("pinward.db")).unwrap();
    connection
        .execute_batch(&format!("PRAGMA cache_size = -50000; {numbers} {insert}"))
        .unwrap();
}

fn with_a_year_of_history(home: &Home) {
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as usize;
    let start = now - READINGS * 300_000 - 3_600_000;
    let value = "iif(n = 777, -21, n % 30)";
    let reading = format!(
        "'air', {start} + n * 300000 - 300000, {start} + n * 300000, {value}, {value}, {value}, 0, 0, 0"
    );
    fill(
        home,
        5000,
        &format!("INSERT INTO hourly_readings SELECT {reading} FROM numbers"),
    );
    fill(
        home,
        READINGS,
        &format!("INSERT INTO readings SELECT {reading} FROM numbers WHERE n > 5000"),
    );
    let change = format!(
        "'pump', {start} + n * 3000000, iif(n % 2, 'on', 'off'), 'order', hex(zeroblob(400)), 0, 0"
    );
    fill(
        home,
        CHANGES,
        &format!("INSERT INTO changes SELECT {change} FROM numbers"),
    );
    let run = format!("1, {} + n, 'done', hex(zeroblob(2000)), 0", start / 1000);
    fill(
        home,
        RUNS,
        &format!(
            "INSERT INTO schedule_runs (schedule, at, outcome, text, counts) SELECT {run} FROM numbers"
        ),
    );
    let entry = |number| {
        format!(
            "{}\n",
            json!({"time": number, "kind": "change", "who": "mqtt/a", "text": "fan: 40"})
        )
    };
    home.write(
        "audit.log.1",
        (0..AUDITED / 2).map(entry).collect::<String>(),
    );
    home.write(
        "audit.log",
        (AUDITED / 2..AUDITED).map(entry).collect::<String>(),
    );
}

fn with_notes(home: &Home) {
    let text = "'seedling ' || n || ' of the basil was potted on and moved to the cold frame by the north wall'";
    let index = "INSERT INTO note_terms (rowid, terms) SELECT id, 'seedling ' || id FROM notes";
    fill(
        home,
        NOTES,
        &format!(
            "INSERT INTO notes (text, source, created) SELECT {text}, '', 0 FROM numbers; {index}"
        ),
    );
}

#[track_caller]
fn lines(home: &Home, line: &str) -> usize {
    home.run(line).exits(0).out.lines().count()
}

/// The figures are those of whichever build is tested, and show with `--nocapture`.
#[track_caller]
fn has_survived(home: &Home, daemon: Process) {
    let status =
        std::fs::read_to_string(format!("/proc/{}/status", home.json("status")["pid"])).unwrap();
    let is_memory = |line: &&str| {
        ["VmHWM", "RssAnon", "RssFile", "VmData"]
            .iter()
            .any(|name| line.starts_with(name))
    };
    println!(
        "{}",
        status
            .lines()
            .filter(is_memory)
            .collect::<Vec<_>>()
            .join("\n")
    );
    daemon.end(Signal::TERM).exits(0);
}

#[test]
fn every_note_is_listed_exported_and_backed_up() {
    let model = Model::new([
        call("memory_recall", json!({"query": "seedling 77"})),
        say("Found."),
    ]);
    let home = capped_home(&model.section("custom"));
    with_notes(&home);
    let daemon = home.daemon();
    assert_eq!(lines(&home, "memory list"), NOTES);
    assert_eq!(lines(&home, "memory export"), NOTES);
    let newest = home.json("memory list --limit 1000");
    assert_eq!(
        [&newest[0]["id"], &newest[999]["id"], &newest[1000]],
        [&json!(NOTES - 999), &json!(NOTES), &Json::Null]
    );
    let found = home.run("memory recall --limit 100000 seedling").exits(0);
    assert_eq!(found.out.lines().count(), 1000);
    found.err.has("best 1000");
    home.ask("which one was it?")["reply"].has("Found.");
    model.requests()[1].last().has("seedling 77 of");
    let backup = home.json("backup")["file"].text();
    home.run("memory forget 77").exits(0);
    home.run(&format!("restore {backup}")).exits(0);
    assert_eq!(home.json("memory status")["notes"], NOTES);
    has_survived(&home, daemon);
}

#[test]
fn a_year_of_history_is_charted_listed_and_replayed_whole() {
    let model = Model::new([
        call("device_history", json!({"device": "air", "span": "365d"})),
        say("Cold."),
    ]);
    let home = capped_home(&model.section("custom"));
    with_a_year_of_history(&home);
    let daemon = home.daemon();
    home.run("history air 365d")
        .exits(0)
        .out
        .has("lowest -21")
        .has("┤");
    // Besides the stored rows there are the heading and the present value.
    assert_eq!(lines(&home, "history air 365d --csv"), READINGS + 2);
    assert_eq!(lines(&home, "history pump 365d --csv"), CHANGES + 1);
    let report = home.json("history air 365d");
    assert_eq!(
        (report["readings"].as_array().unwrap().len(), &report["min"]),
        (READINGS + 1, &json!(-21))
    );
    home.run("why pump").exits(0).out.has("went off");
    let test = [
        "--json",
        "rule",
        "test",
        "when air < -20 then heater on",
        "--since",
        "365d",
    ];
    home.start(&test).finish().exits(0).json()["events"][0].has("heater");
    home.ask("was it cold?")["reply"].has("lowest -21");
    assert_eq!(lines(&home, "audit -n 1000000"), AUDITED);
    home.run("audit")
        .exits(0)
        .err
        .has(&format!("{} more", AUDITED - 100));
    home.run("cron history")
        .exits(0)
        .out
        .has("150 more came earlier; --skip 100");
    assert_eq!(
        home.json("cron history --skip 200")
            .as_array()
            .unwrap()
            .len(),
        RUNS - 200
    );
    has_survived(&home, daemon);
}

#[test]
fn notes_in_markdown_are_listed_changed_backed_up_and_restored() {
    let home = capped_home("[memory]\nbackend = 'markdown'\n");
    std::fs::create_dir(home.file("memory")).unwrap();
    // More bytes than the daemon may hold.
    let item = |number| format!("- seedling {number} {}\n", "a".repeat(4000));
    home.write("memory/core.md", (1..=9000).map(item).collect::<String>());
    let daemon = home.daemon();
    assert_eq!(lines(&home, "memory list"), 9000);
    let backup = home.json("backup")["file"].text();
    home.run("memory forget 5").exits(0);
    home.run(&format!("restore {backup}")).exits(0);
    home.run("memory archive 5").exits(0).out.has("seedling 5 ");
    has_survived(&home, daemon);
}

#[test]
fn a_list_that_is_one_long_line_is_imported_from_a_pipe() {
    let home = capped_home("");
    let note =
        |number| json!({"text": format!("seedling {number}"), "source": "[{,\"".repeat(1000)});
    let mut import = home.start(&["--json", "memory", "import", "-"]);
    import.send((0..2000).map(note).collect::<Json>().to_string());
    assert_eq!(import.finish().exits(0).json()["imported"], 2000);
}

#[cfg(feature = "gateway")]
#[test]
fn the_gateways_lists_lead_to_their_next_pages() {
    let home = capped_home("[gateway]\nport = 0\nrate_limit = 1000\n");
    with_notes(&home);
    with_a_year_of_history(&home);
    let daemon = home.daemon();
    let client = crate::channels::gateway::client::Client::new(
        &home.await_status("http://")["gateway"]["url"].text(),
    );
    let code = &home.json("gateway pair --role owner")["code"];
    let client =
        client.with_token(&client.post("/pair", json!({"code": code})).is(200)["token"].text());
    let page = |path: &str| {
        let response = client.get(path);
        let next = response
            .head
            .split_once("link: <")
            .map(|(_, rest)| rest.split('>').next().unwrap().to_string());
        (response.is(200), next)
    };
    let (_, next) = page("/api/memory");
    assert_eq!(
        page(&format!("/api/memory{}", next.unwrap())).0[0]["id"],
        NOTES - 100
    );
    assert_eq!(page("/api/memory?before=101").1, None);
    assert_eq!(
        page("/api/memory?q=seedling&limit=100")
            .0
            .as_array()
            .unwrap()
            .len(),
        100
    );
    let (first, next) = page("/api/audit?kind=change");
    let second = page(&format!("/api/audit{}", next.unwrap())).0;
    assert_eq!(second[0]["time"], first[199]["time"].as_u64().unwrap() - 1);
    assert_eq!(page("/api/runs?skip=100").0[99]["earlier"], RUNS - 200);
    let air = page("/api/devices/air/history?span=365d").0;
    let readings = air["readings"].as_array().unwrap();
    assert!(
        (200..=800).contains(&readings.len())
            && readings.iter().any(|reading| reading["min"] == -21)
    );
    assert_eq!(
        page("/api/devices/pump/history?span=365d").0["earlier_changes"],
        CHANGES - 400
    );
    std::thread::scope(|crowd| {
        for path in ["/api/devices/air/history", "/api/memory"].repeat(24) {
            crowd.spawn(|| client.get(path).is(200));
        }
    });
    has_survived(&home, daemon);
}
