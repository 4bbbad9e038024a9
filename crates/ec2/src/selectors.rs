//! Selector terms as EC2 filters. Terms are alternatives, so the results of the calls are merged.

use std::collections::BTreeMap;

use crate::wire::{Filter, Tags};

/// One term of a subnet or security group selector.
#[derive(Clone, Debug, Default)]
pub(crate) struct Term {
    pub id: Option<String>,
    pub name: Option<String>,
    pub tags: Tags,
}

pub(crate) fn tag_filters(tags: &Tags) -> impl Iterator<Item = Filter> {
    tags.iter().map(|(key, value)| match value.as_str() {
        "*" => Filter::new("tag-key", [key]),
        _ => Filter::new(format!("tag:{key}"), [value]),
    })
}

/// The filters of each call. An id outranks the rest of its term, and a name outranks tags.
///
/// An empty term gives a call with no filter, which selects everything in the account.
pub(crate) fn calls(resource: &str, terms: impl IntoIterator<Item = Term>) -> Vec<Vec<Filter>> {
    let mut calls = Vec::new();
    let mut named: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for term in terms {
        match term {
            Term { id: Some(id), .. } => named.entry("id").or_default().push(id),
            Term { name: Some(name), .. } => named.entry("name").or_default().push(name),
            Term { tags, .. } => calls.push(tag_filters(&tags).collect()),
        }
    }
    calls.extend(named.into_iter().map(|(field, values)| vec![Filter::new(format!("{resource}-{field}"), values)]));
    calls
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_share_a_call_and_each_set_of_tags_has_its_own() {
        let id = |id: &str| Term { id: Some(id.into()), ..Term::default() };
        let tags = Term { tags: [("a".into(), "*".into()), ("b".into(), "x*".into())].into(), ..Term::default() };
        let name = Term { name: Some("nodes".into()), ..Term::default() };
        let expected = vec![
            vec![Filter::new("tag-key", ["a"]), Filter::new("tag:b", ["x*"])],
            vec![Filter::new("group-id", ["sg-1", "sg-2"])],
            vec![Filter::new("group-name", ["nodes"])],
        ];
        assert_eq!(calls("group", [id("sg-1"), tags, name, id("sg-2")]), expected);
    }
}
