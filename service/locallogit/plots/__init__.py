"""Results as SVG or PNG, a module for each plot. Importing the package does not import matplotlib."""

import logging
import os
from functools import cache
from importlib import import_module

from locallogit import progress
from locallogit.analyses.subject import Subject
from locallogit.errors import Refusal
from locallogit.schemas.evaluation import BasisOptions
from locallogit.schemas.monitor import Monitoring
from locallogit.schemas.plots import PlotFormat, PlotName, PlotOptions

PAINTING_SECONDS = 0.2
FRAME_OPTIONS = {"width", "height", "dpi", "title"}
GRID_OPTIONS = {"vary", "by", "at", "range", "points", "bandwidth", "span", "rug"}
OPTIONS_OF_PLOT: dict[PlotName, set[str]] = {
    "effect": GRID_OPTIONS | {"conf_level", "interval", "simultaneous", "overlay"},
    "contrast": {"vary", "by", "range", "points", "reference", "measure", "dataset_id", "subset", "conf_level"},
    "surface": GRID_OPTIONS,
    "coefficients": {"conf_level", "method"},
    "calibration": {*BasisOptions.model_fields, "by", "bins"},
    "roc": {*BasisOptions.model_fields, "by", "threshold"},
    "decision": {*BasisOptions.model_fields, "by", "threshold"} - {"conf_level"},
    "residuals": {"type", "vary"},
    "selection": set(),
    "explanation": {"at", "conf_level"},
    "terms": {"term", "conf_level"},
    "drift": {"days"},
}


def render(
    name: PlotName, format: PlotFormat, subject: Subject, options: PlotOptions, monitoring: Monitoring | None = None
) -> bytes:
    """`monitoring` is what the drift plot draws."""
    known = OPTIONS_OF_PLOT[name] | FRAME_OPTIONS
    if unused := sorted(options.model_dump(exclude_defaults=True).keys() - known):
        raise Refusal(
            "invalid_request",
            f"`{unused[0]}` does not apply to the {name} plot.",
            hint=f"Its options are {', '.join(sorted(known))}.",
        )

    keep_matplotlib_off_the_disk()
    from locallogit.plots.canvas import paint

    plot = import_module(f"locallogit.plots.{name}").plot
    with progress.between(0, 0.8):
        drawing = plot(monitoring, subject, options) if name == "drift" else plot(subject, options)
    with progress.between(0.8, 1), progress.paced(PAINTING_SECONDS):
        return paint(drawing, options, format)


@cache
def keep_matplotlib_off_the_disk() -> None:
    """It would make folders and a font cache in the home, and has no setting against that. Its own fonts need none."""
    os.environ.update(MATPLOTLIBRC=os.devnull, MPL_IGNORE_SYSTEM_FONTS="1")
    import matplotlib

    matplotlib.get_configdir = matplotlib.get_cachedir = lambda: os.devnull
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)  # or it reports the cache as unsaved
