use crate::{Pod, Requirements, Symbol};

/// A PodDisruptionBudget.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PodBudget {
    pub namespace: Symbol,
    pub name: Symbol,
    /// `None` selects no pod.
    pub selector: Option<Requirements>,
    /// `unhealthyPodEvictionPolicy: AlwaysAllow`.
    pub spares_no_unready_pod: bool,
    pub allowed: i32,
    pub healthy: i32,
    pub expected: i32,
}

impl PodBudget {
    /// It allows no eviction, and no pod's recovery would change that.
    pub fn is_closed(&self) -> bool {
        self.allowed <= 0 && self.healthy >= self.expected
    }
}

/// Why PodDisruptionBudgets would refuse to let a pod go.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Pin {
    /// It may allow one as soon as a pod recovers.
    #[error("the PodDisruptionBudget {0} allows no eviction now")]
    Spent(Symbol),
    #[error("the PodDisruptionBudget {0} allows no eviction even with every pod healthy")]
    Closed(Symbol),
    #[error("the PodDisruptionBudgets {0} and {1} both select it, so the API server refuses to evict it")]
    Ambiguous(Symbol, Symbol),
}

impl Pin {
    pub fn of<'a>(pod: &Pod, budgets: impl IntoIterator<Item = &'a PodBudget>) -> Option<Self> {
        let selects = |budget: &&PodBudget| {
            budget.namespace == pod.needs.namespace
                && budget.selector.as_ref().is_some_and(|selector| selector.matches(&pod.labels))
        };
        let mut selecting = budgets.into_iter().filter(selects);
        let budget = selecting.next().filter(|_| !pod.finished && pod.deleted_at.is_none())?;
        let name = budget.name.clone();
        match selecting.next() {
            Some(other) => Some(Self::Ambiguous(name, other.name.clone())),
            None if budget.allowed > 0 || (budget.spares_no_unready_pod && !pod.ready) => None,
            None if budget.is_closed() => Some(Self::Closed(name)),
            None => Some(Self::Spent(name)),
        }
    }

    /// Whether only an edit can end it.
    pub fn is_lasting(&self) -> bool {
        !matches!(self, Self::Spent(_))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Labels;

    #[test]
    fn a_pod_is_pinned_by_one_exhausted_budget_or_by_any_two() {
        let pod = Pod { labels: Labels::default().with("app", "web"), ..Pod::default() };
        let selector = Some(Requirements::exactly(&pod.labels));
        let closed = PodBudget { name: "b".into(), selector, healthy: 2, expected: 2, ..PodBudget::default() };
        let open = PodBudget { allowed: 1, ..closed.clone() };
        let lenient = PodBudget { spares_no_unready_pod: true, ..closed.clone() };
        for (budgets, pin) in [
            (vec![open.clone()], None),
            (vec![closed.clone()], Some(Pin::Closed("b".into()))),
            (vec![PodBudget { healthy: 1, ..closed.clone() }], Some(Pin::Spent("b".into()))),
            (vec![open.clone(), open], Some(Pin::Ambiguous("b".into(), "b".into()))),
            (vec![PodBudget { namespace: "other".into(), ..closed.clone() }], None),
            (vec![PodBudget { selector: None, ..closed }], None),
            (vec![lenient.clone()], None),
        ] {
            assert_eq!(Pin::of(&pod, &budgets), pin, "{budgets:?}");
        }
        assert!(Pin::of(&Pod { ready: true, ..pod }, [&lenient]).is_some());
    }
}
