"""Reads a request to the viewer: its body, its query string, and the run that its path names."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request

from amicus.app.web.page_data.run_header import run_folders
from amicus.errors import invalid
from amicus.eval_runs.store.run import StoredRun

Body = TypeVar("Body", bound=BaseModel)


async def body_of(request: Request, model: type[Body]) -> Body:
    """Parses the JSON body as `model`. Raises `InputError` if it does not fit."""
    try:
        return model.model_validate_json(await request.body())
    except ValidationError as error:
        raise invalid("The request", error) from error


def query_of(request: Request, model: type[Body]) -> Body:
    """Parses the query string as `model`. Raises `InputError` if it does not fit."""
    try:
        return model.model_validate(dict(request.query_params))
    except ValidationError as error:
        raise invalid("The address", error) from error


def run_of(request: Request, parameter: str = "run") -> StoredRun:
    """Opens the run that a path parameter names, or answers with 404."""
    return StoredRun(folder_of(request, request.path_params[parameter]))


def folder_of(request: Request, name: str) -> Path:
    """Returns the folder of the run with this name, or answers with 404."""
    # The name is looked up and never joined to a path, which prevents path traversal.
    root = request.app.state.root
    if folder := run_folders(root).get(name):
        return folder
    raise HTTPException(404, f"{root} has no run called '{name}'.")
