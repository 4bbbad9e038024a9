//! When the collector looks, and what it remembers from one look to the next. Forgetting only delays it.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use tenon_ec2::wire::InstanceProfile;
use tenon_model::after;

use super::suspects::{Survey, Suspects};
use crate::classes::Schedule;
use crate::guard::guard;
use crate::shell::Machine;

/// A new leader has more urgent calls to make.
const FIRST_PASS_AFTER: Duration = Duration::from_secs(10);
const SURVEY_EVERY: Duration = Duration::from_secs(2 * 60);
/// An examination lists every claim and Node, which an instance that is there to stay must not cost in each pass.
const SPARED_FOR: Duration = Duration::from_secs(10 * 60);
const PROFILES_EVERY: Duration = Duration::from_secs(30 * 60);
/// A profile is made before anything names it, and may still be launched with just after it is replaced.
const PROFILE_GRACE: Duration = Duration::from_secs(60 * 60);

/// `None` after a failure.
pub(super) enum Event {
    Surveyed(Option<Survey>),
    /// With the ids of the instances that must stay.
    Examined(Vec<String>),
    UnusedProfiles(Option<Vec<InstanceProfile>>),
}

pub(super) enum Effect {
    Survey,
    Examine(Suspects),
    FindUnusedProfiles,
    DeleteProfiles(Vec<InstanceProfile>),
}

pub(super) struct Collector {
    class_labels: Vec<String>,
    /// A run is a survey and the examination that follows it.
    surveys: Schedule,
    /// By instance id.
    spared_until: BTreeMap<String, Timestamp>,
    /// `None` where IAM cannot be reached.
    profile_surveys: Option<Schedule>,
    /// By profile name.
    unused_since: BTreeMap<String, Timestamp>,
    due: Vec<Effect>,
}

impl Collector {
    pub fn new(class_labels: Vec<String>, reaches_iam: bool, now: Timestamp) -> Self {
        let soon = || Schedule::at(after(now, FIRST_PASS_AFTER));
        let (spared_until, unused_since, due) = Default::default();
        Self { class_labels, surveys: soon(), spared_until, profile_surveys: reaches_iam.then(soon), unused_since, due }
    }

    fn take_survey(&mut self, survey: Option<Survey>, now: Timestamp) {
        let mut suspects = survey.map(|survey| survey.suspects(&self.class_labels, now)).unwrap_or_default();
        self.spared_until.retain(|_, end| now < *end);
        suspects.strays.retain(|stray| !self.spared_until.contains_key(&stray.id));
        match suspects.is_empty() {
            true => self.surveys.repeat_after(SURVEY_EVERY, now),
            false => self.due.push(Effect::Examine(suspects)),
        }
    }

    fn take_unused(&mut self, mut unused: Vec<InstanceProfile>, now: Timestamp) {
        let since = |profile: &InstanceProfile| self.unused_since.get(&profile.name).copied().unwrap_or(now);
        let unused_since = unused.iter().map(|profile| (profile.name.clone(), since(profile))).collect();
        unused.retain(|profile| !guard("collect-profile-after-an-hour") || now >= after(since(profile), PROFILE_GRACE));
        self.unused_since = unused_since;
        if !unused.is_empty() {
            self.due.push(Effect::DeleteProfiles(unused));
        }
    }
}

impl Machine for Collector {
    type Event = Event;
    type Effect = Effect;

    fn handle(&mut self, event: Event, now: Timestamp) {
        match event {
            Event::Surveyed(survey) => self.take_survey(survey, now),
            Event::Examined(spared) => {
                self.spared_until.extend(spared.into_iter().map(|id| (id, after(now, SPARED_FOR))));
                self.surveys.repeat_after(SURVEY_EVERY, now);
            }
            Event::UnusedProfiles(unused) => {
                unused.into_iter().for_each(|unused| self.take_unused(unused, now));
                self.profile_surveys.iter_mut().for_each(|surveys| surveys.repeat_after(PROFILES_EVERY, now));
            }
        }
    }

    fn tells_of_failure(event: &Event) -> bool {
        matches!(event, Event::Surveyed(None) | Event::UnusedProfiles(None))
    }

    fn poll(&mut self, now: Timestamp, effects: &mut Vec<Effect>) -> Option<Timestamp> {
        effects.append(&mut self.due);
        let mut deadline = None;
        if self.surveys.start(now, &mut deadline) {
            effects.push(Effect::Survey);
        }
        if self.profile_surveys.as_mut().is_some_and(|surveys| surveys.start(now, &mut deadline)) {
            effects.push(Effect::FindUnusedProfiles);
        }
        deadline
    }
}
