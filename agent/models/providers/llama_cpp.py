"""llama.cpp's server. If a model's template has no tools, it drops them without an error."""

from amicus.agent.models.provider import Cause, Provider

PROVIDER = Provider(
    "llama.cpp",
    reply_key="timings",
    may_drop_tools=True,
    takes_grammar=True,
    context_route="/../props",
    errors={Cause.OVER_CONTEXT: r"exceed_context_size", Cause.NO_IMAGES: r"mmproj"},
    refusals={"grammar": r"grammar"},
)
