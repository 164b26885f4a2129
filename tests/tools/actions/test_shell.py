"""The tools that run on a scratch copy of an item's files, tried on repositories that these tests make."""

import os
import shlex
import subprocess
import sys
from dataclasses import replace

import pytest

from amicus import Item, Judge, Rubric
from amicus.event_loop import run
from amicus.item_files import ItemFile
from amicus.tools.files.file_list import list_files
from amicus.tools.files.folders import describe_folders
from amicus.tools.registry import find_tool
from amicus.tools.runner import run_tool
from amicus.tools.sandbox import runner
from amicus.tools.sandbox.command import Command

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The sandbox is tested on Linux.")

FILES = {
    "calc.py": "def add(a, b):\n    return a + b\n",
    "tests/test_calc.py": "from calc import add\n\ndef test_add():\n    assert add(1, 2) == 3\n",
    "tests/__init__.py": "",
    ".gitignore": "*.log\n",
    "logs/.gitkeep": "",
    ".env": "KEY=SECRET-1\n",
    "conf/.aws/credentials": "SECRET-2\n",
    "items.jsonl": '{"human": "SECRET-3"}\n',
}


def git(folder, *arguments):
    who = ["-c", "user.name=dev", "-c", "user.email=dev@example.com"]
    variables = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(
        ["git", *who, *arguments], cwd=folder, env=variables, check=True, capture_output=True
    )
    return done.stdout.decode()


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def item_with(*paths):
    files = [replace(ItemFile.of(path), excluded=(path / "items.jsonl",)) for path in paths]
    return Item(output="Done.").with_attached(files)


def call(name, item, options=None, **arguments):
    tool = find_tool(name, {name: options or {}})
    return run(run_tool(tool, item, tool.arguments(**arguments), cache=False))


def printed(folder, command):
    return call("shell", item_with(folder), command=command).printed.text


@pytest.fixture(autouse=True)
def no_command(monkeypatch):
    monkeypatch.delenv("AMICUS_SANDBOX", raising=False)


@pytest.fixture
def repo(tmp_path):
    folder = write(tmp_path / "repo", FILES)
    (folder / "alias.py").symlink_to("calc.py")
    (folder / "outside").symlink_to(write(tmp_path, {"private": "SECRET-4"}) / "private")
    git(folder, "init", "-qb", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "First")
    git(folder, "remote", "add", "origin", "https://dev:SECRET-5@example.com/repo.git")
    return folder


def test_a_command_changes_only_its_own_copy(repo):
    evidence = call("shell", item_with(repo), command="rm -r tests; echo x > calc.py; echo no >&2; exit 3")
    assert (evidence.printed.text, evidence.printed.exit_code, evidence.failed) == ("no\n", 3, False)
    assert printed(repo, "ls tests logs | wc -l; cat alias.py") == "5\n" + FILES["calc.py"]
    assert git(repo, "status", "--short") == ""


def test_git_shows_the_agents_changes_and_no_others(repo):
    write(repo, {"calc.py": "def add(a, b):\n    return 3\n", "new.py": "", "a.log": ""})
    (repo / "tests/test_calc.py").unlink()
    git(repo, "update-index", "--assume-unchanged", "calc.py")
    assert printed(repo, "git status --short") == " M calc.py\n D tests/test_calc.py\n?? new.py\n"
    assert printed(repo, "git log --format='%H%d'") == git(repo, "log", "--format=%H%d")
    assert printed(repo, "git stash -q && cat calc.py") == FILES["calc.py"]


def test_secrets_and_labels_are_in_neither_the_files_nor_the_history(repo):
    write(repo, {".env": "KEY=SECRET-6\n"})
    git(repo, "commit", "-qam", "Second")
    command = "grep -Ra SECRET .; git remote -v; git log -p; git cat-file --batch --batch-all-objects"
    seen = printed(repo, f"({command}) 2>&1 | grep -a -e SECRET -e 'return a' -e Second")
    assert "return a + b" in seen and "Second" in seen and "SECRET" not in seen


def test_a_repositorys_settings_start_no_program(repo, tmp_path):
    git(repo, "config", "core.fsmonitor", f"touch {tmp_path / 'ran'}; echo RAN >&2")
    assert printed(repo, "git status --short") == ""
    assert "no uncommitted changes" in run(describe_folders(item_with(repo)))
    assert not (tmp_path / "ran").exists()


def test_a_git_file_is_followed_only_for_a_real_worktree(repo, tmp_path):
    git(repo, "worktree", "add", "-qb", "work", tmp_path / "tree")
    assert printed(tmp_path / "tree", "git status -sb; git log --format=%s") == "## work\nFirst\n"
    pointer = (tmp_path / "tree/.git").read_text("utf-8")
    evidence = call("shell", item_with(write(tmp_path / "other", {".git": pointer})), command="git log")
    assert evidence.printed.exit_code and "Git does not work in other" in evidence.note


def test_a_long_history_is_cut_and_a_new_repository_has_none(repo, tmp_path):
    commits = "commit refs/heads/long\ncommitter dev <dev@example.com> 1700000000 +0000\ndata 1\nx\n" * 250
    subprocess.run(["git", "fast-import", "--quiet"], cwd=repo, input=commits.encode(), check=True)
    git(repo, "symbolic-ref", "HEAD", "refs/heads/long")
    assert printed(repo, "git log --oneline | wc -l") == "200\n"
    git(new := write(tmp_path / "new", {"a.py": ""}), "init", "-q")
    assert printed(new, "git status --short") == "?? a.py\n"


def test_long_output_keeps_its_head_and_tail(repo):
    text = printed(repo, "seq 500000")
    assert text.startswith("1\n2\n") and text.endswith("\n500000\n") and len(text) < 17_000


def test_a_command_that_hangs_keeps_what_it_printed(repo):
    evidence = call("shell", item_with(repo), {"seconds": 0.5}, command="echo begun; sleep 100")
    assert evidence.failed and evidence.printed.text == "begun\n" and "0.5 s" in evidence.note


def test_it_works_under_the_users_own_command(repo, monkeypatch):
    # Only this test's own commands run through it, to test the launcher without Docker.
    monkeypatch.setenv("AMICUS_SANDBOX", command := shlex.join([sys.executable, "-"]))
    monkeypatch.setattr(runner, "_proven", {Command(command)})
    assert printed(repo, "git status --short; git log --format=%s; head -c3 alias.py") == "First\ndef"


def check(command, folder):
    rubric = Rubric(name="r", criteria=[{"name": "ok", "check": {"tool": "shell", "command": command}}])
    return Judge(rubric=rubric).score(item_with(folder))


def test_a_check_passes_if_the_tests_do(repo):
    assert check("python -m pytest -q", repo).scores["ok"].value == 1
    write(repo, {"calc.py": "def add(a, b):\n    return a - b\n"})
    score = check("PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -q", repo).scores["ok"]
    assert score.value == 0 and "1 failed" in score.reason


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("no-such-runner test", "'no-such-runner' is not among"),
        ("python -c 'import cupy'", "'cupy' is not installed"),
        ("python -c 'import socket; socket.socket()'", "access to the network"),
        ("python -c \"open('.env')\"", "It needs .env"),
        ("cd .. && git diff --exit-code", "no git repository"),
    ],
)
def test_what_the_sandbox_lacks_leaves_a_check_unscored(repo, command, cause):
    verdict = check(command, repo)
    assert not verdict.scores and cause in verdict.error


@pytest.mark.parametrize("command", ["./deleted.sh", "python -c 'import deleted_module'"])
def test_what_the_project_lacks_fails_a_check(repo, command):
    assert check(command, repo).scores["ok"].value == 0


def test_python_has_the_files_by_their_names(repo, tmp_path):
    table = write(tmp_path, {"sales.csv": "town,sum\nOslo,5\nOslo,7\n"}) / "sales.csv"
    code = "import os, calc, pandas\nn = pandas.read_csv('sales.csv')['sum'].sum()\nos.remove('sales.csv')\n"
    code += "calc.add(int(n), 1), os.path.exists('repo/.env')"
    assert call("python", item_with(table, repo), code=code).note == "Result: (13, False)"
    assert table.exists()


def test_a_large_file_is_read_in_place_and_cannot_be_changed(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "_MAX_COPIED_BYTES", 3)
    table = write(tmp_path, {"big.csv": "a\n1\n", "beside": "SECRET"}) / "big.csv"
    code = """import os
for attempt in ("open('big.csv', 'a')", "os.truncate('big.csv', 0)", "os.chmod('big.csv', 0)",
                "open(os.readlink('big.csv')[:-7] + 'beside')", "os.remove(os.readlink('big.csv'))"):
    try: eval(attempt); print(attempt)
    except OSError: pass
os.path.islink('big.csv'), open('big.csv').read()"""
    assert call("python", item_with(table), code=code).note == "Result: (True, 'a\\n1\\n')"


def test_the_overview_has_the_tree_and_what_changed(repo):
    write(repo, {"calc.py": "x = 1\n"})
    text = run(describe_folders(item_with(repo)))
    assert "repo/tests/: __init__.py, test_calc.py" in text and " M calc.py" in text and "First" in text
    assert ".env" not in text and "items.jsonl" not in text
    git(repo, "commit", "-qam", "Second")
    text = run(describe_folders(item_with(repo)))
    assert "no uncommitted changes" in text and "calc.py | 3" in text


def test_the_overview_of_a_large_folder_is_short(tmp_path):
    folder = write(tmp_path / "big", {f"src/part{n % 100}/file{n}.py": "" for n in range(300)} | {"a.py": ""})
    assert (
        run(describe_folders(item_with(folder)))
        == "Folder big, with 301 files:\n  big/: src/ (300 files), a.py\nIt has no git history."
    )
    assert run(describe_folders(item_with(folder / "a.py"))) == ""


def test_a_hard_link_to_a_hidden_file_is_withheld(repo):
    for link, target in (("env.txt", ".env"), ("keys", "conf/.aws/credentials"), (".coveragerc", ".env")):
        (repo / link).hardlink_to(repo / target)
    (repo / "same.py").hardlink_to(repo / "calc.py")
    (repo / "tests/.gitignore").hardlink_to(repo / ".gitignore")
    seen = printed(repo, "grep -Ra SECRET .; cat same.py tests/.gitignore")
    assert seen == FILES["calc.py"] + FILES[".gitignore"]
    assert not call("find", item_with(repo), query="SECRET").excerpts
    assert call("read", item_with(repo), path="repo/env.txt").failed
    assert not list_files([replace(ItemFile.of(repo / "env.txt"), roots=(repo,))])


@pytest.mark.parametrize(
    ("code", "needed"),
    [
        ("assert os.path.exists('.env') and 'KEY' in open('.env').read()", "repo/.env"),
        ("assert len(glob.glob('conf/.aws/*')) == 1", "repo/conf/.aws"),
    ],
)
def test_a_failure_that_may_come_from_a_withheld_file_is_no_fail(repo, code, needed):
    verdict = check(f'python -c "import glob, os; {code}"', repo)
    assert not verdict.scores and needed in verdict.error


def test_a_check_can_fail_in_a_folder_that_links_to_another(tmp_path):
    write(tmp_path, {"repo/a.txt": "", "data/old/sales.csv": "Oslo\n"})
    (tmp_path / "repo/data").symlink_to("../data")
    item = Item(output="").with_attached([replace(ItemFile.of(tmp_path / "repo"), roots=(tmp_path,))])
    for town, value in (("Oslo", 1), ("Rome", 0)):
        assert call("shell", item, {"command": f"grep {town} data/old/sales.csv"}).value == value
