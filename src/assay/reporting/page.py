"""A report as one HTML page. Every value is escaped, and the page allows no script."""

import jinja2

from assay.core.describe import describe_usage, printable
from assay.reporting import plot


def render(package: str, **values: object) -> str:
    """That package's report.html, which can extend this one's page.html."""
    loaders = [jinja2.PackageLoader(each, "") for each in (package, __package__)]
    pages = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.globals["plot"] = plot
    pages.filters["usage"] = describe_usage
    return printable(pages.get_template("report.html").render(values))
