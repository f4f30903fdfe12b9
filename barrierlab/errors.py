"""Failures that users are told about. Each carries the command line's exit status."""

INTERRUPTED = 130  # after Ctrl+C, as shells report it


class LabError(Exception):
    """Its text is written for the user: the place, the cause and, where there is one, the remedy."""

    status = 3


class Refused(LabError):
    """The path has a fault that would hang or crash a driver, so it is not submitted."""

    status = 1


class BadInput(LabError):
    """A file, a paste or an argument cannot be used."""

    status = 2


class Unavailable(LabError):
    """This machine cannot do it."""

    status = 3
