//! A real PostgreSQL, with SCRAM and TLS.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::{contract, found, store};
use crate::support::*;

const NOBODY: u32 = 65534;

struct Postgres {
    folder: TempDir,
    port: u16,
    server: Option<Process>,
}

/// Debian keeps the server's programs off the PATH, and they refuse to run as root.
fn program(name: &str) -> Command {
    let versions = fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten();
    let path = versions
        .map(|version| version.path().join("bin").join(name))
        .filter(|path| path.exists())
        .max();
    let mut command = Command::new(path.unwrap_or(name.into()));
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir("/").env("LC_ALL", "C");
    command
}

impl Postgres {
    fn new() -> Self {
        let mut this = Self {
            folder: tempfile::tempdir().unwrap(),
            port: 0,
            server: None,
        };
        let authority = Authority::new("test");
        let (certificate, key) = authority.issue("127.0.0.1");
        for (name, text) in [
            ("password", "p@ss word".into()),
            ("ca.pem", authority.pem()),
            ("cert", certificate),
            ("key", key),
        ] {
            fs::write(this.file(name), text).unwrap();
            fs::set_permissions(this.file(name), fs::Permissions::from_mode(0o600)).unwrap();
        }
        if rustix::process::geteuid().is_root() {
            for name in ["", "password", "cert", "key"].iter() {
                chown(this.file(name), Some(NOBODY), None).unwrap();
            }
        }
        let mut initdb = program("initdb");
        initdb.args([
            "--no-sync",
            "-E",
            "UTF8",
            "-U",
            "pinward",
            "-A",
            "scram-sha-256",
            "--pwfile",
        ]);
        Process::start(initdb.args([this.file("password"), this.file("data")]))
            .finish()
            .exits(0);
        // Try until it starts: another test may take the free port before the server binds it.
        until("PostgreSQL", || {
            this.port = TcpListener::bind("127.0.0.1:0")
                .unwrap()
                .local_addr()
                .unwrap()
                .port();
            this.start()
        });
        this
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn start(&mut self) -> bool {
        let mut command = program("postgres");
        command.arg("-D").arg(self.file("data")).args([
            "-F",
            "-h",
            "127.0.0.1",
            "-k",
            "",
            "-p",
            &self.port.to_string(),
        ]);
        let mut server = Process::start(command.args([
            "--ssl=on",
            "--ssl_cert_file=../cert",
            "--ssl_key_file=../key",
        ]));
        until("its start", || {
            !server.is_running() || server.err().contains("ready to accept")
        });
        self.server = server.is_running().then_some(server);
        self.server.is_some()
    }

    fn stop(&mut self) {
        self.server.take().map(|server| server.end(Signal::INT));
    }

    fn sections(&self, database: &str, more: &str) -> String {
        let url = format!(
            "postgres://pinward:p%40ss%20word@127.0.0.1:{}/{database}",
            self.port
        );
        format!("backend = 'postgres'\n[memory.postgres]\nurl = '{url}'\ntimeout = '60s'\n{more}\n")
    }

    fn node(&self, database: &str, more: &str) -> Home {
        Home::new(&format!("[memory]\n{}", self.sections(database, more)))
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}

#[test]
fn it_keeps_the_contract() {
    let server = Postgres::new();
    contract::check(&server.sections("postgres", ""), true);
    contract::check_vectors(&server.sections(
        "template1",
        &format!("ca_file = {:?}", server.file("ca.pem")),
    ));
}

#[test]
fn nodes_share_notes_through_a_restart_of_the_server_and_faults_are_explained() {
    let mut server = Postgres::new();
    let shed = server.node("postgres", "");
    let house = server
        .node("postgres", "")
        .with_variable("PINWARD_NODE", "house");
    let _daemon = shed.daemon();
    // Both find no tables, and make them at once.
    let stores = [
        shed.start(&["memory", "store", "the basil likes sun"]),
        house.start(&["memory", "store", "the basil likes sun"]),
    ];
    for store in stores {
        drop(store.finish().exits(0));
    }
    assert_eq!(found(&house, "", "basil").len(), 1);

    store(&shed, "--category conversation", "is the door shut?");
    let own = |node: &Home| found(node, "--scope terminal/default", "door").len();
    assert_eq!(
        (own(&shed), own(&house)),
        (1, 0),
        "each node's conversations are its own"
    );

    server.stop();
    shed.run("memory store lost")
        .exits(1)
        .err
        .has("PostgreSQL at")
        .lacks("ss word")
        .lacks("p%40");
    shed.await_status("PostgreSQL at");
    shed.run("set fan 40").exits(0);
    shed.run("doctor").exits(1).out.has("✗ memory");
    until("PostgreSQL", || server.start());
    store(&house, "", "the mint likes shade");
    assert_eq!(
        (
            found(&shed, "", "mint").len(),
            &shed.json("status")["problems"]
        ),
        (1, &json!([]))
    );

    for (database, more, remedy) in [
        ("postgres", "password = 'wrong'", "the password"),
        ("missing", "", "make that database"),
        ("postgres", "tls = true", "ca_file"),
    ] {
        server
            .node(database, more)
            .run("memory list")
            .exits(1)
            .err
            .has(remedy);
    }
    let trusting = server.node("postgres", "tls = true");
    trusting
        .with_variable("SSL_CERT_FILE", server.file("ca.pem").to_str().unwrap())
        .run("memory list")
        .exits(0);
}

#[test]
fn a_server_that_is_not_on_loopback_is_reached_under_tls_unless_that_is_turned_off() {
    let server = Postgres::new();
    // Linux takes this address for the board's own, and Pinward does not.
    let node = |more| {
        Home::new(&format!(
            "[memory]\n{}",
            server
                .sections("postgres", more)
                .replace("127.0.0.1", "0.0.0.0")
        ))
    };
    node("")
        .run("memory store the basil likes sun")
        .exits(1)
        .err
        .has("TLS failed")
        .has("ca_file");
    node("tls = false")
        .run("memory store the basil likes sun")
        .exits(0);
}

#[test]
fn a_daemon_with_little_memory_lists_more_notes_than_it_could_hold() {
    let server = Postgres::new();
    let mut home = server.node("postgres", "");
    store(&home, "", "the basil likes sun");
    let fill = "INSERT INTO pinward_notes (text, source, created, category, scope, archived, terms, digest)
                SELECT 'seedling ' || n || repeat('.', 4000), '', 0, 'core', '', 0, '{seedl}', int8send(n)
                FROM generate_series(1::bigint, 9000) AS n";
    let mut psql = program("psql");
    psql.args([
        "-h",
        "127.0.0.1",
        "-p",
        &server.port.to_string(),
        "-U",
        "pinward",
        "-c",
        fill,
        "postgres",
    ]);
    Process::start(psql.env("PGPASSWORD", "p@ss word"))
        .finish()
        .exits(0);
    home.wrapper = ["prlimit", "--data=33554432"].map(String::from).into();
    let daemon = home.daemon();
    assert_eq!(home.run("memory list").exits(0).out.lines().count(), 9001);
    assert_eq!(found(&home, "--limit 600", "seedling").len(), 600);
    daemon.end(Signal::TERM).exits(0);
}

#[test]
fn a_silent_server_costs_one_wait() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let model = Model::new([say("Hello.")]);
    let url = format!(
        "postgres://pinward@{}/pinward",
        silent.local_addr().unwrap()
    );
    let memory = format!(
        "[memory]\nbackend = 'postgres'\npostgres = {{ url = '{url}', timeout = '300ms' }}\n"
    );
    let home = Home::new(&format!("{}{memory}", model.section("custom")));
    home.ask("how is the basil?")["reply"].has("Hello.");
    silent.set_nonblocking(true).unwrap();
    assert_eq!(silent.incoming().map_while(Result::ok).count(), 1);
}
