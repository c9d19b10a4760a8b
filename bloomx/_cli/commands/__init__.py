"""One module for each subcommand, whose ``command`` is imported when it is called."""
