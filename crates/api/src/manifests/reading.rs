//! Streams files through the cutter and the finders, and gathers what is wrong with them.

use std::path::{Path, PathBuf};
use std::thread;

use serde_json::value::RawValue;

use super::limits::{MOST_FAULTS_SHOWN, MOST_KEPT_ESSENTIALS, MOST_KEPT_WHOLE, MOST_OBJECTS};
use super::objects::{Finder, Found, Keep};
use super::parallel::InOrder;
use super::pieces::{BATCH, Cutter, Piece};
use super::snapshot::{self, Marker};
use super::{ManifestError, Object, files, patches};

/// Is handed the name of the file and everything in it but faults, in order.
pub trait Sink: FnMut(&str, Found) {}

impl<F: FnMut(&str, Found)> Sink for F {}

pub fn read(paths: &[PathBuf], finder: Finder<'_>, sink: impl Sink) -> Result<(), ManifestError> {
    let mut reading =
        Reading { finder, sink, faults: Vec::new(), objects: 0, bytes: 0, in_snapshot: false, is_over: false };
    for input in paths.iter().flat_map(|path| files::expand(path)) {
        match input {
            _ if reading.is_over => break,
            Ok(path) if files::is_kustomization(&path) => {
                reading.take(&files::name(&path), Ok(patches::unapplied(&path).map(|it| vec![Found::Warning(it)])));
            }
            Ok(path) => reading.read_file(&path),
            Err(fault) => reading.faults.push(fault),
        }
    }
    if reading.faults.is_empty() { Ok(()) } else { Err(ManifestError(reading.faults)) }
}

struct Reading<'a, S> {
    finder: Finder<'a>,
    sink: S,
    faults: Vec<String>,
    objects: usize,
    bytes: usize,
    in_snapshot: bool,
    /// Nothing more is read.
    is_over: bool,
}

impl<S: Sink> Reading<'_, S> {
    fn read_file(&mut self, path: &Path) {
        let source = files::name(path);
        let mut outcome = self.stream(path, &source);
        if std::mem::take(&mut self.in_snapshot) && !self.is_over {
            outcome = outcome.and(Err(snapshot::CUT_SHORT.to_owned()));
        }
        self.faults.extend(outcome.err().map(|fault| format!("{source}: {fault}")));
    }

    fn stream(&mut self, path: &Path, source: &str) -> Result<(), String> {
        let input = files::open(path).map_err(|error| error.to_string())?;
        let mut finder = self.finder;
        let job = |finder: Finder<'_>, pieces: Vec<Piece>| {
            let mut found = Vec::new();
            pieces.iter().for_each(|piece| finder.search(piece, &mut found));
            found
        };
        thread::scope(|scope| {
            let mut jobs = InOrder::new(scope);
            let (mut batch, mut size) = (Vec::new(), 0);
            let outcome = Cutter::cut(input, |piece| {
                if finder.keep == Keep::Essentials && piece.document == 1 && snapshot::begins(&piece.text) {
                    finder.keep = Keep::Verbatim;
                }
                size += piece.text.len();
                batch.push(piece);
                if size > BATCH {
                    let pieces = std::mem::take(&mut batch);
                    size = 0;
                    self.take(source, jobs.start(move || job(finder, pieces)));
                }
                !self.is_over
            });
            self.take(source, jobs.start(move || job(finder, batch)));
            jobs.for_each(|found| self.take(source, Ok(Some(found))));
            outcome
        })
    }

    fn take(&mut self, source: &str, done: std::io::Result<Option<Vec<Found>>>) {
        let all = done.unwrap_or_else(|error| Some(vec![Found::Fault(format!("cannot start a thread: {error}"))]));
        for mut found in all.into_iter().flatten() {
            if self.is_over {
                return;
            }
            if let Found::Known(Object { gap: Some(gap), .. }) = &mut found {
                *gap = format!("{source}: {gap}");
            }
            let last_fault = match found {
                Found::Fault(_) if self.faults.len() >= MOST_FAULTS_SHOWN => Some("and more".to_owned()),
                Found::Fault(fault) => {
                    self.faults.push(format!("{source}: {fault}"));
                    None
                }
                found => self.count(&found).map(|()| (self.sink)(source, found)).err(),
            };
            self.is_over = last_fault.is_some();
            self.faults.extend(last_fault.map(|fault| format!("{source}: {fault}")));
        }
    }

    fn count(&mut self, found: &Found) -> Result<(), String> {
        let is_whole = self.finder.keep == Keep::Whole;
        self.objects += 1;
        match found {
            Found::Known(object) => self.bytes += object.json.len(),
            Found::Other(object) if is_whole => self.bytes += object.to_string().len(),
            Found::Marker(json) => self.pass(json)?,
            _ => {}
        }
        let most = if is_whole { MOST_KEPT_WHOLE } else { MOST_KEPT_ESSENTIALS };
        if self.objects > MOST_OBJECTS {
            Err(format!("the input is over the limit of {MOST_OBJECTS} objects"))
        } else if self.bytes > most {
            Err(format!("what this command keeps of the input is over the limit of {} MiB", most >> 20))
        } else {
            Ok(())
        }
    }

    fn pass(&mut self, marker: &RawValue) -> Result<(), String> {
        let begins = matches!(Marker::read(marker)?, Marker::Snapshot(_));
        match (std::mem::replace(&mut self.in_snapshot, begins), begins) {
            (true, true) => Err(snapshot::CUT_SHORT.to_owned()),
            (false, false) => Err("the snapshot lacks its first line".to_owned()),
            _ => Ok(()),
        }
    }
}
