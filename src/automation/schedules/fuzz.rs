use super::timing::Timing;
use crate::base::mutator;
use crate::base::zone::Zone;
use crate::messages::Words;

const NOW: i64 = 1_800_000_000;
const SAMPLES: [&str; 10] = [
    "0 6 * * 1-5",
    "30 */5 2,14 L JAN-MAR ?",
    "0 0 15W * MON#2",
    "@daily",
    "0 7 * * * Asia/Tokyo",
    "at friday 18:30",
    "every 90 minutes",
    "in 1 hour 5 minutes",
    "at 03-01 12:00",
    "at 2027-03-01T06:00:05-03:30",
];

#[test]
fn a_time_means_the_same_from_its_stored_text_and_its_slots_advance() {
    let zone = Zone::named("Europe/Berlin").unwrap();
    mutator::text(600, &SAMPLES, |text| {
        let Ok(when) = Timing::parse(text, &zone, NOW) else {
            return false;
        };
        // One that is past is never stored.
        if when.needs_calendar() && when.after(NOW).is_none() {
            return true;
        }
        let stored = Timing::parse(&when.text, &when.zone, 0).unwrap();
        assert_eq!(
            (stored.words(), stored.after(NOW)),
            (when.words(), when.after(NOW))
        );
        assert!(
            when.after(NOW)
                .is_none_or(|slot| slot > NOW && when.after(slot).is_none_or(|next| next > slot))
        );
        true
    });
}
