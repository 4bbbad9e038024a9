//! Windows Server, whose launch agent runs what stands between two tags.

use super::{Joining, flags};

const OPENING: &str = "<powershell>";
const CLOSING: &str = "</powershell>";

/// PowerShell ends a single-quoted string at a typographic quote too.
const SINGLE_QUOTES: [char; 5] = ['\'', '\u{2018}', '\u{2019}', '\u{201a}', '\u{201b}'];

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Script {
    commands: String,
    /// Such as `<persist>true</persist>`.
    other_tags: String,
}

fn closes_the_block(text: &str) -> bool {
    text.to_ascii_lowercase().contains(CLOSING)
}

pub(super) fn read(text: &str) -> Result<Script, String> {
    let text = text.trim();
    // No statement starts with `<`, though a block comment does.
    let is_tagged = text.starts_with('<') && !text.starts_with("<#");
    let lower = text.to_ascii_lowercase();
    let (commands, other_tags) = match (lower.find(OPENING), lower.rfind(CLOSING)) {
        _ if !is_tagged => (text, String::new()),
        (None, None) => ("", text.to_owned()),
        (Some(start), Some(end)) if start < end => {
            (text[start + OPENING.len()..end].trim(), [&text[..start], &text[end + CLOSING.len()..]].concat())
        }
        _ => return Err(format!("has only one of {OPENING} and {CLOSING}")),
    };
    if closes_the_block(commands) {
        return Err(format!("has {CLOSING} among its commands: write one block that starts the text, or no tags"));
    }
    Ok(Script { commands: commands.to_owned(), other_tags: other_tags.trim().to_owned() })
}

fn quote(text: &str) -> String {
    let doubled: String =
        text.chars().flat_map(|one| vec![one; 1 + usize::from(SINGLE_QUOTES.contains(&one))]).collect();
    format!("'{doubled}'")
}

/// The agent runs one block only, so the user's commands share it.
pub(super) fn write(script: &Script, joining: &Joining<'_>) -> Result<String, String> {
    let kubelet_flags = flags::command_line(joining)?;
    let parameters = [
        ("EKSClusterName", Some(joining.cluster.name.as_str())),
        ("APIServerEndpoint", Some(&joining.cluster.endpoint)),
        ("Base64ClusterCA", Some(&joining.cluster.ca_bundle)),
        ("KubeletExtraArgs", Some(&kubelet_flags)),
        ("DNSClusterIP", joining.dns_address()),
    ];
    let arguments: String =
        parameters.into_iter().filter_map(|(name, value)| Some(format!(" -{name} {}", quote(value?)))).collect();
    if closes_the_block(&arguments) {
        return Err(format!("the cluster's name, endpoint or DNS address has {CLOSING} in it"));
    }
    let Script { commands, other_tags } = script;
    // The empty line ends a command whose last character is a backtick.
    let bootstrap = format!(r#"& "$env:ProgramFiles\Amazon\EKS\Start-EKSBootstrap.ps1"{arguments}"#);
    Ok(format!("{OPENING}\n{commands}\n\n{bootstrap}\n{CLOSING}\n{other_tags}"))
}
