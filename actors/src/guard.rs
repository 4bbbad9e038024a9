//! Names the checks that safety rests on, so that `scripts/guards` can remove each and see which test then fails.

/// Whether the named guard is in place. A debug build drops the one that `TENON_WITHOUT_GUARD` names.
#[cfg(debug_assertions)]
pub(crate) fn guard(name: &'static str) -> bool {
    static REMOVED: std::sync::LazyLock<Option<String>> =
        std::sync::LazyLock::new(|| std::env::var("TENON_WITHOUT_GUARD").ok());
    REMOVED.as_deref() != Some(name)
}

/// A release build has no switch.
#[cfg(not(debug_assertions))]
pub(crate) const fn guard(_name: &'static str) -> bool {
    true
}
