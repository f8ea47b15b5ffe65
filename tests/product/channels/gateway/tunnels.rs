//! Tunnels. The vendors' programs need their networks, so scripts stand in, and print lines like theirs.

use std::os::unix::fs::PermissionsExt;

use rustix::process::{Pid, kill_process};

use super::{SECTION, Site};
use crate::support::*;

const TOKEN: &str = "tunnel-token-0123456789";

fn site(keys: &str, program: &str, script: &str) -> Site {
    let mut home = Home::new(&format!("{SECTION}[gateway.tunnel]\n{keys}\n"))
        .with_variable("OPENAI_API_KEY", "ours");
    let record = "echo \"$* | $TUNNEL_TOKEN$NGROK_AUTHTOKEN$OPENAI_API_KEY|\" >words; echo $$ >pid";
    home.write(
        program,
        format!("#!/bin/sh\n{record}\n{script}\nexec sleep 600\n"),
    );
    std::fs::set_permissions(home.file(program), PermissionsExt::from_mode(0o755)).unwrap();
    home.variables[0].1 = format!("{}:{}", home.file("").display(), home.variables[0].1);
    Site::of(home)
}

fn pid(site: &Site) -> i32 {
    wait_for(
        || "its pid".into(),
        || {
            std::fs::read_to_string(site.home.file("pid"))
                .ok()?
                .trim()
                .parse()
                .ok()
        },
    )
}

fn await_end(pid: i32) {
    let is_alive = || {
        std::fs::read_to_string(format!("/proc/{pid}/stat"))
            .is_ok_and(|stat| !stat.contains(") Z "))
    };
    until("the tunnel's end", || !is_alive());
}

#[test]
fn each_vendor_is_started_its_own_way_and_its_address_is_admitted() {
    let quick = "echo 'INF Terms: https://www.cloudflare.com/website-terms/ https://api.trycloudflare.com/tunnel' >&2
        echo 'INF |  https://a-b-c.trycloudflare.com   |' >&2";
    let named =
        format!("provider = 'cloudflare'\ntoken = '{TOKEN}'\nurl = 'https://pump.example.org'");
    let serve = "printf 'Available within your tailnet:\\n\\nhttps://pi.tail12.ts.net/\\n|-- proxy %s\\n' $2";
    let ngrok = "echo 'lvl=info msg=\"update available\" url=https://ngrok.com/download'
        echo 'lvl=info msg=\"started tunnel\" obj=tunnels addr=http://localhost:1 url=https://ab12.ngrok-free.app'";
    let custom =
        "provider = 'custom'\ncommand = 'relay --to {host}:{port}'\ndomain = 'relay.example'";
    let banner = "echo 'See https://docs.example/faq. You are at https://x1.relay.example, enjoy'";
    for (keys, program, script, words, host) in [
        (
            "provider = 'cloudflare'",
            "cloudflared",
            quick,
            "--url http://LOCAL | |",
            "a-b-c.trycloudflare.com",
        ),
        (
            &named,
            "cloudflared",
            "",
            "--url http://LOCAL run | TOKEN|",
            "pump.example.org",
        ),
        (
            "provider = 'tailscale'",
            "tailscale",
            serve,
            "serve http://LOCAL",
            "pi.tail12.ts.net",
        ),
        (
            "provider = 'tailscale'\nfunnel = true",
            "tailscale",
            serve,
            "funnel http://LOCAL",
            "pi.tail12.ts.net",
        ),
        (
            &format!("provider = 'ngrok'\ntoken = '{TOKEN}'"),
            "ngrok",
            ngrok,
            "false | TOKEN|",
            "ab12.ngrok-free.app",
        ),
        (custom, "relay", banner, "--to LOCAL", "x1.relay.example"),
    ] {
        let (site, url) = (site(keys, program, script), format!("https://{host}"));
        site.home.await_status(&format!("\"url\":\"{url}\""));
        let pid = pid(&site);
        let words = words.replace("LOCAL", site.url().trim_start_matches("http://"));
        std::fs::read_to_string(site.home.file("words"))
            .unwrap()
            .has(&words.replace("TOKEN", TOKEN));
        site.stranger()
            .with("Host", host)
            .with("Origin", &url)
            .get("/health")
            .is(200);
        site.home.run("gateway pair").exits(0).out.has(&url);
        site.daemon.end(Signal::TERM).exits(0);
        await_end(pid);
    }
}

#[test]
fn a_tunnel_that_dies_is_started_again_and_none_outlives_the_daemon() {
    // The first leaves a process behind that holds its output open.
    let script = "[ -e helper ] || { sleep 600 & echo $! >helper; }; echo https://n$$.ts.net";
    let site = site("provider = 'tailscale'", "tailscale", script);
    let first = pid(&site);
    site.home.await_status(&format!("n{first}.ts.net"));
    let helper = std::fs::read_to_string(site.home.file("helper"))
        .unwrap()
        .trim()
        .parse()
        .unwrap();
    kill_process(Pid::from_raw(first).unwrap(), Signal::KILL).unwrap();
    let second = wait_for(
        || "a second start".into(),
        || Some(pid(&site)).filter(|pid| *pid != first),
    );
    assert_eq!(
        site.home.await_status(&format!("n{second}.ts.net"))["gateway"]["tunnel"]["news"],
        Json::Null
    );
    site.stranger()
        .with("Host", &format!("n{first}.ts.net"))
        .get("/health")
        .is(403);
    await_end(helper);
    site.daemon.end(Signal::KILL);
    await_end(second);
}

#[test]
fn a_failing_tunnel_is_reported_without_its_token_and_the_gateway_still_serves() {
    let script = "echo \"ERROR: authentication failed for $NGROK_AUTHTOKEN\"; echo ERROR:; exit 1";
    let site = site(
        &format!("provider = 'ngrok'\ntoken = '{TOKEN}'"),
        "ngrok",
        script,
    );
    site.home
        .await_status("tunnel is down")
        .has("authentication failed")
        .lacks(TOKEN);
    site.stranger().get("/health").is(200);
    site.daemon
        .end(Signal::TERM)
        .exits(0)
        .err
        .has("tunnel is down")
        .lacks(TOKEN);
    std::fs::remove_file(site.home.file("ngrok")).unwrap();
    site.home.write(
        "config.toml",
        format!("{SECTION}tunnel = {{ provider = 'ngrok', program = './ngrok' }}"),
    );
    site.home.run("doctor").exits(1).out.has("no program");
}
