//! Reads a listing whole: every page, for every batch of filters.

use std::collections::BTreeSet;

use aws_sdk_ec2::types as sdk;
use tenon_ec2::wire::Filter;

use crate::error::{Reply, bad_reply};

/// The largest page that most listings allow.
pub(crate) const PAGE_SIZE: i32 = 1000;
/// EC2's limit on the values of all the filters of one call.
const MOST_FILTER_VALUES: usize = 200;

/// One page, already converted, so that only one page of the SDK's far larger values is alive at a time.
pub(crate) struct Page<T> {
    items: Vec<T>,
    next_token: Option<String>,
}

impl<T> Page<T> {
    pub(crate) fn new(items: impl IntoIterator<Item = T>, next_token: Option<&str>) -> Self {
        Self { items: Vec::from_iter(items), next_token: next_token.filter(|token| !token.is_empty()).map(Into::into) }
    }
}

/// The SDK's paginators end quietly at a repeated token, which would pass off part of a listing as the whole.
pub(crate) async fn all_pages<T, F>(mut fetch: impl FnMut(Option<String>) -> F) -> Reply<Vec<T>>
where
    F: Future<Output = Reply<Page<T>>>,
{
    let (mut items, mut used_tokens, mut token) = (Vec::new(), BTreeSet::new(), None);
    loop {
        let page = fetch(token).await?;
        items.extend(page.items);
        token = match page.next_token {
            None => return Ok(items),
            Some(next) if used_tokens.insert(next.clone()) => Some(next),
            Some(_) => return Err(bad_reply("a listing gave the same page token twice")),
        };
    }
}

/// Everything that matches, once each and in order of id.
pub(crate) async fn all_matching<T, F>(
    filters: &[Filter],
    id: fn(&T) -> &str,
    mut fetch: impl FnMut(Option<Vec<sdk::Filter>>, Option<String>) -> F,
) -> Reply<Vec<T>>
where
    F: Future<Output = Reply<Page<T>>>,
{
    let mut items = Vec::new();
    for batch in batches(filters.to_vec()) {
        let batch: Vec<_> = batch.into_iter().map(to_sdk).collect();
        items.extend(all_pages(|token| fetch((!batch.is_empty()).then(|| batch.clone()), token)).await?);
    }
    items.sort_by(|a, b| id(a).cmp(id(b)));
    items.dedup_by(|a, b| id(a) == id(b));
    Ok(items)
}

pub(crate) fn to_sdk(filter: Filter) -> sdk::Filter {
    sdk::Filter::builder().name(filter.name).set_values(Some(filter.values)).build()
}

/// Sets of filters, each within EC2's limit, that between them match what `filters` match.
fn batches(mut filters: Vec<Filter>) -> Vec<Vec<Filter>> {
    let sizes = || filters.iter().map(|filter| filter.values.len());
    if sizes().any(|size| size == 0) {
        return Vec::new();
    }
    let too_many = sizes().sum::<usize>() > MOST_FILTER_VALUES;
    // No split can help more than 200 filters: EC2 refuses them.
    let can_fit = filters.len() <= MOST_FILTER_VALUES;
    match sizes().enumerate().max_by_key(|&(_, size)| size) {
        Some((longest, size)) if too_many && can_fit => {
            let mut second = filters.clone();
            second[longest].values = filters[longest].values.split_off(size / 2);
            [filters, second].into_iter().flat_map(batches).collect()
        }
        _ => vec![filters],
    }
}
