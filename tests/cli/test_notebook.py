"""What a notebook's user expects of the Python package."""

import html
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from mixed_data import simulated
from sklearn.linear_model import LogisticRegression

import lgm

pytestmark = pytest.mark.filterwarnings("ignore::lgm.FitWarning")


@pytest.fixture
def table():
    simulated()
    rows = pd.read_csv("rows.csv")
    minutes = np.random.default_rng(0).integers(-(10**6), 10**6, len(rows))
    return rows.assign(when=pd.Timestamp("1970-03-01") + pd.to_timedelta(minutes // 30 * 30, "min"))


def means(run):
    return run.coefficients["mean"].to_numpy()


def test_formulas_as_statsmodels_users_write_them(table):
    table = table.rename(columns={"v": "the v"})
    written = "y ~ C(h) + np.log(amount) + I(x**2) + scale(u) + I(center(x)**3) + I(a == 'q') + Q('the v')"
    ours = lgm.fit(written + " + I(when >= '1970-06-01') + np.maximum(x, 3)", table)
    by_hand = table.assign(
        c1=np.log(table.amount),
        c2=table.x**2,
        c3=(table.u - table.u.mean()) / table.u.std(),
        c4=(table.x - table.x.mean()) ** 3,
        c5=table.a == "q",
        c6=table.when >= "1970-06-01",
        c7=np.maximum(table.x, 3),
    )
    wanted = lgm.fit("y ~ factor(h) + c1 + c2 + c3 + c4 + c5 + `the v` + c6 + c7", by_hand)
    assert means(ours) == pytest.approx(means(wanted), rel=1e-6)
    # New rows keep the training rows' centre and scale.
    assert ours.predict(table[:3])["mean"].tolist() == pytest.approx(wanted.predict(by_hand[:3])["mean"].tolist())
    effect = ours.effects("a").set_index("a")["estimate"]
    assert effect["q"] - effect["p"] == pytest.approx(wanted.coefficients["mean"]["c5=True"], rel=1e-6)


def test_references_constants_and_conditions(table):
    ours = lgm.fit("y ~ C(b, Treatment('n')) + np.sin(2 * np.pi * u) + I((a == 'q') & (x > 3) | (v < 0.1))", table)
    by_hand = table.assign(c=1.0 * ((table.a == "q") & (table.x > 3) | (table.v < 0.1)))
    assert means(ours) == pytest.approx(means(lgm.fit("y ~ relevel(b, 'n') + sin(2 * pi * u) + c", by_hand)))


def test_one_row_in_any_form(table):
    run = lgm.fit("y ~ x + a + hour(when) + (1 | g)", table)
    wanted, record = run.predict(table[7:8]), table.iloc[7].to_dict()
    assert run.predict(table.iloc[7]).equals(wanted)
    for row in (record, [record]):
        assert (run.predict(row).to_numpy() == wanted.to_numpy()).all()


def test_a_target_may_be_a_comparison_with_text(table):
    ours = lgm.fit("I(a != 'q') ~ y", table, likelihood="logistic")
    assert means(ours) == pytest.approx(means(lgm.fit("z ~ y", table.assign(z=table.a != "q"), likelihood="logistic")))
    assert ours.predict(table[["y"]])["mean"].notna().all()


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("I(a == 'Q')", "which no row has"),
        ("I(a < 'q')", "only by == or !="),
        ("x + I(x == 'q')", "it holds numbers"),
        ("I(when > 'June')", "needs a time"),
        ("hour(x)", "dates or timestamps"),
    ],
)
def test_faulty_terms(table, term, words):
    with pytest.raises(lgm.InputError, match=words):
        lgm.fit(f"y ~ {term}", table)


@pytest.mark.parametrize("name", ["hour", "weekday", "month", "yday"])
def test_the_calendar_is_that_of_pandas(table, name):
    time = table.when.dt
    wanted = {"hour": time.hour, "weekday": time.day_of_week + 1, "month": time.month, "yday": time.day_of_year}[name]
    run = lgm.fit(f"{name}(when) ~ x", table)
    assert run.predict(table)["observed"].tolist() == wanted.tolist()


def test_parquet_files_and_folders(table):
    table = table.sort_values("h", kind="stable").reset_index(drop=True)
    wanted = lgm.fit("y ~ x + a + (1 | h)", table)
    table.assign(nested=[[1]] * len(table)).to_parquet("rows.parquet")
    table.to_parquet("parts", partition_cols=["h"])
    Path("parts/_SUCCESS").touch()
    for path in ("rows.parquet", Path("parts")):
        assert (means(lgm.fit("y ~ x + a + (1 | h)", path)) == means(wanted)).all()
        assert wanted.predict(path).equals(wanted.predict(table))
    Path("cut.parquet").write_bytes(Path("rows.parquet").read_bytes()[:900])
    with pytest.raises(lgm.InputError, match=r"cannot read cut\.parquet"):
        wanted.predict("cut.parquet")


def test_a_table_for_test_and_a_run_for_init(table):
    early = lgm.fit("y ~ x + a + hour(when) + (1 | g)", table[:300], test=table[300:])
    assert early.trajectory["test_risk_bayes"][-1] == pytest.approx(early.evaluate(table[300:])["risk_bayes"])
    assert early.stored_effects["test_rows"].sizes["row"] == 100
    assert means(lgm.fit(None, table, init=early)) == pytest.approx(
        means(lgm.fit("y ~ x + a + hour(when) + (1 | g)", table)), abs=1e-3
    )
    assert sorted(each.name for each in Path().iterdir()) == ["graph.csv", "rows.csv"]


def test_a_warm_start_updates_the_estimator(table):
    x = table[["x", "g"]]
    model = lgm.GLMRegressor(formula="~ x + (1 | g)", warm_start=True).fit(x[:360], table.y[:360])
    model.fit(x, table.y)
    fresh = lgm.GLMRegressor(formula="~ x + (1 | g)").fit(x, table.y)
    assert model.predict(x) == pytest.approx(fresh.predict(x), abs=1e-2)
    assert model.run_.trajectory.sizes["iteration"] < fresh.run_.trajectory.sizes["iteration"]
    assert model.fit(x, table.y, table.w).predict(x) == pytest.approx(fresh.fit(x, table.y, table.w).predict(x))


@pytest.mark.parametrize("class_weight", ["balanced", {True: 4}])
def test_class_weights_and_decisions(table, class_weight):
    x, y = table[["x", "u"]], table.y > 14
    ours = lgm.GLMClassifier(class_weight=class_weight).fit(x, y)
    peer = LogisticRegression(C=1e9, class_weight=class_weight).fit(x, y)
    assert ours.coef_ == pytest.approx(peer.coef_, rel=0.02)
    assert ours.intercept_ == pytest.approx(peer.intercept_, abs=0.02)
    assert 1 / (1 + np.exp(-ours.decision_function(x))) == pytest.approx(ours.predict_proba(x)[:, 1])
    assert ((ours.decision_function(x) > 0) == ours.predict(x)).all()


MODELS = {
    "line": ("y ~ x", {}),
    "intercept": ("y ~ 1", {}),
    "groups": ("y ~ (1 | g)", {}),
    "mixed": ("label ~ x + a + s(u) + (x | g)", {"likelihood": "logistic"}),
    "series": ("count ~ ar1(t)", {"likelihood": "poisson"}),
    "many series": ("count ~ a + ar1(t | h)", {"likelihood": "poisson"}),
    "dates": ("y ~ C(weekday(when)) + rw(when)", {}),
    "map": ("y ~ field(u, v)", {}),
    "classes": ("a ~ x + u", {"likelihood": "categorical"}),
    "gp": (None, {"model": "gp", "target": "y", "features": ["u", "a"], "inducing": 12}),
}
MUST_HAVE = {"forecast": ["line", "series", "many series", "dates", "mixed", "gp"], "fit": list(MODELS)}


@pytest.mark.parametrize("name", MODELS)
def test_a_plot_is_drawn_or_says_why_not(table, name):
    run = lgm.fit(MODELS[name][0], table[:150], **MODELS[name][1])
    for kind in set(lgm.plots.__all__) - {"calibration", "residuals"}:
        try:
            assert any(axes.has_data() for axes in run.plot(kind).axes)
        except AttributeError as error:
            assert str(run.path) in str(error) and name not in MUST_HAVE.get(kind, [])  # noqa: PT017, PT018
        plt.close("all")
    assert "<table" in run._repr_html_()


def test_users_text_stays_text_in_a_notebook(table):
    hostile = "<script>alert(1)</script>"
    shown = lgm.fit(f"y ~ a + `{hostile}`", table.assign(a=table.a + hostile, **{hostile: table.x}))._repr_html_()
    assert "<script>" not in shown
    assert html.escape(hostile) in shown


@pytest.mark.parametrize("name", ["mixed", "many series", "map", "classes", "gp"])
def test_threads_predict_from_one_model_at_once(table, name):
    fitted = lgm.fit(MODELS[name][0], table, **MODELS[name][1])
    fitted.save("run.h5")
    run, table = lgm.open("run.h5"), table.astype({"g": "category"}).assign(t=table.t + 2)

    def predict(model, k):
        return model.predict(table[k : k + 1 + k % 3], quantiles=[0.1 * (1 + k % 7)] if name != "classes" else None)

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda k: predict(run, k), range(100)))
    assert all(each.equals(predict(fitted, k)) for k, each in enumerate(found))
