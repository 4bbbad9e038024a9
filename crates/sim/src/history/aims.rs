//! What happens next: something at random, or something aimed at the step that the controller has just taken.

use std::time::Duration;

use serde_json::Value;
use tenon_actors::ports::Kind;
use tenon_model::keys;

use super::dice::Dice;
use super::{Aim, Storm};
use crate::api_server::Change;
use crate::json::{is_true, text};

/// `None` if there was nothing to act on.
pub(super) type Act = fn(&mut Storm, Aim<'_>) -> Option<()>;

/// With their weights.
const AT_RANDOM: [(usize, Act); 17] = [
    (4, Storm::cause_drift),
    (2, Storm::protect_pod),
    (1, Storm::protect_node),
    (1, Storm::pause),
    (2, Storm::change_budgets),
    (1, Storm::delete_node),
    (1, Storm::bind_late),
    (5, Storm::trouble_watches),
    (2, Storm::break_service),
    (2, Storm::upset_leader),
    (1, Storm::lose_instance),
    (1, Storm::interrupt),
    (1, Storm::send_junk),
    (1, Storm::impair),
    (1, Storm::leak),
    (1, Storm::run_short),
    (4, Storm::scale),
];

/// Each history leaves some acts out, so that the others come often enough to meet.
pub(super) fn repertoire(dice: &mut Dice) -> Vec<Act> {
    let chosen = AT_RANDOM.into_iter().filter(|_| dice.percent(60)).chain([(6, Storm::scale as Act)]);
    chosen.flat_map(|(weight, act)| std::iter::repeat_n(act, weight)).collect()
}

/// Each with the kind whose watch would have told the controller.
const AT_A_COMMAND: [(Act, Kind); 14] = [
    (Storm::protect_pod, Kind::POD),
    (Storm::protect_pod, Kind::POD),
    (Storm::bind_late, Kind::POD),
    (Storm::bind_late, Kind::POD),
    (Storm::protect_node, Kind::NODE),
    (Storm::protect_node, Kind::NODE),
    (Storm::pause, Kind::NAMESPACE),
    (Storm::change_budgets, Kind::NODE_POOL),
    (Storm::lose_replacement, Kind::NODE),
    (Storm::delete_node, Kind::NODE_CLAIM),
    (Storm::interrupt, Kind::NODE_CLAIM),
    (Storm::upset_leader, Kind::NODE),
    (Storm::upset_leader, Kind::NODE_CLAIM),
    (Storm::break_service, Kind::NODE),
];

const AT_A_LAUNCH: [(Act, Kind); 5] = [
    (Storm::upset_leader, Kind::NODE_CLAIM),
    (Storm::upset_leader, Kind::NODE_CLAIM),
    (Storm::break_service, Kind::NODE_CLAIM),
    (Storm::delete_node, Kind::NODE_CLAIM),
    (Storm::interrupt, Kind::NODE),
];

const AT_A_NEW_NODE: [(Act, Kind); 2] = [(Storm::lose_instance, Kind::NODE), (Storm::delete_node, Kind::NODE_CLAIM)];

impl Storm {
    fn is_replacement(&self, claim: &str) -> bool {
        let names_it = |node: &Value| text(&node["metadata"]["annotations"][keys::COMMAND_RECORD]).contains(claim);
        self.sim.api().list(Kind::NODE).iter().any(|node| names_it(&node.value))
    }

    pub(super) fn react(&mut self, Change { before, object, removed, .. }: &Change) {
        let (old, new) = (before.as_ref().map_or(&Value::Null, |before| &before.value), &object.value);
        let marks = |key| {
            new["metadata"]["annotations"][key].is_string()
                && old["metadata"]["annotations"][key] != new["metadata"]["annotations"][key]
        };
        let is_deleted = object.is_deleting() && old["metadata"]["deletionTimestamp"].is_null();
        let its_node = text(&new["status"]["nodeName"]);
        let (chance, acts, node): (_, &[_], _) = match object.key.kind {
            _ if *removed => return,
            Kind::NODE if marks(keys::COMMAND_RECORD) => (self.malice, &AT_A_COMMAND, &*object.key.name),
            Kind::NODE_CLAIM if is_deleted => (self.malice / 2, &AT_A_COMMAND, its_node),
            Kind::NODE_CLAIM if old.is_null() || marks(keys::LAUNCH_RECORD) => (self.malice / 5, &AT_A_LAUNCH, ""),
            Kind::NODE_CLAIM if is_true(new, "Initialized") && !is_true(old, "Initialized") => {
                let chance = if self.is_replacement(&object.key.name) { self.malice } else { self.malice / 8 };
                (chance, &AT_A_NEW_NODE, its_node)
            }
            _ => return,
        };
        let Some(&(act, kind)) = self.dice.any(acts).filter(|_| self.dice.percent(chance)) else { return };
        // Before the reply, among the calls that follow, within the settle time, at its end, or while a node boots.
        let (from, to) = self.dice.one_of([(0, 0), (0, 0), (0, 40), (0, 5000), (4990, 5040), (0, 45_000)]);
        let (wait, unseen) = (Duration::from_millis(self.dice.number(from..=to)), self.dice.percent(40));
        let node = Some(node.to_owned()).filter(|node| !node.is_empty());
        self.later(wait, move |storm| {
            if unseen {
                storm.stall(kind);
            }
            if act(storm, node.as_deref()).is_some() {
                storm.count("acts aimed at a step");
            }
        });
    }
}
