//! The one actix actor: a shell around a synchronous state machine.

use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, AsyncContext, Context, Handler, SpawnHandle};
use futures::StreamExt;
use futures::channel::mpsc;
use jiff::Timestamp;

use crate::Clock;
use crate::mailbox::{Letter, Mailbox};
use crate::metrics::runtime::ActorMeter;

/// Events and the time in; effects and the next deadline out. A machine does no I/O and reads no clock.
pub(crate) trait Machine: Unpin + 'static {
    type Event: Send + 'static;
    type Effect: 'static;

    fn handle(&mut self, event: Self::Event, now: Timestamp);

    /// Adds what is due to `effects`, and says when something next will be. It is called at the start, after each
    /// event and at that deadline, so it must be cheap when nothing is due.
    fn poll(&mut self, now: Timestamp, effects: &mut Vec<Self::Effect>) -> Option<Timestamp>;

    /// Whether the event says that an effect has failed, for the metrics.
    fn tells_of_failure(_event: &Self::Event) -> bool {
        false
    }
}

struct Shell<M: Machine> {
    machine: M,
    meter: Arc<ActorMeter>,
    clock: Clock,
    effects: mpsc::UnboundedSender<M::Effect>,
    timer: Option<(Timestamp, SpawnHandle)>,
}

impl<M: Machine> Shell<M> {
    /// A deadline may be centuries away, which a timer cannot be.
    const LONGEST_SLEEP: Duration = Duration::from_secs(24 * 60 * 60);

    fn poll_machine(&mut self, context: &mut Context<Self>) {
        let mut effects = Vec::new();
        let deadline = self.machine.poll(self.clock.now(), &mut effects);
        for effect in effects {
            // The receiver is dropped only together with this actor.
            let _ = self.effects.unbounded_send(effect);
        }
        // A timer that fires too early costs one idle poll, which is cheaper than moving it after every event.
        let Some(deadline) = deadline.filter(|deadline| self.timer.is_none_or(|(set, _)| *deadline < set)) else {
            return;
        };
        if let Some((_, timer)) = self.timer.take() {
            context.cancel_future(timer);
        }
        let sleep = self.clock.until(deadline).clamp(Duration::from_millis(1), Self::LONGEST_SLEEP);
        let timer = context.run_later(sleep, |shell, context| {
            shell.timer = None;
            shell.poll_machine(context);
        });
        self.timer = Some((deadline, timer));
    }
}

impl<M: Machine> Actor for Shell<M> {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        self.poll_machine(context);
    }
}

impl<M: Machine> Handler<Letter<M::Event>> for Shell<M> {
    type Result = ();

    fn handle(&mut self, letter: Letter<M::Event>, context: &mut Context<Self>) {
        let (event, span) = letter.open();
        self.meter.clone().handle(M::tells_of_failure(&event), || {
            span.in_scope(|| self.machine.handle(event, self.clock.now()));
            self.poll_machine(context);
        });
    }
}

/// An actor that has a mailbox but is not running yet, so that others can be given its address first.
pub(crate) struct Unstarted<M: Machine> {
    context: Context<Shell<M>>,
    mailbox: Mailbox<M::Event>,
    meter: Arc<ActorMeter>,
    clock: Clock,
}

impl<M: Machine> Unstarted<M> {
    pub fn new(meter: ActorMeter, clock: Clock) -> Self {
        let (context, meter) = (Context::<Shell<M>>::new(), Arc::new(meter));
        let mailbox = Mailbox::new(context.address().recipient(), meter.clone());
        Self { context, mailbox, meter, clock }
    }

    pub fn mailbox(&self) -> Mailbox<M::Event> {
        self.mailbox.clone()
    }

    /// Runs the actor until the future is dropped, which also cancels its effects. A panic in either is the caller's.
    ///
    /// Effects run side by side, and the event that one returns goes through the mailbox. Handlers never wait, so a
    /// mailbox always drains and no cycle of full ones can deadlock. The machine bounds the effects that it has open.
    pub async fn run(self, machine: M, perform: impl AsyncFn(M::Effect) -> Option<M::Event>) {
        let Self { context, mailbox, meter, clock } = self;
        let (effects, queue) = mpsc::unbounded();
        let actor = context.into_future(Shell { machine, meter, clock, effects, timer: None });
        let performing = queue.for_each_concurrent(None, async |effect| {
            if let Some(event) = perform(effect).await {
                mailbox.send(event).await;
            }
        });
        futures::join!(actor, performing);
    }
}
