"""Single predictions beside MLServer, and how soon the service and the command answer."""

import json
import re
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.benchmarks.peers import markdown_table
from tests.benchmarks.speed.timing import nhanes, seconds, shown, store
from tests.support.server import Server, answer, fit, free_port, wait_for

MLSERVER = Path(sys.prefix).with_name(".venv-mlserver")  # beside our own environment, since its pins clash with ours
REQUEST = """
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
request = function()
  return wrk.format(nil, nil, nil, string.format('%s', 20 + 55 * math.random(), 18 + 22 * math.random()))
end
"""
TRAIN = """
import joblib, numpy, sklearn.linear_model
data = numpy.loadtxt("data.csv", delimiter=",")
joblib.dump(sklearn.linear_model.LogisticRegression().fit(data[:, :-1], data[:, -1]), "model.joblib")
"""


def requests_a_second(url, body, key=None):
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write(REQUEST % body)
        script.flush()
        command = ["wrk", "--threads=1", "--connections=16", "--duration=5s", f"--script={script.name}", url]
        command += ["--header", f"Authorization: Bearer {key}"] if key else []
        report = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert "Non-2xx" not in report and "Socket errors" not in report, report
    return float(re.search(r"Requests/sec:\s*([\d.]+)", report)[1])


@contextmanager
def mlserver(frame):
    """The address of a logistic regression of the last column on the others, which are all numbers."""
    if not (MLSERVER / "bin/mlserver").exists():
        subprocess.run([sys.executable, "-m", "venv", MLSERVER], check=True)
        subprocess.run([MLSERVER / "bin/pip", "install", "--quiet", "mlserver", "mlserver-sklearn"], check=True)
    ports = {name: free_port() for name in ("http_port", "grpc_port", "metrics_port")}
    model = {"name": "risk", "implementation": "mlserver_sklearn.SKLearnModel", "parameters": {"uri": "model.joblib"}}
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(Path(folder, "data.csv"), index=False, header=False)
        subprocess.run([MLSERVER / "bin/python", "-c", TRAIN], cwd=folder, check=True)
        settings = {"host": "127.0.0.1", "parallel_workers": 0, "debug": False, **ports}
        Path(folder, "settings.json").write_text(json.dumps(settings))
        Path(folder, "model-settings.json").write_text(json.dumps(model))
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([MLSERVER / "bin/mlserver", "start", "."], cwd=folder, **quiet) as process:
            url = f"http://127.0.0.1:{ports['http_port']}/v2/models/risk"

            def is_ready():
                with suppress(httpx.TransportError):
                    return httpx.get(f"{url}/ready", trust_env=False).is_success

            try:
                wait_for(is_ready, 60)
                yield f"{url}/infer"
            finally:
                process.terminate()


def single_predictions(_):
    """Single predictions on NHANES (age, BMI, sex) with a predict key: one worker, 16 connections, all different."""
    frame = nhanes("Gender")
    tensor = '{"name":"x","shape":[1,3],"datatype":"FP64","data":[%f,%f,1]}'
    with mlserver(frame.assign(Gender=(frame.Gender == "male") * 1)) as url:
        theirs = requests_a_second(url, f'{{"inputs":[{tensor}],"outputs":[{{"name":"predict_proba"}}]}}')
    rows = [["MLServer, scikit-learn", f"{theirs:,.0f}", ""]]
    kinds = {
        "Global": {},
        "Local, `tolerance: 0.001`": {"kind": "local", "tolerance": 0.001},
        "Local, `tolerance: 0.001`, span 0.3": {"kind": "local", "tolerance": 0.001, "span": 0.3},
        "Local, exact": {"kind": "local"},
        "Local, exact, span 0.3": {"kind": "local", "span": 0.3},
    }
    with tempfile.TemporaryDirectory() as folder, Server(data_dir=folder, api_key=secrets.token_hex()) as server:
        key = answer(server.client.post("/v1/keys", json={"name": "ward", "role": "predict"}), 201)["key"]
        dataset = store(server.client, frame)
        for name, options in kinds.items():
            url = f"{server.url}/v1/models/{fit(server.client, dataset, 'y ~ .', **options)}/predict"
            ours = requests_a_second(url, '{"rows":[{"Age":%f,"BMI":%f,"Gender":"male"}]}', key)
            rows.append([name, f"{ours:,.0f}", f"{ours / theirs:.2f}×"])
    return markdown_table(["Model", "Requests a second", "Speed"], rows)


def start_times(_):
    """From launching the process."""

    def first_answer(folder):
        running.append(started := Server(data_dir=folder, demo=True).start())
        answer(started.client.post("/v1/models/pima-local/predict", json={"rows": [{"age": 45, "bmi": 27}]}))

    running, times = [], []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as folder:
            for _ in ("new", "again"):
                times.append(seconds(lambda: first_answer(folder), 1))
                running.pop().__exit__()
    command = [Path(sys.executable).with_name("locallogit"), "--help"]
    rows = [
        ["First answer, new data folder, `--demo`", shown(sorted(times[0::2])[1])],
        ["First answer, after a restart", shown(sorted(times[1::2])[1])],
        ["`locallogit --help`", shown(seconds(lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True)))],
    ]
    return markdown_table(["Until", "Time"], rows)
