//! `coll-tune platform`: summarizes a platform file, or generates one.

mod new;
mod show;

use std::process::ExitCode;

use anyhow::Result;

/// Show what a platform file describes, or write a new one
#[derive(clap::Args)]
#[command(after_help = "Example:\n  coll-tune platform show platforms/fattree.xml")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Show(show::Args),
    New(new::Args),
}

pub fn run(args: Args) -> Result<ExitCode> {
    match args.command {
        Command::Show(args) => show::run(&args).map(|()| ExitCode::SUCCESS),
        Command::New(args) => new::run(&args),
    }
}
