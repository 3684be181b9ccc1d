//! The list of all algorithms: the catalogue, those that the program registers, and the models of MPI libraries.

use std::sync::{PoisonError, RwLock};

use itertools::Itertools;

use super::{Algorithm, Choice, ChoiceError, Collective, catalogue, list_mpich_algorithms, list_openmpi_algorithms};

/// The algorithms added by [`register`], in the order of registration.
static USER_ALGORITHMS: RwLock<Vec<&'static Algorithm>> = RwLock::new(Vec::new());

/// Why [`register`] rejects an algorithm.
#[derive(Debug, thiserror::Error)]
pub enum RegisterError {
    #[error("{0} already has an algorithm named `{1}`")]
    DuplicateName(Collective, &'static str),
    #[error("invalid algorithm name `{0}`; use only ASCII letters, digits and `_`")]
    InvalidName(&'static str),
    #[error("an algorithm of {caller} cannot call the selected {callee}, which is tuned after it")]
    CircularDependency { caller: Collective, callee: Collective },
    /// An [`Axis`](super::Axis) has a value outside the range of its parameter.
    #[error(transparent)]
    InvalidAxis(#[from] ChoiceError),
}

/// The algorithms of the catalogue, `default` first, followed by those added by [`register`].
pub fn list_registered(collective: Collective) -> Vec<&'static Algorithm> {
    iter_registered(collective, &USER_ALGORITHMS.read().unwrap_or_else(PoisonError::into_inner)).collect()
}

/// Every algorithm that [`Choice::parse`] accepts: the registered ones, then the models of Open MPI's and MPICH's.
pub fn list_known(collective: Collective) -> Vec<&'static Algorithm> {
    list_registered(collective).into_iter().chain(iter_library_models(collective)).collect()
}

/// Every registered algorithm, with its default parameter values and with every combination of the values of its axes.
pub fn grid(collective: Collective) -> Vec<Choice> {
    let get_choices = |algorithm| expand_axes(algorithm).expect("a registered algorithm has valid axes");
    list_registered(collective).into_iter().flat_map(get_choices).collect()
}

/// Adds an algorithm for the rest of the process. It is then parsed, listed, verified and tuned like a built-in one.
pub fn register(algorithm: &'static Algorithm) -> Result<Choice, RegisterError> {
    let Algorithm { collective, name, nested, .. } = *algorithm;
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Err(RegisterError::InvalidName(name));
    }
    let mut tuned_later = Collective::TUNING_ORDER.into_iter().skip_while(|&other| other != collective).skip(1);
    if let Some(callee) = tuned_later.find(|later| nested.contains(later)) {
        return Err(RegisterError::CircularDependency { caller: collective, callee });
    }
    expand_axes(algorithm)?;
    let mut user_algorithms = USER_ALGORITHMS.write().unwrap_or_else(PoisonError::into_inner);
    if iter_registered(collective, &user_algorithms)
        .chain(iter_library_models(collective))
        .any(|other| other.name.eq_ignore_ascii_case(name))
    {
        return Err(RegisterError::DuplicateName(collective, name));
    }
    user_algorithms.push(algorithm);
    Ok(Choice::new(algorithm))
}

fn iter_registered(
    collective: Collective,
    user_algorithms: &[&'static Algorithm],
) -> impl Iterator<Item = &'static Algorithm> {
    let user_algorithms = user_algorithms.iter().copied().filter(move |algorithm| algorithm.collective == collective);
    catalogue::get_tables(collective).into_iter().flatten().chain(user_algorithms)
}

fn iter_library_models(collective: Collective) -> impl Iterator<Item = &'static Algorithm> {
    list_openmpi_algorithms(collective).iter().chain(list_mpich_algorithms(collective))
}

/// The default choice of `algorithm`, followed by the Cartesian product of its axes.
fn expand_axes(algorithm: &'static Algorithm) -> Result<Vec<Choice>, ChoiceError> {
    let default_choice = Choice::new(algorithm);
    let mut choices = vec![default_choice];
    for axis in algorithm.axes.iter().filter(|axis| !axis.values.is_empty()) {
        let combinations = choices.iter().cartesian_product(axis.values);
        choices = combinations.map(|(choice, &value)| choice.with(axis.parameter, value)).try_collect()?;
    }
    Ok([default_choice].into_iter().chain(choices).unique().collect())
}
