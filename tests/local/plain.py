"""Local logistic regression straight from its definition: one query at a time, in double precision."""

from itertools import combinations_with_replacement

import numpy as np
from scipy.special import expit, ndtri

KERNELS = {
    "epanechnikov": lambda r: (r < 1) * (1 - r**2),
    "tricube": lambda r: (r < 1) * (1 - r**3) ** 3,
    "biweight": lambda r: (r < 1) * (1 - r**2) ** 2,
    "triangular": lambda r: (r < 1) * (1 - r),
    "uniform": lambda r: (r < 1) * 1.0,
    "gaussian": lambda r: np.exp(-(r**2) / 2),
}


def columns(frame, names):
    return np.array([np.asarray(frame[name], dtype=float) for name in names]).reshape(len(names), -1).T


def span_radius(distances, span, terms):
    if span > 1:
        return distances.max() * span ** (1 / terms)
    radius = np.sort(distances)[max(int(span * len(distances) + 1e-9), 1) - 1]
    while np.sum(distances < radius * (1 - 1e-9)) < 5:
        radius = distances[distances > radius * (1 + 1e-9)].min()
    return radius


def polynomial(u, degrees):
    terms = range(u.shape[1])
    return [u[:, list(m)].prod(axis=1) for power in degrees for m in combinations_with_replacement(terms, power)]


def newton(design, y, weights, offset, ridge):
    beta = np.zeros(design.shape[1])
    for _ in range(100):
        p = expit(design @ beta + offset)
        information = (design.T * weights * p * (1 - p)) @ design + np.diag(ridge)
        step = np.linalg.solve(information, design.T @ (weights * (y - p)) - ridge * beta)
        beta += step / max(np.abs(design @ step).max() / 3, 1)
        if np.abs(step).max() < 1e-10:
            return beta
    raise ArithmeticError("the window is separated")


def plain_fit(
    data, query, smooth, others=(), *, span=None, bandwidth=None, scale=None, kernel="epanechnikov", degree=1,
    match=(), offset=None, ridge=0.0,
):  # fmt: skip
    """Everything that a local model says about one query. The outcome is `y`, and `others` are numeric columns."""
    deviations = {name: np.std(np.asarray(data[name], dtype=float), ddof=1) for name in [*smooth, *others]}
    for name in match:
        data = {key: np.asarray(data[key])[np.asarray(data[name]) == query[name]] for key in data}
    units = np.array(
        [bandwidth[name] if bandwidth else deviations[name] * (scale or {}).get(name, 1) for name in smooth]
    )
    u = (columns(data, smooth) - columns(query, smooth)) / units
    radius = 1.0 if bandwidth else span_radius(np.linalg.norm(u, axis=1), span, len(smooth))
    r = np.linalg.norm(u, axis=1) / radius
    w = KERNELS[kernel](np.where(np.abs(r - 1) < 1e-10, 1, r))
    inside = w > 0
    w, u, y = w[inside], u[inside] / radius, np.asarray(data["y"])[inside]
    shift = np.asarray(data[offset])[inside] - query[offset] if offset else 0.0

    # With every column measured from the query, the first coefficient is the answer.
    rest = [np.asarray(data[name], dtype=float)[inside] - query[name] for name in others]
    design = np.array([*polynomial(u, range(degree + 1)), *rest]).T
    per_unit = np.array([*(1 / (units * radius) if degree else []), *np.ones(len(others))])
    linear = [*range(1, 1 + len(smooth) * (degree > 0)), *range(design.shape[1] - len(others), design.shape[1])]
    penalty = np.zeros(design.shape[1])
    penalty[linear] = ridge * (per_unit * [deviations[name] for name in [*smooth[: 99 * degree], *others]]) ** 2
    beta = newton(design, y, w, shift, penalty)
    p = expit(design @ beta + shift)

    def covariances(design):
        ridged = np.diag(np.pad(penalty, (0, design.shape[1] - len(penalty))))
        bread = np.linalg.inv((design.T * w * p * (1 - p)) @ design + ridged)
        return bread, bread @ (design.T * w**2 * p * (1 - p)) @ design @ bread

    bread, sandwich = covariances(design)
    dispersion = (w * (y - p) ** 2 / (p * (1 - p))).sum() / (len(y) - len(beta))
    extra = np.array(polynomial(u, range(degree + 1, 5 if degree == 2 else 3))).T
    check_bread, check_sandwich = covariances(np.hstack([design, extra]))
    check = beta[0] + check_bread[0, len(beta) :] @ extra.T @ (w * (y - p))
    centres = np.array([beta[0], check])
    margins = ndtri(0.975) * np.sqrt([sandwich[0, 0], check_sandwich[0, 0]])
    return {
        "log_odds": beta[0],
        "information": np.sqrt(bread[0, 0]),
        "sandwich": np.sqrt(sandwich[0, 0]),
        "quasibinomial": np.sqrt(dispersion * bread[0, 0]),
        "low": expit((centres - margins).min()),
        "high": expit((centres + margins).max()),
        "neighbors": len(y),
        "effective_n": w.sum() ** 2 / (w**2).sum(),
        "slopes": beta[linear] * per_unit,
        "slope_errors": np.sqrt(sandwich.diagonal()[linear]) * per_unit,
        "half_widths": units * radius,
    }


def plain_fits(data, queries, *terms, **options):
    rows = [
        dict(zip(queries, values, strict=True)) for values in zip(*(queries[name] for name in queries), strict=True)
    ]
    fits = [plain_fit(data, row, *terms, **options) for row in rows]
    return {name: np.array([one[name] for one in fits]) for name in fits[0]}
