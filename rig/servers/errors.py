"""The two ways in which a server can be missing."""


class ServerError(RuntimeError):
    """A server that ought to work does not."""


class StartFailed(ServerError):
    """A server that the rig started has never answered."""


class Unavailable(Exception):
    """A server cannot be had here. The message says how to mend that."""
