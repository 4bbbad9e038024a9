use std::time::Instant;

/// What a plan may use. The number of threads changes how soon it is made, and never what it is.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effort {
    /// Beside the caller's.
    pub extra_threads: usize,
    /// When the search stops, and the best plan so far is returned.
    pub deadline: Option<Instant>,
}

impl Effort {
    pub(crate) fn is_spent(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// The results are in the order of the jobs.
    pub(crate) fn map<J: Sync, R: Send>(&self, jobs: &[J], work: impl Fn(&J) -> R + Sync) -> Vec<R> {
        let run = |share: &[J]| share.iter().map(&work).collect::<Vec<R>>();
        let mut shares = jobs.chunks(jobs.len().div_ceil(self.extra_threads.saturating_add(1)).max(1));
        let own = shares.next().unwrap_or_default();
        std::thread::scope(|scope| {
            let others: Vec<_> = shares.map(|share| scope.spawn(move || run(share))).collect();
            let mut results = run(own);
            for other in others {
                results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            results
        })
    }
}
