//! Measures `migration` and a guard decision against the least that they have to do, which is to list
//! the nodes and the pods.

use std::time::Instant;

use prost::Message;
use serde::Deserialize;
use serde_json::{Value, json};
use testbed::{Client, Cluster, NODES, Outcome};

use crate::contender::{POOLKEEPER, as_audited_user, turn_order};
use crate::cost::{Cost, under_time};
use crate::fixture::{POLICY_FILE, policy};
use crate::floor::PROTOBUF;
use crate::pods::populate;
use crate::report::Report;
use crate::samples::Samples;
use crate::settings::Settings;

struct Case {
    subject: &'static str,
    nodes: usize,
    pods: usize,
    arguments: &'static str,
    /// Whether the command gets the nodes as protobuf, which costs the server less.
    lists_nodes_as_protobuf: bool,
    /// How many times the time of the listing it may take.
    limit: f64,
    /// Asserts that the command did all of its work.
    check: fn(&Outcome),
}

pub fn measure_migration(settings: &Settings, report: &mut Report) {
    let [nodes, _] = settings.sizes();
    let case = Case {
        subject: "`migration`",
        nodes,
        pods: nodes * 30,
        arguments: "migration blue --to green -o json",
        lists_nodes_as_protobuf: false,
        limit: 2.0,
        check: |outcome| {
            assert_eq!(outcome.findings("unchecked"), [Value::Null; 0]);
            let has_packed = !outcome.findings("no-room").is_empty();
            assert!(has_packed, "the packing did not run");
        },
    };
    measure(&case, &Cluster::fresh(), settings, report);
}

/// The edit taints both pools, so the guard has to name every Deployment.
pub fn measure_guard(settings: &Settings, report: &mut Report) {
    let [_, nodes] = settings.sizes();
    let cluster = Cluster::fresh();
    let taints = json!([{"key": "dedicated", "effect": "NoSchedule"}]);
    let spec = json!({"pools": ["blue", "green"], "taints": taints});
    cluster.files.write(POLICY_FILE, policy("all", spec));
    let case = Case {
        subject: "a guard decision",
        nodes,
        pods: nodes * 10,
        arguments: "drift --guard -f policies -o json",
        lists_nodes_as_protobuf: true,
        limit: 1.5,
        check: |outcome| {
            let objects = &outcome.finding("impact")["objects"];
            assert!(objects.to_string().contains("Deployment default/app-0"));
        },
    };
    measure(&case, &cluster, settings, report);
}

fn measure(case: &Case, cluster: &Cluster, settings: &Settings, report: &mut Report) {
    let Case { nodes, pods, .. } = *case;
    let subject = format!("{} at {nodes} nodes and {pods} pods", case.subject);
    eprintln!("{subject}");
    if settings.sections.len() == 1 {
        report.describe_server(cluster);
    }
    populate(cluster.admin(), nodes, pods);

    let [mut listing, mut seconds, mut peak] = <[Samples; 3]>::default();
    for turn in turn_order(2, settings.repeats) {
        if turn == 0 {
            let started = Instant::now();
            download(cluster.admin(), NODES, case.lists_nodes_as_protobuf);
            download(cluster.admin(), "/api/v1/pods", false);
            listing.0.push(started.elapsed().as_secs_f64());
            continue;
        }
        let program = under_time(POOLKEEPER, &cluster.files).words(case.arguments);
        let (cost, outcome) = Cost::measure(as_audited_user(cluster, program), &cluster.files);
        let outcome = outcome.exits(1);
        assert_eq!(outcome.json()["summary"]["nodes"], nodes);
        (case.check)(&outcome);
        seconds.0.push(cost.seconds);
        peak.0.push(cost.peak_mib);
    }
    let measure = format!("{subject}, against listing them");
    report.paired_ratio(&measure, [&seconds, &listing], "s", case.limit);
    report.memory(&subject, peak.max(), 64.0);
}

#[derive(Message)]
struct Envelope {
    #[prost(message, required, tag = "2")]
    raw: Page,
}

#[derive(Deserialize, Message)]
struct Page {
    #[prost(message, required, tag = "1")]
    metadata: Position,
}

#[derive(Deserialize, Message)]
struct Position {
    #[serde(default, rename = "continue")]
    #[prost(string, tag = "3")]
    token: String,
}

fn download(client: &Client, path: &str, as_protobuf: bool) {
    let accept = if as_protobuf {
        PROTOBUF
    } else {
        "application/json"
    };
    let mut token = String::new();
    loop {
        let request = client.request("GET", &format!("{path}?limit=500&continue={token}"));
        let response = request.header("Accept", accept).send().unwrap();
        let body = response.error_for_status().unwrap().bytes().unwrap();
        let page = if as_protobuf {
            Envelope::decode(body.strip_prefix(b"k8s\0").unwrap())
                .unwrap()
                .raw
        } else {
            serde_json::from_slice(&body).unwrap()
        };
        token = page.metadata.token;
        if token.is_empty() {
            return;
        }
    }
}
