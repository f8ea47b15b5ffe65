use super::pattern::Pattern;
use super::set::EvalSet;
use crate::base::mutator;
use crate::config::Home;

#[test]
fn a_set_loads_or_its_fault_names_the_file() {
    let sample = r#"{"devices": {"pump": {"kind": "switch", "max_on": "1m"}, "soil": {"kind": "sensor", "unit": "%"}},
        "cases": [{"say": "pump on", "before": {"soil": 20}, "after": {"pump": "on"}, "for_s": 20, "reply": "(on|off)"}]}"#;
    let folder = tempfile::tempdir().unwrap();
    let home = Home::find(Some(folder.path().into())).unwrap();
    let path = folder.path().join("set.json");
    mutator::bytes(300, &[sample], |bytes| {
        std::fs::write(&path, bytes).unwrap();
        let loaded = EvalSet::load(&path, None, &home).map_err(|error| error.to_string());
        loaded
            .inspect_err(|error| assert!(error.contains("set.json"), "{error}"))
            .is_ok()
    });
}

#[test]
fn a_pattern_of_plain_text_finds_itself() {
    mutator::text(
        500,
        &["\\b61%|dry", "(?:pump|fan) (on|off)\\.", "l.fter 40"],
        |text| {
            let Ok(pattern) = Pattern::parse(text) else {
                return false;
            };
            assert!(pattern.is_in(text) || text.contains(['\\', '(']));
            true
        },
    );
}
