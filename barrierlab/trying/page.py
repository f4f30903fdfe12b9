"""A trial's result as one HTML page that loads nothing and runs nothing."""

import shlex

from barrierlab.pages import page_templates
from barrierlab.trying.results import Result
from barrierlab.words import plural


def page(result: Result) -> str:
    environment = page_templates("barrierlab.trying")
    template = environment.get_template("changes.html")
    return template.render(result=result, command=shlex.join(result.command), plural=plural)
