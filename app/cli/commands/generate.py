"""`amicus generate`: writes test questions from a folder of documents."""

from __future__ import annotations

from collections import Counter, defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from amicus import event_loop
from amicus.agent.spec import Connection
from amicus.app.cli.exit_status import ExitStatus
from amicus.app.cli.options import JudgeOptions, with_judge_options
from amicus.app.cli.run_totals import show_usage
from amicus.app.cli.terminal import err, say, show_table
from amicus.errors import InputError, Unscorable
from amicus.usage import Usage, confirmed_cost

if TYPE_CHECKING:
    from amicus.eval_runs.studies.generate.corpus import Corpus
    from amicus.eval_runs.studies.generate.questions import QuestionFile
    from amicus.eval_runs.studies.generate.writer import QuestionWriter

# Each question is compared with all the others.
_MOST_ROWS = 2000


@with_judge_options(only=[*Connection.model_fields, "timeout", "budget", "cache"])
def generate(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="The documents, or one of them.")],
    options: JudgeOptions,
    out: Annotated[
        Path, Option(metavar="FILE", help="Where to write the rows. The same one again is added to.")
    ] = Path("questions.jsonl"),
    count: Annotated[
        int, Option(min=1, max=_MOST_ROWS, metavar="N", help="The rows to have in the file. Default: 30.")
    ] = 30,
    goals: Annotated[bool, Option("--goals", help="Give each row a goal for a simulated user.")] = False,
) -> None:
    """Write test questions from documents, each with a reference answer and the passage that supports it."""
    from amicus.eval_runs.studies.generate.corpus import Corpus
    from amicus.eval_runs.studies.generate.questions import QuestionFile, has_generated_rows
    from amicus.eval_runs.studies.generate.writer import QuestionWriter
    from amicus.eval_runs.studies.rubrics.json_requests import writing_client

    file = QuestionFile(out)
    if any(row.generated and bool(row.goal) != goals for row in file.rows):
        has, advice = ("no goals", "leave out") if goals else ("goals", "add")
        raise InputError(f"The rows of {out} have {has}. Name another file, or {advice} --goals.")
    try:
        client = writing_client(**options)
    except Unscorable:
        raise InputError("Writing questions takes a language model. Name one with --judge MODEL.") from None
    with err.status("Reading the documents") as status:
        corpus = Corpus(folder, has_generated_rows)
        _show_warnings(corpus, file)
        writer, earlier = QuestionWriter(client, corpus, file, goals), len(file.rows)
        try:
            event_loop.run(writer.fill(count, lambda: status.update(f"{len(file.rows):,} of {count:,} rows")))
        finally:
            status.stop()
            _show_report(writer, corpus, file, earlier)
            if len(file.rows) < count:
                say(f"That is fewer than the {count:,} wanted. The same command tries for more.", "yellow")
    if not file.rows or (writer.failed and len(file.rows) < count):
        raise typer.Exit(ExitStatus.INCOMPLETE)


def _show_warnings(corpus: Corpus, file: QuestionFile) -> None:
    from amicus.tools.files.documents import first_few

    by_cause = defaultdict(list)
    for name, cause in corpus.left_out.items():
        by_cause[cause].append(name)
    for cause, names in by_cause.items():
        say(f"Not used, as {cause}: {first_few(names, 3)}.", "yellow")
    texts = {source.text for source in corpus.sources}
    if stale := [str(r.id) for r in file.rows if any(p.text not in texts for p in r.reference_passages)]:
        ids = first_few(stale, 20)
        say(f"Check or delete these rows, whose passages are not in the documents: {ids}.", "yellow")


def _show_report(writer: QuestionWriter, corpus: Corpus, file: QuestionFile, earlier: int) -> None:
    added = file.rows[earlier:]
    used = {name for r in added for name in (r.document, *(p.file for p in r.reference_passages))}
    documents = len({source.file for source in corpus.sources})
    kept = f" It keeps the {earlier:,} that it had." * bool(earlier)
    say(f"Wrote {len(added):,} rows to {file.path}, from {len(used):,} of {documents:,} documents.{kept}")
    if file.rows:
        types = Counter(row.question_type or "your own" for row in file.rows)
        show_table(["question_type", "rows"], ([name, f"{n:,}"] for name, n in sorted(types.items())))
    dropped = writer.dropped + writer.failed
    say(f"Dropped {dropped.total():,}{':' if dropped else '.'}")
    for cause, number in dropped.most_common():
        say(f"  {number:,}  {cause}")
    show_usage(sum(writer.spent, Usage()))
    if cost := confirmed_cost(writer.charges.values()):
        say(f"Cost: ${cost:,.4f}.")
