"""How a `Result` looks in a notebook."""

import secrets

from verify.core import Result
from verify.report.page import environment


def result_html(result: Result) -> str:
    """The summary and the pictures, as a fragment that leaves the notebook's own styles alone."""
    template = environment().get_template("notebook.html")
    return template.render(result=vars(result), name=f"sv{secrets.token_hex(4)}")
