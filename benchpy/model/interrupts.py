"""What tells a signal that ends a command from Ctrl-C."""


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP came. There may be time only to finish the files."""
