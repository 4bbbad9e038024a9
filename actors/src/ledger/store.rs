use std::collections::{BTreeMap, btree_map};
use std::ops::Bound;
use std::sync::Arc;

use tenon_model::{Symbol, Version};

use crate::guard::guard;
use crate::watch::{Change, Seen};

/// An object before and after a change.
pub(super) struct Diff<T> {
    pub key: Symbol,
    pub old: Option<Arc<T>>,
    pub new: Option<Arc<T>>,
}

struct Entry<T> {
    version: Version,
    /// `None` stands for an object that a reply says is gone, until the watch says so too.
    value: Option<Arc<T>>,
}

/// The newest known version of each object of one kind, however late or out of order its news arrives.
pub(super) struct Store<T> {
    entries: BTreeMap<Symbol, Entry<T>>,
    /// Everything up to here has been applied, so an older object that has no entry was deleted.
    complete_through: Option<Version>,
}

impl<T> Default for Store<T> {
    fn default() -> Self {
        Self { entries: BTreeMap::new(), complete_through: None }
    }
}

impl<T> Store<T> {
    pub fn get(&self, key: &str) -> Option<&Arc<T>> {
        self.entries.get(key)?.value.as_ref()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Symbol, &Arc<T>)> {
        self.entries.iter().filter_map(|(key, entry)| Some((key, entry.value.as_ref()?)))
    }

    pub fn values(&self) -> impl Iterator<Item = &Arc<T>> {
        self.iter().map(|(_, value)| value)
    }

    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &Arc<T>> + use<'_, T> {
        // `0` is the character after `/`.
        let (first, end) = (format!("{namespace}/"), format!("{namespace}0"));
        let keys = (Bound::Included(first.as_str()), Bound::Excluded(end.as_str()));
        self.entries.range::<str, _>(keys).filter_map(|(_, entry)| entry.value.as_ref())
    }

    pub fn is_empty(&self) -> bool {
        self.values().next().is_none()
    }

    pub fn is_listed(&self) -> bool {
        self.complete_through.is_some()
    }

    pub fn apply(&mut self, change: Change<T>) -> Vec<Diff<T>> {
        let (Change::Listed { version, .. }
        | Change::Watched(Seen { version, .. })
        | Change::Replied(Seen { version, .. })) = change;
        if Some(version) <= self.complete_through && guard("late-reply-ignored") {
            return Vec::new();
        }
        match change {
            Change::Replied(seen) => self.put(seen).into_iter().collect(),
            Change::Watched(seen) => {
                self.complete_through = Some(version);
                let key = seen.key.clone();
                let diff = self.put(seen);
                if self.entries.get(&key).is_some_and(|entry| entry.value.is_none() && entry.version <= version) {
                    self.entries.remove(&key);
                }
                diff.into_iter().collect()
            }
            Change::Listed { objects, .. } => {
                self.complete_through = Some(version);
                let mut listed: BTreeMap<_, _> = objects.into_iter().map(|seen| (seen.key.clone(), seen)).collect();
                for key in self.entries.keys() {
                    listed.entry(key.clone()).or_insert_with(|| Seen { key: key.clone(), version, value: None });
                }
                let diffs = listed.into_values().filter_map(|seen| self.put(seen)).collect();
                self.entries.retain(|_, entry| entry.value.is_some() || entry.version > version);
                diffs
            }
        }
    }

    /// A read found nothing where `version` of the object used to be.
    pub fn forget(&mut self, key: &Symbol, version: Version) -> Vec<Diff<T>> {
        let entry = self.entries.get_mut(key).filter(|entry| entry.version <= version);
        entry
            .and_then(|entry| entry.value.take())
            .map(|old| Diff { key: key.clone(), old: Some(old), new: None })
            .into_iter()
            .collect()
    }

    fn put(&mut self, seen: Seen<T>) -> Option<Diff<T>> {
        let entry = match self.entries.entry(seen.key.clone()) {
            btree_map::Entry::Occupied(known) if known.get().version >= seen.version => return None,
            place => place.or_insert(Entry { version: seen.version, value: None }),
        };
        let new = seen.value.map(Arc::new);
        let old = std::mem::replace(entry, Entry { version: seen.version, value: new.clone() }).value;
        (old.is_some() || new.is_some()).then_some(Diff { key: seen.key, old, new })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seen(key: &str, version: u64, value: Option<u64>) -> Seen<u64> {
        Seen { key: key.into(), version: Version(version), value }
    }

    fn contents(store: &Store<u64>) -> Vec<(String, u64)> {
        store.iter().map(|(key, value)| (key.to_string(), **value)).collect()
    }

    #[test]
    fn a_late_reply_does_not_bring_a_deleted_object_back() {
        let mut store = Store::default();
        store.apply(Change::Watched(seen("a", 1, Some(1))));
        store.apply(Change::Watched(seen("a", 2, None)));
        assert!(store.apply(Change::Replied(seen("a", 1, Some(1)))).is_empty());
        assert!(store.entries.is_empty());
    }

    #[test]
    fn a_listing_drops_what_it_lacks_but_spares_newer_writes() {
        let mut store = Store::default();
        store.apply(Change::Watched(seen("gone", 1, Some(1))));
        store.apply(Change::Replied(seen("new", 9, Some(9))));
        store.apply(Change::Listed { version: Version(5), objects: vec![seen("kept", 3, Some(3))] });
        assert_eq!(contents(&store), [("kept".into(), 3), ("new".into(), 9)]);
    }

    #[test]
    fn any_mix_of_replies_and_listings_ends_at_the_truth() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let history: Vec<_> = (1..=20)
                .map(|version| {
                    seen(["a", "b", "c"][random.usize(..3)], version, (random.u8(..4) > 0).then_some(version))
                })
                .collect();
            let as_of = |count: usize| {
                let latest: BTreeMap<_, _> = history[..count].iter().map(|seen| (&seen.key, seen)).collect();
                latest.into_values().filter(|seen| seen.value.is_some()).cloned().collect::<Vec<_>>()
            };
            let mut store = Store::default();
            for event in &history {
                store.apply(Change::Watched(event.clone()));
                let other = random.usize(..history.len());
                let before: BTreeMap<_, _> = contents(&store).into_iter().collect();
                match random.u8(..6) {
                    0 => store.apply(Change::Listed { version: history[other].version, objects: as_of(other + 1) }),
                    _ => store.apply(Change::Replied(history[other].clone())),
                };
                let went_back = contents(&store).iter().any(|(key, value)| before.get(key) > Some(value));
                assert!(!went_back, "seed {seed}");
            }
            let truth: Vec<_> = as_of(20).iter().map(|seen| (seen.key.to_string(), seen.version.0)).collect();
            assert_eq!(contents(&store), truth, "seed {seed}");
            assert_eq!(store.entries.len(), truth.len(), "seed {seed} left a tombstone");
        }
    }
}
