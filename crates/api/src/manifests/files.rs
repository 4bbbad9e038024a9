use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use walkdir::{DirEntry, WalkDir};

use super::limits::{LARGEST_FILE, file_too_large};

const STANDARD_INPUT: &str = "-";

/// A folder stands for the manifests anywhere under it, in the order of their names. Hidden files and folders, such as
/// `.github`, hold no objects.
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
    let is_left_out = |entry: &DirEntry| entry.depth() > 0 && entry.file_name().to_string_lossy().starts_with('.');
    let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    let entries = entries.filter_entry(|entry| !is_left_out(entry)).filter(wanted);
    let found: Vec<_> =
        entries.map(|entry| entry.map(DirEntry::into_path).map_err(|error| error.to_string())).collect();
    if found.iter().all(|file| file.as_deref().is_ok_and(is_kustomization)) {
        return vec![Err(format!("{}: the folder has no .yaml, .yml or .json file", path.display()))];
    }
    found
}

pub fn is_kustomization(path: &Path) -> bool {
    path.file_stem().is_some_and(|stem| stem == "kustomization")
}

pub fn name(path: &Path) -> String {
    if path == Path::new(STANDARD_INPUT) { "standard input".to_owned() } else { path.display().to_string() }
}

/// The contents with no byte-order mark, and in UTF-8 if the mark was UTF-16's.
pub fn open(path: &Path) -> io::Result<impl BufRead + use<>> {
    let bytes: Box<dyn Read> = if path == Path::new(STANDARD_INPUT) {
        Box::new(io::stdin())
    } else {
        let file = File::open(path)?;
        if file.metadata()?.len() > LARGEST_FILE {
            return Err(io::Error::other(file_too_large()));
        }
        Box::new(file)
    };
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    Ok(BufReader::with_capacity(1 << 16, text))
}
