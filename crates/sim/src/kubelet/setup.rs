//! What each kind of image makes of an instance's user data. None of it comes from the code that writes it.

use serde_json::{Value, json};
use tenon_model::keys;

use crate::json::{entries, items, merged, text};

#[derive(Debug, thiserror::Error)]
pub(super) enum CannotJoin {
    #[error("its user data is not MIME: {0}")]
    Envelope(#[from] mailparse::MailParseError),
    #[error("a NodeConfig in its user data is not YAML: {0}")]
    NodeConfig(String),
    #[error("nothing in its user data starts a kubelet")]
    NoKubelet,
    #[error("its user data has a wrong or missing cluster {0}")]
    Cluster(&'static str),
    #[error("it has no security group")]
    NoSecurityGroup,
    #[error("a kubelet may not give itself the label {0}")]
    Label(String),
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum System {
    Nodeadm,
    #[default]
    BootstrapScript,
    Bottlerocket,
    Windows,
}

#[derive(Default)]
pub(super) struct Setup {
    pub system: System,
    /// With the fields of a NodeConfig's `spec.cluster`.
    cluster: Value,
    /// A KubeletConfiguration, with the flags applied.
    pub config: Value,
    pub labels: Vec<(String, String)>,
    pub raid0: bool,
}

impl Setup {
    pub fn read(user_data: &str) -> Result<Self, CannotJoin> {
        if let Some((_, block)) = user_data.split_once("<powershell>") {
            return windows(block.split("</powershell>").next().unwrap_or_default()).ok_or(CannotJoin::NoKubelet);
        }
        if let Ok(document) = toml::from_str::<Value>(user_data) {
            return bottlerocket(&document["settings"]).ok_or(CannotJoin::NoKubelet);
        }
        let mail = mailparse::parse_mail(user_data.as_bytes())?;
        let bodies = |kind: &str| match mail.subparts.is_empty() {
            true if user_data.starts_with("#!") == (kind == "text/x-shellscript") => Ok(vec![user_data.into()]),
            _ => mail.parts().filter(|part| part.ctype.mimetype == kind).map(|part| part.get_body_raw()).collect(),
        };
        let configs: Vec<Vec<u8>> = bodies("application/node.eks.aws")?;
        let script = String::from_utf8_lossy(&bodies("text/x-shellscript")?.join(&b'\n')).replace("\\\n", " ");
        match bootstrap_script(&script) {
            Some(setup) => Ok(setup),
            None if configs.is_empty() => Err(CannotJoin::NoKubelet),
            None => nodeadm(&configs),
        }
    }

    /// For a Custom image whose user data the simulator cannot follow: it is taken to do what its author must.
    pub fn presumed() -> Self {
        let config = json!({"registerWithTaints": [{"key": keys::UNREGISTERED_TAINT, "effect": "NoExecute"}]});
        Self { config, ..Self::default() }
    }

    pub fn for_cluster(self, name: &str) -> Result<Self, CannotJoin> {
        let is_wrong = |field: &&str| match text(&self.cluster[*field]) {
            given if *field == "name" => given != name,
            given => given.is_empty() && (*field != "cidr" || self.system == System::Nodeadm),
        };
        let wrong = ["name", "apiServerEndpoint", "certificateAuthority", "cidr"].into_iter().find(is_wrong);
        wrong.map_or(Ok(self), |field| Err(CannotJoin::Cluster(field)))
    }

    /// A flag outranks the configuration. Labels add up, and of any other flag the last counts.
    fn with_flags(mut self, command_line: &str) -> Self {
        let pairs = |list: &str, joint: char| -> Vec<(String, String)> {
            let pair = |item: &str| item.split_once(joint).map(|(key, value)| (key.to_owned(), value.to_owned()));
            list.split(',').filter_map(pair).collect()
        };
        let map = |list, joint| pairs(list, joint).into_iter().collect::<Value>();
        let words = shlex::split(command_line).unwrap_or_default();
        for (flag, value) in words.iter().filter_map(|word| word.split_once('=')) {
            let setting = match flag {
                "--node-labels" => {
                    self.labels.extend(pairs(value, '='));
                    continue;
                }
                "--register-with-taints" => {
                    json!({"registerWithTaints": value.split(',').map(taint).collect::<Value>()})
                }
                "--max-pods" => json!({"maxPods": value.parse::<i64>().ok()}),
                "--pods-per-core" => json!({"podsPerCore": value.parse::<i64>().ok()}),
                "--kube-reserved" => json!({"kubeReserved": map(value, '=')}),
                "--system-reserved" => json!({"systemReserved": map(value, '=')}),
                "--eviction-hard" => json!({"evictionHard": map(value, '<')}),
                _ => continue,
            };
            self.config = merged(self.config, &setting);
        }
        self
    }
}

fn taint(written: &str) -> Value {
    let (pair, effect) = written.split_once(':').unwrap_or((written, ""));
    match pair.split_once('=').unwrap_or((pair, "")) {
        (key, "") => json!({"key": key, "effect": effect}),
        (key, value) => json!({"key": key, "value": value, "effect": effect}),
    }
}

fn cluster(name: &str, endpoint: &str, authority: &str) -> Value {
    json!({"name": name, "apiServerEndpoint": endpoint, "certificateAuthority": authority})
}

/// Later settings win, and flags add up.
fn nodeadm(configs: &[Vec<u8>]) -> Result<Setup, CannotJoin> {
    let (mut spec, mut flags) = (json!({}), Vec::new());
    for config in configs {
        let options = serde_saphyr::options! { duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins };
        let first = serde_saphyr::read_with_options(&mut config.as_slice(), options).next().transpose();
        let document: Value = first.map_err(|error| CannotJoin::NodeConfig(error.to_string()))?.unwrap_or_default();
        if document["spec"].is_object() {
            flags.extend(items(&document["spec"]["kubelet"]["flags"]).iter().map(|flag| text(flag).to_owned()));
            spec = merged(spec, &document["spec"]);
        }
    }
    let setup = Setup {
        system: System::Nodeadm,
        cluster: spec["cluster"].clone(),
        config: spec["kubelet"]["config"].clone(),
        labels: Vec::new(),
        raid0: spec["instance"]["localStorage"]["strategy"] == "RAID0",
    };
    Ok(setup.with_flags(&flags.join(" ")))
}

fn bootstrap_script(script: &str) -> Option<Setup> {
    let words = shlex::split(script.lines().rev().find_map(|line| line.strip_prefix("/etc/eks/bootstrap.sh "))?)?;
    let option = |name| words.iter().skip_while(|word| *word != name).nth(1).map_or("", String::as_str);
    let setup = Setup {
        cluster: cluster(words.first()?, option("--apiserver-endpoint"), option("--b64-cluster-ca")),
        raid0: option("--local-disks") == "raid0",
        ..Setup::default()
    };
    Some(setup.with_flags(option("--kubelet-extra-args")))
}

fn windows(block: &str) -> Option<Setup> {
    let (_, call) = block.rsplit_once("Start-EKSBootstrap.ps1")?;
    let parameter = |name: &str| {
        call.split_once(&format!(" -{name} '")).and_then(|(_, rest)| rest.split('\'').next()).unwrap_or_default()
    };
    let cluster = cluster(parameter("EKSClusterName"), parameter("APIServerEndpoint"), parameter("Base64ClusterCA"));
    Some(Setup { system: System::Windows, cluster, ..Setup::default() }.with_flags(parameter("KubeletExtraArgs")))
}

fn bottlerocket(settings: &Value) -> Option<Setup> {
    let given = settings.get("kubernetes")?;
    let taints = entries(&given["node-taints"])
        .flat_map(|(key, all)| items(all).iter().map(move |rest| taint(&format!("{key}={}", text(rest)))));
    let commands = entries(&settings["bootstrap-commands"]).flat_map(|(_, step)| items(&step["commands"]));
    Some(Setup {
        system: System::Bottlerocket,
        cluster: cluster(text(&given["cluster-name"]), text(&given["api-server"]), text(&given["cluster-certificate"])),
        config: json!({
            "maxPods": given["max-pods"],
            "kubeReserved": given["kube-reserved"],
            "systemReserved": given["system-reserved"],
            "evictionHard": given["eviction-hard"],
            "registerWithTaints": taints.collect::<Value>(),
        }),
        labels: entries(&given["node-labels"]).map(|(key, value)| (key.clone(), text(value).to_owned())).collect(),
        raid0: commands.into_iter().any(|command| command[1] == "ephemeral-storage" && command[2] == "bind"),
    })
}
