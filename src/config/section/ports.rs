//! A list of port numbers.

use super::{Result, Section, as_numbers};

impl Section<'_> {
    pub fn ports(&self, key: &str) -> Result<Option<Vec<u16>>> {
        self.read(
            key,
            "a list of ports from 1 to 65535, like [80, 443]",
            |item| {
                let port = |number: f64| {
                    (number.fract() == 0.0 && (1.0..=65535.0).contains(&number))
                        .then_some(number as u16)
                };
                as_numbers(item)?.into_iter().map(port).collect()
            },
        )
    }
}
