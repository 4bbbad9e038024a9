//! Which AMIs a class selects, and which of them an instance type boots.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use jiff::Timestamp;
use tenon_model::{Labels, Operator, Requirements, ValueSet, keys};

use crate::labels::{ACCELERATOR_COUNT, GPU_COUNT, architecture};
use crate::wire::{Filter, Image};

/// A build of the EKS-optimised image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    Standard,
    Nvidia,
    Neuron,
}

impl Variant {
    fn as_str(self) -> &'static str {
        match self {
            Self::Standard => "standard",
            Self::Nvidia => "nvidia",
            Self::Neuron => "neuron",
        }
    }

    fn requirements(self) -> Vec<(&'static str, ValueSet)> {
        let exists = |key| ValueSet::new::<&str>(Operator::Exists, []).map(|any| (key, any)).into_iter().collect();
        match self {
            Self::Standard => vec![(GPU_COUNT, ValueSet::absent()), (ACCELERATOR_COUNT, ValueSet::absent())],
            Self::Nvidia => exists(GPU_COUNT),
            Self::Neuron => exists(ACCELERATOR_COUNT),
        }
    }
}

/// The arguments of one DescribeImages.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImageSearch {
    pub owners: Vec<String>,
    pub filters: Vec<Filter>,
}

/// An SSM parameter whose value is the id of an image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImageParameter {
    pub name: String,
    /// Known for those of an alias.
    pub variant: Option<Variant>,
}

/// A class's `amiSelectorTerms`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ImageSelector {
    /// What follows `al2023@`.
    pub(crate) release: Option<String>,
    pub(crate) parameters: Vec<String>,
    pub searches: Vec<ImageSearch>,
}

impl ImageSelector {
    /// `version` is that of Kubernetes, such as `1.34`. An old release may lack some of these.
    pub fn parameters(&self, version: &str) -> Vec<ImageParameter> {
        use Variant::{Neuron, Nvidia, Standard};
        let builds =
            [("x86_64", Standard), ("x86_64", Nvidia), ("x86_64", Neuron), ("arm64", Standard), ("arm64", Nvidia)];
        let of_alias = self.release.iter().flat_map(|release| {
            builds.map(|(arch, variant)| {
                let build = variant.as_str();
                let image = match release.as_str() {
                    "latest" => "recommended".to_owned(),
                    _ => format!("amazon-eks-node-al2023-{arch}-{build}-{version}-{release}"),
                };
                let folder = format!("/aws/service/eks/optimized-ami/{version}/amazon-linux-2023/{arch}/{build}");
                ImageParameter { name: format!("{folder}/{image}/image_id"), variant: Some(variant) }
            })
        });
        of_alias
            .chain(self.parameters.iter().map(|name| ImageParameter { name: name.clone(), variant: None }))
            .collect()
    }
}

/// An image, and the instance types that it is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ami {
    pub id: String,
    pub name: String,
    pub deprecated: bool,
    pub requirements: Requirements,
}

/// Keeps the best image for each set of requirements, and lists those newest first.
pub fn choose_images(mut found: Vec<(Image, Option<Variant>)>, now: Timestamp) -> Vec<Ami> {
    let is_deprecated = |image: &Image| image.deprecated_at.is_some_and(|time| time <= now);
    found.sort_by_cached_key(|(image, _)| {
        (is_deprecated(image), Reverse((image.created, image.name.clone())), image.id.clone())
    });
    let mut served = BTreeSet::new();
    let mut chosen = Vec::new();
    for (image, variant) in found {
        let Some(arch) = architecture(&image.architecture) else { continue };
        let devices = variant.map(Variant::requirements).unwrap_or_default();
        let requirements: Requirements = devices.into_iter().chain([(keys::ARCH, ValueSet::one_of([arch]))]).collect();
        if served.insert(requirements.clone()) {
            let deprecated = is_deprecated(&image);
            chosen.push((image.created, Ami { id: image.id, name: image.name, deprecated, requirements }));
        }
    }
    chosen.sort_by_key(|(created, ami)| (Reverse(*created), ami.id.clone()));
    chosen.into_iter().map(|(_, ami)| ami).collect()
}

pub(crate) fn image_for<'a>(images: &'a [Ami], type_labels: &Labels) -> Option<&'a Ami> {
    images.iter().find(|image| image.requirements.matches(type_labels))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{images, settings, shape};
    use crate::labels::instance_labels;

    #[test]
    fn an_alias_names_a_parameter_for_each_build() {
        let names = |alias: &str| settings(json!({"amiSelectorTerms": [{"alias": alias}]})).images.parameters("1.34");
        let folder = "/aws/service/eks/optimized-ami/1.34/amazon-linux-2023";
        assert_eq!(names("al2023@latest").len(), 5);
        assert_eq!(names("al2023@latest")[0].name, format!("{folder}/x86_64/standard/recommended/image_id"));
        let pinned = format!("{folder}/arm64/nvidia/amazon-eks-node-al2023-arm64-nvidia-1.34-v20260801/image_id");
        assert_eq!(names("al2023@v20260801")[4], ImageParameter { name: pinned, variant: Some(Variant::Nvidia) });
    }

    #[test]
    fn a_name_without_an_owner_finds_no_strangers_image() {
        let terms = json!([
            {"name": "mine-*"},
            {"name": "theirs", "owner": "123456789012", "tags": {"a": "b"}},
            {"id": "ami-1"},
            {"ssmParameter": "/my/image"},
        ]);
        let selector = settings(json!({"amiFamily": "AL2023", "amiSelectorTerms": terms})).images;
        let search = |owners: &[&str], filters: &[Filter]| ImageSearch {
            owners: owners.iter().map(ToString::to_string).collect(),
            filters: filters.to_vec(),
        };
        let expected = [
            search(&["self", "amazon"], &[Filter::new("name", ["mine-*"])]),
            search(&["123456789012"], &[Filter::new("name", ["theirs"]), Filter::new("tag:a", ["b"])]),
            search(&[], &[Filter::new("image-id", ["ami-1"])]),
        ];
        assert_eq!(selector.searches, expected);
        assert_eq!(selector.parameters("1.34"), [ImageParameter { name: "/my/image".into(), variant: None }]);
    }

    #[test]
    fn the_newest_image_that_is_not_deprecated_wins_its_architecture() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let image = |name: &str, architecture: &str, created, deprecated: Option<i64>| {
            let (id, name, architecture) = (format!("ami-{name}"), name.into(), architecture.into());
            (Image { id, name, architecture, created: at(created), deprecated_at: deprecated.map(at) }, None)
        };
        let found = vec![
            image("old", "x86_64", 1, None),
            image("a", "x86_64", 2, None),
            image("b", "x86_64", 2, Some(200)),
            image("withdrawn", "x86_64", 3, Some(50)),
            image("arm", "arm64", 4, Some(50)),
            image("mac", "arm64_mac", 5, None),
        ];
        let chosen: Vec<_> = choose_images(found, at(100)).into_iter().map(|ami| (ami.name, ami.deprecated)).collect();
        assert_eq!(chosen, [("arm".into(), true), ("b".into(), false)]);
    }

    #[test]
    fn each_type_boots_the_build_for_its_devices() {
        let boots = |name| image_for(&images(), &instance_labels(&shape(name), "us-east-1")).unwrap().id.clone();
        let expected = ["x86_64-standard", "arm64-standard", "x86_64-nvidia", "arm64-nvidia", "x86_64-neuron"];
        let types = ["m5.large", "c6g.large", "g5.xlarge", "g5g.xlarge", "inf2.xlarge"];
        assert_eq!(types.map(boots), expected.map(|build| format!("ami-{build}")));
    }
}
