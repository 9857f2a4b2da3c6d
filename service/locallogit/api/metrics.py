"""Prometheus metrics. Labels come from fixed sets or name a model's alias and columns, and never hold a value."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector, mark_process_dead
from prometheus_client.registry import Collector

from locallogit.api.lanes import Lane
from locallogit.schemas.monitor import DEFAULT_DAYS, Monitoring
from locallogit.store.store import Store

# With several workers, each keeps its values in a file in this folder, and whichever is asked adds them up.
SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
SECONDS = (0.0005, 0.002, 0.01, 0.05, 0.25, 1, 5, 30, 120)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        requests = Counter("locallogit_requests", "Requests answered", ["method", "route", "status"], registry=registry)
        seconds = Histogram(
            "locallogit_request_seconds", "Time to answer", ["method", "route"], buckets=SECONDS, registry=registry
        )
        self._requests, self._seconds = cache(requests.labels), cache(seconds.labels)
        self.stale_answers = Counter(
            "locallogit_stale_answers", "Answers given while cut off from the database", registry=registry
        )

        def summed(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"locallogit_{name}", meaning, labels, registry=registry, multiprocess_mode="livesum")

        self._lane_load = summed("lane_load", "Requests running or waiting for a thread", "lane")
        self._cache_bytes = summed("cache_bytes", "Memory held by cached datasets and models")
        self._cache_entries = summed("cache_entries", "Cached datasets and models")
        self._memory_bytes = summed("resident_memory_bytes", "Memory held by the workers")
        self._ready_workers = summed("ready_workers", "Workers that can reach the database")
        self._stale_workers = summed("stale_workers", "Workers whose answers may be stale")
        self._jobs = Gauge(
            "locallogit_jobs", "Stored jobs", ["status"], registry=registry, multiprocess_mode="livemostrecent"
        )

    def count(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests(method, route, status).inc()
        self._seconds(method, route).observe(seconds)

    def sample(self, store: Store, lanes: Iterable[Lane]) -> None:
        """Bring this worker's gauges up to date."""
        for lane in lanes:
            self._lane_load.labels(lane.name).set(lane.load)
        self._cache_bytes.set(store.cache.nbytes)
        self._cache_entries.set(len(store.cache))
        self._ready_workers.set(store.available)
        self._stale_workers.set(store.is_stale)
        self._memory_bytes.set(psutil.Process().memory_info().rss)

    def render(self, jobs: Mapping[str, int], monitored: Mapping[str, Monitoring]) -> bytes:
        """`monitored` is by alias."""
        for status, count in jobs.items():
            self._jobs.labels(status).set(count)
        return self._of_workers() + generate_latest(_OfModels(monitored))

    def _of_workers(self) -> bytes:
        folder = os.environ.get(SHARED_FOLDER_VARIABLE)
        if folder is None:
            return generate_latest(self._registry)
        _forget_dead_workers(Path(folder))
        return generate_latest(MultiProcessCollector(CollectorRegistry()))  # type: ignore[no-untyped-call]


@dataclass
class _OfModels(Collector):
    """Read from the database, and so the same from every worker and replica."""

    monitored: Mapping[str, Monitoring]

    def collect(self) -> list[GaugeMetricFamily]:
        def family(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"locallogit_model_{name}", meaning, labels=["alias", "model_id", *labels])

        rows = family("predictions", f"Rows scored in the last {DEFAULT_DAYS} days", "status")
        flagged = family("flagged", "Of those rows, the number with each flag", "flag")
        mean = family("mean_probability", "Mean probability of those rows")
        training_mean = family("training_mean_probability", "Mean probability of the training rows")
        psi = family("psi", "Population stability index of those rows", "column")
        drifted = family("drifted", "1 if the column has drifted", "column")
        for alias, monitoring in self.monitored.items():
            series: list[tuple[GaugeMetricFamily, list[str], float | None]] = [
                *((rows, [status], count) for status, count in monitoring.statuses.items()),
                *((flagged, [flag], count) for flag, count in monitoring.flags.items()),
                (mean, [], monitoring.mean_probability),
                (training_mean, [], monitoring.training_mean_probability),
                *((psi, [column.name], column.psi) for column in monitoring.columns),
                *((drifted, [column.name], column.drifted) for column in monitoring.columns),
            ]
            for gauge, labels, value in series:
                if value is not None:
                    gauge.add_metric([alias, monitoring.model_id, *labels], value)
        return [rows, flagged, mean, training_mean, psi, drifted]


def _forget_dead_workers(folder: Path) -> None:
    """A killed worker's counts stand, but its gauges must go."""
    for pid in {int(file.stem.rpartition("_")[2]) for file in folder.glob("gauge_live*.db")}:
        if not psutil.pid_exists(pid):
            mark_process_dead(pid)  # type: ignore[no-untyped-call]
