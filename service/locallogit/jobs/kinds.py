"""From a job's kind and its stored bytes to its task."""

from locallogit.jobs.imports import ExportTask, ImportTask
from locallogit.jobs.plotting import PlotTask
from locallogit.jobs.tasks import AnalysisTask, FitTask, PredictTask, Task
from locallogit.jobs.uploads import UploadTask
from locallogit.schemas.analyses import ANALYSES
from locallogit.store import blobs

TASKS: dict[str, type[Task]] = {
    "upload": UploadTask,
    "fit": FitTask,
    "predict": PredictTask,
    "plot": PlotTask,
    "import": ImportTask,
    "export": ExportTask,
}


def unpack_task(kind: str, data: bytes) -> Task:
    document, arrays = blobs.unpack(data)
    if kind in ANALYSES:
        document["request"] = ANALYSES[kind].request(**document["request"])
        return AnalysisTask(kind=kind, **document)
    if arrays:
        document["file"]["data"] = arrays["file"].tobytes()
    return TASKS[kind](**document)
