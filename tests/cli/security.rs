//! Who may reach a server, and do what.

use std::io::{Read, Write};
use std::net::TcpStream;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};

use crate::sandbox::Sandbox;

const RIGHTS: [(&str, &str); 5] = [
    ("advise", "advise --name x"),
    ("observe", "observe history"),
    ("schedule", "rm history"),
    ("monitor", "quotas"),
    ("admin", "admin sizing on"),
];
const TLS: &str = "[tls]\ncertificate = 'localhost.pem'\nkey = 'localhost.key'\n";

/// Writes `<authority>.pem`, and a certificate and a key for each name.
fn issue(sandbox: &Sandbox, authority: &str, names: &[&str]) {
    let mut root = CertificateParams::default();
    root.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    root.distinguished_name.push(rcgen::DnType::CommonName, authority);
    let issuer = CertifiedIssuer::self_signed(root, KeyPair::generate().unwrap()).unwrap();
    sandbox.write(&format!("{authority}.pem"), issuer.pem());
    for name in names {
        let (key, subject) = (KeyPair::generate().unwrap(), [name.to_string(), "127.0.0.1".into()]);
        let certificate = CertificateParams::new(subject).unwrap().signed_by(&key, &issuer).unwrap();
        sandbox.write(&format!("{name}.pem"), certificate.pem());
        sandbox.write(&format!("{name}.key"), key.serialize_pem());
    }
}

/// A client for each right, whose token is in a file of that name.
fn token_clients(sandbox: &Sandbox) -> String {
    let client = |(right, _): (&str, &str)| {
        sandbox.write(right, format!("{right}-0123456789abcdef\n"));
        format!("[[clients]]\nname = '{right}'\ntoken_file = '{right}'\nrights = ['{right}']\n")
    };
    RIGHTS.map(client).concat()
}

#[test]
fn each_right_allows_its_own_calls_and_no_others() {
    let sandbox = Sandbox::with_history(3);
    issue(&sandbox, "ca", &["localhost"]);
    sandbox.write("server.toml", TLS.to_owned() + &token_clients(&sandbox));
    sandbox.write("wrong", "admin-0123456789abcdeg");
    let server = sandbox.serve("--config server.toml --state state");
    for (needed, command) in RIGHTS {
        let command = format!("{command} --server {} --ca ca.pem", server.url);
        for stranger in ["", "--token-file wrong"] {
            assert!(sandbox.exits(1, &format!("{command} {stranger}")).1.contains("Unauthenticated"));
        }
        for (held, _) in RIGHTS {
            let (_, stderr) =
                sandbox.exits((held != needed).into(), &format!("{command} --token-file {held}"));
            assert_eq!(stderr.contains(&format!("lacks the {needed} right")), held != needed, "{stderr}");
        }
    }
    assert!(!server.stderr().contains("0123456789abcde"), "a token is in the log");
}

#[test]
fn a_client_certificate_must_be_known_by_name_and_from_the_right_authority() {
    let sandbox = Sandbox::new();
    issue(&sandbox, "ca", &["localhost", "rm1", "unlisted"]);
    issue(&sandbox, "other-ca", &["rm2"]);
    let client =
        |name| format!("[[clients]]\nname = '{name}'\ncertificate_name = '{name}'\nrights = ['monitor']\n");
    sandbox.write("server.toml", format!("{TLS}client_ca = 'ca.pem'\n{}{}", client("rm1"), client("rm2")));
    let server = sandbox.serve("--config server.toml --state state");
    let status = |ca: &str, name: &str| {
        format!("status --server {} --ca {ca}.pem --cert {name}.pem --key {name}.key", server.url)
    };

    sandbox.run(&status("ca", "rm1"));

    assert!(sandbox.exits(1, &status("ca", "unlisted")).1.contains("Unauthenticated"));
    sandbox.exits(1, &status("ca", "rm2"));
    assert!(sandbox.exits(1, &status("other-ca", "rm1")).1.contains("certificate"));
    let plain = format!("status --server {}", server.url.replace("https", "http"));
    assert!(sandbox.exits(1, &plain).1.contains("say https://"));
}

#[test]
fn the_page_the_metrics_and_job_names_need_their_rights() {
    let sandbox = Sandbox::with_history(10);
    let clients = token_clients(&sandbox);
    sandbox.write("server.toml", clients.replace("['admin']", "['admin', 'monitor']"));
    let server = sandbox.serve("--config server.toml --state state");
    let get = |path: &str, authorization: &str| {
        let (mut socket, mut response) = (TcpStream::connect(&server.url[7..]).unwrap(), String::new());
        write!(socket, "GET {path} HTTP/1.0\r\nAuthorization: {authorization}\r\n\r\n").unwrap();
        socket.read_to_string(&mut response).unwrap();
        response[9..12].to_owned()
    };
    // As a browser sends the user "me" and the password "monitor-0123456789abcdef".
    let basic = "Basic bWU6bW9uaXRvci0wMTIzNDU2Nzg5YWJjZGVm";
    for path in ["/", "/metrics"] {
        let proofs = ["", "Bearer advise-0123456789abcdef", "Bearer monitor-0123456789abcdef", basic];
        assert_eq!(proofs.map(|proof| get(path, proof)), ["401", "403", "200", "200"]);
    }
    let run = |command: &str, token: &str| {
        sandbox.run(&format!("{command} --server {} --token-file {token}", server.url))
    };
    run("observe history", "observe");
    for command in ["quotas --format json", "savings --by job --format json"] {
        assert_eq!(
            ["monitor", "admin"].map(|token| run(command, token).contains("\"name\":\"sort")),
            [false, true]
        );
    }
}

#[test]
fn a_token_that_is_withdrawn_ends_its_stream() {
    let sandbox = Sandbox::with_history(10);
    sandbox.write("server.toml", token_clients(&sandbox));
    let server = sandbox.serve("--config server.toml --state state");
    let mut rm =
        sandbox.start(&format!("rm history --speed 1 --token-file schedule --server {}", server.url));
    server.wait_to_say("a ResourceManager has connected");

    sandbox.write("server.toml", sandbox.read("server.toml").replace("['schedule']", "[]"));
    server.signal("HUP");

    rm.exits(1);
    assert!(rm.stderr().contains("lacks the schedule right"), "{}", rm.stderr());
}

/// `--check` applies the rule without listening.
#[test]
fn listening_beyond_loopback_needs_both_tls_and_clients_or_a_flag() {
    let sandbox = Sandbox::new();
    issue(&sandbox, "ca", &["localhost"]);
    let clients = token_clients(&sandbox);
    let check = "serve --config server.toml --state state --listen 0.0.0.0:0 --check";
    for config in ["", TLS, &clients] {
        sandbox.write("server.toml", config);
        assert!(sandbox.exits(1, check).1.contains("--allow-insecure"));
        sandbox.run(&format!("{check} --allow-insecure"));
    }
    sandbox.write("server.toml", TLS.to_owned() + &clients);
    sandbox.run(check);
}
