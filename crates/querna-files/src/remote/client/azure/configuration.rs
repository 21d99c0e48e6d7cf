//! Where a container is and whose credentials reach it, from a session's settings and as Azure's tools find them.

use std::io;
use std::time::Duration;

use object_store::azure::{AzureCredential, MicrosoftAzureBuilder};
use serde_json::Value;
use url::Url;

use crate::address::{AZURE_SUFFIXES, Container, invalid};
use crate::remote::client::credentials::{
    Connector, Lease, Program, Provider, parse_endpoint, path_from, retries, shell, variable, without_credentials,
};
use crate::{Credentials, Network};

/// The tool hands out a token only while that has five minutes left.
const LOGIN_LEASE: Duration = Duration::from_secs(4 * 60);

/// All that a container's client is made from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::remote::client) struct Configuration {
    pub(super) account: String,
    /// That of the container.
    pub(super) url: Url,
    pub(super) timeout: Duration,
    source: Source,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Source {
    Anonymous,
    /// A kind of credentials and its settings, by the names that `object_store` gives them.
    Library(&'static str, Vec<(&'static str, String)>),
    /// That of `az login`.
    Login,
}

/// The account that the user has set up. Its endpoint, key and signature serve no other.
#[derive(Default)]
struct Account {
    name: Option<String>,
    endpoint: Option<String>,
    suffix: Option<String>,
    key: Option<String>,
    signature: Option<String>,
}

impl Account {
    fn find(network: &Network) -> io::Result<Self> {
        let first = |names: &[&str]| names.iter().find_map(|name| variable(name));
        let connection =
            network.azure_connection_string.clone().or_else(|| variable("AZURE_STORAGE_CONNECTION_STRING"));
        let mut account = match connection {
            Some(text) => Self::parse(&text)?,
            None => Self {
                name: first(&["AZURE_STORAGE_ACCOUNT", "AZURE_STORAGE_ACCOUNT_NAME"]),
                endpoint: first(&["AZURE_STORAGE_SERVICE_ENDPOINT"]),
                suffix: None,
                key: first(&["AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCOUNT_KEY"]),
                signature: first(&["AZURE_STORAGE_SAS_TOKEN"]),
            },
        };
        if let Some(name) = &network.azure_account_name {
            account = if account.name.as_ref().is_none_or(|own| own == name) { account } else { Self::default() };
            account.name = Some(name.clone());
        }
        account.endpoint = network.azure_endpoint.clone().or(account.endpoint);
        Ok(account)
    }

    /// Reads `AccountName=a;AccountKey=b` and its like.
    fn parse(connection: &str) -> io::Result<Self> {
        let mut account = Self::default();
        for pair in connection.split(';').map(str::trim).filter(|pair| !pair.is_empty()) {
            let (name, value) =
                pair.split_once('=').ok_or_else(|| invalid("a connection string holds name=value; pairs"))?;
            *match &*name.to_ascii_lowercase() {
                "accountname" => &mut account.name,
                "accountkey" => &mut account.key,
                "blobendpoint" => &mut account.endpoint,
                "endpointsuffix" => &mut account.suffix,
                "sharedaccesssignature" => &mut account.signature,
                "usedevelopmentstorage" => {
                    return Err(invalid(
                        "UseDevelopmentStorage is not supported; give the emulator's whole connection string",
                    ));
                }
                _ => continue,
            } = Some(value.to_owned());
        }
        // One with a signature names its account only in its endpoint.
        if let (None, Some(endpoint)) = (&account.name, &account.endpoint) {
            let url = parse_endpoint("Azure", endpoint)?;
            let in_path = url.path_segments().and_then(|mut parts| parts.next()).filter(|part| !part.is_empty());
            account.name = in_path.or_else(|| url.domain()?.split('.').next()).map(str::to_owned);
        }
        Ok(account)
    }

    fn credentials(&self) -> Option<Source> {
        let key = self.key.clone().map(|key| Source::Library("access_key", vec![("access_key", key)]));
        key.or_else(|| Some(Source::Library("sas_token", vec![("sas_token", self.signature.clone()?)])))
    }
}

impl Configuration {
    pub(super) fn new(container: Container, network: &Network, timeout: Duration) -> io::Result<Self> {
        Self::of(container, Account::find(network)?, network.azure_credentials, timeout)
    }

    fn of(container: Container, own: Account, credentials: Credentials, timeout: Duration) -> io::Result<Self> {
        let account = container.account.map(|(name, _)| name).or(own.name.as_deref()).map(str::to_owned);
        let account = account.ok_or_else(|| {
            invalid("the storage account is not known; set azure_account_name, or write abfss://container@account.dfs.core.windows.net/")
        })?;
        if account.is_empty() || !account.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Err(invalid("the name of a storage account has letters and digits"));
        }
        let own_suffix = own.suffix.as_deref().unwrap_or(AZURE_SUFFIXES[0]);
        let suffix = container.account.map_or(own_suffix, |(_, suffix)| suffix);
        // Another of Azure's clouds may have an account of the same name.
        let is_own = own.name.as_ref() == Some(&account) && (own.endpoint.is_some() || suffix == own_suffix);
        let endpoint = own.endpoint.clone().filter(|_| is_own || own.name.is_none());
        let endpoint = endpoint.unwrap_or_else(|| format!("{account}.blob.{suffix}"));
        let source = match credentials {
            Credentials::Anonymous => Source::Anonymous,
            Credentials::Instance => {
                let names = [("client_id", "AZURE_CLIENT_ID"), ("msi_endpoint", "IDENTITY_ENDPOINT")];
                Source::Library("managed_identity", given(&names))
            }
            Credentials::Given => own
                .credentials()
                .filter(|_| is_own)
                .unwrap_or_else(|| if suffix == own_suffix { Source::of_identity() } else { Source::Anonymous }),
        };
        let url = parse_endpoint("Azure", &format!("{}/{}", endpoint.trim_end_matches('/'), container.name))?;
        Ok(Self { account, url, timeout, source })
    }

    /// Whether the credentials are not the account's own, so that its tenant may not know them.
    pub(super) fn is_identity(&self) -> bool {
        !matches!(self.source, Source::Anonymous | Source::Library("access_key" | "sas_token", _))
    }

    /// What gives and renews the credentials, unless requests are anonymous. It asks through `client`.
    pub(super) fn credentials(&self, client: &reqwest::Client) -> io::Result<Option<Provider<AzureCredential>>> {
        let (kind, settings) = match &self.source {
            Source::Anonymous => return Ok(None),
            Source::Login => {
                const LINE: &str = "az account get-access-token --output json --resource https://storage.azure.com/";
                return Ok(Some(Provider::Program(Program::new(format!("`{LINE}`"), || shell(LINE), login_token))));
            }
            Source::Library(kind, settings) => (kind, settings),
        };
        let mut builder = MicrosoftAzureBuilder::new().with_account(&self.account).with_container_name("any");
        builder = builder.with_http_connector(Connector(client.clone())).with_retry(retries());
        for (name, value) in settings.iter().map(|(name, value)| (*name, &**value)).chain([("credential_type", *kind)])
        {
            builder = builder.with_config(name.parse().map_err(without_credentials)?, value);
        }
        // The library's words would quote a part of the key.
        let store = builder.build().map_err(|_| invalid(&format!("Azure's credentials ({kind}) are malformed")))?;
        Ok(Some(Provider::Library(store.credentials().clone())))
    }
}

/// The settings whose variables are there.
fn given(names: &[(&'static str, &str)]) -> Vec<(&'static str, String)> {
    names.iter().filter_map(|(setting, name)| Some((*setting, variable(name)?))).collect()
}

impl Source {
    /// A service principal, a workload's identity or the user's login, in the order of Azure's libraries.
    fn of_identity() -> Self {
        let proofs = [
            ("client_secret", ("client_secret", "AZURE_CLIENT_SECRET")),
            ("workload_identity", ("federated_token_file", "AZURE_FEDERATED_TOKEN_FILE")),
        ];
        for (kind, proof) in proofs {
            let needed = [("client_id", "AZURE_CLIENT_ID"), ("tenant_id", "AZURE_TENANT_ID"), proof];
            let settings = given(&needed);
            if settings.len() == needed.len() {
                return Self::Library(kind, [settings, given(&[("authority_host", "AZURE_AUTHORITY_HOST")])].concat());
            }
        }
        let logins = path_from("AZURE_CONFIG_DIR", ".azure").map(|tool| tool.join("azureProfile.json"));
        let logins = logins.and_then(|path| std::fs::read_to_string(path).ok());
        if logins.is_some_and(|logins| logins.contains("tenantId")) { Self::Login } else { Self::Anonymous }
    }
}

fn login_token(document: &Value) -> Option<Lease<AzureCredential>> {
    Some((AzureCredential::BearerToken(document["accessToken"].as_str()?.to_owned()), LOGIN_LEASE))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_goes_only_to_its_own_account() {
        let reach = |connection: &str, account| {
            let (container, own) = (Container { name: "c", account }, Account::parse(connection).unwrap());
            let found = Configuration::of(container, own, Credentials::Given, Duration::ZERO).unwrap();
            (found.url.to_string(), matches!(found.source, Source::Library("sas_token", _)))
        };
        let [public, china, _] = AZURE_SUFFIXES;
        let by_endpoint = "BlobEndpoint=https://own.example/;SharedAccessSignature=sv=1&sig=a%3D";
        assert_eq!(reach(by_endpoint, None), ("https://own.example/c".into(), true));
        assert_eq!(reach(by_endpoint, Some(("own", public))), ("https://own.example/c".into(), true));
        assert_eq!(reach(by_endpoint, Some(("b", public))), ("https://b.blob.core.windows.net/c".into(), false));
        let by_name = "AccountName=own; SharedAccessSignature=sig=a;";
        assert_eq!(reach(by_name, None), ("https://own.blob.core.windows.net/c".into(), true));
        assert_eq!(reach(by_name, Some(("own", china))), ("https://own.blob.core.chinacloudapi.cn/c".into(), false));
    }
}
