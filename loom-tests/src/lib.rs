//! loom models. Each races a few senders against the shipped ledger, in every order that their messages can arrive.

#![cfg(test)]

mod budget;
mod explore;
mod fixture;
mod interruption;
mod launch;
mod nomination;
