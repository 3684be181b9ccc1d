//! Selects the algorithm of a call: a forced one, or else that of the rules file or of the compiled-in selector.

use std::{
    env,
    error::Error,
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
    sync::{Once, OnceLock},
};

use coll_tune::{
    algorithms::{Call, Choice, Collective, Selector},
    rules::{Rules, TunedRange},
};

use crate::{fallback::FallbackReason, log::log_message};

/// The algorithm that runs a call, or the reason why the library runs it.
pub type Decision = Result<Choice, FallbackReason>;

type CompiledSelector = dyn Fn(Collective, &Call) -> Option<String> + Send + Sync;

static COMPILED_SELECTOR: OnceLock<Box<CompiledSelector>> = OnceLock::new();
static COMPILED_TUNED_RANGE: OnceLock<String> = OnceLock::new();

/// Makes the runtime use a generated selector instead of `COLL_TUNE_RULES`. Call it once, before `MPI_Init`, together
/// with [`set_tuned_range`].
///
/// `selector` returns the name of the algorithm for a call, or `None` to leave the call to the MPI library. Its result
/// must depend only on its arguments.
pub fn select_with(selector: impl Fn(Collective, &Call) -> Option<String> + Send + Sync + 'static) {
    COMPILED_SELECTOR.get_or_init(|| Box::new(selector));
}

/// Restricts the selector of [`select_with`] to the calls that it was tuned for; the MPI library runs all others.
/// `range` is the constant `TUNED_RANGE` of the generated selector. Call it once, before `MPI_Init`.
pub fn set_tuned_range(range: &str) {
    COMPILED_TUNED_RANGE.get_or_init(|| range.to_owned());
}

/// The value of a `COLL_TUNE_<COLLECTIVE>` variable.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Override {
    #[default]
    Unset,
    Library,
    Algorithm(Choice),
}

/// Everything that determines which algorithm a call runs. All ranks of a job have equal policies.
#[derive(Default)]
pub struct Policy {
    /// Indexed by collective.
    overrides: [Override; Collective::ALL.len()],
    rules: Rules,
    /// Takes precedence over `rules`.
    compiled_selector: Option<&'static CompiledSelector>,
    tuned_range: TunedRange,
}

impl Policy {
    /// Reads the `COLL_TUNE_*` variables and the rules file. The error is a message for the user.
    pub fn from_environment() -> Result<Self, String> {
        let mut policy = Self { compiled_selector: COMPILED_SELECTOR.get().map(Box::as_ref), ..Self::default() };
        for collective in Collective::ALL {
            policy.overrides[collective as usize] = read_override(collective)?;
        }
        if policy.compiled_selector.is_some() {
            let range = COMPILED_TUNED_RANGE.get().map_or("", String::as_str);
            policy.tuned_range = range.parse().map_err(|error| format_error(&error))?;
        } else if let Some(path) = env::var_os("COLL_TUNE_RULES").filter(|path| !path.is_empty()) {
            policy.rules = Rules::load(Path::new(&path)).map_err(|error| format_error(&error))?;
            policy.tuned_range = policy.rules.provenance.tuned_range();
        } else if policy.overrides.iter().all(|&value| value == Override::Unset) {
            return Err("COLL_TUNE_RULES is not set; set it to the path of a rules.yaml".into());
        }
        Ok(policy)
    }

    /// Returns the keys under `tuned_for` that hold free text instead of a range.
    pub fn list_unparsed_range_keys(&self) -> Vec<&'static str> {
        self.rules.provenance.list_unparsed_range_keys()
    }

    /// Hashes all that must be equal on all ranks; the comments and layout of the rules file are not included. The CPU
    /// architecture is, because messages are raw bytes.
    pub fn compute_fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (env!("CARGO_PKG_VERSION"), env::consts::ARCH, cfg!(target_endian = "little")).hash(&mut hasher);
        format!("{:?} {:?}", self.overrides, self.rules.tables).hash(&mut hasher);
        (self.compiled_selector.is_some(), self.tuned_range).hash(&mut hasher);
        hasher.finish()
    }

    /// Fails if every call of `collective` goes to the library, so that its arguments need not be examined.
    pub fn check_collective(&self, collective: Collective) -> Result<(), FallbackReason> {
        match self.overrides[collective as usize] {
            Override::Library => Err(FallbackReason::Forced),
            Override::Unset if self.compiled_selector.is_none() && !self.rules.tables.contains_key(&collective) => {
                Err(FallbackReason::NoRule)
            }
            Override::Unset | Override::Algorithm(_) => Ok(()),
        }
    }

    /// Decides a call that the application made. The tuned range limits the rules, but not a forced algorithm.
    pub fn decide(&self, collective: Collective, call: &Call) -> Decision {
        if let Some(choice) = self.get_forced_choice(collective, call) {
            return Ok(choice);
        }
        self.tuned_range.check_call(collective, call).map_err(FallbackReason::OutOfRange)?;
        self.get_tuned_choice(collective, call).ok_or(FallbackReason::NoRule)
    }

    fn get_forced_choice(&self, collective: Collective, call: &Call) -> Option<Choice> {
        match self.overrides[collective as usize] {
            Override::Algorithm(choice) if choice.check(call).is_ok() => Some(choice),
            _ => None,
        }
    }

    fn get_tuned_choice(&self, collective: Collective, call: &Call) -> Option<Choice> {
        match self.compiled_selector {
            Some(selector) => selector(collective, call).map(|name| parse_selected_name(collective, &name, call)),
            None => self.rules.tables.get(&collective).map(|table| table.select(call)),
        }
    }
}

/// Selects for the collectives that an algorithm calls. Those cannot go to the library, so, as in the simulator, the
/// tuned range does not apply, and a collective without rules runs `default`.
impl Selector for Policy {
    fn select(&self, collective: Collective, call: &Call) -> Choice {
        let choice = self.get_forced_choice(collective, call).or_else(|| self.get_tuned_choice(collective, call));
        choice.unwrap_or_else(|| Choice::default_for(collective))
    }
}

fn read_override(collective: Collective) -> Result<Override, String> {
    let variable = format!("COLL_TUNE_{}", collective.name().to_uppercase());
    match env::var_os(&variable).unwrap_or_default().to_string_lossy().trim() {
        "" => Ok(Override::Unset),
        "library" => Ok(Override::Library),
        name => {
            Choice::parse(collective, name).map(Override::Algorithm).map_err(|error| format!("{variable}: {error}"))
        }
    }
}

/// Formats an error with its cause, such as the operating system's reason for not opening a file.
fn format_error(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"))
}

/// Converts the result of a compiled-in selector to a choice that is valid for the call. The name can be invalid only
/// if the selector was edited, or was generated by another release.
fn parse_selected_name(collective: Collective, name: &str, call: &Call) -> Choice {
    static WARNING: Once = Once::new();
    let problem = match Choice::parse(collective, name).map(|choice| (choice, choice.check(call))) {
        Ok((choice, Ok(()))) => return choice,
        Ok((choice, Err(requirement))) => format!("{choice:?} needs {requirement}"),
        Err(error) => error.to_string(),
    };
    WARNING.call_once(|| log_message(format_args!("running `default` instead of the selector's choice: {problem}")));
    Choice::default_for(collective)
}
