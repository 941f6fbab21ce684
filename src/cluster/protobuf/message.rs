//! Decodes one protobuf message of a response.

use bytes::Bytes;
use prost::Message;

use crate::cluster::error::Error;

pub fn decode<M: Message + Default>(message: Bytes) -> Result<M, Error> {
    M::decode(message).map_err(Error::invalid_response)
}
