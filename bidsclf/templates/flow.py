"""TemplateFlow, through its client. Importing the client writes to disk, so that waits until it is needed."""

import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from bidsclf.errors import MissingInputError

if TYPE_CHECKING:
    from templateflow import TemplateFlowClient


def list_files(template: str | None, suffix: str) -> list[Path]:
    """The files that TemplateFlow offers for one template, or for all. Those not yet fetched are empty."""
    return _client(os.environ.get("TEMPLATEFLOW_HOME")).ls(template, suffix=suffix)


def is_cached(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def fetch(paths: list[Path]) -> None:
    """Download those of `list_files`' paths that the cache lacks."""
    client = _client(os.environ.get("TEMPLATEFLOW_HOME"))
    queries = {path: client.cache.layout.get_file(str(path)).get_entities() for path in paths if not is_cached(path)}
    for path, query in queries.items():
        try:
            client.get(**query)
        except (OSError, RuntimeError) as fault:
            calls = "; ".join(f"api.get({_arguments(query)})" for query in queries.values())
            raise MissingInputError(
                f"{path.name} is not in the TemplateFlow folder {client.cache.config.root} and cannot be downloaded "
                f"({type(fault).__name__}). Fetch it beforehand where there is a network, with\n"
                f'  TEMPLATEFLOW_HOME=FOLDER python -c "from templateflow import api; {calls}"\n'
                "and give this job the same TEMPLATEFLOW_HOME."
            ) from None


def _arguments(query: dict[str, object]) -> str:
    return ", ".join(f"{key}={str(value)!r}" for key, value in query.items())


@cache
def _client(home: str | None) -> "TemplateFlowClient":
    try:
        from templateflow import TemplateFlowClient

        client = TemplateFlowClient(home)
        client.cache.ensure()
    except OSError as fault:
        raise MissingInputError(
            f"TemplateFlow's folder cannot be set up ({fault}). Set TEMPLATEFLOW_HOME to a folder that can be "
            "written, or to one that was filled beforehand with `templateflow.api.get`."
        ) from None
    return client
