use std::collections::VecDeque;
use std::num::NonZero;
use std::panic::resume_unwind;
use std::thread::{self, Scope, ScopedJoinHandle};

/// Deeply nested input, and Kubernetes' own types, need more than a thread's usual stack.
const STACK: usize = 16 << 20;
/// The one thread that feeds them keeps no more busy.
const MOST_THREADS: usize = 8;

/// Runs a few jobs at a time, and returns their results in the order in which they were started.
pub struct InOrder<'scope, 'env, T> {
    scope: &'scope Scope<'scope, 'env>,
    running: VecDeque<ScopedJoinHandle<'scope, T>>,
    most: usize,
}

impl<'scope, 'env, T: Send + 'scope> InOrder<'scope, 'env, T> {
    pub fn new(scope: &'scope Scope<'scope, 'env>) -> Self {
        let most = thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS);
        Self { scope, running: VecDeque::new(), most }
    }

    /// Waits for the oldest job if too many are running.
    pub fn start(&mut self, job: impl FnOnce() -> T + Send + 'scope) -> std::io::Result<Option<T>> {
        self.running.push_back(thread::Builder::new().stack_size(STACK).spawn_scoped(self.scope, job)?);
        Ok(if self.running.len() > self.most { self.next() } else { None })
    }
}

impl<T> Iterator for InOrder<'_, '_, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.running.pop_front().map(|job| job.join().unwrap_or_else(|panic| resume_unwind(panic)))
    }
}
