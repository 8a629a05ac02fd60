"""What the client raises."""

NO_SERVER = (
    "only the client is installed, and this needs the server; run 'pip uninstall asktell-client', "
    "then 'pip install .' at the top of the asktell repository"
)


class AsktellError(Exception):
    """The base of every error here."""


class Refused(AsktellError):
    """The server refused the request and changed nothing. The message says why."""


class Invalid(Refused, ValueError):
    """The request is wrong in itself."""


class Denied(Refused):
    """The token is missing, wrong or too weak, or the server does not answer this caller."""


class NotFound(Refused, LookupError):
    """The study or trial does not exist."""


class Conflict(Refused):
    """The request disagrees with what is stored."""


class Unavailable(AsktellError):
    """The server did not answer, or failed. `request` is the JSON that it may not have stored."""

    request: str | None = None


class Done(AsktellError):
    """There is nothing left to ask for: the budget is spent or the space exhausted."""


class ProgramFailed(AsktellError):
    """A program under `asktell run` crashed, ran out of time or printed no result."""


class ObjectiveFailed(AsktellError):
    """`optimize` gave up, because the objective keeps failing. Its last error is the cause."""
