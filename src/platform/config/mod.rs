//! SimGrid's settings from `<config>`, `<prop>` and the command line, applied on top of a model's defaults.

mod hardware;
mod keys;
mod smpi;
mod values;

use std::{collections::BTreeMap, str::FromStr};

use strum::{VariantArray, VariantNames};

pub use self::{hardware::SHARED_MEMORY_LINK, keys::SettingKey};
use super::{Constants, Error, Link};
use crate::text;

/// The set of defaults for the constants that neither the platform file nor the command line sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString, VariantArray, VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive, parse_err_ty = Error, parse_err_fn = build_model_error)]
pub enum Model {
    /// Exactly SimGrid's defaults, under which sending, reducing and copying take no processor time.
    Smpi,
    /// Costs that are typical of real machines.
    Hardware,
}

impl Model {
    /// Every model, in declaration order.
    pub const ALL: [Self; 2] = *<Self as VariantArray>::VARIANTS.as_array().expect("there are two models");
}

fn build_model_error(name: &str) -> Error {
    Error::new(text::format_unknown_name("model", name, <Model as VariantNames>::VARIANTS))
}

/// One `KEY:VALUE`, as `smpirun --cfg` takes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    pub key: String,
    pub value: String,
}

impl Setting {
    /// Parses settings that are separated by spaces or commas, as SimGrid allows.
    pub fn parse_list(text: &str) -> Result<Vec<Self>, Error> {
        let mut settings: Vec<Self> = Vec::new();
        let words = text.split(|character: char| character == ',' || character.is_whitespace());
        for word in words.filter(|word| !word.is_empty()) {
            match settings.last_mut() {
                // A further parameter of an algorithm, as in `smpi/bcast:chain:fanout=2,segment=4096`.
                Some(last) if !word.contains(':') && last.value.contains('=') => last.value += &format!(",{word}"),
                _ => settings.push(word.parse()?),
            }
        }
        Ok(settings)
    }
}

impl FromStr for Setting {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (key, value) = text.split_once(':').ok_or_else(|| {
            Error::new(format!("expected KEY:VALUE, as in `smpi/async-small-thresh:8192`, found `{text}`"))
        })?;
        Ok(Self { key: key.trim().to_owned(), value: value.trim().to_owned() })
    }
}

/// Where the value of a constant comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SettingOrigin {
    /// The default of the [`Model`].
    Default,
    /// The file's `<config>`.
    File,
    /// A `<prop>` of a zone, cluster or host.
    Property,
    /// `--cfg`.
    CommandLine,
}

/// The settings that affect times. Values are validated when added, and kept as text because a [`Model`] affects
/// how size tables are read.
#[derive(Default)]
pub struct Config(BTreeMap<SettingKey, ConfigEntry>);

struct ConfigEntry {
    value: String,
    origin: SettingOrigin,
}

/// Returns SimGrid's defaults with `key` set to `value`, so that two spellings of one value compare equal.
fn parse_setting(key: SettingKey, value: &str) -> Result<Constants, String> {
    let mut constants = smpi::build_defaults();
    values::set_constant(&mut constants, key, value, Model::Hardware).map(|()| constants)
}

impl Config {
    /// Adds the setting `name`, unless its key already has a value or does not affect times.
    pub fn add_setting(&mut self, name: &str, value: &str, origin: SettingOrigin) -> Result<(), String> {
        if let Some(key) = keys::resolve_key(name, value, origin)?
            && !self.0.contains_key(&key)
        {
            parse_setting(key, value).map_err(|cause| format!("{name}: {cause}"))?;
            self.0.insert(key, ConfigEntry { value: value.to_owned(), origin });
        }
        Ok(())
    }

    /// Adds a property of a host if it is an overhead. A misspelled `smpi/` key is an error; others are free text.
    pub fn add_host_property(&mut self, name: &str, value: &str) -> Result<(), String> {
        match SettingKey::from_name(name) {
            Some(SettingKey::SendOverhead | SettingKey::IsendOverhead | SettingKey::ReceiveOverhead) => {
                self.add_setting(name, value, SettingOrigin::Property)
            }
            None if name.starts_with("smpi/") => keys::resolve_key(name, value, SettingOrigin::Property).map(drop),
            _ => Ok(()),
        }
    }

    /// Adds a property of any zone, cluster or host if it is a `coll-tune/` key. These apply to all hosts.
    pub fn add_platform_property(&mut self, name: &str, value: &str) -> Result<(), String> {
        if !keys::has_coll_tune_prefix(name) {
            return Ok(());
        }
        if let Some(key) = SettingKey::from_name(name)
            && let Some(entry) = self.0.get(&key)
            && entry.origin == SettingOrigin::Property
            && parse_setting(key, &entry.value)? != parse_setting(key, value)?
        {
            return Err(format!("{name} applies to the whole platform, and is already {}", entry.value));
        }
        self.add_setting(name, value, SettingOrigin::Property)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns where `key` was set, or `None` if it was not.
    pub fn get_origin(&self, key: SettingKey) -> Option<SettingOrigin> {
        self.0.get(&key).map(|entry| entry.origin)
    }

    /// Returns the link that SimGrid uses from a host to itself where the file declares none.
    pub fn build_smpi_loopback(&self) -> Link {
        self.apply_to(smpi::build_defaults(), Model::Smpi).loopback
    }

    /// Returns the defaults of `model` with these settings applied. Fails if two settings conflict.
    pub fn build_constants(&self, model: Model) -> Result<Constants, Error> {
        let smpi_constants = self.apply_to(smpi::build_defaults(), model);
        let constants = match model {
            Model::Smpi => smpi_constants,
            Model::Hardware => {
                self.apply_to(hardware::build_defaults(self.find_rendezvous_threshold(&smpi_constants)), model)
            }
        };
        if constants.eager_threshold > constants.detached_threshold {
            return Err(Error::new(format!(
                "{} ({}) must not exceed {} ({})",
                SettingKey::EagerThreshold,
                constants.eager_threshold,
                SettingKey::DetachedThreshold,
                constants.detached_threshold
            )));
        }
        if let (Some(socket_count), Some(domain_count)) = (constants.node.socket_count, constants.node.domain_count)
            && !domain_count.is_multiple_of(socket_count)
        {
            return Err(Error::new(format!(
                "{} ({domain_count}) counts the domains of the whole node, so it must be a multiple of {} \
                 ({socket_count})",
                SettingKey::NumaDomains,
                SettingKey::Sockets
            )));
        }
        Ok(constants)
    }

    /// Returns `constants` with the value of each of these settings substituted.
    pub fn apply_to(&self, mut constants: Constants, model: Model) -> Constants {
        for (&key, entry) in &self.0 {
            values::set_constant(&mut constants, key, &entry.value, model).expect("`add_setting` validated the value");
        }
        constants
    }

    /// Returns the payload size in bytes from which a send waits for its receiver, if a setting determines it.
    fn find_rendezvous_threshold(&self, smpi_constants: &Constants) -> Option<u64> {
        if self.0.contains_key(&SettingKey::DetachedThreshold) {
            return Some(smpi_constants.detached_threshold);
        }
        (smpi_constants.eager_threshold > 0).then_some(smpi_constants.eager_threshold)
    }
}
