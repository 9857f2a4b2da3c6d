"""Time the service beside its peers, in one run. `make bench`, or `make bench ONLY="exact single"` for some parts."""

import sys
import tempfile

from tests.benchmarks.speed import files, global_models, interfaces, local_models, scale, serving
from tests.support.server import Server

PARTS = {
    "exact": local_models.exact_predictions,
    "window": local_models.default_fits,
    "surface": local_models.surface_predictions,
    "global": global_models.fits,
    "inference": global_models.profiles_and_folds,
    "single": serving.single_predictions,
    "files": files.uploads_and_bulk_predictions,
    "start": serving.start_times,
    "interfaces": interfaces.every_feature,
    "scale": scale.large_data,
}

for name in sys.argv[1:] or PARTS:
    with tempfile.TemporaryDirectory() as folder, Server(data_dir=folder) as server:
        print(f"\n{PARTS[name].__doc__}\n\n{PARTS[name](server)}", flush=True)
