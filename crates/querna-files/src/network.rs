//! A session's settings for servers.

use std::time::Duration;

/// How to reach servers. What is left out comes from the `AWS_` variables of the environment.
///
/// It holds secrets, and so has no `Debug`.
#[derive(Clone, Default)]
pub struct Network {
    /// The URL of a server that speaks S3's protocol.
    pub s3_endpoint: Option<String>,
    /// The region of the buckets.
    pub s3_region: Option<String>,
    /// The public half of a key. With either half here, the environment's key and token are not used.
    pub s3_access_key_id: Option<String>,
    /// The secret half.
    pub s3_secret_access_key: Option<String>,
    /// The token that goes with a temporary key.
    pub s3_session_token: Option<String>,
    /// What signs requests.
    pub s3_credentials: Credentials,
    /// How long a server may stay silent before a request is tried again.
    pub http_timeout: Option<Duration>,
}

/// What signs requests to S3.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Credentials {
    /// What the settings or the environment give, and otherwise nothing.
    #[default]
    Given,
    /// Nothing.
    Anonymous,
    /// The role of this EC2 instance. Anywhere else, asking for that would stall.
    Instance,
}
