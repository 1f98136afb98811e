//! Reads the responses of the outside systems' HTTP APIs.

use std::error::Error;

use reqwest::Response;
use serde::{Deserialize, Deserializer};

#[derive(Debug, PartialEq, Eq)]
pub enum BodyError {
    /// With its [`root_cause`].
    Broken(String),
    TooLarge,
}

/// Only the innermost cause says anything, and the URL may hold what is not to be shown.
pub fn root_cause(error: reqwest::Error) -> String {
    let error: &dyn Error = &error.without_url();
    std::iter::successors(Some(error), |&cause| cause.source()).last().unwrap_or(error).to_string()
}

pub async fn read_body(mut response: Response, max_bytes: usize) -> Result<Vec<u8>, BodyError> {
    let mut bytes = Vec::new();
    while read_on(&mut response, &mut bytes, max_bytes).await? {}
    Ok(bytes)
}

/// Returns whether there was more.
pub(crate) async fn read_on(response: &mut Response, bytes: &mut Vec<u8>, max_bytes: usize) -> Result<bool, BodyError> {
    let chunk = response.chunk().await.map_err(|error| BodyError::Broken(root_cause(error)))?;
    let Some(chunk) = chunk else { return Ok(false) };
    if bytes.len() + chunk.len() > max_bytes {
        return Err(BodyError::TooLarge);
    }
    bytes.extend_from_slice(&chunk);
    Ok(true)
}

/// Go writes an empty list or map as `null`.
pub(crate) fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_body_may_reach_its_limit_and_not_pass_it() {
        for (max_bytes, expected) in [(4, Ok(b"four".to_vec())), (3, Err(BodyError::TooLarge))] {
            assert_eq!(read_body(http::Response::new("four").into(), max_bytes).await, expected);
        }
    }
}
