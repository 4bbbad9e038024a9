//! Which nodes would take a pod, asked thousands of times in one review.

use std::cell::OnceCell;

use crate::assign::Outlook;
use crate::feasibility::Usage;
use crate::interner::Interner;
use crate::problem::Problem;
use crate::room::Room;
use crate::topology::{Census, Gate, Reach};

/// What changes as pods move.
#[derive(Clone)]
pub struct Seating<'a> {
    pub census: Census<'a>,
    /// For each berth.
    pub rooms: Vec<Room>,
}

/// Answers are worked out when they are first needed, and kept.
pub struct Board<'a> {
    pub problem: &'a Problem<'a>,
    /// For each class, an index into `welcomes`. Most classes are welcome on the same berths.
    manners: Vec<usize>,
    welcomes: Vec<OnceCell<Vec<bool>>>,
    reaches: Vec<OnceCell<Reach>>,
}

impl<'a> Board<'a> {
    pub fn new(problem: &'a Problem<'a>) -> Self {
        let mut known = Interner::default();
        let manners = problem.classes.iter().map(|class| {
            known.intern((&class.needs.tolerations, &class.terms, &class.rivals, class.needs.unsupported))
        });
        Self {
            problem,
            manners: manners.collect(),
            welcomes: vec![OnceCell::new(); known.values().len()],
            reaches: vec![OnceCell::new(); problem.classes.len()],
        }
    }

    /// For each berth.
    pub fn welcomes(&self, class: usize) -> &[bool] {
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

    /// The first of `berths` that can take one more pod of a class.
    pub fn first_fit(&self, census: &Census, rooms: &[Room], class: usize, berths: &[usize]) -> Option<usize> {
        let (needs, ties) = (&self.problem.classes[class].needs, &self.problem.ties[class]);
        let (welcomes, gate) = (self.welcomes(class), self.gate(census, class));
        berths.iter().copied().find(|berth| {
            needs.requests.fits_in(&rooms[*berth].free)
                && welcomes[*berth]
                && rooms[*berth].capacity_at_any_size(needs, ties, gate.is_founder) > 0
                && gate.admits(&self.problem.berths[*berth].position(ties))
        })
    }
}
