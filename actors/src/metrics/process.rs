//! The process's own use of the machine, where Linux tells it.

use std::io;

use super::Family;
use super::text::Text;

const CPU: Family<0> = Family::counter("process_cpu_seconds_total", "User and system CPU time", []);
const MEMORY: Family<0> = Family::gauge("process_resident_memory_bytes", "Resident memory", []);
const START: Family<0> = Family::gauge("process_start_time_seconds", "When the process began, in Unix time", []);
/// The kernel keeps this unit fixed on amd64 and arm64.
const TICKS_PER_SECOND: f64 = 100.0;

pub(super) fn write(out: &mut Text) -> io::Result<()> {
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap_or_default();
    // Fields count from 1, and the third follows the program's name, which may hold anything.
    let seconds = |field: usize| {
        let ticks: f64 = stat.rsplit_once(')')?.1.split_whitespace().nth(field - 3)?.parse().ok()?;
        Some(ticks / TICKS_PER_SECOND)
    };
    let found = [
        (CPU, seconds(14).zip(seconds(15)).map(|(user, system)| user + system)),
        (MEMORY, number_after("VmRSS:", "/proc/self/status").map(|kibibytes| kibibytes * 1024.0)),
        (START, number_after("btime", "/proc/stat").zip(seconds(22)).map(|(boot, since)| boot + since)),
    ];
    found.into_iter().try_for_each(|(family, value)| value.map_or(Ok(()), |value| out.sample(&family, [], value)))
}

fn number_after(name: &str, file: &str) -> Option<f64> {
    let text = std::fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}
