//! The body of a watch: one JSON event a line.

use std::time::Duration;

use futures::stream::{self, BoxStream};
use futures::{AsyncBufRead, AsyncBufReadExt, StreamExt};
use serde::Deserialize;
use tenon_actors::ports::{ClusterError, Json, WatchEvent};
use tenon_model::Version;
use tokio::time::{Instant, timeout_at};

use crate::batches::in_batches;
use crate::error;

/// When the API server is asked to end a watch. It bounds how long a dead connection passes for a quiet cluster.
pub(crate) const SERVER_SECONDS: u32 = 120;
const CLIENT_TIMEOUT: Duration = Duration::from_secs(SERVER_SECONDS as u64 + 15);

pub(crate) type Batch = Vec<Result<WatchEvent, ClusterError>>;

/// An error is the last item: events may have been lost after it.
pub(crate) fn batches<R: Future<Output = ()> + Send + 'static>(
    body: impl AsyncBufRead + Send + 'static,
    sleep: fn(Duration) -> R,
) -> BoxStream<'static, Batch> {
    let deadline = Instant::now() + CLIENT_TIMEOUT;
    let next = move |lines: Option<BoxStream<'static, std::io::Result<String>>>| async move {
        let mut lines = lines?;
        let event = match timeout_at(deadline, lines.next()).await {
            Ok(line) => line?.map_err(|error| error::broken(&error)).and_then(|line| decode(&line)),
            Err(_) => Err(ClusterError::Unavailable("the API server did not end the watch in time".into())),
        };
        let rest = event.is_ok().then_some(lines);
        Some((event, rest))
    };
    in_batches(stream::unfold(Some(body.lines().boxed()), next).boxed(), sleep).fuse().boxed()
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
