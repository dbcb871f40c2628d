"""The command line: one module per command. No other package knows flags or exit statuses."""
