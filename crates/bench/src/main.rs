//! Prints the tables of docs/performance.md: `cargo run --release -p tenon-bench [TABLE]`.

mod commands;
mod cost;
mod memory;
mod speed;

use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

fn main() -> Result<()> {
    match std::env::args().nth(1).as_deref() {
        None => {
            [speed::planning, speed::consolidation, cost::table, memory_in_a_child].iter().try_for_each(|table| table())
        }
        Some("planning") => speed::planning(),
        Some("consolidation") => speed::consolidation(),
        Some("cost") => cost::table(),
        Some("memory") => memory::table(),
        Some("commands") => {
            let tenon = std::env::args_os().nth(2).context("usage: tenon-bench commands PATH-OF-TENON [NODES]")?;
            commands::table(tenon.as_ref(), std::env::args().nth(3).map_or(Ok(2000), |nodes| nodes.parse())?)
        }
        Some(other) => bail!("there is no table {other:?}: choose planning, consolidation, cost, memory or commands"),
    }
}

/// This process's peak is that of the other tables.
fn memory_in_a_child() -> Result<()> {
    let status = Command::new(std::env::current_exe()?).arg("memory").status()?;
    ensure!(status.success(), "the measurement of memory ended with {status}");
    Ok(())
}

fn print_heading(title: &str, columns: &[&str]) {
    println!("\n## {title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

/// With commas between the thousands.
fn grouped(count: usize) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}
