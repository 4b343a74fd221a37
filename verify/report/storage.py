"""Reading results.json, and writing files whole."""

import json
import os
from pathlib import Path

from pytest_sampler_verify.run import FORMAT, Record
from verify.core import UsageError, show


def replace(path: Path, text: str) -> None:
    """Readers see the old file or the new one, never part of either."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def load(path: Path) -> Record:
    """A stored run, or a `UsageError` that says what is wrong with the file."""
    remedy = "Pass a results.json as sampler-verify wrote it, or run the tests again."
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}. {remedy}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is damaged or is not JSON: {error}. {remedy}") from None
    if not isinstance(document, dict) or "format" not in document:
        raise UsageError(f'{path} has no "format", so it does not hold the results of a run. {remedy}')
    if document["format"] != FORMAT or isinstance(document["format"], bool):
        raise UsageError(
            f"{path} has format {show(document['format'])}, and this release reads format {FORMAT}. "
            "Upgrade sampler-verify, or run the tests again."
        )
    from verify.report.schema import first_violation  # jsonschema is slow to import, and writing needs none

    if violation := first_violation(document):
        raise UsageError(f"{path} is damaged: {violation}. {remedy}")
    return document
