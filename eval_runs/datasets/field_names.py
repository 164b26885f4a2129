"""The column names that other tools use for an item's fields."""

import re
from functools import lru_cache

# Each field's other names, in tiers. A later tier counts only if the earlier ones are absent.
_ALIASES = {
    "input": ["question prompt query user_input", "instruction", "source article document", "inputs request"],
    "output": ["response answer actual_output completion prediction generation", "summary", "outputs"],
    "context": ["contexts retrieved_contexts retrieved_context", "documents source_documents passages docs"],
    "reference": [
        "references ground_truth ground_truths expected_output expected_answer",
        "expected target reference_outputs",
    ],
    "output_a": ["response_a answer_a chosen"],
    "output_b": ["response_b answer_b rejected"],
    "system_a": ["model_a"],
    "system_b": ["model_b"],
    # These are joined into the input and the output.
    "messages": [],
    "history": ["chat_history"],
    "instruction": [],
    "system_prompt": ["instructions system_instruction system_instructions system_message"],
    "tools_called": [],
    "input_images": [],
    **{field: [] for field in ("id", "system", "group", "human", "ratings", "signals")},
    **{field: [] for field in ("tools", "tests")},
    "expected_tools": ["expected_tool_calls", "reference_tool_calls", "expected_calls"],
    "retrieved_ids": ["retrieved_context_ids"],
    "relevant_ids": ["reference_context_ids"],
}
NAMES = {field: [[field], *(tier.split() for tier in tiers)] for field, tiers in _ALIASES.items()}
# In DeepEval, `context` is the ideal context and `retrieval_context` is what the app really retrieved.
NAMES["context"].insert(0, ["retrieval_context"])

FIELD_OF = {name: field for field, tiers in reversed(NAMES.items()) for tier in tiers for name in tier}
MAPS = ("human", "ratings", "signals")


@lru_cache(maxsize=1024)
def normalise_name(name: str) -> str:
    """Converts a column name to snake case: `Actual Output` and `actualOutput` become `actual_output`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|[AB]$)", " ", name.strip("\ufeff \t\xa0"))
    return re.sub(r"[\s_-]+", "_", spaced).lower()
