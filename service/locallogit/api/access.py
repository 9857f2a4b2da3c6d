"""Who may call what. Whatever is not listed here needs the API key, so a new route starts closed."""

import re
from collections.abc import Mapping
from enum import IntEnum
from hashlib import sha256
from hmac import compare_digest

from locallogit.errors import Refusal
from locallogit.settings import Settings


class Role(IntEnum):
    ANYONE = 0
    PREDICTOR = 1
    OWNER = 2


FOR_ANYONE = re.compile(
    r"(GET|HEAD) /(|health|ready|v2/health/(live|ready)|docs|openapi\.json|(static|static-offline-docs)/.+)"
)
FOR_PREDICTORS = re.compile(
    r"POST /(v1/models/[^/]+/predict|v2/models/[^/]+/infer)"
    r"|(GET|HEAD) /(v1/models/[^/]+/schema|v2|v2/models/[^/]+(/ready)?)"
)
LOOPBACK_HOST = re.compile(rb"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)


def role_needed(method: str, path: str) -> Role:
    request = f"{method} {path}"
    if FOR_PREDICTORS.fullmatch(request):
        return Role.PREDICTOR
    return Role.ANYONE if FOR_ANYONE.fullmatch(request) else Role.OWNER


def beyond_predict_key(what: str) -> Refusal:
    return Refusal(
        "forbidden", f"The predict key cannot {what}.", hint="It predicts for rows that it sends. Use the API key."
    )


class Access:
    def __init__(self, settings: Settings) -> None:
        keys = {Role.PREDICTOR: settings.predict_key, Role.OWNER: settings.api_key}
        # Digests have one length, so comparing them does not tell a key's length either.
        self._digests = {role: sha256(key.get_secret_value().encode()).digest() for role, key in keys.items() if key}

    def admit(self, method: str, path: str, headers: Mapping[bytes, bytes]) -> Role:
        """The caller's role, if it is enough for this request."""
        if not self._digests:
            _refuse_other_sites(method, path, headers)
            return Role.OWNER
        role = self._role_of(headers.get(b"authorization", b""))
        if role is Role.OWNER or role >= role_needed(method, path):
            return role
        if role is Role.PREDICTOR:
            raise beyond_predict_key("use this route")
        raise Refusal("unauthorized", "The key is missing or wrong.", hint="Send `Authorization: Bearer KEY`.")

    def _role_of(self, authorization: bytes) -> Role:
        scheme, _, key = authorization.partition(b" ")
        if scheme.lower() != b"bearer":
            return Role.ANYONE
        given = sha256(key.strip()).digest()
        matches = [role for role, digest in self._digests.items() if compare_digest(given, digest)]
        return max(matches, default=Role.ANYONE)


def _refuse_other_sites(method: str, path: str, headers: Mapping[bytes, bytes]) -> None:
    """With no key, keep out the pages open in the user's browser, which can reach loopback too."""
    hint = "Set LOCALLOGIT_API_KEY to serve others."
    host = headers.get(b"host", b"localhost")
    if not LOOPBACK_HOST.fullmatch(host):
        raise Refusal("forbidden", "With no key set, the Host header must name this machine's loopback.", hint=hint)
    origin = headers.get(b"origin")
    own_origin = origin is None or origin in (b"http://" + host, b"https://" + host)
    if own_origin and headers.get(b"sec-fetch-site", b"none") in (b"none", b"same-origin"):
        return
    follows_link = headers.get(b"sec-fetch-dest") == b"document" and role_needed(method, path) is Role.ANYONE
    if not (own_origin and follows_link):
        raise Refusal("forbidden", "With no key set, requests from another origin are refused.", hint=hint)
