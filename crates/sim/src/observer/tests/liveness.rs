use super::*;

fn left_by(claim_spec: Value, forge: fn(&mut Rogue)) -> Vec<Rule> {
    let mut rogue = Rogue::new(claim_spec);
    forge(&mut rogue);
    crate::history::settle(&mut rogue).iter().map(|violation| violation.rule).collect()
}

#[test]
fn each_loose_end_is_found() {
    type Spoil = fn(&mut Rogue);
    let cases: [(Spoil, &[Rule]); 11] = [
        (|_| {}, &[]),
        (|it| it.apply([pod("picky", json!({"nodeSelector": {"a": "b"}}))]).unwrap(), &[PodNotRunning]),
        (|it| it.drain(), &[StrayMark; 3]),
        (|it| it.edit(&claim("a"), annotated("tenon/launch", "{}")), &[StrayMark]),
        (|it| drop(it.launch("other")), &[Leak; 2]),
        (|it| _ = it.terminate(&it.instance("b").id), &[Leak]),
        (|it| it.delete(&claim("a")), &[Leak]),
        (|it| it.apply([crate::tests::node("ghost", "a", 1)]).unwrap(), &[Leak]),
        (|it| it.send_message(String::new()), &[QueueNotEmpty]),
        (|it| it.edit(&pool(), json!({"spec": {"disruption": {"consolidateAfter": "0s"}}})), &[NodeOverstays]),
        (
            |it| {
                let drifted = json!({"status": {"conditions": [{"type": "Drifted", "status": "True"}]}});
                it.api().patch(&claim("a"), Part::Status, &drifted).unwrap();
            },
            &[NodeOverstays],
        ),
    ];
    for (number, (forge, rules)) in cases.into_iter().enumerate() {
        assert_eq!(left_by(json!({}), forge), rules, "case {number}");
    }
    assert_eq!(left_by(json!({"expireAfter": "2m"}), |_| {}), [NodeOverstays; 2]);
}

#[test]
fn a_cluster_that_never_rests_is_found() {
    let restless = |it: &mut Rogue| {
        let api = it.api().clone();
        it.block_on(async {
            tokio::spawn(async move {
                for round in 0.. {
                    tokio::time::sleep(60 * SECOND).await;
                    api.patch(&pool(), Part::Main, &annotated("round", &format!("{round}"))).unwrap();
                }
            });
        });
    };
    assert_eq!(left_by(json!({}), restless), [EndlessChurn]);
}
