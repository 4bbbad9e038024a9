//! Reports every call of an SDK client, and each of its attempts.

use std::time::{Duration, Instant};

use aws_sdk_ec2::config::interceptors::{
    BeforeSerializationInterceptorContextRef, BeforeTransmitInterceptorContextRef, FinalizerInterceptorContextRef,
};
use aws_sdk_ec2::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_ec2::error::BoxError;
use aws_smithy_runtime_api::client::orchestrator::Metadata;
use aws_smithy_types::config_bag::{Storable, StoreReplace};
use tenon_actors::metrics::{AwsRequest, Metrics};

/// The same client of this SDK crate, but reporting to `metrics`.
macro_rules! metered {
    ($sdk:ident, $client:expr, $metrics:expr) => {
        $sdk::Client::from_conf(
            $client.config().to_builder().interceptor($crate::meter::Meter($metrics.clone())).build(),
        )
    };
}
pub(crate) use metered;

#[derive(Debug)]
pub(crate) struct Meter(pub Metrics);

#[derive(Clone, Debug)]
struct Call {
    began: Instant,
    attempt_began: Instant,
    attempts: Vec<(u16, Duration)>,
}

impl Storable for Call {
    type Storer = StoreReplace<Self>;
}

impl Intercept for Meter {
    fn name(&self) -> &'static str {
        "Meter"
    }

    fn read_before_execution(
        &self,
        _: &BeforeSerializationInterceptorContextRef<'_>,
        state: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let now = Instant::now();
        state.interceptor_state().store_put(Call { began: now, attempt_began: now, attempts: Vec::new() });
        Ok(())
    }

    fn read_before_attempt(
        &self,
        _: &BeforeTransmitInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        state: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        if let Some(call) = state.get_mut::<Call>() {
            call.attempt_began = Instant::now();
        }
        Ok(())
    }

    fn read_after_attempt(
        &self,
        attempt: &FinalizerInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        state: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        if let Some(call) = state.get_mut::<Call>() {
            let status = attempt.response().map_or(0, |response| response.status().as_u16());
            call.attempts.push((status, call.attempt_began.elapsed()));
        }
        Ok(())
    }

    fn read_after_execution(
        &self,
        _: &FinalizerInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        state: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        if let Some((Call { began, attempts, .. }, operation)) = state.load::<Call>().zip(state.load::<Metadata>()) {
            let (service, action) = (operation.service(), operation.name());
            self.0.note_aws_request(AwsRequest { service, action, attempts, took: began.elapsed() });
        }
        Ok(())
    }
}
