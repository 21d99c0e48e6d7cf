//! A session's settings for servers.

use std::time::Duration;

/// How to reach servers. What is left out comes from the environment, as for each cloud's own tools.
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
    /// The profile in `~/.aws`.
    pub s3_profile: Option<String>,
    /// What signs requests to S3.
    pub s3_credentials: Credentials,
    /// The URL of a server that speaks the protocol of Google's store.
    pub gcs_endpoint: Option<String>,
    /// An OAuth access token.
    pub gcs_token: Option<String>,
    /// What signs requests to Google's store.
    pub gcs_credentials: Credentials,
    /// The storage account of `az://` URLs.
    pub azure_account_name: Option<String>,
    /// The URL of that account's blob service.
    pub azure_endpoint: Option<String>,
    /// An account, with its key or a shared access signature.
    pub azure_connection_string: Option<String>,
    /// What signs requests to Azure.
    pub azure_credentials: Credentials,
    /// How long a server may stay silent before a request is tried again.
    pub http_timeout: Option<Duration>,
}

/// What signs requests to a cloud.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Credentials {
    /// What the settings or the environment give, and otherwise nothing.
    #[default]
    Given,
    /// Nothing.
    Anonymous,
    /// The identity of this machine, from the cloud's metadata address. Outside that cloud, asking for that would stall.
    Instance,
}
