//! What the clients of the clouds' APIs share: endpoints, requests with retries, and errors.

mod endpoint;
mod error;
mod http;

pub use self::endpoint::Endpoint;
pub(super) use self::error::{Error, Explanation, Service, Status, describe};
pub(super) use self::http::{Http, MAX_PAGES, parse_url};
