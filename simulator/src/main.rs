//! The `conjunct-sim` program.

fn main() -> std::process::ExitCode {
    conjunct_sim::cli::main()
}
