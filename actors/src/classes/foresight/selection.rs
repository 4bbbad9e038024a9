//! What a class's selectors match, for a preview: by its status if they are unchanged, or else by AWS, or else as far
//! as the selectors themselves tell.

use tenon_api::ec2 as api;
use tenon_ec2::wire::{Image, Subnet};
use tenon_ec2::{Ami, ImageSelector, Settings, choose_images};
use tenon_model::{Operator, ValueSet};

use super::Surroundings;
use crate::classes::discovery::{self, Parameters};
use crate::classes::object::ClassObject;
use crate::ports::CloudError;

/// Between them, every alias has images.
const LIKELY_VERSIONS: [&str; 2] = ["1.35", "1.32"];

pub(super) struct Selection {
    pub subnets: Vec<Subnet>,
    pub security_group_ids: Vec<String>,
    pub images: Vec<Ami>,
}

/// One kind of thing that a class selects.
struct Question<'a, T> {
    field: &'static str,
    /// By the status, and so by the selectors before any change.
    stored: Vec<T>,
    is_changed: bool,
    class: &'a str,
}

impl<T> Question<'_, T> {
    /// `guess` is given what is stored, and says what it has assumed if it is not sure.
    async fn answer(
        self,
        ask: Option<impl Future<Output = Result<Vec<T>, CloudError>>>,
        guess: impl FnOnce(Vec<T>) -> (Vec<T>, Option<String>),
        notes: &mut Vec<String>,
    ) -> Result<Vec<T>, String> {
        let Self { field, stored, is_changed, class } = self;
        if !is_changed && !stored.is_empty() {
            return Ok(stored);
        }
        let cause = match futures::future::OptionFuture::from(ask).await {
            Some(Ok(found)) if found.is_empty() => return Err(format!("nothing usable matches spec.{field}")),
            Some(Ok(found)) => return Ok(found),
            Some(Err(error)) => format!("AWS does not say ({})", error.code),
            None => "Only AWS can say".to_owned(),
        };
        let (guessed, assumption) = guess(stored);
        notes.extend(assumption.map(|it| format!("{cause} what the {field} of the EC2NodeClass {class} match. {it}.")));
        Ok(guessed)
    }
}

/// `None` unless every term is an id.
fn ids<'a>(terms: impl Iterator<Item = &'a Option<String>>) -> Option<Vec<String>> {
    terms.map(|id| id.clone().filter(|id| !id.is_empty())).collect()
}

fn stored_subnet(subnet: &api::Subnet) -> Subnet {
    let zone_id = subnet.zone_id.as_ref().map(Into::into);
    Subnet { id: subnet.id.clone(), zone: (&subnet.zone).into(), zone_id, ..Subnet::default() }
}

fn stored_image(image: &api::Ami) -> Ami {
    let requirements = image.requirements.iter().filter_map(|one| {
        let operator: Operator = serde_json::from_value(one.operator.as_str().into()).ok()?;
        Some((&one.key, ValueSet::new(operator, &one.values).ok()?))
    });
    let (id, name) = (image.id.clone(), image.name.clone().unwrap_or_default());
    Ami { id, name, deprecated: image.deprecated, requirements: requirements.collect() }
}

impl Surroundings<'_> {
    pub(super) async fn select(
        &self,
        class: &ClassObject,
        settings: &Settings,
        before: &ClassObject,
        notes: &mut Vec<String>,
    ) -> Result<Selection, String> {
        let (name, spec, status, old) =
            (&*class.meta.name, &class.stored.spec, &class.status, before.settings.as_ref().ok());
        let question = Question {
            field: "subnetSelectorTerms",
            stored: status.subnets.iter().map(stored_subnet).collect(),
            is_changed: old.is_none_or(|old| old.subnets != settings.subnets),
            class: name,
        };
        let ask = async |cloud| Ok(discovery::subnets(cloud, &settings.subnets, self.now).await?.roomiest_first);
        let named = ids(spec.subnet_selector_terms.iter().map(|term| &term.id));
        let subnets = question.answer(self.cloud.map(ask), |stored| self.guess_subnets(stored, named), notes).await?;

        let question = Question {
            field: "securityGroupSelectorTerms",
            stored: status.security_groups.iter().map(|group| group.id.clone()).collect(),
            is_changed: old.is_none_or(|old| old.security_groups != settings.security_groups),
            class: name,
        };
        let ask = async |cloud| {
            Ok(discovery::security_groups(cloud, &settings.security_groups)
                .await?
                .into_iter()
                .map(|it| it.id)
                .collect())
        };
        let guess = |stored: Vec<String>| match ids(spec.security_group_selector_terms.iter().map(|term| &term.id)) {
            Some(named) => (named, None),
            None if stored.is_empty() => (stored, None),
            None => {
                (stored, Some("They are taken to match the same groups. If not, all of its nodes drift".to_owned()))
            }
        };
        let security_group_ids = question.answer(self.cloud.map(ask), guess, notes).await?;

        let question = Question {
            field: "amiSelectorTerms",
            stored: status.amis.iter().map(stored_image).collect(),
            is_changed: old.is_none_or(|old| old.images != settings.images),
            class: name,
        };
        let ask = async |(cloud, version)| {
            Ok(discovery::images(cloud, &settings.images, version, &Parameters::new(), self.now).await?.chosen)
        };
        let guess = |stored| self.guess_images(stored, &spec.ami_selector_terms, &settings.images);
        let images = question.answer(self.cloud.zip(self.kubernetes_version).map(ask), guess, notes).await?;
        Ok(Selection { subnets, security_group_ids, images })
    }

    fn guess_subnets(&self, mut stored: Vec<Subnet>, named: Option<Vec<String>>) -> (Vec<Subnet>, Option<String>) {
        if named.is_none() && !stored.is_empty() {
            return (
                stored,
                Some("They are taken to match the same subnets. Nodes in any that they lose drift".into()),
            );
        }
        stored.retain(|subnet| named.iter().flatten().any(|id| *id == subnet.id));
        if named.is_some_and(|named| named.iter().all(|id| stored.iter().any(|subnet| subnet.id == *id))) {
            return (stored, None);
        }
        let made_up =
            |(zone, id): (_, &Option<_>)| Subnet { zone: Clone::clone(zone), zone_id: id.clone(), ..Subnet::default() };
        stored.extend(self.zones.iter().map(made_up));
        let zones: Vec<_> = self.zones.keys().map(|zone| zone.as_str()).collect();
        (stored, Some(format!("It is taken to launch in {}", zones.join(", "))))
    }

    fn guess_images(
        &self,
        mut stored: Vec<Ami>,
        terms: &[api::AmiSelectorTerm],
        selector: &ImageSelector,
    ) -> (Vec<Ami>, Option<String>) {
        let had_any = !stored.is_empty();
        let named = ids(terms.iter().map(|term| &term.id));
        // AWS names its images after their release.
        let release = terms.iter().find_map(|term| Some(term.alias.as_ref()?.split_once('@')?.1));
        let is_pinned = |image: &Ami| release.is_some_and(|it| image.name.split('-').any(|part| part == it));
        stored.retain(|image| is_pinned(image) || named.iter().flatten().any(|id| *id == image.id));
        let is_known = |id: &String| stored.iter().any(|image| image.id == *id);
        if named.as_ref().map_or(!stored.is_empty(), |named| named.iter().all(is_known)) {
            return (stored, None);
        }
        stored.extend(self.made_up_images(selector));
        let is_certain = named.is_some() || release.is_some_and(|release| release != "latest");
        (stored, (had_any && !is_certain).then(|| "They are taken to match new images, so its nodes drift".to_owned()))
    }

    fn made_up_images(&self, selector: &ImageSelector) -> Vec<Ami> {
        let versions = self
            .kubernetes_version
            .into_iter()
            .chain(LIKELY_VERSIONS.into_iter().filter(|_| self.kubernetes_version.is_none()));
        let parameters = versions.map(|version| selector.parameters(version)).find(|all| !all.is_empty());
        let image = |id: &str, architecture: &str| Image {
            id: id.into(),
            architecture: architecture.into(),
            ..Image::default()
        };
        let mut found = Vec::new();
        for parameter in parameters.iter().flatten().filter(|parameter| parameter.variant.is_some()) {
            let architecture = if parameter.name.contains("arm64") { "arm64" } else { "x86_64" };
            found.push((image(&parameter.name, architecture), parameter.variant));
        }
        if found.is_empty() {
            found.extend(["x86_64", "arm64"].map(|architecture| (image(architecture, architecture), None)));
        }
        choose_images(found, self.now)
    }
}
