//! Which AMIs a class selects, and which of them an instance type boots.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use jiff::Timestamp;
use tenon_api::ec2::AmiFamily;
use tenon_model::{Labels, Operator, Requirements, ValueSet, keys};

use crate::family::{release_numbers, windows_release};
use crate::labels::{ACCELERATOR_COUNT, GPU_COUNT, architecture};
use crate::wire::{Filter, Image};

/// A build of the EKS-optimised image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    Standard,
    Nvidia,
    Neuron,
    /// With the number of its build.
    Windows(&'static str),
}

impl Variant {
    fn requirements(self) -> Vec<(&'static str, ValueSet)> {
        let exists = |key| ValueSet::new::<&str>(Operator::Exists, []).map(|any| (key, any)).into_iter().collect();
        match self {
            Self::Standard => vec![(GPU_COUNT, ValueSet::absent()), (ACCELERATOR_COUNT, ValueSet::absent())],
            Self::Nvidia => exists(GPU_COUNT),
            Self::Neuron => exists(ACCELERATOR_COUNT),
            Self::Windows(build) => {
                vec![(keys::OS, ValueSet::one_of(["windows"])), (keys::WINDOWS_BUILD, ValueSet::one_of([build]))]
            }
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
    /// The two halves of the alias. The class's own family may be Custom all the same.
    pub(crate) family: Option<AmiFamily>,
    pub(crate) release: Option<String>,
    pub(crate) parameters: Vec<String>,
    pub searches: Vec<ImageSearch>,
}

impl ImageSelector {
    /// Why AWS publishes no images of the alias for this version of Kubernetes, such as `1.34`.
    pub fn unsupported_alias(&self, version: &str) -> Option<String> {
        let (name, limit) = match (self.family?, release_numbers(version)?) {
            (AmiFamily::AL2, (1, 33..)) => ("al2", "1.32 or earlier"),
            (AmiFamily::Windows2025, (1, ..35)) => ("windows2025", "1.35 or later"),
            _ => return None,
        };
        Some(format!("the alias {name} needs Kubernetes {limit}, and this cluster runs {version}"))
    }

    /// An old release may lack some of these. An image that serves two variants is listed twice.
    pub fn parameters(&self, version: &str) -> Vec<ImageParameter> {
        let alias = self.family.zip(self.release.as_deref()).filter(|_| self.unsupported_alias(version).is_none());
        let of_alias = alias.into_iter().flat_map(|(family, release)| builds(family, release, version));
        let published = |(path, variant)| (format!("/aws/service/{path}/image_id"), Some(variant));
        let all = of_alias.map(published).chain(self.parameters.iter().map(|name| (name.clone(), None)));
        all.map(|(name, variant)| ImageParameter { name, variant }).collect()
    }
}

/// Where AWS publishes each build of a release.
fn builds(family: AmiFamily, release: &str, version: &str) -> Vec<(String, Variant)> {
    use Variant::{Neuron, Nvidia, Standard};
    let amazon_linux = |folder: String, image: String| match release {
        "latest" => format!("eks/optimized-ami/{version}/{folder}/recommended"),
        _ => format!("eks/optimized-ami/{version}/{folder}/{image}-{version}-{release}"),
    };
    let al2023 = |(arch, build, variant)| {
        let folder = format!("amazon-linux-2023/{arch}/{build}");
        (amazon_linux(folder, format!("amazon-eks-node-al2023-{arch}-{build}")), variant)
    };
    let al2 =
        |(build, variant)| (amazon_linux(format!("amazon-linux-2{build}"), format!("amazon-eks{build}-node")), variant);
    let bottlerocket = |(arch, _, variant)| {
        let build = if variant == Nvidia { "-nvidia" } else { "" };
        (format!("bottlerocket/aws-k8s-{version}{build}/{arch}/{}", release.trim_start_matches('v')), variant)
    };
    let five = [
        ("x86_64", "standard", Standard),
        ("x86_64", "nvidia", Nvidia),
        ("x86_64", "neuron", Neuron),
        ("arm64", "standard", Standard),
        ("arm64", "nvidia", Nvidia),
    ];
    match family {
        AmiFamily::AL2023 => five.map(al2023).into(),
        AmiFamily::Bottlerocket => five.map(bottlerocket).into(),
        AmiFamily::AL2 => [("", Standard), ("-arm64", Standard), ("-gpu", Nvidia), ("-gpu", Neuron)].map(al2).into(),
        _ => Vec::from_iter(windows_release(family).map(|windows| {
            let image = format!("Windows_Server-{}-English-Core-EKS_Optimized-{version}", windows.year);
            (format!("ami-windows-latest/{image}"), Variant::Windows(windows.build))
        })),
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
    use crate::labels::{for_family, instance_labels};

    #[test]
    fn an_alias_names_a_parameter_for_each_build() {
        let names = |alias: &str| settings(json!({"amiSelectorTerms": [{"alias": alias}]})).images.parameters("1.34");
        let folder = "/aws/service/eks/optimized-ami/1.34/amazon-linux-2023";
        assert_eq!(names("al2023@latest").len(), 5);
        assert_eq!(names("al2023@latest")[0].name, format!("{folder}/x86_64/standard/recommended/image_id"));
        let pinned = format!("{folder}/arm64/nvidia/amazon-eks-node-al2023-arm64-nvidia-1.34-v20260801/image_id");
        assert_eq!(names("al2023@v20260801")[4], ImageParameter { name: pinned, variant: Some(Variant::Nvidia) });
    }

    fn by_alias(alias: &str) -> ImageSelector {
        settings(json!({"amiFamily": "Custom", "amiSelectorTerms": [{"alias": alias}]})).images
    }

    #[test]
    fn each_type_boots_the_image_that_its_familys_alias_publishes_for_it() {
        let boots = |alias, version, name| {
            let image = |ImageParameter { name, variant }| {
                let architecture = if name.contains("arm64") { "arm64" } else { "x86_64" }.into();
                (Image { id: name, architecture, ..Image::default() }, variant)
            };
            let selector = by_alias(alias);
            let images = choose_images(selector.parameters(version).into_iter().map(image).collect(), Timestamp::MIN);
            let labels = for_family(instance_labels(&shape(name), "us-east-1"), selector.family.unwrap());
            let path = |id: &str| id.strip_prefix("/aws/service/")?.strip_suffix("/image_id").map(str::to_owned);
            image_for(&images, &labels).and_then(|image| path(&image.id)).unwrap_or_default()
        };
        let al2 = |rest| format!("eks/optimized-ami/1.32/amazon-linux-2{rest}");
        let windows = |year| format!("ami-windows-latest/Windows_Server-{year}-English-Core-EKS_Optimized-1.35");
        for (alias, version, name, expected) in [
            ("al2@latest", "1.32", "m5.large", al2("/recommended")),
            ("al2@v20250101", "1.32", "m5.large", al2("/amazon-eks-node-1.32-v20250101")),
            ("al2@v20250101", "1.32", "c6g.large", al2("-arm64/amazon-eks-arm64-node-1.32-v20250101")),
            ("al2@v20250101", "1.32", "g5.xlarge", al2("-gpu/amazon-eks-gpu-node-1.32-v20250101")),
            ("al2@latest", "1.32", "inf2.xlarge", al2("-gpu/recommended")),
            ("al2@latest", "1.32", "g5g.xlarge", String::new()),
            ("bottlerocket@latest", "1.34", "c6g.large", "bottlerocket/aws-k8s-1.34/arm64/latest".into()),
            ("bottlerocket@v1.46.0", "1.34", "inf2.xlarge", "bottlerocket/aws-k8s-1.34/x86_64/1.46.0".into()),
            ("bottlerocket@1.46.0", "1.34", "g5g.xlarge", "bottlerocket/aws-k8s-1.34-nvidia/arm64/1.46.0".into()),
            ("windows2019@latest", "1.35", "m5.large", windows(2019)),
            ("windows2022@latest", "1.35", "g5.xlarge", windows(2022)),
            ("windows2025@latest", "1.35", "m5.large", windows(2025)),
            ("windows2025@latest", "1.35", "c6g.large", String::new()),
        ] {
            assert_eq!(boots(alias, version, name), expected, "{alias} on {name}");
        }
    }

    #[test]
    fn an_alias_with_no_images_for_the_clusters_version_is_unsupported() {
        for (alias, last_or_first, beyond) in [("al2@latest", "1.32", "1.33"), ("windows2025@latest", "1.35", "1.34")] {
            let selector = by_alias(alias);
            assert_eq!(selector.unsupported_alias(last_or_first), None);
            assert!(selector.unsupported_alias(beyond).unwrap().contains(last_or_first));
            assert_eq!(selector.parameters(beyond), []);
        }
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
