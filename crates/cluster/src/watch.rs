//! The body of a watch: one JSON event a line.

use std::time::Duration;

use futures::stream::{self, BoxStream};
use futures::{AsyncBufRead, AsyncBufReadExt, Stream, StreamExt};
use serde::Deserialize;
use tenon_actors::ports::{ClusterError, Json, WatchEvent};
use tenon_model::Version;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::error;

/// When the API server is asked to end a watch. It bounds how long a dead connection passes for a quiet cluster.
pub(crate) const SERVER_SECONDS: u32 = 120;
const CLIENT_TIMEOUT: Duration = Duration::from_secs(SERVER_SECONDS as u64 + 15);
/// A watch that is silent for this long has no backlog.
const SILENCE: Duration = Duration::from_millis(1);
const REST: Duration = Duration::from_millis(100);

/// An error is the last item: events may have been lost after it.
pub(crate) fn events(body: impl AsyncBufRead + Send + 'static) -> BoxStream<'static, Result<WatchEvent, ClusterError>> {
    let deadline = Instant::now() + CLIENT_TIMEOUT;
    let next = move |lines: Option<BoxStream<'static, std::io::Result<String>>>| async move {
        let mut lines = lines?;
        let event = match timeout_at(deadline, next_in_batches(&mut lines)).await {
            Ok(line) => line?.map_err(|error| error::broken(&error)).and_then(|line| decode(&line)),
            Err(_) => Err(ClusterError::Unavailable("the API server did not end the watch in time".into())),
        };
        let rest = event.is_ok().then_some(lines);
        Some((event, rest))
    };
    stream::unfold(Some(body.lines().boxed()), next).fuse().boxed()
}

/// Rests once it has caught up, so that a steady trickle is read in batches. Waking for each event costs more than the
/// event does. A backlog, and the first event after a quiet time, are not held up.
async fn next_in_batches<T>(items: &mut (impl Stream<Item = T> + Unpin)) -> Option<T> {
    if let Ok(item) = timeout(SILENCE, items.next()).await {
        return item;
    }
    sleep(REST).await;
    items.next().await
}

#[derive(Deserialize)]
struct Line {
    r#type: Change,
    object: Json,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Change {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

#[derive(Deserialize)]
struct Bookmark {
    metadata: BookmarkMeta,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BookmarkMeta {
    resource_version: Version,
}

fn decode(line: &str) -> Result<WatchEvent, ClusterError> {
    let Line { r#type: change, object } = serde_json::from_str(line).map_err(error::unreadable)?;
    match change {
        Change::Added | Change::Modified => Ok(WatchEvent::Applied(object)),
        Change::Deleted => Ok(WatchEvent::Deleted(object)),
        Change::Bookmark => {
            let bookmark: Bookmark = serde_json::from_str(object.get()).map_err(error::unreadable)?;
            Ok(WatchEvent::Bookmark(bookmark.metadata.resource_version))
        }
        Change::Error => Err(error::from_status(serde_json::from_str(object.get()).map_err(error::unreadable)?)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_trickle_comes_in_batches_and_neither_a_backlog_nor_a_lone_event_waits() {
        let start = Instant::now();
        let arrive = |millis| tokio::time::sleep_until(start + Duration::from_millis(millis));
        let mut items = stream::iter([0, 0, 0, 20, 50, 90, 150, 900]).then(arrive).boxed();
        let mut read_at = Vec::new();
        while next_in_batches(&mut items).await.is_some() {
            read_at.push(start.elapsed().as_millis());
        }
        assert_eq!(read_at, [0, 0, 0, 101, 101, 101, 202, 900]);
    }
}
