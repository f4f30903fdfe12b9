"""A trial's result as one HTML page that loads nothing and runs nothing."""

import shlex

import jinja2

from barrierlab.trying.results import Result
from barrierlab.words import plural


def page(result: Result) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("barrierlab.trying", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    template = environment.get_template("changes.html")
    return template.render(result=result, command=shlex.join(result.command), plural=plural)
