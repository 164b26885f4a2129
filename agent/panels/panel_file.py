"""The members of a panel, read from a panel file or from a list of models."""

import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationError,
    field_validator,
    model_validator,
)

from amicus.agent.model_prefixes import service_of
from amicus.agent.notices import log
from amicus.agent.request_options import public_params, storable_headers
from amicus.agent.setup import Guarantee
from amicus.agent.spec import OF_A_PROVIDER, Connection, Spec
from amicus.agent.trusted_hosts import is_a_providers, origin_of
from amicus.errors import InputError, invalid
from amicus.file_writer import FileKind
from amicus.user_files import from_stored, read_json
from amicus.yaml_files import as_yaml, read_yaml

FORMAT_VERSION = 1

# Every provider takes these, and they hold no secret.
_COMMON_PARAMS = ("temperature", "top_p", "max_tokens")
_WITHOUT_SECRETS = {"params": public_params, "headers": storable_headers}


@dataclass
class _Source:
    """The file that a member comes from, until its hosts are checked. It has no part in equality."""

    file: str | None = field(default=None, compare=False)


class Member(Connection):
    """A judge, its endpoint and the weight of its vote. `api_key_env` names the variable that has its key."""

    judge: str = Field(min_length=1)
    name: str | None = None
    api_key_env: str | None = None
    weight: float = Field(1, ge=0)
    stage: int = Field(1, ge=1)
    _source: _Source = PrivateAttr(default_factory=_Source)

    @field_validator("api_key_env")
    @classmethod
    def _is_a_name(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise ValueError("must be the name of a variable in capitals, such as GROQ_API_KEY, not a key")
        return name

    @property
    def label(self) -> str:
        """What the judge is called in votes, traces and messages."""
        return self.name or self.judge

    @classmethod
    def parse(cls, written: str) -> "Member":
        """Parses MODEL or MODEL@URL. A model's own name may hold an @."""
        judge, *url = re.split(r"@(?=\w+://|localhost\b|[\w.-]+:\d+(?:/|$))", written.strip(), maxsplit=1)
        try:
            return cls(judge=judge, base_url=url[0] if url else None)
        except ValidationError as error:
            raise invalid(f"The judge '{judge}', written as MODEL or MODEL@URL", error) from None

    def spec(self, base: Spec) -> Spec:
        """Returns the run's spec with this judge's settings. Keys and limits stay with their endpoint."""
        values = dict(base) | {"panel": None}
        if (service := service_of(self.judge)) is not service_of(base.judge):
            values |= dict.fromkeys(OF_A_PROVIDER) | service.usual()
        if self.base_url and self.base_url.rstrip("/") != (values["base_url"] or service.url).rstrip("/"):
            values |= dict.fromkeys(("api_key", "rpm", "tpm", "params", "headers"))
        if base.params and not values["params"]:
            values["params"] = {n: v for n, v in base.params.items() if n in _COMMON_PARAMS} or None
        unsent = [
            name
            for kind in ("params", "headers")
            for name in getattr(base, kind) or {}
            if name not in (values[kind] or {}) | (getattr(self, kind) or {})
        ]
        if unsent:
            log.warning(
                "The judge '%s' is at another endpoint, so it does not get %s. Give its own in a panel file.",
                self.label,
                ", ".join(unsent),
            )
        own = self.model_dump(include=set(Connection.model_fields), exclude_none=True)
        own |= {name: (values[name] or {}) | own[name] for name in ("params", "headers") if name in own}
        if self.api_key_env:
            values["api_key"] = os.environ.get(self.api_key_env)
            if not values["api_key"]:
                raise InputError(f"The judge '{self.label}' takes its key from {self.api_key_env}. Set it.")
        try:
            spec = Spec.model_validate(values | own)
        except ValidationError as error:
            raise invalid(f"The judge '{self.label}'", error) from None
        if self._source.file:
            self._check_hosts(spec, base)
        return spec

    def _check_hosts(self, spec: Spec, base: Spec) -> None:
        written = self.model_dump(include={"base_url", "params", "headers"}, exclude_none=True)
        if self.api_key_env:
            written["api_key"] = f"${{{self.api_key_env}}}"
        url = base.base_url
        uses_runs_endpoint = (
            service_of(base.judge) is service_of(self.judge) and url and not is_a_providers(url)
        )
        if uses_runs_endpoint and origin_of(url or "") == origin_of(self.base_url or ""):
            written.pop("base_url", None)
        spec.check_hosts(self._source.file, written)
        # A cluster's worker gets a copy of this member, and does not know what the user agreed to.
        self._source.file = None


class Panel(BaseModel):
    """Several judges. A later stage is asked only where the earlier ones' confidence is below `sure`.

    `sure` is from 0 to 1. With `people`, what the last stage is unsure of is marked for review.
    A `guarantee`, which `amicus cascade` writes, has a threshold for each stage in place of `sure`.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    version: int = Field(FORMAT_VERSION, ge=1)
    members: list[Member] = Field(min_length=1)
    sure: float = Field(0.8, ge=0, le=1)
    people: bool = False
    guarantee: Guarantee | None = None

    @field_validator("members", mode="before")
    @classmethod
    def _parse_short_form(cls, members: object) -> object:
        if not isinstance(members, list):
            return members
        return [Member.parse(member) if isinstance(member, str) else member for member in members]

    @field_validator("members")
    @classmethod
    def _check_members(cls, members: list[Member]) -> list[Member]:
        for label, count in Counter(member.label for member in members).items():
            if count > 1:
                raise ValueError(f"'{label}' is there {count} times; in a panel file, give each its own name")
        if not any(member.weight for member in members):
            raise ValueError("every weight is 0; give at least one judge a vote")
        return members

    @model_validator(mode="after")
    def _check_guarantee(self) -> Self:
        if not self.guarantee:
            return self
        calibrated = [(name, stage.judge) for name, stage in self.guarantee.stages.items()]
        voting = sorted(self.voting, key=lambda member: member.stage)
        again = "Calibrate again with `amicus cascade`"
        if [(m.label, m.judge) for m in voting] != calibrated or len({m.stage for m in voting}) < len(voting):
            judges = ", then ".join(name for name, _ in calibrated)
            raise ValueError(f"its guarantee is for {judges}, and not for other judges or stages. {again}")
        if self.guarantee.checksum != self.guarantee.expected_checksum() or not self.people:
            raise ValueError(f"it was edited, so its guarantee would not hold. {again}")
        return self

    @property
    def voting(self) -> list[Member]:
        """The members that are asked: those with a weight above 0."""
        return [member for member in self.members if member.weight]

    @classmethod
    def of(cls, spec: "str | Path | Sequence[str] | Panel") -> "Panel":
        """Reads a file, or members written as MODEL or MODEL@URL, in a list or separated by commas."""
        if isinstance(spec, Panel):
            return spec
        if isinstance(spec, Path):
            return cls.load(spec)
        if isinstance(spec, str):
            if spec.lower().endswith((".yaml", ".yml", ".json")):
                return cls.load(spec)
            spec = spec.split(",")
        return from_stored(cls, {"members": [Member.parse(one) for one in spec if one.strip()]}, "The panel")

    @classmethod
    def load(cls, path: str | Path) -> "Panel":
        """Reads a YAML or JSON panel file."""
        found = read_json(Path(path), "panel") if _is_json(path) else read_yaml(Path(path))
        if not isinstance(found, dict):
            raise InputError(f"{path} is not a panel. It needs 'members', a list with a 'judge' in each.")
        return from_stored(cls, found, path).written_in(path)

    def written_in(self, file: object) -> "Panel":
        """Records that the members come from a file, so that their hosts are checked before any request."""
        for member in self.members:
            member._source.file = str(file)
        return self

    def save(self, path: str | Path) -> None:
        """Writes the panel without its secrets, as JSON or YAML by the file's suffix."""
        fields = self.model_dump(mode="json", exclude_none=True, exclude={"sure"} if self.guarantee else None)
        for member in fields["members"]:
            member |= {name: keep(member[name]) for name, keep in _WITHOUT_SECRETS.items() if name in member}
        text = json.dumps(fields, indent=2) + "\n" if _is_json(path) else as_yaml(fields)
        PANEL_FILE.write(Path(path), text)


PANEL_FILE = FileKind("a panel", Panel.load)


def _is_json(path: str | Path) -> bool:
    return Path(path).suffix.lower() == ".json"
