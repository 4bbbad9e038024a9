//! A flag is honoured, or refused by name.

use crate::{CLUSTER, DUMP, answer, run};

#[test]
fn a_flag_that_could_have_no_effect_is_refused_before_anything_is_read() {
    for (words, flag) in [
        ("plan -f absent --request-timeout 5s", "--request-timeout"),
        ("snapshot - -f absent --as-group a", "--as-group"),
        ("plan -f absent --as-uid 1", "--as-uid"),
        ("explain --context a nodes -f absent", "--context"),
        ("explain --aws nodes -f absent", "--aws"),
        ("plan -f absent --planning-deadline 1s", "--planning-deadline"),
        ("explain pod a -f absent --rounds 1", "--rounds"),
        ("plan --kubeconfig absent -n shop", "--namespace"),
        ("snapshot - --kubeconfig absent -n shop", "--namespace"),
        ("explain nodes --kubeconfig absent -n shop", "--namespace"),
        ("explain pod data/a --kubeconfig absent -n shop", "--namespace"),
    ] {
        let error = run(words, &[], "").unwrap_err();
        assert!(error.lines().next().unwrap().contains(flag), "{words}: {error}");
    }
}

#[test]
fn flags_count_on_both_sides_of_the_subject_even_if_a_value_is_spelt_like_one() {
    let words = format!("explain -n pod -f {CLUSTER}/nodes.yaml nodes -f {CLUSTER}/pools.yaml -f {CLUSTER}/pods.yaml");
    assert_eq!(answer(&words, "")["bill"]["nodes"], 6);
}

#[test]
fn the_settle_time_is_part_of_how_long_a_plan_takes() {
    let first = |flags: &str| answer(&format!("plan --rounds 1 -f {CLUSTER}{flags}"), "")["actions"][0].take();
    assert_eq!([first(""), first(" --settle-time 40s")].map(|action| action["endsAfterSeconds"].clone()), [5, 40]);
}

#[test]
fn a_snapshot_is_written_over_nothing_but_a_snapshot() {
    let folder = crate::folder_of(&[("pods.yaml", "kind: Pod"), ("empty", "")]);
    let save = |name: &str| {
        let path = folder.path().join(name);
        let outcome = run(&format!("snapshot -f {DUMP} {}", path.display()), &[], "");
        (outcome, std::fs::read_to_string(path).unwrap())
    };
    let (outcome, text) = save("pods.yaml");
    assert!(outcome.unwrap_err().contains("pods.yaml is not a snapshot"));
    assert_eq!(text, "kind: Pod");
    for name in ["new.json", "new.json", "empty"] {
        let (outcome, text) = save(name);
        assert!(outcome.is_ok() && text.contains("SnapshotEnd"), "{name}: {outcome:?}");
    }
    let globbed = format!("snapshot -f {0}/empty {0}/new.json", folder.path().display());
    assert!(run(&globbed, &[], "").unwrap_err().contains("new.json is not written over"));
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 3);
}
