//! What can happen to the account behind the controller's back.

use std::time::Duration;

use tenon_ec2::catalogue::ZONES;
use tenon_ec2::tags::CLIENT_TOKEN;
use tenon_ec2::wire::{ScheduledEvent, ZonalShift};
use tenon_model::{CapacityType, keys};

use super::{Health, Instance, StatusCheck};
use crate::{Machines, Simulation};

impl Simulation {
    /// Only these instance types are listed and launched from now on. Instances of other types keep running.
    pub fn narrow_catalogue(&self, instance_types: &[&str]) {
        self.account.state().types_on_sale = Some(instance_types.iter().map(|name| (*name).into()).collect());
    }

    /// EKS gives an IPv6 range for Services from now on.
    pub fn use_ipv6(&self) {
        self.account.state().is_ipv6 = true;
    }

    /// Nothing fails in a shifted zone: it is only reported.
    pub fn set_zonal_shifts(&self, shifts: impl IntoIterator<Item = ZonalShift>) {
        self.account.state().shifts = shifts.into_iter().collect();
    }

    /// An instance younger than `lag` is in no listing, and cannot be found to be tagged or terminated.
    pub fn set_listing_lag(&self, lag: Duration) {
        self.account.state().instances.listing_lag = lag;
    }

    /// The check fails from now on, though the Node does not notice. `false` if there is no such instance.
    pub fn fail_status_check(&self, instance_id: &str, check: StatusCheck) -> bool {
        let now = self.now();
        self.change_health(instance_id, |health| health.failures.push((check, now)))
    }

    pub fn pass_status_checks(&self, instance_id: &str) {
        self.change_health(instance_id, |health| health.failures.clear());
    }

    /// `code` is such as `instance-retirement`. `false` if there is no such instance.
    pub fn schedule_event(&self, instance_id: &str, code: &str) -> bool {
        let event = ScheduledEvent { code: code.to_owned(), description: "The host needs maintenance".to_owned() };
        self.change_health(instance_id, |health| health.event = Some(event))
    }

    /// The event stays listed, as it does in EC2.
    pub fn complete_event(&self, instance_id: &str) {
        self.change_health(instance_id, |health| {
            health.event.iter_mut().for_each(|event| event.description.insert_str(0, "[Completed] "));
        });
    }

    fn change_health(&self, instance_id: &str, change: impl FnOnce(&mut Health)) -> bool {
        let mut state = self.account.state();
        let exists = state.instances.with_id(instance_id).is_ok();
        if exists {
            change(state.health.entry(instance_id.to_owned()).or_default());
        }
        exists
    }

    /// Starts an instance that has the cluster's tags and no claim. It boots as the newest instance did, so it can
    /// join only if there has been one.
    pub fn leak_instance(&self, joins: bool) -> Instance {
        let (model, launched_at) = (self.instances().pop(), self.now());
        let mut state = self.account.state();
        let (id, node_name) = (state.instances.new_id(), state.instances.free_node_name());
        let client_token = format!("leaked-{id}");
        let owner = format!("kubernetes.io/cluster/{}", Self::CLUSTER);
        let tags = [
            (owner.as_str(), "owned"),
            ("eks:eks-cluster-name", Self::CLUSTER),
            (keys::NODE_POOL, "default"),
            (keys::NODE_CLASS, "default"),
            (CLIENT_TOKEN, &client_token),
        ];
        let mut instance = Instance {
            id,
            instance_type: "m5.large".into(),
            zone: ZONES[0].0.into(),
            capacity_type: CapacityType::OnDemand,
            image_id: String::new(),
            tags: tags.map(|(key, value)| (key.to_owned(), value.to_owned())).into(),
            client_token,
            node_name,
            launched_at,
            stopped_at: None,
            template: None,
            machines: Machines { joins, ..state.machines.clone() },
        };
        if let Some(Instance { instance_type, zone, image_id, template, .. }) = model {
            instance = Instance { instance_type, zone, image_id, template, ..instance };
        }
        state.instances.start(instance.clone());
        instance
    }

    pub fn remove_tag(&self, instance_id: &str, key: &str) {
        if let Ok(instance) = self.account.state().instances.with_id(instance_id) {
            instance.tags.remove(key);
        }
    }

    /// Every image name, tag and SSM parameter now gives a new AMI.
    pub fn release_images(&self) {
        self.account.state().discovery.image_edition += 1;
    }

    /// Selectors by tag now find other subnets, in the same zones.
    pub fn replace_subnets(&self) {
        self.account.state().discovery.subnet_edition += 1;
    }

    /// Selectors by tag or name now find other security groups.
    pub fn replace_security_groups(&self) {
        self.account.state().discovery.group_edition += 1;
    }
}
