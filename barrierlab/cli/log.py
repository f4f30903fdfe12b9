"""Prints the lab's log, which tells how far a worker is with a slow request, to standard error."""

import logging

import click


class _Printer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(f"barrierlab: {record.getMessage()}", err=True)


def print_log() -> None:
    log = logging.getLogger("barrierlab")
    log.handlers = [_Printer()]
    log.setLevel(logging.INFO)
