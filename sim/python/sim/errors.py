"""What a call raises. Each has the message that the program would print."""


class Error(Exception):
    """The base of the others."""


class InvalidInput(Error, ValueError):
    """A scenario, a file or an option cannot be used. The program would exit with 2."""


class WriteError(Error, OSError):
    """An output cannot be written. An earlier file of its name is left whole."""


class SimWarning(UserWarning):
    """The program would print this on standard error, and go on."""
