//! Decodes Kubernetes' protobuf encoding, which is used for nodes. Most of a node is its list of
//! images, and in protobuf that is skipped by its length.
//!
//! The messages declare only the fields that are needed. Their numbers are from the `generated.proto`
//! files of k8s.io/api and k8s.io/apimachinery, where they never change. A string is declared as bytes,
//! because the server stores invalid UTF-8, and one such node must not fail a whole list.

mod message;
mod node;
mod recent;
#[cfg(test)]
mod tests;

use bytes::{Buf, Bytes, BytesMut};
use prost::Message;

use self::message::decode;
pub(super) use self::node::node;
use super::collection::{ListPosition, Page};
use super::error::{Error, ErrorResponse};
use super::watch_frame::Frame;

pub(super) const MEDIA_TYPE: &str = "application/vnd.kubernetes.protobuf";
const MAGIC: &[u8] = b"k8s\0";
/// A watch's frame starts with its length, as a big-endian number of this size.
const LENGTH_BYTES: usize = 4;

/// Decodes one kind of object from its message.
pub type Decoder<T> = fn(Bytes) -> Result<T, Error>;

/// `runtime.Unknown`, which wraps every response.
#[derive(Message)]
struct Envelope {
    #[prost(bytes = "bytes", tag = "2")]
    raw: Bytes,
}

#[derive(Message)]
struct List {
    #[prost(message, required, tag = "1")]
    metadata: ListMeta,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    items: Vec<Bytes>,
}

#[derive(Message)]
struct ListMeta {
    #[prost(string, tag = "2")]
    resource_version: String,
    #[prost(string, tag = "3")]
    continue_token: String,
}

#[derive(Message)]
struct Status {
    #[prost(bytes = "bytes", tag = "3")]
    message: Bytes,
    #[prost(int32, tag = "6")]
    code: i32,
}

#[derive(Message)]
struct WatchEvent {
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(message, required, tag = "2")]
    object: RawExtension,
}

#[derive(Message)]
struct RawExtension {
    #[prost(bytes = "bytes", tag = "1")]
    raw: Bytes,
}

#[derive(Message)]
struct Bookmark {
    #[prost(message, required, tag = "1")]
    metadata: BookmarkMeta,
}

#[derive(Message)]
struct BookmarkMeta {
    #[prost(string, tag = "6")]
    resource_version: String,
}

pub(super) fn object<T>(response: Bytes, decoder: Decoder<T>) -> Result<T, Error> {
    if !response.starts_with(MAGIC) {
        return Err(Error::invalid_response("it is not Kubernetes' protobuf"));
    }
    decoder(decode::<Envelope>(response.slice(MAGIC.len()..))?.raw)
}

pub(super) fn page<T>(response: Bytes, decoder: Decoder<T>) -> Result<Page<T>, Error> {
    let List { metadata, items } = object(response, decode)?;
    // A list that was cut short between two fields would otherwise pass for an empty one.
    if metadata.resource_version.is_empty() {
        return Err(Error::invalid_response("the list has no resourceVersion"));
    }
    Ok(Page {
        items: items.into_iter().map(decoder).collect::<Result<_, _>>()?,
        metadata: ListPosition {
            resource_version: metadata.resource_version,
            continue_token: metadata.continue_token,
        },
    })
}

pub(super) fn error(response: Bytes) -> Result<ErrorResponse, Error> {
    let status: Status = object(response, decode)?;
    Ok(ErrorResponse {
        code: status.code.try_into().unwrap_or_default(),
        message: String::from_utf8_lossy(&status.message).into_owned(),
    })
}

/// Removes the first frame of a watch from `buffer`, if all of it has arrived.
pub(super) fn split_frame(buffer: &mut BytesMut) -> Option<Bytes> {
    let length = u32::from_be_bytes(*buffer.first_chunk::<LENGTH_BYTES>()?) as usize;
    (buffer.len() - LENGTH_BYTES >= length).then(|| {
        buffer.advance(LENGTH_BYTES);
        buffer.split_to(length).freeze()
    })
}

pub(super) fn frame<T>(frame: Bytes, decoder: Decoder<T>) -> Result<Frame<T>, Error> {
    let event: WatchEvent = decode(frame)?;
    let raw = event.object.raw;
    Ok(match event.kind.as_str() {
        "ADDED" => Frame::Added(object(raw, decoder)?),
        "MODIFIED" => Frame::Modified(object(raw, decoder)?),
        "DELETED" => Frame::Deleted(object(raw, decoder)?),
        "BOOKMARK" => Frame::Bookmark {
            metadata: ListPosition {
                resource_version: object(raw, decode::<Bookmark>)?.metadata.resource_version,
                ..ListPosition::default()
            },
        },
        "ERROR" => Frame::Error(error(raw)?),
        other => {
            return Err(Error::invalid_response(format!(
                "{other:?} is not a type of watch event"
            )));
        }
    })
}

/// Decodes the bytes as every kind of response, none of which may panic.
#[cfg(feature = "fuzzing")]
pub fn fuzz(bytes: &[u8]) {
    let response = Bytes::copy_from_slice(bytes);
    let _ = node(response.clone());
    let _ = page(response.clone(), node);
    let _ = error(response);
    let mut stream = BytesMut::from(bytes);
    while let Some(bytes) = split_frame(&mut stream) {
        let _ = frame(bytes, node);
    }
}
