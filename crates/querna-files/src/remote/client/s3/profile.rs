//! The profiles in `~/.aws/config` and `~/.aws/credentials`.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::process::Command;
use std::time::Duration;

use chrono::{DateTime, Utc};
use ini::{Ini, ParseOption};
use object_store::aws::AwsCredential;
use serde_json::Value;

use crate::if_present;
use crate::remote::client::credentials::{Lease, Program, is_printable, path_from, shell};

pub(super) const DEFAULT: &str = "default";

/// Temporary credentials are renewed this long before they end.
const MARGIN: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Profile(BTreeMap<String, String>);

/// A program that gives a profile's credentials.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Helper {
    /// The profile's own command line.
    Process(String),
    /// Amazon's tool, for a profile of this name that signs on or assumes a role. It keeps the tokens of those.
    Tool(String),
}

impl Profile {
    pub fn read(name: &str) -> io::Result<Self> {
        let config = load("AWS_CONFIG_FILE", ".aws/config")?;
        let credentials = load("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials")?;
        Self::of(name, &config, &credentials)
            .ok_or_else(|| io::Error::new(ErrorKind::InvalidInput, format!("there is no AWS profile named {name:?}")))
    }

    fn of(name: &str, config: &Ini, credentials: &Ini) -> Option<Self> {
        let plain = config.section(Some(name)).filter(|_| name == DEFAULT);
        let sections = [plain, config.section(Some(format!("profile {name}"))), credentials.section(Some(name))];
        sections.iter().flatten().next()?;
        let settings = sections.into_iter().flatten().flat_map(|section| section.iter());
        let mut profile = Self(settings.map(|(key, value)| (key.to_ascii_lowercase(), value.to_owned())).collect());
        // There, a key with no value heads the settings of one service.
        if let Some(services) =
            profile.get("services").and_then(|name| config.section(Some(format!("services {name}"))))
        {
            let of_s3 = services.iter().skip_while(|(key, _)| *key != "s3").skip(1);
            let endpoint = of_s3.take_while(|(_, value)| !value.is_empty()).find(|(key, _)| *key == "endpoint_url");
            profile.0.extend(endpoint.map(|(key, value)| (key.to_owned(), value.to_owned())));
        }
        Some(profile)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// What gives the credentials, unless the profile holds them or a web identity itself.
    pub fn helper(&self, name: &str) -> Option<Helper> {
        let has = |key| self.get(key).is_some();
        if has("web_identity_token_file") {
            None
        } else if ["role_arn", "sso_session", "sso_start_url", "login_session"].into_iter().any(has) {
            Some(Helper::Tool(name.to_owned()))
        } else {
            self.get("credential_process").filter(|_| !has("aws_access_key_id")).map(|it| Helper::Process(it.into()))
        }
    }
}

fn load(variable: &str, in_home: &str) -> io::Result<Ini> {
    let Some(path) = path_from(variable, in_home) else { return Ok(Ini::new()) };
    let failed = |cause: String| io::Error::other(format!("'{}' {cause}", path.display()));
    let text =
        if_present(std::fs::read_to_string(&path)).map_err(|error| failed(format!("cannot be read: {error}")))?;
    // The parser's own words could quote a key.
    parse(&text.unwrap_or_default()).map_err(|error| failed(format!("is not valid near line {}", error.line)))
}

fn parse(text: &str) -> Result<Ini, ini::ParseError> {
    // The parser takes a comment only at the very start of a line.
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    let verbatim = ParseOption { enabled_quote: false, enabled_escape: false, ..ParseOption::default() };
    Ini::load_from_str_opt(&lines.join("\n"), verbatim)
}

impl Helper {
    pub fn program(&self) -> Program<AwsCredential> {
        match self.clone() {
            Self::Process(line) => {
                Program::new("the AWS profile's credential_process".into(), move || shell(&line), credential)
            }
            Self::Tool(profile) => {
                let name = format!("`aws configure export-credentials`, which the profile {profile:?} needs,");
                let command = move || {
                    let mut command = Command::new("aws");
                    command.args([
                        "configure",
                        "export-credentials",
                        "--format=process",
                        &format!("--profile={profile}"),
                    ]);
                    command.env("AWS_EC2_METADATA_DISABLED", "true");
                    command
                };
                Program::new(name, command, credential)
            }
        }
    }
}

fn credential(document: &Value) -> Option<Lease<AwsCredential>> {
    let text =
        |key: &str| document[key].as_str().filter(|text| !text.is_empty() && is_printable(text)).map(String::from);
    let lasts = match document["Expiration"].as_str() {
        None => Duration::MAX,
        Some(end) => (DateTime::parse_from_rfc3339(end).ok()?.to_utc() - Utc::now()).to_std().unwrap_or_default(),
    };
    let (key_id, secret_key) = (text("AccessKeyId")?, text("SecretAccessKey")?);
    Some((
        AwsCredential { key_id, secret_key, token: text("SessionToken") },
        lasts.saturating_sub(MARGIN).max(lasts / 2),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_is_made_of_both_files_and_its_services() {
        let config = "[default]\nregion = a\n[profile work]\n  # why\nregion = b\nservices = own\n\
            aws_access_key_id = old\ns3 =\n  max_concurrent_requests = 5\n[other]\nregion = c\n\
            [services own]\nsts =\n  endpoint_url = http://sts\ns3 =\n  endpoint_url = http://s3\n";
        let (config, keys) = (parse(config).unwrap(), parse("[work]\r\nAWS_ACCESS_KEY_ID=a\\b+/=\r\n").unwrap());
        let work = Profile::of("work", &config, &keys).unwrap();
        let found = ["region", "endpoint_url", "aws_access_key_id"].map(|key| work.get(key).unwrap());
        assert_eq!(found, ["b", "http://s3", "a\\b+/="]);
        assert_eq!(Profile::of(DEFAULT, &config, &keys).unwrap().get("region"), Some("a"));
        assert!(Profile::of("other", &config, &keys).is_none());
    }
}
