"""What a request costs. Listed prices, and the arithmetic on them, come from genai-prices, offline."""

from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from amicus.agent.model_prefixes import OPENAI, THIS_MACHINE, Service, service_of
from amicus.agent.models.backend import Backend
from amicus.agent.spec import Spec
from amicus.usage import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

# The parameters that choose among a model's prices. genai-prices has the same names for them.
_TIER_PARAMETERS = ("service_tier", "speed")
_BATCH_DISCOUNT = 0.5
_HALF_HOUR = timedelta(minutes=30)


class Price(NamedTuple):
    """A price in dollars for a million input tokens, and for a million output tokens."""

    input: float
    output: float

    def of(self, input_tokens: float, output_tokens: float) -> float:
        """The cost of these tokens, in dollars."""
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


class _Rates(NamedTuple):
    """The prices that hold for one model in one tier at one time, times a `factor`."""

    prices: "ModelPrice | Price"
    factor: float = 1

    def of(self, usage: Usage) -> float:
        if isinstance(self.prices, Price):
            # Writing to a prompt cache adds a quarter, or for an hour as much again.
            added = usage.cache_write_tokens / 4 + usage.cache_write_1h_tokens * 3 / 4
            return self.factor * self.prices.of(usage.input_tokens + added, usage.output_tokens)
        import genai_prices

        # genai-prices refuses parts that exceed their whole, which some gateways report.
        written = max(usage.cache_write_tokens, usage.cache_write_1h_tokens)
        counts = genai_prices.Usage(
            input_tokens=max(usage.input_tokens, usage.cache_read_tokens + written),
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cache_read_tokens,
            cache_write_tokens=written,
            cache_write_1h_tokens=usage.cache_write_1h_tokens,
        )
        return self.factor * float(self.prices.calc_price(counts)["total_price"])


class Pricing:
    """The prices of one model's requests, in dollars. Each method returns None if no price is known.

    A price that the spec states holds at every size, hour and tier. The list is loaded on first use.
    """

    def __init__(self, spec: Spec, backend: Backend, in_batch_jobs: bool = False) -> None:
        self._spec, self._backend = spec, backend
        self.in_batch_jobs = in_batch_jobs
        self._models: dict[str, ModelInfo | None] = {}
        # The model and the tier that each reply named. Later requests may be billed in the same way.
        self.served = {("", "")}
        self._possible: dict[tuple[date, int], list[_Rates]] = {}

    @property
    def is_budgeted(self) -> bool:
        """Whether the spec has a budget, which needs each request's price even if no run is stored."""
        return self._spec.budget is not None

    @property
    def price(self) -> Price | None:
        """The price now, for a short prompt with no cached tokens."""
        if not (rates := self._rates(_now())):
            return None
        if isinstance(rates.prices, Price):
            return Price(*(rates.factor * part for part in rates.prices))
        return Price(1000 * rates.of(Usage(input_tokens=1000)), 1000 * rates.of(Usage(output_tokens=1000)))

    def cost(self, usage: Usage, served_model: str = "", service_tier: str = "") -> float | None:
        """The cost of a request that has just been answered, by the model and tier that its reply names."""
        self.served.add((served_model, service_tier))
        rates = self._rates(_now(), served_model, service_tier)
        return rates.of(usage) if rates else None

    def most(self, input_tokens: int, output_tokens: int) -> float | None:
        """An upper bound: at the highest price of the coming day, with the whole prompt cached anew."""
        plain = Usage(input_tokens=input_tokens, output_tokens=output_tokens)
        for_an_hour = input_tokens if "'1h'" in str(self._backend.fixed) else 0
        written = plain + Usage(cache_write_tokens=input_tokens, cache_write_1h_tokens=for_an_hour)
        costs = (rates.of(usage) for rates in self._possible_rates() for usage in (plain, written))
        return max(costs, default=None)

    def least(self, usage: Usage) -> float | None:
        """A lower bound: at the lowest price of the coming day."""
        return min((each.of(usage) for each in self._possible_rates()), default=None)

    def _possible_rates(self) -> list[_Rates]:
        now = _now()
        if (key := (now.date(), len(self.served))) not in self._possible:
            self._possible = {key: list(self._distinct_rates(now))}
        return self._possible[key]

    def _distinct_rates(self, now: datetime) -> Iterator[_Rates]:
        """The rates of the next two days: they are cached until midnight, and a job can take a day more."""
        found: list[_Rates] = []
        for served in self.served:
            for step in range(96):
                if (rates := self._rates(now + step * _HALF_HOUR, *served)) and rates not in found:
                    found.append(rates)
                    yield rates

    def _rates(self, at: datetime, served_model: str = "", service_tier: str = "") -> _Rates | None:
        discount = _BATCH_DISCOUNT if self.in_batch_jobs else 1
        if self._stated:
            return _Rates(self._stated, discount)
        # The reply names the model behind a deployment, an alias or a router.
        model = (served_model and self._listed(served_model)) or self._listed(self._backend.listed_name)
        if not model:
            return None
        if not self.in_batch_jobs:
            reported = {"service_tier": service_tier} if service_tier else {}
            return _Rates(model.get_prices(at, {**self._requested_tier, **reported}))
        standard, batch = model.get_prices(at), model.get_prices(at, {"processing": "batch"})
        return _Rates(standard, discount) if batch == standard else _Rates(batch)

    @cached_property
    def _requested_tier(self) -> Mapping[str, str]:
        fixed = self._backend.fixed
        return {name: fixed[name] for name in _TIER_PARAMETERS if isinstance(fixed.get(name), str)}

    @cached_property
    def _service(self) -> Service:
        return service_of(self._spec.judge) if self._spec.chat_model is None else OPENAI

    @cached_property
    def _stated(self) -> Price | None:
        """The spec's price, or zero for a model on the user's own machine."""
        spec, backend = self._spec, self._backend
        if spec.price:
            return Price(*spec.price)
        # Ollama's hosted models need a key, or have a tag that says so.
        is_own = not spec.api_key or urlsplit(backend.url).hostname in THIS_MACHINE
        is_own_ollama = self._service.prefix == "ollama" and "cloud" not in backend.name and is_own
        return Price(0, 0) if backend.capabilities.in_process or is_own_ollama else None

    def _listed(self, name: str) -> "ModelInfo | None":
        if name not in self._models:
            self._models[name] = _listed_model(name, self._backend.url, self._service.price_list)
        return self._models[name]


def _listed_model(name: str, url: str, provider: str) -> "ModelInfo | None":
    """Finds a model in genai-prices: by the URL, then by `provider`, then by its name alone."""
    from genai_prices.data_snapshot import get_snapshot

    for provider_id, api_url in (None, url), (provider or None, None), (None, None):
        try:
            return get_snapshot().find_provider_model(name, None, provider_id, api_url)[1]
        except LookupError:
            continue
    return None


def _now() -> datetime:
    return datetime.now(UTC)
