use super::tests::device;
use super::{RemoteDevice, RemoteHistory, RemoteReport, json};
use crate::base::clock::Moment;
use crate::base::mutator;
use crate::devices::Value;
use crate::devices::Values;

#[test]
fn a_damaged_message_gives_a_value_that_fits_its_device_or_a_short_cause() {
    let all = [
        "kind = 'level'; mqtt = 'zigbee2mqtt:a'",
        "kind = 'switch'; mqtt = 'tasmota:b'",
        "kind = 'input'; mqtt = 'tasmota:b'; state_key = 'Switch1'",
        "kind = 'sensor'; mqtt = 'tasmota:c'; state_key = 'A.t'; unit = '°C'",
    ]
    .map(device);
    let samples = [
        "ON",
        r#"{"state":"ON","brightness":127,"last_seen":"2026-01-01T00:00:00Z"}"#,
        r#"{"A":{"t":21.5,"h":[nan]},"Switch1":{"Action":"ON"},"SwitchMode1":15,"POWER":"ON","TempUnit":"F"}"#,
    ];
    mutator::text(1000, &samples, |payload| {
        let _ = (
            RemoteDevice::default().says_online(payload),
            RemoteDevice::last_seen(payload),
        );
        if let Ok(strict) = serde_json::from_str(payload) {
            assert_eq!(json::parse(payload), Some(strict));
        }
        let mut values = 0;
        for (device, remote, topic) in all
            .iter()
            .flat_map(|(d, r)| r.state_topics().map(move |topic| (d, r, topic)))
        {
            match (
                remote.hear(
                    device,
                    topic,
                    payload,
                    &mut RemoteHistory::default(),
                    Moment::BOOT,
                ),
                device.kind.values,
            ) {
                (RemoteReport::Value(Value::Number(level)), Values::Percent) => {
                    assert!((0.0..=100.0).contains(&level))
                }
                (RemoteReport::Value(Value::Number(celsius)), Values::Measured) => {
                    assert!((-90.0..=450.0).contains(&celsius))
                }
                (RemoteReport::Value(value), kind) => {
                    assert!(matches!(
                        (kind, value),
                        (Values::OnOff, Value::On | Value::Off)
                    ));
                }
                (
                    RemoteReport::Fault(why)
                    | RemoteReport::Missing(why)
                    | RemoteReport::Doubt(why)
                    | RemoteReport::Misconfigured(why),
                    _,
                ) => {
                    assert!(why.len() < 600 && !why.contains(char::is_control), "{why}");
                    continue;
                }
                (RemoteReport::Nothing, _) => continue,
            }
            values += 1;
        }
        values > 0
    });
}
