//! The arguments that name an MPI library, and the messages of a run for one.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use coll_tune::{
    algorithms::Collective,
    platform::Cluster,
    rules::{Predicate, Quantity, Rules},
    targets::{Assumption, Library, Target, Version, identify_site_file},
    text,
};
use itertools::Itertools;

use crate::cli::{
    args::cluster::ClusterDefaults, file_writer::OutputFile, output_files::Outputs, rules_file, terminal,
};

// `--target` and its qualifiers. A doc comment here would replace the help text of the commands that flatten it.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "MPI library")]
pub struct TargetArgs {
    /// Use only what this MPI library can run and load: openmpi, mpich or smpi
    #[arg(long, value_name = "LIBRARY")]
    target: Option<Library>,

    /// The library's release, as in 4.1 or 5.0.7 [default: that of the library on PATH]
    #[arg(long, value_name = "VERSION")]
    library_version: Option<Version>,

    /// What holds for all your programs, which lets Open MPI's rules do more: commutative, matching-types,
    /// send-arguments
    #[arg(long, value_name = "WHAT,..", value_delimiter = ',')]
    assume: Vec<Assumption>,
}

impl TargetArgs {
    /// Returns the target that `--target` names or else `implied`, with the other arguments applied to it.
    pub fn resolve_target(&self, implied: Option<Target>) -> Result<Option<Target>> {
        let Some(library) = self.target.or(implied.as_ref().map(Target::library)) else {
            ensure!(
                self.library_version.is_none() && self.assume.is_empty(),
                "--library-version and --assume need --target"
            );
            return Ok(None);
        };
        let implied = implied.filter(|implied| implied.library() == library);
        let version = self.library_version.or(implied.as_ref().and_then(Target::version));
        let assumed = implied.iter().flat_map(Target::assumptions).chain(self.assume.iter().copied()).collect_vec();
        if library != Library::OpenMpi && !assumed.is_empty() {
            terminal::print_warning(format_args!(
                "--assume changes nothing for {}, whose rules test each call",
                library.title()
            ));
        }
        Ok(Some(Target::new(library, version, &assumed)?))
    }

    /// As `resolve_target`, where the provenance of `rules` supplies the implied target.
    pub fn resolve_target_for_rules(&self, rules: &Rules) -> Result<Option<Target>> {
        let implied = rules.provenance.target.as_deref().map(str::parse).transpose();
        self.resolve_target(implied.context("the rules name a `target` that cannot be used")?)
    }

    /// Loads coll-tune's rules or a library's site file from `path`, and the cluster to evaluate them on.
    ///
    /// A site file is read as its library would read it. Prints a warning for each part of it that is skipped.
    pub fn load_rules(
        &self,
        path: &Path,
        load_cluster: impl FnOnce(ClusterDefaults) -> Result<Cluster>,
    ) -> Result<LoadedRules> {
        let file_name = path.display().to_string();
        // An unreadable path is either the name of a stock selector, or an error that `rules_file::load` reports.
        let content = text::read(path).ok();
        if let Some(content) = &content
            && let Some(library) = identify_site_file(content, &file_name)?
        {
            let target = Target::new(self.target.unwrap_or(library), self.library_version, &self.assume)?;
            let cluster = load_cluster(Some(&target).into())?;
            let site = target.read_site_file(content, &file_name, &cluster)?;
            for (collective, algorithm) in &site.unmodelled {
                terminal::print_warning(format_args!("{collective} is left out: there is no model of {algorithm:?}"));
            }
            site.warnings.iter().for_each(terminal::print_warning);
            return Ok(LoadedRules { rules: site.rules, target: Some(target), cluster, hazards: site.hazards });
        }
        let rules = match &content {
            // A pipe cannot be read a second time.
            Some(content) if !path.is_file() => Rules::parse(content, &file_name)?,
            _ => rules_file::load(path)?,
        };
        let target = self.resolve_target_for_rules(&rules)?;
        let mut defaults = ClusterDefaults::from(&rules);
        if target.is_some() {
            defaults.hostfile_dialect = ClusterDefaults::from(target.as_ref()).hostfile_dialect;
        }
        Ok(LoadedRules { cluster: load_cluster(defaults)?, rules, target, hazards: Vec::new() })
    }
}

/// Rules, and what is needed to evaluate them.
pub struct LoadedRules {
    pub rules: Rules,
    pub target: Option<Target>,
    pub cluster: Cluster,
    /// For a site file: each unsafe rule, with the legal calls that it breaks.
    pub hazards: Vec<String>,
}

// `--settings`.
#[derive(Clone, Debug, clap::Args)]
pub struct SettingsArgs {
    /// Also write the settings that make the library load its file, as a script to source
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
}

/// How to make a library use the file that is written for it.
#[derive(Default)]
pub struct Instructions {
    /// For the terminal.
    pub text: Option<String>,
    /// The file that `--settings` asks for.
    pub script: Option<OutputFile>,
}

impl SettingsArgs {
    pub fn path(&self) -> Option<&Path> {
        self.settings.as_deref()
    }

    /// Builds the instructions for the library's file among `outputs`, which has rules for `collectives`.
    pub fn build_instructions(
        &self,
        outputs: &Outputs,
        collectives: impl IntoIterator<Item = Collective>,
    ) -> Result<Instructions> {
        let usage_error = "--settings needs --target openmpi or mpich, and an --out for the library's file";
        let Some((target, file)) = outputs.target().zip(outputs.find_library_path()) else {
            ensure!(self.settings.is_none(), usage_error);
            return Ok(Instructions::default());
        };
        let Some(script) = target.render_settings(&path::absolute(file)?, &Vec::from_iter(collectives))? else {
            ensure!(self.settings.is_none(), usage_error);
            let file = shlex::try_quote(&file.to_string_lossy())?.into_owned();
            let text = format!("Link it into your program:\n\n  smpicxx -std=c++17 app.o {file} -o app\n");
            return Ok(Instructions { text: Some(text), script: None });
        };
        let commands = script.lines().filter(|line| !line.starts_with('#')).map(|line| format!("  {line}\n")).join("");
        Ok(Instructions {
            text: Some(format!("To make {} load it, run this before mpirun:\n\n{commands}", target.library().title())),
            script: self.settings.clone().map(|path| OutputFile { path, content: script.into() }),
        })
    }
}

/// Prints the calls of the collectives in `rules` that `target` keeps for the library on `cluster`, with the reasons.
pub fn print_reserved_calls(target: &Target, cluster: &Cluster, rules: &Rules) -> Result<()> {
    let constraints = target.build_constraints(cluster);
    let occurs_on_cluster =
        Predicate::Below(Quantity::RanksPerNode, u64::from(cluster.placement().max_ranks_per_node()) + 1);
    let mut collectives_by_reason = BTreeMap::<&str, BTreeSet<Collective>>::new();
    for &collective in rules.tables.keys() {
        for reservation in &constraints.collectives[&collective].reservations {
            if reservation.region.and(occurs_on_cluster, true).is_some() {
                collectives_by_reason.entry(reservation.reason).or_default().insert(collective);
            }
        }
    }
    let mut lines = String::new();
    for (reason, collectives) in collectives_by_reason {
        lines += &format!("- Not tuned in {}: {reason}\n", collectives.iter().format(", "));
    }
    if lines.is_empty() { Ok(()) } else { terminal::print(lines) }
}
