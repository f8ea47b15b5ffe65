use super::routine::{Routine, StepTask};
use super::sop::{Supervision, parse_steps};
use super::tests::{Bench, PROCEDURE};
use crate::base::mutator;
use crate::events::{Ending, StopCause};

const SAMPLES: [&str; 7] = [
    "scale by adjust; doser 5 ml; light 80 over 10m and hatch open; fermenter 19.5; scene season winter for 1h",
    "master on; z1 on for 10m; z2 on for 5m and wave 40; master off; notify 'done'",
    "stop if rain is on; scale by tank; pump on; wait until tank > 50 for at most 5m, on failure go to 5; pump off",
    "scene pump on and wave 20 for 10m\nfeeder press\nscene z2 on\nwait 2m",
    "stop when tank < 10; if tank > 20 then z1 on for 20m; z2 on, on failure retry 2 times after 1m then continue",
    "filter on; confirm “Ready?” for at most 1m; ask 'Why {tank}?' with device_get, shell",
    "pump on for 1s; wait 5s; pump on for 1s; go to step 1",
];

/// Whenever it is stopped, it ends once, and only a run that is complete leaves anything on.
fn check_run(routine: Routine, stop_after: &str) {
    let only_has_scenes = routine
        .steps
        .iter()
        .all(|step| !matches!(step.task, StepTask::Change(_)));
    let mut bench = Bench::new();
    bench
        .set("tank 40")
        .set("rain off")
        .start(routine, 1.2)
        .pass(stop_after);
    bench.stop(StopCause::Reload).pass("1m");
    let [(_, ending)] = &bench.runs.endings()[..] else {
        panic!("{:?}", bench.runs.log)
    };
    if *ending != Ending::Done || only_has_scenes {
        assert_eq!(bench.on(), "", "{:?}", bench.runs.log);
    }
}

#[test]
fn a_routine_that_is_stopped_at_any_time_leaves_every_output_safe() {
    let bench = Bench::new();
    mutator::text(800, &SAMPLES, |text| {
        for stop_after in ["1s", "4m", "13m", "3h"] {
            let Ok(routine) = bench.parse(text) else {
                return false;
            };
            check_run(routine, stop_after);
        }
        true
    });
}

#[test]
fn damaged_steps_in_a_folder_are_run_or_refused_with_a_line() {
    let devices = Bench::new().simulation.devices;
    mutator::text(800, &[PROCEDURE], |text| {
        match parse_steps(text, Supervision::Never, &devices, None) {
            Ok(steps) => {
                check_run(
                    Routine {
                        steps,
                        ..Routine::new("test", &devices)
                    },
                    "1h",
                );
                true
            }
            Err((line, _)) => {
                assert!((1..=text.lines().count().max(1)).contains(&line));
                false
            }
        }
    });
}
