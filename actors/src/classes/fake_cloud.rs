//! Just enough of an account to test single calls against, with failures on demand.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use async_trait::async_trait;
use tenon_ec2::NamedTemplate;
use tenon_ec2::wire::*;
use tenon_model::{Price, Symbol};

use crate::ports::{Cloud, CloudError, CloudFailure, NodeClassKind};

type Reply<T> = Result<T, CloudError>;

#[derive(Default)]
pub struct Account {
    pub calls: Vec<&'static str>,
    /// Each fails the next call of its name, before it has any effect.
    pub failures: Vec<(&'static str, CloudFailure, &'static str)>,
    /// Names and values. A parameter whose name holds the key has that value.
    pub parameters: BTreeMap<&'static str, &'static str>,
    pub profiles: BTreeMap<String, InstanceProfile>,
    pub templates: BTreeMap<String, LaunchTemplate>,
    pub fleets: BTreeMap<String, FleetReply>,
    pub instances: Vec<Instance>,
    pub instances_are_hidden: bool,
    pub zones_out_of_capacity: Vec<&'static str>,
}

#[derive(Default)]
pub struct FakeCloud(Mutex<Account>);

fn refused<T>(code: &str) -> Reply<T> {
    Err(CloudError::new(CloudFailure::Refused, code, "no"))
}

impl FakeCloud {
    pub fn account(&self) -> MutexGuard<'_, Account> {
        self.0.lock().unwrap()
    }

    pub fn count(&self, name: &str) -> usize {
        self.account().calls.iter().filter(|call| **call == name).count()
    }

    fn call(&self, name: &'static str) -> Reply<MutexGuard<'_, Account>> {
        let mut account = self.account();
        account.calls.push(name);
        let Some(index) = account.failures.iter().position(|(call, ..)| *call == name) else { return Ok(account) };
        let (_, failure, code) = account.failures.remove(index);
        Err(CloudError::new(failure, code, "no"))
    }
}

#[async_trait]
impl Cloud for FakeCloud {
    fn supported_node_classes(&self) -> Vec<NodeClassKind> {
        Vec::new()
    }

    fn region(&self) -> &str {
        "us-east-1"
    }

    async fn get_parameter(&self, name: &str) -> Reply<Option<String>> {
        let account = self.call("GetParameter")?;
        Ok(account.parameters.iter().find(|(part, _)| name.contains(*part)).map(|(_, value)| value.to_string()))
    }

    async fn describe_images(&self, _: &[String], filters: &[Filter]) -> Reply<Vec<Image>> {
        let image = |id: &String| Image { id: id.clone(), architecture: "x86_64".into(), ..Image::default() };
        self.call("DescribeImages").map(|_| filters[0].values.iter().map(image).collect())
    }

    async fn get_instance_profile(&self, name: &str) -> Reply<Option<InstanceProfile>> {
        Ok(self.call("GetProfile")?.profiles.get(name).cloned())
    }

    async fn list_instance_profiles(&self, path: &str) -> Reply<Vec<InstanceProfile>> {
        Ok(self.call("ListProfiles")?.profiles.values().filter(|one| one.path.starts_with(path)).cloned().collect())
    }

    async fn create_instance_profile(&self, name: &str, path: &str, _: &Tags) -> Reply<()> {
        let profile = InstanceProfile { name: name.into(), path: path.into(), role: None };
        self.call("CreateProfile")?.profiles.insert(name.into(), profile);
        Ok(())
    }

    async fn add_role_to_instance_profile(&self, profile: &str, role: &str) -> Reply<()> {
        assert_eq!(self.call("AddRole")?.profiles.get_mut(profile).unwrap().role.replace(role.into()), None);
        Ok(())
    }

    async fn remove_role_from_instance_profile(&self, profile: &str, role: &str) -> Reply<()> {
        assert_eq!(self.call("RemoveRole")?.profiles.get_mut(profile).unwrap().role.take().unwrap(), role);
        Ok(())
    }

    async fn delete_instance_profile(&self, name: &str) -> Reply<()> {
        assert_eq!(self.call("DeleteProfile")?.profiles.remove(name).unwrap().role, None);
        Ok(())
    }

    async fn describe_launch_templates(&self, _: &[Filter]) -> Reply<Vec<String>> {
        Ok(self.call("DescribeTemplates")?.templates.keys().cloned().collect())
    }

    async fn create_launch_template(&self, name: &str, template: &LaunchTemplate) -> Reply<()> {
        tokio::task::yield_now().await;
        match self.call("CreateTemplate")?.templates.insert(name.into(), template.clone()) {
            Some(_) => refused("InvalidLaunchTemplateName.AlreadyExistsException"),
            None => Ok(()),
        }
    }

    async fn delete_launch_template(&self, name: &str) -> Reply<()> {
        self.call("DeleteTemplate")?.templates.remove(name);
        Ok(())
    }

    async fn create_fleet(&self, request: &FleetRequest) -> Reply<FleetReply> {
        let mut account = self.call("CreateFleet")?;
        let FleetTemplate { name, image_id, overrides } = &request.templates[0];
        if !account.templates.contains_key(name) {
            return refused("InvalidLaunchTemplateName.NotFoundException");
        }
        if let Some(earlier) = account.fleets.get(&request.client_token) {
            return Ok(earlier.clone());
        }
        let mut reply = FleetReply::default();
        for FleetOverride { instance_type, zone, .. } in overrides.iter().cloned() {
            let choice =
                FleetChoice { instance_type: Some(instance_type.clone()), subnet_id: None, zone: Some(zone.clone()) };
            if account.zones_out_of_capacity.contains(&zone.as_str()) {
                reply.errors.push(FleetError {
                    code: "InsufficientInstanceCapacity".into(),
                    message: "no".into(),
                    choice,
                });
                continue;
            }
            let id = format!("i-{}", account.instances.len());
            reply.instances.push(FleetInstance { id: id.clone(), choice });
            let (capacity_type, image_id, tags) = (request.capacity_type, image_id.clone(), request.tags.clone());
            let (state, (launched_at, network, profile)) = (InstanceState::Alive, Default::default());
            account.instances.push(Instance {
                id,
                instance_type,
                zone,
                zone_id: None,
                capacity_type,
                reservation_id: None,
                partition: None,
                image_id,
                state,
                tags,
                launched_at,
                network,
                profile,
            });
            break;
        }
        account.fleets.insert(request.client_token.clone(), reply.clone());
        Ok(reply)
    }

    async fn describe_instances(&self, filters: &[Filter]) -> Reply<Vec<Instance>> {
        let account = self.call("DescribeInstances")?;
        let key = filters[0].name.strip_prefix("tag:").unwrap();
        let is_listed =
            |one: &&Instance| !account.instances_are_hidden && one.tags.get(key) == filters[0].values.first();
        Ok(account.instances.iter().filter(is_listed).cloned().collect())
    }

    async fn describe_cluster(&self, _: &str) -> Reply<EksCluster> {
        refused("Unexpected")
    }

    async fn describe_instance_types(&self) -> Reply<Vec<InstanceShape>> {
        refused("Unexpected")
    }

    async fn describe_offerings(&self) -> Reply<Vec<ZoneOffering>> {
        refused("Unexpected")
    }

    async fn on_demand_prices(&self) -> Reply<Vec<(Symbol, Price)>> {
        refused("Unexpected")
    }

    async fn spot_prices(&self) -> Reply<Vec<SpotPrice>> {
        refused("Unexpected")
    }

    async fn describe_subnets(&self, _: &[Filter]) -> Reply<Vec<Subnet>> {
        refused("Unexpected")
    }

    async fn describe_security_groups(&self, _: &[Filter]) -> Reply<Vec<SecurityGroup>> {
        refused("Unexpected")
    }

    async fn describe_reservations(&self, _: &ReservationQuery) -> Reply<Vec<Reservation>> {
        refused("Unexpected")
    }

    async fn describe_placement_group(&self, _: &GroupSelector) -> Reply<Option<PlacementGroup>> {
        refused("Unexpected")
    }

    async fn zonal_shifts(&self, _: &str) -> Reply<Vec<ZonalShift>> {
        refused("Unexpected")
    }

    async fn dry_run_fleet(&self, _: &FleetRequest) -> Reply<()> {
        refused("Unexpected")
    }

    async fn dry_run_instance(&self, _: &NamedTemplate, _: &FleetOverride) -> Reply<()> {
        refused("Unexpected")
    }

    async fn describe_instance_status(&self, _: &[Filter]) -> Reply<Vec<InstanceStatus>> {
        refused("Unexpected")
    }

    async fn create_tags(&self, _: &str, _: &Tags) -> Reply<()> {
        refused("Unexpected")
    }

    async fn queue_url(&self, _: &str) -> Reply<String> {
        refused("Unexpected")
    }

    async fn receive_messages(&self, _: &str) -> Reply<Vec<QueueMessage>> {
        refused("Unexpected")
    }

    async fn delete_message(&self, _: &str, _: &str) -> Reply<()> {
        refused("Unexpected")
    }

    async fn terminate_instance(&self, _: &str) -> Reply<()> {
        refused("Unexpected")
    }
}
