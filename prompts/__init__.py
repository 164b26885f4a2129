"""Prompt templates and built-in rubrics, as files that a user can read and override."""

from amicus.prompts.renderer import Prompts
from amicus.prompts.rubric_files import built_in_rubrics, inline_rubric, load_rubric

__all__ = ["Prompts", "built_in_rubrics", "inline_rubric", "load_rubric"]
