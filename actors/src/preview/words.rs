//! Small pieces of sentences.

use std::fmt::Display;

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few, and how many more there are.
pub fn some_of<T: Display>(all: impl IntoIterator<Item = T>) -> String {
    const NAMED: usize = 3;
    let mut all = all.into_iter();
    let named = all.by_ref().take(NAMED).map(|one| one.to_string()).collect::<Vec<_>>().join(", ");
    match all.count() {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

/// In its two largest units, such as `2h 5m`.
pub fn span(seconds: u64) -> String {
    let parts = [(seconds / 86_400, 'd'), (seconds / 3600 % 24, 'h'), (seconds / 60 % 60, 'm'), (seconds % 60, 's')];
    let largest = parts.into_iter().skip_while(|(amount, _)| *amount == 0).take(2);
    let words: Vec<_> =
        largest.filter(|(amount, _)| *amount > 0).map(|(amount, unit)| format!("{amount}{unit}")).collect();
    if words.is_empty() { "0s".to_owned() } else { words.join(" ") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_has_its_two_largest_units() {
        assert_eq!([0, 59, 60, 3661, 7201, 90_000].map(span), ["0s", "59s", "1m", "1h 1m", "2h", "1d 1h"]);
    }
}
