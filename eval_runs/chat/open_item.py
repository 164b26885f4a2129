"""Opens, edits and describes the item that a chat is about."""

from typing import Any

from amicus.agent.notices import log
from amicus.errors import InputError
from amicus.eval_runs.chat.paste import Paste, read_paste
from amicus.eval_runs.datasets.attachments import Attacher
from amicus.eval_runs.store.chats import SavedChat
from amicus.eval_runs.store.run import StoredRun
from amicus.options import usage
from amicus.verdict import Verdict

HOW_TO_PASTE = "Paste 'Source: ...' and 'Answer: ...' in one message for a grade, then ask about it."


def open_item(saved: SavedChat, item_id: str, attacher: Attacher) -> None:
    """Opens an item of the chat's run with its verdict, and begins a new conversation."""
    if saved.run is None:
        raise InputError(
            "This chat is about no run. "
            f"Start one with {usage('Judge.session(run=RUN)', '`amicus chat RUN`')}."
        )
    item, verdict = StoredRun(saved.run).of_items()[item_id]
    saved.fields = item.blind().model_dump(mode="json", exclude_defaults=True) | {"output": item.output}
    saved.files, saved.origin = list(attacher.fresh().attach_stored(item).attached), item.origin
    saved.verdict, saved.stale = verdict if verdict.status == "scored" else None, False
    saved.evidence, saved.messages, saved.turns = verdict.evidence, [], []


def edit_item(saved: SavedChat, fields: dict[str, Any], is_new: bool = False) -> None:
    """Sets fields, and drops the signals and evidence. A new input with a new output replaces the item."""
    is_new = is_new or {"input", "output"} <= fields.keys()
    if is_new and saved.item:
        saved.files = []
    kept = {} if is_new else saved.fields
    saved.fields = {name: value for name, value in kept.items() if name != "signals"} | fields
    saved.evidence, saved.stale = [], True


def describe_item(saved: SavedChat) -> str:
    """The item's texts, files and evidence, with the reasons of its verdict."""
    if (item := saved.item) is None:
        return f"No item is open. {HOW_TO_PASTE}"
    fields = ("input", "context", "reference", "steps", "output")
    item = (saved.rubric or saved.setup.rubric).subject(item)
    texts = [f"{field.title()}: {text}" for field in fields for text in item.texts(field)]
    texts += [f"Files: {', '.join(file.name for file in saved.files)}"] * bool(saved.files)
    reasons = reasons_of(saved.verdict) if saved.verdict and not saved.stale else []
    return "\n\n".join([*texts, *(evidence.describe_call() for evidence in saved.evidence), *reasons])


def reasons_of(verdict: Verdict) -> list[str]:
    """A line for each criterion, and one for the first wrong step."""
    reasons = [f"{name}: {score.reason}" for name, score in verdict.scores.items() if score.reason]
    reasons += [f"{name}: N/A" for name in verdict.not_applicable]
    reasons += [f"{name}: no score, as {cause}" for name, cause in verdict.unjudged.items()]
    return reasons + [str(verdict.first_wrong_step)] * bool(verdict.first_wrong_step)


def paste_in(text: str, saved: SavedChat) -> Paste | None:
    """The paste in a message. For a run's item it must begin with a label, as a dispute may quote one."""
    paste = read_paste(text)
    return None if paste and paste.remark and _is_from_run(saved) else paste


def warn_of_replacing(saved: SavedChat, what: str) -> None:
    """Warns that a paste replaces `what`, if the item is from a run."""
    if _is_from_run(saved):
        log.warning(
            "Your text replaces the %s in this chat. `/item %s` restores it.", what, saved.fields["id"]
        )


def _is_from_run(saved: SavedChat) -> bool:
    return bool(saved.run) and "id" in saved.fields
