//! Label selectors and node selectors.

use serde::Deserialize;
use tenon_model::{Operator, Requirements, Symbol, ValueSet, keys};

use super::json::{List, Text, TextMap};

#[derive(Deserialize)]
pub struct Expression {
    pub key: Text,
    operator: Text,
    pub values: List<String>,
}

impl Expression {
    pub fn excludes(&self) -> bool {
        self.operator.is("NotIn")
    }

    /// As in kube-scheduler, an expression that makes no sense matches nothing.
    fn allowed(&self) -> ValueSet {
        let operator = match self.operator.as_str() {
            "In" => Operator::In,
            "NotIn" => Operator::NotIn,
            "Exists" => Operator::Exists,
            "DoesNotExist" => Operator::DoesNotExist,
            "Gt" => Operator::Gt,
            "Lt" => Operator::Lt,
            _ => return no_value(),
        };
        ValueSet::new(operator, self.values.iter()).unwrap_or_else(|_| no_value())
    }
}

fn no_value() -> ValueSet {
    ValueSet::one_of::<Symbol>([])
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LabelSelector {
    match_labels: TextMap,
    match_expressions: List<Expression>,
}

impl LabelSelector {
    pub fn requirements(&self) -> Requirements {
        let exact = self.match_labels.iter().map(|(key, value)| (key.as_str(), ValueSet::one_of([value])));
        exact.chain(self.match_expressions.iter().map(|found| (found.key.as_str(), found.allowed()))).collect()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeSelector {
    node_selector_terms: List<NodeSelectorTerm>,
}

impl NodeSelector {
    /// Without the empty ones, which match no node.
    pub fn terms(&self) -> impl Iterator<Item = &NodeSelectorTerm> {
        self.node_selector_terms
            .iter()
            .filter(|term| !term.match_expressions.is_empty() || !term.match_fields.is_empty())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeSelectorTerm {
    match_expressions: List<Expression>,
    pub match_fields: List<Expression>,
}

impl NodeSelectorTerm {
    pub fn on_labels(&self) -> impl Iterator<Item = (&str, ValueSet)> {
        self.match_expressions.iter().map(|found| (keys::stable_name(&found.key), found.allowed()))
    }
}

/// Terms of which one must match, in the model's form, where an empty list allows every node.
pub fn any_of(terms: impl IntoIterator<Item = Requirements>) -> Vec<Requirements> {
    let terms: Vec<_> = terms.into_iter().collect();
    if terms.is_empty() {
        vec![Requirements::from_iter([(keys::HOSTNAME, no_value())])]
    } else if terms.iter().any(Requirements::is_empty) {
        Vec::new()
    } else {
        terms
    }
}
