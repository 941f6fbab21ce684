//! Parses the API server's audit log.

use std::collections::HashSet;

use serde_json::Value;

/// One request that the API server handled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub user: String,
    pub verb: String,
    /// Includes the subresource, as in `nodepoolpolicies/status`.
    pub resource: String,
    pub name: String,
    pub uri: String,
    pub code: u64,
}

impl Request {
    pub fn is_node_write(&self) -> bool {
        self.resource.starts_with("nodes") && !matches!(&*self.verb, "get" | "list" | "watch")
    }
}

/// A watch is logged when it starts and again when it ends. A request that fails authentication
/// is logged only when its response starts, and any other only when it is complete.
fn is_first_entry(event: &Value) -> bool {
    let is_unauthenticated = event["user"]["username"].is_null();
    let is_logged_at_start = event["verb"] == "watch" || is_unauthenticated;
    is_logged_at_start == (event["stage"] == "ResponseStarted")
}

pub(crate) fn parse(log: &str) -> Vec<Request> {
    let events = log
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok());
    // Kubernetes 1.30 logs the start of a watch twice.
    let mut seen = HashSet::new();
    let first_entries =
        events.filter(|event| is_first_entry(event) && seen.insert(event["auditID"].to_string()));
    first_entries
        .map(|event| {
            let field = |pointer| {
                event
                    .pointer(pointer)
                    .and_then(Value::as_str)
                    .unwrap_or_default()
                    .to_owned()
            };
            Request {
                user: field("/user/username"),
                verb: field("/verb"),
                resource: format!(
                    "{}/{}",
                    field("/objectRef/resource"),
                    field("/objectRef/subresource")
                )
                .trim_end_matches('/')
                .into(),
                name: field("/objectRef/name"),
                uri: field("/requestURI"),
                code: event["responseStatus"]["code"].as_u64().unwrap_or_default(),
            }
        })
        .collect()
}
