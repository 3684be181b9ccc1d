//! Tuning: decides what to simulate, and has rules fitted to the results. [`tune`](fn@tune) is the only entry point.
//!
//! Few of the choices in a cell are ever simulated. The search keeps an estimate of each time, and spends a fixed
//! budget of simulated messages on the trials that are most likely to change a winner. Its result is a pure function of
//! its inputs: threads, shards and restarts change nothing. It does not know the output formats.
//! `docs/internals/method.md` describes the method.
//!
//! | Files | Job |
//! |---|---|
//! | `tune`, `measured`, `provenance` | apply the target, the measurements and the kept rules around the search |
//! | `pipeline`, `task`, `shards` | split the work into tasks, order them, and assign them to shards |
//! | `stages`, `state`, `nested_filter` | run one task |
//! | `grid`, `surrogate` | the cells of a task, and the estimated times in them |
//! | `segments`, `bound_checks`, `shortlist`, `robustness` | one stage each |
//! | `cost_matrix`, `search_result` | turn the estimates into the input of the fit |
//! | `decision`, `fallbacks`, `keep_audit`, `holdout` | fit the table of a collective, and estimate its loss |

mod bound_checks;
mod cost_matrix;
mod decision;
mod error;
mod fallbacks;
mod grid;
mod holdout;
mod keep_audit;
mod measured;
mod nested_filter;
mod options;
mod pipeline;
mod provenance;
mod robustness;
mod search_result;
mod segments;
mod shards;
mod shortlist;
mod stages;
mod state;
mod surrogate;
mod task;
mod tune;
mod tuning;

pub use error::Error;
pub use options::{InputNames, Options};
pub use shards::{InvalidShard, Shard, ShardMode, Unfinished};
pub use tune::tune;
pub use tuning::{AssumptionSpeedup, Summary, Tuning};

// The types of the arguments of `tune`, and its counterpart for existing rules.
pub use crate::{
    evaluation::Progress,
    scoring::{Incumbent, Ranges, ScoreOptions, Space, score},
};
