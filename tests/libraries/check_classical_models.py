"""Exports from scikit-learn, LightGBM and XGBoost agree with those libraries' own predictions."""

import lightgbm
import numpy as np
import onnxmltools
import pandas as pd
import pytest
import skl2onnx
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import (
    calibration,
    compose,
    datasets,
    decomposition,
    discriminant_analysis,
    ensemble,
    feature_selection,
    impute,
    linear_model,
    multiclass,
    naive_bayes,
    neighbors,
    neural_network,
    svm,
    tree,
)
from sklearn import preprocessing as prepare
from sklearn.pipeline import make_pipeline

import limber


def logistic():
    return linear_model.LogisticRegression(max_iter=500)


CLASSIFIERS = {
    "logistic": lambda: make_pipeline(prepare.StandardScaler(), logistic()),
    "stochastic": lambda: make_pipeline(
        prepare.RobustScaler(), linear_model.SGDClassifier("log_loss", alpha=0.1)
    ),
    "components": lambda: make_pipeline(decomposition.PCA(4), logistic()),
    "polynomial": lambda: make_pipeline(
        prepare.MaxAbsScaler(), prepare.PolynomialFeatures(), logistic()
    ),
    "bins": lambda: make_pipeline(prepare.KBinsDiscretizer(encode="onehot-dense"), logistic()),
    "selected": lambda: make_pipeline(feature_selection.SelectKBest(k=3), naive_bayes.GaussianNB()),
    "bernoulli": lambda: make_pipeline(prepare.Binarizer(), naive_bayes.BernoulliNB()),
    "multinomial": lambda: make_pipeline(
        prepare.MinMaxScaler(clip=True), naive_bayes.MultinomialNB()
    ),
    "discriminant": lambda: discriminant_analysis.QuadraticDiscriminantAnalysis(reg_param=0.1),
    "neighbours": lambda: make_pipeline(prepare.Normalizer(), neighbors.KNeighborsClassifier()),
    "perceptron": lambda: neural_network.MLPClassifier(max_iter=50),
    "support vectors": lambda: make_pipeline(prepare.StandardScaler(), svm.SVC(probability=True)),
    "calibrated": lambda: calibration.CalibratedClassifierCV(svm.LinearSVC()),
    "one against the rest": lambda: multiclass.OneVsRestClassifier(logistic()),
    "tree": tree.DecisionTreeClassifier,
    "forest": ensemble.RandomForestClassifier,
    "extra trees": ensemble.ExtraTreesClassifier,
    "boosting": ensemble.GradientBoostingClassifier,
    "histograms": ensemble.HistGradientBoostingClassifier,
    "adaboost": lambda: ensemble.AdaBoostClassifier(n_estimators=10),
    "bagging": ensemble.BaggingClassifier,
    "voting": lambda: ensemble.VotingClassifier(
        [("a", logistic()), ("b", tree.DecisionTreeClassifier())],
        voting="soft",
        flatten_transform=False,
    ),
    "stacking": lambda: ensemble.StackingClassifier(
        [("a", logistic()), ("b", tree.DecisionTreeClassifier())]
    ),
}


@pytest.fixture(autouse=True)
def seeded(tmp_path, monkeypatch):
    monkeypatch.setenv("LIMBER_CACHE", str(tmp_path))
    np.random.seed(0)


def samples(classes):
    x, y = datasets.make_classification(600, 8, n_informative=5, n_classes=classes, random_state=0)
    return x[:400].astype("float32"), y[:400], x[400:].astype("float32")


def agrees(model, exported, x, feed):
    labels, scores = limber.InferenceSession(exported.SerializeToString()).run(None, feed)
    if isinstance(scores, list):
        scores = [[row[label] for label in model.classes_] for row in scores]
    np.testing.assert_allclose(scores, model.predict_proba(x), atol=1e-4)
    np.testing.assert_array_equal(labels.ravel(), model.predict(x))  # One export gives a row.


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifiers(name, classes):
    x, y, unseen = samples(classes)
    model = CLASSIFIERS[name]().fit(x, np.array(["ant", "bee", "cow"])[y] if classes == 3 else y)
    agrees(model, skl2onnx.to_onnx(model, x[:1]), unseen, {"X": unseen})


def test_a_table_with_categories_and_gaps():
    x, y, unseen = samples(3)

    def table(x):
        colours = np.array(["red", "grün", "blue", "other"])[np.digitize(x[:, 0], [-1, 0, 1])]
        return pd.DataFrame(
            {
                "colour": colours.astype(object),
                "size": np.where(x[:, 1] > 1, np.nan, x[:, 1]),
                "grade": x[:, 2].astype("int64").clip(-1, 1),
            }
        )

    columns = compose.make_column_transformer(
        (prepare.OneHotEncoder(handle_unknown="ignore"), ["colour"]),
        (make_pipeline(impute.SimpleImputer(), prepare.StandardScaler()), ["size"]),
        (prepare.OrdinalEncoder(), ["grade"]),
    )
    model = make_pipeline(columns, logistic()).fit(table(x), y)
    new = table(unseen).replace("other", "never seen")
    agrees(
        model,
        skl2onnx.to_onnx(model, table(x)),
        new,
        {name: new[[name]].to_numpy() for name in new},
    )


@pytest.mark.parametrize(
    "model",
    [
        linear_model.Ridge(),
        svm.SVR(),
        ensemble.RandomForestRegressor(),
        ensemble.GradientBoostingRegressor(),
        ensemble.IsolationForest(n_estimators=10),
        svm.OneClassSVM(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_other_predictors(model):
    x, y, unseen = samples(3)
    exported = skl2onnx.to_onnx(model.fit(x, y), x[:1], target_opset={"": 18, "ai.onnx.ml": 3})
    results = limber.InferenceSession(exported.SerializeToString()).run(None, {"X": unseen})
    np.testing.assert_allclose(results[0].ravel(), model.predict(unseen), atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_boosting_with_missing_values(library, classes):
    x, y, unseen = samples(classes)
    for rows in (x, unseen):
        rows[np.random.random(rows.shape) < 0.1] = np.nan
        rows[:, 7] = np.digitize(rows[:, 6], [-1, -0.5, 0, 0.5, 1])
    if library == "lightgbm":
        model = lightgbm.LGBMClassifier(verbose=-1, min_data_per_group=5).fit(
            x, y, categorical_feature=[7]
        )
    else:
        model = xgboost.XGBClassifier().fit(x, y)
    exported = getattr(onnxmltools, f"convert_{library}")(
        model, initial_types=[("X", FloatTensorType([None, 8]))]
    )
    agrees(model, exported, unseen, {"X": unseen})
