fn main() -> std::process::ExitCode {
    ssafl::cli::main()
}
