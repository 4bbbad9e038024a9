use std::borrow::Borrow;
use std::cell::RefCell;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Deref;

use internment::ArcIntern;
use serde::{Deserialize, Deserializer, Serialize, de};

const RECENT_SLOTS: usize = 2048;
/// Longer texts seldom repeat, and would let the recent ones hold much memory.
const LONGEST_RECENT: usize = 80;

thread_local! {
    /// Objects repeat the same few words. Finding one here saves the lock and the allocation that interning takes.
    static RECENT: RefCell<Vec<Option<Symbol>>> = RefCell::new(vec![None; RECENT_SLOTS]);
}

/// An interned string: one word wide, compared by address, and freed once it is neither used nor recent.
///
/// Order and hash follow the text, so no decision depends on where a string was allocated.
#[derive(Clone)]
pub struct Symbol(ArcIntern<String>);

impl Symbol {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<String> for Symbol {
    fn from(text: String) -> Self {
        Self(ArcIntern::new(text))
    }
}

impl From<&str> for Symbol {
    fn from(text: &str) -> Self {
        if text.len() > LONGEST_RECENT {
            return text.to_owned().into();
        }
        let slot = foldhash::fast::FixedState::default().hash_one(text) as usize % RECENT_SLOTS;
        RECENT.with_borrow_mut(|recent| match &mut recent[slot] {
            Some(known) if known == text => known.clone(),
            other => other.insert(text.to_owned().into()).clone(),
        })
    }
}

impl From<&Self> for Symbol {
    fn from(symbol: &Self) -> Self {
        symbol.clone()
    }
}

impl Default for Symbol {
    fn default() -> Self {
        "".into()
    }
}

impl From<&String> for Symbol {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl Deref for Symbol {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Symbol {
    fn borrow(&self) -> &str {
        self
    }
}

impl PartialEq for Symbol {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Eq for Symbol {}

impl PartialEq<str> for Symbol {
    fn eq(&self, other: &str) -> bool {
        self.as_str() == other
    }
}

impl PartialEq<&str> for Symbol {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == *other
    }
}

impl Ord for Symbol {
    fn cmp(&self, other: &Self) -> Ordering {
        if self == other { Ordering::Equal } else { self.as_str().cmp(other) }
    }
}

impl PartialOrd for Symbol {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Symbol {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl fmt::Debug for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

impl Serialize for Symbol {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Symbol {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(SymbolVisitor)
    }
}

struct SymbolVisitor;

impl de::Visitor<'_> for SymbolVisitor {
    type Value = Symbol;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Symbol, E> {
        Ok(text.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_has_one_symbol_however_it_is_made_and_whatever_shares_its_slot() {
        let texts: Vec<_> = (0..3 * RECENT_SLOTS).map(|number| number.to_string().repeat(number % 40)).collect();
        let borrow_all = || texts.iter().map(Symbol::from).collect::<Vec<_>>();
        let owned: Vec<_> = texts.iter().cloned().map(Symbol::from).collect();
        assert!(owned.iter().zip(&texts).all(|(symbol, text)| symbol.as_str() == text));
        let elsewhere = std::thread::scope(|scope| scope.spawn(borrow_all).join().unwrap());
        assert!([borrow_all(), borrow_all(), elsewhere].iter().all(|borrowed| *borrowed == owned));
    }
}
