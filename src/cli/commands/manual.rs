//! `coll-tune completions` and `coll-tune man`. Both are generated from the clap definition of the command line.

use std::{
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result};
use clap_complete::Shell;
use clap_mangen::Man;
use coll_tune::emit::MARKER;

use crate::cli::{
    build_command,
    file_writer::{self, OutputFile, WriteArgs},
    terminal,
};

/// Print completions for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  coll-tune completions bash > ~/.local/share/bash-completion/completions/coll-tune")]
pub struct CompletionsArgs {
    /// The shell to print the completion script for
    shell: Shell,
}

/// Prints the completion script.
pub fn print_completions(args: CompletionsArgs) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut build_command(), "coll-tune", &mut script);
    terminal::write_stdout(&script)
}

/// Print the manual page, or write one for each subcommand too
#[derive(clap::Args)]
#[command(after_help = "Example:\n  coll-tune man --dir ~/.local/share/man/man1")]
#[command(mut_arg("check", |arg| arg.requires("dir")), mut_arg("force", |arg| arg.requires("dir")))]
pub struct ManArgs {
    /// Write all pages into this directory
    #[arg(long)]
    dir: Option<PathBuf>,
    #[command(flatten)]
    write: WriteArgs,
}

/// Prints the main manual page, or writes all pages into `--dir`.
pub fn generate_man_pages(args: ManArgs) -> Result<ExitCode> {
    let Some(directory) = &args.dir else {
        let mut page = Vec::new();
        Man::new(build_command()).render(&mut page)?;
        terminal::write_stdout(&page)?;
        return Ok(ExitCode::SUCCESS);
    };
    if !args.write.check {
        fs::create_dir_all(directory).with_context(|| format!("cannot create --dir {}", directory.display()))?;
    }
    let mut command = build_command().disable_help_subcommand(true);
    command.build();
    let outcome = file_writer::write_or_check(args.write, &[], render_pages(&command, directory)?)?;
    outcome.print_differences()?;
    outcome.print_status()
}

/// Renders the pages of `command` and of all its subcommands. Each starts with the marker in a roff comment.
fn render_pages(command: &clap::Command, directory: &Path) -> Result<Vec<OutputFile>> {
    let page = Man::new(command.clone());
    let mut content = format!(".\\\" {MARKER}\n").into_bytes();
    page.render(&mut content)?;
    let mut pages = vec![OutputFile { path: directory.join(page.get_filename()), content }];
    for subcommand in command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set()) {
        pages.extend(render_pages(subcommand, directory)?);
    }
    Ok(pages)
}
