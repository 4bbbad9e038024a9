//! The plan as one self-contained page. maud escapes all text, and the page's policy lets no other script run.

mod figures;
mod nodes;
mod summary;

use std::path::Path;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};
use tenon_actors::preview::Forecast;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

pub fn write(plan: &Forecast, path: &Path) -> Result<()> {
    std::fs::write(path, page(plan).into_string()).with_context(|| format!("cannot write {}", path.display()))
}

fn page(plan: &Forecast) -> Markup {
    let script = BASE64_STANDARD.encode(Sha256::digest(SCRIPT));
    let policy = format!("default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{script}'");
    let moment = plan.basis.read_at.strftime("%-d %B %Y, %R UTC").to_string();
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(policy);
                title { "Tenon plan, " (moment) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                header {
                    p.eyebrow { b { "Tenon plan" } " for the cluster as of " (moment) }
                    (summary::headline(plan))
                }
                main {
                    (summary::pools(plan))
                    (summary::blockers(plan))
                    (nodes::section(plan))
                    (summary::unplaced(plan))
                }
                footer {
                    p { (plan.basis.prices.summary) " A month is 730 hours." }
                    @for note in &plan.basis.notes { p { (note) } }
                }
                script { (PreEscaped(SCRIPT)) }
            }
        }
    }
}
