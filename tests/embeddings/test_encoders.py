"""Finding, fetching and running encoders. Every request goes to a server of the tests' own."""

import hashlib
import json
import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from sensitune.models.embeddings.encoder import MOST_PIECES, Encoder
from sensitune.models.embeddings.files import EncoderFiles
from sensitune.models.family import FamilyUnavailable
from tests.commands import QUICK
from tests.durability.processes import finish, start
from tests.durability.studies import write_tickets
from tests.embeddings.tiny import KINDS, mentions

COMMIT = "c0" * 20
PEER = "sentence-transformers/all-MiniLM-L6-v2"
TORCH_FILES = (
    "1_Pooling/config.json",
    "config.json",
    "modules.json",
    "sentence_bert_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "model.safetensors",
)


@pytest.fixture
def tune(tmp_path, monkeypatch):
    """Runs in a process with an empty cache, since the hub's client reads its settings when imported."""
    for name in ("HF_HUB_OFFLINE", "HF_HUB_CACHE", "HF_TOKEN", "HF_HUB_DISABLE_PROGRESS_BARS"):
        monkeypatch.delenv(name, raising=False)
    settings = {"HF_HOME": str(tmp_path / "home"), "HF_HUB_ETAG_TIMEOUT": "100000", "no_proxy": "127.0.0.1"}
    for name, value in settings.items():
        monkeypatch.setenv(name, value)

    def run(port, *options):
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{port}")
        command = ["tune", write_tickets(tmp_path, 60), "--family", "embeddings", *QUICK[:2], *options]
        return finish(start(*command, "--out", tmp_path / "run"))

    return run


@pytest.fixture
def hub(tiny):
    """Serves the tiny encoder as "ours/tiny"."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            path, content = self.path.partition("?")[0], None
            if path.startswith("/api/models/ours/tiny"):
                siblings = [{"rfilename": file.name} for file in tiny.iterdir()]
                content = json.dumps({"id": "ours/tiny", "sha": COMMIT, "siblings": siblings}).encode()
            elif path.startswith("/ours/tiny/resolve/"):
                content = (tiny / path.rpartition("/")[2]).read_bytes()
            self.send_response(200 if content else 404)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha256(content or b"").hexdigest())
            self.send_header("Content-Length", str(len(content or b"")))
            self.end_headers()
            if content and self.command == "GET":
                self.wfile.write(content)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def assert_refused(ended, cause):
    assert ended.code == 2
    assert ended.err.startswith("Error: ") and cause in ended.err and "--encoder" in ended.err, ended.err
    assert len(ended.err.strip().splitlines()) == 1


def test_an_encoder_is_fetched_once_and_then_no_request_is_made(tune, hub, tmp_path):
    assert tune(hub.server_port, "--encoder", "ours/tiny").code == 0
    assert hub.requests
    hub.requests.clear()
    assert tune(hub.server_port, "--encoder", "ours/tiny", "--folds", 2).code == 0
    assert finish(start("predict", tmp_path / "run", tmp_path / "tickets.csv")).code == 0
    assert not hub.requests


def test_a_name_that_the_hub_lacks_is_refused(tune, hub):
    assert_refused(tune(hub.server_port, "--encoder", "ours/other"), "no such model")


def test_offline_the_remedy_is_given(tune, hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert_refused(tune(hub.server_port), "HF_HUB_OFFLINE")
    assert not hub.requests


def test_a_hub_that_never_answers_is_given_up(tune):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert_refused(tune(silent.getsockname()[1]), "could not be reached")


@pytest.mark.parametrize("name", ["model.onnx", "tokenizer.json"])
def test_a_folder_with_a_damaged_or_missing_file_is_refused(name, tiny, tmp_path, capfd):
    folder = shutil.copytree(tiny, tmp_path / "encoder")
    (folder / name).write_bytes((folder / name).read_bytes()[:200])
    with pytest.raises(FamilyUnavailable, match="cannot be run"):
        Encoder.open(EncoderFiles.find(str(folder)))
    (folder / name).unlink()
    with pytest.raises(FamilyUnavailable, match="is not an encoder"):
        EncoderFiles.find(str(folder))
    assert capfd.readouterr() == ("", "")


def test_weights_without_onnx_name_the_extra(tmp_path, monkeypatch):
    monkeypatch.setattr("sensitune.models.embeddings.files.find_spec", lambda name: None)
    (tmp_path / "model.safetensors").touch()
    with pytest.raises(FamilyUnavailable, match=r"sensitune\[sentence-transformers\]"):
        EncoderFiles.find(str(tmp_path))


def test_every_word_of_a_long_text_gets_its_own_vector(tiny):
    _, kinds, names = mentions(3 * MOST_PIECES, 0)
    # The first takes several pieces, and the second none.
    vectors = Encoder.open(EncoderFiles.find(str(tiny))).word_vectors(["qqqq", " ", *names])
    assert vectors[0].any() and not vectors[1].any()
    assert [KINDS[axis] for axis in vectors[2:].argmax(axis=1)] == kinds


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [None, PEER])
def test_vectors_are_those_of_sentence_transformers(name, monkeypatch):
    peer = pytest.importorskip("sentence_transformers")
    # Where the hub has an ONNX file of this model too, it would be preferred.
    monkeypatch.setattr("sensitune.models.embeddings.files._chosen", lambda *_: TORCH_FILES)
    try:
        reference, files = map(EncoderFiles.find, (PEER, name))
    except FamilyUnavailable as error:
        pytest.skip(str(error))
    texts = [
        "My card has not arrived.",
        "Où est ma carte ?",
        "How do I top up by cheque, and is there a fee?",
    ]
    theirs = peer.SentenceTransformer(str(reference.folder)).encode(texts, normalize_embeddings=True)
    ours = np.concatenate([Encoder.open(files).text_vector(text) for text in texts]).astype(float)
    cosines = (ours * theirs).sum(axis=1) / np.linalg.norm(ours, axis=1)
    assert cosines.min() > (0.999 if name else 0.98)
