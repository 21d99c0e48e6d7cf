//! What `SET` changes.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use querna_exec::{Backend, Engine, Settings, Variant};
use querna_expr::SessionZone;
use querna_files::{Credentials, Network, UploadRoom};
use querna_source::{OptionValue, parse_bytes};

use crate::error::{IntoPublic, Public};
use crate::{Error, Result};

pub(crate) const NAMES: [&str; 27] = [
    "threads",
    "memory_limit",
    "timeout",
    "TimeZone",
    "backend",
    "temp_directory",
    "group_hash",
    "batch_rows",
    "optimizer",
    "tiles",
    "force_spilling",
    "schedule_seed",
    "s3_endpoint",
    "s3_region",
    "s3_access_key_id",
    "s3_secret_access_key",
    "s3_session_token",
    "s3_profile",
    "s3_credentials",
    "gcs_endpoint",
    "gcs_token",
    "gcs_credentials",
    "azure_account_name",
    "azure_endpoint",
    "azure_storage_connection_string",
    "azure_credentials",
    "http_timeout",
];

const SWITCH: [(&str, bool); 4] = [("true", true), ("false", false), ("on", true), ("off", false)];
const CREDENTIALS: [(&str, Credentials); 3] =
    [("auto", Credentials::Given), ("anonymous", Credentials::Anonymous), ("instance", Credentials::Instance)];
const MOST_THREADS: usize = 1024;
const MOST_BATCH_ROWS: usize = 1 << 20;

/// Uploads that are under way may hold this share of `memory_limit`, up to what fills a fast link.
const UPLOADS_PER_LIMIT: usize = 8;
const MOST_UPLOAD_BYTES: usize = 128 << 20;

/// A session's settings, and the engine that they make. A query keeps those that it started with.
#[derive(Clone)]
pub(crate) struct Configuration {
    pub engine: Engine,
    pub optimize: bool,
    pub timeout: Option<Duration>,
    pub network: Arc<Network>,
    /// Once it has been set. Until then it is UTC, and results keep the labels of the columns that they pass on.
    pub zone: Option<SessionZone>,
    /// What the host has chosen for `RESET` to restore.
    defaults: Vec<(String, OptionValue)>,
}

impl Configuration {
    pub fn new() -> Self {
        let engine = Engine::new(Settings::default()).expect("the default settings are valid");
        Self { engine, optimize: true, timeout: None, network: Arc::default(), zone: None, defaults: Vec::new() }
    }

    pub fn upload_room(&self) -> UploadRoom {
        let Settings { memory_limit, temp_directory, .. } = self.engine.settings();
        UploadRoom {
            bytes: (memory_limit.unwrap_or(usize::MAX) / UPLOADS_PER_LIMIT).min(MOST_UPLOAD_BYTES),
            temp_directory: temp_directory.clone().unwrap_or_else(std::env::temp_dir),
        }
    }

    pub fn set_default(&mut self, name: &str, value: OptionValue) -> Result<()> {
        self.set(name, Some(value.clone()))?;
        self.defaults.push((name.to_owned(), value));
        Ok(())
    }

    /// Changes a setting, or with no value restores its default.
    pub fn set(&mut self, name: &str, value: Option<OptionValue>) -> Result<()> {
        let Some(&name) = NAMES.iter().find(|known| known.eq_ignore_ascii_case(name)) else {
            return Err(querna_sql::Error::unknown("setting", name, NAMES).into_public());
        };
        let default = self.defaults.iter().rfind(|(own, _)| own.eq_ignore_ascii_case(name)).map(|it| it.1.clone());
        let value = value.and_then(text_of).or_else(|| default.and_then(text_of));
        let given = &mut Given { name, value: value.transpose()? };
        if ["s3_", "gcs_", "azure_", "http_"].iter().any(|start| name.starts_with(start)) {
            return given.set_in(Arc::make_mut(&mut self.network));
        }
        if name == "TimeZone" {
            self.zone = Some(given.value.as_deref().map(SessionZone::named).transpose().public()?.unwrap_or_default());
            return Ok(());
        }
        let (mut settings, default) = (self.engine.settings().clone(), Settings::default());
        match name {
            "threads" => settings.threads = given.count(MOST_THREADS)?.unwrap_or(default.threads),
            "batch_rows" => settings.batch_rows = given.count(MOST_BATCH_ROWS)?.unwrap_or(default.batch_rows),
            "memory_limit" => {
                settings.memory_limit = given.parse("a size, such as '2GB'", parse_bytes)?.or(default.memory_limit)
            }
            "timeout" => self.timeout = given.parse("a time, such as '30s' or '500ms'", duration)?,
            "backend" => {
                let choices = [("auto", Backend::Auto), ("cpu", Backend::Cpu), ("cuda", Backend::Cuda)];
                settings.backend = given.choice(&choices)?.unwrap_or(default.backend);
            }
            "group_hash" => {
                let choices = [("murmur3", Variant::Standard), ("spark", Variant::Spark)];
                settings.group_hash = given.choice(&choices)?.unwrap_or(default.group_hash);
            }
            "optimizer" => self.optimize = given.choice(&SWITCH)?.unwrap_or(true),
            "tiles" => settings.tiles = given.choice(&SWITCH)?.unwrap_or(default.tiles),
            "force_spilling" => settings.force_spilling = given.choice(&SWITCH)?.unwrap_or(default.force_spilling),
            "schedule_seed" => settings.schedule_seed = given.parse("a whole number", |text| text.parse().ok())?,
            _ => settings.temp_directory = given.value.take().map(PathBuf::from),
        }
        self.engine = self.engine.with_settings(settings).public()?;
        Ok(())
    }
}

fn text_of(value: OptionValue) -> Option<Result<String>> {
    let OptionValue::Scalar(value) = value else { return Some(Err(Error::invalid("a setting takes one value"))) };
    let text = querna_expr::Expr::literal(value).cast(querna_expr::Type::Text);
    text.and_then(|text| text.evaluate_constant()).map(|text| text.as_str().map(str::to_owned)).public().transpose()
}

/// The new value of a setting, as text.
struct Given {
    name: &'static str,
    value: Option<String>,
}

impl Given {
    fn set_in(&self, network: &mut Network) -> Result<()> {
        let text = self.value.clone().filter(|text| !text.is_empty());
        let credentials = || self.choice(&CREDENTIALS).map(Option::unwrap_or_default);
        match self.name {
            "s3_endpoint" => network.s3_endpoint = text,
            "s3_region" => network.s3_region = text,
            "s3_access_key_id" => network.s3_access_key_id = text,
            "s3_secret_access_key" => network.s3_secret_access_key = text,
            "s3_session_token" => network.s3_session_token = text,
            "s3_profile" => network.s3_profile = text,
            "s3_credentials" => network.s3_credentials = credentials()?,
            "gcs_endpoint" => network.gcs_endpoint = text,
            "gcs_token" => network.gcs_token = text,
            "gcs_credentials" => network.gcs_credentials = credentials()?,
            "azure_account_name" => network.azure_account_name = text,
            "azure_endpoint" => network.azure_endpoint = text,
            "azure_storage_connection_string" => network.azure_connection_string = text,
            "azure_credentials" => network.azure_credentials = credentials()?,
            _ => network.http_timeout = self.parse("a time, such as '30s' or '500ms'", duration)?,
        }
        Ok(())
    }

    fn parse<T>(&self, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let wrong = |text| Error::invalid(format!("{} takes {expected}, not '{text}'", self.name));
        self.value.as_deref().map(|text| parse(text.trim()).ok_or_else(|| wrong(text))).transpose()
    }

    fn count(&self, most: usize) -> Result<Option<usize>> {
        self.parse(&format!("a number from 1 to {most}"), |text| text.parse().ok().filter(|n| (1..=most).contains(n)))
    }

    fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<Option<T>> {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        let find =
            |text: &str| choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|(_, value)| *value);
        self.parse(&format!("one of {}", names.join(", ")), find)
    }
}

/// Reads `500ms`, `1.5 s`, `10min` or `2h`.
fn duration(text: &str) -> Option<Duration> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let units = [("ms", 0.001), ("s", 1.0), ("min", 60.0), ("h", 3600.0)];
    let (_, seconds) = units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit))?;
    Duration::try_from_secs_f64(number.trim().parse::<f64>().ok()? * seconds).ok().filter(|time| !time.is_zero())
}
