"""Loads the templates of HTML pages, with every value escaped."""

import jinja2


def page_templates(package: str) -> jinja2.Environment:
    """Those in the package's `templates` folder."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader(package, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
