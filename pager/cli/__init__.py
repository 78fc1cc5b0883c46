"""The command line. Modules here import their work inside each command, so that `--help` stays quick."""
