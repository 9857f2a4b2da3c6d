"""Time the service beside its peers, in one run. `make bench`, or `make bench ONLY="exact single"` for some parts."""

import sys
import tempfile

from tests.benchmarks.speed import additive_models, busy, files, global_models, interfaces, local_models, scale, serving
from tests.support.server import Server

PARTS = {
    "exact": local_models.exact_predictions,
    "window": local_models.default_fits,
    "surface": local_models.surface_predictions,
    "global": global_models.fits,
    "levels": global_models.many_levels,
    "inference": global_models.profiles_and_folds,
    "contrasts": global_models.contrasts,
    "single": serving.single_predictions,
    "busy": busy.predictions_beside_work,
    "progress": busy.evenness_of_progress,
    "files": files.uploads_and_bulk_predictions,
    "start": serving.start_times,
    "interfaces": interfaces.every_feature,
    "scale": scale.large_data,
    "additive": additive_models.fits_beside_bam,
    "additive-single": additive_models.single_predictions,
    "additive-file": additive_models.file_predictions,
    "additive-scale": additive_models.large_fit,
}
ON_REQUEST = {"ebm": additive_models.fits_beside_ebm}  # takes minutes

for name in sys.argv[1:] or PARTS:
    part = (PARTS | ON_REQUEST)[name]
    with tempfile.TemporaryDirectory() as folder, Server(data_dir=folder) as server:
        print(f"\n{part.__doc__}\n\n{part(server)}", flush=True)
