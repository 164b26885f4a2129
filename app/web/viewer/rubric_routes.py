"""The viewer's routes for the rubric editor. They write only the file that the viewer was started with."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from amicus.app.web.viewer.request_data import body_of
from amicus.criterion import Criterion
from amicus.errors import InputError, unknown
from amicus.item import digest
from amicus.prompts.rubric_files import RUBRIC_FILE, built_in_rubrics, load_rubric, rubric_yaml
from amicus.rubric import Rubric
from amicus.yaml_files import with_comments

_DEFAULT_RUBRIC = "summary"


class _EditedRubric(BaseModel):
    """A rubric from the editor. `stamp` is the hash that the file had when the editor opened it."""

    rubric: dict[str, Any]
    stamp: str | None = None


def _file_hash(file: Path | None) -> str | None:
    return digest(file.read_bytes()) if file and file.is_file() else None


def _open(request: Request) -> Response:
    file: Path | None = request.app.state.rubric_file
    start = None
    if stamp := _file_hash(file):
        rubric = load_rubric(request.app.state.rubric_file)
    else:
        start = request.query_params.get("start") or _DEFAULT_RUBRIC
        # `load_rubric` would take any other name for a path.
        if start not in built_in_rubrics():
            raise unknown("built-in rubric", start, built_in_rubrics())
        rubric = load_rubric(start)
    opened = {"file": file and str(file), "stamp": stamp, "start": start, "built_in": built_in_rubrics()}
    return JSONResponse({"rubric": rubric.model_dump(mode="json"), **opened})


def _validated(
    handler: Callable[[Request, Rubric, str | None], Response],
) -> Callable[[Request], Awaitable[Response]]:
    """Wraps a handler, so that it is called only with a valid rubric."""

    async def endpoint(request: Request) -> Response:
        edited = await body_of(request, _EditedRubric)
        try:
            rubric = Rubric.model_validate(edited.rubric)
        except ValidationError as error:
            return _validation_response(error)
        return handler(request, rubric.having(list(map(_with_sorted_scale, rubric.criteria))), edited.stamp)

    return endpoint


def _with_sorted_scale(criterion: Criterion) -> Criterion:
    """Sorts a scale that has integer labels by value, since JavaScript moves such keys to the front."""
    scale = criterion.scale
    if not any(label.isdecimal() for label in scale.points):
        return criterion
    points = dict(sorted(scale.points.items(), key=lambda point: point[1]))
    return criterion.model_copy(update={"scale": scale.model_copy(update={"points": points})})


def _validation_response(error: ValidationError) -> Response:
    """Returns a 400 with the problems by criterion, so that the page can show each beside its criterion."""
    general, by_criterion = [], []
    for problem in error.errors():
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "string_too_short":
            message = "must not be empty"
        match problem["loc"]:
            case ("criteria", int(index), *field):
                by_criterion.append(
                    {"criterion": index, "message": ": ".join([*map(str, field[:1]), message])}
                )
            case field:
                general.append(": ".join([*map(str, field), message]))
    summary = f"The rubric is not valid: {'; '.join(general) or 'see the notes in its criteria'}."
    return JSONResponse({"error": summary, "problems": by_criterion}, 400)


def _save(request: Request, rubric: Rubric, stamp: str | None) -> Response:
    if not (file := request.app.state.rubric_file):
        raise InputError("The viewer was started without a rubric file. Download the rubric instead.")
    if stamp != _file_hash(file):
        raise HTTPException(409, f"{file} has changed since you opened it. Download your version, or reload.")
    RUBRIC_FILE.write(file, _to_yaml(rubric, file))
    return JSONResponse({"stamp": _file_hash(file)})


def _download(request: Request, rubric: Rubric, stamp: str | None) -> Response:
    return Response(_to_yaml(rubric, request.app.state.rubric_file), media_type="application/yaml")


def _to_yaml(rubric: Rubric, earlier: Path | None) -> str:
    """Returns the rubric as YAML, with the comments of the `earlier` file."""
    text = rubric_yaml(rubric)
    # If the file is no longer valid YAML, the edits are still returned, without its comments.
    with suppress(InputError):
        return with_comments(text, earlier) if earlier else text
    return text


routes = [
    Route("/api/rubric", _open),
    Route("/api/rubric", _validated(_save), methods=["POST"]),
    Route("/api/rubric/file", _validated(_download), methods=["POST"]),
]
