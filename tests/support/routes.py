"""Every route that the application has, so that a test which walks them meets each new one."""

import re

from fastapi.routing import iter_route_contexts

from locallogit.api.app import build_api

ROUTES = [
    (method, route.path_format)
    for route in iter_route_contexts(build_api().routes)
    for method in sorted(route.methods or ["GET"])
]
API_ROUTES = [route for route in ROUTES if route[1].startswith(("/v1", "/v2"))]


def filled(template, name="absent"):
    return re.sub(r"\{\w+\}", name, template.replace("{plot}", "effect.svg"))
