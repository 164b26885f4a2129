"""Reads what a page posted."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError
from starlette.requests import Request

from amicus.errors import invalid

Body = TypeVar("Body", bound=BaseModel)


async def body_of(request: Request, model: type[Body]) -> Body:
    try:
        return model.model_validate_json(await request.body())
    except ValidationError as error:
        raise invalid("The request", error) from error
