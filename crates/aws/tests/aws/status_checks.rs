//! DescribeInstanceStatus.

use tenon_actors::ports::{Cloud, CloudFailure};
use tenon_ec2::wire::{Filter, InstanceStatus, ScheduledEvent};

use crate::scenario::with_cloud;

fn check(name: &str, summary: &str, detail: &str, minute: u32) -> String {
    let since = format!("<impairedSince>2026-08-01T10:{minute:02}:00.000Z</impairedSince>");
    let details = format!("<details><item><name>reachability</name><status>{detail}</status>{since}</item></details>");
    format!("<{name}><status>{summary}</status>{details}</{name}>")
}

fn page(items: &[(&str, String)], next_token: &str) -> String {
    let item = |(id, xml): &(&str, String)| format!("<item><instanceId>{id}</instanceId>{xml}</item>");
    let items: String = items.iter().map(item).collect();
    format!("<instanceStatusSet>{items}</instanceStatusSet><nextToken>{next_token}</nextToken>")
}

#[test]
fn an_instance_is_impaired_since_its_instance_or_system_check_first_failed() {
    with_cloud(async |server, cloud| {
        let failed = |name, minute| check(name, "impaired", "failed", minute);
        let first = [("i-1", failed("instanceStatus", 7)), ("i-2", failed("systemStatus", 8))];
        let second = [
            ("i-3", failed("instanceStatus", 9) + &failed("systemStatus", 5)),
            ("i-4", failed("attachedEbsStatus", 1)),
            ("i-5", check("instanceStatus", "ok", "passed", 1)),
            ("i-6", check("systemStatus", "impaired", "insufficient-data", 1)),
            ("i-7", "<systemStatus><status>impaired</status></systemStatus>".into()),
            ("", failed("instanceStatus", 1)),
        ];
        server.ec2("DescribeInstanceStatus", &page(&first, "2"));
        server.ec2("DescribeInstanceStatus", &page(&second, ""));
        let found = cloud.describe_instance_status(&[Filter::new("system-status.status", ["impaired"])]).await.unwrap();
        let minute = |status: &InstanceStatus| status.impaired_since.map(|since| since.as_second() / 60 % 60);
        assert_eq!(found.iter().map(minute).collect::<Vec<_>>(), [Some(7), Some(8), Some(5), None, None, None, None]);
        let [_, second] = server.take();
        second.assert_form(
            "Action=DescribeInstanceStatus
             MaxResults=1000
             NextToken=2
             Filter.1.Name=system-status.status
             Filter.1.Value.1=impaired",
        );
    });
}

#[test]
fn scheduled_events_keep_their_descriptions_and_codes_that_are_new() {
    with_cloud(async |server, cloud| {
        let events = "<eventsSet>
            <item><code>instance-stop</code><description>[Completed] Degraded hardware</description></item>
            <item><code>instance-nap</code></item></eventsSet>";
        server.ec2("DescribeInstanceStatus", &page(&[("i-1", events.into())], ""));
        let events = [("instance-stop", "[Completed] Degraded hardware"), ("instance-nap", "")]
            .map(|(code, description)| ScheduledEvent { code: code.into(), description: description.into() });
        let expected = InstanceStatus { id: "i-1".into(), impaired_since: None, events: events.into() };
        assert_eq!(cloud.describe_instance_status(&[]).await.unwrap(), [expected]);
    });
}

#[test]
fn a_policy_that_lacks_the_call_is_a_refusal() {
    with_cloud(async |server, cloud| {
        server.ec2_error(403, "UnauthorizedOperation", "no");
        let error = cloud.describe_instance_status(&[]).await.unwrap_err();
        assert_eq!((error.failure, error.code.as_str()), (CloudFailure::Refused, "UnauthorizedOperation"));
    });
}
