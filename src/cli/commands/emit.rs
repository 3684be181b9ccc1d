//! `coll-tune emit`: renders existing rules in other formats, without tuning.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, bail};
use coll_tune::{
    emit::{self, Language},
    rules::Rules,
    text,
};
use itertools::Itertools;

use crate::cli::{
    args::target::{SettingsArgs, TargetArgs},
    file_writer::{self, OutputFile, WriteArgs},
    output_files::Outputs,
    rules_file, terminal,
};

/// Validate reviewed or edited rules and render them again, without tuning
#[derive(clap::Args)]
#[command(after_help = "Example:\n  coll-tune emit results/ethernet/rules.yaml --out selector.rs --out selector.c")]
pub struct Args {
    /// A rules file, or a stock selector: default, ompi, mpich or ompi_2013
    rules: PathBuf,
    /// A file to write: .rs, .c (with its .h), .h, .yaml or .md; any other name gets the target library's file
    #[arg(long, short, value_name = "FILE", required_unless_present = "template")]
    out: Vec<PathBuf>,
    /// Render this tera template instead, to one --out or to standard output
    #[arg(long, value_name = "FILE", conflicts_with = "settings")]
    template: Option<PathBuf>,
    #[command(flatten)]
    write: WriteArgs,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    settings: SettingsArgs,
}

/// Renders the requested files, then writes or checks them.
pub fn run(args: Args) -> Result<ExitCode> {
    let mut rules = rules_file::load(&args.rules)?;
    let target = args.target.resolve_target_for_rules(&rules)?;
    rules.provenance.target = target.as_ref().map(ToString::to_string);
    let (files, usage_text) = match (&args.template, &args.out[..]) {
        (None, paths) => {
            let outputs = Outputs::from_paths(paths, target)?;
            let mut files = outputs.render(&rules, None)?;
            let instructions = args.settings.build_instructions(&outputs, rules.tables.keys().copied())?;
            files.extend(instructions.script);
            (files, instructions.text)
        }
        (Some(template), [path]) => {
            (vec![OutputFile { path: path.clone(), content: render_template(&rules, template)?.into() }], None)
        }
        (Some(template), []) if !args.write.check => {
            terminal::write_stdout(render_template(&rules, template)?.as_bytes())?;
            return Ok(ExitCode::SUCCESS);
        }
        (Some(_), paths) => bail!("--template renders one file, so it needs exactly one --out, got {}", paths.len()),
    };
    // A stock selector's name is not a file, so an output may have the same name.
    let inputs = args.template.iter().chain([&args.rules]).map(PathBuf::as_path).filter(|path| path.exists());
    let outcome = file_writer::write_or_check(args.write, &inputs.collect_vec(), files)?;
    if let Some(text) = usage_text.filter(|_| !args.write.check) {
        terminal::print(text)?;
    }
    outcome.print_differences()?;
    outcome.print_status()
}

fn render_template(rules: &Rules, path: &Path) -> Result<String> {
    let name = path.display().to_string();
    let source = text::read(path).with_context(|| format!("cannot read {name}"))?;
    Ok(emit::render(rules, Language::Template { name: &name, source: &source })?)
}
