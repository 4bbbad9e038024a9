//! Numbers as text and as bars.

use indicatif::HumanCount;
use maud::{Markup, html};

pub fn whole(number: usize) -> String {
    HumanCount(number as u64).to_string()
}

/// To the dollar. Less than one is not shown as none.
pub fn dollars(usd: f64) -> String {
    match usd.abs() {
        size if (0.005..0.995).contains(&size) => format!("${size:.2}"),
        size => format!("${}", HumanCount(size.round() as u64)),
    }
}

pub fn change(usd: f64) -> Markup {
    html! {
        @if usd <= -0.005 { span.down { "−" (dollars(usd)) } }
        @else if usd >= 0.005 { span.up { "+" (dollars(usd)) } }
        @else { span.quiet { "none" } }
    }
}

/// From 0 to 1.
pub fn share(part: f64, all: f64) -> f64 {
    if all > 0.0 { (part / all).clamp(0.0, 1.0) } else { 0.0 }
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// It says nothing that the text beside it does not.
pub fn bar(class: &str, share: f64) -> Markup {
    html! { i class={ "bar " (class) } style=(format!("--w:{:.1}%", share * 100.0)) {} }
}

pub fn legend(now: &str, after: &str, idle: Option<&str>) -> Markup {
    html! {
        p.legend {
            span { i.key.now {} (now) }
            span { i.key.after {} (after) }
            @if let Some(idle) = idle { span { i.key.idle {} (idle) } }
        }
    }
}
