//! The example that ends each command's `--help`.

use clap::Command;

/// Each starts with its command's words.
const EXAMPLES: &[&str] = &[
    "diagnose builtin recording.csv",
    "demo --out run",
    "synth data --seed 1 --labeled 0.5",
    "train data --out run",
    "evaluate run other-data --json",
    "diagnose run new-recordings --csv",
    "watch run incoming --state watch-state --json --on-alarm ./notify-operator",
    "compare data --out compared --labeled 0.1",
    "export run --onnx model.onnx",
    "inspect recording.csv --png recording.png",
    "weights --out small.safetensors",
    "train-builtin --out builtin.safetensors",
    "devices",
    "selftest --device gpu",
    "bench model --backbone large --shape 128x128 --batch 128 --profile",
    "bench kernels --filter depthwise --html roofline.html",
    "completions bash",
    "fleet init fleet --host hub.example.org --sites north,south",
    "fleet add fleet east",
    "fleet revoke fleet east",
    "fleet serve fleet --out run",
    "fleet join north data --out run",
    "fleet status fleet",
    "fleet replay run",
];

/// `words` lead to `command`, and each is followed by a space.
pub fn with_examples(command: Command, words: &str) -> Command {
    let own = EXAMPLES.iter().filter(|example| format!("{example} ").starts_with(words));
    let lines: String = own
        .take(if words.is_empty() { 5 } else { 9 })
        .map(|it| format!("\n  ssafl {it}"))
        .collect();
    command.after_help(format!("For example:{lines}")).mut_subcommands(|inner| {
        let words = format!("{words}{} ", inner.get_name());
        with_examples(inner, &words)
    })
}
