use super::bootloader::{Bootloader, BootloaderPort};
use super::stk500v1::Stk500v1;
use super::stk500v2::Stk500v2;
use super::{firmware, hex};
use crate::base::cancel::Cancel;
use crate::base::mutator;
use crate::base::port::Port;
use crate::base::pty::Pty;

const FLASH: usize = 32 * 1024;

#[test]
fn a_hex_file_gives_only_bytes_that_its_records_hold() {
    let start: String = firmware::hex_file()
        .to_uppercase()
        .split_inclusive('\n')
        .take(3)
        .collect();
    let samples = [
        start + ":00000001FF\n",
        ":020000020100FB\r\n:020010000102EB\r\n:00000001FF\r\n".into(),
    ];
    mutator::bytes(1000, &samples, |file| {
        let Ok(flash) = hex::parse(file, FLASH) else {
            return false;
        };
        let text = String::from_utf8_lossy(file).to_uppercase();
        assert!((1..=FLASH).contains(&flash.len()));
        assert!(
            flash
                .iter()
                .all(|byte| *byte == 0xff || text.contains(&format!("{byte:02X}")))
        );
        true
    });
}

/// A line on which all of `replies` is waiting. The pty holds 4 KiB.
fn line(pty: &Pty, replies: &[&[u8]]) -> BootloaderPort {
    let (port, replies) = (Port::open(&pty.path, 115_200).unwrap(), replies.concat());
    assert_eq!(pty.write(&replies), replies.len());
    BootloaderPort::new(port, 115_200, Cancel::default())
}

fn start_of(reply: &[u8]) -> &[u8] {
    &reply[..reply.len().min(400)]
}

#[test]
fn stk500v1_takes_a_page_only_from_between_its_marks() {
    mutator::bytes(200, &[b"\x14\x10\x14page\x10"], |reply| {
        // The zeros end a reply that is too short, so that no test waits for silence.
        let (pty, reply) = (Pty::new(), [start_of(reply), &[0; 8]].concat());
        let page = Stk500v1(line(&pty, &[&reply])).read(0, 4).ok();
        let expected = match reply[..] {
            [0x14, 0x10, 0x14, a, b, c, d, 0x10, ..] => Some(vec![a, b, c, d]),
            _ => None,
        };
        assert_eq!(page, expected);
        page.is_some()
    });
}

fn frame(sequence: u8, body: &[u8]) -> Vec<u8> {
    let frame = [&[0x1b, sequence, 0, body.len() as u8, 0x0e], body].concat();
    [&frame[..], &[frame.iter().fold(0, |sum, byte| sum ^ byte)]].concat()
}

#[test]
fn stk500v2_takes_a_page_only_from_a_whole_frame_that_answers_its_request() {
    let answer = |page: &[u8]| frame(2, &[&[0x14, 0], page, &[0]].concat());
    mutator::bytes(
        200,
        &[
            answer(b"page"),
            [frame(1, &[6, 0]), answer(b"\x1b\x02\0\xff")].concat(),
        ],
        |reply| {
            // A request discards what was read ahead, so noise keeps the second reply out of the first read. The last frame
            // has an impossible length, which ends the wait.
            let (pty, noise) = (Pty::new(), [0; 512]);
            let replies = [
                &frame(1, &[6, 0])[..],
                &noise,
                start_of(reply),
                &noise,
                b"\x1b\x02\xff\xff",
            ];
            let Ok(page) = Stk500v2::new(line(&pty, &replies)).read(0, 4) else {
                return false;
            };
            assert!(
                replies
                    .concat()
                    .windows(13)
                    .any(|bytes| bytes == answer(&page)),
                "{page:?}"
            );
            true
        },
    );
}
