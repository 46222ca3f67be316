"""The family `embeddings` on each task type, where only the encoder knows the test set's words."""

import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

from sensitune.data.corpus import ReadOptions
from sensitune.data.reading import read_corpus
from sensitune.models.embeddings.encoder import Encoder
from sensitune.models.embeddings.files import EncoderFiles
from sensitune.models.family import FamilyUnavailable, ModelOptions, TrainingData
from sensitune.models.registry import family_class
from sensitune.storage.model_io import ModelFiles, SavedModel
from sensitune.tasks.data_split import DataSplit
from tests.commands import QUICK, attempt, sensitune, statistics, summary_of, write_csv, write_jsonl
from tests.durability.processes import start
from tests.embeddings.tiny import KINDS, mentions, write_encoder


def columns(task, count, half):
    texts, kinds, names = mentions(count, half)
    if task == "extraction":
        starts = [text.index(f" {name} ") + 1 for text, name in zip(texts, names, strict=True)]
        spans = [
            [{"start": at, "end": at + 4, "label": kind}] for at, kind in zip(starts, kinds, strict=True)
        ]
        return {"text": texts, "spans": spans}
    if task == "multilabel":
        return {"text": texts, "labels": [[kind] + ["alive"] * (kind != "tool") for kind in kinds]}
    sizes = np.random.default_rng(half).normal(size=count).round(3).tolist()
    if task == "regression":
        pairs = zip(kinds, sizes, strict=True)
        return {"text": texts, "label": [KINDS.index(kind) + size / 20 for kind, size in pairs]}
    if task == "table":
        notes = [f"{text} and so on and so on" for text in texts]
        return {"size": sizes, "note": notes, "other": notes[::-1], "label": kinds}
    return {"text": texts, "label": kinds}


def files(folder, task="classification", count=150):
    train, test = (write_jsonl(folder / f"{half}.jsonl", **columns(task, count, half)) for half in (0, 1))
    return [train, "--test", test]


def score(summary):
    return summary["test"][summary["metric"]]["value"]


def with_encoder(folder):
    return ["--family", "embeddings", "--encoder", folder]


def family_of(corpus, encoder):
    task = DataSplit(corpus, None).task
    return family_class("embeddings", task)(task, corpus, ModelOptions(encoder=encoder and str(encoder)))


def corpus_of(folder, texts):
    labels = (["a", "b"] * len(texts))[: len(texts)]
    return read_corpus(write_csv(folder / "texts.csv", text=texts, label=labels), ReadOptions())


@pytest.fixture
def encoded(monkeypatch):
    """The texts that are encoded from now on."""
    texts, text_vector = [], Encoder.text_vector
    monkeypatch.setattr(
        Encoder, "text_vector", lambda self, text: texts.append(text) or text_vector(self, text)
    )
    return texts


@pytest.mark.parametrize("task", ["classification", "multilabel", "regression", "table", "extraction"])
def test_the_encoder_answers_for_new_words_and_its_saved_model_repeats_that(task, tiny, tmp_path):
    data, run = files(tmp_path, task), tmp_path / "run"
    words = summary_of("run", *data, "--family", "linear", *QUICK, "--out", tmp_path / "words")
    summary = summary_of("run", *data, *with_encoder(tiny), "--steps", 2, "--experiments", 2, "--out", run)
    assert score(words) < 0.7 < 0.85 < score(summary)
    assert summary["fits"]["failed"] == 0
    assert sensitune("predict", run, data[-1]).out == (run / "model/predictions.jsonl").read_text()


@pytest.mark.parametrize("task", ["classification", "regression", "extraction"])
def test_a_text_gets_the_same_digits_alone_and_among_others(task, tiny, tmp_path):
    summary_of("tune", *files(tmp_path, task), *with_encoder(tiny), *QUICK[:2], "--out", tmp_path / "run")
    model = SavedModel.open(ModelFiles.read(tmp_path / "run"), trust=False)
    texts = [*mentions(40, 1)[0], "", " ", "\ud800 ☃", " ".join(mentions(200, 1)[0])]
    together = model.predict(texts)
    for row, text in enumerate(texts):
        alone, among = model.predict([text]), together.take(np.array([row]))
        np.testing.assert_equal(
            *(one.state() if task == "extraction" else vars(one) for one in (alone, among))
        )


def test_each_distinct_text_is_encoded_once_however_often_the_family_is_bound(tiny, tmp_path, encoded):
    texts, test = mentions(60, 0)[0] * 2, mentions(20, 1)[0]
    corpus = corpus_of(tmp_path, texts)
    family, codes = family_of(corpus, tiny), np.arange(len(texts)) % 2
    for size, test_inputs in ((30, None), (120, None), (120, test)):
        family.bind(TrainingData(corpus.take(np.arange(size)), ("a", "b"), codes[:size], test_inputs))
    assert sorted(encoded) == sorted({*texts, *test})


def test_a_resumed_run_encodes_only_what_was_lost(tiny, tmp_path, encoded, monkeypatch):
    monkeypatch.setattr("sensitune.models.embeddings.vector_cache.CHUNK_CHARACTERS", 500)
    command = ["run", *files(tmp_path), *with_encoder(tiny), *QUICK, "--out", run := tmp_path / "run"]
    first, total = summary_of(*command), len(encoded)
    missing, torn, *_ = sorted(run.glob("fits/vectors-*"))
    for lost in (missing, *run.glob("fits/*.predictions.*")):
        lost.unlink()
    torn.write_bytes(torn.read_bytes()[:-1])
    assert statistics(summary_of(*command)) == statistics(first)
    assert 0 < len(encoded) - total < total / 3
    encoded.clear()
    assert summary_of(*command, "--folds", 2)["fits"]["run"] > 0
    assert not encoded


def test_a_round_encodes_only_its_new_texts(tiny, tmp_path, encoded):
    sensitune("try", *files(tmp_path), *with_encoder(tiny), "--out", run := tmp_path / "run")
    earlier, batch = set(encoded), columns("classification", 200, 0)
    encoded.clear()
    sensitune("try", write_jsonl(tmp_path / "new.jsonl", **batch), "--after", run, "--out", tmp_path / "next")
    assert encoded and sorted(encoded) == sorted(set(batch["text"]) - earlier)


def test_a_run_killed_while_encoding_ends_as_an_undisturbed_one(tiny, tmp_path):
    texts, kinds, _ = mentions(400, 0)
    long_texts = [f"{text} {number} " * 100 for number, text in enumerate(texts)]
    data = write_csv(tmp_path / "long.csv", text=long_texts, label=kinds)
    command = ["tune", data, *with_encoder(tiny), *QUICK[:2], "--out"]
    with start(*command, tmp_path / "killed") as process:
        while not list(tmp_path.glob("killed/fits/vectors-*")) and process.poll() is None:
            time.sleep(0.002)
        process.kill()
    kept = {path: path.stat().st_ino for path in tmp_path.glob("killed/fits/vectors-*")}
    resumed, undisturbed = (summary_of(*command, tmp_path / name) for name in ("killed", "undisturbed"))
    assert statistics(resumed) == statistics(undisturbed)
    assert kept and all(path.stat().st_ino == inode for path, inode in kept.items())


def test_another_encoder_is_refused_by_a_saved_model_and_shares_no_work(tmp_path):
    encoder, data, run = write_encoder(tmp_path / "encoder"), files(tmp_path), tmp_path / "run"
    command = ["tune", *data, *with_encoder(encoder), *QUICK[:2], "--out", run]
    summary_of(*command)
    preferred = write_encoder(tmp_path / "other", seed=1) / "model.onnx"
    preferred = preferred.rename(encoder / "model_quantized.onnx")
    assert sensitune("predict", run, data[-1]).out == (run / "model/predictions.jsonl").read_text()
    preferred.replace(encoder / "model.onnx")
    refused = attempt("predict", run, data[-1])
    assert refused.code == 2 and "not the one that this model was trained with" in refused.err
    assert statistics(summary_of(*command)) == statistics(summary_of(*command[:-1], tmp_path / "fresh"))
    encoder.rename(tmp_path / "moved")
    assert "does not exist" in attempt("predict", run, data[-1]).err


@pytest.mark.parametrize("family", ["characters", "embeddings"])
def test_a_table_without_text_is_refused(family, tmp_path):
    table = write_csv(tmp_path / "table.csv", width=np.arange(40) / 7, label=["a", "b"] * 20)
    refused = attempt("tune", table, "--family", family, "--out", tmp_path / "run")
    assert refused.code == 2 and "reads texts" in refused.err


def test_the_linear_family_imports_none_of_the_encoders_libraries(tmp_path):
    command = [
        "run",
        *map(str, files(tmp_path)),
        "--family",
        "linear",
        *QUICK,
        "--out",
        str(tmp_path / "run"),
    ]
    script = f"import sys; from sensitune.cli.main import execute; print(execute({command}), *sys.modules)"
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    code, *modules = ended.stdout.splitlines()[-1].split()
    assert code == "0" and {"onnxruntime", "tokenizers", "huggingface_hub"}.isdisjoint(modules)


def test_the_size_limit_counts_the_tokens_that_are_read(tiny, tmp_path, monkeypatch):
    texts = list(dict.fromkeys(mentions(900, 0)[0]))
    corpus = corpus_of(tmp_path, texts * 2)
    family = family_of(corpus, tiny)
    for most, limit in ((3 * len(texts), None), (2000, "2,000 tokens")):
        monkeypatch.setattr(family, "most_pieces", most)
        assert family.size_limit(corpus) == limit
    assert family.estimated_seconds(corpus.take(np.arange(50))) < family.estimated_seconds(corpus)


@pytest.fixture(scope="module")
def default_encoder():
    try:
        return EncoderFiles.find(None)
    except FamilyUnavailable as error:
        pytest.skip(str(error))


def test_the_default_encoder_knows_words_that_training_lacks(default_encoder, tmp_path):
    words = {
        "animal": "dog cat horse cow sheep tiger rabbit wolf goat monkey lion donkey fox deer",
        "city": "Paris Rome Berlin Madrid Vienna Lisbon Oslo Prague Dublin Warsaw Athens Milan Cairo Tokyo",
    }
    data = []
    for half in (0, 1):
        rows = [(f"{word} again", label) for label in words for word in words[label].split()[half::2]]
        texts, labels = zip(*rows, strict=True)
        data.append(write_csv(tmp_path / f"{half}.csv", text=texts, label=labels))
    options = ["--test", data[1], "--family", "embeddings", "--folds", 2, "--out", tmp_path / "run"]
    assert score(summary_of("tune", data[0], *options)) > 0.9


@pytest.mark.parametrize(
    ("text", "hopeless"),
    [
        ("My card has not arrived after three weeks", False),
        ("wtf, my refnd still hasnt arrived!!! 😡 ref 88213", False),
        ("送餐速度很快，味道也不错，分量很足", True),
        ("Моя карта так и не пришла за три недели", True),
        ("배송이 너무 늦어서 실망했습니다", True),
    ],
)
def test_the_default_encoder_is_skipped_for_other_scripts(default_encoder, tmp_path, text, hopeless):
    corpus = corpus_of(tmp_path, [f"{text} {number}" for number in range(20)])
    assert (family_of(corpus, None).reason_to_skip(corpus) is not None) == hopeless


@pytest.mark.parametrize("task", ["classification", "extraction"])
def test_a_finalized_model_needs_neither_its_run_nor_its_encoder(task, tiny, tmp_path):
    encoder, run, model = shutil.copytree(tiny, tmp_path / "encoder"), tmp_path / "run", tmp_path / "model"
    train, _, test = files(tmp_path, task)[:3]
    summary_of("try", train, "--test", test, *with_encoder(encoder), "--folds", 2, "--out", run)
    sensitune("finalize", run, "--out", model)
    before = sensitune("predict", model, test).out
    shutil.rmtree(run)
    shutil.rmtree(encoder)
    assert sensitune("predict", model, test).out == before
