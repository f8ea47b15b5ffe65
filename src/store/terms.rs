//! Turning any text into FTS5 terms. Raw text is never a query: `pump-2` and `what's on?` are syntax errors there.

use rusqlite::{Connection, params};

use crate::base::text::truncate;
use crate::store::StoreError;

const MOST_QUERY_TERMS: usize = 48;

/// Words that are in nearly every sentence, and would make every note relevant.
const COMMON: &str = "a about am an and any are as at be been but by can could d did do does for from had has have how \
                      i if in is it its ll m me my no not of on or our please re s should so t tell that the their them \
                      there these they this to ve was we were what when where which who why will with would you your";

/// Scripts that are written without spaces: Thai, kana, and Chinese characters; and Hangul, whose words carry particles.
fn is_unspaced(letter: char) -> bool {
    matches!(u32::from(letter), 0x0E00..=0x0E7F | 0x3040..=0x30FF | 0x3400..=0x9FFF | 0xAC00..=0xD7AF | 0xF900..=0xFAFF | 0x20000..=0x2FFFF)
}

/// Calls `each` with every word. A run of unspaced letters is given as overlapping pairs and then its last letter
/// alone, for which the flag is true.
pub(super) fn terms(text: &str, mut each: impl FnMut(String, bool)) {
    let mut word = String::new();
    let mut letters = text
        .chars()
        .flat_map(char::to_lowercase)
        .chain([' '])
        .peekable();
    let mut run = 0;
    while let Some(letter) = letters.next() {
        let accent = ('\u{300}'..='\u{36f}').contains(&letter);
        if accent || letter.is_alphanumeric() && !is_unspaced(letter) {
            word.push(letter);
        } else if !word.is_empty() {
            each(std::mem::take(&mut word), false);
        }
        run = if is_unspaced(letter) && letter.is_alphanumeric() {
            run + 1
        } else {
            0
        };
        if run > 0 {
            let next = letters
                .peek()
                .filter(|next| is_unspaced(**next) && next.is_alphanumeric());
            each(
                [letter].iter().chain(next).collect(),
                next.is_none() && run > 1,
            );
        }
    }
}

/// A text's terms, as they are put in the index.
pub fn for_index(text: &str) -> String {
    let mut all = String::new();
    terms(text, |term, _| all.extend([term.as_str(), " "]));
    all
}

fn is_significant(term: &str, ends_a_run: bool) -> bool {
    !ends_a_run && !COMMON.split(' ').any(|common| common == term)
}

/// The words that tell notes apart, as they follow each other.
pub(super) fn significant_in_order(text: &str) -> Vec<String> {
    let mut kept = Vec::new();
    terms(text, |term, ends_a_run| {
        if is_significant(&term, ends_a_run) {
            kept.push(term);
        }
    });
    kept
}

/// The words that tell notes apart, each once, and no more than a query may have.
pub(super) fn significant(text: &str) -> Vec<String> {
    let mut kept: Vec<String> = Vec::new();
    terms(text, |term, ends_a_run| {
        if is_significant(&term, ends_a_run)
            && kept.len() < MOST_QUERY_TERMS
            && !kept.contains(&term)
        {
            kept.push(term);
        }
    });
    kept
}

/// Quoted terms, any one of which makes a match, so that "where is the pump" finds a note that says only "pump".
pub fn for_query(text: &str) -> Vec<String> {
    // One unspaced letter alone is the start of some pair in the index.
    let is_prefix = |term: &str| term.chars().count() == 1 && term.chars().all(is_unspaced);
    significant(text)
        .iter()
        .map(|term| format!("\"{term}\"{}", if is_prefix(term) { "*" } else { "" }))
        .collect()
}

/// A text's words as FTS5 would index them, with repeats.
pub type Stems = Vec<String>;

/// Lends FTS5's stemming and folding of accents to the other back ends, so that the same words find the same notes in all.
pub struct Stemmer(Connection);

impl Stemmer {
    pub fn new() -> Result<Self, StoreError> {
        let connection = Connection::open_in_memory()?;
        connection.execute_batch(
            "CREATE VIRTUAL TABLE texts USING fts5(terms, content = '', tokenize = 'porter unicode61 remove_diacritics 2');
             CREATE VIRTUAL TABLE stems USING fts5vocab(texts, instance)",
        )?;
        Ok(Self(connection))
    }

    pub fn of_query(&self, text: &str) -> Result<Stems, StoreError> {
        let mut stems = self.stem(&significant(text).join(" "))?;
        stems.dedup();
        Ok(stems)
    }

    pub fn of_note(&self, text: &str) -> Result<Stems, StoreError> {
        let mut all = for_index(text);
        // The other back ends cannot search by prefix, so each unspaced letter is a term of its own too.
        for letter in text.chars().filter(|letter| is_unspaced(*letter)) {
            all.extend([letter, ' ']);
        }
        self.stem(&all)
    }

    /// The stems of `terms`, in alphabetical order.
    fn stem(&self, terms: &str) -> Result<Stems, StoreError> {
        // The transaction is never committed, so the text is gone again when it is dropped.
        let transaction = self.0.unchecked_transaction()?;
        transaction.execute(
            "INSERT INTO texts (rowid, terms) VALUES (1, ?)",
            params![terms],
        )?;
        let mut statement = transaction.prepare("SELECT term FROM stems")?;
        let mut stems = Vec::new();
        let mut rows = statement.query(params![])?;
        while let Some(row) = rows.next()? {
            let stem = String::from_utf8_lossy(row.get_ref(0)?.as_bytes().unwrap_or_default());
            // An index on a server has a limit on the size of a key.
            stems.push(truncate(&stem, 100).into());
        }
        Ok(stems)
    }
}
