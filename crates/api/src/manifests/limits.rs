//! What input is refused for its size. docs/files.md states each limit.

/// `kubectl get -o json --show-managed-fields` prints about 4 GiB for 5,000 nodes and 150,000 pods.
pub const LARGEST_FILE: u64 = 16 << 30;
/// Of the text of one object. The API server takes 3 MiB, which indentation can make several times more.
pub const LARGEST_OBJECT: usize = 32 << 20;
pub const DEEPEST_NESTING: usize = 100;
pub const MOST_VALUES_FROM_ALIASES: usize = 1_000_000;
pub const MOST_OBJECTS: usize = 2_000_000;
/// Of the JSON that is held in memory, when objects are cut down to their essentials and when they are whole.
pub const MOST_KEPT_ESSENTIALS: usize = 2 << 30;
pub const MOST_KEPT_WHOLE: usize = 128 << 20;
pub const MOST_FAULTS_SHOWN: usize = 50;

pub fn too_large() -> String {
    format!("an object is over the limit of {} MiB", LARGEST_OBJECT >> 20)
}

pub fn too_deep() -> String {
    format!("the file is over the limit of {DEEPEST_NESTING} levels of nesting")
}

pub fn file_too_large() -> String {
    format!("the file is over the limit of {} GiB", LARGEST_FILE >> 30)
}
