//! The EventBridge events that the interruption queue carries.

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoticeKind {
    SpotInterruption,
    RebalanceAdvice,
    ScheduledChange,
    Stopping,
    Terminating,
    ReservationInterruption,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub kind: NoticeKind,
    /// The queue serves a whole account, so most are other people's.
    pub instances: Vec<String>,
}

impl Notice {
    /// `None` for junk, and for events that ask nothing of Tenon.
    pub fn parse(body: &str) -> Option<Self> {
        let event: Value = serde_json::from_str(body).ok()?;
        let detail = &event["detail"];
        let kind = match (event["version"].as_str()?, event["source"].as_str()?, event["detail-type"].as_str()?) {
            ("0", "aws.ec2", "EC2 Spot Instance Interruption Warning") => NoticeKind::SpotInterruption,
            ("0", "aws.ec2", "EC2 Instance Rebalance Recommendation") => NoticeKind::RebalanceAdvice,
            ("0", "aws.ec2", "EC2 Capacity Reservation Instance Interruption Warning") => {
                NoticeKind::ReservationInterruption
            }
            ("0", "aws.ec2", "EC2 Instance State-change Notification") => match detail["state"].as_str()? {
                "stopping" | "stopped" => NoticeKind::Stopping,
                "shutting-down" | "terminated" => NoticeKind::Terminating,
                _ => return None,
            },
            ("0", "aws.health", "AWS Health Event")
                if detail["service"] == "EC2" && detail["eventTypeCategory"] == "scheduledChange" =>
            {
                NoticeKind::ScheduledChange
            }
            _ => return None,
        };
        let ids = match kind {
            NoticeKind::ScheduledChange => {
                detail["affectedEntities"].as_array()?.iter().map(|entity| &entity["entityValue"]).collect()
            }
            _ => vec![&detail["instance-id"]],
        };
        Some(Self { kind, instances: ids.into_iter().filter_map(Value::as_str).map(str::to_owned).collect() })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::NoticeKind::*;
    use super::*;

    fn parse(source: &str, kind: &str, detail: Value) -> Option<Notice> {
        Notice::parse(&json!({"version": "0", "source": source, "detail-type": kind, "detail": detail}).to_string())
    }

    #[test]
    fn each_event_about_one_instance_has_its_kind() {
        for (name, state, kind) in [
            ("EC2 Spot Instance Interruption Warning", "", Some(SpotInterruption)),
            ("EC2 Instance Rebalance Recommendation", "", Some(RebalanceAdvice)),
            ("EC2 Capacity Reservation Instance Interruption Warning", "", Some(ReservationInterruption)),
            ("EC2 Instance State-change Notification", "stopping", Some(Stopping)),
            ("EC2 Instance State-change Notification", "stopped", Some(Stopping)),
            ("EC2 Instance State-change Notification", "shutting-down", Some(Terminating)),
            ("EC2 Instance State-change Notification", "terminated", Some(Terminating)),
            ("EC2 Instance State-change Notification", "running", None),
            ("EC2 Something New", "", None),
        ] {
            let detail = json!({"instance-id": "i-1", "state": state});
            let expected = kind.map(|kind| Notice { kind, instances: vec!["i-1".into()] });
            assert_eq!(parse("aws.ec2", name, detail.clone()), expected, "{name} {state}");
            assert_eq!(parse("example.com", name, detail), None, "{name} {state}");
        }
    }

    #[test]
    fn only_a_scheduled_change_to_ec2_counts_among_health_events() {
        let health = |service: &str, category: &str| {
            let entities = json!([{"entityValue": "i-1"}, {}, {"entityValue": "i-2"}]);
            let detail = json!({"service": service, "eventTypeCategory": category, "affectedEntities": entities});
            parse("aws.health", "AWS Health Event", detail).map(|notice| notice.instances)
        };
        assert_eq!(health("EC2", "scheduledChange"), Some(vec!["i-1".into(), "i-2".into()]));
        assert_eq!((health("RDS", "scheduledChange"), health("EC2", "issue")), (None, None));
    }

    #[test]
    fn junk_is_no_notice() {
        for body in ["", "not json", "[]", "7", "{}", r#"{"version":0}"#, &"[".repeat(100_000)] {
            assert_eq!(Notice::parse(body), None);
        }
    }
}
