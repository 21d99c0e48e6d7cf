//! Where Google's store is and whose credentials reach it, from a session's settings and as Google's libraries find them.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use object_store::StaticCredentialProvider;
use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder};
use url::Url;

use crate::remote::client::credentials::{
    Connector, Provider, parse_endpoint, path_from, retries, variable, without_credentials,
};
use crate::{Credentials, Network};

const ENDPOINT: &str = "https://storage.googleapis.com";

/// All that a bucket's client is made from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::remote::client) struct Configuration {
    pub(super) bucket: String,
    pub(super) endpoint: Url,
    pub(super) timeout: Duration,
    source: Source,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Source {
    Anonymous,
    Token(String),
    /// Application default credentials. A new login changes the time.
    File {
        path: PathBuf,
        modified: Option<SystemTime>,
        is_named: bool,
    },
    Instance,
}

impl Configuration {
    pub(super) fn new(bucket: &str, network: &Network, timeout: Duration) -> io::Result<Self> {
        let emulator = variable("STORAGE_EMULATOR_HOST").filter(|_| network.gcs_endpoint.is_none());
        let emulator = emulator.map(|host| if host.contains("://") { host } else { format!("http://{host}") });
        let source = match (network.gcs_credentials, &network.gcs_token) {
            (Credentials::Anonymous, _) => Source::Anonymous,
            (Credentials::Instance, _) => Source::Instance,
            (Credentials::Given, Some(token)) => Source::Token(token.clone()),
            // What was meant for Google is not shown to an emulator.
            (Credentials::Given, None) if emulator.is_some() => Source::Anonymous,
            (Credentials::Given, None) => Source::of_environment(),
        };
        let endpoint = network.gcs_endpoint.as_deref().or(emulator.as_deref()).unwrap_or(ENDPOINT);
        Ok(Self { bucket: bucket.to_owned(), endpoint: parse_endpoint("GCS", endpoint)?, timeout, source })
    }

    /// Whether the credentials are those of a login, which nothing named.
    pub(super) fn is_login(&self) -> bool {
        matches!(self.source, Source::File { is_named: false, .. })
    }

    /// What gives and renews the credentials, unless requests are anonymous. It asks through `client`.
    pub(super) fn credentials(&self, client: &reqwest::Client) -> io::Result<Option<Provider<GcpCredential>>> {
        let builder = GoogleCloudStorageBuilder::new().with_bucket_name(&self.bucket).with_retry(retries());
        let builder = builder.with_http_connector(Connector(client.clone()));
        let store = match &self.source {
            Source::Anonymous => return Ok(None),
            Source::Token(token) => {
                let fixed = StaticCredentialProvider::new(GcpCredential { bearer: token.clone() });
                return Ok(Some(Provider::Library(Arc::new(fixed))));
            }
            Source::File { path, .. } => {
                builder.with_application_credentials(path.to_string_lossy()).build().map_err(|error| {
                    let cause = without_credentials(error);
                    io::Error::other(format!("{cause} for '{}'; set gcs_token or gcs_credentials", path.display()))
                })?
            }
            Source::Instance => builder.build().map_err(without_credentials)?,
        };
        Ok(Some(Provider::Library(store.credentials().clone())))
    }
}

impl Source {
    fn of_environment() -> Self {
        if let Some(token) = variable("CLOUDSDK_AUTH_ACCESS_TOKEN") {
            return Self::Token(token);
        }
        let named = variable("GOOGLE_APPLICATION_CREDENTIALS").map(PathBuf::from);
        let is_named = named.is_some();
        let of_login = || {
            let tool =
                path_from("CLOUDSDK_CONFIG", if cfg!(windows) { "AppData/Roaming/gcloud" } else { ".config/gcloud" });
            Some(tool?.join("application_default_credentials.json")).filter(|path| path.is_file())
        };
        named.or_else(of_login).map_or(Self::Anonymous, |path| {
            let modified = path.metadata().and_then(|found| found.modified()).ok();
            Self::File { path, modified, is_named }
        })
    }
}
