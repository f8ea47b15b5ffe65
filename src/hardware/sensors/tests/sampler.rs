use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};

use super::fakes::{self, Bench};
use super::*;

/// Reached only when a test fails.
const LONG: Duration = Duration::from_secs(120);

type PinReport = (String, Result<f64, String>);

fn start(bench: &Arc<Bench>, sensors: &[(&str, &str)]) -> (Sampler, Receiver<PinReport>) {
    let (send, reports) = mpsc::channel();
    let sensors = sensors
        .iter()
        .map(|(id, keys)| (id.to_string(), sensor(keys)))
        .collect();
    let report = move |id: &str, sample: Sample| drop(send.send((id.to_string(), sample.value)));
    (
        Sampler::start(bench.clone(), sensors, report).unwrap(),
        reports,
    )
}

#[test]
fn with_no_sensor_nothing_is_left_running() {
    let bench = Arc::new(Bench::default());
    let (sampler, _) = start(&bench, &[]);
    assert_eq!(Arc::strong_count(&bench), 1);
    assert!(sampler.refresh(&|_| true).wait(Moment::now() + LONG));
}

#[test]
fn a_refresh_returns_once_the_new_value_is_delivered_and_dropping_ends_the_thread() {
    let bench = Arc::new(Bench::default());
    let (sampler, reports) = start(&bench, &[("soil", "pin = 'A0'; interval = '1h'")]);
    assert_eq!(
        reports.recv_timeout(LONG).unwrap().1,
        Err("uno is unplugged".into())
    );
    for (share, value) in [(Some(0.5), Some(2.5)), (Some(0.9), Some(4.5)), (None, None)] {
        *bench.analog.lock().unwrap() = share;
        assert!(
            sampler
                .refresh(&|id| id == "soil")
                .wait(Moment::now() + LONG)
        );
        assert_eq!(reports.try_recv().unwrap().1.ok(), value);
    }
    drop(sampler);
    assert_eq!(
        reports.recv_timeout(LONG),
        Err(RecvTimeoutError::Disconnected)
    );
}

#[test]
fn a_hung_chip_is_reported_stale_while_the_others_go_on() {
    let jam = Arc::new(Mutex::new(()));
    let (held, jammed) = (jam.lock().unwrap(), jam.clone());
    let mut chip = fakes::sht3x([0x66, 0x66, 0x93, 0xbe, 0xef, 0x92]);
    let bench = Arc::new(Bench::default().with(
        0x44,
        Box::new(move |write, read| {
            let _free = jammed.lock().unwrap();
            chip(write, read)
        }),
    ));
    *bench.analog.lock().unwrap() = Some(0.5);
    let air = "driver = 'sht3x'; measure = 'temperature'; interval = '100ms'; max_age = '1s'";
    let (sampler, reports) = start(
        &bench,
        &[
            ("air", air),
            ("soil", "pin = 'A0'; interval = '100ms'; max_age = '1h'"),
        ],
    );
    let deadline = Moment::now() + LONG;
    let mut reports = std::iter::from_fn(|| reports.recv_timeout(LONG).ok())
        .take_while(|_| Moment::now() < deadline);
    assert_fails(
        reports.find(|(id, _)| id == "air").unwrap().1,
        "no reading within 1s",
    );
    assert_eq!(reports.next().unwrap(), ("soil".into(), Ok(2.5)));
    assert!(
        !sampler
            .refresh(&|_| true)
            .wait(Moment::now() + Duration::from_millis(10))
    );
    assert!(sampler.refresh(&|id| id == "soil").wait(deadline));
    drop(held);
    assert!(reports.any(|report| report == ("air".into(), Ok(25.0))));
}
