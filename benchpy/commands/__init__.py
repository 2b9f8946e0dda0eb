"""One module per command, named as the command. Each defines `command`."""
