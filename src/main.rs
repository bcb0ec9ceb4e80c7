//! The `spinodal` command.

fn main() -> std::process::ExitCode {
    spinodal::cli::main(&spinodal::nodes::Registry::default())
}
