"""The subcommands that join a run to its report, and so stand above both."""
