//! An endpoint for every AWS service at once, which gives canned replies in order and keeps the requests.

use std::collections::{BTreeMap, VecDeque};
use std::future::{IntoFuture, pending};
use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::handler::Handler;
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde_json::{Value, json};

type Reply = (StatusCode, String);

#[derive(Clone, Default)]
pub struct Server {
    /// `None` is silence.
    replies: Arc<Mutex<VecDeque<Option<Reply>>>>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub fn start(listener: std::net::TcpListener) -> Self {
        listener.set_nonblocking(true).unwrap();
        let (server, listener) = (Self::default(), tokio::net::TcpListener::from_std(listener).unwrap());
        tokio::spawn(axum::serve(listener, answer.with_state(server.clone()).into_make_service()).into_future());
        server
    }

    pub fn reply(&self, status: u16, body: impl ToString) {
        self.replies.lock().unwrap().push_back(Some((status.try_into().unwrap(), body.to_string())));
    }

    /// Never answers the request, and lets the clock leap to the next timer.
    pub fn hang(&self) {
        self.replies.lock().unwrap().push_back(None);
    }

    pub fn ec2(&self, action: &str, xml: &str) {
        self.reply(200, format!("<{action}Response>{xml}</{action}Response>"));
    }

    pub fn ec2_error(&self, status: u16, code: &str, message: &str) {
        let error = format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>");
        self.reply(status, format!("<Response><Errors>{error}</Errors></Response>"));
    }

    /// IAM and STS.
    pub fn query(&self, action: &str, xml: &str) {
        self.ec2(action, &format!("<{action}Result>{xml}</{action}Result>"));
    }

    pub fn query_error(&self, status: u16, code: &str) {
        let error = format!("<Error><Code>{code}</Code><Message>about {code}</Message></Error>");
        self.reply(status, format!("<ErrorResponse>{error}</ErrorResponse>"));
    }

    /// SSM and Pricing.
    pub fn json_error(&self, code: &str) {
        self.reply(400, json!({"__type": code}));
    }

    /// The requests since this was last asked.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    /// The same, which must be exactly `N`.
    pub fn take<const N: usize>(&self) -> [Request; N] {
        self.requests().try_into().unwrap()
    }

    pub fn assert_every_reply_was_used(&self) {
        assert_eq!(*self.replies.lock().unwrap(), []);
    }
}

async fn answer(State(server): State<Server>, head: Parts, body: String) -> Reply {
    server.requests.lock().unwrap().push(Request { head, body });
    let reply = server.replies.lock().unwrap().pop_front();
    match reply {
        Some(Some(reply)) => reply,
        Some(None) => {
            tokio::time::pause();
            pending().await
        }
        None => (StatusCode::IM_A_TEAPOT, "the test expected no more requests".into()),
    }
}

#[derive(Debug)]
pub struct Request {
    pub head: Parts,
    pub body: String,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get(name).map(|value| value.to_str().unwrap())
    }

    /// The access key, region and service of the signature.
    pub fn signed_as(&self) -> [&str; 3] {
        let (_, credential) = self.header("authorization").unwrap().split_once("Credential=").unwrap();
        let parts: Vec<_> = credential.split('/').collect();
        [parts[0], parts[2], parts[3]]
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn form(&self) -> BTreeMap<String, String> {
        form_urlencoded::parse(self.body.as_bytes()).into_owned().collect()
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        self.form().remove(name)
    }

    /// The form is exactly these `name=value` lines, in any order, besides the API's version.
    #[track_caller]
    pub fn assert_form(&self, lines: &str) {
        let mut form = self.form();
        form.remove("Version").unwrap();
        let pairs = lines.trim().lines().map(|line| line.trim().split_once('=').unwrap());
        assert_eq!(form, pairs.map(|(name, value)| (name.into(), value.into())).collect());
    }
}
