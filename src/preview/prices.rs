//! Where instance types and prices come from: a snapshot, AWS, or the built-in catalogue.

use std::cell::LazyCell;
use std::env;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use clap::Args;
use jiff::Timestamp;
use tenon_actors::Config;
use tenon_actors::ports::{Cloud, CloudFailure, ReadOnly};
use tenon_actors::preview::{Listing, Preview, Scene};
use tenon_ec2::catalogue;
use tenon_ec2::wire::Filter;
use tokio::runtime::{Builder, Runtime};
use tokio::time::timeout;

use super::{output, working};
use crate::source::Recorded;

/// For credentials to load and EC2 to answer one small call.
const FIRST_ANSWER: Duration = Duration::from_secs(5);
const WHOLE_LISTING: Duration = Duration::from_secs(180);
const CREDENTIAL_VARIABLES: [&str; 7] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_PROFILE",
    "AWS_CONFIG_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
];

#[derive(Args)]
#[command(next_help_heading = "Prices")]
pub struct PriceOptions {
    /// Make no call to AWS: use a snapshot's prices, or else the built-in catalogue
    #[arg(long, global = true, conflicts_with = "aws")]
    offline: bool,
    /// Ask AWS, for a snapshot and with instance metadata's credentials too, and fail if it does not answer
    #[arg(long, global = true)]
    aws: bool,
    /// The AWS region [default: that of the cluster's zones, or AWS_REGION, or us-east-1]
    #[arg(long, global = true)]
    region: Option<String>,
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn configured_region() -> Option<String> {
    variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION"))
}

/// Without any, the SDK would try instance metadata, which costs seconds anywhere but on EC2.
fn has_sign_of_credentials() -> bool {
    let has_file = |home: &Path| ["credentials", "config"].iter().any(|name| home.join(".aws").join(name).exists());
    CREDENTIAL_VARIABLES.iter().any(|name| variable(name).is_some())
        || variable("HOME").is_some_and(|home| has_file(home.as_ref()))
}

#[cfg(feature = "aws")]
async fn connect(region: &str) -> anyhow::Result<Arc<dyn Cloud>> {
    Ok(Arc::new(tenon_aws::AwsCloud::in_region(region).await?))
}

#[cfg(not(feature = "aws"))]
async fn connect(_: &str) -> anyhow::Result<Arc<dyn Cloud>> {
    anyhow::bail!("this build has no AWS support")
}

async fn ask_aws(region: &str, config: &Config) -> anyhow::Result<(Listing, ReadOnly<dyn Cloud>)> {
    let cloud = ReadOnly::new(connect(region).await?);
    let nothing = [Filter::new("subnet-id", ["subnet-0"])];
    let answer = timeout(FIRST_ANSWER, cloud.describe_subnets(&nothing)).await;
    match answer.map_err(|_| anyhow!("no credentials or no answer in {} s", FIRST_ANSWER.as_secs()))? {
        // A role that may list instance types need not be allowed to list subnets.
        Err(error) if error.failure == CloudFailure::Unavailable => return Err(error.into()),
        _ => {}
    }
    let listing = timeout(WHOLE_LISTING, Listing::from_aws(&cloud, config, Timestamp::now())).await;
    Ok((listing.map_err(|_| anyhow!("its listings took over {} s", WHOLE_LISTING.as_secs()))??, cloud))
}

impl PriceOptions {
    /// A replay must not depend on whose machine it runs on.
    fn asks_aws(&self, is_replay: bool) -> bool {
        self.aws || (!self.offline && !is_replay && cfg!(feature = "aws") && has_sign_of_credentials())
    }

    fn region(&self, scene: &Scene, recorded: Option<&Recorded>) -> String {
        let given = self.region.clone().or_else(|| recorded?.region.clone());
        let of_cluster = || scene.region().map(|region| region.to_string());
        let configured = || configured_region().filter(|_| recorded.is_none());
        given.or_else(of_cluster).or_else(configured).unwrap_or_else(|| catalogue::REGION.to_owned())
    }

    /// A snapshot's, unless the flags ask for others.
    fn recorded_listing(&self, recorded: Option<&Recorded>) -> anyhow::Result<Option<Listing>> {
        let json = recorded.filter(|_| !self.aws).and_then(|recorded| recorded.cloud.as_ref());
        let listing = json.map(|json| serde_json::from_str::<Listing>(json.get()));
        let listing = listing.transpose().context("cannot read the snapshot's prices")?;
        Ok(listing.filter(|listing| self.region.as_deref().is_none_or(|region| *listing.region() == region)))
    }

    fn try_aws(
        &self,
        runtime: &Runtime,
        region: &str,
        config: &Config,
    ) -> anyhow::Result<Option<(Listing, ReadOnly<dyn Cloud>)>> {
        match working("Asking AWS for instance types and prices", || runtime.block_on(ask_aws(region, config))) {
            Err(error) if !self.aws => {
                output::warn(&format!(
                    "cannot ask AWS, so the built-in catalogue is used (--offline skips this): {error:#}"
                ));
                Ok(None)
            }
            answer => answer.map(Some).context("cannot ask AWS"),
        }
    }

    pub(super) fn preview(&self, scene: Scene, recorded: Option<&Recorded>, config: Config) -> anyhow::Result<Preview> {
        let (runtime, region) = (Builder::new_current_thread().enable_all().build()?, self.region(&scene, recorded));
        let asks_aws = self.asks_aws(recorded.is_some());
        let (asked, cloud) = if asks_aws { self.try_aws(&runtime, &region, &config)?.unzip() } else { (None, None) };
        let listing = asked.or(self.recorded_listing(recorded)?).unwrap_or_else(|| Listing::built_in(&region, &scene));
        let preview =
            runtime.block_on(Preview::new(scene, &listing, cloud.as_ref().map(|it| it as &dyn Cloud), config));
        // A name lookup that has timed out may still be running.
        runtime.shutdown_background();
        Ok(preview)
    }

    /// The region, and AWS's prices if they can be had. The built-in ones need no record.
    pub(super) fn record(
        &self,
        read: impl FnOnce() -> Scene,
        earlier: Option<Recorded>,
        config: &Config,
    ) -> anyhow::Result<Recorded> {
        let (scene, is_replay) = (LazyCell::new(read), earlier.is_some());
        let mut recorded = earlier.unwrap_or_default();
        let configured = || configured_region().filter(|_| !is_replay && scene.region().is_none());
        recorded.region = self.region.clone().or(recorded.region).or_else(configured);
        if self.asks_aws(is_replay) {
            let runtime = Builder::new_current_thread().enable_all().build()?;
            let answer = self.try_aws(&runtime, &self.region(&scene, Some(&recorded)), config);
            runtime.shutdown_background();
            recorded.cloud = answer?.map(|(listing, _)| serde_json::value::to_raw_value(&listing)).transpose()?;
        } else if self.recorded_listing(Some(&recorded))?.is_none() {
            recorded.cloud = None;
        }
        Ok(recorded)
    }
}
