//! What EC2 nodes are, with no SDK: labels, allocatable, user data, launch requests and the built-in catalogue.

pub mod wire;
