"""Keeps the user's own servers and passwords away from a subject, and out of what it prints."""

import os
import re
from collections.abc import Iterable, Mapping
from fnmatch import translate
from functools import cache

from rig.servers import passwords, urls
from rig.servers.cache import existing_password
from rig.servers.errors import Unavailable
from rig.servers.recipe import recipe_for, store_names
from rig.servers.server import Namespace, url_variable

_COMPOSE_PASSWORD = "RIG_PASSWORD"


def subject_environment(
    namespaces: Iterable[Namespace], ports: Mapping[str, int] | None = None
) -> dict[str, str]:
    """The whole environment for a process that is to use these namespaces, and no other server.

    `ports` gives, by store, the local port of a proxy to connect through.
    """
    # A variable such as DATABASE_URL is the user's business, unless it holds the same login.
    logins = [f":{password}@" for url in _given_urls() for password in passwords.passwords_in(url)]
    environment = {
        name: value
        for name, value in os.environ.items()
        if not _client_variables().match(name) and not any(login in value for login in logins)
    }
    for namespace in namespaces:
        port = (ports or {}).get(namespace.server.name)
        environment |= namespace.environment(namespace.url_via(port) if port else namespace.url)
    return environment


def as_argument(url: str, environment: Mapping[str, str]) -> str:
    """Make a URL from a subject's `environment` fit for a command line, which anyone can read.

    Raises `Unavailable` if it holds a user's password that the subject could not do without.
    """
    user, password = urls.credentials(url) if "://" in url else ("", "")
    if not password or passwords.is_throwaway(password):
        return url
    if password == environment.get("PGPASSWORD") and url.startswith("postgres"):
        return urls.with_credentials(url, user, "")
    given = {found for url in _given_urls() for found in passwords.passwords_in(url)}
    if password == existing_password() and password not in given:
        return url
    raise Unavailable(
        "The rig has no throwaway login on that server, and `ps` would show your own password. "
        "Have the pipeline read the URL from its environment, or let your login create others."
    )


def redact(text: str, more_urls: Iterable[str] = ()) -> str:
    """Remove every password that this process's environment, its cache or `more_urls` holds."""
    known = [existing_password(), *(os.environ.get(name, "") for name in _password_variables())]
    return passwords.redact(text, [*_given_urls(), *more_urls], known, store_names())


def _given_urls() -> list[str]:
    return [url for name in store_names() if (url := os.environ.get(url_variable(name)))]


@cache
def _client_variables() -> re.Pattern[str]:
    patterns = [_COMPOSE_PASSWORD]
    for name in store_names():
        patterns += [url_variable(name), *recipe_for(name).client_variables]
    return re.compile("|".join(map(translate, patterns)))


@cache
def _password_variables() -> list[str]:
    of_stores = (name for store in store_names() for name in recipe_for(store).password_variables)
    return [_COMPOSE_PASSWORD, *of_stores]
