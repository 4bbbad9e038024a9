use tenon_model::{OfferingSet, Resources};

use super::Shelf;

/// What counts against one pool's limits, planned nodes included.
#[derive(Clone)]
pub struct Usage<'a> {
    shelf: &'a Shelf<'a>,
    used: Resources,
}

impl<'a> Usage<'a> {
    pub fn new(shelf: &'a Shelf<'a>) -> Self {
        Self { shelf, used: shelf.in_use.clone() }
    }

    pub fn charge(&mut self, amount: &Resources) {
        self.used += amount;
    }

    pub fn refund(&mut self, amount: &Resources) {
        self.used -= amount;
    }

    pub fn affords(&self, amount: &Resources) -> bool {
        self.shelf.pool.limits.exceeded_by(&self.used, amount).is_none()
    }

    /// The offerings that are available, and of which one more would stay within the limits.
    pub fn launchable(&self) -> OfferingSet {
        let Shelf { available, catalog, charges, largest_charge, .. } = self.shelf;
        if self.affords(largest_charge) {
            return available.clone();
        }
        let affordable: Vec<bool> = charges.iter().map(|charge| self.affords(charge)).collect();
        let mut launchable = self.shelf.nothing();
        if affordable.contains(&true) {
            launchable.extend(available.ones().filter(|index| affordable[catalog.offerings()[*index].instance_type]));
        }
        launchable
    }

    /// Of each limit, by name.
    pub fn left(&self) -> impl Iterator<Item = (&str, i64)> {
        self.shelf.pool.limits.0.iter().map(|(name, limit)| (name.as_str(), limit.saturating_sub(self.used.get(name))))
    }

    /// The limit that this charge would pass, in words.
    pub fn describe_excess(&self, amount: &Resources) -> Option<String> {
        let limits = &self.shelf.pool.limits;
        let name = limits.exceeded_by(&self.used, amount)?;
        let [limit, used, added] =
            [*limits.0.get(name)?, self.used.get(name), amount.get(name)].map(|n| Resources::format_amount(name, n));
        Some(format!(
            "its limit of {name}={limit} is reached ({used} in use or planned, and the pod's node would add {added})"
        ))
    }
}
