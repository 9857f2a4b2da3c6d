"""Who may call what. Whatever is not listed here needs an analyst's key, so a new route starts closed to the rest."""

import re
from collections.abc import Mapping

from locallogit.errors import Refusal
from locallogit.settings import Settings
from locallogit.store.callers import OPERATOR, STRANGER, Caller, Role, beyond_predict_key, digest_of
from locallogit.store.store import Store

FOR_ANYONE = re.compile(
    r"(GET|HEAD) /(|health|ready|v2/health/(live|ready)|docs|openapi\.json|(static|static-offline-docs)/.+)"
)
FOR_PREDICT_KEYS = re.compile(
    r"POST /(v1/models/[^/]+/(predict|effects|contrasts)|v2/models/[^/]+/infer)"
    r"|(GET|HEAD) /(v1/models/[^/]+/(schema|plots/effect\.(svg|png))|v2|v2/models/[^/]+(/ready)?)"
)
FOR_ADMINS = re.compile(r"(?!GET |HEAD )\S+ /v1/aliases/.*|\S+ /v1/(keys|audit).*", re.DOTALL)
MODEL_IN_PATH = re.compile(r"/v[12]/models/([^/]+)")
LOOPBACK_HOST = re.compile(rb"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)

# No named key can have such a name.
API_KEY_HOLDER = Caller("env:API_KEY", Role.ADMIN)
PREDICT_KEY_HOLDER = Caller("env:PREDICT_KEY", Role.PREDICT)


def role_needed(method: str, path: str) -> Role:
    request = f"{method} {path}"
    if FOR_PREDICT_KEYS.fullmatch(request):
        return Role.PREDICT
    if FOR_ANYONE.fullmatch(request):
        return Role.ANYONE
    return Role.ADMIN if FOR_ADMINS.fullmatch(request) else Role.ANALYST


class Access:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._store = store
        holders = {API_KEY_HOLDER: settings.api_key, PREDICT_KEY_HOLDER: settings.predict_key}
        self._from_settings = {
            digest_of(key.get_secret_value().encode()): holder for holder, key in holders.items() if key
        }

    def identify(self, headers: Mapping[bytes, bytes]) -> Caller:
        if not (self._from_settings or self._store.keys.ever_made):
            return OPERATOR
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer":
            return STRANGER
        digest = digest_of(key.strip())  # how long a digest takes to look up tells nothing of any key
        return self._from_settings.get(digest) or self._store.keys.holder(digest)

    def admit(self, caller: Caller, method: str, path: str, headers: Mapping[bytes, bytes]) -> None:
        if caller is OPERATOR:
            _refuse_other_sites(method, path, headers)
        elif caller.role is not Role.ADMIN and caller.role < role_needed(method, path):
            raise _refusal_of(caller)
        elif caller.models is not None and (named := MODEL_IN_PATH.match(path)) and named[1] not in caller.models:
            self._require_behind_alias(named[1], caller.models)

    def _require_behind_alias(self, name: str, allowed: frozenset[str]) -> None:
        if name not in map(self._store.aliases.targets.get, allowed):
            raise Refusal("forbidden", f"This key may use only {', '.join(sorted(allowed))}.")


def _refusal_of(caller: Caller) -> Refusal:
    if caller.role is Role.PREDICT:
        return beyond_predict_key("use this route")
    if caller.role is Role.ANALYST:
        detail = "An analyst's key cannot change aliases, manage keys or read the audit trail."
        return Refusal("forbidden", detail, hint="Use an admin's key.")
    return Refusal("unauthorized", "The key is missing, wrong or revoked.", hint="Send `Authorization: Bearer KEY`.")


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
