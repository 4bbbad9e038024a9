//! `scripts/release`, in a repository of its own. Helm's packaging is real; whatever needs a registry is a stand-in.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::Rendered;
use crate::tools::{name, run, tool};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const IMAGE: &str = "registry.example/team/tenon";

/// Notes its call, and reports a digest that is made of its last argument.
const STAND_IN: &str = r#"#!/usr/bin/env bash
program=$(basename "$0")
[[ $program == helm && $1 != push ]] && exec "$REAL_HELM" "$@"
echo "$program $*" >>"$HOME/calls"
[[ $program != "${FAILING:-}" ]] || exit 1
printf 'Name: x\nDigest:    sha256:%s\n' "$(printf %s "${*: -1}" | sha256sum | cut -c1-64)"
"#;

struct Checkout(TempDir);

impl Checkout {
    fn new() -> Self {
        let checkout = Self(tempfile::tempdir().unwrap());
        let mut copy = Command::new("cp");
        copy.current_dir(env!("CARGO_MANIFEST_DIR")).args(["--archive", "charts", "scripts", "Cargo.toml"]);
        run(copy.arg(checkout.path()), "").unwrap();
        checkout.shell("git init && git add . && git -c user.name=a -c user.email=a@example.com commit -m a").unwrap();
        fs::create_dir(checkout.path().join("bin")).unwrap();
        for program in ["helm", "docker", "cosign", "syft"].map(|it| checkout.path().join("bin").join(it)) {
            fs::write(&program, STAND_IN).unwrap();
            fs::set_permissions(program, PermissionsExt::from_mode(0o755)).unwrap();
        }
        checkout
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn shell(&self, script: &str) -> Result<String, String> {
        let path = format!("{}/bin:{}", self.path().display(), std::env::var("PATH").unwrap());
        let mut shell = Command::new("sh");
        shell.args(["-c", script]).current_dir(self.path()).env_clear().env("PATH", path).env("HOME", self.path());
        shell.env("REAL_HELM", tool("helm", self.path()).get_program()).env("DESTINATION", "registry.example/Team");
        run(&mut shell, "").map(|output| output.trim().into())
    }

    fn digest_of(&self, text: &str) -> String {
        format!("sha256:{}", self.shell(&format!("printf %s {text} | sha256sum | cut -c1-64")).unwrap())
    }

    fn render(&self, package: &str, values: &str) -> Rendered {
        let text = self.shell(&format!("helm template karpenter out/{package}.tgz --set={values}")).unwrap();
        Rendered { objects: serde_saphyr::from_multiple(&text).unwrap(), warnings: Vec::new() }
    }

    fn image(&self, version: &str, values: &str) -> Value {
        let chart = self.render(&format!("tenon-{version}"), &format!("settings.clusterName=demo,{values}"));
        chart.pod()["containers"][0]["image"].clone()
    }
}

#[test]
#[ignore = "needs helm"]
fn a_snapshot_is_named_after_its_commit_and_a_release_after_its_tag() {
    let checkout = Checkout::new();
    let commit = checkout.shell("git rev-parse HEAD").unwrap();
    assert_eq!(checkout.shell("scripts/release version ''").unwrap(), format!("0-{commit}"));
    let release = format!("scripts/release version v{VERSION}");
    assert_eq!(checkout.shell(&release).unwrap(), VERSION);
    for (script, refusal) in [
        ("scripts/release version latest", "is not like v1.2.3"),
        ("scripts/release version v99.0.0", "Cargo.toml"),
        ("DESTINATION=/team scripts/release package 1.0.0 out", "DESTINATION is '/team'"),
        ("scripts/release package 1.0.0 out latest", "not a SHA-256 digest"),
        ("scripts/release image 1.0.0 x86", "amd64 arm64"),
        ("scripts/release login", "REGISTRY_PASSWORD"),
        (&format!("sed -i /^appVersion/d charts/tenon-crd/Chart.yaml && {release}"), "charts/tenon-crd/Chart.yaml"),
        ("scripts/release version", "commit the changes first"),
    ] {
        let error = checkout.shell(script).unwrap_err();
        assert!(error.contains(refusal), "{script}: {error}");
    }
    assert!(!checkout.path().join("calls").exists());
}

#[test]
#[ignore = "needs helm"]
fn the_packaged_charts_need_nothing_of_the_checkout() {
    let checkout = Checkout::new();
    let version = checkout.shell("scripts/release version").unwrap();
    checkout.shell(&format!("scripts/release package {version} out && git diff --exit-code && rm -r charts")).unwrap();
    assert_eq!(checkout.image(&version, "replicas=1"), format!("{IMAGE}:{version}"));

    let packaged = checkout.render(&format!("tenon-crd-{version}"), "unread=1").objects;
    for generated in tenon_api::crds::definitions() {
        let same = packaged.iter().find(|it| Some(name(it)) == generated.metadata.name.as_deref()).unwrap();
        // As typed values, because Helm writes a bound of 1.0 as 1.
        let specs = [generated.spec, serde_json::from_value(same["spec"].clone()).unwrap()];
        assert!(specs[0] == specs[1], "{}", name(same));
    }
}

#[test]
#[ignore = "needs helm"]
fn a_crd_chart_that_has_lost_its_link_does_not_render_as_an_empty_release() {
    let lost = Checkout::new().shell("rm charts/tenon-crd/definitions && helm template crds charts/tenon-crd");
    assert!(lost.unwrap_err().contains("has no definitions"));
}

#[test]
#[ignore = "needs helm"]
fn everything_is_signed_by_digest_and_the_chart_pins_the_signed_image() {
    let checkout = Checkout::new();
    checkout.shell("scripts/release image 1.2.3 arm64 && scripts/release publish 1.2.3 out").unwrap();
    let calls = fs::read_to_string(checkout.path().join("calls")).unwrap();
    let pinned = |tag: &str| format!("{IMAGE}@{}", checkout.digest_of(&format!("{IMAGE}:{tag}")));
    let (amd64, arm64) = (pinned("1.2.3-amd64"), pinned("1.2.3-arm64"));
    let chart = checkout.digest_of("oci://registry.example/team/charts");
    let mut rest = calls.as_str();
    for expected in [
        "docker buildx build --platform=linux/arm64".into(),
        format!("--tag={IMAGE}:1.2.3-arm64 --push"),
        format!("syft scan registry:{amd64}"),
        format!("--predicate=out/tenon-1.2.3-amd64.spdx.json {amd64}"),
        format!("syft scan registry:{arm64}"),
        format!("--predicate=out/tenon-1.2.3-arm64.spdx.json {arm64}"),
        format!("create --tag={IMAGE}:1.2.3 {amd64} {arm64}"),
        format!("cosign sign --yes --recursive {}", pinned("1.2.3")),
        "helm push out/tenon-1.2.3.tgz".into(),
        format!("cosign sign --yes registry.example/team/charts/tenon@{chart}"),
        "helm push out/tenon-crd-1.2.3.tgz".into(),
        format!("cosign sign --yes registry.example/team/charts/tenon-crd@{chart}"),
    ] {
        rest = rest.split_once(&expected).unwrap_or_else(|| panic!("no {expected} in its place:\n{calls}")).1;
    }

    let digest = checkout.digest_of(&format!("{IMAGE}:1.2.3"));
    assert_eq!(checkout.image("1.2.3", "replicas=1"), format!("{IMAGE}:1.2.3@{digest}"));
    assert_eq!(checkout.image("1.2.3", "controller.image.tag=1.2"), format!("{IMAGE}:1.2"));
    assert_eq!(checkout.image("1.2.3", "controller.image.repository=mine"), "mine:1.2.3");
}

#[test]
#[ignore = "needs helm"]
fn no_chart_is_pushed_after_a_step_has_failed() {
    for program in ["docker", "syft", "cosign"] {
        let checkout = Checkout::new();
        checkout.shell(&format!("FAILING={program} scripts/release publish 1.2.3 out")).unwrap_err();
        let calls = fs::read_to_string(checkout.path().join("calls")).unwrap();
        assert!(calls.lines().last().unwrap().starts_with(program) && !calls.contains("helm push"), "{calls}");
    }
}
