"""A tiny synthetic encoder, which knows that some made-up words belong together, and data that needs it."""

import itertools
import json
import string

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from sensitune.synthetic import FILLER, TOPICS

DIMENSIONS = 18
KINDS = ("fish", "tree", "tool")
# Each kind has 216 names. The training data uses the even ones, and the test data the odd ones.
_SPELLINGS = ["".join(letters) for letters in itertools.product("aeo", "bdgkmp", "aeiouy", "lnrstz")]
NAMES = dict(
    zip(KINDS, np.random.default_rng(0).permutation(_SPELLINGS).reshape(3, -1).tolist(), strict=True)
)


def write_encoder(folder, seed=0):
    """Like a quantised network, it gives a text other vectors in a batch than alone."""
    letters = string.ascii_lowercase + string.digits
    words = [*itertools.chain(*NAMES.values()), *FILLER.split(), *" ".join(TOPICS.values()).split()]
    pieces = ["[UNK]", "[CLS]", "[SEP]", *letters, *(f"##{letter}" for letter in letters), *words]
    vocabulary = {piece: number for number, piece in enumerate(dict.fromkeys(pieces))}
    table = np.random.default_rng(seed).normal(size=(len(vocabulary), DIMENSIONS)).astype(np.float32)
    for axis, names in enumerate(NAMES.values()):
        table[[vocabulary[name] for name in names], axis] += 15
    nodes = [
        helper.make_node("Gather", ["table", "input_ids"], ["own"]),
        helper.make_node("ReduceMean", ["own"], ["context"], axes=[0, 1]),
        helper.make_node("Add", ["own", "context"], ["last_hidden_state"]),
    ]
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["batch", "pieces"])],
        [helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(table, "table")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": vocabulary,
        },
    }
    folder.mkdir(exist_ok=True)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer), encoding="utf-8")
    return folder


def mentions(count, half):
    """Texts that each name one thing, with its kind and its name. The halves 0 and 1 share no name."""
    random = np.random.default_rng(half)
    kinds = random.choice(KINDS, count).tolist()
    names = [str(random.choice(NAMES[kind][half::2])) for kind in kinds]
    around = random.choice(FILLER.split(), (count, 2))
    return [f"{left} {name} {right}" for (left, right), name in zip(around, names, strict=True)], kinds, names
