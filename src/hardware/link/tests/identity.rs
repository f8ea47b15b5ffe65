//! Ports that come, go and change places.

use std::fs;
use std::os::unix::fs::symlink;

use pinward_wire::Mcu;

use super::fake::Fake;
use super::*;

/// Replaces the symlink in one step, as udev does.
fn point(path: &Path, fake: &Fake) {
    let draft = path.with_extension("new");
    symlink(&fake.path, &draft)
        .and_then(|()| fs::rename(&draft, path))
        .unwrap();
}

fn only_asked_who_it_is(fake: &Fake) -> bool {
    fake.with(|chip| {
        chip.heard
            .iter()
            .all(|request| *request == Request::Identify)
    })
}

#[test]
fn a_port_is_found_when_its_folder_and_its_name_appear() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("serial/by-id/uno");
    let host = Host::new(&path, &[output(7)]);
    assert!(
        host.link
            .wait_until_settled(PATIENCE)
            .to_string()
            .contains("does not exist; plug the board in")
    );
    host.expect_loss("does not exist");

    let fake = Fake::new();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    point(&path, &fake);
    fake.greet();
    assert_eq!(host.next(), PinReport::Ready);
    assert_eq!(fake.with(|chip| chip.levels.get(&7).copied()), Some(0));
}

#[test]
fn another_kind_of_board_at_the_path_is_let_go_without_a_write() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("uno");
    let (ours, mega, renumbered) = (Fake::new(), Fake::new(), Fake::new());
    mega.with(|chip| chip.hello.mcu = Mcu::Atmega2560);
    point(&path, &ours);
    let host = Host::new(&path, &[output(7)]);
    ours.greet();
    let host = host.ready();

    // The open port is still ours, wherever the name now leads.
    point(&path, &mega);
    host.set("7", 100);
    drop(ours);
    host.expect_loss("was unplugged");
    host.expect_status("its chip is an ATmega2560, not an ATmega328P");
    mega.wait_until(|chip| !chip.is_open);
    assert!(only_asked_who_it_is(&mega));

    point(&path, &renumbered);
    renumbered.greet();
    assert_eq!(host.next(), PinReport::Ready);
    assert_eq!(
        renumbered.with(|chip| (chip.levels[&7], chip.drives())),
        (0, Vec::new())
    );
}

#[test]
fn a_twin_with_another_usb_serial_number_is_neither_opened_nor_flashed() {
    let folder = tempfile::tempdir().unwrap();
    let (path, sysfs) = (folder.path().join("ttyACM0"), folder.path().join("sys"));
    let (ours, twin) = (Fake::new(), Fake::new());
    for (fake, serial) in [(&ours, "AAA"), (&twin, "BBB")] {
        let (usb, tty) = (
            sysfs.join("devices").join(serial),
            sysfs.join("class/tty").join(fake.path.file_name().unwrap()),
        );
        fs::create_dir_all(usb.join("1-1:1.0"))
            .and_then(|()| fs::create_dir_all(&tty))
            .unwrap();
        symlink(usb.join("1-1:1.0"), tty.join("device")).unwrap();
        for (file, text) in [
            ("idVendor", "2341"),
            ("idProduct", "0043"),
            ("serial", serial),
        ] {
            fs::write(usb.join(file), format!("{text}\n")).unwrap();
        }
    }
    point(&path, &ours);
    let host = Host::to("arduino-uno", &path, &[output(7)], sysfs);
    ours.greet();
    let host = host.ready();

    point(&path, &twin);
    drop(ours);
    host.expect_status("USB 2341:0043 BBB, not 2341:0043 AAA");
    assert!(
        host.link
            .lend_port(|_| panic!("it must not be lent"))
            .unwrap_err()
            .to_string()
            .contains("a different board")
    );
    assert!(twin.with(|chip| chip.heard.is_empty() && !chip.is_open));
}

#[test]
fn firmware_of_another_version_is_only_asked_who_it_is() {
    let fake = Fake::new();
    fake.with(|chip| chip.hello.version = 9);
    let host = Host::new(&fake.path, &[output(7)]);
    host.expect_loss("speaks protocol 9, and we speak 1; run `pinward flash uno`");
    assert!(only_asked_who_it_is(&fake));
}

#[test]
fn a_port_is_lent_to_one_borrower_at_a_time_even_while_it_is_missing() {
    let folder = tempfile::tempdir().unwrap();
    let host = Host::new(&folder.path().join("uno"), &[]);
    for _ in 0..3 {
        let second = host
            .link
            .lend_port(|_| host.link.lend_port(|_| ()))
            .unwrap();
        assert_eq!(second.unwrap_err().kind(), ErrorKind::ResourceBusy);
    }
    assert!(
        host.link
            .wait_until_settled(PATIENCE)
            .to_string()
            .contains("does not exist")
    );
}
