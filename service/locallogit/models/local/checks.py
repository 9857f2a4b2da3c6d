"""Whether the window and the surface of a local model from a file suit its columns."""

import numpy as np

from locallogit.engine.local.smoother import KERNELS, Smoother
from locallogit.engine.local.surface.patches import Surface
from locallogit.models.checks import require, require_array, require_positions


def check_smoother(smoother: Smoother, columns: int) -> None:
    terms = smoother.terms
    require(all(type(term) is int and 0 <= term < columns for term in terms), "a window has a term that is no column")
    require(len(set(terms)) == len(terms) == len(smoother.scale), "a window needs one scale for each of its terms")
    require(all(scale > 0 for scale in smoother.scale) and smoother.widest > 0, "a window's scale must be positive")
    require(smoother.span is None or smoother.span > 0, "a window's span must be positive")
    require(type(smoother.degree) is int and 0 <= smoother.degree <= 2, "a window's degree must be 0, 1 or 2")
    require(smoother.max_variance > 0, "a window's limit on its variance must be positive")
    require(smoother.kernel in KERNELS, "a window has an unknown kernel")
    require(smoother.penalty in ("auto", "none", "firth") and smoother.ridge >= 0, "a window has an unknown penalty")


def check_surface(surface: Surface, columns: int, groups: int) -> None:
    require_positions("patches.terms", surface.terms, None, 0, columns)
    require_array("patches.keys", surface.keys, None, of=int)
    require((np.diff(surface.keys) > 0).all(), "`patches.keys` are out of order")
    require_array("patches.boxes", np.nan_to_num(surface.boxes), 2, None, groups)
    polynomials = np.nan_to_num(surface.polynomials)
    require_array("patches.polynomials", polynomials, len(surface.keys), 3 ** len(surface.terms), None)
