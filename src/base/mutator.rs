//! Damaged inputs for the tests of our parsers, which are the modules called `fuzz`.
//!
//! A run is the same every time. `SEED` gives another, and `FUZZ_SECONDS` makes it last; `scripts/fuzz` sets both.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use fastrand::Rng;
use rustix::time::{ClockId, clock_gettime};

/// In bytes, as much as a message may have.
const LARGEST: usize = 64 * 1024;
/// Inputs that were accepted are damaged further, so that a run gets deeper into a grammar than one step from a sample.
const MOST_KEPT: usize = 200;
const LARGEST_KEPT: usize = 2048;

const MARKS: &str = " \n\r\t\0\x1b\x7f\"'`\\/.,:;=+-*#%&@?!|$<>()[]{}\u{85}\u{a0}\u{301}\u{2028}\u{202e}\u{feff}\u{ffff}éİßﬃ温🍅“”−";
const NUMBERS: &str = "0 -0 -1 1 07 0.5 0.0001 24 60 100 101 255 256 9999 32767 65535 65536 2147483648 4294967295 \
    4294967296 9223372036854775807 -9223372036854775808 18446744073709551615 99999999999999999999999 1e19 1e308 1e-320 \
    nan inf";
const JSON: [&str; 9] = [
    "null",
    "true",
    "-1",
    "1e308",
    "\"\"",
    "\"é\\u0000\\n\"",
    "[]",
    "[[],{},null,0]",
    "{\"\":{}}",
];

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| {
        value
            .parse()
            .unwrap_or_else(|_| panic!("{name} must be a whole number"))
    })
}

/// This thread's own, so that other work on the machine does not count.
fn processor_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap()
}

/// The run of bytes of one kind around or after `at`.
fn run_at(bytes: &[u8], at: usize, is_in: fn(&u8) -> bool) -> std::ops::Range<usize> {
    let at = at + bytes[at..].iter().position(is_in).unwrap_or(0);
    at - bytes[..at]
        .iter()
        .rev()
        .take_while(|byte| is_in(byte))
        .count()..at + bytes[at..].iter().take_while(|byte| is_in(byte)).count()
}

fn damage(bytes: &mut Vec<u8>, other: &[u8], random: &mut Rng) {
    let mut range = |bytes: &[u8]| {
        let (start, most) = (random.usize(..=bytes.len()), 1 << random.u32(..7));
        start..bytes.len().min(start + random.usize(1..=most))
    };
    let (here, there) = (range(bytes), range(other));
    let (at, is_word, is_line) = (here.start, u8::is_ascii_alphanumeric, |byte: &u8| {
        *byte != b'\n'
    });
    let mark = random
        .choice(MARKS.chars().collect::<Vec<_>>())
        .unwrap()
        .to_string()
        .into_bytes();
    let (place, new): (_, Vec<u8>) = match random.u8(..40) {
        0..3 => (
            here.clone(),
            bytes[here]
                .iter()
                .map(|byte| byte ^ (1 << random.u8(..8)))
                .collect(),
        ),
        3..6 => (at..here.end.min(at + 1), vec![random.u8(..)]),
        6..8 => (
            here.clone(),
            vec![if random.bool() { 0xff } else { 0 }; here.len()],
        ),
        8..12 => (here, Vec::new()),
        12 => (at..bytes.len(), Vec::new()),
        13 => (at..bytes.len(), other[there.start..].into()),
        14..17 => (at..at, other[there].into()),
        17..22 => (at..at, mark),
        22..27 => {
            let number = random
                .choice(NUMBERS.split_whitespace().collect::<Vec<_>>())
                .unwrap();
            (run_at(bytes, at, u8::is_ascii_digit), number.into())
        }
        27..31 => (
            run_at(bytes, at, is_word),
            other[run_at(other, there.start, is_word)].into(),
        ),
        31..34 => {
            let start = run_at(bytes, at, is_word).start;
            (
                start..start,
                [&other[run_at(other, there.start, is_word)], b" "].concat(),
            )
        }
        34..36 => (
            run_at(bytes, at, is_line),
            other[run_at(other, there.start, is_line)].into(),
        ),
        // A member of a JSON object gets a value of another type, and its own goes to a new member.
        36..39 => {
            let at = bytes[at..]
                .windows(2)
                .position(|pair| pair == b"\":")
                .map_or(at, |found| at + found + 2);
            (
                at..at,
                format!("{},\"_\":", random.choice(JSON).unwrap()).into(),
            )
        }
        // For depth, and for work that grows faster than the input.
        _ => {
            let piece = if random.bool() || here.is_empty() {
                &mark
            } else {
                &bytes[here]
            };
            (
                at..at,
                piece.repeat((LARGEST >> random.u32(..14)) / piece.len()),
            )
        }
    };
    bytes.splice(place, new);
    bytes.truncate(LARGEST);
}

/// Gives `check` each sample, and then `count` inputs that are made from them. It asserts what must hold, and says
/// whether the parser accepted the input.
pub fn bytes(count: usize, samples: &[impl AsRef<[u8]>], mut check: impl FnMut(&[u8]) -> bool) {
    let (seed, start) = (setting("SEED").unwrap_or(1), processor_time());
    let end = setting("FUZZ_SECONDS").map(|seconds| start + Duration::from_secs(seconds));
    let mut slowest = (Duration::ZERO, Vec::new());
    let mut is_accepted = |input: &[u8]| {
        let before = processor_time();
        let verdict = catch_unwind(AssertUnwindSafe(|| check(input)));
        let took = processor_time() - before;
        if took > slowest.0 {
            slowest = (took, input.into());
        }
        verdict.unwrap_or_else(|_| panic!("with SEED={seed}, on b\"{}\"", input.escape_ascii()))
    };
    let samples: Vec<&[u8]> = samples.iter().map(AsRef::as_ref).collect();
    assert!(
        samples.iter().filter(|sample| is_accepted(sample)).count() * 2 > samples.len(),
        "the samples are refused"
    );

    let (mut random, mut kept, mut tried, mut accepted) =
        (Rng::with_seed(seed), Vec::<Vec<u8>>::new(), 0, 0);
    while end.map_or(tried < count, |end| processor_time() < end) {
        let [first, other] = [(); 2].map(|()| {
            let earlier = random.choice(&kept).filter(|_| random.bool());
            earlier.map_or(samples[random.usize(..samples.len())], Vec::as_slice)
        });
        let mut input = first.to_vec();
        (0..1 << (random.u32(..5) / 2)).for_each(|_| damage(&mut input, other, &mut random));
        tried += 1;
        if is_accepted(&input) {
            accepted += 1;
            kept.extend(Some(input).filter(|input| input.len() <= LARGEST_KEPT));
            if kept.len() > MOST_KEPT {
                kept.swap_remove(random.usize(..MOST_KEPT));
            }
        }
    }
    assert!(
        accepted > 0,
        "no damaged input was accepted, so nothing behind the first check was tried"
    );
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next())
        .unwrap_or("0");
    println!(
        "\ncounts {tried} {accepted} {} {peak}",
        slowest.0.as_millis()
    );
    println!("slowest b\"{}\"", slowest.1.escape_ascii());
}

/// As [`bytes`], for a parser of text.
pub fn text(count: usize, samples: &[impl AsRef<[u8]>], mut check: impl FnMut(&str) -> bool) {
    bytes(count, samples, |input| {
        check(&String::from_utf8_lossy(input))
    });
}

/// Checks that `read` makes the same of a stream however it is cut, and returns that.
pub fn however_cut<T: PartialEq + std::fmt::Debug>(
    input: &[u8],
    read: impl Fn(&mut dyn std::io::BufRead) -> T,
) -> T {
    let whole = read(&mut &*input);
    for size in [1, 2 + input.len() % 61] {
        assert_eq!(
            read(&mut std::io::BufReader::with_capacity(size, input)),
            whole,
            "in pieces of {size}"
        );
    }
    whole
}
