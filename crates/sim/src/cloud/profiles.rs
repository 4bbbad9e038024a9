//! IAM instance profiles. Every role exists.

use std::collections::BTreeMap;

use tenon_ec2::wire::InstanceProfile;

use super::{Reply, refused};

#[derive(Default)]
pub(crate) struct Profiles(BTreeMap<String, InstanceProfile>);

impl Profiles {
    pub fn all(&self) -> impl Iterator<Item = &InstanceProfile> {
        self.0.values()
    }

    pub(super) fn get(&self, name: &str) -> Option<&InstanceProfile> {
        self.0.get(name)
    }

    pub(super) fn create(&mut self, name: &str, path: &str) -> Reply<()> {
        if self.0.contains_key(name) {
            return Err(refused("EntityAlreadyExists", format!("the instance profile {name} exists")));
        }
        self.0.insert(name.to_owned(), InstanceProfile { name: name.to_owned(), path: path.to_owned(), role: None });
        Ok(())
    }

    pub(super) fn add_role(&mut self, name: &str, role: &str) -> Reply<()> {
        match self.role_of(name)? {
            Some(_) => Err(refused("LimitExceeded", "an instance profile holds one role")),
            empty => {
                *empty = Some(role.to_owned());
                Ok(())
            }
        }
    }

    pub(super) fn remove_role(&mut self, name: &str, role: &str) -> Reply<()> {
        let removed = self.role_of(name)?.take_if(|held| held == role);
        removed.map(drop).ok_or_else(|| refused("NoSuchEntity", format!("{name} does not hold the role {role}")))
    }

    pub(super) fn delete(&mut self, name: &str) -> Reply<()> {
        if self.role_of(name)?.is_some() {
            return Err(refused("DeleteConflict", format!("the instance profile {name} still holds a role")));
        }
        self.0.remove(name);
        Ok(())
    }

    fn role_of(&mut self, name: &str) -> Reply<&mut Option<String>> {
        let role = self.0.get_mut(name).map(|profile| &mut profile.role);
        role.ok_or_else(|| refused("NoSuchEntity", format!("there is no instance profile {name}")))
    }
}
