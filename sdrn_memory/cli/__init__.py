"""The `sdrn-memory` command."""
