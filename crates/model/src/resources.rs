use std::fmt;
use std::ops::{AddAssign, SubAssign};

use serde::Serialize;

use crate::{Quantity, Symbol, keys};

/// Amounts of resources: CPU in thousandths of a core, all others in whole units. Arithmetic saturates.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Resources {
    pub cpu: i64,
    pub memory: i64,
    pub pods: i64,
    pub ephemeral_storage: i64,
    /// Sorted by name, with no zeros, so that equal amounts compare equal.
    extended: Vec<(Symbol, i64)>,
}

impl Resources {
    /// A quantity in the unit that this type keeps for the named resource.
    pub fn amount_of(name: &str, quantity: Quantity) -> i64 {
        if name == keys::CPU { quantity.millis() } else { quantity.units() }
    }

    /// An amount as the text of a quantity.
    pub fn format_amount(name: &str, amount: i64) -> String {
        if name == keys::CPU {
            return if amount % 1000 == 0 { (amount / 1000).to_string() } else { format!("{amount}m") };
        }
        let counts_bytes = name == keys::MEMORY || name == keys::EPHEMERAL_STORAGE || name.starts_with("hugepages-");
        [(40, "Ti"), (30, "Gi"), (20, "Mi"), (10, "Ki")]
            .into_iter()
            .find(|(bits, _)| counts_bytes && amount != 0 && amount.trailing_zeros() >= *bits)
            .map_or_else(|| amount.to_string(), |(bits, suffix)| format!("{}{suffix}", amount >> bits))
    }

    pub fn get(&self, name: &str) -> i64 {
        match name {
            keys::CPU => self.cpu,
            keys::MEMORY => self.memory,
            keys::PODS => self.pods,
            keys::EPHEMERAL_STORAGE => self.ephemeral_storage,
            _ => self.extended().find(|(known, _)| *known == name).map_or(0, |(_, amount)| amount),
        }
    }

    pub fn set(&mut self, name: &str, amount: i64) {
        match name {
            keys::CPU => self.cpu = amount,
            keys::MEMORY => self.memory = amount,
            keys::PODS => self.pods = amount,
            keys::EPHEMERAL_STORAGE => self.ephemeral_storage = amount,
            _ => match (self.extended.binary_search_by(|(known, _)| known.as_str().cmp(name)), amount) {
                (Ok(index), 0) => drop(self.extended.remove(index)),
                (Ok(index), _) => self.extended[index].1 = amount,
                (Err(_), 0) => {}
                (Err(index), _) => self.extended.insert(index, (name.into(), amount)),
            },
        }
    }

    fn all(&self) -> impl Iterator<Item = (&str, i64)> {
        [
            (keys::CPU, self.cpu),
            (keys::MEMORY, self.memory),
            (keys::PODS, self.pods),
            (keys::EPHEMERAL_STORAGE, self.ephemeral_storage),
        ]
        .into_iter()
        .chain(self.extended())
    }

    /// Every amount that is not zero.
    pub fn iter(&self) -> impl Iterator<Item = (&str, i64)> {
        self.all().filter(|(_, amount)| *amount != 0)
    }

    /// Amounts other than CPU, memory, pods and ephemeral storage.
    pub fn extended(&self) -> impl Iterator<Item = (&str, i64)> {
        self.extended.iter().map(|(name, amount)| (name.as_str(), *amount))
    }

    /// As in kube-scheduler, a resource that is not asked for fits even where it is overcommitted.
    #[inline]
    pub fn fits_in(&self, room: &Self) -> bool {
        let fits = |wanted: i64, free: i64| wanted <= free.max(0);
        fits(self.cpu, room.cpu)
            && fits(self.memory, room.memory)
            && fits(self.pods, room.pods)
            && fits(self.ephemeral_storage, room.ephemeral_storage)
            && self.extended().all(|(name, wanted)| fits(wanted, room.get(name)))
    }

    /// Raises each amount to at least that of `other`.
    pub fn raise_to(&mut self, other: &Self) {
        self.combine(other, i64::max);
    }

    /// How many times over it fits.
    pub fn count_in(&self, room: &Self) -> i64 {
        let count = |wanted: i64, free: i64| if wanted > 0 { free.max(0) / wanted } else { i64::MAX };
        let standard = count(self.cpu, room.cpu)
            .min(count(self.memory, room.memory))
            .min(count(self.pods, room.pods))
            .min(count(self.ephemeral_storage, room.ephemeral_storage));
        self.extended().map(|(name, wanted)| count(wanted, room.get(name))).fold(standard, i64::min)
    }

    /// A negative count subtracts.
    pub fn add_times(&mut self, other: &Self, count: i64) {
        self.combine(other, |own, more| own.saturating_add(more.saturating_mul(count)));
    }

    fn combine(&mut self, other: &Self, operation: impl Fn(i64, i64) -> i64) {
        self.cpu = operation(self.cpu, other.cpu);
        self.memory = operation(self.memory, other.memory);
        self.pods = operation(self.pods, other.pods);
        self.ephemeral_storage = operation(self.ephemeral_storage, other.ephemeral_storage);
        for (name, amount) in other.extended() {
            self.set(name, operation(self.get(name), amount));
        }
    }
}

impl AddAssign<&Self> for Resources {
    fn add_assign(&mut self, other: &Self) {
        self.combine(other, i64::saturating_add);
    }
}

impl SubAssign<&Self> for Resources {
    fn sub_assign(&mut self, other: &Self) {
        self.combine(other, i64::saturating_sub);
    }
}

impl<'a> FromIterator<(&'a str, i64)> for Resources {
    fn from_iter<I: IntoIterator<Item = (&'a str, i64)>>(amounts: I) -> Self {
        let mut resources = Self::default();
        for (name, amount) in amounts {
            resources.set(name, amount);
        }
        resources
    }
}

impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<_> = self.iter().map(|(name, n)| format!("{name}={}", Self::format_amount(name, n))).collect();
        f.write_str(&parts.join(", "))
    }
}

/// As a Kubernetes resource list, with zeros left out.
impl Serialize for Resources {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(name, amount)| (name, Self::format_amount(name, amount))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formatted_amounts_read_back_unchanged() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let amount = random.i64(0..5000) << random.u32(0..44);
            for name in [keys::CPU, keys::MEMORY, "nvidia.com/gpu"] {
                let text = Resources::format_amount(name, amount);
                assert_eq!(Resources::amount_of(name, text.parse().unwrap()), amount, "{name} {text}");
            }
        }
    }

    #[test]
    fn subtracting_what_was_added_leaves_no_trace() {
        let gpu = Resources::from_iter([("nvidia.com/gpu", 1), (keys::CPU, 100)]);
        let mut total = Resources::default();
        total += &gpu;
        total -= &gpu;
        assert_eq!(total, Resources::default());
    }

    #[test]
    fn only_what_is_asked_for_must_fit() {
        let room = Resources::from_iter([(keys::CPU, -100), (keys::MEMORY, 10)]);
        assert!(Resources::from_iter([(keys::MEMORY, 10)]).fits_in(&room));
        assert!(!Resources::from_iter([(keys::CPU, 1)]).fits_in(&room));
        assert!(!Resources::from_iter([("nvidia.com/gpu", 1)]).fits_in(&room));
    }
}
