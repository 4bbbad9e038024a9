//! The structural hash that Karpenter stamps on claims. It must match bit for bit: with another value under the same
//! version, either controller would see every node as drifted.

use std::collections::BTreeMap;

/// 64-bit FNV-1.
fn fnv(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| hash.wrapping_mul(0x100_0000_01b3) ^ u64::from(*byte))
}

fn pair(first: u64, second: u64) -> u64 {
    fnv([first.to_le_bytes(), second.to_le_bytes()].as_flattened())
}

fn stir(hash: u64) -> u64 {
    fnv(&hash.to_le_bytes())
}

pub trait Digest {
    fn digest(&self) -> u64;
}

/// The digest of a structure. The salt, and the names and order of the fields, are all part of it.
pub struct Record(u64);

impl Record {
    pub fn new(salt: &str) -> Self {
        Self(salt.digest())
    }

    pub fn field(self, name: &str, value: &(impl Digest + ?Sized)) -> Self {
        Self(stir(self.0 ^ pair(name.digest(), value.digest())))
    }

    /// An absent field leaves no trace, unlike one that is empty, false or zero.
    pub fn optional(self, name: &str, value: &Option<impl Digest>) -> Self {
        match value {
            Some(value) => self.field(name, value),
            None => self,
        }
    }

    /// For the few fields whose zero counts as absent.
    pub fn unless_zero<T: Digest + Default + PartialEq>(self, name: &str, value: &T) -> Self {
        if *value == T::default() { self } else { self.field(name, value) }
    }

    pub fn duration(nanoseconds: i64) -> Self {
        Self::new("Duration").unless_zero("Duration", &nanoseconds)
    }
}

impl Digest for Record {
    fn digest(&self) -> u64 {
        self.0
    }
}

impl Digest for str {
    fn digest(&self) -> u64 {
        fnv(self.as_bytes())
    }
}

impl Digest for String {
    fn digest(&self) -> u64 {
        self.as_str().digest()
    }
}

impl Digest for bool {
    fn digest(&self) -> u64 {
        fnv(&[u8::from(*self)])
    }
}

impl Digest for i32 {
    fn digest(&self) -> u64 {
        fnv(&self.to_le_bytes())
    }
}

impl Digest for i64 {
    fn digest(&self) -> u64 {
        fnv(&self.to_le_bytes())
    }
}

impl<T: Digest> Digest for Vec<T> {
    fn digest(&self) -> u64 {
        self.iter().fold(0, |hash, item| hash ^ item.digest())
    }
}

impl<T: Digest> Digest for BTreeMap<String, T> {
    fn digest(&self) -> u64 {
        stir(self.iter().fold(0, |hash, (key, value)| hash ^ pair(key.digest(), value.digest())))
    }
}

/// Go's binary form of a time, in a process whose local zone is UTC.
impl Digest for jiff::Timestamp {
    fn digest(&self) -> u64 {
        const SECONDS_FROM_YEAR_ONE_TO_1970: i64 = 62_135_596_800;
        let seconds = (self.as_second() + SECONDS_FROM_YEAR_ONE_TO_1970).to_be_bytes();
        let (format_version, zone_offset) = ([1], [0, 0]);
        fnv(&[&format_version[..], &seconds, &self.subsec_nanosecond().to_be_bytes(), &zone_offset].concat())
    }
}
