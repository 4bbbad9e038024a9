//! The ledger on one loom thread, and each sender on another, with a loom channel as the mailbox.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use loom::sync::mpsc;
use loom::thread;
use tenon_actors::ledger::Ledger;

/// loom's default is too small for unoptimised code.
const STACK: usize = 1 << 18;

type Message = Box<dyn FnOnce(&mut Ledger) + Send>;

pub struct Mailbox(mpsc::Sender<Option<Message>>);

impl Mailbox {
    /// One message: the ledger handles it whole, and other senders' messages may come before and after it.
    pub fn ask<T: Send + 'static>(&self, question: impl FnOnce(&mut Ledger) -> T + Send + 'static) -> T {
        let (reply, answer) = mpsc::channel();
        self.0.send(Some(Box::new(move |ledger| reply.send(question(ledger)).unwrap()))).unwrap();
        answer.recv().unwrap()
    }

    pub fn tell(&self, news: impl FnOnce(&mut Ledger) + Send + 'static) {
        self.0.send(Some(Box::new(news))).unwrap();
    }
}

/// Runs `senders` against `start()` in every order, with no preemption bound, and checks `invariant` after each message.
///
/// Returns every combination of the senders' results that was seen, so that a model can show that each side won.
pub fn explore<const N: usize>(
    start: fn() -> Ledger,
    senders: [fn(&Mailbox) -> bool; N],
    invariant: fn(&mut Ledger),
) -> BTreeSet<[bool; N]> {
    let seen = Arc::new(Mutex::new(BTreeSet::new()));
    let outcomes = seen.clone();
    let mut model = loom::model::Builder::new();
    model.preemption_bound = None;
    model.check(move || {
        let (mailbox, inbox) = mpsc::channel::<Option<Message>>();
        let owner = spawn(move || {
            let mut ledger = start();
            while let Some(message) = inbox.recv().unwrap() {
                message(&mut ledger);
                invariant(&mut ledger);
            }
        });
        let threads = senders.map(|sender| {
            let mailbox = Mailbox(mailbox.clone());
            spawn(move || sender(&mailbox))
        });
        let results = threads.map(|thread| thread.join().unwrap());
        mailbox.send(None).unwrap();
        owner.join().unwrap();
        outcomes.lock().unwrap().insert(results);
    });
    seen.lock().unwrap().clone()
}

fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> thread::JoinHandle<T> {
    thread::Builder::new().stack_size(STACK).spawn(work).unwrap()
}
