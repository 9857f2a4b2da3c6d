"""Running the application under uvicorn, in one process or several."""

import multiprocessing
import os
import signal
import sys
import threading
from contextlib import ExitStack
from tempfile import TemporaryDirectory

import uvicorn
from starlette.types import ASGIApp

from locallogit.api.app import create_app
from locallogit.api.logs import configure_logging
from locallogit.api.metrics import SHARED_FOLDER_VARIABLE
from locallogit.api.protocol import Http
from locallogit.api.service import open_store
from locallogit.settings import Settings, load_settings


def serve(settings: Settings) -> None:
    """Serve until SIGINT or SIGTERM, then finish the requests in flight."""
    configure_logging(settings.log_level)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # uvicorn raises it again once it has stopped
    with ExitStack() as cleanup:
        app: ASGIApp | str
        if settings.workers == 1:
            app = create_app(settings)
        else:
            open_store(settings).close()  # a store that cannot be opened is reported once, and plainly
            os.environ.update(settings.environment())
            os.environ[SHARED_FOLDER_VARIABLE] = cleanup.enter_context(TemporaryDirectory(prefix="locallogit-metrics-"))
            app = f"{__name__}:create_worker_app"
        uvicorn.run(
            app,
            factory=settings.workers > 1,
            host=settings.host,
            port=settings.port,
            workers=settings.workers,
            lifespan="on",
            http=Http,
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=settings.idle_seconds,
            timeout_graceful_shutdown=settings.shutdown_seconds,
            timeout_worker_healthcheck=10,  # a busy worker must not be killed, and a dead one can be awaited this long
        )


def create_worker_app() -> ASGIApp:
    settings = load_settings()
    configure_logging(settings.log_level)
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    return create_app(settings)


def _stop_with_parent() -> None:
    """The workers of a killed parent would keep the port from the next start."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
