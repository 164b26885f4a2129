"""DeepSeek, which wants the model's reasoning back with each turn."""

from amicus.agent.models.provider import Cause, Provider

PROVIDER = Provider(
    "deepseek",
    ("api.deepseek.com",),
    wants_reasoning=True,
    errors={Cause.NO_MODEL: r"model not exist"},
    refusals={
        "turns without reasoning": (
            r"reasoning_content.{0,40}must be passed|missing.{0,9}reasoning_content|"
            r"reasoning_content is missing"
        )
    },
)
