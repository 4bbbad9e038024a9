//! Instance profiles.

use tenon_actors::ports::{Cloud, CloudFailure};
use tenon_ec2::wire::{InstanceProfile, Tags};

use crate::scenario::with_cloud;

fn profile(name: &str, role: Option<&str>) -> InstanceProfile {
    InstanceProfile { name: name.into(), path: "/karpenter/".into(), role: role.map(Into::into) }
}

fn profile_xml(name: &str, roles: &str) -> String {
    format!("<InstanceProfileName>{name}</InstanceProfileName><Path>/karpenter/</Path><Roles>{roles}</Roles>")
}

#[test]
fn a_profile_is_read_with_its_role() {
    with_cloud(async |server, cloud| {
        let xml = profile_xml("nodes", "<member><RoleName>node-role</RoleName></member>");
        server.query("GetInstanceProfile", &format!("<InstanceProfile>{xml}</InstanceProfile>"));
        assert_eq!(cloud.get_instance_profile("nodes").await, Ok(Some(profile("nodes", Some("node-role")))));
        let [call] = server.take();
        call.assert_form("Action=GetInstanceProfile \n InstanceProfileName=nodes");
    });
}

#[test]
fn a_profile_is_absent_only_when_iam_says_so() {
    with_cloud(async |server, cloud| {
        server.query_error(404, "NoSuchEntity");
        assert_eq!(cloud.get_instance_profile("nodes").await, Ok(None));
        server.query_error(403, "AccessDenied");
        assert_eq!(cloud.get_instance_profile("nodes").await.unwrap_err().failure, CloudFailure::Refused);
        server.query("GetInstanceProfile", "");
        assert_eq!(cloud.get_instance_profile("nodes").await.unwrap_err().failure, CloudFailure::Unavailable);
    });
}

#[test]
fn profiles_are_listed_while_the_reply_is_truncated() {
    with_cloud(async |server, cloud| {
        for (name, more) in [("a", true), ("", true), ("b", false)] {
            let profiles = format!("<InstanceProfiles><member>{}</member></InstanceProfiles>", profile_xml(name, ""));
            let end = format!("<IsTruncated>{more}</IsTruncated><Marker>after-{name}</Marker>");
            server.query("ListInstanceProfiles", &(profiles + &end));
        }
        assert_eq!(
            cloud.list_instance_profiles("/karpenter/").await.unwrap(),
            [profile("a", None), profile("b", None)]
        );
        let [_, second, _] = server.take();
        second.assert_form("Action=ListInstanceProfiles \n PathPrefix=/karpenter/ \n MaxItems=1000 \n Marker=after-a");
    });
}

#[test]
fn a_truncated_listing_with_no_marker_is_an_error() {
    with_cloud(async |server, cloud| {
        server.query("ListInstanceProfiles", "<InstanceProfiles/><IsTruncated>true</IsTruncated>");
        assert_eq!(cloud.list_instance_profiles("/").await.unwrap_err().code, "BadReply");
    });
}

#[test]
fn a_profile_is_created_with_tags_given_a_role_and_taken_apart() {
    with_cloud(async |server, cloud| {
        for action in [
            "CreateInstanceProfile",
            "AddRoleToInstanceProfile",
            "RemoveRoleFromInstanceProfile",
            "DeleteInstanceProfile",
        ] {
            server.query(action, "");
        }
        let tags = Tags::from([("kubernetes.io/cluster/demo".into(), "owned".into()), ("team".into(), String::new())]);
        cloud.create_instance_profile("nodes", "/karpenter/", &tags).await.unwrap();
        cloud.add_role_to_instance_profile("nodes", "node-role").await.unwrap();
        cloud.remove_role_from_instance_profile("nodes", "node-role").await.unwrap();
        cloud.delete_instance_profile("nodes").await.unwrap();

        let [create, add, remove, delete] = server.take();
        create.assert_form(
            "Action=CreateInstanceProfile
             InstanceProfileName=nodes
             Path=/karpenter/
             Tags.member.1.Key=kubernetes.io/cluster/demo
             Tags.member.1.Value=owned
             Tags.member.2.Key=team
             Tags.member.2.Value=",
        );
        add.assert_form("Action=AddRoleToInstanceProfile \n InstanceProfileName=nodes \n RoleName=node-role");
        remove.assert_form("Action=RemoveRoleFromInstanceProfile \n InstanceProfileName=nodes \n RoleName=node-role");
        delete.assert_form("Action=DeleteInstanceProfile \n InstanceProfileName=nodes");
    });
}
