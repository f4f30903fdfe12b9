"""Results as one HTML page that loads nothing and runs nothing."""

from barrierlab.measure import plot
from barrierlab.measure.report import RULE, Report, microseconds
from barrierlab.measure.results import Time
from barrierlab.pages import page_templates


def page(report: Report, data: str) -> str:
    """`data` is kept inside the page, so that it can be reopened."""
    environment = page_templates("barrierlab.measure")
    environment.filters["us"] = microseconds
    environment.filters["at"] = lambda position: f"{position * 100:.2f}%"
    return environment.get_template("results.html").render(
        report=report,
        panels=[plot.panel(report, time) for time in Time],
        plot=plot,
        rule=RULE,
        paths={(row.series.label, row.series.text): row for row in reversed(report.rows)}.values(),
        data=data,
    )
