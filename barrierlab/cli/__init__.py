"""The command line."""

ONLY_ANALYZING = "check", "fix", "tighten", "export"  # the commands that start no worker
