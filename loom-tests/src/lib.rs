//! loom models. Each races a few senders against the shipped state machines, in every order that their messages can
//! arrive.
//! The races are those of `docs/safety.md`.

#![cfg(test)]

mod explore;
mod fixture;
mod r07_budget;
mod r10_capacity;
mod r11_double_provisioning;
mod r12_late_news;
mod r13_limits;
mod r14_aborts;
mod r19_notices;
mod r23_mailboxes;
