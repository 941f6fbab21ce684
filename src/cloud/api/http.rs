//! Sends requests to a cloud's REST API, with a deadline for each attempt and retries.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use http::header::{HeaderMap, RETRY_AFTER};
use http_body_util::{BodyExt, Limited};
use reqwest::{Url, redirect};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::timeout;

use super::error::{Error, Status, describe};

const MAX_ATTEMPTS: u32 = 3;
const INITIAL_RETRY_DELAY: Duration = Duration::from_millis(500);
/// Far more than any cluster needs. It ends a list whose pages go in a circle.
pub const MAX_PAGES: usize = 100;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(30);
const MAX_RESPONSE_BYTES: usize = 16 << 20;

pub struct Http {
    client: reqwest::Client,
    attempt_timeout: Duration,
}

impl Http {
    pub fn new(attempt_timeout: Duration) -> Result<Self, Error> {
        let client = reqwest::Client::builder()
            .user_agent(concat!("poolkeeper/", env!("CARGO_PKG_VERSION")))
            // A redirect could take a token to another server.
            .redirect(redirect::Policy::none())
            .build()
            .map_err(|error| Error::Setup(describe(&error)))?;
        Ok(Self {
            client,
            attempt_timeout,
        })
    }

    /// For the libraries that fetch credentials.
    pub fn client(&self) -> reqwest::Client {
        self.client.clone()
    }

    /// Runs `fetch` with the same deadline and retries as a request.
    pub async fn credentials<T, F>(&self, fetch: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let timed_out = || Error::Credentials {
            cause: format!(
                "no response within {}",
                humantime::format_duration(self.attempt_timeout)
            ),
            is_transient: true,
        };
        self.with_retries(fetch, timed_out).await
    }

    /// `expected` describes `T` in the error message, as in "a list of pools".
    pub async fn get<T: DeserializeOwned>(
        &self,
        url: &Url,
        headers: &HeaderMap,
        expected: &str,
    ) -> Result<T, Error> {
        let timed_out = || Error::Timeout {
            timeout: self.attempt_timeout,
            attempts: MAX_ATTEMPTS,
        };
        let body = self
            .with_retries(|| self.get_once(url, headers), timed_out)
            .await?;
        serde_json::from_slice(&body).map_err(|error| {
            Error::InvalidResponse(format!("the response is not {expected}: {error}"))
        })
    }

    async fn with_retries<T, F>(
        &self,
        attempt: impl Fn() -> F,
        timed_out: impl Fn() -> Error,
    ) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let attempt_with_deadline = || async {
            let result = timeout(self.attempt_timeout, attempt()).await;
            result.unwrap_or_else(|_| Err(timed_out()))
        };
        let backoff = ExponentialBuilder::new()
            .with_min_delay(INITIAL_RETRY_DELAY)
            .with_max_times(MAX_ATTEMPTS as usize - 1)
            .with_jitter();
        attempt_with_deadline
            .retry(backoff)
            .when(Error::is_transient)
            .adjust(|error, delay| match error {
                // There is no delay after the last attempt, whatever the server asks for.
                Error::Status(status) => delay.map(|delay| status.retry_after.unwrap_or(delay)),
                _ => delay,
            })
            .await
    }

    async fn get_once(&self, url: &Url, headers: &HeaderMap) -> Result<bytes::Bytes, Error> {
        let request = self.client.get(url.clone()).headers(headers.clone());
        let response = request
            .send()
            .await
            .map_err(|error| Error::Unreachable(describe(&error.without_url())))?;
        let (head, body) = http::Response::from(response).into_parts();
        let body = Limited::new(body, MAX_RESPONSE_BYTES)
            .collect()
            .await
            .map_err(|error| Error::Unreachable(describe(&*error)))?
            .to_bytes();
        if head.status.is_success() {
            Ok(body)
        } else {
            Err(Error::Status(parse_status(&head, &body)))
        }
    }
}

pub fn parse_url(text: &str) -> Result<Url, Error> {
    Url::parse(text).map_err(|error| Error::Unreachable(error.to_string()))
}

/// Azure sends `{"error": {"code", "message"}}`. AWS sends `{"message"}`, and the code in a header.
/// Google's `error` has the reason in one of its `details`.
fn parse_status(head: &http::response::Parts, body: &[u8]) -> Status {
    let header = |name: &str| head.headers.get(name)?.to_str().ok();
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let error = body.get("error").unwrap_or(&body);
    let aws_reason = header("x-amzn-errortype").and_then(|name| name.split(':').next());
    let mut details = error["details"].as_array().into_iter().flatten();
    let google_reason = details.find_map(|detail| detail["reason"].as_str());
    let reason = aws_reason.or(error["code"].as_str()).or(google_reason);
    let message = error["message"].as_str().or(error["Message"].as_str());
    let retry_seconds = header(RETRY_AFTER.as_str()).and_then(|seconds| seconds.parse().ok());
    Status {
        code: head.status.as_u16(),
        reason: reason.unwrap_or_default().to_owned(),
        message: message.unwrap_or_default().to_owned(),
        retry_after: retry_seconds.map(|seconds| Duration::from_secs(seconds).min(MAX_RETRY_AFTER)),
    }
}
