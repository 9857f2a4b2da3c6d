"""A command for each route, by the route's name. Each runs against `locallogit serve --demo`, after `SET_UP`."""

from locallogit.schemas.analyses import ANALYSES

SET_UP = """
locallogit example > pima.csv
URL=localhost:8000
DATASET=$(curl -s $URL/v1/models/pima-global | jq -r .dataset_id)
"""

_START_JOB = """
JOB=$(curl -s -H 'Prefer: respond-async' -d '{}' $URL/v1/models/pima-global/evaluate | jq -r .id)
"""

CURL_EXAMPLES = {
    "upload_dataset": 'curl -F file=@pima.csv "$URL/v1/datasets?name=pima"',
    "list_datasets": 'curl "$URL/v1/datasets?limit=10"',
    "get_dataset": "curl $URL/v1/datasets/$DATASET",
    "get_rows": 'curl "$URL/v1/datasets/$DATASET/rows?limit=3"',
    "delete_dataset": """
SPARE=$(curl -s -F file=@pima.csv $URL/v1/datasets | jq -r .id)
curl -X DELETE "$URL/v1/datasets/$SPARE?cascade=true"
""",
    "fit_model": """
curl -d '{"dataset_id": "'$DATASET'", "kind": "local", "formula": "type ~ glu + bmi"}' $URL/v1/models
""",
    "list_models": 'curl "$URL/v1/models?dataset_id=$DATASET"',
    "get_model": "curl $URL/v1/models/pima-local",
    "get_schema": "curl $URL/v1/models/pima-local/schema",
    "export_model": "curl -o risk.json $URL/v1/models/pima-global/export",
    "import_model": """
curl -s -o risk.json $URL/v1/models/pima-global/export
curl -F file=@risk.json $URL/v1/models/import
""",
    "delete_model": """
SPARE=$(curl -s -d '{"dataset_id": "'$DATASET'", "formula": "type ~ bp"}' $URL/v1/models | jq -r .id)
curl -X DELETE $URL/v1/models/$SPARE
""",
    "predict": """
curl -d '{"rows": [{"age": 45, "bmi": 27}]}' $URL/v1/models/pima-local/predict
curl -F file=@pima.csv -H 'Accept: text/csv' -o risks.csv $URL/v1/models/pima-local/predict
""",
    **{analysis.operation: analysis.example for analysis in ANALYSES.values()},
    "get_plot": 'curl -o effect.svg "$URL/v1/models/pima-local/plots/effect.svg?vary=age"',
    "get_monitor": 'curl "$URL/v1/models/pima-global/monitor?days=30"',
    "set_alias": """curl -X PUT -d '{"model_id": "pima-local"}' $URL/v1/aliases/diabetes-risk""",
    "rollback_alias": """
curl -X PUT -d '{"model_id": "pima-global"}' $URL/v1/aliases/trial
curl -X PUT -d '{"model_id": "pima-local"}' $URL/v1/aliases/trial
curl -X POST $URL/v1/aliases/trial/rollback
""",
    "get_alias_history": "curl $URL/v1/aliases/pima-local/history",
    "list_aliases": "curl $URL/v1/aliases",
    "get_alias": "curl $URL/v1/aliases/pima-local",
    "delete_alias": """
curl -X PUT -d '{"model_id": "pima-local"}' $URL/v1/aliases/spare
curl -X DELETE $URL/v1/aliases/spare
""",
    "add_key": """curl -d '{"name": "ward-app", "role": "predict", "models": ["pima-global"]}' $URL/v1/keys""",
    "list_keys": "curl $URL/v1/keys",
    "revoke_key": """
curl -d '{"name": "spare", "role": "analyst"}' $URL/v1/keys
curl -X DELETE $URL/v1/keys/spare
""",
    "list_audit": 'curl "$URL/v1/audit?action=fit&limit=3"',
    "list_jobs": "curl $URL/v1/jobs",
    "get_job": _START_JOB + "curl $URL/v1/jobs/$JOB",
    "get_job_result": _START_JOB
    + """while curl -s $URL/v1/jobs/$JOB | jq -e '.finished_at == null' > /dev/null; do sleep 0.2; done
curl $URL/v1/jobs/$JOB/result""",
    "cancel_job": _START_JOB + "curl -X DELETE $URL/v1/jobs/$JOB",
    "server_metadata": "curl $URL/v2",
    "server_live": "curl $URL/v2/health/live",
    "server_ready": "curl $URL/v2/health/ready",
    "model_metadata": "curl $URL/v2/models/pima-global",
    "model_ready": "curl $URL/v2/models/pima-global/ready",
    "infer": """
curl $URL/v2/models/pima-global/infer -d '{"inputs": [
  {"name": "age", "datatype": "FP64", "shape": [2], "data": [45, 30]},
  {"name": "bmi", "datatype": "FP64", "shape": [2], "data": [27, 35]}]}'
""",
    "health": "curl $URL/health",
    "ready": "curl $URL/ready",
    "metrics": "curl $URL/metrics",
}
