//! Reading definitions from the GKE API, with a mock server.

use serde_json::json;
use testbed::{Outcome, Scratch};

use super::advise::{advise, finding_codes, without_input_flags};
use super::fixtures::{GKE_CLUSTER, gke_cluster, gke_pool, with_field};
use super::mock_api::{MockApi, Response, google_error};
use crate::harness::{offline, policy};

const SPEC: &str = "labels: {workload: gpu}, taints: [{key: a, value: b, effect: NoSchedule}], cloud: {gke: {config: {spot: true}}}";

fn cluster_response() -> Response {
    Response::Json(200, gke_cluster("live", &[gke_pool()]))
}

fn advise_from_api(server: &MockApi, flags: &str) -> Outcome {
    let files = Scratch::default();
    files.write("policy.yaml", policy("p", &format!("pools: ['*'], {SPEC}")));
    offline(&files, "advise -f policy.yaml -o json")
        .words(&server.gke_flags())
        .words(flags)
        .run()
}

#[test]
fn the_api_gives_the_same_advice_as_a_file_with_one_request() {
    let gpu = json!([{"acceleratorCount": "1", "acceleratorType": "nvidia-l4", "gpuDriverInstallationConfig": {"gpuDriverVersion": "LATEST"}}]);
    let pool = with_field(gke_pool(), "config.accelerators", gpu);
    let pool = with_field(
        pool,
        "config.workloadMetadataConfig.mode",
        json!("GKE_METADATA"),
    );
    let pool = with_field(pool, "autoscaling.locationPolicy", json!("ANY"));
    let cluster = gke_cluster("live", &[pool]);
    // The API may send an enum as its number.
    let with_enum_numbers = cluster
        .to_string()
        .replace(r#""NO_SCHEDULE""#, "1")
        .replace(r#""ANY""#, "2");
    let server = MockApi::start([Response::Json(200, with_enum_numbers.parse().unwrap())]);

    let outcome = advise_from_api(&server, "")
        .exits(1)
        .stdout_has("gpu-driver-version=latest");
    let from_file = advise(&cluster, SPEC).stdout;
    assert_eq!(
        without_input_flags(&outcome.stdout),
        without_input_flags(&from_file)
    );
    let [request] = &server.requests()[..] else {
        panic!("{:?}", server.requests())
    };
    assert!(
        request.starts_with(&format!("GET /v1/{GKE_CLUSTER}?")),
        "{request}"
    );
    assert!(!request.contains("authorization"), "{request}");
}

#[test]
fn a_cluster_without_pools_is_a_warning_and_any_other_object_is_an_error() {
    let server = MockApi::start([Response::Json(200, json!({"name": "live"}))]);
    let outcome = advise_from_api(&server, "")
        .exits(0)
        .stderr_has("list no pool");
    assert_eq!(finding_codes(&outcome), ["no-match"]);

    for other in [
        json!({"hello": "from a proxy"}),
        json!({"name": "live", "nodePools": {}}),
    ] {
        server.set_responses([Response::Json(200, other)]);
        advise_from_api(&server, "")
            .exits(2)
            .stderr_has("not a GKE cluster");
    }
}

#[test]
fn the_cluster_flag_is_rejected_when_only_the_api_is_read() {
    let server = MockApi::start([cluster_response()]);
    advise_from_api(&server, "--cluster test")
        .exits(2)
        .stderr_has("--cluster chooses among --definitions");
    assert!(server.requests().is_empty());
}

#[test]
fn a_permanent_error_suggests_a_fix_and_is_not_retried() {
    for (code, status, hint) in [
        (
            401,
            "UNAUTHENTICATED",
            "gcloud auth application-default login",
        ),
        (403, "PERMISSION_DENIED", "container.clusters.get"),
        (404, "NOT_FOUND", "gcloud container clusters list"),
    ] {
        let server = MockApi::start([google_error(code, status)]);
        let outcome = advise_from_api(&server, "")
            .exits(2)
            .stderr_has(hint)
            .stderr_has(GKE_CLUSTER)
            .stderr_has("message from the server");
        assert!(outcome.json()["error"].is_string());
        assert_eq!(server.requests().len(), 1);
    }
}

#[test]
fn a_429_is_retried_until_it_succeeds() {
    let server = MockApi::start([google_error(429, "RESOURCE_EXHAUSTED"), cluster_response()]);
    advise_from_api(&server, "")
        .exits(1)
        .stdout_has("replace-pool");
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_persistent_500_fails_after_three_attempts() {
    let server = MockApi::start([google_error(500, "INTERNAL")]);
    advise_from_api(&server, "")
        .exits(2)
        .stderr_has("failed (500)");
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_timeout_is_retried_and_a_persistent_one_fails() {
    let server = MockApi::start([Response::Hang, cluster_response()]);
    advise_from_api(&server, "--request-timeout 2s")
        .exits(1)
        .stdout_has("replace-pool");
    server.set_responses([Response::Hang]);
    advise_from_api(&server, "--request-timeout 300ms")
        .exits(2)
        .stderr_has("did not respond within 300ms");
}

#[test]
fn application_default_credentials_are_sent() {
    let token = json!({"access_token": "test-token", "token_type": "Bearer", "expires_in": 3600});
    let token_server = MockApi::start([Response::Json(200, token)]);
    let server = MockApi::start([cluster_response()]);
    let files = Scratch::default();
    let user = json!({"type": "authorized_user", "client_id": "a", "client_secret": "b", "refresh_token": "c", "token_uri": token_server.url});
    let credentials = files.write("user.json", user.to_string());
    let run = || {
        offline(&files, "advise -f -")
            .env("GOOGLE_APPLICATION_CREDENTIALS", &credentials)
            .env("POOLKEEPER_GKE", GKE_CLUSTER)
            .env("POOLKEEPER_GKE_ENDPOINT", &server.url)
            .stdin(policy("p", "pools: [gpu], labels: {team: ml}"))
            .run()
    };
    run().exits(0).stdout_has("No findings.");
    assert!(server.requests()[0].contains("authorization: Bearer test-token"));

    token_server.set_responses([Response::Json(400, json!({"error": "invalid_grant"}))]);
    run().exits(2).stderr_has("cannot get Google credentials");
}

#[test]
fn a_malformed_cluster_path_is_rejected_before_any_request() {
    let server = MockApi::start([cluster_response()]);
    let flags = server.gke_flags().replace(GKE_CLUSTER, "live");
    offline(&Scratch::default(), "advise")
        .words(&flags)
        .run()
        .exits(2)
        .stderr_has("projects/PROJECT/");
    assert_eq!(server.requests().len(), 0);
}

#[test]
fn a_400_or_403_names_its_real_cause() {
    let no_quota_project = "The API requires a quota project, which is not set by default.";
    for (code, reason, message, hint) in [
        (400, "", "Location x does not exist.", "the location and"),
        (403, "ACCESS_TOKEN_SCOPE_INSUFFICIENT", "", "OAuth scope"),
        (403, "", "insufficient authentication scopes", "OAuth scope"),
        (403, "USER_PROJECT_DENIED", "", "serviceusage.services.use"),
        (
            403,
            "SERVICE_DISABLED",
            no_quota_project,
            "no quota project",
        ),
        (403, "SERVICE_DISABLED", "", "gcloud services enable"),
        (403, "BILLING_DISABLED", "", "billing is not enabled"),
        (403, "SECURITY_POLICY_VIOLATED", "", "VPC Service Controls"),
        (403, "CONSUMER_INVALID", "", "gcloud projects list"),
    ] {
        let info = json!({"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": reason});
        let error = json!({"code": code, "message": message, "details": [info]});
        let server = MockApi::start([Response::Json(code, json!({"error": error}))]);
        let stderr = advise_from_api(&server, "")
            .exits(2)
            .stderr_has(hint)
            .stderr;
        assert!(!stderr.contains("clusterViewer"), "{stderr}");
        assert!(!stderr.contains("try again"), "{stderr}");
    }
}
