//! Prints the tables of docs/performance.md: `cargo run --release -p tenon-bench [TABLE]`.

mod cost;
mod speed;

use anyhow::{Result, bail};

fn main() -> Result<()> {
    match std::env::args().nth(1).as_deref() {
        None => [speed::planning, speed::consolidation, cost::table].iter().try_for_each(|table| table()),
        Some("planning") => speed::planning(),
        Some("consolidation") => speed::consolidation(),
        Some("cost") => cost::table(),
        Some(other) => bail!("there is no table {other:?}: choose planning, consolidation or cost"),
    }
}

fn print_heading(title: &str, columns: &[&str]) {
    println!("\n## {title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

/// With commas between the thousands.
fn grouped(count: usize) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}
