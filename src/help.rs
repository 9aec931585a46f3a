//! The top-level `--help`, which lists the commands by who uses them. clap itself has only one list.

type Group = (&'static str, &'static [(&'static str, &'static str)]);

const GROUPS: [Group; 6] = [
    ("To start with", &[("demo", "See it all work, on built-in history")]),
    (
        "For job owners and platform teams",
        &[
            ("advise", "List the jobs worth resizing, with settings to paste"),
            ("diagnose", "Say why a job was slow, and what to change"),
            ("submit", "Run a Spark or Hadoop command with the advised sizes"),
            ("jobs", "List the jobs in the logs"),
        ],
    ),
    ("For analysts", &[("whatif", "Replay history on a changed cluster, or under another scheduler")]),
    (
        "For data scientists",
        &[
            ("ingest", "Keep logs as a Parquet dataset"),
            ("evaluate", "Show how good the advice would have been"),
            ("train", "Train a model"),
            ("inspect", "Show what a model has learned"),
        ],
    ),
    (
        "For administrators",
        &[
            ("serve", "Run the server"),
            ("observe", "Report finished jobs to the server"),
            ("status", "Show the server's mode, model and clusters"),
            ("quotas", "List the sizes that the server has learned"),
            ("savings", "Show what the server's advice has saved"),
            ("why", "Say why a job is waiting"),
            ("admin", "Swap the server's model, switch sizing off, or reload"),
            ("rm", "Drive a server from a simulated ResourceManager"),
        ],
    ),
    (
        "Other",
        &[("bench", "Measure the scheduler's speed"), ("completions", "Print completions for a shell")],
    ),
];

pub fn template() -> String {
    let mut text = String::from("{about}\n\n{usage-heading} {usage}\n");
    for (heading, commands) in GROUPS {
        text += &format!("\n{heading}:\n");
        for (name, summary) in commands {
            text += &format!("  {name:<13}{summary}\n");
        }
    }
    text + "\nOptions:\n{options}\n\n`yarnwise COMMAND --help` says more, with examples.\n"
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn every_command_is_in_one_group() {
        let cli = crate::Cli::command();
        let mut all: Vec<&str> = cli.get_subcommands().map(clap::Command::get_name).collect();
        let mut listed: Vec<&str> =
            super::GROUPS.iter().flat_map(|group| group.1).map(|command| command.0).collect();
        all.sort_unstable();
        listed.sort_unstable();
        assert_eq!(listed, all);
    }
}
