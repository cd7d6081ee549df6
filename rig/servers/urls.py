"""Server URLs, which may lack a scheme as Kafka's do."""

from collections.abc import Collection, Iterable
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlencode, urlsplit

LOOPBACK = "127.0.0.1"


def split(url: str) -> SplitResult:
    return urlsplit(url if "://" in url else f"//{url}")


def _first_host(url: str) -> SplitResult:
    return split(split(url).netloc.rpartition("@")[2].partition(",")[0])


def address(url: str, default_port: int) -> tuple[str, int]:
    """The first host that a URL names."""
    first = _first_host(url)
    return first.hostname or LOOPBACK, first.port or default_port


def credentials(url: str) -> tuple[str, str]:
    parts = split(url)
    return unquote(parts.username or ""), unquote(parts.password or "")


def options(url: str) -> list[tuple[str, str]]:
    return parse_qsl(split(url).query, keep_blank_values=True)


def with_path(url: str, path: str) -> str:
    return split(url)._replace(path=f"/{quote(path, safe='')}").geturl()


def with_address(url: str, host: str, port: int) -> str:
    parts = split(url)
    login, at, _ = parts.netloc.rpartition("@")
    host = f"[{host}]" if ":" in host else quote(host, safe="")
    return parts._replace(netloc=f"{login}{at}{host}:{port}").geturl().removeprefix("//")


def with_credentials(url: str, user: str, password: str) -> str:
    parts = split(url)
    login = quote(user, safe="") + (f":{quote(password, safe='')}" if password else "")
    hosts = parts.netloc.rpartition("@")[2]
    return parts._replace(netloc=f"{login}@{hosts}" if login else hosts).geturl()


def with_options(
    url: str, added: Iterable[tuple[str, str]] = (), *, without: Collection[str] = ()
) -> str:
    """Change the query. `without` is in lower case, and matches names in any case."""
    kept = [(name, value) for name, value in options(url) if name.lower() not in without]
    query = urlencode([*kept, *added], quote_via=quote)
    return split(url)._replace(query=query, fragment="").geturl()


def flatten(url: str, default_port: int, without: Collection[str]) -> str:
    """Move the host, port and login out of the query, and drop the options in `without`.

    Drivers disagree on whether the query wins over the rest of a URL. In the result, it is silent.
    """
    query = {name.lower(): value for name, value in options(url)}
    first = _first_host(url)
    host = first.hostname or query.get("host") or LOOPBACK
    port = first.port or query.get("port") or str(default_port)
    if not str(port).isdecimal():
        raise ValueError("its port is not a number")
    user, password = credentials(url)
    user = user or query.get("user") or query.get("username", "")
    password = password or query.get("password") or query.get("passwd", "")
    moved = ("host", "port", "user", "username", "password", "passwd")
    url = with_credentials(with_address(url, host, int(port)), user, password)
    return with_options(url, without={*moved, *without})


def as_jdbc(url: str, scheme: str, *options: tuple[str, str]) -> str:
    """JDBC takes its login in the query."""
    parts, (user, password) = split(url), credentials(url)
    query = urlencode([("user", user), ("password", password), *options], quote_via=quote)
    return f"jdbc:{scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}?{query}"
