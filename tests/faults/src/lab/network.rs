//! A star: each host is a network namespace, and the clients' namespace routes between them. So one
//! set of rules can part any hosts, while the clients still reach all.

use std::fmt::{self, Write};
use std::fs;

use anyhow::{Context, Result};

use super::run;

const PEER_PORT: u16 = 7002;
const CLIENT_PORT: u16 = 10002;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Host(pub usize);

/// Also the name of its namespace, and of the link that leads there.
impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "host{}", self.0)
    }
}

impl Host {
    fn ip(self) -> String {
        format!("10.77.{}.2", self.0)
    }

    pub fn peer_address(self) -> String {
        format!("{}:{PEER_PORT}", self.ip())
    }

    pub fn client_address(self) -> String {
        format!("{}:{CLIENT_PORT}", self.ip())
    }
}

/// What no longer gets from one host to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    Packets,
    /// Its own calls. It still answers those of the other.
    Calls,
    /// Its answers, each of which breaks its connection. The calls have arrived by then.
    Answers,
    /// Likewise, but only some in each second, so that connections are made and broken again.
    SomeAnswers,
}

pub struct Network(());

impl Network {
    pub async fn build(hosts: usize) -> Result<Self> {
        fs::write("/proc/sys/net/ipv4/ip_forward", "1")?;
        for host in (0..hosts).map(Host) {
            let (ip, router) = (host.ip(), format!("10.77.{}.1", host.0));
            let outside = format!(
                "netns add {host}
                 link add name {host} up type veth peer name eth0 netns {host}
                 address add {router}/24 dev {host}\n"
            );
            let inside = format!(
                "link set lo up
                 link set eth0 up
                 address add {ip}/24 dev eth0
                 route add default via {router}\n"
            );
            run(&["ip", "-batch", "-"], &outside).await?;
            run(&["ip", "-netns", &host.to_string(), "-batch", "-"], &inside).await?;
        }
        Ok(Self(()))
    }

    /// Makes all these cuts at once, each from the first host to the second.
    pub async fn cut(&self, cut: Cut, ways: &[(Host, Host)]) -> Result<()> {
        const RESET: &str = "reject with tcp reset";
        let rule = match cut {
            Cut::Packets => "drop".to_owned(),
            Cut::Calls => format!("tcp dport {PEER_PORT} drop"),
            Cut::Answers => format!("tcp sport {PEER_PORT} {RESET}"),
            Cut::SomeAnswers => {
                format!(
                    "tcp sport {PEER_PORT} tcp flags psh limit rate 15/second burst 1 packets {RESET}"
                )
            }
        };
        let mut rules =
            "table ip lab { chain cuts { type filter hook forward priority 0\n".to_owned();
        for (from, to) in ways {
            writeln!(rules, "ip saddr {} ip daddr {} {rule}", from.ip(), to.ip())?;
        }
        run(&["nft", "--file", "-"], &(rules + "}\n}\n")).await
    }

    pub async fn mend(&self) -> Result<()> {
        run(&["nft", "flush", "ruleset"], "").await
    }

    /// Lets 2 MB a second through to `host`.
    pub async fn throttle(&self, host: Host) -> Result<()> {
        let shape =
            format!("qdisc add dev {host} root tbf rate 16mbit burst 128kb latency 100ms\n");
        run(&["tc", "-batch", "-"], &shape).await
    }

    pub async fn unthrottle(&self, host: Host) -> Result<()> {
        run(&["tc", "qdisc", "delete", "dev", &host.to_string(), "root"], "").await
    }

    pub fn bytes_sent_to(host: Host) -> Result<u64> {
        const SENT_BYTES_COLUMN: usize = 8;
        let (links, label) = (fs::read_to_string("/proc/net/dev")?, format!("{host}:"));
        let counters = links.lines().find_map(|line| line.trim_start().strip_prefix(&label));
        let sent = counters.and_then(|it| it.split_whitespace().nth(SENT_BYTES_COLUMN));
        Ok(sent.context("no such link")?.parse()?)
    }
}
