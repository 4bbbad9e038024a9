use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

pub const LARGEST_FILE: usize = 128 << 20;

const STANDARD_INPUT: &str = "-";

/// A folder stands for the manifests anywhere under it, in the order of their names.
pub fn expand(path: &Path) -> Vec<Result<PathBuf, String>> {
    if path == Path::new(STANDARD_INPUT) || !path.is_dir() {
        return vec![Ok(path.to_owned())];
    }
    let has_ending = |path: &Path| path.extension().is_some_and(|end| end == "yaml" || end == "yml" || end == "json");
    let wanted = |entry: &walkdir::Result<DirEntry>| match entry {
        Ok(entry) => entry.file_type().is_file() && has_ending(entry.path()),
        // A dangling link matters only if it is named like a manifest.
        Err(error) if error.io_error().is_some_and(|cause| cause.kind() == io::ErrorKind::NotFound) => {
            error.path().is_some_and(has_ending)
        }
        Err(_) => true,
    };
    let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter(wanted);
    let found: Vec<_> =
        entries.map(|entry| entry.map(DirEntry::into_path).map_err(|error| error.to_string())).collect();
    if found.is_empty() {
        return vec![Err(format!("{}: the folder has no .yaml, .yml or .json file", path.display()))];
    }
    found
}

/// The name to show for an input, and its text.
pub fn read(path: &Path) -> Result<(String, String), String> {
    let (source, text) = if path == Path::new(STANDARD_INPUT) {
        ("standard input".to_owned(), read_text(io::stdin()))
    } else {
        (path.display().to_string(), File::open(path).and_then(read_text))
    };
    match text {
        Ok(text) => Ok((source, text)),
        Err(error) => Err(format!("{source}: {error}")),
    }
}

fn read_text(input: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    if input.take(LARGEST_FILE as u64 + 1).read_to_end(&mut bytes)? > LARGEST_FILE {
        return Err(io::Error::other(format!("the file is over the limit of {} MiB", LARGEST_FILE >> 20)));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (_, encoding, true) => Err(io::Error::other(format!("the file is not {} text", encoding.name()))),
    }
}
