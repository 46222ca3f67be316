"""Makes plans on samples of the public corpora, carries out every lever, and compares the outcomes.

A sample has no test set, as a new project has none. Outcomes are scored on the corpus's own test set, whose
labels stay clean. With `--noise`, that share of the sample's and the pool's labels is moved to another class.
"""

import argparse
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import sensitune
from benchmarks.labelling_corpora import learner_of, run_on, study_of
from benchmarks.processes import print_header, print_row
from benchmarks.selecting import MOST_ROWS, chosen_rows
from sensitune.stats.scores import paired_differences
from sensitune.study.splits import TEST_SHARE
from sensitune.study.study import Study

CASES = [
    *(f"{name}:linear" for name in ("banking77", "sms_spam", "bbc_news", "waimai", "tweet_irony")),
    *(f"{name}:linear" for name in ("goemotions", "restaurants8k", "wnut17", "abalone")),
    *(f"{name}:boosting" for name in ("adult", "bank_marketing", "california_housing")),
    "banking77:embeddings",
]
# The labels owned, and the budget as a share of them. A corpus that is too small gets fewer.
PROJECTS = [(500, 1), (1000, 0.25), (500, 2), (2000, 0.75), (1000, 1), (250, 0.5)]
POOL = 3


def with_noise(study: Study, share: float, random: np.random.Generator) -> Study:
    train, labels = study.data.train, np.array(study.data.train_labels, object)
    codes = study.data.train_gold.truth.values.copy()
    moved = random.random(len(codes)) < share
    codes[moved] = (codes[moved] + random.integers(1, min(len(labels), 4), moved.sum())) % len(labels)
    return Study.prepare("dataset", study.config, replace(train, targets=labels[codes]), study.data.test)


def one_project(clean: Study, noisy: Study, learner: Any, cache: Path, seed: int) -> dict[str, float]:
    data, params = noisy.data, noisy.plans[0].family.default_params()
    size, share = PROJECTS[seed % len(PROJECTS)]
    size = min(size, int(len(data.train) / (1 + POOL * share)))
    order, budget = np.random.default_rng(seed).permutation(len(data.train)), round(size * share)
    owned, pool = np.sort(order[:size]), order[size:]
    with tempfile.TemporaryDirectory() as folder:
        config = noisy.config.from_layers(noisy.config.model_dump(), {"experiments": 5, "steps": 2})
        run = run_on(
            replace(noisy, config=config), data.train.take(owned), cache, Path(folder), "dataset", False
        )
        summary = sensitune.plan(run, budget=budget, jobs=1).summary
        actions = {action["kind"]: action for action in summary["actions"]}
        checks = actions["review_labels"]["labels"]
        checked = owned[sensitune.review(run, count=checks, jobs=1).rows] if checks else owned[:0]
        trained = owned[run.snapshot().data.train_rows]

    tested = round(TEST_SHARE * budget)
    selected = pool[:budget]
    if summary["plan"]["chooses"]:
        chosen = chosen_rows(noisy, learner, trained, pool[tested:], budget - tested)[1]
        selected = np.r_[pool[:tested], chosen]
    fits = {
        "nothing": learner.fit(owned, params, None),
        "select_labels": learner.fit(np.r_[owned, selected], params, None),
        "random_labels": learner.fit(np.r_[owned, pool[:budget]], params, None),
    }
    fits["review_labels"] = fits["nothing"]
    if noisy is not clean:
        targets = data.train.targets.copy()
        targets[checked] = clean.data.train.targets[checked]
        mended = Study.prepare("dataset", noisy.config, replace(data.train, targets=targets), data.test)
        fits["review_labels"] = learner_of(mended, cache).fit(owned, params, None)
    gold, scoring = data.test_gold, noisy.scoring.search
    models = {kind: gold.scorable(fit.predict(None)) for kind, fit in fits.items()}
    changes = paired_differences(gold.truth, list(models.values()), scoring)
    real = {kind: change["value"] for kind, change in zip(models, changes, strict=True)}

    first, best = summary["actions"][0]["kind"], max(real, key=real.get)
    pair = [models.get(first, models["nothing"]), models[best]]
    lead = paired_differences(gold.truth, pair, scoring)[1]
    found = {
        "best or tied": lead["low"] <= 0,
        "lost": lead["value"],
        "review first": first == "review_labels",
    }
    # Without added noise, the wrong labels are not known, and so cannot be put right.
    for kind in ["select_labels", "random_labels"] + ["review_labels"] * (noisy is not clean):
        gain, name = actions[kind]["gain"], kind.removesuffix("_labels")
        found[f"{name}: planned"], found[f"{name}: real"] = gain["value"], real[kind]
        found[f"{name}: held"] = gain["low"] <= real[kind] <= gain["high"]
    found["select: width"] = (
        actions["select_labels"]["gain"]["high"] - actions["select_labels"]["gain"]["low"]
    )
    return found


def _print(name: str, projects: list[dict[str, float]]) -> None:
    columns = defaultdict(list)
    for project in projects:
        for column, value in project.items():
            columns[column].append(value)
    cells = (
        f"{np.mean(own):.0%}" if isinstance(own[0], bool) else f"{np.mean(own):.3f}"
        for own in columns.values()
    )
    print_row(name, len(projects), *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, metavar="CORPUS:FAMILY")
    parser.add_argument("--draws", type=int, default=len(PROJECTS))
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--noise", type=float, default=0)
    parser.add_argument("--cache", type=Path, help="A folder that keeps the encoder's vectors.")
    options, everything = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        for case in options.cases:
            name, family = case.split(":")
            clean, cache = study_of(name, family, MOST_ROWS), (options.cache or Path(scratch)) / name
            if options.noise and not clean.data.task.single_label:
                continue
            noisy = with_noise(clean, options.noise, np.random.default_rng(0)) if options.noise else clean
            learner, seeds = (
                learner_of(noisy, cache),
                range(options.first_seed, options.first_seed + options.draws),
            )
            projects = [one_project(clean, noisy, learner, cache, seed) for seed in seeds]
            if not everything:
                print_header("corpus", "projects", *projects[0])
            _print(case, projects)
            everything += projects
    _print("all", everything)


if __name__ == "__main__":
    main()
