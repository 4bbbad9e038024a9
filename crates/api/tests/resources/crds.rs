use std::path::Path;
use std::{env, fs};

use serde_json::Value;
use tenon_api::crds::definitions;

const REGENERATE: &str = "UPDATE_CRDS=1 cargo test -p tenon-api crds";

#[test]
fn the_charts_crds_are_those_of_the_types() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../charts/tenon/crds");
    let mut names = Vec::new();
    for definition in definitions() {
        let name = format!("{}_{}.yaml", definition.spec.group, definition.spec.names.plural);
        let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
        let body = serde_saphyr::to_string_with_options(&definition, options).unwrap();
        assert_eq!(serde_saphyr::from_str::<Value>(&body).unwrap(), serde_json::to_value(&definition).unwrap());
        let text = format!("# Generated from crates/api by `{REGENERATE}`. Do not edit.\n{body}");
        if env::var_os("UPDATE_CRDS").is_some() {
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join(&name), &text).unwrap();
        }
        let stored = fs::read_to_string(folder.join(&name)).unwrap_or_default();
        assert!(stored == text, "{name} is stale: run `{REGENERATE}`");
        names.push(name);
    }
    for entry in fs::read_dir(folder).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert!(names.contains(&name), "{name} comes from no type");
    }
}
