use std::fmt;

/// A name that is not in the cluster, with the nearest that are.
#[derive(Debug, thiserror::Error)]
pub struct NotFound {
    what: &'static str,
    name: String,
    near: Vec<String>,
}

impl NotFound {
    pub(super) fn among<'a>(what: &'static str, name: &str, known: impl Iterator<Item = &'a str>) -> Self {
        const MOST: usize = 3;
        // The start of a generated name, or the right name in another namespace, is as good as a slip of one letter.
        let bare = |name: &'_ str| name.rsplit('/').next().unwrap_or_default().to_lowercase();
        let wanted = bare(name);
        let distance = |other: &str| match bare(other) {
            own if own.starts_with(&wanted) => Some(usize::from(!other.starts_with(name))),
            own if own.len().abs_diff(wanted.len()) > MOST => None,
            own => Some(1 + strsim::osa_distance(&own, &wanted)).filter(|edits| *edits <= 2 + wanted.len() / 8),
        };
        let mut near: Vec<_> = known.filter_map(|other| Some((distance(other)?, other))).collect();
        near.sort_unstable();
        near.dedup();
        Self { what, name: name.to_owned(), near: near.iter().take(MOST).map(|(_, name)| (*name).to_owned()).collect() }
    }
}

impl fmt::Display for NotFound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "there is no {} named {:?}", self.what, self.name)?;
        let near: Vec<_> = self.near.iter().map(|name| format!("{name:?}")).collect();
        if near.is_empty() { Ok(()) } else { write!(f, "; did you mean {}?", near.join(" or ")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slips_prefixes_and_other_namespaces_are_suggested() {
        let known = ["shop/web-5d9c-x2", "shop/checkout", "data/checkout", "shop/db-0"];
        for (name, near) in [
            ("shop/web", vec!["shop/web-5d9c-x2"]),
            ("default/db-0", vec!["shop/db-0"]),
            ("shop/chekcout", vec!["data/checkout", "shop/checkout"]),
            ("shop/Checkout", vec!["data/checkout", "shop/checkout"]),
            ("shop/search", vec![]),
        ] {
            assert_eq!(NotFound::among("pod", name, known.into_iter()).near, near, "{name}");
        }
    }
}
