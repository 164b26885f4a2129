"""Wordings that many servers share, and those of vLLM, TGI, LiteLLM, xAI and other compatible servers."""

from amicus.agent.models.provider import Cause, Provider

PROVIDER = Provider(
    errors={
        Cause.KEY_BUDGET: r"budget_exceeded|budget has been exceeded|ExceededBudget",
        Cause.OVER_CONTEXT: (
            r"context[_ ]length|context (size|window)|maximum (prompt|model) length|"
            r"maximum allowed input length|prompt token count.{0,40}exceeds|exceeded model token limit|"
            r"range of input length|`inputs` (tokens \+|must have less)"
        ),
        Cause.FILTERED: r"content[_ ](filter|policy)|moderation|flagged",
        Cause.NO_IMAGES: (
            r"\bimages?\b|image_url|multi.?modal|\bvision\b|content.{0,40}(must be|valid) a? ?string"
        ),
        Cause.BAD_KEY: r"api[_ ]key",
        Cause.NO_MODEL: r"model.{0,80}(not found|does not exist)",
    },
    refusals={
        "top_logprobs": r"top_logprobs",
        "logprobs": r"logprob",
        "temperature": r"temperature",
        "length": r"max_(completion_|output_)?tokens",
        "tool_choice": r"tool_choice\W+none|none\W+tool_choice",
        "tools": r"\btools?\b|tool[_-](choice|call|use)|function[ _]call",
        "system": r"system (role|message)|role.{0,40}'(system|developer)'",
    },
)
