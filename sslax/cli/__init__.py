"""The sslax command, one file per subcommand."""
