//! The `say!` macro, which makes every sentence that a household user reads.

use std::fmt::Display;

use super::{locale, template};

/// Makes a `String` of a sentence, in the language of the work at hand.
///
/// The English text is the key into a catalogue of translations, so it is one literal and a whole sentence. Its places have
/// names, and their values follow in the order in which the sentence first has them, which the compiler checks.
/// Spaces and line breaks around it are kept, and are no part of the key. It has none within.
///
/// ```text
/// say!("{name} is on for {time}", name = device.title(), time)
/// ```
macro_rules! say {
    ($sentence:literal $(,)?) => {{
        const _: () = $crate::messages::template::check_places($sentence, &[]);
        $crate::messages::say::translated($sentence)
    }};
    ($sentence:literal $(, $place:ident $(= $value:expr)?)+ $(,)?) => {{
        const _: () = $crate::messages::template::check_places($sentence, &[$(stringify!($place)),+]);
        $crate::messages::say::filled($sentence, &[$(&$crate::messages::say::value!($place $(= $value)?)),+])
    }};
}
pub(super) use say;

/// The value for a place: the one that is given, or else the variable of that name.
macro_rules! value {
    ($place:ident) => {
        $place
    };
    ($place:ident = $value:expr) => {
        $value
    };
}
pub(super) use value;

/// Marks an English sentence in a table, so that the catalogues get it. [`translated`] looks it up when it is said.
macro_rules! sentence {
    ($sentence:literal $(,)?) => {
        $sentence
    };
}
pub(super) use sentence;

/// A sentence with no places.
pub fn translated(english: &str) -> String {
    filled(english, &[])
}

/// A sentence with `values` in its places. One that has no translation is said in English.
pub fn filled(english: &str, values: &[&dyn Display]) -> String {
    if let Some(locale) = locale::active()
        && let Some(translation) = locale.translate(english.trim())
        && let Some((before, after)) = english.split_once(english.trim())
    {
        return [before, &template::fill(translation, english, values), after].concat();
    }
    template::fill(english, english, values)
}
