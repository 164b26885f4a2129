"""A program for the sandbox: copies a git repository's recent history, without the files kept from tools.

A hidden file or the data file may have been committed, and `git show` would print it. In the copy such a
file's object holds a placeholder, so commits keep their hashes and `git log -p` and `git stash` still work.

It reads a job as JSON from stdin, the repository from `given/` and its settings from `settings`, and prints
the copy's files as JSON. It uses only the standard library, and runs on older versions of Python too.
"""

from __future__ import annotations

import base64
import json
import os
import re
import subprocess
import sys
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

MAX_COMMITS, MAX_BLOB_BYTES = 200, 5 << 20

_GIVEN, _COPY = Path("given"), Path("copy")
_PLACEHOLDER = b"[This file is hidden or large, and its content is left out of this copy.]\n"
# Other settings may hold credentials or name programs.
_SETTING = re.compile(
    r"^(core|extensions)\.(repositoryformatversion|filemode|autocrlf|eol|objectformat|refstorage)=(\w+)$",
    re.M,
)
_SUBMODULE = "160000"


def _git(command: str, *arguments: str, given: Iterable[str] = (), repository: Path = _GIVEN) -> list[str]:
    """Runs git with the records `given` on its stdin, and returns those that it prints."""
    end = "\0" if "-z" in command.split() else "\n"
    done = subprocess.run(
        ["git", "--no-replace-objects", f"--git-dir={repository}", *command.split(), *arguments],
        # The commits for diff-tree are lines, whatever it prints.
        input=os.fsencode("".join(each + ("\n" if "diff-tree" in command else end) for each in given)),
        capture_output=True,
    )
    if done.returncode:
        sys.exit(done.stderr.decode(errors="replace"))
    return os.fsdecode(done.stdout).split(end)[:-1]


def _initialise() -> None:
    settings = _SETTING.findall("\n".join(_git("config --file settings --list")))
    for repository in (_GIVEN, _COPY):
        for folder in ("objects/pack", "refs"):
            (repository / folder).mkdir(parents=True, exist_ok=True)
        kept = [each for each in settings if repository == _GIVEN or each[1] != "refstorage"]
        _write(repository / "config", (f"[{section}]\n{name} = {value}" for section, name, value in kept))


def _write(path: Path, lines: Iterable[str]) -> None:
    path.write_bytes(os.fsencode("".join(f"{line}\n" for line in lines)))


def _recent_commits() -> list[str]:
    """The latest commits of HEAD and of all branches. Both repositories are cut off below them."""
    parents = {}
    for start in (["HEAD"], ["--branches", "--remotes"]):
        for line in _git(f"rev-list --parents --max-count={MAX_COMMITS} --ignore-missing", *start, "--"):
            commit, *parents[commit] = line.split()
    shallow = _GIVEN / "shallow"
    earlier = shallow.read_text("ascii").split() if shallow.exists() else []
    if oldest := [each for each in parents if each in earlier or not set(parents[each]) <= parents.keys()]:
        _write(shallow, oldest)
        _write(_COPY / "shallow", oldest)
    return list(parents)


def _copy_references(commits: set[str]) -> list[str]:
    """Copies HEAD and the branches and tags that lead to these commits. Returns their objects."""
    fields = "--format=%(objectname) %(refname) %(*objectname)"
    found = [
        line.split(" ") for line in _git("for-each-ref", fields, "refs/heads", "refs/remotes", "refs/tags")
    ]
    kept = {name: target for target, name, tagged in found if (tagged or target) in commits}
    _write(_COPY / "packed-refs", (f"{target} {name}" for name, target in kept.items()))
    branch = _git("branch --show-current")
    _write(_COPY / "HEAD", [f"ref: refs/heads/{branch[0]}"] if branch else _git("rev-parse HEAD"))
    return list(kept.values())


def _is_withheld(path: str, job: dict[str, Any]) -> bool:
    parts = path.split("/")
    if any("/".join(parts[:end]) in job["withheld"] for end in range(1, len(parts) + 1)):
        return True
    is_hidden = any(part.startswith(".") or part.lower() in job["hidden_names"] for part in parts)
    return is_hidden and not re.fullmatch(job["project_file"], path)


def _copy_objects(
    commits: list[str], tags: list[str], staged: list[tuple[str, str]], job: dict[str, Any]
) -> None:
    changes = _git("diff-tree -z --stdin -r -m --root --no-commit-id", given=commits)
    versions = [(line.split(), path) for line, path in zip(changes[::2], changes[1::2])]  # noqa: B905
    blobs = staged + [
        (new, path) for (_, mode, _, new, _), path in versions if mode not in ("000000", _SUBMODULE)
    ]
    hidden = {blob for blob, path in blobs if _is_withheld(path, job)}
    # A hidden file may have the content of one that tools can read, as when both are empty.
    hidden -= {blob for blob, path in staged if not _is_withheld(path, job)}
    sizes = [
        line.split() for line in _git("cat-file --batch-check", given={blob for blob, _ in blobs} - hidden)
    ]
    kept = {blob for blob, *found in sizes if found[0] == "blob" and int(found[1]) <= MAX_BLOB_BYTES}
    listing = "rev-list --objects --no-object-names --no-walk --filter=blob:none --stdin"
    trees = _git(listing, given=commits) if commits else []
    _git("pack-objects -q --threads=1 --window=0", f"{_COPY}/objects/pack/pack", given=[*trees, *tags, *kept])
    for blob in {blob for blob, _ in blobs} - kept:
        path = _COPY / "objects" / blob[:2] / blob[2:]
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(zlib.compress(b"blob %d\0%b" % (len(_PLACEHOLDER), _PLACEHOLDER)))


def main() -> None:
    """Makes the copy. Its index is written anew, so a flag such as assume-unchanged hides no change."""
    job = json.load(sys.stdin)
    job["withheld"], present = set(job["withheld"]), set(job["present"])
    _initialise()
    commits = _recent_commits()
    tags = _copy_references(set(commits))
    lines = _git("ls-files -z --stage -t")
    entries = [(*fields.split(), path) for fields, path in (line.split("\t", 1) for line in lines)]
    _copy_objects(
        commits, tags, [(blob, path) for _, mode, blob, _, path in entries if mode != _SUBMODULE], job
    )
    _git("update-index -z --index-info", given=(line[2:] for line in lines), repository=_COPY)
    # Git does not report these as deleted. "S" marks a file that the repository itself skips.
    absent = [
        path
        for flag, _, _, stage, path in entries
        if stage == "0" and (_is_withheld(path, job) or (flag == "S" and path not in present))
    ]
    _git("update-index -z --skip-worktree --stdin", given=absent, repository=_COPY)
    files = {path.relative_to(_COPY).as_posix(): path for path in _COPY.rglob("*") if path.is_file()}
    json.dump(
        {name: base64.b64encode(path.read_bytes()).decode() for name, path in files.items()}, sys.stdout
    )


if __name__ == "__main__":
    main()
