use super::protocol::{Line, read_line};
use crate::base::mutator;

#[test]
fn the_end_of_a_long_line_is_never_taken_for_a_message() {
    const MOST: usize = 16;
    mutator::bytes(
        300,
        &["{\"id\":1}\n{\"id\":2,\"method\":\"tools/list\"}\r\n\n{}"],
        |bytes| {
            let lines = mutator::however_cut(bytes, |stream| {
                let whole = |line| {
                    if let Line::Whole(bytes) = line {
                        Some(bytes)
                    } else {
                        None
                    }
                };
                std::iter::from_fn(|| read_line(stream, MOST).unwrap())
                    .filter_map(whole)
                    .collect::<Vec<_>>()
            });
            let fits = |line: &&[u8]| line.strip_suffix(b"\n").unwrap_or(line).len() < MOST;
            assert_eq!(
                lines,
                bytes
                    .split_inclusive(|byte| *byte == b'\n')
                    .filter(fits)
                    .collect::<Vec<_>>()
            );
            !lines.is_empty()
        },
    );
}
