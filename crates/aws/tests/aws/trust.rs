//! `AWS_CA_BUNDLE`, against the `openssl` command's TLS server on loopback.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::{env, fs, thread};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tempfile::TempDir;
use tenon_actors::ports::Cloud;
use tenon_aws::AwsCloud;

use crate::scenario::Scenario;

/// A key and a certificate for 127.0.0.1 that it has signed itself.
struct Identity(TempDir);

impl Identity {
    fn new() -> Self {
        let identity = Self(TempDir::new().unwrap());
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out certificate \
            -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
        assert!(identity.openssl(request).status().unwrap().success());
        identity
    }

    fn openssl(&self, arguments: &str) -> Command {
        let mut command = Command::new("openssl");
        command.args(arguments.split_whitespace()).current_dir(&self.0).stderr(Stdio::null());
        command
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.0.path().join(file)).unwrap()
    }

    /// It answers one TerminateInstances.
    fn serve(&self) -> TlsServer {
        let mut command = self.openssl("s_server -accept 127.0.0.1:0 -key key -cert certificate");
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines().map_while(Result::ok);
        let url = lines.find_map(|line| Some(format!("https://{}", line.strip_prefix("ACCEPT ")?))).unwrap();
        let mut replies = process.stdin.take().unwrap();
        thread::spawn(move || {
            let body = "<TerminateInstancesResponse></TerminateInstancesResponse>";
            let reply = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len());
            lines.filter(|line| line.contains("POST /")).for_each(|_| replies.write_all(reply.as_bytes()).unwrap());
        });
        TlsServer { process, url }
    }
}

struct TlsServer {
    process: Child,
    url: String,
}

impl Drop for TlsServer {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn trusting(bundle: &str) -> Scenario {
    Scenario::new().file("bundle", bundle).set("AWS_CA_BUNDLE", "{home}/bundle").without_retries()
}

#[test]
fn a_server_whose_certificate_is_in_the_ca_bundle_is_trusted() {
    let (own, other) = (Identity::new(), Identity::new());
    let bundle = ["# Ours\n".into(), other.read("certificate"), other.read("key"), own.read("certificate")];
    let server = own.serve();
    trusting(&bundle.concat().replace('\n', "\r\n")).set("AWS_ENDPOINT_URL", &server.url).with_cloud(
        async |_, cloud| {
            cloud.terminate_instance("i-1").await.unwrap();
        },
    );
}

#[test]
fn the_ca_bundle_replaces_the_systems_certificates() {
    let (own, other) = (Identity::new(), Identity::new());
    let server = own.serve();
    let scenario = trusting(&other.read("certificate")).set("AWS_ENDPOINT_URL", &server.url);
    scenario.file("system", &own.read("certificate")).set("SSL_CERT_FILE", "{home}/system").with_cloud(
        async |_, cloud| {
            let error = cloud.terminate_instance("i-1").await.unwrap_err();
            assert!(error.message.contains("certificate"), "{error}");
        },
    );
}

/// Starts up with this in the bundle.
async fn start_with(contents: &str) -> Result<(), String> {
    fs::write(env::var("AWS_CA_BUNDLE").unwrap(), contents).unwrap();
    AwsCloud::from_environment().await.map(drop).map_err(|error| error.to_string())
}

#[test]
fn a_ca_bundle_that_cannot_be_used_stops_start_up_with_the_cause() {
    Scenario::new().set("AWS_CA_BUNDLE", "{home}/bundle").run(async |_| {
        let missing = AwsCloud::from_environment().await.err().unwrap().to_string();
        assert!(["AWS_CA_BUNDLE", "/bundle", "No such file"].iter().all(|part| missing.contains(part)), "{missing}");
        let identity = Identity::new();
        let (sound, key) = (identity.read("certificate"), identity.read("key"));
        for (contents, cause) in [
            (String::new(), "no certificate"),
            (key.clone(), "no certificate"),
            (key.replace("PRIVATE KEY", "CERTIFICATE"), "number 1 is damaged"),
            (sound.replacen("MII", "M!I", 1), "number 1 is damaged"),
            (format!("{sound}{}", &sound[..200]), "number 2 is damaged"),
        ] {
            let error = start_with(&contents).await.unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    });
}

#[test]
fn no_damaged_byte_of_a_ca_bundle_causes_a_panic() {
    trusting("").run(async |_| {
        let pem = Identity::new().read("certificate");
        let der = BASE64_STANDARD.decode(pem.lines().filter(|line| !line.starts_with('-')).collect::<String>());
        let (der, mut refused) = (der.unwrap(), 0);
        for (index, bit) in (0..der.len()).flat_map(|index| [(index, 0x01), (index, 0x80)]) {
            let mut damaged = der.clone();
            damaged[index] ^= bit;
            let body = BASE64_STANDARD.encode(damaged);
            let started = start_with(&format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----")).await;
            refused += usize::from(started.is_err());
        }
        assert!((1..der.len()).contains(&refused), "{refused}");
    });
}
