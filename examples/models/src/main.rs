//! Three models on opkiln's ops. Each has a folder, whose `model.rs` is the network.

mod bench;
mod chat;
mod classify;
mod embed;
mod files;
mod hub;
mod weights;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser};

/// Runs a model on opkiln
#[derive(Parser)]
enum Command {
    /// Prints how alike sentences are, with all-MiniLM-L6-v2
    Embed(embed::Options),
    /// Prints a picture's five likeliest classes, with ResNet-18
    Classify(classify::Options),
    /// Streams an answer from SmolLM2-135M-Instruct
    Chat(chat::Options),
}

#[derive(Args)]
struct Common {
    /// A folder with the model's files, instead of the Hugging Face hub
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,
    /// Compare the results with PyTorch's, on a built-in input
    #[arg(long, group = "task")]
    check: bool,
    /// Time the model, on random weights unless --model is given
    #[arg(long, group = "task")]
    bench: bool,
    /// With --bench, also print the time of each op and variant
    #[arg(long, requires = "bench")]
    profile: bool,
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Embed(options) => embed::run(&options),
        Command::Classify(options) => classify::run(&options),
        Command::Chat(options) => chat::run(&options),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
