//! The objects as the watches last showed them. Each plan takes a copy, and plays on that.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use jiff::Timestamp;
use tenon_model::Symbol;

use crate::Config;
use crate::feeds::{self, Intake};
use crate::ledger::Observation;
use crate::ports::{Cluster, Kind, NodeClassKind};
use crate::preview::Scene;
use crate::preview::scene::{CLASS, listing};
use crate::watch::{self, Change, Reader, Seen};

type Shelf<T> = Rc<RefCell<BTreeMap<Symbol, Seen<T>>>>;

pub(super) struct Mirror {
    listings: Vec<Box<dyn Fn() -> Observation>>,
    classes: Shelf<Box<str>>,
    unlisted: Rc<Cell<usize>>,
}

struct Builder<'a> {
    cluster: &'a dyn Cluster,
    listings: Vec<Box<dyn Fn() -> Observation>>,
    watches: Vec<LocalBoxFuture<'a, ()>>,
    unlisted: Rc<Cell<usize>>,
}

impl Builder<'_> {
    fn follow<T: 'static>(&mut self, kind: Kind, read: impl Reader<T> + 'static) -> Shelf<T> {
        let shelf = Shelf::default();
        let (own, unlisted, is_listed) = (shelf.clone(), self.unlisted.clone(), Cell::new(false));
        unlisted.update(|count| count + 1);
        let deliver = async move |change: Change<T>| {
            unlisted.update(|count| count - usize::from(!is_listed.replace(true)));
            let mut all = own.borrow_mut();
            match change {
                Change::Listed { objects, .. } => *all = objects.into_iter().map(|it| (it.key.clone(), it)).collect(),
                Change::Watched(seen) | Change::Replied(seen) if seen.value.is_none() => drop(all.remove(&seen.key)),
                Change::Watched(seen) | Change::Replied(seen) => drop(all.insert(seen.key.clone(), seen)),
            }
        };
        self.watches.push(watch::follow(self.cluster, kind, read, deliver).boxed_local());
        shelf
    }
}

impl Intake for Builder<'_> {
    fn add<T: Clone + 'static>(
        &mut self,
        kind: Kind,
        read: impl Reader<T> + 'static,
        wrap: impl Fn(Change<T>) -> Observation + 'static,
    ) {
        let shelf = self.follow(kind, read);
        self.listings.push(Box::new(move || wrap(listing(shelf.borrow().values().cloned()))));
    }
}

impl Mirror {
    /// With the watches that keep it current while they are polled.
    pub fn new<'a>(
        cluster: &'a dyn Cluster,
        config: &Config,
        class_kinds: &[NodeClassKind],
    ) -> (Self, Vec<LocalBoxFuture<'a, ()>>) {
        let mut builder = Builder { cluster, listings: Vec::new(), watches: Vec::new(), unlisted: Rc::default() };
        feeds::table(config, class_kinds, &mut builder);
        let classes = builder.follow(CLASS, |json: &str| Ok(Some(json.into())));
        (Self { listings: builder.listings, classes, unlisted: builder.unlisted }, builder.watches)
    }

    pub fn is_listed(&self) -> bool {
        self.unlisted.get() == 0
    }

    pub fn scene(&self, now: Timestamp) -> Scene {
        let classes = self.classes.borrow().values().filter_map(|seen| seen.value.clone()).collect();
        let observations = self.listings.iter().map(|listing| listing()).collect();
        Scene { read_at: now, observations, classes, ..Scene::default() }
    }
}
