use super::remote::Remote;
use crate::base::mutator;
use crate::config::Document;
use crate::devices::{Devices, Kind, Value};

#[test]
fn a_state_from_another_system_fits_its_device() {
    let devices = Devices::from_toml("lamp.kind = 'level'\nplug.kind = 'switch'\nair.kind = 'sensor'");
    let keys = "lamp.mqtt = 'zigbee2mqtt:a'\nplug.mqtt = 'tasmota:b'\nair = { mqtt = 'tasmota:c', state_key = 'A.t' }";
    let document = Document::parse("config.toml", keys).unwrap();
    let read = |device| Remote::read(device, &document.root().section(&device.id).unwrap()).unwrap().unwrap();
    let remotes: Vec<Remote> = devices.iter().map(read).collect();
    mutator::text(1000, &["ON", r#"{"state":"ON","brightness":127}"#, r#"{"A":{"t":21.5}}"#], |payload| {
        let fits = |(device, remote): (_, &Remote)| {
            let value = remote.state(device, payload)?.ok()?;
            match (device.kind, value) {
                (Kind::Level, Value::Number(level)) => assert!((0.0..=100.0).contains(&level)),
                (Kind::Sensor, Value::Number(number)) => assert!(number.is_finite()),
                (kind, value) => assert!(kind == Kind::Switch && matches!(value, Value::On | Value::Off)),
            }
            Some(())
        };
        devices.iter().zip(&remotes).filter_map(fits).count() > 0
    });
}
