"""The asktell server. docs/architecture.md is the map."""
