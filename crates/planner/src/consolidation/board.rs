//! Which nodes would take a pod, asked thousands of times in one review.

use std::cell::OnceCell;

use tenon_model::Needs;

use super::seating::{Rooms, Rough};
use crate::assign::Outlook;
use crate::feasibility::Usage;
use crate::interner::Interner;
use crate::problem::Problem;
use crate::room::Room;
use crate::topology::{Census, Gate, Reach, Ties};

/// Answers are worked out when they are first needed, and kept.
pub struct Board<'a> {
    pub problem: &'a Problem<'a>,
    /// For each class, an index into `welcomes`. Most classes are welcome on the same berths.
    manners: Vec<usize>,
    welcomes: Vec<OnceCell<Vec<bool>>>,
    reaches: Vec<OnceCell<Reach>>,
    /// For each berth. Those of one locale are in the same place on every axis.
    locales: Vec<usize>,
    locale_count: usize,
    /// For each berth.
    pub sizes: Vec<Rough>,
}

/// Judges rooms for the next pod of one class.
pub struct Usher<'b> {
    board: &'b Board<'b>,
    needs: &'b Needs,
    ties: &'b Ties,
    welcomes: &'b [bool],
    pub gate: Gate<'b>,
    /// The gate's, for each locale. Empty if all get the same.
    verdicts: Vec<Option<bool>>,
}

impl Usher<'_> {
    /// As far as its size, its ports and its other pods go.
    #[inline]
    pub fn fits(&self, room: &Room) -> bool {
        self.needs.requests.fits_in(&room.free)
            && room.capacity_at_any_size(self.needs, self.ties, self.gate.is_founder) > 0
    }

    /// As far as its labels, its taints and its domains go.
    pub fn allows(&mut self, berth: usize) -> bool {
        let judge = || self.gate.admits(&self.board.problem.berths[berth].position(self.ties));
        self.welcomes[berth]
            && match self.verdicts.get_mut(self.board.locales[berth]) {
                Some(verdict) => *verdict.get_or_insert_with(judge),
                None => self.ties.checks.is_empty() || judge(),
            }
    }
}

impl<'a> Board<'a> {
    pub fn new(problem: &'a Problem<'a>) -> Self {
        let mut known = Interner::default();
        let manners = problem.classes.iter().map(|class| {
            known.intern((&class.needs.tolerations, &class.terms, &class.rivals, class.needs.unsupported))
        });
        let mut locales = Interner::default();
        Self {
            problem,
            locales: problem.berths.iter().map(|berth| locales.intern(&berth.places)).collect(),
            locale_count: locales.values().len(),
            sizes: problem.berths.iter().map(|berth| Rough::of(&berth.host.allocatable)).collect(),
            manners: manners.collect(),
            welcomes: vec![OnceCell::new(); known.values().len()],
            reaches: vec![OnceCell::new(); problem.classes.len()],
        }
    }

    /// For each berth.
    fn welcomes(&self, class: usize) -> &[bool] {
        let Problem { berths, classes, .. } = self.problem;
        self.welcomes[self.manners[class]]
            .get_or_init(|| berths.iter().map(|berth| berth.welcomes(&classes[class])).collect())
    }

    pub fn gate<'b>(&'b self, census: &'b Census, class: usize) -> Gate<'b> {
        let ties = &self.problem.ties[class];
        let reach = self.reaches[class].get_or_init(|| {
            if !ties.is_spread() {
                return Reach::new();
            }
            let launchable = Usage::new(self.problem.shelves).all_launchable();
            Outlook::new(self.problem, &[], class, &launchable).reach
        });
        census.gate(ties, reach)
    }

    pub fn usher<'b>(&'b self, census: &'b Census, class: usize) -> Usher<'b> {
        let (needs, ties) = (&self.problem.classes[class].needs, &self.problem.ties[class]);
        let verdicts = vec![None; if ties.axes.is_empty() { 0 } else { self.locale_count }];
        Usher { board: self, needs, ties, welcomes: self.welcomes(class), gate: self.gate(census, class), verdicts }
    }

    /// The first of `berths` that can take one more pod of a class.
    pub fn first_fit(&self, census: &Census, rooms: &Rooms, class: usize, berths: &[usize]) -> Option<usize> {
        let mut usher = self.usher(census, class);
        let wanted = Rough::of(&usher.needs.requests);
        let mut roomy = berths.iter().copied().filter(|berth| rooms.may_hold(*berth, wanted));
        roomy.find(|berth| usher.allows(*berth) && usher.fits(&rooms[*berth]))
    }
}
