//! Watches on a thread of their own, for pods.
//!
//! Every packet wakes the runtime that its socket is registered with, even while nobody reads it. This thread really
//! sleeps through its rests, and wakes the actors' once for each batch.

use std::{io, thread};

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use kube::{Client, Config};
use tokio::runtime::Builder;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::oneshot;

use crate::watch::{self, Batch};

struct Order {
    request: http::Request<Vec<u8>>,
    opened: oneshot::Sender<kube::Result<()>>,
    batches: mpsc::Sender<Batch>,
}

/// The thread and its watches end with this.
pub(crate) struct Aside(UnboundedSender<Order>);

impl Aside {
    pub fn start(config: Config) -> io::Result<Self> {
        let (sender, orders) = mpsc::unbounded_channel();
        let run =
            move || Builder::new_current_thread().enable_all().build().map(|it| it.block_on(serve(config, orders)));
        thread::Builder::new().name("watch".into()).spawn(run)?;
        Ok(Self(sender))
    }

    /// The request is given up when this future or its stream is dropped.
    pub async fn watch(&self, request: http::Request<Vec<u8>>) -> kube::Result<BoxStream<'static, Batch>> {
        let ((opened, opening), (batches, mut read)) = (oneshot::channel(), mpsc::channel(1));
        drop(self.0.send(Order { request, opened, batches }));
        opening.await.map_err(|_| kube::Error::Service("the thread for watches is not running".into()))??;
        Ok(stream::poll_fn(move |context| read.poll_recv(context)).boxed())
    }
}

/// A connection belongs to one runtime, so this has its own client. Making one may run a credential plugin, so that is
/// done once, and only if it is needed.
async fn serve(config: Config, mut orders: UnboundedReceiver<Order>) {
    let mut made = None;
    while let Some(order) = orders.recv().await {
        match made.take().map_or_else(|| Client::try_from(config.clone()), Ok) {
            Ok(client) => drop(tokio::spawn(carry_out(made.insert(client).clone(), order))),
            Err(error) => drop(order.opened.send(Err(error))),
        }
    }
}

async fn carry_out(client: Client, Order { request, opened, batches }: Order) {
    let read = async {
        let mut read = match client.request_stream(request).await {
            Ok(body) => watch::batches(body, |rest| async move { thread::sleep(rest) }),
            Err(error) => return drop(opened.send(Err(error))),
        };
        drop(opened.send(Ok(())));
        while let Some(batch) = read.next().await
            && batches.send(batch).await.is_ok()
        {}
    };
    tokio::select! {
        () = read => {}
        () = batches.closed() => {}
    }
}
