use super::*;
use crate::hardware::sensors::schedule::ReadSchedule;

const PROBE: &str = "driver = 'ds18b20'";

fn at(seconds: f64) -> Moment {
    Moment::BOOT + Duration::from_secs_f64(seconds)
}

fn schedule(sensors: &[(&str, &str)]) -> ReadSchedule {
    ReadSchedule::new(
        sensors
            .iter()
            .map(|(id, keys)| (id.to_string(), sensor(keys)))
            .collect(),
        Moment::BOOT,
    )
}

fn good(value: f64) -> RawResult {
    Ok(value.into())
}

fn reports(schedule: &mut ReadSchedule) -> Vec<(String, Option<f64>)> {
    schedule
        .reports
        .drain(..)
        .map(|(id, sample)| (id, sample.value.ok()))
        .collect()
}

/// What one sensor reports when its chip gives `samples`. Here 85 is what a clone gives both at power-on and at 85 °C.
fn reported(keys: &str, samples: &[f64]) -> Vec<Option<f64>> {
    let mut schedule = schedule(&[("probe", keys)]);
    for &value in samples {
        let (job, now) = std::iter::repeat_with(|| {
            schedule
                .next_wake()
                .map(|now| (schedule.advance(now), now))
                .unwrap()
        })
        .find_map(|(job, now)| Some((job?, now)))
        .unwrap();
        schedule.finish(
            job.group,
            vec![Ok(RawValue {
                value,
                ambiguous: value == 85.0,
            })],
            now,
        );
    }
    reports(&mut schedule)
        .into_iter()
        .map(|(_, value)| value)
        .collect()
}

#[test]
fn error_values_are_never_reported_and_a_real_ramp_is() {
    assert_eq!(
        reported(PROBE, &[20.1, 85.0, 20.2, -127.0, f64::NAN, 20.3]),
        [20.1, 20.2, 20.3].map(Some)
    );
    assert_eq!(
        reported(PROBE, &[20.1, 85.0, 85.0, 85.0]),
        [Some(20.1), None]
    );
    assert_eq!(reported(PROBE, &[-127.0, -127.0, -127.0]), [None]);
    let ramp = [79.0, 82.0, 85.0, 86.5, 89.0];
    assert_eq!(reported(PROBE, &ramp), ramp.map(Some));
}

#[test]
fn a_probe_that_fails_just_under_85_does_not_stay_there() {
    let values = reported(PROBE, &[84.0, 85.0, 85.0, 85.0, 85.0, 85.0, 85.0]);
    assert_eq!(
        values,
        [Some(84.0), Some(85.0), Some(85.0), Some(85.0), None]
    );
}

#[test]
fn a_jump_needs_a_second_sample() {
    assert_eq!(reported(PROBE, &[20.0, 60.0, 20.5]), [20.0, 20.5].map(Some));
    assert_eq!(
        reported(PROBE, &[20.0, 60.0, 61.0, 62.0]),
        [20.0, 61.0, 62.0].map(Some)
    );
    assert_eq!(
        reported(PROBE, &[20.0, 60.0, 0.0, 40.0]),
        [Some(20.0), None]
    );
    assert_eq!(
        reported("driver = 'ds18b20'; max_step = 50", &[20.0, 60.0]),
        [20.0, 60.0].map(Some)
    );
    assert_eq!(
        reported("pin = 'A0'; unit = '%'", &[2.5, 0.0, 2.6]),
        [50.0, 52.0].map(Some)
    );
}

#[test]
fn one_read_serves_a_chips_measures_and_only_the_failed_one_waits_for_a_retry() {
    let mut schedule = schedule(&[
        (
            "air",
            "driver = 'dht22'; measure = 'temperature'; interval = '1m'",
        ),
        (
            "damp",
            "driver = 'dht22'; measure = 'humidity'; interval = '20s'",
        ),
    ]);
    assert_eq!(schedule.advance(at(0.0)).unwrap().measures.len(), 2);
    schedule.finish(0, vec![Err("timed out".into()), good(50.0)], at(1.0));
    assert_eq!(
        schedule.reports.drain(..).collect::<Vec<_>>(),
        [(
            "damp".into(),
            Sample {
                value: Ok(50.0),
                at: at(0.0)
            }
        )]
    );
    // Sooner than this, the kernel could repeat itself.
    assert_eq!(schedule.next_wake(), Some(at(3.1)));
    assert_eq!(schedule.advance(at(3.1)).unwrap().measures.len(), 1);
    schedule.finish(0, vec![good(21.0)], at(3.2));
    assert_eq!(reports(&mut schedule), [("air".into(), Some(21.0))]);
    assert_eq!(schedule.next_wake(), Some(at(20.0)));
}

#[test]
fn a_hung_read_goes_stale_alone_and_its_late_answer_is_dropped() {
    let mut schedule = schedule(&[("probe", PROBE), ("soil", "pin = 'A0'")]);
    assert_eq!(schedule.advance(at(0.0)).unwrap().group, 0);
    assert!(schedule.advance(at(0.1)).is_none());
    for seconds in [0.25, 10.0, 20.0, 30.0] {
        assert_eq!(schedule.next_wake(), Some(at(seconds)));
        assert_eq!(schedule.advance(at(seconds)).unwrap().group, 1);
        schedule.finish(1, vec![good(2.0)], at(seconds));
    }
    let soil = || ("soil".to_string(), Some(2.0));
    assert_fails(
        schedule.reports[3].1.value.clone(),
        "no reading within 30s (max_age)",
    );
    assert_eq!(
        reports(&mut schedule),
        [soil(), soil(), soil(), ("probe".into(), None), soil()]
    );

    schedule.finish(0, vec![good(18.0)], at(35.0));
    assert_eq!(reports(&mut schedule), []);
    assert_eq!(schedule.advance(at(35.1)).unwrap().group, 0);
    schedule.finish(0, vec![good(19.0)], at(36.0));
    assert_eq!(reports(&mut schedule), [("probe".into(), Some(19.0))]);
}

#[test]
fn a_request_is_not_answered_by_a_read_that_began_before_it() {
    let mut schedule = schedule(&[("probe", PROBE), ("soil", "pin = 'A0'; interval = '1h'")]);
    for group in [0, 1] {
        assert_eq!(schedule.advance(at(0.0)).unwrap().group, group);
        schedule.finish(group, vec![good(2.0)], at(0.0));
    }
    schedule.advance(at(10.0)).unwrap();
    assert_eq!(schedule.read_soon(&|id| id == "probe", at(10.5)), [3, 0]);
    schedule.finish(0, vec![good(2.0)], at(11.0));
    assert_eq!(schedule.advance(at(11.0)).unwrap().group, 0);
    schedule.finish(0, vec![good(2.0)], at(12.0));
    assert_eq!(
        (schedule.rounds_done(), schedule.next_wake()),
        (vec![3, 1], Some(at(20.0)))
    );
}
