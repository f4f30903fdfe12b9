"""The lab's model of the spec's synchronization rules. docs/verdicts.md tells how its parts fit together."""
