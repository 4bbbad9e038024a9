use tenon_ec2::wire::{Filter, Tags};

use super::{Reply, refused};

/// Whether a resource passes every filter. `attribute` reads what is not a tag, and is `None` for an unknown filter.
pub(super) fn passes<'a>(filters: &[Filter], tags: &Tags, attribute: impl Fn(&str) -> Option<&'a str>) -> Reply<bool> {
    let mut passed = true;
    for Filter { name, values } in filters {
        let wanted = |text: &str| values.iter().any(|pattern| matches(pattern, text));
        passed &= match name.strip_prefix("tag:") {
            Some(key) => tags.get(key).is_some_and(|value| wanted(value)),
            None if name == "tag-key" => tags.keys().any(|key| wanted(key)),
            None => wanted(attribute(name).ok_or_else(|| unknown(name))?),
        };
    }
    Ok(passed)
}

fn unknown(filter: &str) -> tenon_actors::ports::CloudError {
    refused("InvalidParameterValue", format!("the filter {filter} is not simulated"))
}

/// Only `*` and `?` are wild.
fn matches(pattern: &str, text: &str) -> bool {
    if !pattern.contains(['*', '?']) {
        return pattern == text;
    }
    glob::Pattern::new(&pattern.replace('[', "[[]")).is_ok_and(|pattern| pattern.matches(text))
}
