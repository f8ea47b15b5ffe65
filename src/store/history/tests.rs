use rusqlite::Connection;

use super::batch::{DeviceSpans, MINUTE};
use super::*;
use crate::events::Bus;
use crate::messages::Words;

const NOW: i64 = 1_800_000_000_000;

fn database() -> Connection {
    let mut connection = Connection::open_in_memory().unwrap();
    crate::store::migrations::apply(&mut connection).unwrap();
    connection
}

fn count(connection: &Connection, table: &str) -> i64 {
    connection
        .query_row(&format!("SELECT count(*) FROM {table}"), [], |row| {
            row.get(0)
        })
        .unwrap()
}

fn stored(connection: &Connection, dating: &CalendarOffset) -> Vec<Span> {
    let mut spans = Vec::new();
    let mut cursor = tables::Cursor::new("air", 0, i64::MAX);
    while !cursor.is_at_end {
        let (page, next) = tables::page::<Span>(connection, dating, &cursor).unwrap();
        spans.extend(page);
        cursor = next;
    }
    spans
}

#[test]
fn rows_that_move_between_two_pages_are_not_skipped_in_silence() {
    let connection = database();
    let dating = CalendarOffset {
        offset: NOW,
        boot: 1,
        run: -1,
    };
    let mut track = DeviceSpans::default();
    (track.device, track.spans) = (
        "air".into(),
        (0..1000).map(|at| Span::steady(at, at + 1, 0.0)).collect(),
    );
    tables::append(&connection, &dating, &[track], &[]).unwrap();
    let (_, cursor) = tables::page::<Span>(
        &connection,
        &dating,
        &tables::Cursor::new("air", 0, i64::MAX),
    )
    .unwrap();
    connection
        .execute_batch("DELETE FROM readings WHERE rowid <= 600")
        .unwrap();
    assert!(matches!(
        tables::page::<Span>(&connection, &dating, &cursor),
        Err(StoreError::Aborted(_))
    ));
}

#[test]
fn old_readings_become_hours_that_keep_their_extremes() {
    let connection = database();
    let dating = CalendarOffset {
        offset: NOW,
        boot: 1,
        run: -1,
    };
    let mut track = DeviceSpans::default();
    track.device = "air".into();
    for first in (0..110_000).step_by(1000) {
        let value = |minute| {
            if minute == 1234 {
                -7.5
            } else {
                (minute % 10) as f64
            }
        };
        track.spans = (first..first + 1000)
            .map(|at| Span::steady(at * MINUTE, (at + 1) * MINUTE, value(at)))
            .collect();
        tables::append(&connection, &dating, std::slice::from_ref(&track), &[]).unwrap();
    }
    assert!(
        count(&connection, "readings") <= 102_000 && count(&connection, "hourly_readings") < 200
    );
    let spans = stored(&connection, &dating);
    let all = spans.into_iter().reduce(Span::joined).unwrap();
    assert_eq!(
        (all.low, all.high, all.known()),
        (-7.5, 9.0, 110_000 * MINUTE)
    );
}

#[test]
fn a_busy_output_does_not_push_out_a_quiet_ones_changes() {
    let connection = database();
    let dating = CalendarOffset {
        offset: NOW,
        boot: 1,
        run: -1,
    };
    let change = |at| {
        let device = if at < 50 { "pump" } else { "fan" }.into();
        OutputChange {
            device,
            at,
            dated: true,
            state: "on".into(),
            cause: "order".into(),
            by: "me".into(),
        }
    };
    tables::append(
        &connection,
        &dating,
        &[],
        &(0..14_000).map(change).collect::<Vec<_>>(),
    )
    .unwrap();
    assert_eq!(count(&connection, "changes"), 10_000);
    let kept: Vec<OutputChange> = (0..50)
        .map(|at| OutputChange {
            at: NOW + at,
            ..change(at)
        })
        .collect();
    assert_eq!(
        tables::changes(&connection, &dating, "pump", 99).unwrap(),
        kept
    );
}

#[test]
fn what_an_earlier_boot_wrote_on_an_unset_clock_is_not_taken_for_this_boots() {
    let connection = database();
    let rows = "INSERT INTO readings VALUES ('air', 1000, 2000, 5, 5, 5, 0, 7, 0);
                INSERT INTO changes VALUES ('pump', 1000, 'on', 'order', 'me', 7, 0)";
    connection.execute_batch(rows).unwrap();
    for (boot, offset, expected) in [
        (7, NOW, vec![Span::steady(NOW + 1000, NOW + 2000, 5.0)]),
        (8, 0, vec![]),
    ] {
        let dating = CalendarOffset {
            offset,
            boot,
            run: -1,
        };
        assert_eq!(stored(&connection, &dating), expected);
        assert_eq!(
            tables::changes(&connection, &dating, "pump", 1).unwrap()[0].dated,
            boot == 7
        );
    }
}

#[test]
fn with_no_database_the_answer_is_what_memory_holds_and_says_so() {
    let history = History::new(
        Arc::new(Database::new("/dev/null/none.db".into(), Bus::default())),
        Zone::utc(),
    );
    for number in [Some(4.0), Some(-2.0), None] {
        let state = Event::State {
            device: "air".into(),
            value: number.map(crate::devices::Value::Number),
            figure: number,
        };
        history.hear(&state, Words::words);
    }
    history.close(true);
    let mut spans = history.spans("air", 0, i64::MAX);
    let all = spans.by_ref().reduce(Span::joined).unwrap();
    assert_eq!(
        (all.low, all.high, spans.fault),
        (-2.0, 4.0, Some(StoreError::ReadOnly))
    );
}

/// What this thread has handed to files, and what of that the kernel has marked for the disk, in whole pages.
fn bytes_written() -> [f64; 2] {
    let counts = std::fs::read_to_string("/proc/thread-self/io").unwrap();
    ["wchar: ", "write_bytes: "].map(|key| {
        counts
            .lines()
            .find_map(|line| line.strip_prefix(key))
            .unwrap()
            .parse()
            .unwrap()
    })
}

#[test]
#[ignore = "a benchmark; scripts/benchmarks/history runs it"]
fn ten_sensors_at_one_hertz() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("pinward.db");
    let history = History::new(
        Arc::new(Database::new(file.clone(), Bus::default())),
        Zone::utc(),
    );
    let devices = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9].map(|n| format!("greenhouse_{n}"));
    let mut random = fastrand::Rng::with_seed(1);
    for day in 0..14 {
        let before = bytes_written();
        for now in (day * 86_400..(day + 1) * 86_400).map(|second| second * 1000) {
            let mut state = lock(&history.state);
            devices
                .iter()
                .for_each(|device| state.batch.observe(device, Some(20.0 + random.f64()), now));
            if state.batch.due().is_some_and(|due| due <= now) {
                drop(state);
                history.write(false, now);
            }
        }
        let [handed, paged] = [0, 1].map(|which| (bytes_written()[which] - before[which]) / 1e6);
        let size = file.metadata().unwrap().len() as f64 / 1e6;
        println!(
            "day {:2}: {handed:.2} MB written, {paged:.2} MB in pages; pinward.db is {size:.2} MB",
            day + 1
        );
        assert!(handed > 0.0 && handed.max(paged) < 10.0);
    }
}
