//! What the images of each AMI family are like.

use tenon_api::ec2::AmiFamily;

#[derive(Clone, Copy)]
pub(crate) struct WindowsRelease {
    pub year: &'static str,
    /// As the kubelet puts it in the node's label.
    pub build: &'static str,
}

pub(crate) fn windows_release(family: AmiFamily) -> Option<WindowsRelease> {
    let (year, build) = match family {
        AmiFamily::Windows2019 => ("2019", "10.0.17763"),
        AmiFamily::Windows2022 => ("2022", "10.0.20348"),
        AmiFamily::Windows2025 => ("2025", "10.0.26100"),
        AmiFamily::AL2 | AmiFamily::AL2023 | AmiFamily::Bottlerocket | AmiFamily::Custom => return None,
    };
    Some(WindowsRelease { year, build })
}

pub(crate) fn is_windows(family: AmiFamily) -> bool {
    windows_release(family).is_some()
}

/// The devices that the family's images have, each with its default size in GiB. The last holds the pods' data.
pub(crate) fn image_disks(family: AmiFamily) -> &'static [(&'static str, i32)] {
    match family {
        AmiFamily::AL2 | AmiFamily::AL2023 => &[("/dev/xvda", 20)],
        AmiFamily::Bottlerocket => &[("/dev/xvda", 4), ("/dev/xvdb", 20)],
        AmiFamily::Windows2019 | AmiFamily::Windows2022 | AmiFamily::Windows2025 => &[("/dev/sda1", 50)],
        AmiFamily::Custom => &[],
    }
}

/// The major and minor numbers of a version such as `1.34`, `1.34+` or `v1.46.0`.
pub(crate) fn release_numbers(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.trim_start_matches('v').split(['.', '+']).map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}
