//! An abort crosses other writes to its Node. The lifecycle's agenda chooses each write, and a stored Node takes it or
//! not.

use std::time::Duration;

use serde_json::{Value, json};
use tenon_actors::ledger::{CommandRecord, Ledger};
use tenon_actors::lifecycle::{Action, Agenda, Progress, conclusion};
use tenon_model::{Node, Pool, keys};
use tenon_planner::Plan;

use crate::explore::{Mailbox, Race};
use crate::fixture::*;

/// The ledger and the API server never call each other, so one thread can take turns at being both.
struct World {
    ledger: Ledger,
    stored: Value,
}

impl World {
    fn node(&self) -> Node {
        tenon_api::builtin::node(&self.stored.to_string()).unwrap()
    }

    /// As the API server: conditional, and a patch that changes nothing makes no new version.
    fn patch(&mut self, (judged, patch): &Write) -> bool {
        let (mut patched, version) = (self.stored.clone(), self.node().meta.version);
        json_patch::merge(&mut patched, patch);
        if *judged == version.0 && patched != self.stored {
            patched["metadata"]["resourceVersion"] = json!((version.0 + 1).to_string());
            self.stored = patched;
        }
        *judged == version.0
    }

    fn next_step(&self) -> Option<Action> {
        let case = self.ledger.case(&host("a"))?;
        Agenda::new(&case, &mut Progress::default(), Duration::ZERO, NOW)
            .steps
            .into_iter()
            .next()
            .map(|step| step.action)
    }

    fn next_write(&self) -> Option<Write> {
        match self.next_step()? {
            Action::PatchNode(node, patch) => Some((node.meta.version.0, patch)),
            Action::Conclude(target, intent) => Some((target.node.meta.version.0, conclusion(&target.node, &intent))),
            _ => None,
        }
    }

    fn refresh(&mut self) {
        self.ledger.observe(self.node().into(), NOW);
    }
}

/// With the version of the Node that it was made from.
type Write = (u64, Value);

/// The empty node `a` has just been granted.
fn granted() -> World {
    let stored = json!({
        "metadata": {
            "name": "a", "uid": "a", "resourceVersion": "1", "labels": node("a").labels, "annotations": {},
            "finalizers": [keys::TERMINATION_FINALIZER],
        },
        "spec": {"providerID": provider_id("a"), "taints": []},
        "status": {"conditions": [{"type": "Ready", "status": "True"}]},
    });
    let mut ledger = cluster(pool(1, 9), &[("a", None)], &[]);
    request(&mut ledger, "a", Plan::default()).unwrap();
    World { ledger, stored }
}

fn close_the_budget(world: &mut World) {
    world.ledger.observe(Pool { meta: meta("pool", 2), ..pool(0, 9) }.into(), NOW);
    world.ledger.review_commands(NOW);
}

/// Whether the abort's write was stored, and so its slot given back.
fn abort(world: &Mailbox<World>) -> bool {
    let Some((write, aborted)) = world.ask(|world| {
        close_the_budget(world);
        world.next_write().zip(intent(&world.ledger, "a"))
    }) else {
        return false;
    };
    let is_stored = world.ask(move |world| world.patch(&write));
    world.tell(move |world| {
        world.refresh();
        is_stored.then(|| world.ledger.end_write(&"a".into(), &aborted, NOW));
    });
    is_stored
}

#[test]
fn r14_a_taint_that_timed_out_cannot_land_after_the_abort() {
    let late_taint = |world: &Mailbox<World>| {
        let write = granted().next_write().unwrap();
        world.ask(move |world| world.patch(&write))
    };
    let no_taint_without_a_slot = |world: &mut World| {
        assert!(
            CommandRecord::of(&world.node()).is_none() || intent(&world.ledger, "a").is_some(),
            "a taint outlived its command"
        );
    };
    let race = Race { always: no_taint_without_a_slot, ..Race::new(granted, [abort, late_taint]) };
    assert_eq!(race.explore(), [[true, false], [false, true]].into());
}

#[test]
fn r14_an_abort_does_not_undo_an_interruption() {
    let fenced = || {
        let mut world = granted();
        assert!(world.patch(&world.next_write().unwrap()));
        world.refresh();
        world
    };
    let notice = |world: &Mailbox<World>| world.ask(|world| warn(&mut world.ledger, "a"));
    let is_final = |world: &mut World| {
        if world.ledger.case(&host("a")).unwrap().doom.is_some() {
            assert!(
                matches!(world.next_step(), Some(Action::DeleteClaim(..))),
                "an interrupted node was returned to service"
            );
        }
    };
    let race = Race { always: is_final, ..Race::new(fenced, [abort, notice]) };
    assert_eq!(race.explore(), [[true, true], [false, true]].into());
}
