"""The manual's examples run, and its links lead somewhere."""

import csv
import os
import re
import shlex
import subprocess
import sys
import tomllib
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import pytest

from sensitune import load, load_model
from sensitune.study.config import Config
from tests.commands import sensitune

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# Each page uses the files of the one before, so they are tested together.
GUIDE = [ROOT / f"docs/guide/{name}.md" for name in ("decide", "tune", "label", "ship")]
BLOCK = re.compile(r"^(<!-- not run -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


SCORE = r"0\.\d{3} \(0\.\d{3} to [01]\.\d{3}\)"
# What each page's Python examples must print.
PRINTED = {
    "README.md": [r"complementnb__alpha=", rf"Test macro-F1 is {SCORE}", r"\(forecast\)"],
    "adaptive-search.md": [r"^\{'\w+': "],
    "checks.md": [r"^(info|warning) \w+ "],
    "extraction.md": [r"\{'value': (0\.[5-9]|1\.0)"],
    "from-scikit-learn.md": [r"^\{'\w+': .*\} 0\.[5-9]", r"\(forecast\)"],
    "labelling.md": [r"chance_wrong", r"split", r"^(select|random)_labels 750 300\.0 \{'value': 0\.0"],
    "python.md": [r"^(more_data_helps|plateau|undecided) \['delivery'\]", r"\{'value': 0\.0", rf"^{SCORE}$"],
    "solvers.md": [r"^[\d.]+ [1-9]\d* True$"],
}


def blocks(page, language):
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [code for skipped, its_language, code in found if its_language == language and not skipped]


def pages_with(language):
    return [
        pytest.param(page, id=page.name) for page in PAGES if blocks(page, language) and page not in GUIDE
    ]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", pages_with("python"))
def test_python_examples_run_as_a_script(page, tmp_path):
    (tmp_path / "example.py").write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    done = subprocess.run(
        [sys.executable, "example.py"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    assert not re.search(r"Traceback|Warning:", done.stderr)
    for pattern in PRINTED[page.name]:
        assert re.search(pattern, done.stdout, re.MULTILINE), done.stdout


def test_the_commands_page_runs_from_top_to_bottom(tmp_path, monkeypatch, every_family):
    monkeypatch.chdir(tmp_path)
    ended = defaultdict(list)
    for line in "".join(blocks(ROOT / "docs/commands.md", "sh")).splitlines():
        program, *arguments = shlex.split(line)
        assert program == "sensitune"
        ended[arguments[0]].append(sensitune(*arguments))
    said = {command: [" ".join(one.out.split()) for one in runs] for command, runs in ended.items()}
    for command in ("demo", "run"):
        assert all(re.search(rf"Test macro-F1 is {SCORE}", text) for text in said[command])
    assert "Test accuracy is" in said["report"][0] and "90% confidence" in said["report"][0]
    train, test, reduced = (read_csv(tmp_path / f"{name}.csv") for name in ("train", "test", "reduced"))
    for predicted in ended["predict"]:
        assert (
            fmean(line["label"] == row["label"] for line, row in zip(predicted.lines, test, strict=True))
            > 0.5
        )
    assert len(reduced) == pytest.approx(0.97 * len(train), abs=2)
    forwarded = (tmp_path / "to-forward/report.html").read_text(encoding="utf-8")
    assert not any(row["text"] in forwarded for row in test)


def test_the_guide_leads_from_a_file_to_a_loaded_model(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names, said = {}, defaultdict(list)
    guide = "".join(page.read_text(encoding="utf-8") for page in GUIDE)
    for skipped, language, code in BLOCK.findall(guide):
        if language == "python" and not skipped:
            exec(code, names)
        for _, *arguments in map(shlex.split, code.splitlines() if language == "sh" and not skipped else ()):
            said[arguments[0]].append(" ".join(sensitune(*arguments).out.split()))
    assert [len(said[command]) for command in ("run", "plan", "select", "review")] == [3, 3, 2, 2]
    assert all(re.search(rf"Test macro-F1 is {SCORE}", text) for text in said["tune"] + said["try"])
    assert all(name in said["compare"][0] for name in ("start", "grid", "adaptive", "balanced"))
    assert load("round2").summary["thresholds"]["documents"]["threshold"] is not None
    assert re.search(r"\['delivery'\] .*'billing' 'delivery'", capsys.readouterr().out)
    assert all(re.search(rf"The last round forecast {SCORE}", text) for text in said["run"][1:])
    first, second = (load(name).summary["previous"] for name in ("round1", "round2"))
    given = {row["text"]: row["label"] for row in read_csv(tmp_path / "tickets.csv")}
    corrected = [row for row in read_csv(tmp_path / "check1.csv") if given.get(row["text"]) != row["label"]]
    assert first["added"]["corrected"] == len(corrected) > 0 and second["added"]["chosen"] == 216
    rounds = second["rounds"]
    assert [one["test"] for one in rounds] == [120, 168, 222]
    assert rounds[-1]["score"]["value"] > rounds[0]["score"]["value"]
    pool = [row["text"] for row in read_csv(tmp_path / "pool.csv")]
    predicted = load_model("model").predict(pool)
    assert fmean(label == names["answers"][text] for text, label in zip(pool, predicted, strict=True)) > 0.7


def read_csv(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


@pytest.mark.parametrize("page", pages_with("toml"))
def test_settings_files_are_valid(page):
    for code in blocks(page, "toml"):
        assert Config.from_layers(tomllib.loads(code)) != Config()


def test_links_lead_to_pages_and_headings():
    broken = []
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert not broken


def test_every_setting_is_documented():
    page = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    names = Config().model_dump()
    names |= names.pop("dataset") | names.pop("hyperparameters")
    assert [name for name in names if f"`{name}`" not in page] == []
