"""The operators of ai.onnx.ml agree with ONNX Runtime, compiled and by their plain definitions."""

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_support import assert_same, limber, peer_session, run, run_error

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
# Both the features and the thresholds, so that there are ties.
POINTS = [-np.inf, -1.5, -0.0, 0.1, 1, 2, np.inf]
WORDS = ["cat", "é", "", "dog"]


def save(folder, operator, x, outputs=1, **attributes):
    node = helper.make_node(
        operator, ["x"], ["y", "z"][:outputs], domain="ai.onnx.ml", **attributes
    )
    kind = helper.np_dtype_to_tensor_dtype(np.dtype("O") if x.dtype.kind == "U" else x.dtype)
    graph = helper.make_graph(
        [node], "g", [helper.make_tensor_value_info("x", kind, ["n", *x.shape[1:]])], []
    )
    for name in node.output:
        graph.output.add(name=name)
    opsets = [helper.make_opsetid("ai.onnx.ml", 3)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), folder / "model.onnx")
    return folder / "model.onnx"


def agrees(folder, operator, x, outputs=1, tolerance=1e-5, **attributes):
    path = save(folder, operator, x, outputs, **attributes)
    for rows, options in [(x, []), (x[:1], []), (x[:9], ["--reference"])]:
        assert_same(
            run(path, {"x": rows}, folder, *options),
            peer_session(path).run(None, {"x": rows}),
            tolerance,
        )


def random_trees(random, role, columns, count=40, lowest=-1):
    """`columns` gives those for which a leaf of a tree votes."""
    nodes, votes = [], []

    def grow(tree, depth):
        number = sum(node[0] == tree for node in nodes)
        node = [tree, number, "LEAF", 0, 0.0, 0, 0, 0]
        nodes.append(node)
        if depth == 0 or random.random() < 0.2:
            votes.extend(
                [tree, number, column, random.uniform(lowest, 1) / count]
                for column in columns(tree)
            )
        else:
            node[2:6] = (
                str(random.choice(MODES)),
                int(random.integers(4)),
                float(random.choice(POINTS)),
                int(random.integers(2)),
            )
            node[6:] = grow(tree, depth - 1), grow(tree, depth - 1)
        return number

    for tree in range(count):
        grow(tree, 5)
    names = (
        "treeids nodeids modes featureids values missing_value_tracks_true truenodeids falsenodeids"
    )
    names = [f"nodes_{n}" for n in names.split()] + [
        f"{role}_{n}" for n in ("treeids", "nodeids", "ids", "weights")
    ]
    return dict(zip(names, [*zip(*nodes, strict=True), *zip(*votes, strict=True)], strict=True))


@pytest.mark.parametrize(
    ("aggregate", "dtype"),
    [("SUM", "float32"), ("AVERAGE", "float64"), ("MIN", "float32"), ("MAX", "float32")],
)
def test_trees_with_every_test_and_missing_values(tmp_path, aggregate, dtype):
    random = np.random.default_rng(len(aggregate))
    x = random.choice([*POINTS, np.nan, np.float32(0.1)], (300, 5)).astype(dtype)
    trees = random_trees(
        random, "target", lambda tree: [tree % 3] if aggregate < "MIN" else [2, tree % 2]
    )
    agrees(
        tmp_path,
        "TreeEnsembleRegressor",
        x,
        n_targets=3,
        aggregate_function=aggregate,
        base_values=[1.0, 2.0, 3.0],
        **trees,
    )


@pytest.mark.parametrize(
    ("labels", "transform", "lowest"),
    [
        (WORDS, "SOFTMAX", -1),
        (WORDS[:2], "NONE", 0),
        ([3, 7], "LOGISTIC", -1),
        ([0, 1], "NONE", -1),
    ],
)
def test_tree_classifiers(tmp_path, labels, transform, lowest):
    random = np.random.default_rng(0)
    trees = random_trees(random, "class", lambda _: range(4 if len(labels) > 2 else 1), 9, lowest)
    trees["classlabels_strings" if labels[0] == "cat" else "classlabels_int64s"] = labels
    agrees(
        tmp_path,
        "TreeEnsembleClassifier",
        random.choice(POINTS, (50, 4)).astype("float32"),
        2,
        post_transform=transform,
        **trees,
    )


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("nodes_truenodeids", 0, "cycle"),
        ("nodes_falsenodeids", 999, "no node 999"),
        ("target_ids", 1, "column 1"),
        ("nodes_featureids", 7, "feature 7"),
    ],
)
def test_malformed_trees(tmp_path, name, value, words):
    trees = random_trees(np.random.default_rng(0), "target", lambda _: [0], 2)
    trees[name] = [value, *trees[name][1:]]
    path = save(
        tmp_path, "TreeEnsembleRegressor", np.zeros((1, 4), "float32"), n_targets=1, **trees
    )
    assert words in limber("compile", path, "-o", tmp_path / "a.lmb", status=1)


def reals(count):
    return np.random.default_rng(count).normal(size=count).tolist()


X = np.float32(reals(60)).reshape(20, 3)
MACHINE = {"support_vectors": reals(18), "kernel_params": [0.5, 1.0, 3.0]}
THREE = {
    "classlabels_ints": [5, 1, 9],
    "vectors_per_class": [1, 3, 2],
    "coefficients": reals(12),
    "rho": reals(3),
    **MACHINE,
}
TWO = {
    "classlabels_strings": WORDS[:2],
    "vectors_per_class": [4, 2],
    "coefficients": reals(6),
    "rho": [0.5],
    **MACHINE,
}
LINES = {"coefficients": reals(12), "intercepts": reals(4)}
CASES = [
    (
        "LinearClassifier",
        X,
        {"classlabels_strings": WORDS, "post_transform": "SOFTMAX_ZERO", **LINES},
    ),
    ("LinearRegressor", X, {"targets": 4, **LINES}),
    ("SVMClassifier", X, {"kernel_type": "POLY", **THREE}),
    ("SVMClassifier", X, {"kernel_type": "RBF", "prob_a": reals(3), "prob_b": [0.1] * 3, **THREE}),
    ("SVMClassifier", X, {"kernel_type": "SIGMOID", **TWO}),
    (
        "SVMRegressor",
        X,
        {"n_supports": 6, "coefficients": reals(6), "rho": [0.5], "one_class": 1, **MACHINE},
    ),
    ("Scaler", (X * 9).astype("int64"), {"offset": reals(3), "scale": [1.0, 2.0, 3.0]}),
    ("Normalizer", X * (X[:, :1] > 0), {"norm": "L2"}),
    (
        "Imputer",
        np.where(X > 0, X, np.nan),
        {"imputed_value_floats": reals(3), "replaced_value_float": np.nan},
    ),
    ("OneHotEncoder", np.array([["é", "cow", ""]]), {"cats_strings": WORDS}),
    ("CategoryMapper", np.arange(7), {"cats_strings": WORDS, "cats_int64s": [5, 0, 3, 2]}),
    (
        "LabelEncoder",
        np.arange(-9, 99),
        {"keys_int64s": range(90, 0, -7), "values_floats": reals(13), "default_float": 4.0},
    ),
]


@pytest.mark.parametrize(("operator", "x", "attributes"), CASES, ids=[case[0] for case in CASES])
def test_other_operators(tmp_path, operator, x, attributes):
    agrees(tmp_path, operator, x, 2 if "Classifier" in operator else 1, 1e-4, **attributes)


def test_probit_is_the_inverse_of_the_normal_distribution(tmp_path):
    x = np.float32([[0], [0.025], [0.5], [0.8413447], [1]])
    path = save(tmp_path, "LinearRegressor", x, coefficients=[1.0], post_transform="PROBIT")
    np.testing.assert_allclose(
        run(path, {"x": x}, tmp_path)[0][:, 0], [-np.inf, -1.959964, 0, 1, np.inf], atol=1e-5
    )


def test_an_unknown_category_may_be_an_error(tmp_path):
    path = save(tmp_path, "OneHotEncoder", np.array(WORDS), cats_strings=WORDS, zeros=0)
    assert "2 of the values are not among" in run_error(
        path, {"x": np.array(["a", "é", "b"])}, tmp_path
    )
