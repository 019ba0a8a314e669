//! The `conjunct` program.

fn main() -> std::process::ExitCode {
    conjunct::cli::main()
}
