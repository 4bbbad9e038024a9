//! The interruption queue.

use serde_json::json;
use tenon_actors::ports::{Cloud, CloudFailure};
use tenon_ec2::wire::QueueMessage;

use crate::scenario::with_cloud;

#[test]
fn a_queue_is_found_by_name_or_the_error_says_that_it_is_missing() {
    with_cloud(async |server, cloud| {
        server.reply(200, json!({"QueueUrl": "queue-url"}));
        assert_eq!(cloud.queue_url("demo").await.unwrap(), "queue-url");
        let [call] = server.take();
        assert_eq!(call.json(), json!({"QueueName": "demo"}));
        server.json_error("QueueDoesNotExist");
        let error = cloud.queue_url("demo").await.unwrap_err();
        assert_eq!((error.failure, error.code.as_str()), (CloudFailure::Refused, "QueueDoesNotExist"));
    });
}

#[test]
fn messages_come_by_long_poll_and_go_by_receipt() {
    with_cloud(async |server, cloud| {
        let messages = json!([
            {"MessageId": "1", "ReceiptHandle": "a", "Body": "text"},
            {"MessageId": "2", "Body": "no receipt"},
            {"MessageId": "3", "ReceiptHandle": "c"},
        ]);
        server.reply(200, json!({"Messages": messages}));
        server.reply(200, json!({}));
        server.reply(200, json!({}));
        let message = |id: &str, receipt: &str, body: &str| QueueMessage {
            id: id.into(),
            receipt: receipt.into(),
            body: body.into(),
        };
        assert_eq!(cloud.receive_messages("url").await.unwrap(), [message("1", "a", "text"), message("3", "c", "")]);
        assert_eq!(cloud.receive_messages("url").await.unwrap(), []);
        cloud.delete_message("url", "a").await.unwrap();
        let [receive, _, delete] = server.take();
        let expected =
            json!({"QueueUrl": "url", "MaxNumberOfMessages": 10, "WaitTimeSeconds": 20, "VisibilityTimeout": 20});
        assert_eq!((receive.json(), delete.json()), (expected, json!({"QueueUrl": "url", "ReceiptHandle": "a"})));
    });
}
