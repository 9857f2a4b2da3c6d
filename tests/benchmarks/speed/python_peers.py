"""Each function takes a frame and gives the work to time. `timing.python_peer` runs them."""

import sys
import warnings
from pathlib import Path

import pandas as pd

from tests.benchmarks.speed.timing import seconds


def arrays(frame):
    return frame.drop(columns="y").to_numpy(), frame.y.to_numpy()


def scikit_learn(frame):
    from sklearn.linear_model import LogisticRegression

    x, y = arrays(frame)
    return [
        lambda solver=solver: LogisticRegression(C=float("inf"), solver=solver, tol=1e-8).fit(x, y)
        for solver in ("lbfgs", "newton-cholesky")
    ]


def glum(frame):
    from glum import GeneralizedLinearRegressor

    x, y = arrays(frame)
    return [lambda: GeneralizedLinearRegressor(family="binomial", alpha=0).fit(x, y)]


def statsmodels(frame):
    import statsmodels.api as sm

    x, y = arrays(frame)
    x = sm.add_constant(x)
    return [lambda: sm.Logit(y, x).fit(disp=0).bse]


def statsmodels_predictions(frame):
    import statsmodels.api as sm

    x, y = arrays(frame)
    x = sm.add_constant(x)
    model = sm.GLM(y[:50_000], x[:50_000], family=sm.families.Binomial()).fit()
    return [lambda: model.get_prediction(x).summary_frame()]


def statsmodels_margins(frame):
    import statsmodels.api as sm

    x, y = arrays(frame)
    fitted = sm.Logit(y, sm.add_constant(x)).fit(disp=0)
    return [lambda: fitted.get_margeff(dummy=True).conf_int()]


def cross_validation(frame):
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    x, y = arrays(frame)
    models = [LogisticRegression(C=float("inf"), solver=solver) for solver in ("lbfgs", "newton-cholesky")]
    return [lambda model=model: cross_val_predict(model, x, y, cv=10, method="predict_proba") for model in models]


def ebm(frame):
    from interpret.glassbox import ExplainableBoostingClassifier

    return [lambda: ExplainableBoostingClassifier(outer_bags=4, n_jobs=-1).fit(frame.drop(columns="y"), frame.y)]


def read_csv(frame):
    frame.to_csv(path := Path(sys.argv[2]).with_suffix(".csv"), index=False)
    return [lambda: pd.read_csv(path)]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(min(seconds(work, int(sys.argv[3])) for work in globals()[sys.argv[1]](pd.read_parquet(sys.argv[2]))))
