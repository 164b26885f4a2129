"""Prompt templates and built-in rubrics, as files that a user can read and override."""

from amicus.prompts.library import built_in_rubrics, inline_rubric, load_rubric
from amicus.prompts.templating import Prompts

__all__ = ["Prompts", "built_in_rubrics", "inline_rubric", "load_rubric"]
