use super::period::ReportPeriod;
use crate::base::mutator;
use crate::base::zone::Zone;

#[test]
fn a_period_runs_forwards_and_is_over_by_now() {
    let (zone, now) = (Zone::named("Europe/Berlin").unwrap(), 1_810_000_000_000);
    mutator::text(
        1000,
        &[
            "last 6h",
            "last night",
            "yesterday between 6:30 and 8 pm",
            "since the 3rd of march",
            "2027-03-01",
            "2027-03-01 18:00..yesterday",
        ],
        |text| {
            let Ok(period) = ReportPeriod::parse(text, &zone, now, true) else {
                return false;
            };
            assert!(
                period.from < period.to && period.to <= now + 1,
                "{period:?}"
            );
            true
        },
    );
}
