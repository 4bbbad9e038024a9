//! Runs a test in a child process whose whole environment the test chooses.
//!
//! Setting a variable in a running process needs `unsafe`. So the parent binds the server's port, names it in the
//! variables, and runs the same test again with the listening socket as its standard input.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::process::Command;
use std::{env, fs, thread};

use tempfile::TempDir;
use tenon_aws::AwsCloud;

use crate::server::Server;

const IS_CHILD: &str = "TENON_TEST_CHILD";

/// The `Via` header of a request that came through the proxy.
pub const VIA_PROXY: &str = "1.1 test-proxy";

pub struct Scenario {
    listener: TcpListener,
    home: TempDir,
    variables: BTreeMap<&'static str, String>,
}

/// Runs with static keys in us-east-1.
pub fn with_cloud(test: impl AsyncFnOnce(&Server, AwsCloud)) {
    Scenario::new().with_cloud(test);
}

impl Scenario {
    pub fn new() -> Self {
        let (listener, home) = (TcpListener::bind("127.0.0.1:0").unwrap(), TempDir::new().unwrap());
        Self { listener, home, variables: BTreeMap::new() }
            .set("HOME", "{home}")
            .set("AWS_EC2_METADATA_DISABLED", "true")
            .set("AWS_ENDPOINT_URL", "http://{server}")
            .set("AWS_REGION", "us-east-1")
            .set("AWS_ACCESS_KEY_ID", "static-key")
            .set("AWS_SECRET_ACCESS_KEY", "static-secret")
    }

    /// `{server}` in the value stands for the server's address and port, `{port}` for the port alone, and `{home}` for
    /// the home folder.
    pub fn set(mut self, variable: &'static str, value: &str) -> Self {
        let port = self.listener.local_addr().unwrap().port().to_string();
        let value = value.replace("{home}", self.home.path().to_str().unwrap());
        self.variables.insert(variable, value.replace("{server}", "127.0.0.1:{port}").replace("{port}", &port));
        self
    }

    pub fn unset(mut self, variable: &str) -> Self {
        self.variables.remove(variable);
        self
    }

    pub fn without_retries(self) -> Self {
        self.set("AWS_MAX_ATTEMPTS", "1")
    }

    /// Writes a file in the home folder, for which `{home}` stands.
    pub fn file(self, name: &str, contents: &str) -> Self {
        let home = self.home.path();
        fs::write(home.join(name), contents.replace("{home}", home.to_str().unwrap())).unwrap();
        self
    }

    pub fn without_keys(self) -> Self {
        self.unset("AWS_ACCESS_KEY_ID").unset("AWS_SECRET_ACCESS_KEY")
    }

    /// Replaces the static keys by a token, in the file that the variable names.
    pub fn token_file(self, variable: &'static str, token: &str) -> Self {
        self.without_keys().file("token", token).set(variable, "{home}/token")
    }

    /// Starts a proxy in front of the server, and names it in the variable.
    pub fn proxy(self, variable: &'static str) -> Self {
        let (proxy, server) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.listener.local_addr().unwrap());
        let url = format!("http://{}", proxy.local_addr().unwrap());
        thread::spawn(move || {
            for client in proxy.incoming().flatten() {
                thread::spawn(move || forward(client, server));
            }
        });
        self.set(variable, &url)
    }

    pub fn with_cloud(self, test: impl AsyncFnOnce(&Server, AwsCloud)) {
        self.run(async |server| test(server, AwsCloud::from_environment().await.unwrap()).await);
    }

    pub fn run(self, test: impl AsyncFnOnce(&Server)) {
        if env::var_os(IS_CHILD).is_none() {
            return self.run_child();
        }
        let listener = TcpListener::from(io::stdin().as_fd().try_clone_to_owned().unwrap());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let server = Server::start(listener);
            test(&server).await;
            server.assert_every_reply_was_used();
        });
    }

    fn run_child(self) {
        let output = Command::new(env::current_exe().unwrap())
            .args(["--exact", thread::current().name().unwrap()])
            .env_clear()
            .envs(&self.variables)
            .env(IS_CHILD, "true")
            .stdin(OwnedFd::from(self.listener))
            .output()
            .unwrap();
        let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success() && report.contains(" 1 passed;"), "{report}");
    }
}

/// Passes one request to the server, whatever host it names, and marks it with a `Via` header.
fn forward(mut client: TcpStream, server: SocketAddr) -> io::Result<()> {
    let mut request = BufReader::new(client.try_clone()?);
    let mut request_line = String::new();
    request.read_line(&mut request_line)?;
    let mut upstream = TcpStream::connect(server)?;
    write!(upstream, "{request_line}Via: {VIA_PROXY}\r\nConnection: close\r\n")?;
    let mut reply = upstream.try_clone()?;
    thread::spawn(move || io::copy(&mut request, &mut upstream));
    io::copy(&mut reply, &mut client)?;
    client.shutdown(Shutdown::Both)
}
