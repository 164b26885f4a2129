"""The size of a model's context window: from the settings, from a list of models, or from its errors."""

import asyncio
from functools import cached_property

from amicus.agent.models.backend import Backend
from amicus.agent.models.faults import TooLong
from amicus.agent.models.request import Request
from amicus.agent.models.token_counts import count_prompt

# An estimate can be this far over, and a refusal is free. So the server decides on a prompt near the limit.
_DOUBT = 1.5
# A refusal of less than this says more about the item than about the model.
_SMALLEST = 2048
# In characters. The price table takes a moment to load, which a short prompt need not wait for.
_WORTH_A_LOOK = 50_000


class ContextWindow:
    """Tracks one model's context size for all items. It asks the server only after a prompt is refused."""

    def __init__(self, backend: Backend, given: int | None) -> None:
        self._backend, self._given = backend, given
        self._stated: int | None = None
        self._refused: int | None = None
        self._asking: asyncio.Future[int | None] | None = None

    @property
    def size(self) -> int:
        """In tokens, or 0. A guess is a power of two, so that a resumed run comes to the same prompts."""
        guess = self._refused and 1 << (self._refused * 3 // 4).bit_length() - 1
        known = [self._given, self._stated, guess]
        return min(filter(None, known), default=0) or self._listed or 0

    def check(self, request: Request) -> None:
        """Raises `TooLong` for a prompt that is clearly over the context size."""
        bounds = [self._given, *(size and size * _DOUBT for size in (self._stated, self._refused))]
        if not any(bounds) and sum(len(text) for _, text in request.texts) > _WORTH_A_LOOK:
            bounds = [self._listed and self._listed * _DOUBT]
        if any(bounds) and (size := count_prompt(request).likely) > min(filter(None, bounds)):
            raise TooLong(
                f"the item is too long for the judge's context (about {size:,} of {self.size:,} tokens)"
            )

    async def learn(self, refusal: TooLong) -> None:
        """Takes the size from the error, or else from the server's list of models, or else guesses lower."""
        if refusal.limit and refusal.limit >= _SMALLEST:
            self._stated = min(refusal.limit, self._stated or refusal.limit)
        elif refusal.sent >= _SMALLEST:
            if not (self._given or self._stated):
                self._asking = self._asking or asyncio.ensure_future(self._backend.context_size())
                self._stated = await asyncio.shield(self._asking) or self._stated or self._listed
            # A server may list what the model was trained for, and serve far less.
            known = min(filter(None, (self._given, self._stated)), default=0)
            if not known or refusal.sent < known / 2:
                self._refused = min(refusal.sent, self._refused or refusal.sent)

    @cached_property
    def _listed(self) -> int | None:
        """The size that genai-prices lists for this endpoint. Another host may serve the model with any."""
        if not self._backend.url:
            return None
        import genai_prices

        try:
            usage = genai_prices.Usage(input_tokens=1)
            found = genai_prices.calc_price(
                usage, self._backend.listed_name, provider_api_url=self._backend.url
            )
        except LookupError:
            return None
        return found.model.context_window
