"""The stage runner, its executors, and the stages that process one document at a time."""
